# SPDX-License-Identifier: GPL-2.0-only
"""Exploring one kernel on one CPU, for `explore` and for `nightly`."""

import math
import secrets
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.core.errors import InputError, KernelLacks, PerfproofError
from harness.core.process import cores
from harness.core.progress import say, step
from harness.core.share import Share
from harness.core.text import printable
from harness.explore.builds import announce, baseline_of, build_names, kernel_of, prepare_build
from harness.explore.campaign import MOST_FINDINGS, Campaign
from harness.explore.cases import Cases
from harness.explore.harvest import Harvest
from harness.explore.lab import Build
from harness.explore.naming import with_their_bugs
from harness.explore.scenario import Scenario
from harness.explore.search.corpus import Corpus
from harness.explore.search.generate import Generator
from harness.explore.search.pairs import Pairs
from harness.explore.setting import CORE
from harness.explore.workers import Workers
from harness.inputs.choice import KernelChoice
from harness.inputs.request import RunRequest
from harness.inputs.targets import load_target
from harness.results.corpora import CORPUS
from harness.results.results_file import write_results
from harness.results.schema import (
    DID_NOT_BOOT,
    EXPLORE,
    CheckResult,
    RunResult,
    Status,
    exit_code_of,
    run_name,
)
from harness.vm.kernel_facts import symbols_of
from harness.vm.kernel_log import KernelFault

_REPLAYS = 20
_USUAL_SECONDS = 60
# The share of the guests' instructions that goes to runs with a force.
_FORCED, FORCED_IF_STEERED = 0.3, 0.55
_NOT_FOR_IT = "--replay: the scenario's ABI, sources or registers are not {}'s"

Keep = Callable[[list[CheckResult]], None]


@dataclass(frozen=True)
class Exploration:
    # It ends at the first of these limits. With neither, after a minute.
    seconds: float | None = None
    scenarios: int | None = None
    # For each CPU, the folder that is kept from one run to the next. They share the seconds.
    corpora: Mapping[str, Path | None] = field(default_factory=dict)
    # For a CPU that is to get less than the others, how much.
    weights: Mapping[str, float] = field(default_factory=dict)
    steers: bool = True
    forces: bool = True
    stops_at_first: bool = False
    names_bugs: bool = False
    # In place of any other scenario.
    replay: Scenario | None = None
    # As for --build and --baseline.
    build: str | None = None
    baseline: str | None = None


def first_kernel(request: RunRequest, how: Exploration) -> KernelChoice:
    """The one that results.json describes. Bad options are refused here, before any build."""
    names = build_names(request.kernel, how.build)
    if how.baseline:
        baseline_of(request.kernel, how.baseline)
    if how.replay and how.replay.abi not in (abi.name for abi in load_target(request.target).abis):
        raise InputError(_NOT_FOR_IT.format(request.target))
    return kernel_of(request.kernel, names[0])


def explore(request: RunRequest, how: Exploration, out: Path, keep: Keep) -> None:
    """KEEP gets all cases so far, at each finding and at the end, whatever ends it."""
    _Exploring(request, how, out, keep).run()


