# SPDX-License-Identifier: GPL-2.0-only
"""perfproof test --ssh, with a guest behind a loopback port standing in for a real machine."""

import contextlib
import itertools
import json
import select
import signal
import socket
import socketserver
import subprocess
import threading
from types import SimpleNamespace

import pytest

from harness.build.artifacts import build_target
from harness.core import cpio
from harness.core.process import capture, spawn
from harness.inputs.choice import KernelChoice
from harness.inputs.request import RunRequest
from harness.inputs.targets import load_target
from harness.inputs.targets.packages import ensure_packages
from harness.vm.boot import boot_spec
from harness.vm.keys import Keys
from harness.vm.qemu import qemu_command

UPROBES = "/sys/kernel/tracing/uprobe_events"
STATE = f"ls -A /tmp /root /bin; cat /proc/mounts {UPROBES}; pidof sleep visit perf; true"
CONFIG = """
Host board
    HostName 127.0.0.1
    Port {port}
    IdentityFile none
    IdentityAgent "{folder}/agent"
    UserKnownHostsFile "{known_hosts}"
    GlobalKnownHostsFile none
    StrictHostKeyChecking no
"""
HUNG_UP = "the client has hung up"
# It keeps the port until the hang-up. Or init could start one more server, which would wait for
# five minutes to greet a client that is gone. cat fails while the port is open and has nothing.
SERVER = f"""#!/bin/sh
/dropbear "$@"
until cat >/dev/null 2>&1; do :; done
exec <&-
echo {HUNG_UP} >/dev/kmsg
"""


