# SPDX-License-Identifier: GPL-2.0-only
"""Run by test_ssh.py, on a kernel with fault-on-demand.patch."""

import os
import signal

import pytest


def test_files_and_arguments_arrive_whole(guest, tmp_path):
    (tmp_path / "it's $HOME").write_bytes(bytes(range(256)))
    assert guest.fetch(guest.install(tmp_path / "it's $HOME")).read_bytes() == bytes(range(256))
    assert guest.run("sh", "-c", "exit 255", check=False).status == 255


def test_leaves_a_process_and_a_probe(guest):
    guest.run("sh", "-c", "sleep 4321 >/dev/null 2>&1 &")
    guest.run("dd", "of=/sys/kernel/tracing/uprobe_events", stdin=b"p:left /bin/init:0x400\n")


@pytest.mark.may_crash
def test_warns(guest):
    guest.run("sh", "-c", "hostname warn; sleep 1000")


def test_after_the_warning(guest):
    assert guest.run("echo", "alive").text == "alive\n"


def test_boots(boot):
    boot()


@pytest.mark.cpu("sve-pauth")
def test_chooses_a_cpu(guest):
    guest.run("true")


@pytest.mark.cpu(has=["pmu"], lacks=["sve"])
def test_suits_the_real_cpu(guest):
    guest.run("sh", "-c", "echo 'mydaemon: WARNING: disk almost full' > /dev/kmsg")


@pytest.mark.cpu(has=["sve"])
def test_needs_more(guest):
    guest.run("true")


@pytest.mark.cpu(lacks=["pmu"])
def test_needs_less(guest):
    guest.run("true")


@pytest.mark.cpu(has=["long-counters"])
def test_needs_what_no_file_shows(guest):
    guest.run("true")


def panic(guest):
    guest.run("hostname", "panic")


def panic_is_over(guest):
    guest.run("true")


def check_that_is_killed(guest):
    test_leaves_a_process_and_a_probe(guest)
    os.kill(os.getpid(), signal.SIGKILL)
