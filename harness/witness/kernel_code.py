# SPDX-License-Identifier: GPL-2.0-only
"""Places in the kernel under test, in a boot without KASLR."""

from harness.arch import architecture
from harness.build.artifacts import Artifacts
from harness.vm.kernel_facts import symbols_of


def kernel_functions(artifacts: Artifacts, pattern: str) -> dict[str, range]:
    """The symbols whose whole name matches, with their addresses."""
    return symbols_of(artifacts).matching(pattern)


def kernel_symbols(artifacts: Artifacts, pattern: str) -> dict[str, int]:
    return {name: code.start for name, code in kernel_functions(artifacts, pattern).items()}


def entry_code(artifacts: Artifacts) -> list[range]:
    """Where the kernel moves user registers to and from its stack, and an NMI finds neither."""
    return architecture(artifacts.target.abi.registers).entry_code(symbols_of(artifacts))
