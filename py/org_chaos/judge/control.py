"""The control: the experiment without its fault. It must pass, and sets the standard and the time limits."""

import os
from typing import NamedTuple

from org_chaos.core.errors import NoEvidence
from org_chaos.core.state import State
from org_chaos.faults.fault import Fault, Trial
from org_chaos.faults.stage import Stage
from org_chaos.judge.atomic import Versions, differing, read_versions, unmatched
from org_chaos.judge.invariants import Breach, Standard, check, recover
from org_chaos.runner.record import Run
from org_chaos.words import clip, listing


class Control(NamedTuple):
    run: Run
    left: State  # The files when `run` had ended.
    standard: Standard
    seconds: dict[str, float]
    breach: Breach | None = None  # Only a fault that is its own control goes on after one.
    doubt: str | None = None  # Why `atomic` is no evidence.
    gaps: tuple[str, ...] = ()  # What no trial can show, though the user may think so.

    @property
    def shape(self) -> tuple[object, ...]:
        """Controls of one shape have the same points."""
        return (
            self.run.status,
            *(step.call.operation for step in self.run.steps),
            *((exchange.service, exchange.reply_size) for exchange in self.run.exchanges),
        )


def take_control(stage: Stage, fault: Fault) -> Control:
    stage.usual, before, absent = {}, {}, []
    if stage.experiment.atomic:
        stage.reset()
        before, absent = read_versions(stage), unmatched(stage)
    run = fault.undisturbed()
    if unasked := stage.experiment.dialogue[run.answered :]:
        last = stage.last_words(run.output)
        raise NoEvidence(f'the control fails: `run` never shows the prompt "{clip(unasked[0][0])}"{last}')
    left, seconds = stage.sandbox.disk.delta(), {"run": run.seconds}
    breach = recover(stage, Trial(run, "", must_succeed=True), seconds)
    standard, after = Standard(stage.sandbox.disk.delta()), read_versions(stage)
    control = Control(run, left, standard, seconds, gaps=_gaps(stage, run, absent))
    if breach := breach or check(stage, run, seconds):
        return _broken(stage, fault, control, breach)
    if not stage.experiment.atomic:
        return control
    if doubt := _unfitness(stage, before, after):
        return control._replace(doubt=doubt)
    return control._replace(standard=standard._replace(atomic=(before, after)))


def _gaps(stage: Stage, run: Run, absent_before: list[str]) -> tuple[str, ...]:
    # A name that is never there may be meant to stay absent, such as a journal's, so it is no doubt.
    never = [name for name in unmatched(stage) if name in absent_before] if absent_before else []
    return (
        *(f"`atomic` on a file {name}, as there is none before or after the control" for name in never),
        *(f'what would follow "{clip(child, 60)}", which outlived `run` and was ended' for child in run.survivors[-1:]),
    )


def _broken(stage: Stage, fault: Fault, control: Control, breach: Breach) -> Control:
    """Raises `NoEvidence`, unless the breach is the fault's own finding."""
    strayed = stage.stray_hint(f"{control.run.output}\n{breach.printed}")
    if fault.is_its_own_control and not strayed:
        return control._replace(breach=breach)
    what = breach.summary + stage.last_words(breach.printed, 3 if stage.services.dead() else 1)
    raise NoEvidence(f"the control fails, with no fault at all: {what.removesuffix(strayed)}{strayed}")


def _unfitness(stage: Stage, before: Versions, after: Versions) -> str | None:
    """Why the `atomic` files of the control are nothing to compare a trial's with, if they are not."""
    if strays := [name for name in stage.experiment.atomic if _leads_outside(stage, name)]:
        return f"`atomic` names {listing(strays)}, but only the trial's own files are attacked and restored"
    if before == after:
        exists = "does not change" if before else "does not exist before or after"
        return f"`atomic` shows nothing, because {listing(stage.experiment.atomic)} {exists} in the control"
    return unsteadiness(stage, after)


def unsteadiness(stage: Stage, after: Versions) -> str | None:
    """Why there is no one "after" to compare with, if a further control shows that there is none."""
    stage.reset()
    if breach := recover(stage, Trial(stage.run(), "", must_succeed=True), {}):
        return f"the control passes only sometimes: {breach.summary}{stage.last_words(breach.printed)}"
    if names := differing(read_versions(stage), after):
        return f"`atomic` has no one result to expect: two controls leave {listing(names)} different; use a `check`"
    return None


def _leads_outside(stage: Stage, name: str) -> bool:
    layout = stage.sandbox.layout
    return not stage.sandbox.rig.decoder.inside(os.path.realpath(os.path.join(layout.working_folder, name)))
