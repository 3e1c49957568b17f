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


@pytest.mark.parametrize(
    ("target", "modelled", "other"), [("arm64", "r11", "r4"), ("x86-cet", "r07c4", "r412e")]
)
def test_an_event_that_is_not_modelled_is_named_once(perfproof, target, modelled, other):
    def notes(*events):
        script = f"for n in 1 2; do perf stat -e {','.join(events)} true; done"
        said = perfproof("run", target, "--", "sh", "-c", script).stderr
        return [line for line in said.splitlines() if "does not model" in line]

    assert notes(modelled) == []
    assert notes(modelled, other) == [
        f"The emulated CPU does not model these events, so they read 0: {other}"
    ]


def test_the_kernels_own_modules_can_be_loaded(perfproof):
    script = "modprobe rapl; perf stat -a -x, -e power/energy-pkg/ sleep 0.2 2>&1"
    done = perfproof("run", "x86-cet", "--cpu", "skylake", "--", "sh", "-ec", script)
    joules, _, _, nanoseconds, *_ = done.stdout.splitlines()[-1].split(",")
    assert (float(joules) > 96 * 0.19, int(nanoseconds) > 0.19e9) == (True, True)
