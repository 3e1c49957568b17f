# SPDX-License-Identifier: GPL-2.0-only
"""The emulated Arm CPU, with no operating system."""

import contextlib
import socket

import pytest

from harness.build.programs import build_program
from harness.core.paths import PROJECT_DATA
from harness.core.process import spawn
from harness.core.store import Store
from harness.inputs.targets.programs import Program

from .bare import BareCpu


@pytest.fixture(scope="session")
def monitor(artifacts):
    source = PROJECT_DATA / "images/emulator/monitor-arm64.S"
    link = "-static", "-nostdlib", "-Wl,-Ttext-segment=0x40200000"
    return build_program(
        Store(), Program("monitor-arm64", artifacts.target.abi, (source,), (), link)
    )


@pytest.fixture
def qemu_command(artifacts, monitor):
    def command(model, properties="", machine="virt"):
        cpu = ",".join(filter(None, [artifacts.target.cpu(model).model, properties]))
        quiet = ["-nodefaults", "-no-user-config", "-display", "none"]
        return [artifacts.qemu, *quiet, "-machine", machine, "-cpu", cpu, "-kernel", monitor]

    return command


@pytest.fixture
def start_cpu(qemu_command):
    """start_cpu(the target's name for a CPU, further properties)"""

    def start(model, properties=""):
        near, far = map(started.enter_context, socket.socketpair())
        serial = ["-chardev", f"socket,id=port,fd={far.fileno()}", "-serial", "chardev:port"]
        command = [*qemu_command(model, properties), *serial]
        started.enter_context(spawn(command, pass_fds=[far.fileno()]))
        far.close()
        near.settimeout(60)
        return BareCpu(started.enter_context(near.makefile("rwb")))

    with contextlib.ExitStack() as started:
        yield start


@pytest.fixture
def cpu(start_cpu):
    return start_cpu("armv9-brbe")
