"""What every checker is, and how a trial is taken past all of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from org_chaos.core.history import Phase, Result
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Baseline, Judgement, Trial, Unknown, Valid, Violation
from org_chaos.runner.workload import Workload
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.keys import Configured

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


class Calibration(NamedTuple):
    expected: object = None  # For `Baseline.expected`.
    doubt: str = ""  # Why the checker can show nothing in this experiment.
    gaps: tuple[str, ...] = ()  # What no trial can show, though the user may think so.


class Checker(Configured):
    """`read` looks at the live trial and puts what it finds into the history. `check` needs only the history."""

    after: ClassVar[tuple[Phase, ...]] = ("recover",)  # Of `run`, `recover` and `check`, even where one is left out.

    def __init__(self, experiment: Experiment, workload: Workload = Workload()) -> None:
        self.experiment, self.workload, self.settings = experiment, workload, experiment.invariants
        self._first_view: list[object] = []

    @property
    def applies(self) -> bool:
        """One with keys applies where a block has one of them."""
        return not self.keys or any(key.name in self.settings for key in self.keys)

    @property
    def promise(self) -> str:
        """The invariant in words, for the report."""
        return ""

    def calibrate(self, runner: Runner, control: Trial) -> Calibration:
        """Learn what to expect, once the control has passed. It may make further trials without a fault."""
        return Calibration()

    def repeat_control(self, runner: Runner) -> str:
        """Make a further control, up to the end of `recover`. The answer is a doubt, if that one fails."""
        trial = runner.run(self.workload, Plan())
        runner.recover()
        for event in trial.history.of(Result):
            if event.op.hung or event.op.status not in (trial.success if event.phase == "run" else (0,)):
                ending = "does not end" if event.op.hung else f"exits with {event.op.status}"
                last_words = runner.fixture.last_words(event.op.output)
                return f"the control passes only sometimes: `{event.phase}` {ending}{last_words}"
        return ""

    def repeat_setup(self, runner: Runner, before: object, view: Callable[[Runner], object]) -> str:
        """With services each trial has its own `setup`. The answer is a doubt, if `view` tells those apart."""
        if not runner.services:
            return ""
        self._first_view = self._first_view or [before]  # Two in the same second can agree on the time.
        self.workload.set_up(runner)
        return "" if self._first_view == [before] == [view(runner)] else self.no_one_before

    @property
    def no_one_before(self) -> str:
        return (
            f"`{self.keys[0].name}` has no one state before `run` to expect: with services, `setup` runs for each "
            "trial, and two of them differ; let it leave out times and made-up values"
        )

    def read(self, runner: Runner, baseline: Baseline, phase: Phase) -> None:
        pass

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        """The control is checked too, against a baseline that expects nothing yet."""
        raise NotImplementedError


def judge(runner: Runner, checkers: Sequence[Checker], baseline: Baseline) -> tuple[Judgement, Checker | None]:
    """Take the runner's trial through its remaining phases, as far as the first violation. Say whose that is."""
    trial = runner.trial
    judgement: Judgement = Valid()
    for phase, advance in (("run", None), ("recover", runner.recover), ("check", runner.check)):
        if advance:
            advance()
        for checker in checkers:
            if phase in checker.after:
                checker.read(runner, baseline, phase)
                if isinstance(found := checker.check(trial, baseline), Violation):
                    return found, checker
                judgement = found if isinstance(found, Unknown) else judgement
    return judgement, None
