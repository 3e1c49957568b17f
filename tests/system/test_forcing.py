# SPDX-License-Identifier: GPL-2.0-only
"""What is forced happens at its very place, and only where it really could."""

import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from harness import EACH, EventPlan, Force, InputError, Step
from harness.build.artifacts import build_target
from harness.core.paths import PROJECT_DATA
from harness.core.symptoms import without_numbers
from harness.explore.in_a_check import Forcing
from harness.explore.scenario import Scenario
from harness.explore.scenario_file import read_scenario, write_scenario
from harness.guest.guest import Evidence
from harness.inputs.choice import KernelChoice
from harness.inputs.request import RunRequest
from harness.inputs.targets import load_target
from harness.suite.pool import GuestPool
from harness.vm.forces import Fate, Meddling, Survey

CHECKED = [
    f"--kconfig={PROJECT_DATA}/kconfigs/{name}.config" for name in ("kasan", "lockdep", "checked")
]
SAMPLER = EventPlan("e", "cycles", 100_000_007, fields=("IP",))
READY = Step("fork", other="child"), Step("open", event="e"), Step("map", 8, "e")
RIVAL = Step("walk", 1, by="child")
CPUS = [
    ("x86-cet", "default"),
    ("arm64", "armv8-nmi"),
    pytest.param(("arm64", "default"), marks=pytest.mark.slow),
    pytest.param(("x86-cet", "zen4"), marks=pytest.mark.slow),
]


@pytest.fixture(scope="module", params=CPUS, ids="-".join)
def runner(request, tmp_path_factory):
    name, cpu = request.param
    artifacts = build_target(load_target(name), KernelChoice())
    console = tmp_path_factory.mktemp("forcing") / "console"
    pool = GuestPool(artifacts, console, RunRequest.from_environment(name))
    yield pool.rewinding(cpu)
    pool.close()


def scenario_of(runner, *steps, event=SAMPLER):
    return Scenario(next(iter(runner.setting.palette.abis)), (event,), steps)


def forced(runner, action, force, *later, **options):
    step = Step(action, event="e", force=force)
    outcome = runner.run(scenario_of(runner, *READY, step, *later, **options), audits=True)
    assert not outcome.failures
    assert outcome.steps_judged
    return outcome


@pytest.mark.parametrize("what", ["interrupt", "preempt"])
@pytest.mark.parametrize(
    ("place", "fate"), [("perf_ioctl", Fate.MET), ("__perf_event_disable", Fate.PUT_OFF)]
)
def test_nothing_interrupts_a_task_that_has_masked_it(runner, what, place, fate):
    assert forced(runner, "disable", Force(what, place), RIVAL).fates == {3: fate}


def test_a_held_cpu_waits_only_for_a_step_that_does_not_need_it(runner):
    read = Step("read_counts", event="e", by="child")
    shared = Step("fork", 1, other="child"), *READY[1:]
    event = EventPlan("e", "dummy", task="child")
    # The second runs under the lock that a read takes.
    for place, fate in (("perf_ioctl", Fate.MET), ("_perf_event_disable", Fate.PUT_OFF)):
        held = Step("disable", event="e", force=Force("hold", place))
        outcome = runner.run(scenario_of(runner, *shared, held, read, event=event))
        assert (outcome.fates, outcome.failures) == ({3: fate}, [])


def test_an_overflow_gives_one_true_sample(runner):
    outcome = forced(runner, "get_id", Force("overflow", "perf_ioctl"))
    assert (outcome.fates, outcome.judged) == ({3: Fate.MET}, 1)


@pytest.mark.parametrize("place", ["perf_ioctl", "__perf_event_disable"])
def test_an_nmi_comes_even_with_interrupts_masked_and_gives_no_sample(runner, place):
    palette = runner.setting.palette
    has_nmis = palette.arch == "x86" or "pseudo-nmi" in palette.capabilities
    outcome = forced(runner, "disable", Force("nmi", place))
    assert (outcome.fates, outcome.judged) == ({3: Fate.MET if has_nmis else Fate.IMPOSSIBLE}, 0)


@pytest.mark.parametrize("runner", CPUS[:1], indirect=True, ids="-".join)
def test_a_stop_before_a_string_instruction_keeps_the_flags(runner, tmp_path):
    """Spoilt ones make x86 call a sample exact. The copy's REP MOVSB follows a subtraction."""
    event = replace(SAMPLER, flags=("mmap2", "mmap_data"))
    step = Step("map_memory", 1, force=Force("overflow", "__output_copy*+*", EACH))
    assert Forcing(runner, Evidence(tmp_path)).run([event], [*READY[1:], step])


