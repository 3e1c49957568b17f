# SPDX-License-Identifier: GPL-2.0-only
"""Parameters and fixtures that follow from the target, for the checks that all targets share."""

import re
from dataclasses import replace

import pytest

from harness.checks.promises import PROMISES
from harness.guest.kernel_code import entry_code
from harness.guest.needs import PEBS_DRIVER


def pytest_generate_tests(metafunc):
    artifacts = metafunc.config.pluginmanager.get_plugin("perfproof-session").artifacts
    events = list(artifacts.target.events)
    choices = {
        "event": events,
        "imprecise_event": [event for event in events if not event.endswith("p")],
        "skidding_event": [event for event in events if event == "cycles"],
        "abi": [abi.name for abi in artifacts.target.abis],
        "spin": [name for name in artifacts.programs if name.startswith("spin-")],
        "chain": [name for name in artifacts.programs if name.startswith("chain-")],
    }
    marked = [marker.args[0] for marker in metafunc.definition.iter_markers("parametrize")]
    for name, values in choices.items():
        if name in metafunc.fixturenames and name not in marked:
            metafunc.parametrize(name, values)


def pytest_collection_modifyitems(items):
    """A check for a kind of event that this target does not have is no part of its suite."""
    items[:] = [
        item
        for item in items
        if not any(
            "empty parameter set" in skip.kwargs.get("reason", "")
            for skip in item.iter_markers("skip")
        )
    ]
    for item in filter(has_precise_event, items):
        item.add_marker(pytest.mark.needs(source=PEBS_DRIVER))
    items.sort(key=place_among_jobs)


def place_among_jobs(item):
    """Checks that share a guest or a recording stay with one job, which is robbed from its end."""
    cpu = item.get_closest_marker("cpu")
    if cpu and cpu.args[0] != "default":
        return 0
    if "witness" in item.fixturenames:
        return 1
    return 2 if {"record_all", "spin"} <= set(item.fixturenames) else 3


def has_precise_event(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("precise") or re.search(r":[uk]*p+$", str(parameters.get("event")))


@pytest.fixture(scope="session")
def promises(artifacts):
    """What this architecture's ABI says that a sample holds."""
    promises = PROMISES[artifacts.target.abi.registers]
    return replace(promises, entry_code=entry_code(artifacts)) if promises.has_nmi else promises


@pytest.fixture
def record_all(guest, promises):
    """Record every general register, both as user and as interrupt registers."""

    def record(*command, **options):
        masks = {"user_regs": promises.general, "intr_regs": promises.general}
        return guest.record(*command, **masks | options)

    return record
