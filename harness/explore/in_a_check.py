# SPDX-License-Identifier: GPL-2.0-only
"""Forced scenarios in a check."""

from collections.abc import Sequence

import msgspec

from harness.checks.mismatch import fail
from harness.core.errors import HostError, InputError, refusing
from harness.core.files import replace_file
from harness.explore.outcome import Failure, Outcome
from harness.explore.runner import Runner
from harness.explore.scenario import EventPlan, Scenario, Step, flaws
from harness.explore.scenario_file import write_scenario
from harness.explore.story import tell
from harness.guest.guest import Evidence
from harness.vm.forces import Fate
from harness.vm.rewinding import fault_in


class Forcing:
    """A guest whose runs repeat exactly, as the `forcing` fixture gives it."""

    def __init__(self, runner: Runner, evidence: Evidence) -> None:
        self._runner, self._evidence = runner, evidence

    def run(
        self,
        events: Sequence[EventPlan],
        steps: Sequence[Step],
        *,
        abi: str = "",
        branch_filter: Sequence[str] = (),
        shadow_stack: bool = False,
    ) -> int:
        """Take the steps, with all of `explore`'s judges. A place that is not reached is an error.

        Returns in how many runs all was forced at its very place, and was not put off.
        """
        __tracebackhide__ = True
        palette = self._runner.setting.palette
        scenario = Scenario(
            abi or next(iter(palette.abis)), (*events,), (*steps,), (*branch_filter,), shadow_stack
        )
        with refusing("the check's scenario", msgspec.ValidationError):
            scenario = msgspec.convert(msgspec.to_builtins(scenario), Scenario)
        if flaw := next(flaws(scenario), None):
            raise InputError(f"the check's scenario: {flaw}")
        if not palette.can_run(scenario):
            raise InputError("the check's ABI, sources or registers are not this target's")
        for event in events:
            is_identified = "IDENTIFIER" in event.fields and "sample_id_all" in event.flags
            if scenario.ring_mates_of(event)[1:] and not is_identified:
                raise InputError(f"{event.name} shares a ring: it needs IDENTIFIER, sample_id_all")
        runs, met, told = 0, 0, set()
        for outcome in self._runner.forcer.each(scenario, audits=True):
            for failure in outcome.failures:
                if failure.symptom not in told:
                    told.add(failure.symptom)
                    fail(self._report(failure, outcome), failure.rows)
            if not (outcome.failures or outcome.steps_judged):
                raise HostError(f"the check's scenario did not end\n{self._story(outcome)}")
            runs += outcome.was_forced or not scenario.forces
            met += all(fate == Fate.MET for fate in outcome.fates.values())
            self._evidence.judged_elsewhere += outcome.judged
        if not runs:
            places = " and ".join(f.place or "such a call" for f in scenario.forces.values())
            raise InputError(f"nothing is proved: the task never came to {places} in its step")
        return met

    def _report(self, failure: Failure, outcome: Outcome) -> str:
        assert outcome.aimed
        write_scenario(outcome.aimed, self._evidence.new_file("scenario.json"))
        if failure.console:
            replace_file(self._evidence.new_file("console.log"), failure.console)
        fault = fault_in(failure.console or b"", self._runner.setting.spec.debug_info)
        rest = (str(fault) if fault else failure.message).splitlines()[1:]
        return "\n".join([failure.headline, self._story(outcome), *rest])

    def _story(self, outcome: Outcome) -> str:
        assert outcome.aimed
        return "\n".join([*self._runner.forcer.tell(outcome), *tell(outcome.aimed)])
