# SPDX-License-Identifier: GPL-2.0-only
"""The plugin's work for one target: guests for checks, and a verdict on each."""

import functools
import os
import re
from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from harness.build.artifacts import Artifacts, build_target
from harness.core.errors import InputError, PerfproofError
from harness.core.paths import PROJECT_DATA
from harness.core.process import command_line
from harness.core.results import CheckResult
from harness.core.store import digest
from harness.guest.boot import boot_spec
from harness.guest.collector import Collector, new_results_folder
from harness.guest.guest import Evidence, Guest
from harness.guest.hardware import NEEDS_QEMU, Hardware
from harness.guest.jobs import join_job
from harness.guest.needs import unmet_need
from harness.guest.pool import GuestPool
from harness.guest.verdict import KnownBug, Verdict, judge
from harness.guest.witness import Witness, Witnessed
from harness.guest.workers import Controller, Worker
from harness.inputs.choice import KernelChoice
from harness.inputs.targets import load_target
from harness.report.terminal import printable
from harness.samples.selection import TooFewSamples
from harness.vm.openssh import Destination
from harness.vm.remote import RemoteMachine

SUITE_SETTINGS = PROJECT_DATA / "tests/kernel/pytest.ini"
# Set by a caller in the same process that has already built the target.
PREBUILT = pytest.StashKey[Artifacts]()
# For that caller: why the session could not start.
REFUSAL = pytest.StashKey[PerfproofError]()
_GUESTS = pytest.StashKey[list[Guest]]()
_EVIDENCE = pytest.StashKey[Evidence]()
_SECOND_EFFORT = 6


def start_session(config: pytest.Config) -> None:
    option = config.option
    if job := join_job(config):
        session = Session(*job, guests=option.perfproof_guests)
        config.pluginmanager.register(session, "perfproof-session")
        return
    choice = KernelChoice(
        kernel=option.perfproof_kernel,
        rev=option.perfproof_rev,
        patches=tuple(option.perfproof_patch),
        with_topics=tuple(option.perfproof_with),
        without=tuple(option.perfproof_without),
        no_fixes=option.perfproof_no_fixes,
        mailed=option.perfproof_mailed,
        kconfigs=tuple(option.perfproof_kconfig),
    )
    try:
        hardware = _chosen_hardware(config)
        artifacts = config.stash.get(PREBUILT, None) or build_target(
            load_target(option.perfproof_target), choice
        )
        _register_plugins(config, artifacts, hardware)
    except PerfproofError as error:
        config.stash[REFUSAL] = error
        reason = "no check was run" if PREBUILT in config.stash else printable(str(error))
        pytest.exit(reason, error.exit_code)


def _chosen_hardware(config: pytest.Config) -> Hardware | None:
    option = config.option
    if option.perfproof_ssh is None:
        return None
    if getattr(option, "tx", None):
        raise InputError("--ssh runs one check at a time, so it cannot be used with xdist")
    destination = Destination(option.perfproof_ssh, option.perfproof_ssh_config)
    return Hardware(destination, option.perfproof_may_crash)


def _register_plugins(
    config: pytest.Config, artifacts: Artifacts, hardware: Hardware | None
) -> None:
    register, guests = config.pluginmanager.register, config.option.perfproof_guests
    if hasattr(config, "workerinput"):
        register(worker := Worker(config, artifacts))
        session = Session(artifacts, worker.out, f"console-{worker.name}", guests=guests)
        register(session, "perfproof-session")
        return
    out = (config.option.perfproof_out or new_results_folder(artifacts.target.name)).resolve()
    out.mkdir(parents=True, exist_ok=True)
    session, inputs = Session(artifacts, out, "console", hardware, guests), artifacts.identity()
    register(session, "perfproof-session")
    if hardware and not config.option.collectonly:
        # Now, so that a machine that cannot be used is one error, and not one for each check.
        machine = session.pool.shared("default", Evidence(out)).machine
        assert isinstance(machine, RemoteMachine)
        inputs["machine"] = {"ssh": hardware.destination.name, "uname": machine.uname}
    register(Collector(inputs, out), "perfproof-collector")
    if config.pluginmanager.hasplugin("xdist"):
        register(Controller(artifacts, out))


