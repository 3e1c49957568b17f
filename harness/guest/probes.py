# SPDX-License-Identifier: GPL-2.0-only
"""Recording the `probed` workloads with uprobes in place."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.elf import load_elf
from harness.guest.guest import Guest
from harness.samples.selection import Samples


@dataclass(frozen=True)
class Probed:
    """What `record_uprobe` gives."""

    # One for each time that the probe was passed.
    samples: Samples
    # Of the probe.
    address: int
    # Innermost first: the return addresses in a run without probes.
    returns: list[int]
    # The same in this run, where a uretprobe may have replaced some.
    probed_returns: list[int]


def record_uprobe(
    guest: Guest,
    program: str,
    label: str,
    *,
    call_graph: str,
    returns_of: Sequence[str] = (),
    also_at: Sequence[str] = (),
    arguments: Sequence[str] = (),
) -> Probed:
    """Sample at LABEL, with a uretprobe on each of RETURNS_OF and a uprobe on each of ALSO_AT."""
    __tracebackhide__ = True
    guest.require("UPROBE_EVENTS")
    elf = load_elf(guest.artifacts.programs[program])
    plain = json.loads(guest.run(program, *arguments).text)
    kinds = dict.fromkeys([label, *also_at], "p") | dict.fromkeys(returns_of, "r")
    definitions = "".join(
        f"{kind}:probed/{name} /bin/{program}:{elf.file_offset(elf.address(name)):#x}\n"
        for name, kind in kinds.items()
    )
    # Truncating the file drops the probes of the check before.
    guest.run("dd", "of=/sys/kernel/tracing/uprobe_events", stdin=definitions.encode())
    events = [f"probed:{name}" for name in kinds]
    run = guest.record(
        program, *arguments, event=events, period=1, call_graph=call_graph, fresh=True
    )
    own = run.samples.without(lambda s: s.event.name != events[0], "from another probe")
    samples = own.where(lambda sample: True, at_least=1, label=label)
    if len(samples) != plain["rounds"]:
        raise AssertionError(f"{label} ran {plain['rounds']} times and has {len(samples)} samples")
    return Probed(samples, elf.address(label), plain["returns"], run.report[0]["returns"])
