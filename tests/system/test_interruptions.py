# SPDX-License-Identifier: GPL-2.0-only
"""Ctrl-C, SIGTERM and SIGKILL at each stage of the work, on a terminal."""

import contextlib
import functools
import http.server
import os
import shutil
import signal
import subprocess
import sys
import termios
import threading
import time

import pexpect
import pytest

from harness.build.artifacts import build_target
from harness.core.store import Store
from harness.inputs.choice import KernelChoice
from harness.inputs.sources import fetch, load_source
from harness.inputs.targets import load_target

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
HIDE_CURSOR = "\x1b[?25l"


@pytest.fixture
def interrupt(family, tmp_path):
    """Send a signal once READY(what was printed) holds, and require a clean end."""

    def run(number, *arguments, ready):
        argv = ["-m", "harness", *map(str, arguments)]
        # A job in the background has Ctrl-C ignored, and would pass that on.
        heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        options = {"cwd": tmp_path, "encoding": "utf-8", "timeout": 300, "preexec_fn": heed}
        child = pexpect.spawn(sys.executable, argv, **options)
        with contextlib.closing(child):
            before, said = termios.tcgetattr(child.child_fd), ""
            deadline = time.monotonic() + 3000
            while not ready(said):
                assert child.isalive(), said
                assert time.monotonic() < deadline
                with contextlib.suppress(pexpect.TIMEOUT):
                    said += child.read_nonblocking(1 << 16, 0.02)
            child.sendintr() if number == signal.SIGINT else child.kill(number)
            said += child.read()
            child.wait()
            assert termios.tcgetattr(child.child_fd) == before
        assert HIDE_CURSOR not in said
        assert "Traceback" not in said
        family.assert_gone()
        if number == signal.SIGKILL:
            assert child.signalstatus == number
        else:
            assert child.exitstatus == 128 + number, said
            assert f"perfproof: interrupted by {number.name}" in said
            assert not list(family.folder.glob("perfproof-*"))

    return run


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The only Debian mirror that apt knows. It stalls part way until it is told to go on."""
    tarball, stalled, go_on = fetch(Store(), load_source("linux")), [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(tarball.stat().st_size))
            self.end_headers()
            with contextlib.suppress(OSError), tarball.open("rb") as file:
                self.wfile.write(file.read(1 << 20))
                stalled.append(self.path)
                go_on.wait()
                self.wfile.write(file.read())

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (tmp_path / "bin").mkdir()
        answers = {"apt-get": f"http://127.0.0.1:{server.server_port}/ bookworm", "apt-config": ""}
        for name, answer in answers.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho {answer}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PERFPROOF_CACHE", str(tmp_path / "cache"))
        yield stalled, go_on
        go_on.set()
        server.shutdown()


def test_during_a_download(interrupt, mirror, tmp_path):
    stalled, go_on = mirror
    for number in SIGNALS:
        stalled.clear()
        # Until the bar is drawn, the signal would meet the imports at a place that chance picks.
        interrupt(number, "apply", ready=lambda said: stalled and "%" in said)
    go_on.set()
    tarball = fetch(Store(), load_source("linux"))
    assert list((tmp_path / "cache/store").iterdir()) == [tarball.parent]
    tarball.unlink()


def test_during_patching(interrupt, family, perfproof, unbuilt_patch, tmp_path, monkeypatch):
    """The real git is given a patch that never ends."""
    patch, git, slow_git = unbuilt_patch[0], shutil.which("git"), tmp_path / "bin/git"
    slow_git.parent.mkdir()
    os.mkfifo(tmp_path / "endless")
    slow_git.write_text(
        f'#!/bin/sh\n[ "$1" = apply ] && exec <>"{tmp_path}/endless"\nexec "{git}" "$@"\n'
    )
    slow_git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{slow_git.parent}:{os.environ['PATH']}")
    applying = f"{git}\0apply"
    for number in SIGNALS:
        interrupt(number, "build", "arm64", "--patch", patch, ready=lambda _: family.find(applying))
    slow_git.unlink()
    assert f"applies: {patch.name}" in perfproof("apply", "--patch", patch.name).stdout


@pytest.mark.slow
def test_during_a_build(interrupt, family, perfproof, unbuilt_patch):
    patch, symbol = unbuilt_patch
    for number, stage in zip(SIGNALS, ("make\0", "perf_regs.c", "link-vmlinux.sh"), strict=True):
        ready = lambda _, stage=stage: family.find(stage)  # noqa: E731
        interrupt(number, "build", "arm64", "--patch", patch, ready=ready)
    # The kernel that the next run finishes is whole, and has the patch.
    perfproof("run", "arm64", "--patch", patch, "--", "grep", symbol, "/proc/kallsyms")


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_during_the_checks(interrupt, perfproof, tmp_path, number):
    build_target(load_target("arm64"), KernelChoice())
    interrupt(number, "test", "arm64", "-j2", "--out", "out", ready=lambda said: "PASSED" in said)
    results = tmp_path / "out/results.json"
    assert not results.exists() or "the run did not finish" in results.read_text()
    script = "echo started; sleep 1000"
    interrupt(
        number, "run", "arm64", "--", "sh", "-c", script, ready=lambda said: "started" in said
    )


def test_a_shell_gives_the_terminal_back(interrupt):
    interrupt(signal.SIGTERM, "shell", "arm64", ready=lambda said: "# " in said)


def test_a_signal_that_meets_a_finalizer_still_ends_the_checks(tmp_path):
    (tmp_path / "test_lost.py").write_text(
        "import signal, weakref\n"
        "def test_first(): weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)\n"
        "def test_second(): open('went on', 'w').close()\n"
    )
    argv = "test", "arm64", "--", "test_lost.py"
    done = subprocess.run([sys.executable, "-m", "harness", *argv], cwd=tmp_path, check=False)
    assert done.returncode == 128 + signal.SIGTERM
    assert not (tmp_path / "went on").exists()


@pytest.mark.parametrize(
    "place",
    [
        # As each dataclass is made.
        "exec('signal.raise_signal(signal.SIGTERM)')",
        # As at the end of each import.
        "weakref.finalize(set(), signal.raise_signal, signal.SIGTERM); time.sleep(1000)",
        "type('C', (), {'x': Descriptor()})",
    ],
)
def test_a_signal_in_the_midst_of_an_import_ends_the_command_cleanly(tmp_path, place):
    (tmp_path / "victim.py").write_text(
        "import signal, time, weakref\n"
        "from harness import commands\n"
        "class Descriptor:\n"
        "    def __set_name__(*_): signal.raise_signal(signal.SIGTERM)\n"
        f"def work(**_): {place}\n"
        "commands.perfproof.list_commands = lambda _: work()\n"
        "commands.main()\n"
    )
    argv = [sys.executable, "-m", "victim", "apply"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.strip()) == (143, "perfproof: interrupted by SIGTERM")
