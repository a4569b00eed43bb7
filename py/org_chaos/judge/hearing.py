"""One experiment from start to verdict. The trials themselves happen in the workers' examiners."""

import hashlib
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING

from org_chaos.core.errors import NeedsCopy, NoEvidence, NoPoint, Unsupported
from org_chaos.core.verdict import Coverage, Evidence, Fracture, Fractured, Held, Inconclusive, Verdict, worst_first
from org_chaos.faults.fault import Case
from org_chaos.faults.registry import FAULTS
from org_chaos.fs.folders import copy_tree
from org_chaos.judge import environment
from org_chaos.judge.blind_spots import WRONG_STATES
from org_chaos.judge.examiner import REPLAYS, Examiner, Outcome
from org_chaos.judge.search import Search
from org_chaos.judge.terms import Terms
from org_chaos.runner.pool import WorkerPool
from org_chaos.runner.spread import spread
from org_chaos.runner.worker import Worker
from org_chaos.spec import toml
from org_chaos.spec.experiment import Experiment, FaultSpec
from org_chaos.words import count, listing

if TYPE_CHECKING:
    from org_chaos.judge.finding import Finding

_ONE_MESSAGE = "The program gives one and the same message under {faults}. Whoever reads it cannot tell them apart."
MAX_HANGS = 3  # Each one costs a whole time limit.
_CANDIDATES = 3  # Trials with the same symptoms that get a replay, until one of them breaks again.
_CASES_PER_WORKER = 2


def hear(pool: WorkerPool, experiment: Experiment, terms: Terms) -> Verdict:
    try:
        return _Hearing(pool, experiment, terms).verdict()
    except NeedsCopy:
        pool.stock(lends=False)
        return _Hearing(pool, experiment, terms).verdict()


