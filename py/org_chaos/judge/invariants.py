"""Deciding whether a trial broke an invariant."""

import re
from typing import Literal, NamedTuple

from org_chaos.core.state import State, has_content, is_noise, same, shown
from org_chaos.faults.fault import Trial
from org_chaos.faults.stage import Stage
from org_chaos.judge.atomic import Versions, read_versions, violation
from org_chaos.runner.record import Run
from org_chaos.words import clip, duration


class Breach(NamedTuple):
    kind: Literal[
        "secret", "complaint", "hang", "failure", "restart", "recover", "atomic", "emptied", "check", "leak", "blame"
    ]
    summary: str
    printed: str = ""
    files: tuple[str, ...] = ()  # As they are shown.


class Standard(NamedTuple):
    """What the control showed, to hold trials against."""

    after: State  # The files, once it had recovered.
    atomic: tuple[Versions, Versions] | None = None  # Before and after, if they are fit to compare with.


class Judgement(NamedTuple):
    breach: Breach | None
    seconds: dict[str, float]  # By command.


def recovery_time(seconds: dict[str, float]) -> float | None:
    """From the restart of a service, or else of `recover`, to a check that passes."""
    recovers = "restart" in seconds or "recover" in seconds
    return sum(seconds.get(part, 0) for part in ("restart", "recover", "check")) if recovers else None


def judge_trial(stage: Stage, standard: Standard, trial: Trial) -> Judgement:
    """Run `recover`, then test every invariant; harm to the files comes before a poor message."""
    seconds = {"run": trial.run.seconds}
    breach = recover(stage, trial, seconds) or _of_files(stage, standard, trial)
    breach = breach or check(stage, trial.run, seconds) or _of_conduct(stage, trial)
    return Judgement(
        Breach("complaint", late) if (late := trial.late_complaint()) and not trial.complaint else breach, seconds
    )


def recover(stage: Stage, trial: Trial, seconds: dict[str, float]) -> Breach | None:
    run, must_succeed = trial.run, trial.must_succeed
    if leak := _of_secrets(stage, "`run`", run):
        return leak
    if trial.complaint:
        return Breach("complaint", trial.complaint, trial.printed)
    if run.hung:
        return _hang(stage, "run", run)
    for own in run.copies or (run,):
        if must_succeed and own.status not in stage.experiment.success:
            return Breach("failure", f"`run` exits with {own.status}", own.output)
    if must_succeed and (death := stage.services.dead()):
        return Breach("failure", death.summary, death.log)
    if trouble := stage.services.revive(stage.limit("ready")):
        return Breach("hang" if trouble.is_hang else "restart", f"started again, {trouble.summary}", trouble.log)
    if (reboot := stage.services.reboot_seconds) is not None:
        seconds["restart"] = reboot
    return _command(stage, "recover", run, seconds)


def check(stage: Stage, run: Run, seconds: dict[str, float]) -> Breach | None:
    return _command(stage, "check", run, seconds)


def _command(stage: Stage, name: Literal["recover", "check"], run: Run, seconds: dict[str, float]) -> Breach | None:
    if not (command := getattr(stage.experiment, name)):
        return None
    env = stage.env | {
        "CHAOS_STDOUT": stage.sandbox.put_aside("stdout", run.stdout),
        "CHAOS_STDERR": stage.sandbox.put_aside("stderr", run.stderr),
        "CHAOS_EXIT": str(run.status),
        **{f"CHAOS_EXIT_{number}": str(copy.status) for number, copy in enumerate(run.copies, 1)},
    }
    done = stage.sandbox.run(command, env, stage.limit(name), alone=False)
    seconds[name] = done.seconds
    if name == "recover" and (leak := _of_secrets(stage, "`recover`", done)):
        return leak
    if done.hung:
        return _hang(stage, name, done)
    return Breach(name, f"`{name}` exits with {done.status}", done.output) if done.status else None


def _hang(stage: Stage, name: str, run: Run) -> Breach:
    return Breach("hang", f"`{name}` has not ended after {duration(stage.limit(name))}", run.output)


def _of_secrets(stage: Stage, name: str, run: Run) -> Breach | None:
    if not stage.experiment.secret:
        return None
    from org_chaos.judge.secret import sighting

    if not (seen := sighting(stage, {f"the output of {name}": run.stdout, f"the errors of {name}": run.stderr})):
        return None
    summary = f"${seen.variable} shows in {seen.place}" + (seen.encoding and f", {seen.encoding}")
    return Breach("secret", summary, seen.line, (shown(seen.path),) if seen.path else ())


def _of_files(stage: Stage, standard: Standard, trial: Trial) -> Breach | None:
    experiment, disk = stage.experiment, stage.sandbox.disk
    if standard.atomic:
        now, (before, after) = read_versions(stage), standard.atomic
        for path, entry in trial.damaged.items():
            if shown(path) in before and same(disk.entry(path), entry):
                now[shown(path)] = before[shown(path)]
        wrong = violation(now, before, after, succeeded=trial.run.status in experiment.success)
        return wrong and Breach("atomic", wrong[0], files=tuple(wrong[1]))
    if experiment.atomic or experiment.check:
        return None
    for path, entry in sorted(stage.own_changes(trial.run).items()):
        kept = has_content(stage.before(path)) and has_content(disk.entry(path, standard.after, stage.floor))
        is_void = entry is None or (entry.kind == "file" and not entry.content.size)
        if kept and is_void and not is_noise(path) and not same(entry, trial.damaged.get(path, stage.before(path))):
            return Breach("emptied", f"{shown(path)} is {'empty' if entry else 'missing'}", files=(shown(path),))
    return None


def _of_conduct(stage: Stage, trial: Trial) -> Breach | None:
    experiment = stage.experiment
    if trouble := stage.services.relapse():
        return Breach("restart", f"started again, {trouble.summary}", trouble.log)
    if trial.leaked:
        return Breach("leak", f'the process "{clip(trial.leaked[0], 60)}" stays behind')
    for run in trial.run.copies or (trial.run,):
        failed_by_itself = run.status not in experiment.success and not trial.cut_short
        if experiment.blame and failed_by_itself and not re.search(experiment.blame, run.output, re.MULTILINE):
            return Breach("blame", f"`run` fails, and nothing that it prints matches /{experiment.blame}/", run.output)
    return None
