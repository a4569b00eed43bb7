"""`linearizable`: clients must be told what a single copy of the value would have told them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from org_chaos.checkers.checker import Checker
from org_chaos.checkers.commands import exit_of
from org_chaos.core.effects import Injected
from org_chaos.core.register import Operation, Witness, last_reads, reads_back
from org_chaos.core.trial import Baseline, Judgement, Trial, Unknown, Valid, Violation
from org_chaos.spec.clients import LINEARIZABLE

if TYPE_CHECKING:
    from org_chaos.core.history import Phase
    from org_chaos.runner.runner import Runner


class Linearizable(Checker):
    after = ("run",)
    commands = LINEARIZABLE

    @property
    def promise(self) -> str:
        return (
            "all reads and writes must fit one copy of the value, each at one instant between its call and its return"
        )

    def read(self, runner: Runner, baseline: Baseline, phase: Phase) -> None:
        """The control only shows that the commands work. What is wrong in it is a fracture, for a round to find."""
        from org_chaos.checkers import linearizability  # Few experiments need the search.

        calls = runner.trial.history.of(Operation)
        try:
            if baseline.trial is not runner.trial and not linearizability.is_linearizable(calls):
                faults = [event.invoked for event in runner.trial.history.of(Injected)]
                runner.record(Witness(tuple(call.invoked for call in linearizability.witness(calls, faults))))
        except linearizability.SearchLimit:
            limit = f"the limit of {linearizability.MAX_STATES:,} states"
            runner.record(Unknown(f"the search for an order of the operations passed {limit}; use fewer `clients`"))

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        if trial.history.count(Witness):
            return Violation("history", "history", "no single copy of the value could have given these answers")
        if not reads_back(trial.history):
            return Unknown("no written value was ever read, so the history shows nothing")
        if not (reads := last_reads(trial.history)):  # The round was cut short.
            return exit_of(trial, "recover", "recover")
        if not any(read.is_sure for read in reads):
            ending = next((read.printed for read in reversed(reads) if read.printed), "never ends")
            return Unknown(f"nothing shows what the last fault has left, because from then on `read` {ending}")
        return trial.history.last(Unknown) or Valid()
