# SPDX-License-Identifier: GPL-2.0-only
"""Run by test_faults.py, on a kernel with fault-on-demand.patch."""

import pytest

FAULTS = ["warn", "oops", "bug", "panic", "lockup"]


@pytest.mark.parametrize("name", [name for fault in FAULTS for name in (fault, f"after-{fault}")])
def test_guest(guest, name):
    if name == "lockup":
        guest.run("sysctl", "kernel.watchdog_thresh=1")
    # The pause shows that a fault ends the check at once.
    guest.run("sh", "-c", 'hostname "$0"; sleep "$1"', name, "100" if name in FAULTS else "0")
    assert guest.run("hostname").text.strip() == name


def test_warns_amid_other_output(guest):
    chatter = "for n in $(seq 600); do printf no-newline; done > /dev/console"
    guest.run("sh", "-c", f"{chatter} & hostname warn; wait")


def test_skips(guest):
    pytest.skip("why not")


def test_judges_nothing(guest):
    assert guest.record("true").output == ""


def test_hangs(guest):
    guest.run("sleep", "100", timeout=1)


def test_kills_qemu(guest):
    guest.machine.process.kill()
    guest.run("true")


def test_last(guest):
    assert guest.run("echo", "alive").text == "alive\n"


def check_without_init(boot):
    boot(cmdline=("rdinit=/missing", "init=/missing"))