def test_a_forced_precise_record_is_true(runner):
    precise = 2 * ("precise" in runner.setting.palette.capabilities)
    event = EventPlan("e", "cycles", 100_000_007, precise, fields=("IP",))
    outcome = forced(runner, "get_id", Force("overflow", "perf_ioctl"), event=event)
    assert (outcome.fates, outcome.judged + outcome.unjudged.total()) == ({3: Fate.MET}, 1)


def test_a_counter_that_is_not_counting_does_not_overflow(runner):
    event = EventPlan("e", "cycles", 100_000_007, flags=("exclude_kernel",), fields=("IP",))
    outcome = forced(runner, "get_id", Force("overflow", "perf_ioctl"), event=event)
    assert (outcome.fates, outcome.judged) == ({3: Fate.IMPOSSIBLE}, 0)


@pytest.mark.parametrize(
    "force", [Force("fail_allocation", "perf_event_alloc*"), Force("fail_copy")], ids=repr
)
def test_a_failure_fails_the_call(runner, force):
    plain = runner.run(scenario := scenario_of(runner, Step("open", event="e")))
    outcome = runner.run(scenario.with_forces({0: force}), audits=True)
    assert (0 in plain.succeeded, 0 in outcome.succeeded) == (True, False)
    assert (outcome.fates, outcome.failures) == ({0: Fate.MET}, [])


def test_an_open_fails_at_its_get_user_and_at_its_copy(runner):
    step = Step("open", event="e", force=Force("fail_copy", "*copy*", EACH))
    outcomes = [*runner.forcer.each(scenario_of(runner, step), audits=True)]
    ends = [(each.fates, each.failures, 0 in each.succeeded) for each in outcomes]
    assert ends == [({0: Fate.MET}, [], False)] * 2


def test_a_program_that_is_not_loaded_leaves_its_map(runner):
    """That holds the sibling, which so stays in its group when it is closed."""
    leader = EventPlan("leader", "dummy", read_format=("GROUP",))
    events = leader, EventPlan("e", "dummy", leader="leader")
    failing = Force("fail_allocation", "bpf_prog_alloc*")
    steps = [Step("open", event=event.name) for event in events]
    steps += (
        Step("bpf_read_other", event="e", other="e", force=failing),
        Step("close_event", 0, "e"),
    )
    outcome = runner.run(replace(scenario_of(runner, *steps), events=events))
    assert (outcome.fates, outcome.failures) == ({2: Fate.MET}, [])


def test_a_function_its_line_and_its_instruction_are_one_place(runner):
    by_name = forced(runner, "get_id", Force("interrupt", "perf_ioctl"))
    (story,) = runner.forcer.tell(by_name)
    assert story.startswith("In step 4, main came to perf_ioctl+0x0 (perf_ioctl() kernel/events/")
    line = story.partition("perf_ioctl() ")[2].partition(")")[0]
    for place in (line, "perf_ioctl+0x0"):
        assert forced(runner, "get_id", Force("interrupt", place)).places == by_name.places


def test_a_place_is_for_one_task(runner):
    """An event's own CPU turns it off."""
    event, work = (
        EventPlan("e", "dummy", task="child"),
        Step("hold", 500_000, by="child", early=True),
    )
    apart = Step("move_to", 0), Step("move_to", 1, by="child"), work
    for task, fate in (("", Fate.UNREACHED), ("child", Fate.PUT_OFF)):
        step = Step(
            "disable", event="e", force=Force("interrupt", "__perf_event_disable", task=task)
        )
        scenario = scenario_of(runner, *READY[:2], *apart, step, event=event)
        assert runner.run(scenario).fates == {5: fate}


def test_a_survey_tells_what_lies_between_two_steps(runner):
    """A task that has ended its step waits for its turn, and no force can be aimed at that."""
    scenario = scenario_of(runner, *READY, RIVAL, Step("get_id", event="e"))

    def arrivals(function):
        scope = runner.forcer.places.scope(Force("interrupt", function))
        sights, _ = runner.survey(scenario, Meddling(survey=Survey(scope, 2, 4, 1)))
        return {*sights[sights["task"] == 1]["is_between_steps"].tolist()}

    assert arrivals("perf_ioctl") == {False}
    assert True in arrivals("futex_wake")


