"""A trial that broke, laid out for diagnosis, and what a cause says about one."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable
from functools import cached_property, wraps
from typing import NamedTuple, TypeVar

from org_chaos.core.calls import CHANGES, FileCall
from org_chaos.core.effects import Failed, HungUp, Injected, Killed, Signalled
from org_chaos.core.fix import Fix, Severity
from org_chaos.core.history import RESTART, Event, Result, Start
from org_chaos.core.message import Message
from org_chaos.core.state import Entry, State, has_content, is_noise, is_within, same, shown
from org_chaos.core.trial import Trial, Violation
from org_chaos.diagnosis.anomaly import Anomaly

T = TypeVar("T")

_LOCK_NAME = re.compile(r"(?<![bc])lock|\.lck$|pid(file)?$|busy|running|in.?progress", re.IGNORECASE)


class Intervention(NamedTuple):
    """A change to the broken state. If the invariants then hold, what was changed is what broke them."""

    files: State
    silent: bool = False  # As if `run` had claimed nothing.


BY_SILENCE = ((Intervention({}, silent=True),),)
"""The proof that a claim came too early: without it, the same files keep the invariants."""


class Hypothesis(NamedTuple):
    """A cause that fits the history. It stands if it needs no proof, or each intervention of any one proof helps."""

    cause: str
    severity: Severity
    explanation: str
    fix: Fix | None
    paths: tuple[str, ...] = ()
    culprit: int | None = None  # The place in the history of the call that has to change.
    proofs: tuple[tuple[Intervention, ...], ...] = ()
    mend: State = {}  # noqa: RUF012 - For all the files that it suspects. It is asked again about those that matter.


class Failure:
    _culprits: frozenset[str] | None = None

    def __init__(
        self,
        trial: Trial,
        violation: Violation,
        control: Trial,
        before: Callable[[str], Entry | None],
        parent: Trial | None = None,
        point: int | None = None,
    ) -> None:
        """`before` gives what `setup` left. The last fault was aimed at `point` of `parent`, which did not have it."""
        self.trial, self.violation, self.harm, self.control, self.before = (
            trial,
            violation,
            violation.harm,
            control,
            before,
        )
        self.parent, self._point = parent or control, point

    def narrowed(self, culprits: Iterable[str]) -> "Failure":
        """The same, once it is known which files have to be mended."""
        other = copy.copy(self)
        other._culprits = frozenset(culprits)
        return other

    def matters(self, *paths: str) -> bool:
        """Whether any of them, or what is in it, may be what broke the invariant."""
        return self._culprits is None or any(is_within(own, path) for own in self._culprits for path in paths)

    def suspects(self, paths: Iterable[str]) -> list[str]:
        """Those that matter: first what the invariant names, and locks last."""
        ranked = sorted(paths, key=lambda path: (shown(path) not in self.violation.files, is_lock(path)))
        return list(filter(self.matters, ranked))

    def now(self, path: str) -> Entry | None:
        """As the last fault left it, before `recover`."""
        return self.trial.left[path] if path in self.trial.left else self.before(path)

    def after(self, path: str) -> Entry | None:
        return self.control.left[path] if path in self.control.left else self.before(path)

    def effect(self, kind: type[T]) -> T:
        """The latest of that kind. There must be one, as there is for a cause that `explains` it."""
        return self.trial.effects(kind)[-1]

    def struck(self, effect: type, kind: type[T]) -> list[Event[T]]:
        """The events of one kind, `FileCall` or `Message`, that such effects were on."""
        places = {event.op.on for event in self.trial.history.of(Injected) if isinstance(event.op.effect, effect)}
        return [event for event in self.trial.history.of(kind) if event.invoked in places]

    @cached_property
    def calls(self) -> list[Event[FileCall]]:
        """Up to the last `recover`. Those that failed count, and those that a kill or a signal prevented do not."""
        prevented = {event.invoked for kind in (Killed, Signalled) for event in self.struck(kind, FileCall)}
        calls = [e for e in self.trial.history.of(FileCall) if e.invoked < self.trial.left_at]
        return [e for at, e in enumerate(calls) if e.invoked not in prevented and not _says_nothing(calls, at)]

    @cached_property
    def done(self) -> dict[int, FileCall]:
        """The same, by their places in the history."""
        return {event.invoked: event.op for event in self.calls}

    @cached_property
    def moment(self) -> int | None:
        """The place from which the last fault has changed the program's calls, if it is one that strikes among them."""
        last = self.trial.strikes[-1] if self.trial.strikes else None
        if last and isinstance(last.op.effect, Killed | Signalled | Failed | HungUp):
            return last.invoked if last.op.on is None else last.op.on
        return None

    @cached_property
    def due(self) -> list[FileCall]:
        """What the command would have gone on to do: its calls without the fault, less those made, in any order."""
        if self.moment is None or self._point is None or isinstance(self.parent.history[self._point].op, Result):
            return []
        before = self.trial.history.between(_start(self.trial, self.moment), self.moment)
        made = Counter(_meaning(event.op) for event in before if isinstance(event.op, FileCall))
        due = []
        for event in self.parent.history.between(_start(self.parent, self._point)):
            if isinstance(event.op, Result):
                break
            if isinstance(event.op, FileCall):
                made[meaning := _meaning(event.op)] -= 1
                due += [event.op] * (made[meaning] < 0)
        return due

    @cached_property
    def last_change(self) -> dict[str, int]:
        """The last call that changed each path, before the last fault struck."""
        earlier = (event for event in self.calls if self.moment is None or event.invoked < self.moment)
        changes = (event for event in earlier if event.op.operation in CHANGES and event.completed is not None)
        return {path: event.invoked for event in changes for path in event.op.paths}

    @cached_property
    def next_change(self) -> dict[str, FileCall]:
        return {path: call for call in reversed(self.due) if call.operation in CHANGES for path in call.paths}

    @cached_property
    def results(self) -> list[str]:
        """The files that are different, for good, after an undisturbed run."""
        changed = (path for path in sorted(self.control.left) if not same(self.before(path), self.after(path)))
        return [
            path for path in changed if not is_noise(path) and not _only_a_folder(self.before(path), self.after(path))
        ]

    @cached_property
    def lost(self) -> list[str]:
        """Files that have content before and after an undisturbed run, and have none now."""
        kept = (
            path for path in sorted(self.trial.left) if has_content(self.before(path)) and has_content(self.after(path))
        )
        return self.suspects(path for path in kept if not has_content(self.now(path)) and not is_noise(path))

    @cached_property
    def spoiled(self) -> list[str]:
        """Files that had content, and are now neither as they were nor as they should be."""
        had = (path for path in self.results if has_content(self.before(path)))
        wrong = (p for p in had if not same(self.now(p), self.before(p)) and not same(self.now(p), self.after(p)))
        return self.suspects(dict.fromkeys([*self.lost, *wrong]))

    @cached_property
    def anomaly(self) -> Anomaly:
        """Where the harm is to the `history`."""
        return Anomaly(self.trial)

    @property
    def title(self) -> str:
        """Of what was done to it."""
        if self.harm != "history":
            return self.trial.title
        return ", and ".join(spell.begin.op.title for spell in self.anomaly.spells) or "clients at work, with no fault"

    @property
    def message(self) -> Message | None:
        """The latest that a fault struck."""
        return next((event.op for event in reversed(self.struck(object, Message))), None)

    @property
    def succeeded(self) -> bool:
        return self.trial.succeeded

    @property
    def is_stuck(self) -> bool:
        """Whether `run` hangs by itself. Only among copies do its calls tell why it waits."""
        return self.trial.run.hung and not self.trial.copies

    @property
    def blocks_recovery(self) -> bool:
        return self.harm in ("restart", "recover")

    @property
    def harms_files(self) -> bool:
        return self.harm in ("restart", "recover", "files", "state", "hang")


