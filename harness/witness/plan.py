# SPDX-License-Identifier: GPL-2.0-only
"""What `verify` is to record, in perf's terms."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.core.errors import InputError
from harness.guest.event_names import Member, all_members, members, with_period

LARGEST_STACK_DUMP = 32768
_SOFTWARE_EVENTS = ("cpu-clock", "task-clock", "faults", "page-faults")
_TRACE = "intel_pt"

# perf's words for a branch filter, and the types of user branch that each lets pass.
BRANCH_FILTERS = {
    "any": "cond uncond ind call ind_call ret",
    "any_call": "call ind_call",
    "any_ret": "ret",
    "call": "call",
    "cond": "cond",
    "ind_call": "ind_call",
    "ind_jmp": "ind",
    "stack": "call ind_call",
    "u": "",
    "save_type": "",
}


@dataclass(frozen=True)
class Plan:
    # Each as for perf record -e.
    events: tuple[str, ...] = ("cpu-clock",)
    period: int | None = None
    callchains: bool = False
    all_cpus: bool = False
    branch_filter: str = ""
    # In bytes.
    stack_dump: int = 0

    def __post_init__(self) -> None:
        if not all(any(members(text)) for text in self.events):
            raise InputError("--event needs the name of an event")
        if unknown := [word for word in self._filter_words if word not in BRANCH_FILTERS]:
            raise InputError(
                f"--branch-filter: '{unknown[0]}' cannot be judged. Only user branches are"
                f" followed; choose from: {', '.join(BRANCH_FILTERS)}"
            )
        if self.branch_filter and not self.branch_types:
            raise InputError("--branch-filter needs a kind of branch, such as any")
        if self.stack_dump % 8 or not 0 <= self.stack_dump <= LARGEST_STACK_DUMP:
            raise InputError(f"--stack-dump takes a multiple of 8, up to {LARGEST_STACK_DUMP}")
        options = self.period, self.callchains, self.all_cpus, self.branch_filter, self.stack_dump
        if self.is_a_trace and (self.members[1:] or any(options)):
            raise InputError(f"{_TRACE} is judged alone, with no other event or sampling option")
        if self.is_a_trace and self.members[0].modifiers != "u":
            raise InputError(f"only user branches are followed, so use {_TRACE}//u")
        if self.stack_dump and self.callchains:
            raise InputError("perf records --callchains or a --stack-dump, and not both")

    @property
    def members(self) -> list[Member]:
        return all_members(self.events)

    @property
    def is_a_trace(self) -> bool:
        return any(member.base == _TRACE for member in self.members)

    @property
    def may_use_a_counter(self) -> bool:
        """If not, the CPU's log need not count instructions, which is slow."""
        return any(member.base not in (*_SOFTWARE_EVENTS, _TRACE) for member in self.members)

    @property
    def call_graph(self) -> str | None:
        return f"dwarf,{self.stack_dump}" if self.stack_dump else "fp" if self.callchains else None

    @property
    def fields_asked_for(self) -> list[str]:
        """A run that judges none of one of these has not answered the question."""
        asked = {"branch stacks": self.branch_filter, "stack dumps": self.stack_dump}
        return [name for name, is_asked in asked.items() if is_asked]

    def perf_options(self) -> list[str]:
        has_faults = any(member.base.endswith("faults") for member in self.members)
        words = dict.fromkeys([*self._filter_words, "u"])
        return [
            *("--timestamp", "--period"),
            *(["--data"] if has_faults else []),
            *(["--all-cpus"] if self.all_cpus else []),
            *([f"--branch-filter={','.join(words)}"] if self.branch_filter else []),
        ]

    def with_periods(self, usual: Mapping[str, int]) -> tuple[list[str], int]:
        """The events and the period to give perf. USUAL has the target's."""
        if self.period:
            return list(self.events), self.period
        common, texts = _usual_period(self.members[0], usual), []
        for text in self.events:
            for member in reversed(list(members(text))):
                if not member.only_counts and (own := _usual_period(member, usual)) != common:
                    text = with_period(text, member, own)
            texts.append(text)
        return texts, common

    @property
    def keeps_only_open_calls(self) -> bool:
        return "stack" in self._filter_words

    @property
    def _filter_words(self) -> list[str]:
        return self.branch_filter.lower().split(",") if self.branch_filter else []

    @property
    def branch_types(self) -> set[str]:
        return {name for word in self._filter_words for name in BRANCH_FILTERS[word].split()}


def _usual_period(member: Member, usual: Mapping[str, int]) -> int:
    if member.base.endswith("faults"):
        return 1
    alike = "cpu-clock" if member.base.endswith("clock") else "cycles"
    return next((usual[name] for name in (member.name, member.base, alike) if name in usual), 1)