class _Exploring:
    def __init__(self, request: RunRequest, how: Exploration, out: Path, keep: Keep) -> None:
        self._request, self._how, self._out, self._keep = request, how, out, keep
        self._harvest, self._builds = Harvest(), dict[str, Build]()
        self._cases = Cases(request, self._builds, how.baseline, self._harvest, out)
        self._seed = secrets.randbits(32) if request.seed is None else request.seed
        self._most_findings = 1 if how.stops_at_first else MOST_FINDINGS
        self._summary: list[str] = []
        # Without the time that building takes.
        self._earlier_seconds, self._started = 0.0, time.monotonic()

    @property
    def _seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started

    def run(self) -> None:
        announce(self._request.kernel, build_names(self._request.kernel, self._how.build))
        try:
            for cpu, corpus in self._how.corpora.items():
                if len(self._harvest.failing) < self._most_findings:
                    with tempfile.TemporaryDirectory(prefix="perfproof-") as folder:
                        self._explore(builds := self._prepare(cpu, Path(folder)), corpus)
                        self._name_bugs(builds, Path(folder))
        except KernelFault as fault:
            build = self._builds[fault.__notes__[-1]]
            message = f"{DID_NOT_BOOT}: {fault}\nThat is the {build.kind} build."
            self._keep_with(
                CheckResult(EXPLORE, "fail", 0, message, stage="boot", cpu=build.own.cpu)
            )
            return
        except BaseException:
            if self._harvest.scenarios:
                self._keep_all()
            raise
        self._keep_all()
        say("\n".join([self._totals(), *self._summary]))

    def _prepare(self, cpu: str, folder: Path) -> list[Build]:
        request, how, seconds = replace(self._request, cpu=cpu), self._how, self._seconds
        baseline = baseline_of(request.kernel, how.baseline) if how.baseline else None
        steers = how.steers and not how.replay
        # A change shows on either build, and the first is the quicker.
        builds = [
            prepare_build(request, name, None if number else baseline, folder, steers=steers)
            for number, name in enumerate(build_names(request.kernel, how.build))
        ]
        if how.replay and not builds[0].own.palette.can_run(how.replay):
            raise InputError(_NOT_FOR_IT.format(request.target))
        self._builds |= {build.name: build for build in builds}
        self._earlier_seconds, self._started = seconds, time.monotonic()
        return builds

    def _explore(self, builds: Sequence[Build], folder: Path | None) -> None:
        how, cpu = self._how, builds[0].own.cpu
        count = 1 if how.replay else self._request.jobs or cores()
        with Workers(builds, count, self._out) as workers:
            campaign = Campaign(workers, self._harvest, self._on_finding, shrinks=not how.replay)
            if how.replay:
                campaign.replay(how.replay, _REPLAYS)
                if self._harvest.has_come_to_a_place is False and not self._harvest.findings:
                    raise InputError("nothing is proved: no task came to the place of its force")
                return
            seed = self._seed + [*how.corpora].index(cpu)
            corpus = Corpus(Generator(builds[0].own.palette, seed), folder)
            seconds = how.seconds or (math.inf if how.scenarios else _USUAL_SECONDS)
            title = f"explore {run_name(self._request.target, cpu)} with --seed {seed}"
            with step(title, 1) as advance:
                weights = {name: how.weights.get(name, 1) for name in how.corpora}
                share = seconds * weights[cpu] / sum(weights.values())
                forced = (FORCED_IF_STEERED if builds[0].own.goals else _FORCED) * how.forces
                campaign.explore(corpus, share, how.scenarios, self._most_findings, advance, forced)
        prefix = f"{cpu}: " * (len(how.corpora) > 1)
        self._summary += (prefix + line for line in self._reach(builds, corpus.pairs))

    def _name_bugs(self, builds: Sequence[Build], folder: Path) -> None:
        findings = self._harvest.findings
        for build in builds if self._how.names_bugs else ():
            request = replace(self._request, cpu=build.own.cpu)
            for case, finding in with_their_bugs(request, build, findings, folder):
                findings[case] = finding
                self._on_finding(case)

    def _keep_with(self, whole: CheckResult) -> None:
        self._keep([whole, *map(self._cases.of_finding, self._harvest.findings)])

    def _keep_all(self) -> None:
        self._keep_with(self._cases.of_the_whole(self._seconds))

    def _on_finding(self, name: str) -> None:
        self._cases.write_files(name)
        self._keep_all()
        failure = (finding := self._harvest.findings[name]).failure
        if failure.excuse:
            what = f"known: {failure.excuse.reason if failure.excuse.bug else failure.headline}"
        else:
            what = f"{'confirmed' if finding.is_confirmed else 'seen once'}: {failure.headline}"
        say(printable(f"{self._seconds:.0f} s, {what}"))

    def _totals(self) -> str:
        harvest = self._harvest
        total = harvest.scenarios.total()
        return (
            f"{total:,} scenarios ({total / self._seconds:.1f} a second;"
            f" {harvest.throttled:,} were throttled), {harvest.steps_judged:,} steps"
            f" and {harvest.judged:,} samples judged"
        )

    def _reach(self, builds: Sequence[Build], pairs: Pairs) -> Iterator[str]:
        harvest = self._harvest
        yield f"{pairs.tried / pairs.total:.0%} of the {pairs.total:,} pairs of features were tried"
        for build in builds:
            said = f"The {build.kind} build had {harvest.scenarios[build.name]:,} of the scenarios"
            if lines := build.own.core_lines:
                share = len(lines & harvest.lines[build.name]) / len(lines)
                said += f", which ran {share:.0%} of {CORE}"
            yield said
        if goals := builds[0].own.goals:
            ran = harvest.goals[builds[0].name]
            yield f"{len(ran)} of the {len(goals)} places in the changed lines ran"
        yield from _forced_places(harvest, builds)


def _forced_places(harvest: Harvest, builds: Sequence[Build]) -> Iterator[str]:
    def counted(whats: Iterable[str]) -> str:
        return ", ".join(f"{what} at {count:,}" for what, count in sorted(Counter(whats).items()))

    places = [place for build in builds for place in harvest.places[build.name]]
    if not places:
        return
    yield f"{harvest.forced_runs:,} more runs forced a place: {counted(p[0] for p in places)}"
    changed = {
        symbols_of(build.own.artifacts).describe(address).partition("+")[0]
        for build in builds
        for address in build.own.goals
    }
    for function in sorted(changed):
        yield f"  in {function}: {counted(p[0] for p in places if p[1] == function) or 'none'}"


def explored_cpus(request: RunRequest) -> dict[str, Share]:
    """Of a night's run. One for which no CPU was chosen explores each of the target's."""
    is_chosen = request.cpu != "default" or request.spares_checks
    return request.share.among([request.cpu] if is_chosen else load_target(request.target).cpus)


def add_exploring(
    result: RunResult, request: RunRequest, seconds: float, build: str | None, home: Path, out: Path
) -> None:
    """To a suite's finished run. HOME has the corpora of earlier nights, and gets the new ones."""
    if not seconds or (result.exit_code and not result.counts()["pass"]):
        return
    of_the_suite, exit_code = result.tests, result.exit_code

    def keep(cases: list[CheckResult]) -> None:
        result.tests = [*of_the_suite, *cases]
        result.exit_code = exit_code or exit_code_of(cases)
        write_results(result, out)

    weights = {cpu: share.size for cpu, share in explored_cpus(request).items()}
    corpora = {cpu: home / CORPUS / run_name(request.target, cpu) for cpu in weights}
    how = Exploration(seconds * request.share.size, corpora=corpora, weights=weights, build=build)
    try:
        explore(request, how, out, keep)
    except PerfproofError as error:
        status: Status = "skip" if isinstance(error, KernelLacks) else "error"
        findings = result.tests[len(of_the_suite) + 1 :]
        keep([CheckResult(EXPLORE, status, message=str(error)), *findings])