Cause = Callable[[Failure], Hypothesis | list[Hypothesis] | None]

_OUTCOMES = ("state", "files", "recover", "restart", "hang", "failure", "workload")


def explains(*effects: type, harms: Container[str] = _OUTCOMES, unless: type | None = None) -> Callable[[Cause], Cause]:
    """Let a cause see only failures with one of these effects, if any are named, and one of these harms."""

    def narrow(cause: Cause) -> Cause:
        @wraps(cause)
        def narrowed(failure: Failure) -> Hypothesis | list[Hypothesis] | None:
            has = failure.trial.effects
            fits = (not effects or any(map(has, effects))) and not (unless and has(unless))
            harm = "stuck" if failure.is_stuck and failure.harm == "hang" else failure.harm
            return cause(failure) if fits and harm in harms else None

        return narrowed

    return narrow


def is_lock(path: str) -> bool:
    """By its name, so it is only a reason to suspect other files first."""
    return bool(_LOCK_NAME.search(path.rpartition("/")[2]))


def _start(trial: Trial, place: int) -> int:
    """Of the command that is running then."""
    starts = (event for event in trial.history.of(Start) if event.invoked <= place and event.phase != RESTART)
    return max((event.invoked for event in starts), default=0)


def _meaning(call: FileCall) -> tuple[str, ...]:
    return call.operation, *call.paths[-1:]


def _says_nothing(calls: list[Event[FileCall]], at: int) -> bool:
    """Programs inspect nearly every file that they open, and a call next to that one says as much."""

    def goes_with(others: list[Event[FileCall]], operations: tuple[str, ...]) -> bool:
        own = calls[at].actor.copy, calls[at].op.path
        return any((e.actor.copy, e.op.path) == own and e.op.operation in operations for e in others)

    return calls[at].op.operation == "inspect" and (
        goes_with(calls[at - 1 : at], ("create", "empty")) or goes_with(calls[at + 1 : at + 2], ("read", "inspect"))
    )


def _only_a_folder(*entries: Entry | None) -> bool:
    return all(entry is None or entry.kind == "folder" for entry in entries)
