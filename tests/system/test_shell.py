# SPDX-License-Identifier: GPL-2.0-only
"""perfproof shell, on a terminal and under gdb, and the places in a kernel's report."""

import contextlib
import re
import shlex
import sys
import termios
from pathlib import Path

import pexpect

from harness.build.artifacts import build_target
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target

PROMPT = "# "


@contextlib.contextmanager
def terminal(program, *arguments):
    child = pexpect.spawn(program, list(map(str, arguments)), encoding="utf-8", timeout=3000)
    with contextlib.closing(child):
        yield child


def shell(*arguments):
    return terminal(sys.executable, "-m", "harness", "shell", "arm64", *arguments)


def test_the_shell_has_the_terminal_and_gives_it_back(tmp_path):
    (tmp_path / "note").write_text("from the host\n")
    with shell("--copy", tmp_path / "note") as guest:
        before = termios.tcgetattr(guest.child_fd)
        guest.expect_exact(PROMPT)
        guest.timeout = 120
        guest.sendline("cat note; sh -c 'echo $((6 * 7)); exec sleep 1000'")
        guest.expect(r"from the host\s+42")
        guest.sendintr()
        guest.expect_exact(PROMPT)
        guest.setwinsize(31, 97)
        guest.sendline("until stty size | grep 31; do sleep 0.1; done; exit 7")
        guest.expect_exact("31 97")
        guest.expect(pexpect.EOF)
        assert termios.tcgetattr(guest.child_fd) == before
        assert guest.wait() == 7


def test_gdb_stops_in_the_kernel_and_shows_its_source():
    with shell("--gdb") as guest:
        guest.expect(r"Attach from another terminal with:\s+(.*target remote (\S+)')\r")
        attach, stub = shlex.split(guest.match[1]), Path(guest.match[2])
        assert stub.is_socket()
        assert stub.parent.stat().st_mode & 0o777 == 0o700
        guest.expect_exact(PROMPT)
        steps = ("break __arm64_sys_sethostname", "continue", "backtrace 3", "detach")
        with terminal(*attach, "-nx", "-batch", *(f"-ex={step}" for step in steps)) as gdb:
            guest.timeout = gdb.timeout = 120
            gdb.expect("Breakpoint 1 at")
            guest.sendline("hostname halted; exit 5")
            gdb.expect(pexpect.EOF)
        assert re.search(r"\n\d+\s+SYSCALL_DEFINE2\(sethostname", gdb.before), gdb.before
        assert re.search(r"#\d .*syscall\.c", gdb.before), gdb.before
        guest.expect(pexpect.EOF)
        assert guest.wait() == 5
    assert not stub.parent.exists()


def test_an_oops_is_shown_with_file_and_line(perfproof, inputs):
    patch = inputs / "fault-on-demand.patch"
    done = perfproof("shell", "arm64", "--patch", patch, input="echo up; hostname oops", status=1)
    assert done.stdout == "up\n"
    tree = build_target(load_target("arm64"), KernelChoice(patches=(patch,))).tree

    def source_at(pattern):
        path, number = re.search(pattern, done.stderr).groups()
        return tree.read(path).decode().splitlines()[int(number) - 1].strip()

    assert source_at(r"kernel fault in .* \((\S+):(\d+)\)\n").startswith("WRITE_ONCE(*(int *)")
    # A caller is shown at its call, and not at the line that it would return to.
    assert "syscall_fn(regs)" in source_at(r"\n +(?:invoke_syscall|el0_svc_common)\S+  (\S+):(\d+)")
