# SPDX-License-Identifier: GPL-2.0-only
"""What a check needs from a kernel, looked up in that kernel's own source and config."""

from harness.build.artifacts import Artifacts
from harness.inputs.kconfig import read_config
from harness.samples.registers import load_register_table

# For needs(source=...). The emulated CPU has only architectural PEBS.
PEBS_DRIVER = ("arch/x86/events/intel/ds.c", "intel_pmu_drain_arch_pebs")
# Before it took them from here, a 32-bit Arm perf knew no register's name.
PERF_NAMES_REGISTERS = ("tools/perf/util/parse-regs-options.c", "perf_reg_name")


def unmet_need(
    artifacts: Artifacts,
    *,
    register: str | None = None,
    config: str | None = None,
    source: tuple[str, str] | None = None,
) -> str | None:
    if register:
        table = load_register_table(artifacts.target.abi.registers)
        header = (artifacts.tree.read(table.header) or b"").decode(errors="replace")
        bit = table.bits_in_header(header).get(register)
        if bit is None:
            return f"this kernel's {table.header} has no register {register}"
        if bit != table.bits[register]:
            return f"this kernel has {register} at bit {bit}, not {table.bits[register]}"
    if config and read_config(artifacts.config).get(f"CONFIG_{config}") != "y":
        return f"this kernel has no CONFIG_{config}"
    if source and source[1].encode() not in (artifacts.tree.read(source[0]) or b""):
        return f"this kernel's {source[0]} has no {source[1]}"
    return None
