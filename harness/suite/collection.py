# SPDX-License-Identifier: GPL-2.0-only
"""Which checks a run has, and the CPU for each. None may vanish without a trace."""

from collections.abc import Generator
from pathlib import Path

import pytest

from harness.core.paths import PROJECT_DATA, data_path, data_roots
from harness.inputs.request import RunRequest
from harness.inputs.targets import Target
from harness.inputs.targets.cpus import Cpu, capability_names, choose_cpu
from harness.results.parts import has_check_in
from harness.vm.real_cpu import cannot_tell

SUITE_SETTINGS = PROJECT_DATA / "tests/kernel/pytest.ini"

_CPU = pytest.StashKey[str]()
_BOOTED = pytest.StashKey[str]()
_REFUSAL = pytest.StashKey[str]()


class Collection:
    def __init__(self, request: RunRequest, target: Target) -> None:
        self._request, self._target = request, target
        # The reason for each case that is no part of this run.
        self.left_out: dict[str, str] = {}
        # Why no check can run at all.
        self.refusal = ""

    def cpu_of(self, item: pytest.Item) -> str:
        return item.stash.get(_CPU, self._request.cpu)

    def note_cpu(self, item: pytest.Item, cpu: str) -> None:
        """The check has booted this one by its name."""
        item.stash[_BOOTED] = cpu

    def ran_on(self, item: pytest.Item) -> str:
        return item.stash.get(_BOOTED, "") or self.cpu_of(item)

    def leave_out(self, item: pytest.Item, reason: str) -> None:
        self.left_out[item.name] = reason

    def refuse(self, reason: str, item: pytest.Item | None = None) -> None:
        """With ITEM, only if that is among the checks that the run selects."""
        if item:
            item.stash[_REFUSAL] = reason
        else:
            self.refusal = self.refusal or reason

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A file under PERFPROOF_PATH hides the one of the same name, and no other."""
        for root in data_roots():
            if collection_path.is_relative_to(root / "tests/kernel") and collection_path.is_file():
                shown = data_path(str(collection_path.relative_to(root)))
                return shown != collection_path or None
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        if wanted := set(self._request.checks):
            if unknown := wanted.difference(*map(_names, items)):
                self.refuse(f"there is no check {', '.join(sorted(unknown))}")
            items[:] = [item for item in items if _names(item) & wanted]
        # A suite's own hooks add markers and leave cases out.
        yield
        selected = {item.name for item in items}
        self.left_out = {name: why for name, why in self.left_out.items() if name in selected}
        known = capability_names()
        for item in items:
            self.refuse(item.stash.get(_REFUSAL, ""))
            self._choose_cpu(item, known)
        kept = [item for item in items if item.name not in self.left_out]
        dropped = wanted.difference(*map(_names, kept))
        for item in items:
            if _names(item) & dropped and not self._request.spares_checks:
                self.refuse(f"{item.name} cannot run here: {self.left_out[item.name]}")
        share = self._request.share
        kept = [item for item in kept if has_check_in(share, item.name.partition("[")[0])]
        items[:] = [] if self.refusal else kept
        # A worker that raised would look like one that crashed. It sends the refusal.
        if self.refusal and not hasattr(config, "workerinput"):
            raise pytest.UsageError(self.refusal)

    def _choose_cpu(self, item: pytest.Item, known: list[str]) -> None:
        markers, asked = list(item.iter_markers("cpu")), self._request.cpu
        if named := next((marker.args[0] for marker in markers if marker.args), None):
            item.stash[_CPU] = named
            if asked not in ("default", named):
                self.leave_out(item, f"it is written for the CPU '{named}'")
            return
        if strange := {key for marker in markers for key in marker.kwargs} - {"has", "lacks"}:
            self.refuse(f"{item.name}: the cpu marker takes has= and lacks=, not {min(strange)}=")
        has, lacks = set(capabilities_of(item)), _marked(item, "lacks")
        if unknown := (has | lacks).difference(known):
            choices = ", ".join(known)
            self.refuse(f"{item.name}: no capability '{min(unknown)}'; choose from: {choices}")
        elif self._request.ssh:
            # There is one CPU, and a check that it does not suit skips.
            item.stash[_CPU] = asked
        elif cpu := choose_cpu(self._target.cpu_entries, asked, has, lacks):
            item.stash[_CPU] = cpu
        else:
            self.leave_out(item, unmet_by(self._target.cpu(asked), item))


def unmet_by(cpu: Cpu, item: pytest.Item) -> str:
    """Of what the check asks, what this CPU gets wrong, if anything."""
    has, lacks = set(capabilities_of(item)), _marked(item, "lacks")
    offered = cpu.offered_to(has)
    needs = [f"with {name}" for name in sorted(has - offered - cpu.unknown)]
    needs += [f"without {name}" for name in sorted(lacks & offered)]
    if needs:
        return f"it needs a CPU {' and '.join(needs)}"
    unknown = (has | lacks) & cpu.unknown
    return cannot_tell(min(unknown)) if unknown else ""


def capabilities_of(item: pytest.Item) -> list[str]:
    """Those that its CPU must have."""
    return sorted(_marked(item, "has") - _marked(item, "lacks"))


def _names(item: pytest.Item) -> set[str]:
    return {item.name, item.name.partition("[")[0]}


def _marked(item: pytest.Item, key: str) -> set[str]:
    values = [marker.kwargs.get(key, ()) for marker in item.iter_markers("cpu")]
    return {name for value in values for name in ([value] if isinstance(value, str) else value)}
