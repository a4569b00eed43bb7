"""Trying a check on plainly wrong states. One that accepts them all cannot fail, so its passing shows nothing."""

from org_chaos.core.history import Result
from org_chaos.core.state import State
from org_chaos.core.trial import Trial
from org_chaos.runner.runner import Runner
from org_chaos.runner.workload import Workload

WRONG_STATES = ("nothing was set up or run", "the touched files and the output are empty", "they are garbage")

_GARBAGE = b"\xfe\xa7@&^@\xa7?%\xff#~" * 5 + b"\n"


def accepted_wrong_states(runner: Runner, workload: Workload, control: Trial) -> tuple[str, ...]:
    """Each is offered with a claim of success."""
    nothing, empty, garbage = WRONG_STATES
    runner.fixture.variables = control.variables
    runner.fixture.bare()
    accepted = [nothing] * _passes(runner, control, None)
    for name, filling in ((empty, b""), (garbage, _GARBAGE)):
        workload.set_up(runner)
        runner.sandbox.disk.impose(_filled(runner, control, filling))
        accepted += [name] * _passes(runner, control, filling)
    return tuple(accepted)


def _passes(runner: Runner, control: Trial, output: bytes | None) -> bool:
    """With the control's statuses, and this in place of what it printed."""
    runner.begin()
    for place, event in enumerate(control.history.of(Result, "run")):
        own = (
            event.op if output is None else event.op._replace(stdout=output * (not place), stderr=output * (not place))
        )
        runner.trial.history.record("run", own, event.actor)
    runner.check()
    return not runner.trial.results("check")[-1].status


def _filled(runner: Runner, control: Trial, filling: bytes) -> State:
    fixture, content = runner.fixture, runner.sandbox.disk.store.keep(filling)
    touched = fixture.floor | control.recovered
    if runner.services and fixture.prepared:  # Theirs are in use, and a check learns of them only by asking.
        touched = {path: entry for path, entry in touched.items() if path not in fixture.prepared.base}
    files = {path: entry._replace(content=content) for path, entry in touched.items() if entry and entry.kind == "file"}
    return {path: entry for path, entry in control.recovered.items() if path in touched} | files
