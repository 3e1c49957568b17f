# SPDX-License-Identifier: GPL-2.0-only
"""What the long-term kernels do otherwise, as far as that shows without booting one."""

import pytest

from harness.bugs.matcher import Known
from harness.bugs.symptom import Subject
from harness.core.symbols import Symbol, SymbolTable
from harness.explore.outcome import Excuses, Failure
from harness.explore.palette import features_of
from harness.explore.scenario import EventPlan, Scenario, Step
from harness.witness import hooks


def test_the_pinned_perfs_bug_is_known_on_an_old_image():
    symptoms = Known().on(Subject("x86-cet", "6.1.187")).symptoms
    assert "perf-stat-duration" in {symptom.bug for symptom in symptoms}


@pytest.mark.parametrize(
    ("arch", "release", "is_drawn"),
    [("arm64", "6.1.176", False), ("arm64", "6.4.0", True), ("x86", "6.1.176", True)],
)
def test_branches_are_drawn_where_the_driver_has_them(arch, release, is_drawn):
    features = features_of(arch, release, frozenset({"pmu", "exact-counts"}), {})
    assert ("source:branches" in features) == is_drawn


@pytest.mark.parametrize(
    ("names", "hooked"),
    [(["do_notify_resume"], "0x0"), (["do_notify_resume", "do_signal"], "0x10")],
)
def test_a_signal_is_seen_in_the_caller_only_where_do_signal_is_inlined(monkeypatch, names, hooked):
    monkeypatch.setattr(hooks, "_NEEDED", {})
    symbols = SymbolTable(Symbol(16 * n, 16, name) for n, name in enumerate(names))
    options = hooks.Hooks(symbols, "do_signal").options()
    assert [each for each in options if each.startswith("rewrite=")] == [f"rewrite={hooked}"]


def bug_behind(line, release, events, steps=()):
    excuses = Excuses(Known().on(Subject("x86-cet", release)), Scenario("x86-64", events, steps))
    found = excuses.find(Failure(line), event=events[-1])
    return found and found.bug


def test_a_skid_is_known_when_the_model_sees_it():
    line = "a counter: there is a kernel IP in a user-only sample"
    events = (EventPlan("a", "cycles", period=40009, flags=("exclude_kernel",)),)
    assert bug_behind(line, "6.12.117", events) == "skid-shows-the-kernel"
    assert not bug_behind(line, "7.3.8", events)


@pytest.mark.parametrize(("closed", "bug"), [("a", "orphan-keeps-its-read-size"), ("b", None)])
def test_a_long_read_is_known_only_of_an_orphan(closed, bug):
    line = "a counter: read() is malformed: 8 bytes are left over after its last field"
    events = EventPlan("a", "cycles"), EventPlan("b", "cycles", leader="a", read_format=("GROUP",))
    steps = Step("open", event="a"), Step("open", event="b"), Step("close_event", event=closed)
    assert bug_behind(line, "6.1.176", events, steps) == bug
