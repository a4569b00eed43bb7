"""The executor of a `suite`. Each episode of one recorded run is a control of its own.

Crash states come from that run. A fault that changes what happens next reruns the one test, as does each replay.
"""

from __future__ import annotations

import os
import time
from functools import partial
from typing import NamedTuple, cast

from org_chaos.core.calls import FileCall
from org_chaos.core.cases import Allowance, Case, Sweep
from org_chaos.core.draft import SeenTest
from org_chaos.core.errors import NoEvidence, NoPoint
from org_chaos.core.fix import Fix
from org_chaos.core.history import Event
from org_chaos.core.state import Entry, is_within, shown
from org_chaos.core.trial import Tap, Trial, Violation
from org_chaos.diagnosis.aftermath import compared
from org_chaos.diagnosis.diagnose import diagnose
from org_chaos.diagnosis.failure import Failure
from org_chaos.diagnosis.trace import trace
from org_chaos.engine.baseline import ALL_SNAPSHOTS
from org_chaos.engine.executor import Briefing, Executor, Outcome
from org_chaos.engine.finding import REPLAYS, Finding
from org_chaos.engine.sweep import sweep
from org_chaos.engine.trials import foreseen
from org_chaos.faults.disk.crash import KillFault
from org_chaos.faults.recording import Recording
from org_chaos.sandbox.sandbox import Sandbox
from org_chaos.spec.experiment import Experiment
from org_chaos.suite.episodes import Episode, as_in
from org_chaos.suite.loss import Loss
from org_chaos.suite.reruns import Candidate, by_novelty
from org_chaos.suite.survey import Survey, take_survey
from org_chaos.suite.workload import OneEpisode, Rerun

_TAP = Tap(frozenset({""}), snapshots=ALL_SNAPSHOTS, is_optional=False)
_LEAST_SECONDS, _TIMES_THE_SUITE = 6.0, 2  # For all of a gauntlet, beyond which each call gets only one trial.


class _Lost(NamedTuple):
    """What a trial has lost."""

    path: str
    violation: Violation
    source: tuple[str, int]
    place: int | None  # Of the call that began it.


