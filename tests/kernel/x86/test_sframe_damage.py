# SPDX-License-Identifier: GPL-2.0-only
"""SFrame tables and program headers that were changed in the file, field by field or at random.

The function `witness` runs with a decoy frame chain in rbp. So its callchain tells whether the
kernel used its row (the true caller) or refused it (the decoy).
"""

import random
from dataclasses import dataclass

import pytest

from harness import assert_chains, assert_each, compare_chains, load_elf

from . import sframe
from .sframe import Changes, Field, SframeTable
from .steps import EACH_STEP, pair_steps

pytestmark = [pytest.mark.needs(config="HAVE_UNWIND_USER_SFRAME"), pytest.mark.may_crash]

PROGRAM = "sframe-static"
EXECUTABLE = 1
SEEDS = range(40)
# Control words of a flexible row.
RAX, RSP, NO_SUCH_REGISTER, SAVED_NEAR_CFA = 1, 7 << 3 | 1, 16 << 3 | 1, 2


@dataclass
class Case:
    outcome: str  # "used", "refused", or "ends": used, but it leads nowhere
    changes: Changes
    # By default the last instruction is judged, whose lookup reads every row.
    at_entry: bool = False


class Workload:
    def __init__(self, guest):
        self.guest = guest
        path = guest.artifacts.programs[PROGRAM]
        self.data, self.elf, self.table = path.read_bytes(), load_elf(path), SframeTable(path)
        self.header = self.table.header
        self.witness = self.table.function_at(self.elf.address("witness"))
        self.decoy = self.elf.address("decoy_inner"), self.elf.address("decoy_outer")
        self.text = self.table.find_segment(sframe.PT_LOAD, EXECUTABLE)

    def run(self, scenario, copies):
        lists = [",".join(f"{at:x}={byte:x}" for at, byte in changes.items()) for changes in copies]
        run = self.guest.record("run-patched", f"/bin/{PROGRAM}", scenario, *lists, **EACH_STEP)
        assert len(run.report) == len(copies), (
            "a damaged copy of the workload did not run to its end"
        )
        return pair_steps(run.samples, run.report, self.elf)

    def assert_outcomes(self, cases):
        cases = {"an intact table": Case("used", {}), **cases}
        runs = self.run("witness", [case.changes for case in cases.values()])
        for (name, case), steps in zip(cases.items(), runs, strict=True):
            self._assert_outcome(name, case, steps)

    def _assert_outcome(self, name, case, steps):
        ip = self.elf.extent("witness")[0 if case.at_entry else -1]

        def judge(sample):
            expected = {
                "used": steps.true_chain(sample),
                "refused": (ip, *self.decoy),
                "ends": (ip,),
            }
            # What follows the true caller is up to the outermost frame, which has its own checks.
            actual = sample.user_chain[:2] if case.outcome == "used" else sample.user_chain
            what = f"with {name}, callchain"
            return compare_chains(what, expected[case.outcome], actual, self.elf.describe)

        assert_each(steps.where(lambda address: address == ip, "witness"), judge)

    def only_row(self, words, *, flexible, function=None):
        """Replace the rows of the witness, or of FUNCTION, with one of these one-byte words."""
        function = function or self.witness
        row = [0, len(words) << 1 | 1, *words]
        first = function.rows[0].start.offset
        assert first + len(row) <= function.rows[-1].end, "the table has no room for the new row"
        changes = {first + index: byte & 0xFF for index, byte in enumerate(row)}
        for name, value in {"rows": 1, "info": 0, "type": int(flexible)}.items():
            changes |= function.attributes[name].set(value)
        return changes

    def text_ending_at(self, address):
        """The rest of the page stays mapped and executable."""
        size = address - self.text["vaddr"].value
        return self.text["filesz"].set(size) | self.text["memsz"].set(size)


@pytest.fixture
def workload(guest):
    return Workload(guest)


def refused(changes_by_name):
    return {name: Case("refused", changes) for name, changes in changes_by_name.items()}


