# SPDX-License-Identifier: GPL-2.0-only
"""What a user's command finds in the guest, and the ways in which it can end."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tarfile

import pytest

from harness import read_perf_data

ALWAYS_THERE = ["shm_open", "sem_open", "/var/tmp", "socketpair"]


@pytest.fixture
def ordinary(tmp_path, inputs):
    compiler = ["x86_64-linux-gnu-gcc", "-static", "-o", tmp_path / "ordinary"]
    subprocess.run([*compiler, inputs / "ordinary.c"], check=True)
    return "--copy", "ordinary"


def test_shared_memory_sockets_and_perf_stat_work(perfproof, ordinary):
    script = "./ordinary; perf stat -x, -e duration_time sleep 0.05 2>&1"
    *there, count = perfproof("run", "x86-cet", *ordinary, "--", "sh", "-c", script).stdout.split()
    assert there == ALWAYS_THERE
    assert int(count.partition(",")[0]) >= 50_000_000


@pytest.mark.slow
def test_a_distributions_kernel_has_sockets_and_modules(
    perfproof, debian_kernel, ordinary, tmp_path
):
    image, package = debian_kernel("6.12", "cloud-amd64")
    with tarfile.open(tmp_path / "modules.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(package, "package")
    run = "run", "x86-cet", "--kernel-image", image, "--modules", "modules.tar.gz", *ordinary
    # vxlan needs two others. The kernel asks for binfmt_misc itself, by an alias.
    script = "./ordinary; modprobe vxlan udp_port=7; mount -t binfmt_misc none /tmp; lsmod"
    script += "; cat /sys/module/vxlan/parameters/udp_port"
    said = perfproof(*run, "--", "sh", "-ec", script).stdout.split()
    assert said[:5] == [*ALWAYS_THERE, "loopback"]
    assert {"vxlan", "udp_tunnel", "ip6_udp_tunnel", "binfmt_misc"} <= {*said}
    assert said[-1] == "7"

    (tmp_path / "root/usr/lib").mkdir(parents=True)
    (tmp_path / "root/lib").symlink_to("/usr/lib")
    os.link(tmp_path / "ordinary", tmp_path / "root/ordinary")
    perfproof(*run, "--rootfs", "root", "--", "sh", "-c", "modprobe dummy && rmmod dummy")
    small = perfproof(*run, "--memory", "300M", "--", "ls", "/lib/modules", status=1)
    assert "no /lib/modules, since that takes --memory" in small.stderr


@pytest.mark.parametrize(
    ("target", "ending"),
    [
        ("x86-cet", "poweroff -f"),
        ("arm64", "poweroff; sleep 1000"),
        pytest.param("x86-cet", "reboot; sleep 1000", marks=pytest.mark.slow),
    ],
)
def test_a_shutdown_ends_the_run(perfproof, target, ending):
    done = perfproof("run", target, "--", "sh", "-c", ending, status=125)
    assert "a program shut the guest down" in done.stderr


@pytest.mark.slow
def test_a_shutdown_is_not_the_kernels_fault(perfproof):
    perfproof("shell", "x86-cet", input="poweroff -f")
    done = perfproof("verify", "x86-cet", "--", "poweroff", "-f", status=2)
    assert "a program shut the guest down" in done.stderr


@contextlib.contextmanager
def started(folder, *arguments):
    """A run whose command has printed its first line."""
    # A job in the background has Ctrl-C ignored, and would pass that on.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    argv = [sys.executable, "-m", "harness", "run", "arm64", *arguments]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(argv, cwd=folder, preexec_fn=heed, **streams) as run:
        try:
            assert b"started\n" in iter(run.stdout.readline, b"")
            yield run
        finally:
            run.kill()


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_an_interrupted_perf_finishes_its_file(tmp_path, number):
    """Ctrl-C has ended the reader of its output too."""
    record = "perf record -e page-faults -c 1 --no-buildid --no-bpf-event --synth=no -o f --"
    argv = *record.split(), "sh", "-c", "echo started; exec sleep 1000"
    with started(tmp_path, "--fetch", "f", "--", *argv) as run:
        run.stdout.close()
        run.send_signal(number)
        assert run.wait() == 128 + number
    assert read_perf_data(tmp_path / "f")[1]


@pytest.mark.slow
def test_a_second_interrupt_does_not_wait_for_the_command(tmp_path):
    with started(tmp_path, "--", "sh", "-c", "trap '' INT; echo started; sleep 1000") as run:
        while run.poll() is None:
            run.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.wait(3)
        assert run.returncode == 128 + signal.SIGINT
        assert b"the command gets SIGINT" in run.stdout.read()
