# SPDX-License-Identifier: GPL-2.0-only
"""The emulated CPU, with no operating system or under Linux."""

import contextlib
import itertools
import tempfile
from pathlib import Path

import pytest

from harness.build.programs import build_program
from harness.core.paths import PROJECT_DATA
from harness.core.process import capture
from harness.core.store import Store
from harness.inputs.targets.packages import ensure_packages
from harness.inputs.targets.programs import load_programs

from .bare import BareCpu
from .bochs import DIFFERENCES, Bochs
from .x86 import USER64

MODEL = "ClearwaterForest-TCG"
IMAGES = PROJECT_DATA / "images/emulator"


def pytest_addoption(parser):
    parser.addoption("--on-bochs", action="store_true", help="Make the `cpu` fixture Bochs.")


def pytest_configure(config):
    config.addinivalue_line("markers", "model(name): the target's CPU that `cpu` is.")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--on-bochs", False):
        ensure_packages(["bochs", "bochs-term", "vgabios"])
        for item in items:
            if difference := DIFFERENCES.get(item.name) or DIFFERENCES.get(item.originalname):
                item.add_marker(pytest.mark.known_bug(*difference))


@pytest.fixture(scope="session")
def programs(artifacts):
    wanted = load_programs(IMAGES / "programs.yaml", artifacts.target.abi)
    return {program.name: build_program(Store(), program) for program in wanted}


@pytest.fixture(scope="session")
def plugin(artifacts, tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "discon-log.so"
    glib = capture(["pkg-config", "--cflags", "glib-2.0"]).stdout.decode().split()
    flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", *glib, "-I", artifacts.qemu.parent]
    capture(["gcc", *flags, "-o", library, IMAGES / "discon-log.c"])
    return library


@pytest.fixture
def qemu_command(artifacts):
    target = artifacts.target

    def command(properties="", arguments=(), model=MODEL):
        machine = ["-machine", target.machine, *target.qemu_arguments]
        cpu = ["-cpu", ",".join(filter(None, [target.cpu(model).model, properties]))]
        quiet = ["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]
        return [artifacts.qemu, *quiet, *machine, *cpu, *arguments]

    return command


@pytest.fixture
def start_cpu(qemu_command, programs, tmp_path):
    """start_cpu(CPU properties, further arguments for QEMU)"""
    numbers = itertools.count()

    def start(properties="", arguments=(), wait=True, model=MODEL):
        folder = tmp_path / f"cpu{next(numbers)}"
        folder.mkdir()
        command = qemu_command(properties, arguments, model)
        cpu = started.enter_context(BareCpu(command, programs["monitor"], folder))
        cpu.launch()
        if wait:
            cpu.greet()
        return cpu

    with contextlib.ExitStack() as started:
        yield start


@pytest.fixture
def cpu(request, start_cpu, programs, tmp_path):
    """The default CPU, or the one that a `model` marker names."""
    if not request.config.getoption("--on-bochs", False):
        marker = request.node.get_closest_marker("model")
        yield start_cpu(model=marker.args[0] if marker else MODEL)
        return
    with Bochs(programs["monitor"], programs["bochs-rom"], tmp_path) as bochs:
        bochs.launch()
        bochs.greet()
        yield bochs


@pytest.fixture
def linux(boot, artifacts):
    """A guest of the test's own."""
    # The shadow stack selftest writes through /proc/self/mem.
    return boot(MODEL, cmdline=(*artifacts.target.cmdline, "proc_mem.force_override=always"))


@pytest.fixture
def socket_folder():
    """A socket's path must be short, which tmp_path may not be."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def run_path():
    """Runs the snippet that has every kind of branch."""

    def run(cpu, cs=USER64):
        targets = {"rsi": cpu["path_ind_jmp_to"], "rdi": cpu["path_ind_call_to"]}
        cpu.run("path", cs, rcx=2, rbx=cpu.far_pointer(cs, "path_far_jmp_to"), **targets)

    return run
