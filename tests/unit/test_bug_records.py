# SPDX-License-Identifier: GPL-2.0-only
"""No shipped record accepts more than its own bug's wrong value."""

import re

import pytest

from harness.bugs.acceptance import Acceptance
from harness.bugs.matcher import Matcher
from harness.bugs.record import load_bugs
from harness.checks.mismatch import Mismatch, fail
from harness.inputs.targets import target_names
from harness.inputs.targets.cpus import capability_names
from harness.results.schema import CheckResult

BUGS = load_bugs()
SYMPTOMS = [
    pytest.param(symptom, id=f"{bug.id}-{number}")
    for bug in BUGS.values()
    for number, symptom in enumerate(bug.symptoms)
]
OTHER = "the made-up count: expected 3, got 4"


def case_of(symptom):
    return symptom.checks[0].replace("*", "x")


def all_records_accept(symptom, line):
    """Whatever the kernel and the CPU, and in the best circumstances for a record's `needs`."""
    others = (other for bug in BUGS.values() for other in bug.symptoms)
    return any(
        other.covers(case_of(symptom)) and other.fits.is_in(line)
        for other in others
        if other is symptom or not other.fits.needs
    )


def spoilings(wrong):
    """The example with one named value at a time changed, or else with a word more."""
    found = wrong.message.match(wrong.example)
    for name, value in wrong.message.values(wrong.example).items():
        start, end = found.span(name)
        spoilt = "other" if isinstance(value, str) else value + (1 << 60) + 1_000_003
        text = hex(spoilt) if found[name].startswith("0x") and isinstance(value, int) else spoilt
        yield name, f"{wrong.example[:start]}{text}{wrong.example[end:]}"


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_its_own_example_is_accepted(symptom):
    assert symptom.fits.is_in(symptom.fits.example)


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_another_failure_in_that_check_is_red(symptom):
    name, example = case_of(symptom), symptom.fits.example
    assert not all_records_accept(symptom, OTHER)
    acceptance = Acceptance(matcher := Matcher((symptom,)), name)
    with acceptance.active():
        if not symptom.fits.needs:
            fail(example)
        with pytest.raises(Mismatch):
            fail(OTHER)
    for message in (OTHER, f"{example}\nIn other samples: {OTHER}"):
        case = CheckResult(name, "fail", message=message)
        assert matcher.applied_to(case, acceptance.sightings).status == "fail"


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_a_differently_spoiled_value_is_red(symptom):
    wrong = symptom.fits
    # What only `needs` judges is held against a scenario, in the tests of explore.
    for_needs = set(wrong.needs.co_names) if wrong.needs else set()
    for name, line in spoilings(wrong):
        assert name in for_needs or not all_records_accept(symptom, line), name
    if not wrong.message.names:
        assert not re.search(r"got \{(:\w+)?\}$", wrong.message.text), "any value would do"
        assert not all_records_accept(symptom, f"another {wrong.example} again")


@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_record_names_what_exists(bug):
    for scope in (bug.scope, *(symptom.scopes[1] for symptom in bug.symptoms)):
        assert scope.has | scope.lacks <= set(capability_names())
        assert set(scope.targets) <= set(target_names())
    assert bug.status == "merged" or not bug.scope.last, "an unfixed bug has no upper end"


@pytest.mark.parametrize(
    "wording",
    [
        "kernel/events/core.c:310 at {}+0x67/0xa9, CPU#1: kworker/1:0/44",
        "CPU: 1 PID: 44 at kernel/events/core.c:294 {}+0xbd/0xd0",
    ],
)
def test_a_warning_is_known_however_a_kernel_words_it(wording):
    fits, line = BUGS["period-of-a-removed-event"].symptoms[0].fits, "kernel fault: WARNING: "
    assert fits.is_in(line + wording.format("event_function"))
    assert not fits.is_in(line + wording.format("another_function"))


@pytest.mark.parametrize("place", ["", " (arch/x86/events/intel/ds.c:2090)"])
def test_a_fault_is_known_with_and_without_its_source_line(place):
    fits = BUGS["pebs-after-hotplug"].symptoms[1].fits
    assert fits.is_in(fits.example + place)
    assert not fits.is_in(fits.example.replace("size 0", "size 8") + place)
