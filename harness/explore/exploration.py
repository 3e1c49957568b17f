# SPDX-License-Identifier: GPL-2.0-only
"""Exploring one kernel on one CPU, for `explore` and for `nightly`."""

import secrets
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.build.artifacts import Artifacts
from harness.core.errors import InputError, KernelLacks, PerfproofError
from harness.core.process import cores
from harness.core.progress import say, step
from harness.core.store import Store
from harness.core.text import printable
from harness.explore.campaign import MOST_FINDINGS, Campaign, Harvest
from harness.explore.cases import Cases
from harness.explore.corpus import Corpus
from harness.explore.generate import Generator
from harness.explore.scenario import Scenario
from harness.explore.setting import changed_addresses, palette_of, setting_for
from harness.explore.workers import Workers
from harness.inputs.request import RunRequest
from harness.results.results_file import write_results
from harness.results.schema import (
    DID_NOT_BOOT,
    EXPLORE,
    CheckResult,
    RunResult,
    Status,
    exit_code_of,
)
from harness.vm.kernel_log import KernelFault
from harness.vm.prepare import build_request
from harness.witness.reference import Reference

# A failure may depend on where a sample happens to land.
_REPLAYS = 20


@dataclass(frozen=True)
class Exploration:
    seconds: float = 60
    # Kept from one run to the next.
    corpus: Path | None = None
    steers: bool = True
    stops_at_first: bool = False
    # In place of any other scenario.
    replay: Scenario | None = None


def explore(
    request: RunRequest,
    artifacts: Artifacts,
    how: Exploration,
    out: Path,
    keep: Callable[[list[CheckResult]], None],
) -> None:
    """KEEP gets all cases so far, at each finding and at the end, whatever ends it."""
    harvest, reference = Harvest(), Reference(artifacts, request.cpu)
    cases = Cases(request, artifacts, harvest, out)
    seed = secrets.randbits(32) if request.seed is None else request.seed
    generator = Generator(palette_of(request, artifacts, reference), seed)
    if how.replay and not generator.can_run(how.replay):
        raise InputError(f"--replay: the scenario's ABI or registers are not {request.target}'s")
    goals = changed_addresses(request, artifacts) if how.steers and not how.replay else set()
    corpus, started = Corpus(generator, goals, how.corpus), time.monotonic()

    def keep_all() -> None:
        whole = cases.of_the_whole(time.monotonic() - started)
        keep([whole, *map(cases.of_finding, harvest.findings)])

    def on_finding(name: str) -> None:
        cases.write_files(name)
        keep_all()
        failure = (finding := harvest.findings[name]).failure
        state = "known" if failure.excuse else "confirmed" if finding.is_confirmed else "seen once"
        what = failure.excuse.reason if failure.excuse else failure.headline
        say(printable(f"{time.monotonic() - started:.0f} s, {state}: {what}"))

    count = 1 if how.replay else request.jobs or cores()
    try:
        with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
            setting = setting_for(request, artifacts, reference, goals, Path(folder))
            started = time.monotonic()
            with Workers(setting, count, out) as workers:
                abi = None if how.replay else artifacts.target.abi.name
                campaign = Campaign(workers, harvest, on_finding, abi)
                if how.replay:
                    campaign.replay(how.replay, _REPLAYS)
                else:
                    most = 1 if how.stops_at_first else MOST_FINDINGS
                    with step(f"explore with --seed {seed}", how.seconds) as advance:
                        campaign.explore(corpus, how.seconds, most, advance)
    except KernelFault as fault:
        boot = CheckResult(EXPLORE, "fail", message=f"{DID_NOT_BOOT}: {fault}", stage="boot")
        keep([boot, *map(cases.of_finding, harvest.findings)])
        return
    except BaseException:
        if harvest.scenarios:
            keep_all()
        raise
    keep_all()
    seconds = time.monotonic() - started
    say(
        f"{harvest.scenarios:,} scenarios ({harvest.scenarios / seconds:.1f} a second;"
        f" {harvest.throttled:,} were throttled, {harvest.overdue:,} were slow),"
        f" {harvest.judged:,} samples judged ({harvest.judged / seconds:,.0f} a second)"
    )
    if goals:
        say(f"{len(corpus.goals_reached)} of the {len(goals)} places in the changed lines ran")


def add_exploring(result: RunResult, request: RunRequest, seconds: float, out: Path) -> None:
    """To a suite's finished run, with the corpus that the cache has from earlier nights."""
    if not (seconds and result.counts()["pass"]):
        return
    of_the_suite, exit_code = result.tests, result.exit_code

    def keep(cases: list[CheckResult]) -> None:
        result.tests = [*of_the_suite, *cases]
        result.exit_code = exit_code or exit_code_of(cases)
        write_results(result, out)

    how = Exploration(seconds, Store().root / "corpus" / result.name)
    try:
        explore(request, build_request(request), how, out, keep)
    except PerfproofError as error:
        status: Status = "skip" if isinstance(error, KernelLacks) else "error"
        findings = result.tests[len(of_the_suite) + 1 :]
        keep([CheckResult(EXPLORE, status, message=str(error)), *findings])
