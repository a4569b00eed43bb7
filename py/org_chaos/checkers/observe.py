"""The `observe` invariant: what a command prints of the state is as before `run`, or as after it.

With copies it is serializability: some order of them, one after another, must print the same.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, permutations
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.checkers.checker import Calibration, Checker
from org_chaos.checkers.commands import exit_of
from org_chaos.core.effects import (
    Damaged,
)
from org_chaos.core.history import KILLED, Phase, Result, Start
from org_chaos.core.plan import Plan
from org_chaos.core.state import has_content
from org_chaos.core.trial import Baseline, Judgement, Trial, Unknown, Valid, Violation
from org_chaos.runner.workload import Workload, serially
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.keys import COMMAND, Key
from org_chaos.words import clip, code, first_line

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


_ALL_ORDERS_UP_TO = 4  # Copies.
_MOST_RUNS = 2000  # Of a copy, in search of an order for one trial.
_LINES_SHOWN = 4


class Views(NamedTuple):
    before: bytes | None  # None if it fails then.
    after: bytes


class Recovered(NamedTuple):
    """What is printed after `recover`, if `run` is killed before it has done anything."""

    view: bytes | None = None  # None if one of them fails.
    is_harmless: bool = False  # `recover` has only added to what was there, and adds nothing the second time.


class Excuse(NamedTuple):
    """The search for another way to what a trial has printed, which no fault is to blame for."""

    is_found: bool
    is_complete: bool = True
    recovered: Recovered = Recovered()


class Observe(Checker):
    after = ("recover", "check")  # The search takes the runner, so it waits until the trial is over.
    command = Key("observe", COMMAND, "Prints the state that matters, which must end as before `run` or as after it.")

    def __init__(self, experiment: Experiment, workload: Workload = Workload()) -> None:
        super().__init__(experiment, workload)
        self._serial: dict[tuple[int, ...], bytes | None] = {}
        self._recovered: Recovered | None = None

    @property
    def promise(self) -> str:
        return f"{code(clip(first_line(self.command or ''), 100))} must print the old state or the new one"

    def calibrate(self, runner: Runner, control: Trial) -> Calibration:
        after = (control.history.last(Result, "observe") or Result()).stdout
        self.workload.set_up(runner)
        if (before := self._view(runner)) == after:
            return Calibration(doubt="`observe` shows nothing, because it prints the same before and after the control")
        if doubt := self.repeat_setup(runner, before, self._view) or self.repeat_control(runner):
            return Calibration(doubt=doubt)
        if self._view(runner) != after:
            advice = "let it leave out times and made-up names"
            return Calibration(
                doubt=f"`observe` has no one result to expect: two controls print different things; {advice}"
            )
        if runner.services and self._recovered and self._recovered != self._recover_alone(runner, before):
            return Calibration(doubt=self.no_one_before)
        if self._is_wiped(runner, views := Views(before, after)):
            return Calibration(
                doubt="`observe` shows nothing, because `recover` wipes out what `run` has done, even with no fault"
            )
        return Calibration(views)

    def read(self, runner: Runner, baseline: Baseline, phase: Phase) -> None:
        trial, views = runner.trial, baseline.expected(Views)
        if phase == "recover":
            self._view(runner)
        elif views and (seen := trial.history.last(Result, "observe")) and not _is_expected(trial, seen, views):
            excuse = self._in_turn(runner, trial, seen) if trial.copies else self._damage_alone(runner, trial, seen)
            if not excuse.is_found and self.experiment.recover and _may_be_untouched(trial):
                alone = self._recovered = self._recovered or self._recover_alone(runner, views.before)
                excuse = Excuse(alone.is_harmless and not seen.status and seen.stdout == alone.view, recovered=alone)
            trial.history.record(phase, excuse)

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        views, seen = baseline.expected(Views), trial.history.last(Result, "observe")
        if not seen or seen.hung:  # A hang has a checker of its own.
            return Valid()
        if baseline.trial is trial:
            return exit_of(trial, "observe", "state")
        if not views or not (excuse := trial.history.last(Excuse)) or excuse.is_found:
            return Valid()
        if not excuse.is_complete:
            return Unknown(
                "the order of the copies matters to `observe`, and there are too many to try each; use fewer"
            )
        if views.before is None and not excuse.recovered.is_harmless and _may_be_untouched(trial):
            return Unknown("`observe` fails before `run`, so it cannot tell an untouched state from a broken one")
        if seen.status:
            return exit_of(trial, "observe", "state")
        shown = {"now": seen.stdout, "before `run`": views.before, "after the control": views.after}
        if excuse.recovered.view != views.before:
            shown["after `recover` with no `run`"] = excuse.recovered.view
        printed = "\n".join(f"{when}: {_gist(view)}" for when, view in shown.items() if view is not None)
        return Violation("state", "`observe`", _summary(trial, seen, views), printed)

    def _view(self, runner: Runner) -> bytes | None:
        result = runner.ask("observe", self.command or "")
        return None if result.status else result.stdout

    def _recover_alone(self, runner: Runner, before: bytes | None) -> Recovered:
        self.workload.set_up(runner)
        for op in (Start(), Result(KILLED, signalled=True, killed=True)):
            runner.record(op)
        if (view := self._recover(runner)) is None:
            return Recovered()
        if before is None:  # Only the files can tell what was there.
            only_adds = not any(has_content(runner.fixture.before(path)) for path in runner.sandbox.disk.delta())
        else:
            only_adds = _keeps(before, view)
        return Recovered(view, only_adds and self._recover(runner) == view)

    def _recover(self, runner: Runner) -> bytes | None:
        runner.recover()
        result = runner.trial.history.last(Result, "recover")
        return self._view(runner) if result and not result.status else None

    def _is_wiped(self, runner: Runner, views: Views) -> bool:
        """Whether `recover` takes away what `run` left, and ends the same without `run`. Any trial would pass."""
        if not self.experiment.recover:
            return False
        runner.run(self.workload, Plan())
        if _keeps(self._view(runner) or b"", views.after):
            return False
        return self._recover_alone(runner, views.before).view == views.after

    def _damage_alone(self, runner: Runner, trial: Trial, seen: Result) -> Excuse:
        """A `run` that refuses a damaged file, and touches nothing, is not to blame for what that file shows."""
        if trial.succeeded or not (damage := dict(trial.effects(Damaged))):
            return Excuse(False)
        self.workload.set_up(runner)
        runner.sandbox.disk.impose(damage)
        return Excuse(runner.ask("observe", self.command or "")[:2] == seen[:2])

    def _in_turn(self, runner: Runner, trial: Trial, seen: Result) -> Excuse:
        """Among many copies, two opposite orders stand for all, if they agree."""
        if seen.status:
            return Excuse(False)
        by_size, runs = dict[int, set[bytes | None]](), 0
        for order in _orders(trial):
            if order not in self._serial:
                if (runs := runs + len(order)) > _MOST_RUNS:
                    return Excuse(False, is_complete=False)
                runner.run(self.workload, serially(order))
                runner.recover()
                self._serial[order] = self._view(runner)
            if self._serial[order] == seen.stdout:
                return Excuse(True)
            by_size.setdefault(len(order), set()).add(self._serial[order])
        return Excuse(False, len(trial.copies) <= _ALL_ORDERS_UP_TO or all(len(v) == 1 for v in by_size.values()))


def _keeps(earlier: bytes, later: bytes) -> bool:
    return Counter(earlier.splitlines()) <= Counter(later.splitlines())


def _may_be_untouched(trial: Trial) -> bool:
    return not trial.has_ever_succeeded and not trial.copies


def _is_expected(trial: Trial, seen: Result, views: Views) -> bool:
    is_as_before = seen.stdout == views.before and _may_be_untouched(trial)
    return not seen.status and (seen.stdout == views.after or is_as_before)


def _orders(trial: Trial) -> Iterator[tuple[int, ...]]:
    """Each has all the copies that succeeded, and some of those that failed."""
    done = tuple(number for number, copy in trial.copies.items() if copy.status in trial.success)
    failed = tuple(number for number in trial.copies if number not in done)
    for size in range(len(failed) + 1):
        if len(trial.copies) <= _ALL_ORDERS_UP_TO:
            yield from (order for counted in combinations(failed, size) for order in permutations(done + counted))
        else:
            yield tuple(sorted(done + failed[:size]))
            yield tuple(sorted(done + failed[::-1][:size], reverse=True))


def _summary(trial: Trial, seen: Result, views: Views) -> str:
    if trial.copies:
        return "`observe` prints what it does after no order of the copies, one after another"
    if seen.stdout == views.before:
        return "`run` succeeded, but `observe` prints what it did before"
    return "`observe` prints neither what it did before nor what it does after"


def _gist(view: bytes) -> str:
    lines = view.decode(errors="replace").splitlines()
    return " | ".join(lines[:_LINES_SHOWN]) + " | …" * (len(lines) > _LINES_SHOWN) or "nothing"
