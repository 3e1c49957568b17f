# SPDX-License-Identifier: GPL-2.0-only
"""The judges of the PMUs that the model does not follow, each against a real run that is spoilt."""

import contextlib
import functools
import re
import struct
from dataclasses import replace

import pytest

from harness.explore import runner as runner_module
from harness.explore.cast import with_its_ending
from harness.explore.runner import Runner
from harness.explore.scenario import EventPlan, Scenario, Step
from harness.explore.setting import setting_for
from harness.inputs.choice import KernelChoice
from harness.inputs.request import RunRequest
from harness.vm.prepare import build_request

USER = ("exclude_kernel",)
SAMPLED = {"fields": ("CPU", "IP"), "intr_registers": ("bx",), "flags": USER}


def on(event, *steps):
    return tuple(Step(*step[:2], event, how="".join(step[2:])) for step in steps)


def scenario(events, *steps):
    return Scenario("x86-64", tuple(events), steps)


TRACE = scenario(
    [EventPlan("t", "trace", flags=(*USER, "disabled"))],
    *on("t", ("open", 0), ("map", 4), ("filter_trace", 0, "hold"), ("map_trace", 16)),
    *(*on("t", ("enable", 0)), Step("hold", 6000), Step("nap", 1), Step("hold", 6000)),
    *on("t", ("disable", 0), ("drain_trace", 0)),
)
AUX_SAMPLES = scenario(
    [
        EventPlan("t", "trace", flags=(*USER, "disabled")),
        EventPlan(
            "f",
            "faults-beside-a-trace",
            1,
            flags=USER,
            leader="t",
            variant="aux_sample_size=0x1000",
        ),
    ],
    *on("t", ("open", 0), ("map", 4), ("map_trace", 4, "read-only")),
    *on("f", ("open", 0), ("map", 16)),
    *(*on("t", ("enable", 0)), Step("hold", 30_000), Step("touch_new_pages", 2)),
)
ENERGY = scenario(
    [
        EventPlan("e", "energy", any_task=True, cpu=0, read_format=("RUNNING",)),
        EventPlan("o", "energy", any_task=True, cpu=1, flags=("disabled",)),
    ],
    *(Step("open", event="e"), Step("open", event="o"), Step("sleep_for", 20_000)),
    *(Step("remove_module", 1), Step("get_id", event="e")),
)
TOPDOWN = scenario(
    [
        EventPlan("s", "slots", flags=USER, read_format=("GROUP", "ID")),
        EventPlan("m", "metric", flags=USER, leader="s"),
    ],
    *(Step("open", event="s"), Step("open", event="m"), Step("hold", 50_000)),
)
HYBRID = scenario(
    [
        EventPlan("b", "big-core", 10_007, **SAMPLED),
        EventPlan("s", "small-core", 10_007, **SAMPLED),
        EventPlan("x", "small-core", any_task=True, cpu=0),
        EventPlan("y", "small-core", leader="b", flags=USER),
    ],
    *(*on("b", ("open", 0), ("map", 8)), *on("s", ("open", 0), ("map", 8))),
    *(Step("open", event="x"), Step("open", event="y")),
    *(Step("hold", 50_000), Step("move_to", 1), Step("hold", 50_000)),
)
IBS = scenario(
    [EventPlan("i", "ibs-op", 10_000, **SAMPLED)],
    *(*on("i", ("open", 0), ("map", 8)), Step("hold", 100_000)),
)
# With the samples that the witness must judge.
RUNS = {
    "trace": ("default", TRACE, 0),
    "aux": ("default", AUX_SAMPLES, 2),
    "energy": ("sapphire-rapids", ENERGY, 0),
    "topdown": ("sapphire-rapids", TOPDOWN, 0),
    "hybrid": ("alder-lake", HYBRID, 18),
    "ibs": ("zen4", IBS, 18),
}