class _Hearing:
    _lead: Worker[Examiner]

    def __init__(self, pool: WorkerPool, experiment: Experiment, terms: Terms) -> None:
        self._lab, self._experiment, self._terms = pool, experiment, terms
        self._evidence = Evidence()
        self._doubts: list[NoEvidence] = []
        self._fractures: dict[str, Fracture] = {}
        self._installed: dict[Worker[object], Worker[Examiner]] = {}
        self._secrets = environment.secrets(experiment)
        self._has_tried_check = not experiment.check or experiment.trust_check

    def verdict(self) -> Verdict:
        experiment, pointless = self._experiment, []
        for spec in experiment.faults:
            try:
                self._try(spec)
            except NeedsCopy:
                raise
            except NoPoint as error:
                pointless.append(error)
                self._drop_busy_workers()
            except NoEvidence as error:
                self._doubts.append(error)
                self._evidence += Evidence(gaps=(self._redacted(f"{spec.kind}, in full ({error})"),))
                self._drop_busy_workers()
        if not experiment.is_gauntlet or not self._evidence.trials:
            self._doubts += pointless[:1] if experiment.is_gauntlet else pointless
        if not experiment.states_an_invariant and any(FAULTS[spec.kind].needs_invariant for spec in experiment.faults):
            self._doubt("the experiment states no invariant, so surviving it shows little; add `check` or `atomic`")
        if experiment.check and experiment.trust_check:
            self._evidence += Evidence(basis=("trusted check",))
        if experiment.writable:
            self._evidence += Evidence(gaps=("faults in the `writable` paths, which are not reset between trials",))
        if self._fractures:
            return Fractured(worst_first(self._fractures.values()), self._evidence)
        if self._doubts:
            reason = self._redacted("; ".join(dict.fromkeys(map(str, self._doubts))))
            return Inconclusive(reason, self._evidence, all(isinstance(doubt, Unsupported) for doubt in self._doubts))
        return Held(self._evidence)

    def _doubt(self, reason: str) -> None:
        """Keep the experiment from holding, though its trials were made."""
        self._doubts.append(NoEvidence(reason))

    def _drop_busy_workers(self) -> None:
        if not all(worker.is_idle for worker in self._installed):
            self._lab.dismiss()
            self._installed.clear()

    def _enlist(self, wanted: int) -> list[Worker[Examiner]]:
        workers = self._lab.workers(wanted)
        for worker in workers:
            if worker not in self._installed:
                env = environment.scrubbed(self._experiment, worker.layout)
                self._installed[worker] = worker.install(Examiner, self._experiment, env, self._terms.seed)
        return [self._installed[worker] for worker in workers]

    def _try(self, spec: FaultSpec) -> None:
        experiment = self._experiment
        self._terms.on_trial(spec.kind, 0, 0)
        self._lab.allow(environment.writable_paths(experiment, self._lab.layout.project), experiment.network)
        self._lead = self._enlist(1)[0]
        control = self._lead.submit(Examiner.take_control, spec)
        self._terms.meanwhile()
        self._lead.await_all_but_last()
        if not FAULTS[spec.kind].is_its_own_control:
            self._lab.workers(2, (Examiner.__module__,))  # It starts during the control, not to slow the lead's start.
        if doubt := control.result():
            self._doubt(doubt)
        sweep = self._lead.call(Examiner.sweep)
        search = Search(spec.kind, sweep, spec.settings["at"], experiment.sample, self._terms.seed)
        if pin := "at" if spec.settings["at"] else sweep.pinned_by:
            self._doubt(f"`{pin}` pins {spec.kind} to one point, which says nothing about the others; remove it")
        while search.wave:
            search.take(self._attempt_all(spec, search.wave))
        self._record(spec, search)
        self._confirm(spec, search.outcomes)
        if not self._has_tried_check and (accepted := self._lead.call(Examiner.blind_spots)) is not None:
            self._has_tried_check = True
            self._evidence += Evidence(blind_spots=accepted)
            if len(accepted) == len(WRONG_STATES):
                self._doubt(
                    "the check cannot fail: it also passes with no files, empty files and garbage; make it read them"
                )

    def _attempt_all(self, spec: FaultSpec, cases: list[Case]) -> dict[Case, Outcome]:
        helpers = self._enlist(-(-len(cases) // _CASES_PER_WORKER))[1:]
        if helpers:
            briefing = self._lead.call(Examiner.briefing, spec)
            for helper in helpers:
                helper.submit(Examiner.join, briefing)
        waiting, outcomes, hangs = deque(cases), {}, 0
        for case, outcome in spread(Examiner.attempt, waiting, self._lead, helpers, self._lab.cancel):
            outcomes[case] = outcome
            self._terms.on_trial(spec.kind, len(outcomes), len(cases))
            hangs += outcome.hung
            if hangs >= MAX_HANGS and waiting:
                self._evidence += Evidence(gaps=(f"the rest of {spec.kind}, after {MAX_HANGS} hangs",))
                waiting.clear()
        return {case: outcomes[case] for case in cases if case in outcomes}

    def _record(self, spec: FaultSpec, search: Search) -> None:
        outcomes = search.outcomes
        fired = [outcome for outcome in outcomes.values() if outcome.fired]
        doubt = next((outcome.doubt for outcome in outcomes.values() if outcome.doubt), None)
        if not fired:
            raise NoEvidence(doubt or f"{spec.kind} never fired: the trials did not reach the points of the control")
        if doubt or 2 * len(fired) < len(outcomes):
            self._doubt(doubt or f"{spec.kind} fired in only {len(fired)} of {len(outcomes)} trials")
        survived = [outcome for outcome in fired if not outcome.breach]
        recoveries = tuple(outcome.recovery for outcome in survived if outcome.recovery is not None)
        missed = sum(not outcome.fired and not outcome.doubt for outcome in outcomes.values())
        gaps = (f"{count(missed, 'trial')} of {spec.kind} whose point `run` did not reach again",) if missed else ()
        growth = tuple(outcome.curves for outcome in fired if outcome.curves)
        coverage = Coverage(spec.kind, search.points, len(fired), len(survived), recoveries)
        self._evidence += search.evidence + Evidence((coverage,), gaps=gaps, growth=growth)

    def _confirm(self, spec: FaultSpec, outcomes: dict[Case, Outcome]) -> None:
        groups: dict[tuple[str, ...], list[Case]] = {}
        for case, outcome in outcomes.items():
            if outcome.breach:
                groups.setdefault(outcome.symptoms, []).append(case)
        for cases in groups.values():
            first = outcomes[cases[0]]
            if first.hung and not self._experiment.timeout:
                self._doubt(f"{first.breach}; state a `timeout` if that is a hang")
                continue
            for case in cases[:_CANDIDATES]:
                if finding := self._lead.call(Examiner.replay, case):
                    self._keep(case)
                    self._add(spec, finding, len(cases))
                    break
            else:
                self._doubt(f"a failure did not happen again in {REPLAYS} replays: {first.breach}")

    def _keep(self, case: Case) -> None:
        if self._terms.keep and not self._fractures:
            self._lead.call(Examiner.leave_broken, case)
            copy_tree(f"{self._lead.layout.own_folder}/tree", self._terms.keep)

    def _add(self, spec: FaultSpec, finding: "Finding", failed: int) -> None:
        if finding.curves:  # The report must not show two measurements of one thing.
            self._evidence = replace(self._evidence, growth=(*self._evidence.growth[:-1], finding.curves))
        key = finding.cause if finding.fix else f"{spec.kind} {finding.observed.split()[0]}"
        keys = {name: value for name, value in self._experiment.written.items() if name != "sample"}
        settings = {name: value for name, value in (spec.written | finding.pin).items() if value is not None}
        keys["fault"] = {"kind": spec.kind, **settings} if settings else spec.kind
        fracture = Fracture(
            id=hashlib.sha256(f"{self._terms.name}\n{key}".encode(errors="replace")).hexdigest()[:8],
            fault=spec.kind,
            cause=finding.cause,
            severity=finding.severity,
            title=self._redacted(finding.title),
            explanation=self._redacted(finding.explanation),
            trace=tuple(map(self._redacted, finding.trace)),
            observed=self._redacted(finding.observed),
            fix=finding.fix,
            replay=toml.dumps(keys),
            printed=self._redacted(finding.printed),
            difference=self._redacted(finding.difference),
            aftermath=self._redacted(finding.aftermath),
            source=finding.source,
            failed_trials=failed,
        )
        self._fractures[key] = _merged(self._fractures[key], fracture) if key in self._fractures else fracture

    def _redacted(self, text: str) -> str:
        for secret, name in self._secrets.items():
            text = text.replace(secret, name)
        return text


def _merged(known: Fracture, new: Fracture) -> Fracture:
    """Two with one cause. The worse one tells the story, or else the earlier."""
    kept = worst_first([known, new])[0]
    faults = dict.fromkeys((known.fault, *known.also_under, new.fault))
    if len(faults) > 1 and kept.cause == "hidden-cause" and known.printed == new.printed:
        kept = replace(kept, explanation=_ONE_MESSAGE.format(faults=listing(faults)))
    others = tuple(fault for fault in faults if fault != kept.fault)
    return replace(kept, failed_trials=known.failed_trials + new.failed_trials, also_under=others)
