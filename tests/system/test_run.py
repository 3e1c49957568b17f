# SPDX-License-Identifier: GPL-2.0-only
import os

import pytest


@pytest.mark.parametrize(("target", "machine"), [("arm64", "aarch64"), ("x86-cet", "x86_64")])
def test_streams_and_status_come_back(perfproof, tmp_path, target, machine):
    (tmp_path / "my script").write_text("#!/bin/sh\nuname -mr; cat; echo $# >&2; exit 7\n")
    (tmp_path / "my script").chmod(0o755)
    done = perfproof(
        "run", target, "--copy", "my script", "--", "./my script", "a b", input="in\n", status=7
    )
    assert done.stdout == f"7.3.8 {machine}\nin\n"
    assert done.stderr.splitlines()[-1] == "1"


def test_arguments_stay_text_and_output_stays_bytes(perfproof, tmp_path):
    content = os.urandom(1 << 20)
    name = "a;b $HOME 'q' \"é\" `x`,*"
    (tmp_path / name).write_bytes(content)
    done = perfproof("run", "arm64", "--copy", name, "--", "cat", name, text=False, input=b"")
    assert done.stdout == content


def test_a_command_without_a_status_gives_125(perfproof):
    done = perfproof("run", "arm64", "--timeout", "0.5", "--", "sleep", "100", status=125)
    assert "sleep 100 did not end in 0.5 s" in done.stderr


def test_a_signal_gives_the_shells_status(guest_on):
    assert guest_on("arm64").run("sh", "-c", "kill -SEGV $$", check=False).status == 139


@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
def test_the_guest_has_no_network_and_qemu_listens_nowhere(guest_on, target):
    guest = guest_on(target)
    assert guest.run("ls", "/proc/net/route", check=False).status
    descriptors = f"/proc/{guest.machine.process.pid}/fd"
    held = {os.readlink(f"{descriptors}/{name}") for name in os.listdir(descriptors)}
    sockets = {link[8:-1] for link in held if link.startswith("socket:")}
    with open("/proc/net/unix") as table:
        connected = {row[6] for row in map(str.split, table) if row[5] == "03"}
    assert len(sockets) == 3
    assert sockets <= connected


def test_a_programs_warning_is_no_kernel_fault(perfproof):
    script = "for to in kmsg console; do echo 'mydaemon: WARNING: disk full' > /dev/$to; done"
    perfproof("run", "x86-cet", "--", "sh", "-c", script)
