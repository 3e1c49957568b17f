# SPDX-License-Identifier: GPL-2.0-only
"""The CPU models of a target, and what each can do."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any

from harness.core.paths import PROJECT_DATA, data_roots
from harness.core.yamlfile import Node, load_yaml

# As --cpu, it stands for each of a target's CPUs in turn.
EVERY_CPU = "all"
ONE_CPU_ONLY = f"--cpu {EVERY_CPU} is for `perfproof test`, `prove` and `nightly`; name one CPU"

_VOCABULARY = "targets/cpus/capabilities.yaml"
# Without more to go by, a CPU is taken to have whatever events its target lists.
_FOR_ANY_EVENT = frozenset({"pmu", "precise"})
_ON_ANY_CORE = frozenset({"hybrid", "avx", "shadow-stack", "ibt", "tsc", "trace", "energy"})


@dataclass(frozen=True)
class Cpu:
    """One entry under `cpus` in a target's file."""

    # QEMU's -cpu argument.
    model: str
    has: frozenset[str]
    # How many entries its branch stack has.
    branches: int = 0
    cmdline: tuple[str, ...] = ()
    # For a capability, what the kernel needs to use it: arguments of the `needs` marker.
    drivers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # Further properties for QEMU's -machine.
    machine: tuple[str, ...] = ()
    # In place of the target's, for some of its events.
    periods: dict[str, int] = field(default_factory=dict)
    # Of a real CPU, the capabilities that it may or may not have.
    unknown: frozenset[str] = frozenset()

    def offered_to(self, needs: Set[str]) -> frozenset[str]:
        """On a hybrid CPU, only who knows of its two PMUs can use them."""
        is_unaware = "hybrid" in self.has and "hybrid" not in needs
        return self.has & _ON_ANY_CORE if is_unaware else self.has


def capability_names() -> list[str]:
    files = (root / _VOCABULARY for root in reversed(data_roots()))
    return [name for file in files if file.exists() for name in load_yaml(file).mapping()]


def read_cpus(qemu: Node) -> dict[str, Cpu]:
    if "default" not in qemu["cpus"]:
        raise qemu["cpus"].error("the key 'default' is missing")
    system = qemu["system"].text()
    return {
        name: _declared(entry) if entry.is_mapping() else _inherited(system, name, entry.text())
        for name, entry in qemu["cpus"].mapping().items()
    }


def find_cpu(cpus: Mapping[str, Cpu], name: str) -> Cpu:
    """A -cpu argument of the user's own is taken for the CPU of its model, or else the default."""
    twins = [cpu for cpu in cpus.values() if _model_name(cpu.model) == _model_name(name)]
    # Where several have that model, the fullest one whose properties it repeats.
    within = [cpu for cpu in twins if {*cpu.model.split(",")} <= {*name.split(",")}]
    within.sort(key=lambda cpu: -cpu.model.count(","))
    return cpus.get(name) or replace([*within, *twins, cpus["default"]][0], model=name)


def choose_cpu(cpus: Mapping[str, Cpu], asked: str, has: Set[str], lacks: Set[str]) -> str | None:
    """The CPU for a check. Only a run that has not named its CPU may turn to the others."""
    for name in ["default", *cpus] if asked == "default" else [asked]:
        offered = find_cpu(cpus, name).offered_to(has)
        if has <= offered and not lacks & offered:
            return name
    return None


def _model_name(argument: str) -> str:
    return argument.partition(",")[0]


def _declared(entry: Node) -> Cpu:
    entry.only("model", "has", "branches", "cmdline", "drivers", "machine", "periods")
    known = capability_names()
    for element in entry["has"].elements():
        if element.text() not in known:
            raise element.error(f"unknown capability; choose from: {', '.join(known)}")
    has = frozenset(entry["has"].texts())
    drivers = entry.optional("drivers").only(*sorted(has)).mapping()
    branches = entry["branches"].integer() if "branches" in entry else 32
    needs = {name: _need(node) for name, node in drivers.items()}
    return entry.into(Cpu, has=has, branches=branches, drivers=needs)


def _need(node: Node) -> dict[str, Any]:
    if "config" in node.only("config", "file", "function"):
        return {"config": node.only("config")["config"].text()}
    return {"source": (node["file"].text(), node["function"].text())}


def _inherited(system: str, name: str, model: str) -> Cpu:
    """A bare -cpu argument can do what the built-in CPU of that model, or else that name, can."""
    for path in sorted((PROJECT_DATA / "targets").glob("*.yaml")):
        qemu = load_yaml(path)["qemu"]
        if qemu["system"].text() == system:
            entries = {key: cpu for key, cpu in qemu["cpus"].mapping().items() if cpu.is_mapping()}
            by_model = {cpu["model"].text(): cpu for cpu in entries.values()}
            if twin := by_model.get(model) or entries.get(name) or entries.get("default"):
                return replace(_declared(twin), model=model)
    return Cpu(model, _FOR_ANY_EVENT)
