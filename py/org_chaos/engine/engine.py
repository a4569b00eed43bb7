"""One experiment from start to verdict. The trials themselves happen in the workers' executors.

The search is breadth-first in the number of faults: all trials with one, then all with two that go on from a trial
that passed. So a fracture is first seen with the fewest faults that show it, and a state is explored where it is
first reached, which is where the most faults can still follow.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple, TypeVar

from org_chaos.checkers.shell_lines import unheeded
from org_chaos.core.cases import Allowance, Case, Sweep
from org_chaos.core.errors import (
    NeedsCopy,
    NeedsPlainRuns,
    NoEvidence,
    NoPoint,
    OutOfTime,
    StartOver,
    Unsupported,
)
from org_chaos.core.verdict import Coverage, Evidence, Fractured, Held, Inconclusive, Verdict
from org_chaos.engine import environment
from org_chaos.engine.executor import Executor
from org_chaos.engine.finding import Finding
from org_chaos.engine.fractures import Fractures
from org_chaos.engine.options import Budget, Options
from org_chaos.engine.search import Results, Search
from org_chaos.engine.suspects import Suspects
from org_chaos.engine.vacuity import WRONG_STATES
from org_chaos.engine.wave import LEAST_TRIALS, MAX_DEEPER, MAX_HANGS, Wave
from org_chaos.faults.registry import FAULTS
from org_chaos.fs.folders import copy_tree
from org_chaos.runner.pool import WorkerPool
from org_chaos.runner.spread import spread
from org_chaos.runner.worker import Worker
from org_chaos.sandbox import shadows
from org_chaos.spec.experiment import Experiment
from org_chaos.words import clip, count, listing

_CASES_PER_WORKER = 2
_MOST_COPIES = 20

R = TypeVar("R")


def explore(pool: WorkerPool, experiment: Experiment, options: Options) -> Verdict:
    return starting_over(pool, lambda is_plain: Engine(pool, experiment, options, is_plain).verdict())


def starting_over(pool: WorkerPool, attempt: Callable[[bool], R]) -> R | Inconclusive:
    """The attempt starts over whenever the way in which its trials are made turns out to matter."""
    is_plain, needs = False, set[tuple[str, ...]]()
    while True:
        try:
            return attempt(is_plain)
        except NeedsPlainRuns:
            is_plain = True
            pool.dismiss()
        except NeedsCopy as need:
            if need.args in needs or len(needs) >= _MOST_COPIES:
                return Inconclusive(f"commands keep changing what is only lent, such as {need}", Evidence())
            needs.add(need.args)
            try:
                pool.copy_in(*need.args)
            except NoEvidence as error:
                return Inconclusive(str(error), Evidence())


def executor_of(experiment: Experiment) -> type[Executor]:
    if not experiment.is_suite:
        return Executor
    from org_chaos.engine.suite import SuiteExecutor  # Its parsers are of no use to other experiments.

    return SuiteExecutor


class Stage(NamedTuple):
    """By their places in the experiment: a fault, and the one whose work and control it takes."""

    base: int
    fault: int


class Engine:
    _lead: Worker[Executor]
    _suspects: Suspects  # Of the current stage.

    def __init__(self, pool: WorkerPool, experiment: Experiment, options: Options, is_plain: bool) -> None:
        self._pool, self._experiment, self._options, self._is_plain = pool, experiment, options, is_plain
        self._kinds = [FAULTS[spec.kind](experiment, spec) for spec in experiment.faults]
        self._executor = executor_of(experiment)
        self._evidence = Evidence()
        self._doubts: list[NoEvidence] = []
        self._pointless: dict[int, NoPoint] = {}
        self._fractures = Fractures(experiment, options.name)
        self._installed: dict[Worker[object], Worker[Executor]] = {}
        self._has_tried_check = not experiment.check or experiment.trust_check
        self._states: set[tuple[Stage, bytes]] = set()  # That each fault has led to.
        self._deeper: dict[Stage, Sweep] = {}  # What each fault can add to the trials that have passed.
        self._is_too_deep = False
        self._budget: Budget | None = None  # Of the current stage.
        self._idle: Mapping[str, str] | None = None  # The invariants that no trial so far has put to the test.

    def verdict(self) -> Verdict:
        experiment = self._experiment
        firsts = [0] if experiment.is_sequence else range(len(self._kinds))
        for number in firsts:
            self._guarded(Stage(number, number), None, len(firsts) * experiment.depth - number)
        for depth in range(2, experiment.depth + 1):
            sweeps, self._deeper = self._deeper, {}
            if experiment.has_clients:  # Each of its rounds has held that many faults at once.
                break
            if not sweeps and not self._fractures and not self._is_too_deep:
                self._gap(f"{depth} faults in one trial, as none has a point after {depth - 1} of them")
                break
            for place, (stage, sweep) in enumerate(sorted(sweeps.items())):
                self._guarded(stage, sweep, len(sweeps) * (experiment.depth - depth + 1) - place)
        if not experiment.is_gauntlet or not self._evidence.trials:
            self._doubts += list(self._pointless.values())[: 1 if experiment.is_gauntlet else None]
        if not experiment.states_an_invariant and any(kind.needs_invariant for kind in self._kinds):
            self._doubt("the experiment states no invariant, so surviving it shows little; add `check` or `atomic`")
        self._report_idle()
        if lines := unheeded(experiment.check or ""):
            quoted = listing(f'"{clip(line, 60)}"' for line in lines)
            warning = (
                f"only the last command of `check` decides, so a failure of {quoted} goes unnoticed; "
                "begin with `set -e`, or end each test with `|| exit 1`"
            )
            self._evidence += Evidence(warnings=(self._fractures.redacted(warning),))
        if experiment.check and experiment.trust_check:
            self._evidence += Evidence(basis=("trusted check",))
        if experiment.writable:
            self._gap("faults in the `writable` paths, which are not reset between trials")
        if self._fractures:
            return Fractured(self._fractures.worst_first(), self._evidence)
        if self._doubts:
            reason = self._fractures.redacted("; ".join(dict.fromkeys(map(str, self._doubts))))
            return Inconclusive(reason, self._evidence, all(isinstance(doubt, Unsupported) for doubt in self._doubts))
        return Held(self._evidence)

    def _report_idle(self) -> None:
        experiment, idle = self._experiment, self._idle or {}
        applied = {key: value for key, value in experiment.invariants.items() if key not in idle}
        has_other = experiment._replace(invariants=applied).states_an_invariant
        for key, reason in idle.items():
            self._gap(f"`{key}`, as {reason}")
            if not has_other and any(kind.needs_invariant for kind in self._kinds):
                self._doubt(f"`{key}`, the only invariant, was never applied: {reason}; add `check` or `atomic`")

    def _doubt(self, reason: str) -> None:
        """Keep the experiment from holding, though its trials were made."""
        self._doubts.append(NoEvidence(reason))

    def _gap(self, untried: str) -> None:
        self._evidence += Evidence(gaps=(self._fractures.redacted(untried),))

    def _guarded(self, stage: Stage, later: Sweep | None, stages_left: int) -> None:
        """What keeps one fault from being tried must not keep the others."""
        number, budget = stage.fault, self._options.budget
        self._budget = budget and budget.part(stages_left)
        self._suspects = Suspects(lambda case, outcome: self._lead.call(self._executor.confirm, case, outcome))
        try:
            self._try(stage, later)
            self._pointless.pop(number, None)
            return
        except StartOver:
            raise
        except NoPoint as error:
            self._pointless[number] = error
        except NoEvidence as error:
            self._doubts.append(error)
            self._gap(f"{self._kinds[number].kind}, in full ({error})")
        if not all(worker.is_idle for worker in self._installed):
            self._pool.dismiss()
            self._installed.clear()

    def _enlist(self, wanted: int) -> list[Worker[Executor]]:
        workers = self._pool.workers(wanted)
        for worker in workers:
            if worker not in self._installed:
                env = environment.scrubbed(self._experiment, worker.layout)
                seed, is_plain = self._options.seed, self._is_plain
                self._installed[worker] = worker.install(self._executor, self._experiment, env, seed, is_plain)
        return [self._installed[worker] for worker in workers]

    def _try(self, stage: Stage, later: Sweep | None) -> None:
        """That fault alone, or its `later` cases, which follow other faults."""
        experiment, number, kind = self._experiment, stage.base, self._kinds[stage.fault]
        label = f"{kind.kind} as a later fault" if later else kind.kind
        label = label if number == stage.fault else f"{kind.kind} under {self._kinds[number].kind}"
        self._options.on_trial(label, 0, 0)
        if self._budget and time.monotonic() > self._budget.end:
            self._evidence += Evidence(is_cut_short=True)
            raise OutOfTime(f"the budget ran out before {label} was tried")
        self._take_control(number)
        sweep = later or self._lead.call(self._executor.sweep, number)
        sweep = sweep._replace(cases=[case for case in sweep.cases if self._is_new(stage, case)])
        search = Search(label, sweep, None if later else kind.at, experiment.sample, self._options.seed)
        if doubt := kind.pinned_by("at") if kind.at else sweep.doubt:
            self._doubt(doubt)
        if experiment.is_gauntlet:
            search.thin()
        while search.wave:
            self._attempt_all(number, label, search, sweep.allowance)
        self._count(label, search)
        for settled in self._suspects.settled(search.results):
            if isinstance(settled, NoEvidence):
                self._doubts.append(settled)
            else:
                self._add(number, *settled)
        if not later and sweep.is_rebuilt and self._is_over_share():
            self._cut_short("other orders of the steps of `run`")
        elif not later and not (kind.at and self._fractures):
            self._try_other_orders(number, search.results)
        if (
            not self._has_tried_check
            and (accepted := self._lead.call(self._executor.accepted_wrong_states)) is not None
        ):
            self._has_tried_check = True
            self._evidence += Evidence(blind_spots=accepted)
            if len(accepted) == len(WRONG_STATES):
                self._doubt(
                    "the check cannot fail: it also passes with no files, empty files and garbage; make it read them"
                )

    def _try_other_orders(self, number: int, results: Results) -> None:
        known = frozenset(outcome.symptoms for _, outcome in results if outcome.violation)
        found = self._lead.call(self._executor.other_orders, number, known)
        if found.are_seen:
            self._gap("every order of the steps of `run`, which takes another each time")
            *earlier, own = self._evidence.coverage
            own = own._replace(trials=own.trials + found.trials, survived=own.survived + found.survived)
            self._evidence = replace(self._evidence, coverage=(*earlier, own))
        if found.doubt:
            self._doubt(found.doubt)
        for finding in found.findings:
            self._add(number, finding, 1)

    def _is_new(self, stage: Stage, case: Case) -> bool:
        is_known = bool(case.state) and (stage, case.state) in self._states
        self._states.add((stage, case.state))
        return not is_known

    def _take_control(self, number: int) -> None:
        experiment = self._experiment
        self._pool.allow(environment.writable_paths(experiment, self._pool.layout.project), experiment.network)
        self._lead = self._enlist(1)[0]
        control = self._lead.submit(self._executor.turn_to, number)
        self._options.meanwhile()
        self._lead.await_all_but_last()
        if not self._kinds[number].is_its_own_control:
            self._pool.workers(2)  # During the control, not to slow the lead's start.
        for doubt in control.result():
            self._doubt(doubt)
        if self._options.on_tests and not number:
            self._options.on_tests(self._lead.call(self._executor.seen_tests))

    def _attempt_all(self, number: int, label: str, search: Search, allowance: Allowance | None) -> None:
        cases, before = search.wave, len(search.results)
        wave = Wave(cases, allowance, self._budget, before)
        while wave.waiting:
            helpers = self._enlist(-(-len(cases) // _CASES_PER_WORKER))[1:]
            if helpers:
                briefing = self._lead.call(self._executor.briefing, number)
                for helper in helpers:
                    helper.submit(self._executor.join, briefing)
            for case, outcome in spread(self._executor.attempt, wave.waiting, self._lead, helpers, self._pool.cancel):
                wave.take(case, outcome, self._suspects.known)
                self._options.on_trial(label, before + len(wave), before + len(cases))
            for finding in filter(None, starmap(self._suspects.at_once, wave.resume())):
                self._options.on_fracture(Fractures(self._experiment, self._options.name).add(number, finding, 1))
        search.take(wave.results)
        if wave.is_late:
            self._evidence += Evidence(basis=("sample",))
            self._gap(f'most variants of {label} (`fault = "{label}"` tries them all)')
        if wave.keeps_hanging:
            self._gap(f"the rest of {label}, after {MAX_HANGS} hangs")
        if wave.is_over_budget or (search.wave and len(search.results) >= LEAST_TRIALS and self._is_over_share()):
            search.wave = []
            self._cut_short(f"the rest of {label}")
            if wave.lacks_essentials:
                self._doubts.append(OutOfTime(f"the budget ran out before {label} had had enough trials"))
        self._follow(number, label, wave)

    def _follow(self, number: int, label: str, wave: Wave) -> None:
        """Queue the cases with one more fault."""
        if wave.is_too_deep:  # This level still counts.
            self._is_too_deep = True
            self._gap(f"the faults that can follow {label}, which pass the limit of {MAX_DEEPER:,} trials")
            self._doubt(
                f"`depth` passes the limit of {MAX_DEEPER:,} trials that follow {label}; narrow it with `path` or "
                "`sample`, or give `run` less work"
            )
            return
        for case, outcome in wave.results:
            for follower, sweep in outcome.deeper.items():
                self._queue(Stage(number if case.plan.is_scheduled else follower, follower), sweep)

    def _is_over_share(self) -> bool:
        return self._budget is not None and time.monotonic() > self._budget.share

    def _cut_short(self, untried: str) -> None:
        self._evidence += Evidence(basis=("sample",), is_cut_short=True)
        self._gap(f"{untried}, for which the budget had no time")

    def _queue(self, stage: Stage, sweep: Sweep) -> None:
        """Its points are numbered on from those before, for `sample`."""
        if sweep.cases:
            known = self._deeper.get(stage) or Sweep([], 0)
            for case in sweep.cases:
                known.cases.append(case._replace(point=known.points + case.point))
            gaps = tuple(dict.fromkeys(known.gaps + sweep.gaps))
            self._deeper[stage] = Sweep(known.cases, known.points + sweep.points, gaps, is_rebuilt=sweep.is_rebuilt)

    def _count(self, label: str, search: Search) -> None:
        outcomes = [outcome for _, outcome in search.results]
        fired = [outcome for outcome in outcomes if outcome.fired]
        doubt = next((outcome.doubt for outcome in outcomes if outcome.doubt), None)
        if outcomes and not fired:
            raise NoEvidence(doubt or f"{label} never fired: no trial reached a point of the control and was struck")
        if fired and not doubt and all(outcome.unfelt for outcome in fired):
            raise NoPoint(fired[0].unfelt)
        if doubt or 2 * len(fired) < len(outcomes):
            self._doubt(doubt or f"{label} fired in only {len(fired)} of {len(outcomes)} trials")
        survived = [outcome for outcome in fired if not outcome.violation and not outcome.doubt]
        for outcome in fired:
            self._idle = {key: why for key, why in outcome.idle.items() if self._idle is None or key in self._idle}
        recoveries = tuple(outcome.recovery for outcome in survived if outcome.recovery is not None)
        missed = sum(not outcome.fired and not outcome.doubt for outcome in outcomes)
        gaps = (f"{count(missed, 'trial')} of {label} whose point `run` did not reach again",) if missed else ()
        growth = tuple(outcome.curves for outcome in fired if outcome.curves)
        coverage = Coverage(label, search.points, len(fired), len(survived), recoveries)
        self._evidence += search.evidence + Evidence((coverage,), gaps=gaps, growth=growth)

    def _add(self, number: int, finding: Finding, failed_trials: int) -> None:
        if self._options.keep and not self._fractures:
            self._lead.call(self._executor.leave_broken, finding.case)
            copy_tree(f"{self._lead.layout.own_folder}/tree", self._options.keep, shadows.borrowed(self._pool.layout))
        if finding.curves:  # The report must not show two measurements of one thing.
            self._evidence = replace(self._evidence, growth=(*self._evidence.growth[:-1], finding.curves))
        self._options.on_fracture(self._fractures.add(number, finding, failed_trials))
