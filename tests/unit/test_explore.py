# SPDX-License-Identifier: GPL-2.0-only
import json
import struct
from dataclasses import replace as with_changes
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from harness.core.errors import InputError
from harness.explore.corpus import Corpus
from harness.explore.counts import wrong_counts
from harness.explore.generate import Generator, Palette
from harness.explore.investigate import shrunk
from harness.explore.outcome import Failure
from harness.explore.promised_fields import Scope
from harness.explore.reproducer import SOURCES, as_c
from harness.explore.rings import records_in
from harness.explore.scenario import (
    OF_AN_EVENT,
    OF_THE_TASK,
    WORK,
    EventPlan,
    Scenario,
    Step,
    flaws,
    read_scenario,
    write_scenario,
)
from harness.explore.side_band import wrong_records
from harness.explore.wire import Journal, attr_of, encode
from harness.results.runs import Run
from harness.results.schema import CheckResult, RunResult
from harness.samples.moments import Task
from harness.samples.registers import load_register_table
from harness.samples.side_band import Record
from harness.witness.fields import Pair

X86 = load_register_table("x86")
FEATURES = frozenset({"pmu", "exact-counts", "precise", "branch-stack", "shadow-stack"})
PALETTE = Palette(("x86-64", "i386"), FEATURES, ("ax", "bx", "ssp"), ("ax", "bx"), 2, True)
CLOCK = EventPlan("a", "cpu-clock", 500_000, fields=("IP",), pages=8)
PLAIN = Scenario("x86-64", (CLOCK,), (Step("walk", 100),))


def some(count, seed=1, palette=PALETTE):
    generator = Generator(palette, seed)
    scenarios = [generator.new() for _ in range(count)]
    return scenarios + list(map(generator.changed, scenarios))


def test_a_seed_gives_its_own_scenarios():
    assert some(5) == some(5) != some(5, seed=2)


def test_every_scenario_can_be_sent_and_saved(tmp_path):
    scenarios = some(150)
    assert len({len(encode(scenario, X86)) for scenario in scenarios}) == 1
    for scenario in scenarios:
        assert read_scenario(write_scenario(scenario, tmp_path / "one.json")) == scenario


def test_every_action_is_drawn_and_is_in_the_guests_program():
    actions = {*WORK, *OF_THE_TASK, *OF_AN_EVENT}
    assert {step.action for scenario in some(300) for step in scenario.steps} == actions
    source = (SOURCES / "scenario.c").read_text()
    assert [name for name in actions if f"ENTRY({name})" not in source] == []


