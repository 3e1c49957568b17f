# SPDX-License-Identifier: GPL-2.0-only
"""With no steering, `explore` finds bugs that it was not told of, and blames no good kernel.

Each run's folder stays in results/explore/, with its log.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.core.paths import PROJECT_DATA
from harness.explore.runner import Runner
from harness.explore.scenario_file import read_scenario
from harness.explore.setting import CORE, setting_for
from harness.inputs.request import RunRequest
from harness.results.results_file import read_results
from harness.vm.prepare import build_request

OUT = Path("results/explore").resolve()
MUTANTS = Path(__file__).parent / "mutants"
# Diffs named TARGET.BUG.diff, each of which puts back a bug that Linux once had.
OLD_BUGS = PROJECT_DATA.parent / "shared/faults/kernel-bugs"
CLEAN_SECONDS = int(os.environ.get("PERFPROOF_EXPLORE_SECONDS", "3600"))
UNTOLD = "--no-steering", "--stop-at-first"
# Registers, chains, stacks, tasks, dropped samples, rings, counts, periods, records, PEBS and LBR.
SPREAD = (
    *("arm64/x18-reads-x17", "arm64/syscall-pc-off-one-in-ten", "arm64/compat-pc-missing"),
    *("arm64/kernel-half-always", "arm64/stack-dump-shifted", "arm64/tid-wrong-one-in-ten"),
    *("arm64/one-in-ten-dropped-on-cpu-1", "arm64/ring-wrap-slips", "arm64/read-after-exit-empty"),
    *("arm64/exit-is-its-own-parent", "x86-cet/period-too-long", "x86-cet/ssp-0-on-cpu-1"),
    *("x86-cet/nmi-loses-r9-one-in-ten", "x86-cet/pebs-one-in-ten-dropped"),
    *("x86-cet/large-pebs-keeps-first", "x86-cet/lbr-any-call-misses-indirect"),
)


def explore(name, target, seconds, *options):
    """The messages of its confirmed failures."""
    out = OUT / name
    out.mkdir(parents=True, exist_ok=True)
    argv = [sys.executable, "-m", "harness", "explore", target, f"--seconds={seconds}", *options]
    with (out / "explore.log").open("w") as log:
        done = subprocess.run([*argv, f"--out={out}"], stdout=log, stderr=log, check=False)
    assert done.returncode in (0, 1), (out / "explore.log").read_text()
    failures = [case for case in read_results(out).tests if case.status == "fail"]
    assert not any(case.did_not_boot for case in failures)
    assert bool(failures) == bool(done.returncode)
    return [case.message for case in failures]


@pytest.mark.parametrize(
    ("option", "symptom"),
    [
        ("--without=lbr-bpf-snapshot", "with a BPF snapshot|its branch stack of"),
        ("--no-fixes", "perf_reg_value|register ssp"),
    ],
    ids=["snapshot", "ssp"],
)
def test_a_topics_bug_is_found(request, option, symptom):
    found = explore(request.node.callspec.id, "x86-cet", 300, option, "--build=ordinary", *UNTOLD)
    assert re.search(symptom, "".join(found))


def test_two_thirds_of_the_mutants_are_found():
    missed = []
    for name in SPREAD:
        target, stem = name.split("/")
        patch = f"--patch={MUTANTS / name}.patch"
        if not explore(stem, target, 300, patch, "--build=ordinary", *UNTOLD):
            missed.append(name)
    assert len(missed) <= len(SPREAD) / 3, missed


@pytest.mark.parametrize("diff", sorted(OLD_BUGS.glob("*.diff")), ids=lambda diff: diff.stem)
def test_a_bug_that_linux_once_had_is_found_in_ten_minutes(diff):
    """What was found must be that bug, and so be gone without the diff."""
    target = diff.name.partition(".")[0]
    assert explore(diff.stem, target, 600, f"--patch={diff}", *UNTOLD)
    for case in (case for case in read_results(OUT / diff.stem).tests if case.status == "fail"):
        replay = f"--replay={OUT / diff.stem / case.files[0]}"
        assert explore(f"{diff.stem}-taken-out", target, 600, replay) == []


@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
def test_an_hour_on_the_fixed_kernel_gives_no_false_alarm(target):
    assert explore(f"fixed-{target}", target, CLEAN_SECONDS, "--fixed") == []
    assert [case.name for case in read_results(OUT / f"fixed-{target}").tests] == ["explore"]


@pytest.mark.parametrize("target", ["arm64", "x86-cet"])
def test_the_known_bugs_of_the_pinned_kernel_bring_no_blame(target):
    assert explore(f"pinned-{target}", target, max(1, CLEAN_SECONDS // 6)) == []


def test_the_suites_and_explore_together_run_the_core(tmp_path):
    """Of all lines of kernel/events/ on x86. Sapphire Rapids has the most kinds of PMU."""
    request, corpus = RunRequest("x86-cet", cpu="sapphire-rapids"), tmp_path / "corpus"
    argv = [sys.executable, "-m", "harness", "coverage", request.target, f"--cpu={request.cpu}"]
    subprocess.run([*argv, f"--out={tmp_path / 'suite'}"], check=True)
    ran, every = set(), set()
    for record in (tmp_path / "suite/lcov.info").read_text().split("end_of_record"):
        if path := re.search(rf"^SF:.*({CORE}.*)", record, re.M):
            counts = re.findall(r"^DA:(\d+),(\d+)", record, re.M)
            every |= {(path[1], int(line)) for line, _ in counts}
            ran |= {(path[1], int(line)) for line, count in counts if int(count)}
    options = f"--cpu={request.cpu}", "--build=ordinary", "--seed=1", f"--corpus={corpus}"
    explore("reach", request.target, 180, *options)
    setting = setting_for(request, build_request(request), tmp_path / "watch", steers=False)
    by_the_suites = len(ran)
    with Runner(setting, tmp_path / "console.log") as runner:
        for path in corpus.rglob("*.json"):
            ran |= {setting.lines[address] for address in runner.run(read_scenario(path)).reached}
    print(f"of {len(every)} lines, the suites ran {by_the_suites}, and both {len(ran & every)}")
    assert len(ran & every) >= 0.92 * len(every), sorted(every - ran)
