"""Trying a check on plainly wrong states. One that accepts them all cannot fail, so its passing shows nothing."""

from org_chaos.core.state import State
from org_chaos.faults.stage import Stage
from org_chaos.judge.control import Control
from org_chaos.judge.invariants import check

WRONG_STATES = ("nothing was set up or run", "the touched files and the output are empty", "they are garbage")

_GARBAGE = b"\xfe\xa7@&^@\xa7?%\xff#~" * 5 + b"\n"


def blind_spots(stage: Stage, control: Control) -> tuple[str, ...]:
    """The wrong states that the check accepts, each offered with a claim of success."""
    nothing, empty, garbage = WRONG_STATES
    accepted = []
    stage.bare()
    if not check(stage, control.run, {}):
        accepted.append(nothing)
    for name, filling in ((empty, b""), (garbage, _GARBAGE)):
        stage.reset(_filled(stage, control, filling))
        run = control.run.copy()
        run.stdout = run.stderr = filling
        if not check(stage, run, {}):
            accepted.append(name)
    return tuple(accepted)


def _filled(stage: Stage, control: Control, filling: bytes) -> State:
    content = stage.sandbox.disk.store.keep(filling)
    touched = stage.floor | control.standard.after
    if stage.services:  # Theirs are in use, and a check learns of them only by asking.
        base = stage.groundwork.base if stage.groundwork else {}
        touched = {path: entry for path, entry in touched.items() if path not in base}
    files = {path: entry._replace(content=content) for path, entry in touched.items() if entry and entry.kind == "file"}
    return {path: entry for path, entry in control.standard.after.items() if path in touched} | files