class SuiteExecutor(Executor):
    _survey: Survey | NoEvidence | None = None

    def __init__(
        self, sandbox: Sandbox, experiment: Experiment, env: dict[str, str], seed: int, is_plain: bool
    ) -> None:
        super().__init__(sandbox, experiment, env, seed, is_plain)
        self._disk, self._scratch = sandbox.disk, sandbox.layout.aside
        self._began = time.monotonic()
        self._latest: tuple[Episode, Recording, Loss] | None = None
        self._dependent: set[str] = set()  # Tests that do not come to their episodes when they run alone.
        self._broken: set[tuple[str, int]] = set()  # Lines.

    @property
    def survey(self) -> Survey:
        """It is taken once, even if that fails."""
        try:
            self._survey = self._survey or take_survey(self._runner, _TAP)
        except NoEvidence as error:
            self._survey = error
        if isinstance(self._survey, NoEvidence):
            raise self._survey
        return self._survey

    def turn_to(self, number: int, control: object = None) -> tuple[str, ...]:
        self._runner.sandbox.reads.looks_left = 0 if self._survey else 2  # `setup` and the suite.
        return self.survey.doubts

    def seen_tests(self) -> tuple[SeenTest, ...]:
        return self.survey.tests

    def briefing(self, number: int) -> Briefing:
        return Briefing(number, (), (self._runner.fixture.prepared, self.survey) if self._is_like_others else None)

    def join(self, briefing: Briefing) -> bool:
        if briefing.shared and isinstance(survey := briefing.shared[1], Survey):
            self._runner.fixture.prepared, self._survey = briefing.shared[0], survey
        return bool(briefing.shared)

    def accepted_wrong_states(self) -> None:
        return None

    def sweep(self, number: int) -> Sweep:
        survey, fault = self.survey, self._faults[number]
        if not survey.episodes:
            raise NoPoint(survey.why_nothing)
        candidates, points = list[Candidate](), 0
        for place, episode in enumerate(survey.episodes):
            recording = self._recording(episode)[0]
            own = sweep(fault, number, recording, None, merges=isinstance(fault, KillFault), first=points + 1)
            for case in own.cases:
                event = cast("Event[FileCall]", recording.find(case.plan.injections[0].trigger))
                plan = case.plan._replace(params=(("episode", str(place)),))
                candidates.append(Candidate(Case(plan, case.point), episode, event))
            points += own.points
        if not points:
            raise fault.no_point("no call that changes data is one that it can strike")
        every = Sweep([each.case for each in candidates], points, survey.gaps, is_sample=survey.is_sample)
        if isinstance(fault, KillFault) or fault.at or self._experiment.test:
            return every
        fresh = [each for each in candidates if not self._is_broken(each.episode)]
        cases, novel = by_novelty(fresh)
        gaps = [f"{fault.kind} in the calls that another fault has broken already"] * (len(fresh) < len(candidates))
        share = max(_LEAST_SECONDS, _TIMES_THE_SUITE * survey.seconds) * (number + 1) / len(self._faults)
        allowance = Allowance(novel, self._began + share - time.monotonic())
        return every._replace(
            cases=cases,
            points=len({case.point for case in cases}),
            gaps=(*every.gaps, *gaps),
            is_sample=every.is_sample or len(cases) < len(fresh),
            allowance=allowance if self._experiment.is_gauntlet else None,
        )

    def _is_broken(self, episode: Episode) -> bool:
        return any(origin.line and origin.source in self._broken for origin in episode.origins.values())

    def attempt(self, case: Case) -> Outcome:
        episode, injection = self._episode(case), case.plan.injections[0]
        if isinstance(fault := self._faults[injection.fault], KillFault):
            recording, loss = self._recording(episode)
            event = recording.find(injection.trigger)
            assert event
            trial, files = foreseen(fault, recording, event, case.plan)
            trial.left = files
            lost = self._lost(episode, trial, loss)
        else:
            with self._runner.hastily():
                rerun = self._rerun(case)
            if not rerun:
                return Outcome(fired=False)
            trial, lost = rerun[0], self._lost(rerun[1], rerun[0])
        if not lost:
            return Outcome()
        summary = f"in {episode.name.test or 'the suite'}, {trial.title} → {lost.violation.summary}"
        return Outcome(violation=_brief(summary, lost.path), symptoms=(self._site(lost, trial),))

    def confirm(self, case: Case, outcome: Outcome) -> Finding | None:
        for _ in range(REPLAYS):
            if (rerun := self._rerun(case)) and (lost := self._lost(rerun[1], rerun[0])):
                self._broken.add(lost.source)
                return self._finding(case, *rerun, lost)
        return None

    def leave_broken(self, case: Case) -> None:
        self._rerun(case)

    def _episode(self, case: Case) -> Episode:
        return self.survey.episodes[int(case.plan.params[0][1])]

    def _recording(self, episode: Episode) -> tuple[Recording, Loss]:
        if not self._latest or self._latest[0] is not episode:
            loss = Loss(episode, self._disk.store, self._scratch)
            self._latest = episode, Recording(episode.trial, self._disk, False), loss
        return self._latest[1:]

    def _rerun(self, case: Case) -> tuple[Trial, Episode] | None:
        """A real trial, and its episode under the names that it has there. None if the fault did not strike."""
        runner, survey, episode = self._runner, self.survey, self._episode(case)
        aimed = (each._replace(trigger=each.trigger._replace(subject=None)) for each in case.plan.injections)
        plan, test = case.plan._replace(injections=tuple(aimed)), episode.name.test
        runner.fixture.usual = {"run": survey.seconds * 0.3}  # So it may take three times as long as the suite.
        while True:
            is_alone = bool(test) and test not in self._dependent and not (episode.launch and runner.services)
            work = OneEpisode(Rerun(episode, is_alone, survey.launched.get(episode.launch, {})))
            trial = runner.run(work, plan, _TAP)
            if work.aimer.episode or not is_alone:
                break
            self._dependent.add(test)
        if not work.aimer.episode or not trial.fired or trial.run.hung:
            return None
        own = as_in(episode, trial, partial(self._before, trial))
        data = tuple(path for path in own.data if path not in work.aimer.shared)
        trial.plan = case.plan
        return trial, own._replace(data=data, origins=work.aimer.steps)

    def _before(self, trial: Trial, path: str) -> Entry | None:
        return self._disk.entry(path, trial.floor)

    def _lost(self, episode: Episode, trial: Trial, loss: Loss | None = None) -> _Lost | None:
        loss, before = loss or Loss(episode, self._disk.store, self._scratch), partial(self._before, trial)
        if not (found := loss.violation(before, trial.left)):
            return None
        place = loss.beginning(found[0], trial, before)
        return _Lost(*found, episode.origins[place or min(episode.origins)].source, place)

    def _site(self, lost: _Lost, trial: Trial) -> str:
        """What makes it one fracture: the line, or else the program and what it does."""
        file, line = lost.source
        call = trial.history[lost.place or 0].op
        return f"{file}:{line or (call.operation if isinstance(call, FileCall) else '')}"

    def _finding(self, case: Case, trial: Trial, episode: Episode, lost: _Lost) -> Finding:
        control, before = episode.trial, partial(self._before, trial)
        point = Recording(control, self._disk, False).find(case.plan.injections[0].trigger._replace(subject=None))
        failure = Failure(trial, lost.violation, control, before, point=point.invoked if point else None)
        loss = Loss(episode, self._disk.store, self._scratch)
        hypothesis = diagnose(failure, lambda change: not loss.violation(before, trial.left | change.files))
        test, (file, line), brief = episode.name.test, lost.source, partial(_brief, path=lost.path)
        call = f"calls {episode.name.entry.rpartition(':')[2]}" if line and ":" in episode.name.entry else ""
        opening = f"{test or 'the suite'} {call or f'starts {episode.name.entry}'}"
        hypothesis = hypothesis._replace(paths=(lost.path, *hypothesis.paths), proofs=())
        sides = before(lost.path), "before", failure.now(lost.path), "after the fault"
        return Finding(
            case,
            hypothesis._replace(
                explanation=brief(hypothesis.explanation),
                fix=hypothesis.fix and Fix(*map(brief, hypothesis.fix)),
            ),
            lost.violation._replace(summary=brief(lost.violation.summary)),
            title=brief(f"{trial.title} → {lost.violation.summary}"),
            trace=(opening, *map(brief, trace(failure, hypothesis, "").lines)),
            difference=brief("\n".join(compared(self._disk.store, shown(lost.path), *sides))),
            aftermath="",
            source=(file, line) if line else None,
            curves=(),
            site=self._site(lost, trial),
            test=test,
            is_alone=test not in self._dependent or bool(episode.launch),
        )


def _brief(text: str, path: str) -> str:
    """Without the made-up folders of a test."""
    folder = os.path.dirname(path)
    return (
        text.replace(f"{shown(folder)}/", "").replace(shown(folder), "its folder") if is_within(folder, "tmp") else text
    )
