"""Running a test suite: all of it to record it, or one test to strike one episode."""

import shlex
from typing import NamedTuple

from org_chaos.core.plan import Plan
from org_chaos.core.state import State
from org_chaos.runner.observer import Command
from org_chaos.runner.runner import Runner
from org_chaos.runner.workload import Workload
from org_chaos.spec.experiment import IN_TEST
from org_chaos.suite import agents
from org_chaos.suite.episodes import Episode
from org_chaos.suite.scheduler import Aimer, EpisodeScheduler, Recorder

_SILENT = "exec >/dev/null 2>&1\n"  # What a test runner prints is no part of an episode.


def _command(runner: Runner, text: str) -> Command:
    env = runner.fixture.env | agents.ENVIRONMENT | {IN_TEST: "1"}
    if "PYTHONDONTWRITEBYTECODE" not in runner.experiment.env:  # Reruns start from what the first run has compiled.
        del env["PYTHONDONTWRITEBYTECODE"]
    return Command(text, env)


def _work(runner: Runner, command: Command, scheduler: EpisodeScheduler) -> None:
    try:
        runner.work(command, scheduler=scheduler, also=scheduler)
    finally:
        scheduler.agents.close()


class WholeSuite(Workload):
    recorder: Recorder

    def perform(self, runner: Runner, plan: Plan) -> None:
        self.set_up(runner, plan)
        experiment = runner.experiment
        self.recorder = Recorder(runner.sandbox, experiment.run, "\0".join(experiment.test))
        _work(runner, _command(runner, experiment.run), self.recorder)


class Rerun(NamedTuple):
    """The way back to an episode."""

    episode: Episode
    is_alone: bool  # Or else after all the tests before it.
    files: State  # As they were when its test was launched, if that is a process.


class OneEpisode(Workload):
    """The trial's floor is the files just before the episode, and its history has only the episode's calls."""

    aimer: Aimer

    def __init__(self, rerun: Rerun) -> None:
        self._rerun = rerun

    def perform(self, runner: Runner, plan: Plan) -> None:
        self.set_up(runner, plan)
        (episode, is_alone, files), disk, suite = self._rerun, runner.sandbox.disk, runner.experiment.run
        name, only, command = episode.name, "", _command(runner, _SILENT + suite)
        if is_alone and (launch := episode.launch):
            disk.impose(files)
            image, name = launch.image, name._replace(test=launch.script)
            start = f"cd {shlex.quote(image.folder)} && exec {shlex.join((image.binary, *image.arguments[1:]))}"
            command = Command(_SILENT + start, dict(launch.env))
        elif is_alone:
            only = name.test

        def settle() -> None:
            runner.trial.floor = disk.settle()

        settle()
        self.aimer = Aimer(runner.sandbox, suite, only, name, settle)
        _work(runner, command, self.aimer)