def test_nothing_is_asked_of_a_cpu_that_lacks_it():
    bare = with_changes(PALETTE, capabilities=frozenset(), has_bpf=False)
    for scenario in some(100, palette=bare):
        assert not any(e.is_counter or e.precise or e.has_branches for e in scenario.events)
        assert not scenario.shadow_stack
        assert not any("bpf" in step.action for step in scenario.steps)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"cpu-clock"', '"cpu_clock"', "there is no source 'cpu_clock'"),
        ('"IP"', '"PC"', "there is no field 'PC'"),
        ('"walk"', '"enable"', "there is no action 'enable'"),
        ('"pages"', '"page"', "unknown field `page`"),
        ('"pages": 8', '"leader": "a"', "there is no earlier event 'a'"),
        ('"amount": 100', '"amount": -1', "amount cannot be -1"),
        ('"format": 1', '"format": 2', "has format 2"),
    ],
)
def test_a_bad_scenario_file_names_its_fault(tmp_path, old, new, cause):
    path = write_scenario(PLAIN, tmp_path / "scenario.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_scenario(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_scenario_opens_as_an_editor_saves_it(tmp_path, encoding):
    path = write_scenario(PLAIN, tmp_path / "scenario.json")
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert read_scenario(path) == PLAIN


def test_a_scenario_of_format_1_opens(tmp_path):
    event = {"name": "a", "source": "cpu-clock", "period": 500000, "fields": ["IP"], "pages": 8}
    stored = {"abi": "x86-64", "events": [event], "steps": [{"action": "walk", "amount": 100}]}
    (tmp_path / "stored.json").write_text(json.dumps({"format": 1, **stored}))
    assert read_scenario(tmp_path / "stored.json") == PLAIN


def test_shrinking_leaves_only_what_the_failure_needs():
    def fails(scenario):
        has_bx = any("bx" in event.user_registers for event in scenario.events)
        return has_bx and scenario.does(["hold"])

    for scenario in filter(fails, some(60)):
        small = shrunk(scenario, fails, "x86-64")
        ((event,), (step,)) = small.events, small.steps
        assert (event.user_registers, step.action, small.abi) == (("bx",), "hold", "x86-64")
        assert event.intr_registers + event.read_format + event.fields + event.flags == ()
        assert not event.has_branches
        assert not any(flaws(small))


@pytest.mark.parametrize(("cpu", "is_flawed"), [(None, True), (1, False)])
@pytest.mark.parametrize("leaders_flags", [(), ("inherit",)])
def test_no_ring_is_written_from_two_cpus(cpu, is_flawed, leaders_flags):
    leader = EventPlan("a", "dummy", cpu=cpu, flags=leaders_flags)
    own = () if leaders_flags else ("inherit",)
    sibling = EventPlan("b", "cpu-clock", 400_000, cpu=cpu, flags=own, leader="a", pages=1)
    assert any(flaws(Scenario("x86-64", (leader, sibling), ()))) == is_flawed


@pytest.mark.parametrize(
    ("flags", "counts", "expected"),
    [
        ((), [3], None),
        ((), [2], "the count: expected 3, got 2"),
        (("inherit",), [3 + 40 + 500], None),
        (("inherit",), [3], "the count: expected 543, got 3"),
        (("inherit", "inherit_thread"), [43], None),
        (("disabled",), [0], None),
        ((), [4, 3], "from one read() to the next, a count fell by 1"),
    ],
)
def test_a_watchpoint_counts_the_stores_of_the_tasks_that_have_it(flags, counts, expected):
    event = EventPlan("a", "watchpoint", flags=flags)
    amounts = {"here": 3, "thread": 40, "child": 500}
    steps = tuple(Step("store_to_watched", n, place=place) for place, n in amounts.items())
    scenario = Scenario("x86-64", (event,), steps)
    journal = Journal(reads={0: [struct.pack("<Q", count) for count in counts]})
    attr = attr_of(event, scenario, X86).as_event()
    problems = wrong_counts(scenario, event, attr, journal, counts_each_instruction=True)
    assert next(problems, None) == expected


@pytest.mark.parametrize("never_throttled", [True, False])
def test_a_sampling_counter_has_a_lower_bound_unless_it_may_have_been_throttled(never_throttled):
    event = EventPlan("a", "instructions", 9001, read_format=("ENABLED", "RUNNING"), pages=8)
    scenario = Scenario("x86-64", (event,), (Step("hold", 500),))
    journal = Journal(reads={0: [struct.pack("<3Q", 999, 7, 7)]})
    attr = attr_of(event, scenario, X86).as_event()
    problems = wrong_counts(scenario, event, attr, journal, counts_each_instruction=never_throttled)
    assert [*problems] == ["the count: expected at least 1000, got 999"] * never_throttled


def test_a_ring_is_read_on_after_a_malformed_sample():
    event = with_changes(attr_of(CLOCK, PLAIN, X86).as_event(), ids=(1,))
    too_long, right = struct.pack("<IHH2Q", 9, 2, 24, 5, 0), struct.pack("<IHHQ", 9, 2, 16, 6)
    (lost, sample), _, (complaint,) = records_in(too_long + right, {1: event}, X86)[1]
    assert (lost, sample.ip) == (None, 6)
    assert complaint.endswith("24 bytes: 8 bytes are left over after its last field")


TASKS = Journal(pid=10, parent=1, threads={11}, children={12}, ids={0: 7})
FORKS = [
    Record(kind="FORK", pid=10, tid=11, ppid=10, ptid=10),
    Record(kind="FORK", pid=12, tid=12, ppid=10, ptid=10),
]


def exit_of(**fields):
    return Record(**{"kind": "EXIT", "pid": 12, "tid": 12, "ppid": 10, "ptid": 10} | fields)


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([*FORKS, exit_of(), exit_of(pid=10, tid=11, ppid=1, ptid=1)], []),
        (FORKS[:1], ["the number of FORK records: expected 2, got 1"]),
        ([*FORKS, exit_of(ppid=12)], ["the EXIT record's ppid: expected 10, got 12"]),
        ([*FORKS, exit_of(sample_id=8)], ["the EXIT record's sample_id: expected 7, got 8"]),
        ([*FORKS, exit_of(tid=99)], ["the EXIT record is of a task that the event does not watch"]),
        ([*FORKS, Record(kind="MMAP")], ["the event did not ask for MMAP records"]),
    ],
)
def test_side_band_records_are_those_of_the_programs_tasks(records, expected):
    event = replace(CLOCK, flags=("task_records",))
    scenario = replace(PLAIN, events=(event,))
    assert [*wrong_records(scenario, event, records, TASKS, may_lose_some=False)] == expected