class Session:
    def __init__(
        self,
        artifacts: Artifacts,
        out: Path,
        console: str,
        hardware: Hardware | None = None,
        guests: str = "shared",
    ) -> None:
        self.artifacts = artifacts
        self.out = out
        self.hardware = hardware
        self.pool = GuestPool(artifacts, out / console, hardware, restore=guests == "restored")
        self._shares_guests = guests == "shared"
        self._folder_names: Counter[str] = Counter()
        self._unmet_need = functools.cache(functools.partial(unmet_need, artifacts))

    def shared_guest(self, item: pytest.Item) -> Guest:
        marker = item.get_closest_marker("cpu")
        guest = self.pool.shared(marker.args[0] if marker else "default", item.stash[_EVIDENCE])
        item.stash[_GUESTS].append(guest)
        return guest

    def witnessed_guest(self, item: pytest.Item, witness: Witness) -> Witnessed:
        if self.hardware:
            pytest.skip(NEEDS_QEMU)
        guest = self.pool.shared("witnessed", item.stash[_EVIDENCE], witness.boot_spec())
        item.stash[_GUESTS].append(guest)
        return Witnessed(witness, guest)

    def private_guest(
        self, item: pytest.Item, cpu: str = "default", arguments: Sequence[str] = (), **changes: Any
    ) -> Guest:
        if self.hardware:
            pytest.skip(NEEDS_QEMU)
        spec = replace(boot_spec(self.artifacts, cpu, arguments), **changes)
        guest = self.pool.private(spec, item.stash[_EVIDENCE])
        item.stash[_GUESTS].append(guest)
        return guest

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        self._folder_names.update(map(_folder_name, items))
        if wanted := set(config.option.perfproof_check):
            names = {item: {item.name, item.name.partition("[")[0]} for item in items}
            if unknown := wanted.difference(*names.values()):
                raise pytest.UsageError(f"there is no check {', '.join(sorted(unknown))}")
            items[:] = [item for item in items if names[item] & wanted]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        item.stash[_GUESTS] = []
        name = _folder_name(item)
        if self._folder_names[name] > 1:
            name += f"-{digest([str(item.path), item.nodeid])[:8]}"
        item.stash[_EVIDENCE] = Evidence(self.out / "checks" / name)
        if self.hardware and (reason := self.hardware.reason_to_skip(item)):
            pytest.skip(reason)
        # The pinned kernel has every feature, so there a missing one must fail, not skip.
        if self.artifacts.choice.kernel:
            for marker in item.iter_markers("needs"):
                if reason := self._unmet_need(**marker.kwargs):
                    pytest.skip(reason)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        """On a busy host, timers fire late. Record for longer, but never accept fewer samples."""
        __tracebackhide__ = True
        evidence = pyfuncitem.stash[_EVIDENCE]
        try:
            return (yield)
        except TooFewSamples:
            if evidence.effort > 1:
                raise
        evidence.effort = _SECOND_EFFORT
        pyfuncitem.runtest()
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        try:
            yield
        except (AssertionError, pytest.fail.Exception, pytest.skip.Exception):
            # A fault explains a wrong value better than the value does.
            self._read_kernel_logs(item)
            raise
        self._read_kernel_logs(item)
        evidence = item.stash[_EVIDENCE]
        if evidence.recordings and not evidence.samples_judged:
            raise AssertionError("the check recorded samples and judged none of them")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if (call.when != "call" and error is None) or not _is_check(item):
            return report
        choice = self.artifacts.choice
        verdict = judge(
            error,
            self._known_bug(item),
            may_skip=bool(choice.kernel or self.hardware),
            may_be_fixed=bool(choice.kernel or choice.patches or self.hardware),
        )
        evidence = item.stash[_EVIDENCE]
        result = CheckResult(
            name=item.name,
            status=verdict.status,
            samples=evidence.samples_judged,
            message=verdict.message,
            seconds=round(call.duration, 3),
            rows=getattr(error, "rows", []),
            files=[os.path.relpath(path, self.out) for path in evidence.files],
            repeat=self._repeat_command(item),
        )
        _restate(report, verdict, result, error)
        return report

    def pytest_runtest_logfinish(self) -> None:
        if not self._shares_guests:
            self.pool.close()

    def pytest_unconfigure(self) -> None:
        self.pool.close()

    def _read_kernel_logs(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        for guest in item.stash[_GUESTS]:
            if not guest.abandoned:
                guest.machine.read_kernel_log()

    def _known_bug(self, item: pytest.Item) -> KnownBug | None:
        expected = self.artifacts.variant.expected_failures
        if symptom := expected.get(item.name) or expected.get(item.name.partition("[")[0]):
            return KnownBug(symptom, "a known limit of the mailed text")
        marker = item.get_closest_marker("known_bug")
        return KnownBug(*marker.args, **marker.kwargs) if marker else None

    def _repeat_command(self, item: pytest.Item) -> str:
        target, options = self.artifacts.target, self.artifacts.choice.arguments()
        options += self.hardware.arguments() if self.hardware else []
        in_suite = any(item.path.is_relative_to(folder) for folder in target.suite)
        selection = ["--check", item.name] if in_suite else ["--", f"{item.path}::{item.name}"]
        return command_line(["perfproof", "test", target.name, *options, *selection])


def _folder_name(item: pytest.Item) -> str:
    return re.sub(r"[^\w.-]+", "_", item.name)[:200].strip("_")


def _is_check(item: pytest.Item) -> bool:
    """In another project, a test that uses no guest is none of our business."""
    wants_guest = {"guest", "boot", "witness"} & set(getattr(item, "fixturenames", ()))
    return bool(item.config.inipath == SUITE_SETTINGS or wants_guest or item.stash.get(_GUESTS, []))


def _restate(
    report: pytest.TestReport, verdict: Verdict, result: CheckResult, error: BaseException | None
) -> None:
    """Make pytest's report say the same, in a form that crosses to xdist's controller."""
    if verdict.status == "xfail":
        report.outcome, report.wasxfail = "skipped", verdict.message.partition("\n")[0]
    elif verdict.fails_run:
        report.outcome = "failed"
        # A traceback helps only with a fault in the check or the harness itself.
        if verdict.status != "error" or isinstance(error, PerfproofError):
            report.longrepr = printable(f"{verdict.message}\nRepeat with: {result.repeat}")
    vars(report)["perfproof"] = {**result.as_json(), "fails_run": verdict.fails_run}