def test_sframe_bad_header_is_refused(workload):
    """An SFrame table with a damaged header is not used."""
    header, segment = workload.header, workload.table.segment
    size = workload.table.rows_start + header["rows_size"].value - segment["offset"].value
    damage = {
        "another magic number": header["magic"].add(1),
        "version 2": header["version"].set(2),
        "version 4": header["version"].set(4),
        "another ABI": header["abi"].set(2),
        "an unsorted index": header["flags"].set(sframe.FLAG_PCREL),
        "an unknown flag": header["flags"].add(8),
        "no return address offset": header["ra_offset"].set(0),
        "one function too many": header["functions"].add(1),
        "one function too few": header["functions"].add(-1),
        "an index size that wraps": header["functions"].add(2**28),
        "an index offset that wraps": header["index_offset"].set(-16) | header["functions"].add(1),
        "a size of rows that wraps": header["rows_size"].set(-1),
        "a section one byte short": segment["memsz"].set(size - 1),
        "an empty section": segment["memsz"].set(0),
        "a section that is not mapped": segment["vaddr"].set(0x10000),
        "a section in the kernel": segment["vaddr"].set(-(2**31)),
        "a section that reaches the kernel": segment["memsz"].set(2**63),
    }
    workload.assert_outcomes(refused(damage))


def test_sframe_bad_function_is_refused(workload):
    """A damaged function entry in an SFrame table is not used."""
    index, attributes = workload.witness.index, workload.witness.attributes
    huge = workload.table.segment["memsz"].set(2**30) | workload.header["rows_size"].set(2**29)
    damage = {
        "a function one byte short": index["size"].add(-1),
        "rows outside the section": index["rows_offset"].set(-1),
        "rows that are not mapped": huge | index["rows_offset"].set(2**28),
        "no rows": attributes["rows"].set(0),
        "an unknown address size": attributes["info"].set(3),
        "a signal frame": attributes["info"].add(sframe.INFO_SIGNAL),
        "an unknown function type": attributes["type"].set(2),
    }
    workload.assert_outcomes(refused(damage))


def test_sframe_bad_row_is_refused(workload):
    """A damaged SFrame row is not used, and one with an impossible frame ends the callchain."""
    first, second, last = workload.witness.rows
    size = last.end - workload.table.rows_start
    damage = {
        "rows one byte short": workload.header["rows_size"].set(size - 1),
        "rows out of order": first.start.set(second.start.value + 1),
        "an unknown word size": last.info.add(3 << 5),
        "a signed return address": last.info.add(0x80),
        "three data words": workload.only_row([8, -16, -16], flexible=False),
    }
    workload.assert_outcomes(
        {
            **refused(damage),
            "rows that just fit": Case("used", workload.header["rows_size"].set(size)),
            "a late first row": Case("refused", first.start.set(1), at_entry=True),
            "a frame of no size": Case("ends", last.words[0].set(0)),
            "a frame of negative size": Case("ends", last.words[0].set(-8)),
            "a misaligned frame": Case("ends", last.words[0].set(12)),
        }
    )


def test_sframe_bad_flexible_row_is_refused(workload):
    """A flexible SFrame row is used if its rules are whole, and refused otherwise."""
    rows = {
        "a CFA alone": ("used", [RSP, 8]),
        "a rule for the return address": ("used", [RSP, 16, SAVED_NEAR_CFA, -16]),
        "a return address saved at rsp": ("used", [RSP, 16, RSP | SAVED_NEAR_CFA, 0]),
        "a CFA without a register": ("refused", [RSP - 1, 8]),
        "an unknown register": ("refused", [NO_SUCH_REGISTER, 8]),
        "a rule without its offset": ("refused", [RSP, 8, SAVED_NEAR_CFA]),
        "a return address that is not in memory": ("refused", [RSP, 8, RSP, 0]),
        "a word after the last rule": ("refused", [RSP, 8, 0, 0, 0]),
    }
    workload.assert_outcomes(
        {
            name: Case(outcome, workload.only_row(words, flexible=True))
            for name, (outcome, words) in rows.items()
        }
    )


def test_sframe_flexible_row_can_start_from_any_register(workload):
    """In the innermost frame, a flexible SFrame row may be based on any general register."""

    def based_on(number):
        return Case("used", workload.only_row([number << 3 | 1, -8 * number], flexible=True))

    numbers = [*range(6), *range(8, 16)]
    workload.assert_outcomes({f"register {number}": based_on(number) for number in numbers})


def test_sframe_flexible_row_cannot_use_a_callers_lost_register(workload):
    """A caller's SFrame row is refused if it needs a register that unwinding has not kept."""
    # Only the innermost frame has all its registers. The witness's caller asks for rax.
    caller, donor = (
        workload.table.function_at(workload.elf.address(name))
        for name in ("outermost", "many_rows")
    )
    # Taken at its word, this row would skip the first decoy.
    changes = workload.only_row([RAX, 32], flexible=True, function=donor)
    changes |= caller.index["rows_offset"].set(donor.index["rows_offset"].value)
    (steps,) = workload.run("witness", [changes])
    samples = steps.where(lambda address: address in workload.elf.extent("witness"))
    assert_chains(samples, lambda sample: [*steps.true_chain(sample), *workload.decoy])


