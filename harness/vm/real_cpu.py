# SPDX-License-Identifier: GPL-2.0-only
"""What the CPU of a user's machine can do, as its kernel tells it."""

import re
from typing import Self

from harness.core.errors import KernelLacks
from harness.inputs.targets.cpus import Cpu, capability_names
from harness.samples.uapi import register_probe
from harness.vm.kernel_facts import Ask

_PMUS = "/sys/bus/event_source/devices"
_CORE_PMU = re.compile(r"cpu(_core|_atom|_lowpower)?|armv\d_\w+|apple_\w+_pmu")
_PRECISE_CYCLES = register_probe(0, 0, "intr", 1, precise=2).hex().encode()
_FLAGS = {
    "avx": {"avx"},
    "ibt": {"ibt"},
    "shadow-stack": {"user_shstk", "gcs"},
    "sve": {"sve"},
    "sme": {"sme"},
    "pauth": {"paca"},
}
_PMU_OF = {"trace": "intel_pt", "ibs": "ibs_op"}
_OF_PRECISE = (
    "architectural-pebs adaptive-pebs fixed-pebs precise-branches precise-vectors late-unmask"
)
_OF_BRBE = "branch-privilege only-64-bit-branches sample-empties-branches"
_OF_BRANCHES = f"branch-types branch-speculation call-stack debug-stops-branches {_OF_BRBE}"


class Capabilities(frozenset[str]):
    """A check that asks about an unknown one skips, and does not go on with a guess."""

    def __new__(cls, cpu: Cpu) -> Self:
        return super().__new__(cls, cpu.has)

    def __init__(self, cpu: Cpu) -> None:
        self._unknown = cpu.unknown

    def __contains__(self, name: object) -> bool:
        if name in self._unknown:
            raise KernelLacks(cannot_tell(str(name)))
        return super().__contains__(name)


def cannot_tell(capability: str) -> str:
    return f"--ssh cannot tell whether this CPU has {capability}"


def probe_cpu(ask: Ask) -> Cpu:
    """A capability that the answers do not settle is `unknown`."""

    def read(*argv: str) -> str:
        return ask(argv).decode(errors="replace")

    cpuinfo, pmus = read("cat", "/proc/cpuinfo"), read("ls", _PMUS).split()
    line = re.search(r"^(flags|Features)\s*:(.*)", cpuinfo, re.M)
    flags, is_arm = set(line[2].split() if line else ()), bool(line and line[1] == "Features")
    answers = {name: bool(flags & signs) for name, signs in _FLAGS.items()}
    # On x86, this flag is memory encryption.
    answers["sme"] &= is_arm
    # Only the emulator counts to the last instruction.
    answers["exact-counts"] = False
    if is_arm or "tsc_known_freq" in flags:
        answers["tsc"] = True

    def settle(names: str, answer: bool) -> None:
        answers.update(dict.fromkeys(names.split(), answer))

    cores, depth = list(filter(_CORE_PMU.fullmatch, pmus)), 0
    answers |= {name: pmu in pmus for name, pmu in _PMU_OF.items()} | {"hybrid": bool(cores[1:])}
    if not cores:
        settle(f"pmu precise branch-stack simd-samples {_OF_PRECISE} {_OF_BRANCHES}", False)
    # With cores of two kinds, an event counts on only one of them.
    elif len(cores) == 1:
        depth = int(read("cat", f"{_PMUS}/{cores[0]}/caps/branches") or 0)
        # caps/max_precise is 0 until the first event is opened, and Arm's driver ignores the field.
        precise = not is_arm and ask(["event-open"], _PRECISE_CYCLES).strip() == b"OK"
        answers |= {"pmu": True, "branch-stack": bool(depth), "precise": precise}
        if not precise:
            settle(_OF_PRECISE, False)
        elif "arch_lbr" in flags:
            answers |= {"fixed-pebs": False, "precise-branches": True, "precise-vectors": True}
        # AMD's IBS takes precise events, and keeps other promises than PEBS.
        if "ibs_op" in pmus:
            del answers["precise"]
        if not depth:
            settle(_OF_BRANCHES, False)
        else:
            settle(_OF_BRBE, is_arm)
            answers["branch-types"] = is_arm or "arch_lbr" in flags
            answers["branch-speculation"] = "amd_lbr_v2" in flags
            if "arch_lbr" in flags:
                settle("call-stack debug-stops-branches", True)
    has = frozenset(name for name, answer in answers.items() if answer)
    return Cpu(
        "",
        has,
        branches=depth,
        # It was the kernel that answered, so it has the drivers.
        drivers={name: {} for name in has},
        unknown=frozenset(capability_names()).difference(answers),
    )
