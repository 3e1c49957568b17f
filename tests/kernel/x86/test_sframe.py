# SPDX-License-Identifier: GPL-2.0-only
"""Deferred callchains of code without frame pointers, at every instruction that it runs."""

import pytest

from harness import DEFERRED_UNWIND, assert_chains, assert_each, assert_reported_chains, load_elf

from .sframe import INFO_REPEATS, SframeTable
from .steps import EACH_STEP, assert_deferred, pair_steps

needs_sframe = pytest.mark.needs(config="HAVE_UNWIND_USER_SFRAME")
both_links = pytest.mark.parametrize("program", ["sframe-static", "sframe-pie"])

SCENARIOS = [
    *("saved-registers", "many-rows", "long-functions", "large-frames", "recursion", "realigned"),
    *("never-returns", "mixed", "after-empty-row", "decoy", "thread", "fork"),
]


class Stepped:
    """One run of a workload, which all checks of that program share."""

    def __init__(self, guest, program, scenarios=SCENARIOS, image=None):
        path = guest.artifacts.programs[image or program]
        self.elf, self.table = load_elf(path), SframeTable(path)
        run = guest.record(program, *scenarios, **EACH_STEP)
        self.steps = {s.scenario: s for s in pair_steps(run.samples, run.report, self.elf)}

    def assert_exact(self, scenario, *names):
        """Also that each row of these functions was reached. Returns their table entries."""
        steps = self.steps[scenario]
        steps.assert_exact()
        reached = {steps.address(sample) for sample in steps.samples}
        functions = [self.table.function_at(self.elf.address(name)) for name in names]
        for function in functions:
            missed = {function.address + row.start.value for row in function.rows} - reached
            assert not missed, f"no sample at {', '.join(map(self.elf.describe, sorted(missed)))}"
        return functions


@needs_sframe
@both_links
def test_sframe_prologues_and_epilogues(guest, program):
    """SFrame callchains are right at each instruction of a prologue and an epilogue."""
    names = "saved_registers", "based_on_rbp", "saves_everything", "leaf"
    functions = Stepped(guest, program).assert_exact("saved-registers", *names)
    # Six pushes and six pops, each with a row of its own.
    assert len(functions[2].rows) > 12, "saves_everything() has too few rows"
    assert {row.info.value & 1 for row in functions[1].rows} == {0, 1}, "rbp is never the base"


@needs_sframe
@both_links
def test_sframe_function_with_many_rows(guest, program):
    """SFrame callchains are right throughout a function with more than 255 rows."""
    (function,) = Stepped(guest, program).assert_exact("many-rows", "many_rows")
    assert len(function.rows) > 255, "many_rows() has too few rows"


@needs_sframe
@both_links
def test_sframe_long_functions(guest, program):
    """SFrame callchains are right in functions whose row addresses take 1, 2 and 4 bytes."""
    names = "long_150", "long_33000", "long_66000"
    functions = Stepped(guest, program).assert_exact("long-functions", *names)
    starts = [function.rows[-1].start for function in functions]
    assert [start.size for start in starts] == [1, 2, 4], (
        "the table lacks row addresses of 1, 2 or 4 bytes"
    )
    assert all(start.value >> 8 * start.size - 1 for start in starts[:2]), "no top bit is set"


@needs_sframe
@both_links
def test_sframe_large_frames(guest, program):
    """SFrame callchains are right in frames whose sizes take 1, 2 and 4 bytes."""
    names = "frame_96", "frame_1000", "frame_100000"
    functions = Stepped(guest, program).assert_exact("large-frames", *names)
    assert [max(row.words[0].size for row in f.rows) for f in functions] == [1, 2, 4], (
        "the table lacks data words of 1, 2 or 4 bytes"
    )


@needs_sframe
@both_links
def test_sframe_recursion(guest, program):
    """SFrame callchains are right at each instruction of a recursion."""
    run = Stepped(guest, program)
    run.assert_exact("recursion", "descend")
    assert max(len(sample.user_chain) for sample in run.steps["recursion"].samples) == 16, (
        "the workload did not recurse 16 frames deep"
    )


@needs_sframe
@both_links
def test_sframe_realigned_stack(guest, program):
    """SFrame callchains are right throughout a function that realigns its stack."""
    (function,) = Stepped(guest, program).assert_exact("realigned", "realigns")
    assert function.attributes["type"].value == 1, "the function has no flexible rows"


