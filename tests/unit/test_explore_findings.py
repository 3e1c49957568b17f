# SPDX-License-Identifier: GPL-2.0-only
"""What makes `explore` blame a kernel, and what does not."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from harness.bugs.matcher import Matcher, read_known
from harness.bugs.record import load_bugs
from harness.bugs.symptom import Subject
from harness.explore.campaign import Campaign, Harvest
from harness.explore.cases import Cases
from harness.explore.hangs import HangFinder
from harness.explore.outcome import Excuses, Failure, Finding, Outcome
from harness.explore.scenario import EventPlan, Scenario, Step
from harness.explore.workers import carry_out
from harness.inputs.request import RunRequest
from harness.report.terminal import summary
from harness.results.schema import RunResult, exit_code_of
from harness.vm.kernel_log import KernelFault

CLOCK = EventPlan("a", "cpu-clock", 500_000, fields=("IP",), pages=8)
PLAIN = Scenario("x86-64", (CLOCK,), (Step("walk", 100),))
WRONG, OOPS = Failure("a clock: a wrong value"), Failure("kernel fault: Oops", console=b"Oops")


class Script:
    """One worker, whose runs fail in these ways and then no more."""

    def __init__(self, *runs, last_words=()):
        self._runs, self._last_words = list(runs), last_words
        self._jobs, self.other_faults = [], []

    def run(self, scenario):
        return Outcome(self._runs.pop(0) if self._runs else [], judged=1)

    def discard_guest(self):
        self.other_faults += [Finding(PLAIN, failure) for failure in self._last_words]

    has_room = property(lambda self: not self._jobs)
    is_busy = property(lambda self: bool(self._jobs))

    def start(self, job):
        self._jobs.append(job)

    def next_result(self):
        return (job := self._jobs.pop()), carry_out(job, self)


def explored(script):
    campaign = Campaign(script, Harvest(), lambda name: None, None)
    campaign.replay(PLAIN, 3)
    cases = Cases(RunRequest("x86-cet"), None, campaign.harvest, Path("out"))
    tests = [cases.of_the_whole(1), *map(cases.of_finding, campaign.harvest.findings)]
    return RunResult({"target": "x86-cet"}, tests, exit_code_of(tests))


@pytest.mark.parametrize(
    ("runs", "last_words"),
    [([[OOPS]], []), ([[WRONG], [OOPS]], []), ([], [OOPS])],
    ids=["in a scenario", "while another failure is confirmed", "after the last scenario"],
)
def test_one_fault_fails_the_run_and_keeps_its_console(runs, last_words):
    result = explored(Script(*runs, last_words=last_words))
    (case,) = (case for case in result.tests if case.status == "fail")
    assert (result.exit_code, case.message.partition("\n")[0]) == (1, OOPS.message)
    assert case.files[-1].endswith("/console.log")


def test_a_wrong_value_fails_the_run_if_it_comes_again():
    assert explored(Script([WRONG], [], [WRONG])).exit_code == 1


def test_a_wrong_value_that_does_not_come_again_is_in_the_summary():
    result = explored(Script([WRONG]))
    note, line = summary(result).splitlines()
    assert note.endswith(f"is unexplained, and it did not come again: {WRONG.message}")
    assert (result.exit_code, line.rpartition("; ")[2]) == (0, "1 unexplained")


def task(state, switches=5, place="perf_wait", tid=7):
    return f"Task {tid} (exe): state {state}, switches {switches}, in {place}\n {place}+0x1\n"


def looked_at(looks, cpu_seconds_each=0, scenario=PLAIN):
    clock = iter(cpu_seconds_each * number for number in range(len(looks) + 1))
    finder = HangFinder(scenario, 1, iter(looks).__next__, clock.__next__)
    for _ in looks:
        finder.look()
    return len(looks)


def test_tasks_that_sleep_for_good_are_a_hang_with_their_stacks():
    with pytest.raises(KernelFault, match=r"(?s)^the scenario hangs in stuck\n.* stuck\+0x1"):
        looked_at([task("S") + task("D", place="stuck", tid=8)] * 3)


@pytest.mark.parametrize(
    "looks",
    [[task("R")] * 99, [task("D", n) for n in range(99)], [task("S") + task("R", tid=8)] * 99],
    ids=["it gets no core", "it wakes now and then", "it waits for a slow child"],
)
def test_a_slow_host_is_no_hang(looks):
    assert looked_at(looks, cpu_seconds_each=0.1) == 99


def test_a_task_that_keeps_running_has_as_long_as_its_work_could_take():
    with pytest.raises(KernelFault, match="hangs, and keeps running"):
        looked_at([task("R")] * 10, 4)
    assert looked_at([task("R")] * 10, 4, replace(PLAIN, steps=(Step("walk", 10**6),))) == 10


SYMPTOMS = [
    pytest.param(symptom, id=f"{bug.id}-{number}")
    for bug in load_bugs().values()
    for number, symptom in enumerate(bug.symptoms)
    if "explore" in symptom.checks
]


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_a_symptom_is_news_in_a_scenario_without_its_cause(symptom):
    excuses, moment = Excuses(Matcher((symptom,)), PLAIN), SimpleNamespace()
    moment.state = SimpleNamespace(in_user=True)
    assert not excuses.find(Failure(symptom.fits.example), event=CLOCK, moment=moment)


FAULTS = EventPlan("a", "page-faults", 1)
LIMITED = EventPlan("b", "cycles", 9, has_branches=True, max_stack=3)
PRECISE = EventPlan("a", "cycles", 9, precise=2, user_registers=("ax", "ip"), any_task=True)
BRANCH = "a counter: branch {}: expected branch 0x10 -> 0x20, got its end"


@pytest.mark.parametrize(
    ("events", "line", "known", "other", "bug"),
    [
        (
            (FAULTS, replace(FAULTS, name="b")),
            "page faults: the sample's ID: expected 11, got {}",
            *(12, 13, "shared-sample-data"),
        ),
        ((replace(LIMITED, name="a", max_stack=0), LIMITED), BRANCH, 3, 2, "max-stack-is-shared"),
        (
            (PRECISE,),
            "a precise counter: user register {}: expected 0x1, got 0x2",
            *("ax", "ip", "pebs-user-registers"),
        ),
        (
            (PRECISE,),
            "a precise counter: the sample's tid: expected 9, got {}",
            *(-1, 8, "batched-records-lose-their-thread"),
        ),
    ],
)
def test_a_bug_excuses_only_its_own_value(events, line, known, other, bug):
    def excuse(value, *names):
        matcher = read_known(map(Path, names)).on(Subject("x86-cet", "7.3.8"))
        excuses = Excuses(matcher, replace(PLAIN, events=events), {"a": 11, "b": 12})
        return excuses.applied_to(Failure(line.format(value)), event=events[0]).excuse

    assert excuse(known).bug == bug
    assert not excuse(other)
    assert not excuse(known, "none")