@pytest.mark.parametrize(
    ("leader", "sibling", "is_allowed"),
    [
        (("inherit",), ("inherit", "inherit_thread"), True),
        (("inherit",), (), True),
        (("inherit", "inherit_thread"), ("inherit", "inherit_thread"), False),
        ((), (), False),
    ],
)
def test_a_sibling_follows_its_leader_into_a_child(leader, sibling, is_allowed):
    scope = Scope(replace(CLOCK, flags=sibling), replace(CLOCK, flags=leader), Task(tid=1))
    sample = SimpleNamespace(event=SimpleNamespace(exclude_kernel=False))
    moment = SimpleNamespace(cpu=0, switching=False, task=Task(tid=2, is_recorded=True))
    assert (scope.judge(Pair(sample, moment, None), None) is None) == is_allowed


def test_a_sibling_that_is_off_is_not_expected_to_count():
    sibling = EventPlan("b", "cpu-clock", leader="a")
    group = replace(PLAIN, events=(CLOCK, sibling))
    assert group.group_counts_along_with(CLOCK)
    assert not replace(group, steps=(Step("disable", event="b"),)).group_counts_along_with(CLOCK)
    off = replace(sibling, flags=("disabled",))
    assert not replace(group, events=(CLOCK, off)).group_counts_along_with(CLOCK)


def test_failures_that_differ_in_figures_and_places_are_merged():
    branch = "branch {}: expected cond 0x10 {}+0x1 -> 0x20 b+0x2, got cond 0x30 c+0x3 -> 0x4 d+0x4"
    first, second = (Failure(branch.format(*words)) for words in ((1, "walk"), (7, "turn")))
    assert first.symptom == second.symptom
    ax, bx = (Failure(f"user register {name}: expected 0x1, got 0x2") for name in ("ax", "bx"))
    assert ax.symptom != bx.symptom


def test_a_kernels_report_stays_a_comment_in_the_reproducer():
    source = as_c(PLAIN, X86, "oops */ int evil; /*\\\n\x1b[2J", "here")
    assert "evil" not in source.partition("*/")[2]
    assert "\x1b" not in source


def test_the_corpus_keeps_what_reaches_new_code_and_drops_the_rest(tmp_path):
    first, second = some(1)
    corpus = Corpus(Generator(PALETTE, 1), set(), tmp_path)
    corpus.note(first, {1})
    corpus.note(second, {1, 2})
    corpus.note(PLAIN, {2})
    (tmp_path / "damaged.json").write_text("{")
    later = Corpus(Generator(PALETTE, 2), set(), tmp_path)
    assert {later.next_scenario(), later.next_scenario()} == {first, second}
    later.note(second, {1, 2})
    later.note(first, {1})
    assert [read_scenario(f) for f in tmp_path.iterdir() if f.stem != "damaged"] == [second]


def test_the_corpus_leaves_a_file_that_the_user_has_edited(tmp_path):
    first, second = some(1)
    Corpus(Generator(PALETTE, 1), set(), tmp_path).store(first)
    (file,) = tmp_path.iterdir()
    write_scenario(second, file)
    write_scenario(first, tmp_path / "mine.json")
    later = Corpus(Generator(PALETTE, 2), set(), tmp_path)
    for scenario in PLAIN, first, second:
        later.note(scenario, {1})
    later.store(first)
    assert (read_scenario(file), read_scenario(tmp_path / "mine.json")) == (second, first)


def test_steering_prefers_scenarios_that_reach_the_patch():
    def kin(goals):
        corpus = Corpus(Generator(PALETTE, 1), goals, None)
        for number, scenario in enumerate([*some(20), PLAIN]):
            corpus.note(scenario, {number if scenario != PLAIN else 99})
        drawn = (corpus.next_scenario() for _ in range(200))
        return sum(CLOCK in s.events or s.steps == PLAIN.steps for s in drawn)

    assert kin({99}) > 100 > 20 > kin(set())


def test_a_finding_that_does_not_come_again_is_no_lost_check(tmp_path):
    whole, found = CheckResult("explore", "pass"), CheckResult("explore[1]", "xfail")
    before = RunResult({"target": "arm64"}, [whole, found])
    assert Run(with_changes(before, tests=[whole]), tmp_path, before).exit_code == 0
    other = CheckResult("test_other", "pass")
    assert Run(with_changes(before, tests=[other]), tmp_path, before).exit_code == 1


def test_changed_lines_have_run_even_if_their_scenario_failed():
    corpus = Corpus(SimpleNamespace(can_run=None), {1, 2}, None)
    corpus.note(PLAIN, {2, 3}, has_failed=True)
    assert (corpus.goals_reached, corpus.reached) == ({2}, set())
