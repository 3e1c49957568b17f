# SPDX-License-Identifier: GPL-2.0-only
import pytest

from harness.checks.branches import Circuit, Edge

# Of the branches in images/branches/circuit.S, by their numbers.
TYPES = "cond uncond ind call ind_call ret ret ind_call ret uncond cond"


@pytest.fixture
def circuit_of():
    def circuit(elf):
        def edge(name, kind):
            return Edge(elf.address(f"from_{name}"), elf.address(f"to_{name}"), kind)

        lap = [edge(n, kind) for n, kind in enumerate(TYPES.split())]
        entry = Edge(elf.address("from_entry"), lap[-1].target, "uncond")
        return Circuit(lap, entry, elf.describe, edge("exit", "cond"))

    return circuit


class Ladder:
    """The state at each instruction of images/branches/rungs.S."""

    RUNG_SIZE, MOV_SIZE = 11, 5

    @staticmethod
    def period(event):
        return 200000 if event == "cpu-clock" else 30011

    @classmethod
    def expected(cls, run, samples):
        foot, first = run.report[0], run.elf.address("rungs")
        values = {"bx": [], "sp": [], "ssp": []}
        for sample in samples:
            rung, offset = divmod(sample.ip - first, cls.RUNG_SIZE)
            # An exact IP names an instruction that has retired; any other, the next one.
            retired = 2 * rung + (offset >= cls.MOV_SIZE) + (sample.event.precise_ip > 1)
            values["bx"].append((retired + 1) // 2)
            values["sp"].append(foot["sp"] - foot["word"] * (retired // 2))
            values["ssp"].append(foot["ssp"] - 8 * (retired // 2))
        return values


@pytest.fixture
def ladder():
    return Ladder
