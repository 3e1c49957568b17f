# SPDX-License-Identifier: GPL-2.0-only
"""Programs with no known values. Every sample is judged by the emulated CPU's own state."""

import itertools

import pytest

USUAL_GOAL = 100_000
# A loop that BusyBox's shell runs itself, between forks.
BUSY_SCRIPT = (
    "for n in $(seq {}); do ls -l /bin; i=0; while [ $i -lt 1500 ]; do i=$((i+1)); done; done"
)


@pytest.fixture
def effort(witness):
    """A function, since a second try has more."""
    return lambda amount: str(amount * witness.guest.evidence.effort)


@pytest.fixture
def judge_random(judge_by_the_cpu, effort, artifacts, run_request, this_cpu):
    def judge(abi, rounds, turn=0, **options):
        has_shadow_stacks = "shadow-stack" in this_cpu.has
        features = (
            ["shadow-stack"] if has_shadow_stacks and abi == artifacts.target.abi.name else []
        )
        # A random value in the frame pointer leaves no callchain to judge.
        mode = ["-c"] if options.get("callchains") else []
        command = [f"random-{abi}", *mode, str(run_request.seed + turn), effort(rounds), *features]
        # Samples in the kernel after a fork or a signal cannot be judged.
        return judge_by_the_cpu(command, share=0.7, at_least=50, **options)

    return judge


@pytest.fixture
def judge_group(judge_by_the_cpu, effort, artifacts, this_cpu):
    def judge(events, field):
        # The first sample after a task switch cannot be judged, so a time slice must hold many.
        rounds, period = (50, 20011) if "exact-counts" in this_cpu.has else (200, None)
        if not period and "cycles" not in artifacts.target.events:
            # The target gives none for cycles, and one that is too short locks the guest up.
            period = 400_000
        command = [f"random-{artifacts.target.abi.name}", "-c", "1", effort(rounds)]
        judge_by_the_cpu(
            command, event=events, period=period, share=0.5, at_least=50, fields=[field]
        )

    return judge


def test_busybox_against_the_cpu(witness, judge_by_the_cpu, effort, event):
    """Each sample of gzip has the CPU's own registers, and none is missing or doubled."""
    witness.guest.run("dd", "if=/bin/perf", "of=input", "bs=500k", f"count={effort(1)}")
    judge_by_the_cpu(
        ["gzip", "-f", "input"], event=event, share=0.95, at_least=100, fields=["tasks"]
    )


def test_random_program_against_the_cpu(judge_random, event, abi):
    """Each sample of a random program with threads and signals has the CPU's own registers."""
    judge_random(abi, 400, event=event)


def test_random_callchains_against_the_cpu(judge_random, artifacts, imprecise_event):
    """Each callchain of a random program holds the calls that the CPU really made."""
    judge_random(artifacts.target.abi.name, 400, event=imprecise_event, callchains=True)


@pytest.mark.cpu(has=["pmu", "tsc"])
def test_several_events_against_the_cpu(judge_by_the_cpu, effort, artifacts):
    """Three events at once have the CPU's own task, time and fault address."""
    command = [f"random-{artifacts.target.abi.name}", "-c", "1", effort(100)]
    events, fields = ["cpu-clock", "cycles", "page-faults"], ["tasks", "data addresses"]
    judge_by_the_cpu(command, event=events, share=0.7, at_least=30, fields=fields)


def test_stack_dumps_against_the_cpu(judge_by_the_cpu, effort, abi):
    """Each stack dump of a random program is the memory at the CPU's own stack pointer."""
    # A sample inside exec can meet the bug of test_an_empty_stack_dump_is_one_word.
    events = ["cpu-clock:u", "page-faults:u"]
    command, fields = [f"random-{abi}", "-c", "1", effort(100)], ["stack dumps"]
    judge_by_the_cpu(command, event=events, stack_dump=512, share=0.8, at_least=50, fields=fields)


def test_every_task_of_a_cpu_against_the_cpu(judge_by_the_cpu, effort, event):
    """A system-wide event's samples have the registers and ids of whichever task was running."""
    command = ["sh", "-c", BUSY_SCRIPT.format(effort(3))]
    judge_by_the_cpu(command, event=event, all_cpus=True, share=0.6, at_least=100, fields=["tasks"])


@pytest.mark.cpu(has=["exact-counts"])
def test_periods_against_the_cpu(judge_group, skidding_event):
    """Between two samples, the CPU runs as many instructions as the period says."""
    judge_group(f"{skidding_event}:u,instructions", "periods")


@pytest.mark.cpu(has=["pmu", "tsc"])
def test_read_values_against_the_cpu(judge_group, this_cpu):
    """The values that a group's samples carry grow by the time and the instructions that passed."""
    counters = ["instructions:u", "instructions"] if "exact-counts" in this_cpu.has else []
    judge_group(f"{{{','.join(['cycles', 'cpu-clock', *counters])}}}:S", "read values")


@pytest.mark.cpu(has=["pmu"])
def test_long_run_against_the_cpu(judge_random, witness, artifacts, run_request, this_cpu):
    """Random programs, with every event and ABI, agree with the CPU until the goal is reached."""
    target, judged = artifacts.target, 0
    events = [e for e in target.events if "precise" in this_cpu.has or not e.endswith("p")]
    pairs = [(abi.name, event) for event in events for abi in target.abis]
    for turn, (abi, event) in enumerate(itertools.cycle(pairs)):
        period = witness.guest.periods[event] // 2 + 1
        judged += judge_random(abi, 1500, turn, event=event, period=period)
        if judged >= (run_request.sample_goal or USUAL_GOAL):
            break
