# SPDX-License-Identifier: GPL-2.0-only
"""bpf_get_branch_snapshot(), and the samples of the event whose handler calls it."""

import errno

import pytest

from harness.checks import Mismatch, assert_each, assert_registers
from harness.guest.needs import PEBS_DRIVER
from harness.samples import Branch

DEPTH = 32

pytestmark = pytest.mark.may_crash


@pytest.fixture
def snapshot(guest, circuit_of):
    def run(*options):
        output = guest.run("snapshot", *options, "snapshot.data").text
        recording = guest.read_recording(
            guest.fetch("snapshot.data", "perf.data"), "snapshot", output
        )
        circuit = circuit_of(recording.elf)
        least = 5 if "-u" in options else 30
        samples = recording.samples.where(
            lambda s: circuit.contains(s.ip), at_least=least, label="the circuit"
        )
        return recording, circuit, samples

    return run


def assert_snapshots(report, circuit):
    taken = [line for line in report if circuit.contains(line["ip"])]
    # The kernel drops each return from a probe's own trap, which comes once in a lap.
    full = [line for line in taken if len(line["entries"]) >= DEPTH - 4]
    assert len(full) >= 30, f"{len(full)} of {len(report)} snapshots are full and in the circuit"
    for line in taken:
        branches = [Branch(*entry) for entry in line["entries"]]
        if problem := circuit.compare(branches, line["ip"], retired=False):
            raise Mismatch(f"snapshot at {line['ip']:#x}: {problem.text}", problem.rows)


def assert_paths(circuit, samples):
    assert_each(samples, lambda s: circuit.compare(s.branches, s.ip, retired=s.exact_ip))
    assert_registers(samples, ip=samples.ip)


def test_snapshot_in_an_overflow_handler(snapshot):
    run, circuit, samples = snapshot()
    assert_snapshots(run.report, circuit)
    assert_paths(circuit, samples)


def test_snapshot_in_a_uprobe(snapshot):
    run, circuit, _ = snapshot("-u")
    assert {line["ip"] for line in run.report} == {run.elf.address("probe_site")}
    assert_snapshots(run.report, circuit)


def test_snapshot_leaves_a_shortened_branch_stack_alone(snapshot):
    _, circuit, samples = snapshot("-m", "8")
    assert_each(samples, lambda s: len(s.branches) > 8 and f"{len(s.branches)} branches, not 8")
    assert sum(len(sample.branches) == 8 for sample in samples) >= 30
    assert_paths(circuit, samples)


@pytest.mark.needs(source=PEBS_DRIVER)
def test_snapshot_leaves_a_pebs_records_branches_alone(snapshot):
    _, circuit, samples = snapshot("-p")
    assert sum(sample.exact_ip and len(sample.branches) == DEPTH for sample in samples) >= 30
    assert_paths(circuit, samples)


def test_snapshot_is_empty_without_a_branch_event(snapshot):
    run, _, _ = snapshot("-u", "-d")
    first, last = run.report[20]["result"], run.report[-1]["result"]
    assert first > 0
    assert last == -errno.ENOENT, f"with no branch event, a snapshot gave {last} bytes"
