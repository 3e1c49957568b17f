# SPDX-License-Identifier: GPL-2.0-only
"""DWARF callchains, which perf makes from a sample's user registers and its stack dump."""

import re

import pytest

from harness import assert_each, assert_value, compare_chains

pytestmark = [pytest.mark.full_perf, pytest.mark.workload("unwound")]

# By itself, perf for i386 also asks for DS, ES, FS and GS, which a 64-bit kernel refuses.
REGISTERS = {"i386": ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip"]}


def unwound_chains(guest, perf, run):
    """By each sample's offset. perf names a caller by the byte before its return address."""
    data = guest.install(run.data.path, "unwound.data")
    options = "-i", data, "--no-inline", "-F", "tid,ip,sym,symoff"
    blocks = guest.run(perf, "script", *options, timeout=600).text.strip().split("\n\n")
    assert_value("the samples that perf script shows", len(blocks), len(run.samples))
    chains = {}
    for sample, block in zip(sorted(run.samples, key=lambda s: s.time), blocks, strict=True):
        frames = re.findall(r"^\t *\w+ (\S+?)(?:\+(0x\w+))?$", block, re.M)
        chains[sample.offset] = [
            run.elf.address(name) + int(offset, 16) + bool(depth) if name in run.elf.symbols else 0
            for depth, (name, offset) in enumerate(frames)
        ]
    return chains


def test_dwarf_callchain(guest, artifacts, unwound, event):
    """The ABI's own perf unwinds a sample to the return addresses that the functions saw."""
    abi = unwound.removeprefix("unwound-")
    perf = "perf" if abi == artifacts.target.abi.name else f"perf-{abi}"
    asked = {"call_graph": "dwarf,2048", "user_regs": REGISTERS.get(abi, ()), "options": ["-T"]}
    run = guest.record(unwound, perf=perf, event=event, **asked)
    chains = unwound_chains(guest, perf, run)
    thumb_bit = int(run.elf.machine == "EM_ARM")
    for line in run.report:

        def judge(sample, returns=line["returns"]):
            # What lies beyond main() is the C library's.
            expected = [sample.ip, *(address & ~thumb_bit for address in returns)]
            got = chains[sample.offset][: len(expected)]
            return compare_chains("DWARF callchain", expected, got, run.elf.describe)

        assert_each(run.samples.within(line["leaf"], at_least=15), judge)
