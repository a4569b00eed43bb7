"""What every fault is: something that lists its points from the control's record, and carries one out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from org_chaos.core.curve import Curve
from org_chaos.core.errors import Unsupported
from org_chaos.spec.experiment import FaultSpec
from org_chaos.spec.keys import Key

if TYPE_CHECKING:
    from org_chaos.core.state import Entry
    from org_chaos.faults.stage import Stage
    from org_chaos.runner.record import Run


class Case(NamedTuple):
    """One trial to make. It must mean the same in any worker whose control took the same steps."""

    point: int  # From 1: what `at` pins.
    step: int = 0  # Where that is among the control's steps.
    variant: Any = None


class Sweep(NamedTuple):
    cases: list[Case]  # Earliest first, without those that another one stands for.
    points: int
    gaps: tuple[str, ...] = ()  # What these cases do not cover.
    grows: bool = False  # Its trials lead to further cases.
    pinned_by: str | None = None  # A setting other than `at` that has narrowed it to one case.
    is_chosen: bool = False  # `sample` must not thin the cases out.
    is_sample: bool = False


class Leads(NamedTuple):
    """Further cases that a trial suggests. They add nothing if one of the same likeness came at no higher cost."""

    variants: tuple[Any, ...]
    likeness: bytes
    cost: int


class Trial(NamedTuple):
    """What a fault did. The files are as it left them."""

    run: Run
    action: str  # For the title of a fracture: "action → result".
    fired: bool = True
    prelude: Sequence[str] = ()  # The trace before the steps of `run`.
    blows: Sequence[str] = ()  # And after them.
    marks: Mapping[int, str] = {}  # And just before some of them.
    cut_short: bool = False  # `run` did not reach an exit of its own.
    step: int | None = None  # The step that the fault struck at.
    leaked: tuple[str, ...] = ()  # Processes that must not have stayed behind.
    damaged: Mapping[str, Entry | None] = {}  # What the fault itself did to files, which `run` is not to blame for.
    must_succeed: bool = False  # Under this fault, `run` has no excuse to fail.
    complaint: str = ""  # How the fault's own invariant is broken.
    late_complaint: Callable[[], str] = str  # The same, asked once all commands have run.
    doubt: str = ""  # Why it could not be made, if that must keep the experiment from holding.
    printed: str = ""  # What shows that.
    curves: tuple[Curve, ...] = ()
    leads: Leads | None = None
    detail: Any = None  # For the diagnosis of this kind of fault.


class Fault:
    kind: ClassVar[str]
    summary: ClassVar[str]
    keys: ClassVar[tuple[Key, ...]] = ()
    control_kind = "plain"  # Faults that agree on this share one control.
    is_its_own_control: ClassVar[bool] = False
    own_invariant: ClassVar[str] = ""  # In words, if it has one.
    needs_invariant: ClassVar[bool] = True  # Without one that the experiment states, surviving it shows little.
    needs_service: ClassVar[bool] = False
    may_heal: ClassVar[bool] = True  # It is a mishap, so it is worth asking whether a further `run` undoes its harm.
    runs_again: ClassVar[bool] = False  # A trial includes a second `run`, on what the first one left.
    kills: ClassVar[bool] = False  # A `target` dies of it, and is started again before `recover`.
    regenerates: ClassVar[bool] = False  # What `run` writes is held against what was there, not against the control.
    shrinking_changes_cause: ClassVar[bool] = False  # A `simpler` case can show the same flaw under another cause.

    def __init__(self, stage: Stage, spec: FaultSpec) -> None:
        self.stage, self.settings = stage, spec.settings

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        """Why the fault's settings and the experiment's keys make no sense together, if they do not."""
        return None

    def arrange(self) -> None:
        """Make the stage this fault's, as its control needs it."""
        self.stage.variables, self.stage.target, self.stage.taps_reads = {}, None, False

    def undisturbed(self) -> Run:
        """The control: the same without the fault."""
        self.stage.reset()
        return self.stage.run()

    def sweep(self, control: Run) -> Sweep:
        """Raises `NoPoint` if there is no point to fire at."""
        raise NotImplementedError

    def provoke(self, control: Run, case: Case) -> Trial:
        """Really do it, to a new run."""
        raise NotImplementedError

    def recall(self, control: Run, case: Case) -> Trial:
        """The same as `provoke`, but from the control's record if that is enough."""
        return self.provoke(control, case)

    def simpler(self, case: Case) -> Iterator[Case]:
        """Cases to try in place of one that breaks, the boldest first."""
        return iter(())

    def pin(self, case: Case) -> dict[str, Any]:
        """The settings that repeat this case."""
        return {"at": case.point}


class TracedFault(Fault):
    """It works without the tap, which only adds to a trace what `run` does to its files."""

    control_kind = "recorded if possible"

    def undisturbed(self) -> Run:
        try:
            return self.stage.record()
        except Unsupported:
            return super().undisturbed()
