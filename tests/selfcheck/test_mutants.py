# SPDX-License-Identifier: GPL-2.0-only
"""Each mutant puts one bug in the kernel, and the check that it names must notice.

Each verdict goes into results/mutants/table.md as it comes. Kernels stay in the cache, so a run
that is started again soon reaches the mutant at which it stopped.
"""

import functools
import re
from pathlib import Path

import pytest

from harness import KernelChoice, KernelError, RunRequest
from harness.suite.step import run_as_step

MUTANTS = sorted(Path(__file__).parent.glob("mutants/*/*.patch"))
OUT = Path("results/mutants").resolve()


def catcher(mutant):
    return re.search(r"^Caught-by: (\w+)$", mutant.read_text(), re.M)[1]


def cpu_of(mutant):
    named = re.search(r"^On-cpu: (\S+)$", mutant.read_text(), re.M)
    return named[1] if named else "default"


def note(mutant, outcome):
    OUT.mkdir(parents=True, exist_ok=True)
    row = f"| {mutant.parent.name} | {mutant.stem} | {catcher(mutant)} | {outcome} |\n"
    (OUT / f"{mutant.parent.name}-{mutant.stem}.row").write_text(row)
    rows = (path.read_text() for path in sorted(OUT.glob("*.row")))
    heading = "| Target | Mutant | Check | It says |\n|---|---|---|---|\n"
    (OUT / "table.md").write_text(heading + "".join(rows))


@functools.cache
def passes_unmutated(target, cpu):
    request = RunRequest.from_environment(target, cpu=cpu)
    return run_as_step(request, OUT / f"none-{target}-{cpu}").exit_code == 0


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_mutant_is_caught(mutant):
    target, kernel = mutant.parent.name, KernelChoice(patches=(mutant,))
    note(mutant, "**error**")
    assert passes_unmutated(target, cpu_of(mutant)), "a suite that fails anyway catches nothing"
    request = RunRequest.from_environment(
        target,
        kernel=kernel,
        cpu=cpu_of(mutant),
        checks=(catcher(mutant),),
        pytest_args=("--exitfirst",),
    )
    try:
        result = run_as_step(request, OUT / mutant.stem)
    except KernelError as error:
        pytest.fail(f"a mutant that does not compile tests nothing: {error}")
    failure = next((test for test in result.tests if test.status == "fail"), None)
    note(mutant, failure.message.partition("\n")[0] if failure else "**survived**")
    assert failure, "it survived"
    assert not failure.did_not_boot
    if "\nEnds-in: a kernel fault\n" not in mutant.read_text():
        assert not failure.message.startswith("kernel fault"), "a crash is not its bug"