@needs_sframe
@both_links
def test_sframe_call_as_last_instruction(guest, program):
    """SFrame callchains are right where a return address lies just past its function's end."""
    run = Stepped(guest, program)
    run.assert_exact("never-returns", "never_returns")
    steps = run.steps["never-returns"]
    assert run.elf.extent("never_returns").stop + steps.load_bias in steps.samples[-1].user_chain, (
        "no return address lies just past the end of never_returns()"
    )


@needs_sframe
def test_sframe_repeating_rows_of_the_plt(guest):
    """SFrame callchains are right in the PLT, whose entries share their rows."""
    run = Stepped(guest, "sframe-plt", ["plt"])
    run.assert_exact("plt", "through_plt", "resolve_plt")
    (plt,) = (f for f in run.table.functions if f.attributes["info"].value & INFO_REPEATS)
    entries = range(plt.address, plt.address + plt.index["size"].value)
    # Three entries, each a jump, a push and a jump.
    assert len(run.steps["plt"].where(lambda address: address in entries)) == 9, (
        "the workload did not pass through three PLT entries"
    )


@needs_sframe
def test_sframe_of_the_elf_interpreter(guest):
    """The SFrame table of a program's ELF interpreter is used too, also after fork."""
    run = Stepped(guest, "sframe-interpreted", ["saved-registers", "fork"], image="sframe-pie")
    run.assert_exact("saved-registers", "saves_everything")
    # The child needs the second of two sections.
    run.assert_exact("fork", "saves_everything")


@needs_sframe
@both_links
def test_sframe_in_a_thread(guest, program):
    """SFrame callchains are right in a second thread."""
    run = Stepped(guest, program)
    run.assert_exact("thread", "saves_everything")
    assert run.steps["thread"].tid != run.steps["thread"].pid, "the workload started no thread"


@needs_sframe
@both_links
def test_sframe_after_fork(guest, program):
    """SFrame callchains are right in both the parent and the child after fork."""
    run = Stepped(guest, program)
    run.assert_exact("fork", "saves_everything")
    run.assert_exact("fork-parent", "saves_everything")
    assert run.steps["fork"].pid != run.steps["fork-parent"].pid, "the workload did not fork"


@needs_sframe
@both_links
def test_sframe_chain_ends_at_the_outermost_frame(guest, program):
    """An SFrame callchain ends at the outermost frame, although rbp leads on to a decoy."""
    Stepped(guest, program).assert_exact("decoy", "saves_everything")


@needs_sframe
@both_links
def test_sframe_rows_after_an_outermost_row(guest, program):
    """The rows that follow a row with no data words are still read correctly."""
    run = Stepped(guest, program)
    run.assert_exact("after-empty-row")
    rows = run.table.function_at(run.elf.address("after_empty_row")).rows
    assert not all(row.words for row in rows[:-1]), "the function has no row without data words"


@needs_sframe
@both_links
def test_code_without_sframe_falls_back_to_the_frame_pointer(guest, program):
    """A callchain passes through code with no SFrame rows by way of the frame pointer."""
    run = Stepped(guest, program)
    steps, frameless = run.steps["mixed"], run.elf.extent("no_table")
    steps.where(lambda address: address == run.elf.extent("mixed").stop, "no_table_body")
    assert_chains(steps.where(lambda address: address not in frameless), steps.true_chain)


@needs_sframe
def test_sframe_from_a_timer_or_counter(guest, imprecise_event):
    """An SFrame callchain from an interrupt is one that the program has at the sample's IP."""
    run = guest.record("sframe-static", "spin", event=imprecise_event, call_graph="fp,defer")
    possible = {tuple(chain) for chain in run.report[0]["chains"]}
    samples = run.samples.within("descend", at_least=20)
    assert_deferred(samples)

    def judge(sample):
        if sample.user_chain[:1] != (sample.ip,) or sample.user_chain not in possible:
            return f"no step has the callchain {list(map(run.elf.describe, sample.user_chain))}"
        return None

    assert_each(samples, judge)


@pytest.mark.needs(source=DEFERRED_UNWIND)
def test_deferred_frame_pointer_callchain(guest, chain):
    """A deferred callchain holds the return addresses that the functions themselves saw."""
    run = guest.record(chain, call_graph="fp,defer")
    for line in run.report:
        assert_deferred(
            run.samples.within(
                range(line["begin"], line["end"]), at_least=15, label=f"the {line['chain']} chain"
            )
        )
    assert_reported_chains(run.samples, run.report, ["shallow", "middle"])