@pytest.mark.parametrize("place", ["perf_mmap", "perf_mmap+*", "no_such_function", "nowhere.c:1"])
def test_a_place_that_is_never_reached_is_an_error(runner, tmp_path, place):
    step = Step("get_id", event="e", force=Force("interrupt", place, EACH if "*" in place else 1))
    with pytest.raises(InputError, match="nothing is proved: the task never came to"):
        Forcing(runner, Evidence(tmp_path)).run([SAMPLER], [*READY, step])


OPEN_BESIDE_EXEC = Scenario(
    "x86-64",
    (EventPlan("e", "dummy", task="child", flags=("remove_on_exec",)),),
    (
        Step("fork", other="child"),
        Step("open", event="e", force=Force("hold", "mutex_lock*", EACH)),
        Step("exec", 64, by="child"),
    ),
)


def test_a_forced_finding_is_told_and_replayed(perfproof, results, tmp_path):
    write_scenario(OPEN_BESIDE_EXEC, tmp_path / "race.json")
    options = "--build=ordinary", "--known=none", "--out=out", "--replay=race.json"
    perfproof("explore", "x86-cet", *options, status=1)
    _, finding = results().values()
    assert "In step 2, main came to mutex_lock+0x0 (" in finding["message"]
    assert '"place": "mutex_lock+0x0"' in (tmp_path / "out" / finding["files"][0]).read_text()


@pytest.mark.slow
def test_a_replay_that_forces_nothing_proves_nothing(perfproof, tmp_path):
    elsewhere = OPEN_BESIDE_EXEC.with_forces({1: Force("hold", "perf_mmap")})
    write_scenario(elsewhere, tmp_path / "race.json")
    done = perfproof("explore", "x86-cet", "--build=ordinary", "--replay=race.json", status=2)
    assert "no task came to the place of its force" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["x86-cet", "arm64"])
def test_a_built_kernel_is_forced_too(perfproof, results, tmp_path, name):
    built = build_target(load_target(name), KernelChoice())
    image = shutil.copy(built.kernel, tmp_path)
    check = "test_a_read_during_a_task_switch_has_that_time_slice"
    kernel = "--kernel-image", image, "--vmlinux", built.vmlinux
    perfproof("test", name, *kernel, "--known=none", "--check", check, "--out=out", status=1)
    assert "child came to event_sched_out+0x" in results()[check]["message"]


RACY_MUTANTS = (
    *("ended-cgroup-comes-back", "every-writer-publishes", "open-on-a-dead-task"),
    *("output-to-a-dead-ring", "fork-forgets-an-error", "missing-buffers-released"),
)


def caught_in(name):
    mutant = Path(__file__).parents[1] / f"selfcheck/mutants/x86-cet/{name}.patch"
    return re.search(r"^Caught-by: (\w+)$", mutant.read_text(), re.M)[1], [f"--patch={mutant}"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "options"),
    [
        ("test_an_open_survives_an_exec_of_its_target", []),
        ("test_call_stack_data_is_released_once", []),
        ("test_a_sample_fits_its_record_while_its_group_grows", []),
        ("test_a_context_is_not_read_after_it_is_let_go", CHECKED),
        *map(caught_in, RACY_MUTANTS),
    ],
)
def test_a_race_fails_in_20_replays_of_20(perfproof, results, tmp_path, check, options):
    """Each with other turns of the CPUs."""
    perfproof("test", "x86-cet", *options, "--known=none", "--check", check, "--out=out", status=1)
    found = results()[check]
    scenario = read_scenario(tmp_path / "out" / found["files"][0])
    paths = tuple(option.partition("=")[2] for option in options)
    is_checked = options == CHECKED
    choice = (
        KernelChoice(kconfigs=paths) if is_checked else KernelChoice(patches=(*map(Path, paths),))
    )
    artifacts = build_target(load_target("x86-cet"), choice)
    with closing(GuestPool(artifacts, tmp_path / "console", RunRequest("x86-cet"))) as pool:
        runs = (pool.rewinding("default").run(replace(scenario, seed=n)) for n in range(20))
        headlines = [[failure.symptom for failure in run.failures][:1] for run in runs]
    assert headlines == [[without_numbers(found["message"].splitlines()[0])]] * 20
