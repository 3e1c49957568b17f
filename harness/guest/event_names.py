# SPDX-License-Identifier: GPL-2.0-only
"""perf's syntax for lists and groups of events, as far as perfproof has to follow it."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Between slashes, commas separate one event's terms.
_EVENT = r"(?:/[^/]*/|[^,{}])+"
_ITEM = re.compile(rf"\w*\{{(?P<members>[^{{}}]*)\}}(?::(?P<modifiers>\w+))?|{_EVENT}")
_PARTS = re.compile(r"([\w-]+)(?:/([^/]*)/)?:?(\w*)")
_HARDWARE = re.compile(r"(cpu-|ref-)?cycles|instructions|branch(es|-instructions|-misses)")
CORE_PMUS = ("cpu_core", "cpu_atom")


class Member(NamedTuple):
    """One event of a list. START is where its NAME stands in that text."""

    name: str
    start: int
    group_modifiers: str = ""
    follows_a_leader: bool = False

    @property
    def base(self) -> str:
        return re.split("[:/]", self.name)[0]

    @property
    def modifiers(self) -> str:
        own = re.findall(r"[:/]([ukhpPIGHSDWeb]+)$", self.name)
        return "".join(own) + self.group_modifiers

    @property
    def only_counts(self) -> bool:
        """With the modifier S, only a group's leader samples."""
        return self.follows_a_leader and "S" in self.group_modifiers


def members(text: str) -> Iterator[Member]:
    for item in _ITEM.finditer(text):
        if item["members"] is None:
            yield Member(item[0].strip(), item.start())
            continue
        for place, one in enumerate(re.finditer(_EVENT, item["members"])):
            start = item.start("members") + one.start()
            yield Member(one[0].strip(), start, item["modifiers"] or "", place > 0)


def all_members(texts: Iterable[str]) -> list[Member]:
    return [member for text in texts for member in members(text)]


def on_each_kind_of_core(text: str) -> str:
    """As perf reads it on a hybrid CPU, where an event or a group is one for each core's PMU."""

    def of_core(pmu: str, item: str) -> str:
        for member in reversed([m for m in members(item) if _HARDWARE.fullmatch(m.base)]):
            name, terms, modifiers = _PARTS.split(member.name)[1:4]
            own = f"{pmu}/{','.join(filter(None, (name, terms)))}/{modifiers}"
            item = item[: member.start] + item[member.start :].replace(member.name, own, 1)
        return item

    twins = (of_core(pmu, item[0]) for item in _ITEM.finditer(text) for pmu in CORE_PMUS)
    return ",".join(dict.fromkeys(twins))


def with_period(text: str, member: Member, period: int) -> str:
    """An event that has terms of its own is left as it is."""
    if "/" in member.name:
        return text
    name, _, modifiers = member.name.partition(":")
    rest = text[member.start :].replace(member.name, f"{name}/period={period}/{modifiers}", 1)
    return text[: member.start] + rest