@contextlib.contextmanager
def bridge(serial_port, console_log, wait_until):
    """A serial port carries one connection, so the next waits until the guest's server ends."""
    numbers = itertools.count(1)

    def has_ended(number):
        log = console_log.read_text()
        return "Kernel panic" in log or log.count(HUNG_UP) == number

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), socket.create_connection(serial_port) as guest:
                other = {guest: self.request, self.request: guest}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[source].sendall(data)
            number = next(numbers)
            wait_until(lambda: has_ended(number))

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture(scope="module")
def board(tmp_path_factory, inputs, wait_until):
    ensure_packages(["openssh-client"])
    folder, keys = tmp_path_factory.mktemp("board"), Keys()
    choice = KernelChoice(patches=(inputs / "fault-on-demand.patch",))
    built = build_target(load_target("arm64"), choice)
    spec = boot_spec(built, request=RunRequest.from_environment("arm64"))
    capture(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"])
    files = keys.files | {"root/.ssh/authorized_keys": (folder / "key.pub").read_bytes()}
    secrets = [cpio.file(name, content, 0o600) for name, content in files.items()]
    programs = {
        "bin/dropbear": SERVER.encode(),
        "dropbear": built.programs["dropbear"].read_bytes(),
    }
    members = [cpio.folder("root/.ssh", 0o700), *secrets]
    members += [cpio.file(name, content, 0o755) for name, content in programs.items()]
    image = folder / "image"
    image.write_bytes(spec.image.read_bytes() + cpio.archive(members))

    with contextlib.ExitStack() as stack:
        keep = stack.enter_context
        keep(spawn(["ssh-agent", "-D", "-a", "agent"], cwd=folder, stdout=subprocess.DEVNULL))
        wait_until((folder / "agent").exists)
        capture(["ssh-add", "key"], cwd=folder, env={"SSH_AUTH_SOCK": "agent"})
        (folder / "key").unlink()

        console, far = map(keep, socket.socketpair())
        serial = keep(socket.create_server(("127.0.0.1", 0)))
        argv = qemu_command(spec, image, far.fileno(), serial.fileno())
        argv = [word + ",server=on,wait=off" * ("id=ssh," in word) for word in argv]
        log = keep((folder / "console.log").open("wb"))
        keep(spawn(["cat"], stdin=console, stdout=log))
        keep(spawn(argv, pass_fds=(far.fileno(), serial.fileno())))
        wait_until(lambda: "Run /init" in (folder / "console.log").read_text())
        port = keep(bridge(serial.getsockname(), folder / "console.log", wait_until))
        serial.close()

        def config(name, host_key):
            known_hosts = folder / f"{name}-hosts"
            known_hosts.write_text(f"[127.0.0.1]:{port} ssh-ed25519 {host_key}\n" * bool(host_key))
            text = CONFIG.format(port=port, folder=folder, known_hosts=known_hosts)
            (folder / name).write_text(text)
            return folder / name

        good = config("good", keys.for_paramiko()[1].get_base64())

        def run(line):
            return capture(["ssh", "-F", good, "root@board", line]).stdout.decode()

        run(f"echo p:theirs /bin/busybox:0x400 > {UPROBES}")
        yield SimpleNamespace(
            test=("test", "arm64", "--out", "out", "--ssh", "root@board", "--ssh-config"),
            good=good,
            unknown=config("unknown", ""),
            changed=config("changed", Keys().for_paramiko()[1].get_base64()),
            run=run,
            state=run(STATE),
        )


def test_the_suites_checks_run_there(perfproof, board, results, tmp_path):
    checks = ("test_32_bit_perf_reads_the_pc", "test_every_reserved_bit_is_refused")
    checks += ("test_a_task_can_count_itself", "test_a_new_cgroup_is_reported")
    perfproof(*board.test, board.good, *(f"--check={name}" for name in checks))
    tests = results()
    sampled = tests["test_32_bit_perf_reads_the_pc[spin-thumb2]"]
    assert (sampled["status"], sampled["samples"] > 0) == ("pass", True)
    assert tests["test_a_task_can_count_itself[arm32]"]["status"] == "pass"
    assert tests["test_a_new_cgroup_is_reported[arm64]"]["status"] == "skip"
    assert "--ssh=root@board" in sampled["repeat"]
    assert {test["status"] for name, test in tests.items() if "[sve" in name} == {"skip"}
    inputs = json.loads((tmp_path / "out/results.json").read_text())["inputs"]
    assert inputs["machine"] == {"ssh": "root@board", "uname": board.run("uname -srvm").strip()}
    release = board.run("uname -r").strip()
    kernel = {"source": "root@board", "release": release, "version": release, "config": "unknown"}
    assert inputs["kernel"] == kernel
    assert inputs["patches"] == []
    assert board.run(STATE) == board.state


def test_what_needs_qemu_or_may_crash_is_skipped(perfproof, board, inputs, results):
    perfproof(*board.test, board.good, "--", inputs / "checks_over_ssh.py")
    skipped = {name: t["message"] for name, t in results().items() if t["status"] != "pass"}
    assert skipped == {
        "test_warns": "it can crash a faulty kernel; pass --may-crash to run it over --ssh",
        "test_boots": "it boots a guest of its own, which --ssh cannot do",
        "test_chooses_a_cpu": "it needs QEMU's CPU 'sve-pauth', which --ssh cannot choose",
        "test_needs_more": "it needs a CPU with sve",
        "test_needs_less": "it needs a CPU without pmu",
        "test_needs_what_no_file_shows": "--ssh cannot tell whether this CPU has long-counters",
    }
    assert "theirs" in board.state
    assert board.run(STATE) == board.state


@pytest.mark.slow
def test_its_kernel_log_fails_a_check_and_no_other(perfproof, board, inputs, results):
    checks = (inputs / "checks_over_ssh.py", "-k", "warn")
    perfproof(*board.test, board.good, "--may-crash", "--", *checks, status=1)
    warns, after = results().values()
    assert (warns["status"], after["status"]) == ("fail", "pass")
    assert "WARNING: " in warns["message"]
    assert "sys_sethostname" in warns["message"]
    assert warns["seconds"] < 60
    assert board.run(STATE) == board.state


def test_it_is_cleaned_up_even_if_we_are_killed(perfproof, board, inputs, wait_until):
    check = (inputs / "checks_over_ssh.py", "-o", "python_functions=check")
    perfproof(*board.test, board.good, "--", *check, status=-signal.SIGKILL)
    wait_until(lambda: board.run(STATE) == board.state)


@pytest.mark.parametrize("key", ["unknown", "changed"])
def test_the_host_key_is_verified_whatever_the_config_says(perfproof, board, results, key):
    done = perfproof(*board.test, getattr(board, key), status=3)
    assert "cannot log in to root@board" in done.stderr
    assert "Host key verification failed" in done.stderr
    assert results() == {}


def test_a_machine_that_goes_down_is_never_a_pass(perfproof, board, inputs, results):
    """Last, because it ends the guest."""
    checks = (inputs / "checks_over_ssh.py", "-o", "python_functions=panic")
    done = perfproof(*board.test, board.good, "--", *checks, status=3)
    crash, after = results().values()
    assert (crash["status"], after["status"]) == ("error", "error")
    assert "connection was lost" in crash["message"]
    assert "cannot log in" in after["message"]
    assert "may be left on root@board" in done.stdout + done.stderr
