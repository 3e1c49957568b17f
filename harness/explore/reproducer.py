# SPDX-License-Identifier: GPL-2.0-only
"""A scenario as one C file that needs nothing of perfproof."""

import string
import textwrap
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from harness.core.paths import PROJECT_DATA
from harness.explore.cast import with_its_ending
from harness.explore.palette import Palette
from harness.explore.scenario import EventPlan, Scenario
from harness.explore.story import tell
from harness.explore.wire import Numbers, attr_of, text_of
from harness.inputs.targets import load_abi
from harness.samples.uapi import Attr

EXECUTOR = PROJECT_DATA / "images/explore"
_HEADERS = (
    *("shared", "work", "events", "programs", "misuses", "units"),
    *("tasks", "forcing", "steps", "supervisor", "show"),
)


def as_c(scenario: Scenario, palette: Palette, message: str, where: str) -> str:
    numbers, bits = Numbers(scenario), palette.abis[scenario.abi]
    # Only the emulator can force anything, so a race is left to chance.
    steps = tuple(replace(step, force=None) for step in with_its_ending(scenario, bits))
    plans = (
        _braced(
            {
                "attr": _braced(dict(_fields(event, scenario, palette))),
                "name": f'"{event.counts.target}"',
                **numbers.of_plan(event),
            }
        )
        for event in scenario.events
    )
    calls = (
        _braced(
            {"action": f'"{step.action}"', "text": f'"{text_of(step)}"', **numbers.of_step(step)}
        )
        for step in steps
    )
    execs = {step.amount for step in steps if step.action == "exec"} - {bits}
    others = [abi for abi, size in palette.abis.items() if size in execs]
    outputs = {scenario.abi: "a.out"} | dict.fromkeys(others, "a.out.other")
    commands = (
        f"{load_abi(abi).prefix}gcc -static -O2 -fno-omit-frame-pointer -pthread -o {name} THIS.c"
        for abi, name in outputs.items()
    )
    return string.Template((EXECUTOR / "reproducer.c.in").read_text()).substitute(
        where=_as_comment(where),
        symptom=_indented(message),
        story=_indented("\n".join(tell(scenario))),
        commands=_indented("\n".join(commands)),
        headers="\n".join(map(_header, _HEADERS)),
        plans=_listed(plans),
        steps=_listed(calls),
        shadow_stack=int(scenario.shadow_stack),
    )


def _header(name: str) -> str:
    """Without its licence line, which the file has already."""
    return (EXECUTOR / f"{name}.h").read_text().partition("\n")[2]


def _indented(text: str) -> str:
    return textwrap.indent(_as_comment(text), " *   ", lambda line: True)


def _as_comment(text: str) -> str:
    """A kernel's report may hold anything, and so may a name in a scenario."""
    safe = "".join(c if c == "\n" or " " <= c <= "~" else "?" for c in text)
    return safe.replace("*/", "* /").replace("/*", "/ *").replace("\\", "?").replace("??/", "?")


def _braced(members: Mapping[str, object]) -> str:
    named = (
        f".{name} = {+value if isinstance(value, int) else value}"
        for name, value in members.items()
        if value not in (0, '""')
    )
    return f"{{ {', '.join(named)} }}"


def _listed(items: Iterator[str]) -> str:
    return "\n".join(f"\t{item}," for item in items)


def _fields(event: EventPlan, scenario: Scenario, palette: Palette) -> Iterator[tuple[str, str]]:
    attr = attr_of(event, scenario, palette.table)
    yield "flags", hex(attr.as_event().flags)
    for name, *bits in Attr._fields_:
        if len(bits) == 1 and (value := getattr(attr, name)):
            yield (
                name,
                str(value) if name in ("sample_period", "size") and value < 2**63 else hex(value),
            )
