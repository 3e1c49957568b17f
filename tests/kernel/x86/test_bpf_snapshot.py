# SPDX-License-Identifier: GPL-2.0-only
"""bpf_get_branch_snapshot(), and the samples of the event whose handler calls it."""

import errno
import itertools

import pytest

from harness import Branch, assert_each, assert_registers, assert_value, fail

# The bytes of a perf_branch_entry.
ENTRY = 24

pytestmark = [
    pytest.mark.may_crash,
    pytest.mark.needs(config="BPF_EVENTS"),
    pytest.mark.cpu(has=["pmu", "branch-stack"]),
]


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


def branches_of(line):
    return tuple(Branch(*entry) for entry in line["entries"])


def is_left_over(branches, start, earlier):
    """A slot that a read did not fill is empty, as it was, or as the filter moved its entry up."""
    if branches[start].target and not branches[start].source:
        # The filter has dropped the oldest entry. What follows may be from a sample's read.
        return True
    if not start:
        return not any(branch.source for branch in branches)
    return all(
        not branch.source or branch in (branches[slot - 1], *earlier[slot : slot + 1])
        for slot, branch in enumerate(branches[start:], start)
    )


def assert_snapshots(report, circuit, depth):
    taken = [line for line in report if circuit.contains(line["ip"])]
    # The kernel drops each return from a probe's own trap, which comes once in a lap.
    full = [line for line in taken if depth - 4 <= len(line["entries"]) <= depth]
    assert len(full) >= 30, (
        f"only {len(full)} of {len(report)} snapshots are full and in the circuit"
    )
    for earlier, line in itertools.pairwise([{"entries": []}, *report]):
        ip, branches = line["ip"], branches_of(line)
        size = ENTRY * min(len(branches), depth)
        assert_value("a snapshot's size", line["result"], size or -errno.ENOENT)
        if circuit.contains(ip) and (problem := circuit.compare(branches, ip, retired=False)):
            starts = (branches[: slot + 1] for slot in range(len(branches)))
            right = sum(not circuit.compare(start, ip, retired=False) for start in starts)
            if is_left_over(branches, right, branches_of(earlier)):
                problem = problem._replace(text="its last entries are left over from another read")
            fail(f"snapshot at {ip:#x}: {problem.text}", problem.rows)


def assert_mostly_full(samples, depth):
    """A context switch empties the LBR."""
    full = sum(len(sample.branches) == depth for sample in samples)
    assert full >= 30, f"only {full} of {len(samples)} samples have all {depth} branches"


def assert_paths(circuit, samples):
    assert_each(samples, lambda s: circuit.compare(s.branches, s.ip, retired=s.exact_ip))
    assert_registers(samples, ip=samples.ip)


def test_snapshot_in_an_overflow_handler(snapshot, this_cpu):
    """A BPF branch snapshot in an overflow handler retraces the path, and so does the sample."""
    run, circuit, samples = snapshot()
    assert_snapshots(run.report, circuit, this_cpu.branches)
    assert_paths(circuit, samples)


def test_snapshot_in_a_uprobe(snapshot, this_cpu):
    """A BPF branch snapshot in a uprobe retraces the path that led to the probe."""
    run, circuit, samples = snapshot("-u")
    elsewhere = {line["ip"] for line in run.report} - {run.elf.address("probe_site")}
    assert not elsewhere, f"the BPF program ran at {min(elsewhere):#x}, which is not the uprobe"
    assert_snapshots(run.report, circuit, this_cpu.branches)
    assert_registers(samples, ip=samples.ip)


@pytest.mark.needs(since="6.15")
def test_snapshot_leaves_a_shortened_branch_stack_alone(snapshot):
    """A BPF branch snapshot does not lengthen a sample that is limited to 8 branches."""
    _, circuit, samples = snapshot("-m", "8")
    assert_each(
        samples,
        lambda s: (
            len(s.branches) > 8 and f"the sample has {len(s.branches)} branches, and its limit is 8"
        ),
    )
    assert_mostly_full(samples, 8)
    assert_paths(circuit, samples)


@pytest.mark.cpu(has=["precise", "precise-branches"])
def test_snapshot_leaves_a_pebs_records_branches_alone(snapshot, this_cpu):
    """A precise sample keeps the branches of its PEBS record after a BPF branch snapshot."""
    run, circuit, samples = snapshot("-p")
    assert_each(samples, lambda s: not s.exact_ip and "a precise sample's IP is not marked exact")
    assert_mostly_full(samples, this_cpu.branches)
    snapshots = {
        s.offset: branches_of(line) for s, line in zip(run.samples, run.report, strict=False)
    }

    def judge(sample):
        branches = sample.branches
        problem = circuit.compare(branches, sample.ip, retired=True)
        if problem and branches and branches == snapshots.get(sample.offset, ())[: len(branches)]:
            return problem._replace(text="the sample has its snapshot's branches, not its record's")
        return problem

    assert_each(samples, judge)
    assert_registers(samples, ip=samples.ip)


def test_snapshot_is_empty_without_a_branch_event(snapshot, this_cpu):
    """Once no event records branches, a BPF branch snapshot gives ENOENT and no old entries."""
    run, _, samples = snapshot("-u", "-d")
    assert_registers(samples, ip=samples.ip)
    first, last = run.report[20]["result"], run.report[-1]["result"]
    assert 0 < first <= ENTRY * this_cpu.branches, f"with a branch event, a snapshot gave {first}"
    if last != -errno.ENOENT:
        fail(f"with no branch event, a snapshot gave {last} bytes")