def test_sframe_repeat_size_of_zero_is_refused(workload):
    """Repeating SFrame rows with a size of 0 are refused, and do not divide by zero."""
    attributes = workload.witness.attributes
    repeats = attributes["info"].add(sframe.INFO_REPEATS)
    workload.assert_outcomes(
        {
            "a repeat size of 0": Case("refused", repeats | attributes["repeat"].set(0)),
            "a repeat size of 16": Case("used", repeats | attributes["repeat"].set(16)),
            "a repeat size but no repeats": Case("used", attributes["repeat"].set(4)),
        }
    )


def test_sframe_function_at_the_end_of_the_text_is_refused(workload):
    """An SFrame function is used only if it starts inside an executable segment."""
    start, ending_at = workload.witness.address, workload.text_ending_at
    workload.assert_outcomes(
        {
            "the text ending at the function": Case("refused", ending_at(start), at_entry=True),
            "one byte of it in the text": Case("used", ending_at(start + 1), at_entry=True),
        }
    )


def test_sframe_adjacent_text_ranges(workload):
    """SFrame works on both sides of the border between two adjacent executable segments."""

    def split_at(address):
        """The stack's program header becomes a second text segment."""
        text, spare = workload.text, workload.table.find_segment(sframe.PT_GNU_STACK)
        before = address - text["vaddr"].value
        moves = {"offset": before, "vaddr": before, "filesz": -before, "memsz": -before}
        changes = workload.text_ending_at(address)
        for name, field in spare.items():
            changes |= field.set(text[name].value + moves.get(name, 0))
        return changes

    start = workload.witness.address
    workload.assert_outcomes(
        {
            "the function starting the second": Case("used", split_at(start), at_entry=True),
            "its first byte ending the first": Case("used", split_at(start + 1), at_entry=True),
            "the function in both": Case("refused", split_at(start + 1)),
        }
    )


def test_sframe_header_options_that_the_linker_does_not_use(workload):
    """An SFrame table is read with section-relative starts, and with an auxiliary header."""
    header, segment = workload.header, workload.table.segment
    start = segment["offset"].value

    from_the_section = header["flags"].set(sframe.FLAG_SORTED)
    for function in workload.table.functions:
        field = function.index["start"]
        from_the_section |= field.add(field.offset - start)

    # The header moves down, over the end of .eh_frame, to make room for 8 more bytes.
    moved = {at - 8: workload.data[at] for at in range(start, header["rows_offset"].end)}
    moved[header["aux_size"].offset - 8] = 8
    auxiliary = moved | segment["vaddr"].add(-8) | segment["memsz"].add(8)

    workload.assert_outcomes(
        {
            "starts relative to the section": Case("used", from_the_section),
            "an auxiliary header": Case("used", auxiliary),
        }
    )


def test_sframe_random_damage_does_no_harm(workload):
    """Random damage to an SFrame table causes no kernel fault, no hang and no wrong first entry."""
    # The kernel's log is read after every check, and a hang runs into the time limit.
    names = "realigned", "based_on_rbp", "realigns", "saves_everything", "leaf", "outermost"
    table = workload.table
    kinds: list[list[Field]] = [[*workload.header.values()], [], [], []]
    for function in (table.function_at(workload.elf.address(name)) for name in names):
        kinds[1] += function.index.values()
        kinds[2] += function.attributes.values()
        kinds[3] += (field for row in function.rows for field in (row.start, row.info, *row.words))

    def damage(seed):
        dice, changes = random.Random(seed), {}
        for field in dice.sample(kinds[seed % len(kinds)], dice.randint(1, 4)):
            top, flipped = 1 << 8 * field.size - 1, 1 << dice.randrange(8 * field.size)
            values = 0, -1, top, top - 1, field.value ^ flipped, dice.getrandbits(64)
            changes |= field.set(dice.choice(values))
        return changes

    for seed, steps in zip(SEEDS, workload.run("realigned", [*map(damage, SEEDS)]), strict=True):
        assert_each(
            steps.samples,
            lambda sample, seed=seed, steps=steps: compare_chains(
                f"with seed {seed}, callchain",
                steps.true_chain(sample)[:1],
                sample.user_chain[:1],
                workload.elf.describe,
            ),
        )
