# SPDX-License-Identifier: GPL-2.0-only
"""A warm `perfproof run`, against a bare boot and against virtme-ng."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.measure import BENCH, PERFPROOF, TARGETS, Row, in_turns, seconds_of, timed
from harness.build.artifacts import build_target
from harness.core.errors import HostError
from harness.core.process import spawn
from harness.core.store import Store
from harness.inputs.choice import KernelChoice
from harness.inputs.request import RunRequest
from harness.inputs.sources import fetch, load_source
from harness.inputs.targets import load_target
from harness.inputs.targets.packages import ensure_packages
from harness.vm.boot import boot_spec
from harness.vm.qemu import BootSpec, qemu_command


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    for name in TARGETS:
        spec = boot_spec(build_target(load_target(name), KernelChoice()), request=RunRequest(name))
        ours = _warm_run(name, KernelChoice())
        times = in_turns(3 * rounds, {"run": seconds_of(ours), "boot": partial(_bare_boot, spec)})
        yield Row(f"`run {name} -- true`", times["run"], "A bare boot to init", times["boot"], 1)

    # From the tarball, which has a work tree of its own and leaves the pinned kernel's objects be.
    tarball, fragment = fetch(Store(), load_source("linux")), BENCH / "virtme-ng.config"
    choice = KernelChoice(kernel=tarball, kconfigs=(str(fragment),))
    kernel = build_target(load_target("x86-cet"), choice).kernel
    ensure_packages(["qemu-system-x86", "udev"])
    scripts = Path(sys.executable).parent
    # A kernel without the block layer does not assume that root.
    options = ["--disable-kvm", "--force-9p", "--append=root=/dev/root", "--cpus=2"]
    theirs = [f"{scripts}/vng", *options, "--run", str(kernel), "--", "true"]
    path = {"PATH": f"{scripts}:/usr/sbin:/usr/bin"}
    jobs = {"run": seconds_of(_warm_run("x86-cet", choice)), "vng": seconds_of(theirs, path)}
    times = in_turns(rounds, jobs)
    yield Row("The same, on a kernel with 9p", times["run"], "virtme-ng", times["vng"], 0.1)


def _warm_run(name: str, choice: KernelChoice) -> list[str]:
    argv = [*PERFPROOF, "run", name, *choice.arguments(), "--", "true"]
    timed(argv)
    return argv


def _bare_boot(spec: BootSpec) -> float:
    """From starting QEMU to init's first line, with no Python to start and no command to run."""
    (console, far), (port, port_far) = socket.socketpair(), socket.socketpair()
    inherited = far.fileno(), port_far.fileno()
    started = time.monotonic()
    with (
        console,
        port,
        port_far,
        spawn(
            qemu_command(spec, spec.image, *inherited),
            pass_fds=inherited,
            stderr=subprocess.DEVNULL,
        ),
    ):
        far.close()
        console.settimeout(600)
        if not any(line.startswith(b"perfproof: ") for line in console.makefile("rb")):
            raise HostError("the kernel did not reach init")
        return time.monotonic() - started
