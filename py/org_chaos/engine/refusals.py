"""What the sandbox refuses is never a fracture, so a trial that fails is made once more to see whether it did."""

from collections.abc import Callable, Sequence

from org_chaos.checkers.checker import Checker, judge
from org_chaos.core.errors import NoEvidence, Overrun, StartOver
from org_chaos.core.trial import Baseline, Trial
from org_chaos.runner.runner import Runner


def refusals(runner: Runner, checkers: Sequence[Checker], make: Callable[[], Trial]) -> dict[str, str]:
    """In words, each by a name that is the same in every run."""
    sandbox = runner.sandbox
    if sandbox.layout.confinement == "none":
        return {}
    audit = sandbox.supervisor.audit = sandbox.audit()
    try:
        with runner.fixture.plainly():
            judge(runner, checkers, Baseline(make()))
    except (StartOver, Overrun):
        raise
    except NoEvidence:
        pass  # It has failed before `run`, or cannot be looked at.
    finally:
        sandbox.supervisor.audit = None
    return audit.refused
