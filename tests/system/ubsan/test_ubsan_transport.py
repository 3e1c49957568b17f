# SPDX-License-Identifier: GPL-2.0-only
"""No report is lost unnoticed, and repeats cost nothing. The scenarios are in stress.c."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.core.errors import HostError
from harness.ubsan import wire
from harness.ubsan.reports import BadPacket

TRAPPED = {128 + signal.SIGILL, 128 + signal.SIGTRAP}
SITES = 2000
FILTER_SLOTS = 1024
ORDINARY_PORTS = 27


def sites(outcome):
    """A site in stress.c reports the negation of its own number."""
    return sorted(int(report.message.text.split()[2]) for report in outcome.findings)


def without_host(host, *argv):
    with host.machine.connection() as ssh:
        return ssh.run(argv, timeout=60)


@pytest.fixture
def stress(host, abi):
    return lambda scenario, **options: host.run([f"stress-{abi}", scenario], **options)


@pytest.fixture
def patience(host):
    before = host.mailbox.patience_ms
    yield lambda milliseconds: setattr(host.mailbox, "patience_ms", milliseconds)
    host.mailbox.patience_ms = before


def test_a_million_hits_of_one_site_are_one_packet_and_one_report(stress):
    outcome = stress("million")
    (report,) = outcome.findings
    assert "2147483647 + 1 cannot be represented" in report.headline
    assert (outcome.packets, outcome.lost, outcome.done.status) == (1, 0, 0)


def test_a_report_is_taken_while_the_program_runs(host, stress):
    def release(finding):
        without_host(host, "touch", "/tmp/host-has-it")

    assert sites(stress("wait-for-host", on_finding=release, timeout=60)) == [0]
    without_host(host, "rm", "/tmp/host-has-it")


def test_threads_report_each_site_once(stress):
    outcome = stress("threads")
    assert (sites(outcome), outcome.lost) == (list(range(SITES)), 0)
    assert outcome.packets - SITES >= SITES - FILTER_SLOTS, "the host had too few repeats to drop"


def test_waiting_threads_stand_down_once_their_site_is_sent(host, abi, patience, monkeypatch):
    patience(60_000)
    before = host.mailbox.tickets
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(without_host, host, f"stress-{abi}", "queue-at-one-site")
        while host.mailbox.tickets < before + ORDINARY_PORTS + 4 and not running.done():
            time.sleep(0.01)
        # Only the first port is emptied, for four threads.
        with monkeypatch.context() as briefly:
            briefly.setattr(wire, "PORTS", 1)
            assert len(host.mailbox.take()) == 1
        assert running.result(timeout=30).status == 0
    outcome = host.run(["true"])
    assert (sites(outcome), outcome.lost) == ([0, *range(2, ORDINARY_PORTS + 1)], 0)


def test_a_signal_handler_can_report(stress):
    outcome = stress("signals")
    assert (sites(outcome), outcome.lost) == (list(range(SITES // 2 + int(outcome.done.stdout))), 0)


def test_checks_that_share_a_return_address_do_not_hide_each_other(stress):
    first, second = stress("shared-return").findings
    assert first.pc == second.pc


def test_pc_0_is_not_taken_for_a_repeat(stress):
    (report,) = stress("address-zero").findings
    assert (report.pc, str(report)) == (0, "<unknown>: runtime error: access out of bounds")


def test_a_fatal_report_passes_both_filters(stress):
    outcome = stress("fatal-repeat")
    assert [report.fatal for report in outcome.findings] == [False, True]
    assert outcome.done.status in TRAPPED


def test_two_threads_that_race_at_one_fatal_site_report_it(stress):
    for _ in range(5):
        outcome = stress("one-fatal-site")
        assert sites(outcome) == [0]
        assert outcome.done.status in TRAPPED


def test_the_trap_waits_for_the_host_and_ends_no_other_fatal_report(host, abi, patience):
    patience(60_000)
    before = host.mailbox.tickets
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(without_host, host, f"stress-{abi}", "two-fatal-sites")
        while host.mailbox.tickets < before + 2 and not running.done():
            time.sleep(0.01)
        time.sleep(0.3)
        assert not running.done()
        outcome = host.run(["true"])
        assert running.result().status in TRAPPED
    assert (sites(outcome), outcome.lost) == ([0, 1], 0)


def test_with_a_silent_host_waits_end_and_losses_are_counted(host, abi, patience):
    patience(50)
    assert without_host(host, f"stress-{abi}", "hundred-then-fatal").status in TRAPPED
    outcome = host.run(["true"])
    assert sites(outcome) == [*range(ORDINARY_PORTS), 100]
    assert outcome.findings[-1].fatal
    assert outcome.summary == "28 reports, 73 lost"
    assert host.run(["true"]).clean


def test_a_fatal_packet_that_cannot_be_decoded_is_reported(stress):
    outcome = stress("fatal-garbage")
    (finding,) = outcome.findings
    assert isinstance(finding, BadPacket)
    assert "has nothing at" in finding.headline
    assert not outcome.clean


def test_a_program_that_can_open_no_more_files_still_reports(stress):
    assert sites(stress("no-descriptors")) == [0]


def test_a_missing_mailbox_is_noticed_on_both_sides(host, abi):
    without_host(host, "mv", "/run/ubsan-mailbox", "/run/elsewhere")
    try:
        done = without_host(host, f"stress-{abi}", "shared-return")
        without_host(host, "cp", "/run/elsewhere", "/run/ubsan-mailbox")
        with pytest.raises(HostError, match="no longer the page that the host reads"):
            host.run([f"stress-{abi}", "shared-return"])
    finally:
        without_host(host, "mv", "/run/elsewhere", "/run/ubsan-mailbox")
    assert done.status in TRAPPED
    assert b"no /run/ubsan-mailbox" in done.stderr
