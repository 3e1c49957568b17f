# SPDX-License-Identifier: GPL-2.0-only
"""The recipes of docs/tools.md, as they are written there."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harness.core.paths import PROJECT_DATA
from harness.inputs.targets.packages import ensure_packages

DISTRO, READY = "--kconfig kconfigs/distro.config", "--kernel-image vmlinuz --modules package"


@pytest.fixture
def follow(tmp_path):
    ensure_packages(["libbpf-dev", "clang", "mmdebstrap"])
    page = (PROJECT_DATA / "docs/tools.md").read_text()
    for name in ("docs", "kconfigs"):
        (tmp_path / name).symlink_to(PROJECT_DATA / name)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run(heading, kernel=DISTRO):
        """KERNEL takes the place of the recipe's own."""
        recipe = re.search(rf"^## {heading}\n.*?^```sh\n(.*?)^```", page, re.M | re.S)[1]
        (tmp_path / "recipe").write_text(re.sub(f"{DISTRO}|{READY}", kernel, recipe))
        where = {"cwd": tmp_path, "env": environment, "input": ""}
        done = subprocess.run(["sh", "-e", "recipe"], capture_output=True, text=True, **where)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    return run


@pytest.fixture(params=["distro.config", "debian"])
def kernel(request, debian_kernel):
    if request.param == "distro.config":
        return DISTRO
    image, package = debian_kernel("7.2", "amd64")
    return shlex.join(["--kernel-image", str(image), "--modules", str(package)])


def test_perf_names_user_code_in_the_guest_and_on_the_host(follow):
    said = follow("The full perf")
    for name, share in (("hot", 75), ("warm", 25)):
        in_guest, on_host = re.findall(rf"([\d.]+)% +\[\.\] {name}\b", said)
        assert in_guest == on_host
        assert float(in_guest) == pytest.approx(share, abs=1)
    annotated = re.findall(r"^ +([\d.]+) +: +\w+: +(\w+)", said, re.M)
    assert sum(float(share) for share, _ in annotated) == pytest.approx(100, abs=1)
    assert any(word.startswith("imul") and float(share) > 10 for share, word in annotated)


def test_libbpf_programs_see_what_the_process_did(follow, kernel):
    said = follow("libbpf", kernel)
    assert said.startswith("kprobe: 100\nfentry: 100\ntracepoint: 100\n")
    assert re.search(r"^CO-RE: parent ([1-9]\d*), getppid\(\) \1$", said, re.M)
    address = re.search(r"^(\w+) T __task_pid_nr_ns$", said, re.M)[1]
    assert f"call to {address}\n" in said


def test_bpftrace_sums_a_commands_writes(follow, kernel):
    assert "\n@bytes: 77000\n" in follow("bpftrace", kernel)


def test_rr_replays_what_it_has_recorded(follow, debian_kernel):
    image, package = debian_kernel("6.12", "cloud-amd64")
    kernel = shlex.join(["--kernel-image", str(image), "--modules", str(package)])
    first, second, *replayed = follow("rr", kernel).split()
    assert first != second
    assert replayed == [first, second]


def test_papis_presets_are_exact(follow):
    in_a_lap = {"BR_INS": 4, "BR_CN": 2, "BR_TKN": 1, "BR_NTK": 1, "BR_UCN": 2}
    in_a_lap |= {"LD_INS": 2, "SR_INS": 2, "LST_INS": 4}
    counts = re.findall(r"^PAPI_(\w+): (\S+)$", follow("PAPI"), re.M)
    assert counts == [(name, str(1000 * in_a_lap[name])) for name, _ in counts]
    assert [name for name, _ in counts].count("BR_CN") == 3


def test_glibcs_shadow_stack_stops_a_changed_return(follow):
    first, report = follow("glibc's shadow stacks").splitlines()
    assert first == "hijacked"
    assert re.search(r"hijack\[\d+\] control protection .*near ret", report)