def word(number, change):
    def spoil(result):
        data, (old,) = bytearray(result.kept), struct.unpack_from("<Q", result.kept, 8 * number)
        struct.pack_into("<Q", data, 8 * number, change(old))
        return result._replace(kept=bytes(data))

    return spoil


def text(pattern, new):
    return lambda result: result._replace(kept=re.sub(pattern, new, result.kept, flags=re.S))


def succeeds(result):
    return result._replace(value=77)


# A PGE with a whole address, and an AUX record's header.
ENTRY, AUX = rb"(\x99\x01\x71)(......)", rb"(\x0b\0\0\0\0\0\x20\0)"
# By the complaint: the run, the step, and what is done to its result. A drain starts with 3 words.
SPOILT = {
    "branches taken in the trace: expected at least 11998": (
        ("trace", "drain_trace", "t", text(rb"\xfe{9}", bytes(9)))
    ),
    "AUX data is malformed": ("trace", "drain_trace", "t", text(rb"\xfe\xfe", b"\x02\x01")),
    "address of kernel mode": ("trace", "drain_trace", "t", text(ENTRY, rb"\1" + b"\xff" * 6)),
    "from outside its filter": ("trace", "drain_trace", "t", text(ENTRY, rb"\1" + b"\x11" * 6)),
    "aux_head is .* beyond the ring": ("trace", "drain_trace", "t", word(0, lambda n: n << 20)),
    "AUX record's offset": ("trace", "drain", "t", text(AUX + b".", rb"\1X")),
    "whether its ring is overwritten": (
        ("trace", "drain", "t", text(AUX + rb"(.{16}).", rb"\1\2" + b"\x02"))
    ),
    "sample's AUX data is malformed": ("aux", "drain", "f", text(rb"\x02\x23", b"\x02\x01")),
    "energy in its running time": ("energy", "read_counts", "e", word(0, lambda n: n // 2)),
    "never enabled has the count": ("energy", "read_counts", "o", word(0, lambda n: 1)),
    "its PMU has been removed": ("energy", "get_id", "e", succeeds),
    "a metric has": ("topdown", "read_counts", "s", word(3, lambda n: 2 * n)),
    "its CPU is of the other kind": ("hybrid", "open", "x", succeeds),
    "its leader is of the other kind": ("hybrid", "open", "y", succeeds),
    "from the other kind of core": ("hybrid", "drain", "b", word(5, lambda cpu: 1)),
    "the sample's IP": ("ibs", "drain", "i", word(4, lambda ip: ip + 1)),
}


@pytest.fixture(scope="module")
def runner_for(tmp_path_factory):
    @functools.cache
    def start(cpu):
        request = RunRequest("x86-cet", KernelChoice(fixed=True), cpu=cpu)
        setting = setting_for(request, build_request(request), None, steers=False)
        return started.enter_context(Runner(setting, tmp_path_factory.mktemp(cpu) / "console.log"))

    with contextlib.ExitStack() as started:
        yield start


@pytest.mark.parametrize("name", RUNS)
def test_the_run_itself_is_right(runner_for, name):
    cpu, scenario, samples = RUNS[name]
    outcome = runner_for(cpu).run(scenario, audits=True)
    assert [failure.message for failure in outcome.failures] == []
    assert outcome.judged >= samples


@pytest.mark.parametrize("complaint", SPOILT)
def test_a_wrong_value_is_seen(runner_for, monkeypatch, complaint):
    name, action, event, change = SPOILT[complaint]
    (cpu, scenario, _), decode = RUNS[name], runner_module.decode
    number = [(s.action, s.event) for s in with_its_ending(scenario, 64)].index((action, event))

    def spoil(*given):
        results = list((journal := decode(*given)).results)
        results[number] = change(results[number])
        return replace(journal, results=results)

    runner = runner_for(cpu)
    monkeypatch.setattr(runner_module, "decode", spoil)
    headlines = [failure.headline for failure in runner.run(scenario).failures]
    assert any(re.search(complaint, headline) for headline in headlines), headlines
