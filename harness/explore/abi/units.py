# SPDX-License-Identifier: GPL-2.0-only
"""The PMUs that the model does not follow. They have a search and judges of their own."""

from collections.abc import Mapping
from typing import Any

from harness.explore.abi.sources import SOURCES, Aim, Source

# The emulated CPUs' watts, by the event's config.
WATTS = {1: 40, 2: 96, 3: 12}
# A CPU with an even number is a big core.
CORE_KINDS = "cpu_core", "cpu_atom"
START_PAUSED, PAUSE, RESUME = 1, 2, 4

_BUSY = ("hold", "hold", "walk", "call_the_kernel", "nap")
# Time stamps, no compressed returns, cycle counts, rarer PSBs, and no branches at all.
_TRACE_CONFIGS = (1 << 10, 1 << 11, 1 << 10 | 2, 2 << 24, 1)


def _unit(cpu: str, **more: Any) -> Source:
    usual: dict[str, Any] = {"kind": "unit", "actions": _BUSY, "arch": "x86"}
    return Source(cpu=cpu, is_modelled=False, **usual | more)


def _counter(cpu: str, **more: Any) -> Source:
    return _unit(cpu, **{"kind": "counter", "period": 10_000} | more)


def _each(**values: tuple[int, ...]) -> dict[str, Mapping[str, int]]:
    return {f"{name}={n:#x}": {name: n} for name, numbers in values.items() for n in numbers}


def _beside_a_trace(name: str) -> Source:
    """It takes samples of its leader's trace, or pauses or resumes it."""
    source = SOURCES[name]
    variants = _each(aux_sample_size=(8, 100, 4096, 20_000), aux_action=(PAUSE, RESUME))
    kept = {key: getattr(source, key) for key in ("kind", "attr", "measure", "actions", "period")}
    return _unit("trace", variants=variants, **kept)


def _of_a_core(pmu: str) -> Source:
    return _counter(
        "hybrid",
        attr={"type": 0, "config": 1},
        variants=_each(config=(0, 4)),
        aim=Aim.KIND_OF_CORE,
        target=pmu,
        header="PERF_PMU_TYPE_SHIFT PERF_HW_EVENT_MASK",
    )


def _ibs(pmu: str, *configs: int) -> Source:
    """The bit in config2 has the driver filter by privilege."""
    variants = _each(config=configs, config2=(0,))
    return _counter("ibs", attr={"config2": 1}, variants=variants, aim=Aim.PMU, target=pmu)


UNITS: dict[str, Source] = {
    "trace": _unit(
        "trace",
        variants=_each(
            config=_TRACE_CONFIGS, aux_watermark=(1, 4096, 12_345), aux_action=(START_PAUSED,)
        ),
        aim=Aim.PMU,
        target="intel_pt",
        header="aux_watermark PERF_RECORD_AUX PERF_RECORD_ITRACE_START"
        " PERF_AUX_FLAG_TRUNCATED PERF_AUX_FLAG_OVERWRITE",
    ),
    "faults-beside-a-trace": _beside_a_trace("page-faults"),
    "cycles-beside-a-trace": _beside_a_trace("cycles"),
    "energy": _unit(
        "energy",
        attr={"config": 2},
        variants=_each(config=(1, 3)),
        aim=Aim.PMU,
        target="power",
        actions=("hold", "sleep_for", "linger"),
    ),
    "ibs-op": _ibs("ibs_op", 1 << 19),
    "ibs-fetch": _ibs("ibs_fetch", 1 << 57),
    "big-core": _of_a_core(CORE_KINDS[0]),
    "small-core": _of_a_core(CORE_KINDS[1]),
    "slots": _counter("topdown", attr={"type": 4, "config": 0x400}),
    "metric": _counter(
        "topdown",
        attr={"type": 4, "config": 0x8000},
        variants=_each(config=tuple(range(0x8100, 0x8800, 0x100))),
    ),
}
EVERY_SOURCE = SOURCES | UNITS
