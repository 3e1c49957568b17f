# SPDX-License-Identifier: GPL-2.0-only
"""What a check needs from a kernel, looked up in its source and config, or in its answers."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.arch import architecture
from harness.build.artifacts import Artifacts
from harness.inputs.kconfig import read_config
from harness.inputs.targets import Target
from harness.inputs.targets.cpus import Cpu
from harness.samples.registers import load_register_table
from harness.vm.kernel_facts import accepted_registers, has_function

# For `needs(source=...)`: the kernel can defer a user callchain.
DEFERRED_UNWIND = ("kernel/events/core.c", "perf_unwind_deferred_callback")
# For `needs(source=...)`: a 32-bit Arm perf knows the registers' names.
PERF_NAMES_REGISTERS = ("tools/perf/util/parse-regs-options.c", "perf_reg_name")


def drivers_of(target: Target, cpu: str) -> dict[str, Mapping[str, Any]]:
    """For a capability of that CPU, what a kernel needs to use it: arguments of `unmet_need`."""
    options = architecture(target.abi.registers).drivers
    return {name: {"config": option} for name, option in options.items()} | {
        **target.cpu(cpu).drivers
    }


def usable_cpu(artifacts: Artifacts, name: str) -> Cpu:
    """That CPU, without the capabilities for which the kernel has no driver."""
    cpu, drivers = artifacts.target.cpu(name), drivers_of(artifacts.target, name)
    has = (each for each in cpu.has if not unmet_need(artifacts, **drivers.get(each, {})))
    return replace(cpu, has=frozenset(has))


def unmet_need(
    artifacts: Artifacts,
    *,
    register: str | None = None,
    config: str | None = None,
    source: tuple[str, str] | None = None,
    since: str | None = None,
) -> str | None:
    """Why the kernel does not meet a `needs` marker with these arguments, or None if it does."""
    if since and _series(artifacts.release) < _series(since):
        return f"this kernel has no such feature, which came with Linux {since}"
    answers = artifacts.answers
    if register and answers:
        if register not in accepted_registers(answers):
            return f"this kernel has no register {register}: it refuses to sample it"
    elif register:
        table = load_register_table(artifacts.target.abi.registers)
        header = (artifacts.tree.read(table.header) or b"").decode(errors="replace")
        bit = table.bits_in_header(header).get(register)
        if bit is None:
            return f"this kernel's {table.header} has no register {register}"
        if bit != table.bits[register]:
            return f"this kernel has {register} at bit {bit}, not {table.bits[register]}"
    if config and read_config(artifacts.config).get(f"CONFIG_{config}") != "y":
        return f"this kernel has no CONFIG_{config}"
    # perf is built from source in any case.
    if source and answers and not source[0].startswith("tools/"):
        return None if has_function(answers, source[1]) else f"this kernel has no {source[1]}()"
    if source and source[1].encode() not in (artifacts.tree.read(source[0]) or b""):
        return f"this kernel's {source[0]} has no {source[1]}"
    return None


def _series(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:2]]
