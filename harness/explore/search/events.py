# SPDX-License-Identifier: GPL-2.0-only
"""Random events, which the kernel mostly accepts."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.explore.abi.actions import CGROUPS, HOTPLUGGED
from harness.explore.abi.attributes import (
    BRANCH_WORDS,
    CLOCKS,
    FIELDS,
    FLAGS,
    MISTAKES,
    NMI_SAFE_CLOCKS,
    OPEN_FLAGS,
    READ_FORMATS,
)
from harness.explore.abi.sources import SOURCES
from harness.explore.abi.units import EVERY_SOURCE
from harness.explore.cast import Member
from harness.explore.scenario import MOST_STACK_BYTES, EventPlan
from harness.explore.search.dice import Dice

# Some rule of the ABI speaks of each of these.
_RULED_FLAGS = (
    *("inherit", "inherit_thread", "pinned", "exclusive", "sigtrap", "remove_on_exec"),
    *("enable_on_exec", "write_backward", "exclude_kernel", "exclude_callchain_kernel"),
    *("namespaces", "text_poke"),
)
_RULED_FIELDS = ("TID", "READ", "WEIGHT", "WEIGHT_STRUCT", "CALLCHAIN", "PHYS_ADDR", "RAW")
_FOR_ROOT = ("PHYS_ADDR", "RAW")


def branch_filter(dice: Dice) -> tuple[str, ...]:
    if not dice.offers("branches:any"):
        return ()
    types = [name for name, word in BRANCH_WORDS.items() if word.is_a_type]
    others = dice.some("branches", (name for name in BRANCH_WORDS if name not in types))
    return (dice.one("branches", types), *others)


def period_of(dice: Dice, event: EventPlan) -> int:
    source = event.counts
    if "freq" in event.flags:
        return dice.about(2000) if dice.chance(0.8) else dice.pick((1, 10, 100))
    if event.is_counter and "exact-counts" not in dice.palette.capabilities:
        return dice.about(SOURCES["cpu-clock"].period, 2)
    if event.is_counter:
        # The kernel runs far more instructions than a scenario's own code.
        is_dense = "exclude_kernel" in event.flags or dice.chance(0.08)
        if "exclude_kernel" in event.flags and dice.chance(0.02):
            # A driver has code of its own for a period that is over before its interrupt is.
            return dice.pick((1, 2, 31, 33, 127, 129))
        return dice.about(source.period * (1 if is_dense else 6))
    if source.period > 100:
        return dice.about(source.period, 2)
    return source.period * dice.pick((1, 1, 1, 2, 3))


def new_period(dice: Dice, event: EventPlan) -> int:
    """For an event that is open. At times it is at the edge of what can be asked."""
    if event.counts.kind == "clock":
        # Its frequency has become a period.
        event = replace(event, flags=())
    edges = (0, 1, 2, 31, 100_001) if "freq" in event.flags else (0, 2**31 - 1, 2**31 - 1)
    if dice.chance(0.2):
        return dice.pick(edges)
    # One that is much like the old would pass for it.
    return period_of(dice, event) * (1 if "freq" in event.flags else dice.pick((1, 1, 9)))


def with_source(dice: Dice, event: EventPlan, source: str) -> EventPlan:
    return replace(event, source=source, variant=dice.pick(["", *EVERY_SOURCE[source].variants]))


def new_event(
    dice: Dice, opener: Member, tasks: Sequence[str], open_events: Sequence[EventPlan]
) -> EventPlan:
    """Still without a name. OPEN_EVENTS are those that its opener has."""
    other = dice.pick(open_events) if open_events else None
    is_a_twin = other and dice.has("trait:twin")
    event = _twin_of(dice, other) if other and is_a_twin else _fresh(dice, tasks, other)
    if other and (dice.has("trait:in a group") or "FD_OUTPUT" in event.open_flags):
        leader = next((each for each in open_events if each.name == other.joins), other)
        event = like(replace(event, leader=leader.name), leader)
    elif other and not is_a_twin and dice.chance(0.35):
        event = like(event, other)
    if not event.leader:
        event = replace(event, open_flags=tuple(f for f in event.open_flags if f != "FD_OUTPUT"))
    event = lawful(dice, event, opener)
    if not event.counts.flaw and dice.has("trait:wayward"):
        return _one_step_off(dice, event, tasks, other)
    return event


def _fresh(dice: Dice, tasks: Sequence[str], other: EventPlan | None) -> EventPlan:
    flags = dice.some("flag", FLAGS, dice.pick((0.3, 1, 1, 2)))
    source = dice.one("source", SOURCES, 0.5)
    if other and dice.chance(0.25) and other.counts.is_modelled:
        # Events of one kind compete, and share code.
        alike = (name for name, each in SOURCES.items() if each.kind == other.counts.kind)
        source = dice.pick((dice.one("source", alike), other.source))
    if SOURCES[source].is_in_the_kernel and dice.chance(0.85):
        flags = tuple(flag for flag in flags if flag != "exclude_kernel")
    event = EventPlan(
        "",
        source,
        flags=flags,
        read_format=dice.some("format", READ_FORMATS),
        open_flags=dice.some("open", OPEN_FLAGS),
        clock=dice.pick([*NMI_SAFE_CLOCKS, *CLOCKS]) if "use_clockid" in flags else "monotonic-raw",
    )
    samples = dice.has("trait:sampling") and (source != "dummy" or dice.chance(0.4))
    has_records = any(FLAGS[name].records for name in flags)
    event = placed(
        dice, with_source(dice, event, source), tasks, needs_a_ring=samples or has_records
    )
    if samples:
        return sampling(dice, event)
    if has_records and dice.chance(0.5):
        # Side-band records wake a reader only by their bytes.
        return replace(event, flags=_also(flags, "watermark"), wakeup_events=dice.about(40))
    return event


def _twin_of(dice: Dice, other: EventPlan) -> EventPlan:
    """With the same source and period, and often other fields."""
    flags = tuple(flag for flag in other.flags if flag == "freq" or dice.chance(0.85))
    twin = replace(other, name="", leader="", flags=flags, open_flags=dice.some("open", OPEN_FLAGS))
    return (
        replace(sampling(dice, twin), period=twin.period)
        if twin.period and dice.chance(0.6)
        else twin
    )


def _one_step_off(
    dice: Dice, event: EventPlan, tasks: Sequence[str], other: EventPlan | None
) -> EventPlan:
    """If it broke several rules, the kernel could forget one of them unseen."""
    way = dice.random.random()
    is_asked_for = any(name.startswith("mistake:") for name in dice.wanted | dice.favoured)
    if way < (0.6 if is_asked_for else 0.15):
        return replace(event, mistake=dice.one("mistake", MISTAKES))
    flag = dice.pick([name for name in _RULED_FLAGS if dice.offers(f"flag:{name}")])
    changes = [
        replace(event, flags=toggled(event.flags, flag)),
        replace(event, flags=toggled(event.flags, flag)),
        replace(event, fields=toggled(event.fields, dice.pick(_RULED_FIELDS))),
        placed(dice, replace(event, any_task=False, cgroup="", task=""), tasks),
        replace(event, cpu=dice.pick([None, *range(dice.palette.cpus)])),
        replace(event, has_branches=dice.offers("branches:any")),
        replace(event, flags=_also(event.flags, "use_clockid"), clock=dice.pick([*CLOCKS])),
        replace(event, flags=_also(event.flags, "freq"), period=100_001),
    ]
    return dice.pick(changes + [replace(event, leader=other.name)] * 2 if other else changes)


def toggled(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(n for n in names if n != name) if name in names else (*names, name)


def _also(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return names if name in names else (*names, name)


def placed(
    dice: Dice, event: EventPlan, tasks: Sequence[str], *, needs_a_ring: bool = False
) -> EventPlan:
    # A scenario starts on CPU 0.
    cpu = dice.cpu() if dice.chance(0.6) else 0
    if dice.likes("knob:online") and dice.chance(0.7):
        cpu = HOTPLUGGED
    if dice.has("trait:on a cgroup") and dice.chance(0.8):
        return replace(event, any_task=True, cpu=cpu, cgroup=dice.pick(["top", "a", *CGROUPS]))
    if dice.has("trait:on a CPU", 4 if event.counts.is_for_cpus else 1):
        return replace(event, any_task=True, cpu=cpu)
    task = dice.pick(tasks) if tasks and dice.has("trait:on another task", 2) else ""
    # The kernel maps no ring for an inherited event that follows its task everywhere.
    is_bound = dice.has(
        "trait:bound to a CPU", 5 if needs_a_ring and "inherit" in event.flags else 1
    )
    return replace(event, task=task, cpu=cpu if is_bound else None)


def sampling(dice: Dice, event: EventPlan) -> EventPlan:
    is_precise = event.is_counter and dice.has("trait:precise")
    registers = dice.palette.precise_registers if is_precise else dice.palette.registers
    wakeup = dice.about(200, 6) if "watermark" in event.flags else dice.random.randint(1, 5)
    fields = dice.some("field", FIELDS, dice.pick((0.5, 1, 1, 2)))
    # The witness tells a sample's read values apart by their ids.
    needs_ids = "READ" in fields and dice.chance(0.6)
    return replace(
        event,
        read_format=_also(event.read_format, "ID") if needs_ids else event.read_format,
        period=period_of(dice, event),
        precise=dice.pick((1, 2, 2, 2, 3)) * is_precise,
        fields=fields,
        user_registers=dice.part_of(registers) if dice.has("field:REGS_USER") else (),
        intr_registers=dice.part_of(registers) if dice.has("field:REGS_INTR") else (),
        stack_bytes=_stack_bytes(dice) if dice.has("field:STACK_USER") else 0,
        has_branches=dice.has("field:BRANCH_STACK") and (event.is_counter or dice.chance(0.03)),
        max_stack=dice.random.randint(1, 12) * dice.has("trait:max_stack"),
        wakeup_events=wakeup * dice.has("trait:wakeup", 3 if "watermark" in event.flags else 1),
    )


def _stack_bytes(dice: Dice) -> int:
    """At times so many that the kernel has to cut them to fit a record."""
    small = 8 * dice.random.randint(1, 64)
    return MOST_STACK_BYTES + 8 - small if dice.chance(0.12) else small


def like(event: EventPlan, other: EventPlan) -> EventPlan:
    """So that they can share a group or a ring."""
    shared = ("inherit", "use_clockid", "write_backward")
    flags = [flag for flag in event.flags if flag not in shared]
    flags += [flag for flag in other.flags if flag in shared]
    place = {name: getattr(other, name) for name in ("cpu", "any_task", "task", "cgroup", "clock")}
    return replace(event, flags=tuple(flags), **place)


def identified(event: EventPlan) -> EventPlan:
    """So that its records can be told from others in a ring."""
    fields, flags = _also(event.fields, "IDENTIFIER"), _also(event.flags, "sample_id_all")
    return replace(event, fields=fields, flags=flags)


def lawful(dice: Dice, event: EventPlan, opener: Member) -> EventPlan:
    flags, fields = dict.fromkeys(event.flags), dict.fromkeys(event.fields)
    for name in event.flags:
        flag = FLAGS[name]
        is_misplaced = (flag.is_for_leaders and event.joins) or (
            flag.is_for_tasks and event.any_task
        )
        is_barred = flag.paranoid is not None and not opener.may_monitor
        if is_misplaced or is_barred or (flag.requires == ("inherit",) and event.leader):
            flags.pop(name, None)
        elif name in flags:
            flags |= dict.fromkeys(flag.requires)
            for other in (each for own in (name, *flag.requires) for each in FLAGS[own].excludes):
                flags.pop(other, None)
    if "sigtrap" in flags:
        flags["remove_on_exec"] = flags.pop("enable_on_exec", None)
    if "defer_callchain" in flags and event.period:
        fields["CALLCHAIN"] = None
        flags |= dict.fromkeys(["defer_output"] * dice.chance(0.7))
    if "inherit" in flags and "READ" in fields:
        fields["TID"] = None
    if "WEIGHT" in fields:
        fields.pop("WEIGHT_STRUCT", None)
    if not opener.may_monitor:
        flags |= dict.fromkeys(["exclude_kernel", "exclude_callchain_kernel"])
        fields = {name: None for name in fields if name not in _FOR_ROOT}
    return replace(event, flags=tuple(flags), fields=tuple(fields))
