"""The invariants that are a matter of how commands and services end."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from org_chaos.checkers.checker import Checker
from org_chaos.core.history import Outage, Phase, Result
from org_chaos.core.trial import Baseline, Harm, Judgement, Trial, Valid, Violation
from org_chaos.words import clip, code, duration, first_line

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class NoHang(Checker):
    after = ("run", "recover", "check")

    @property
    def promise(self) -> str:
        return f"no command may take more than {duration(limit)}" if (limit := self.experiment.timeout) else ""

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        for event in trial.history.of(Result):
            if event.op.hung:
                name, output = f"`{event.phase}`", (trial.run if event.phase == "run" else event.op).output
                return Violation("hang", name, f"{name} has not ended after {duration(event.op.hung_after)}", output)
        return Valid()


class RunSucceeds(Checker):
    """For a trial in which `run` has no excuse: the control, and what some workloads bring."""

    after = ("run",)

    def read(self, runner: Runner, baseline: Baseline, phase: Phase) -> None:
        if (death := runner.services.dead()) and not runner.trial.run.hung:
            runner.record(death)

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        for own in trial.copies.values() or [trial.run]:
            if own.status not in trial.success and not trial.run.hung:
                return Violation("failure", "`run`", f"`run` exits with {own.status}", own.output)
        death = trial.history.last(Outage, "run")
        return Violation("failure", "service", death.summary, death.log) if death else Valid()


class ServicesRestart(Checker):
    after: ClassVar[tuple[Phase, ...]] = ("run", "recover")

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        if not (outage := trial.history.last(Outage)):
            return Valid()
        harm: Harm = "hang" if outage.is_hang else "restart"
        return Violation(harm, "service", f"started again, {outage.summary}", outage.log)


class ServicesStay(ServicesRestart):
    after = ("check",)

    def read(self, runner: Runner, baseline: Baseline, phase: Phase) -> None:
        if outage := runner.services.relapse():
            runner.record(outage, phase)


class RecoverSucceeds(Checker):
    @property
    def promise(self) -> str:
        return (
            f"{code(clip(first_line(command), 100))} must then succeed" if (command := self.experiment.recover) else ""
        )

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        return exit_of(trial, "recover", "recover")


class CheckPasses(Checker):
    after = ("check",)

    @property
    def promise(self) -> str:
        return f"the check {code(clip(first_line(check), 100))} must pass" if (check := self.experiment.check) else ""

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        return exit_of(trial, "check", "state")


def exit_of(trial: Trial, phase: Phase, harm: Harm) -> Judgement:
    """The latest run of that command must have succeeded."""
    if (result := trial.history.last(Result, phase)) and result.status:
        return Violation(harm, f"`{phase}`", f"`{phase}` exits with {result.status}", result.output)
    return Valid()
