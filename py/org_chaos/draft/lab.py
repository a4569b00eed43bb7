"""Running what a draft needs, and no fault: a survey, a recorded run, or a control."""

import tomllib
from collections.abc import Callable
from typing import TypeVar

from org_chaos.core.draft import Draft, Offer, SeenTest
from org_chaos.core.errors import NoEvidence, NoPoint
from org_chaos.core.verdict import Inconclusive
from org_chaos.draft.watch import Watched, Watcher
from org_chaos.engine import environment
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.engine.engine import executor_of, starting_over
from org_chaos.engine.executor import Executor
from org_chaos.engine.vacuity import WRONG_STATES
from org_chaos.errors import NoteError
from org_chaos.faults.registry import FAULTS
from org_chaos.runner.pool import WorkerPool
from org_chaos.runner.worker import Worker
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.validate import standalone

E = TypeVar("E", bound=Executor)
R = TypeVar("R")


class Lab:
    """`tests` and `watch` raise `NoEvidence` if the command cannot be run."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._objections: dict[str, str] = {}  # By the TOML. Criteria often get the same draft.

    def tests(self, suite: Experiment) -> tuple[SeenTest, ...]:
        return self._ask(executor_of(suite), suite, lambda worker: worker.call(executor_of(suite).seen_tests))

    def watch(self, experiment: Experiment) -> Watched:
        return self._ask(Watcher, experiment, lambda worker: worker.call(Watcher.watch))

    def sifted(self, offer: Offer) -> Offer:
        """With only the drafts that pass their control."""
        found = Offer(remarks=offer.remarks)
        for draft in offer.drafts:
            found = found.plus(Offer((draft,)) if draft.control == "passed" else self.vetted(draft))
        return found

    def vetted(self, draft: Draft) -> Offer:
        """The draft if it passes its control, and else why it is not offered."""
        if draft.toml not in self._objections:
            try:
                experiment = standalone(tomllib.loads(draft.toml), CATALOGUE)
                self._ask(executor_of(experiment), experiment, lambda worker: _rehearse(worker, experiment))
                self._objections[draft.toml] = ""
            except (NoEvidence, NoteError) as error:
                self._objections[draft.toml] = f"a draft was dropped: {error}"
        objection = self._objections[draft.toml]
        return Offer(remarks=(objection,)) if objection else Offer((draft._replace(control="passed"),))

    def _ask(self, kind: type[E], experiment: Experiment, question: Callable[[Worker[E]], R]) -> R:
        def once(is_plain: bool) -> R:
            worker = self._pool.workers(1)[0]
            try:
                env = environment.scrubbed(experiment, worker.layout)
                return question(worker.install(kind, experiment, env, 0, is_plain))
            finally:
                if not worker.is_idle:
                    self._pool.dismiss()

        if isinstance(answer := starting_over(self._pool, once), Inconclusive):
            raise NoEvidence(answer.reason)
        return answer


def _rehearse(worker: Worker[Executor], experiment: Experiment) -> None:
    """Raises `NoEvidence` for all that can be known, before any trial, to keep the experiment from holding."""
    executor, pointless = executor_of(experiment), list[NoPoint]()
    kinds = [FAULTS[spec.kind](experiment, spec) for spec in experiment.faults]
    if not experiment.states_an_invariant and any(kind.needs_invariant for kind in kinds):
        raise NoEvidence("it states no invariant")
    for number, kind in enumerate(kinds):
        doubts = [kind.pinned_by("at")] if kind.at else worker.call(executor.turn_to, number)
        if doubt := next(iter(doubts), None) or worker.call(executor.control_failure):
            raise NoEvidence(doubt)
        try:
            worker.call(executor.sweep, number)
        except NoPoint as error:
            pointless.append(error)
    if pointless and (not experiment.is_gauntlet or len(pointless) == len(kinds)):
        raise pointless[0]
    if experiment.check and len(worker.call(executor.accepted_wrong_states) or ()) == len(WRONG_STATES):
        raise NoEvidence("its check cannot fail")
