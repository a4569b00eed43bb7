"""The `atomic` invariant: files are all as before, or all as after."""

from __future__ import annotations

import contextlib
import hashlib
import os
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.checkers.checker import Calibration, Checker
from org_chaos.checkers.named_files import NamedFiles
from org_chaos.core.calls import FileCall
from org_chaos.core.effects import (
    Damaged,
)
from org_chaos.core.errors import Unsupported
from org_chaos.core.history import Phase
from org_chaos.core.plan import Plan
from org_chaos.core.state import same, shown
from org_chaos.core.trial import Baseline, Judgement, Tap, Trial, Valid, Violation
from org_chaos.spec.keys import PATH, Key, several
from org_chaos.words import code, listing

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


Digests = dict[str, bytes]
"""By the name under which the user knows a file. One that does not exist has no entry."""

_EMPTY = b"empty"


class Versions(NamedTuple):
    digests: Digests
    unmatched: tuple[str, ...] = ()  # The patterns that name no file.
    still_damaged: tuple[str, ...] = ()  # As the fault itself left them, which `run` is not to blame for.
    hidden: frozenset[str] = frozenset()  # Those that a glob names only as dot files, or in a folder below.


class Ends(NamedTuple):
    before: Digests
    after: Digests


class Atomic(Checker):
    patterns = Key(
        "atomic", several(PATH), "Files, folders or globs that end all as before `run` or all as after it.", ()
    )
    _named: dict[str, NamedFiles] | None = None

    @property
    def promise(self) -> str:
        return f"{listing(map(code, self.patterns))} must be wholly as before the run, or wholly as after it"

    def calibrate(self, runner: Runner, control: Trial) -> Calibration:
        self.workload.set_up(runner)
        before, after = self._versions(runner), control.history.last(Versions) or Versions({})
        if doubt := self._unfitness(runner, before.digests, after.digests):
            return Calibration(doubt=doubt)
        never = self._never_used(runner, control, [name for name in after.unmatched if name in before.unmatched])
        vacuity = f"`atomic` names {listing(never)}, but no such file is there before, during or after the control"
        return Calibration(Ends(before.digests, after.digests), vacuity=vacuity if never else "")

    def read(self, runner: Runner, baseline: Baseline, phase: Phase) -> None:
        versions, damage = self._versions(runner), runner.trial.effects(Damaged)
        kept = tuple(shown(path) for path, entry in damage if same(runner.sandbox.disk.entry(path), entry))
        runner.record(versions._replace(still_damaged=kept), phase)

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        if not (ends := baseline.expected(Ends)) or not (now := trial.history.last(Versions)):
            return Valid()
        found = ends.after if trial.has_ever_succeeded and not trial.succeeded else ends.before  # By the last attempt.
        excused = {name: found[name] for name in now.still_damaged if name in found}
        drafts = now.hidden - ends.before.keys() - ends.after.keys()  # Such names are how programs hide them.
        digests = {name: digest for name, digest in now.digests.items() if name not in drafts}
        if wrong := _wrong(digests | excused, *ends, trial.has_ever_succeeded):
            return Violation("files", wrong[1][0], wrong[0], files=tuple(wrong[1]))
        return Valid()

    def _versions(self, runner: Runner) -> Versions:
        runner.sandbox.disk.scan()
        found = {pattern: list(named) for pattern, named in self._files(runner).items()}
        every = [file for files in found.values() for file in files]
        digests = {file.name: _digest(runner, file.path) for file in every}
        hidden = frozenset(digests) - {file.name for file in every if not file.is_hidden}
        return Versions(digests, tuple(pattern for pattern, files in found.items() if not files), hidden=hidden)

    def _files(self, runner: Runner) -> dict[str, NamedFiles]:
        self._named = self._named or {pattern: NamedFiles(runner, pattern) for pattern in self.patterns}
        return self._named

    def _never_used(self, runner: Runner, control: Trial, absent: list[str]) -> list[str]:
        """Of the names with no file before or after, those that are no journal either, which comes and goes."""
        if absent and "" not in control.tap.victims:
            with contextlib.suppress(Unsupported):
                control = runner.run(self.workload, Plan(), Tap(frozenset({""})))
        used = {
            path
            for event in control.history.of(FileCall)
            if not event.op.absent or event.op.operation == "create"
            for path in event.op.paths
        }
        return [name for name in absent if not any(map(self._files(runner)[name].covers, used))]

    def _unfitness(self, runner: Runner, before: Digests, after: Digests) -> str:
        """Why the control's files are nothing to compare a trial's with, if they are not."""
        sandbox = runner.sandbox
        places = {name: os.path.realpath(os.path.join(sandbox.layout.working_folder, name)) for name in self.patterns}
        if strays := [name for name, place in places.items() if not sandbox.decoder.inside(place)]:
            return f"`atomic` names {listing(strays)}, but only the trial's own files are attacked and restored"
        if before == after:
            exists = "does not change" if before else "does not exist before or after"
            return f"`atomic` shows nothing, because {listing(self.patterns)} {exists} in the control"
        doubt = self.repeat_setup(runner, before, lambda runner: self._versions(runner).digests)
        if doubt := doubt or self.repeat_control(runner):
            return doubt
        if names := _differing(self._versions(runner).digests, after):
            unlike = f"two controls leave {listing(names)} different"
            return f"`atomic` has no one result to expect: {unlike}; use `observe` or a `check`"
        return ""


def _digest(runner: Runner, path: str) -> bytes:
    """From the snapshot, which has read only what has changed of a large file."""
    if os.path.islink(path) and not os.path.isfile(path):
        return b"link to " + os.fsencode(os.readlink(path))
    name = runner.sandbox.decoder.inside(os.path.realpath(path))
    if not os.access(path, os.R_OK):
        return b"unreadable"
    if not os.path.getsize(path):
        return _EMPTY
    if entry := name and runner.sandbox.disk.entry(name):
        return hashlib.sha256(b"".join(map(b"".join, entry.content.groups))).digest()
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").digest()


def _differing(one: Digests, other: Digests) -> list[str]:
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))


def _wrong(now: Digests, before: Digests, after: Digests, succeeded: bool) -> tuple[str, list[str]] | None:
    """What is wrong and with which files, if anything is."""
    not_old, not_new = _differing(now, before), _differing(now, after)
    if not not_new or (not not_old and not succeeded):
        return None
    if broken := [name for name in not_old if name in not_new]:
        state = {None: "missing", _EMPTY: "empty"}.get(now.get(broken[0]), "neither as before nor as after")
        return f"{broken[0]} is {state}", broken
    stale = f"{listing(not_new)} {_is(not_new)} still as before"
    return (
        f"{listing(not_old)} {_is(not_old)} new, but {stale}" if not_old else f"`run` succeeded, but {stale}"
    ), not_new


def _is(names: list[str]) -> str:
    return "is" if len(names) == 1 else "are"
