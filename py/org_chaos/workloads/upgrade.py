"""`upgrade`: today's code meets the data of an earlier version."""

from __future__ import annotations

import os
import signal
import stat
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.checkers.commands import RunSucceeds
from org_chaos.core.cases import Case, Sweep
from org_chaos.core.effects import (
    Injected,
    Missed,
    Upgraded,
)
from org_chaos.core.errors import NoEvidence, NoPoint, Unprepared
from org_chaos.core.plan import Plan
from org_chaos.core.state import Entry, State, has_content, is_folder, is_noise, is_within, same, shown
from org_chaos.core.trial import Trial
from org_chaos.errors import NoteError
from org_chaos.fs.store import Store
from org_chaos.fs.watch import Openings
from org_chaos.org.parse import parse
from org_chaos.org.tangle import tangle
from org_chaos.org.text import Text
from org_chaos.runner.fixture import Fixture
from org_chaos.spec.keys import (
    NAME,
    Key,
    several,
)
from org_chaos.words import listing
from org_chaos.workloads.revision import earlier_files, with_folders
from org_chaos.workloads.variation import Variation

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


_BUILT = (".o", ".a", ".so", ".class", ".jar", ".rlib", ".wasm")
_SCRIPTS = (".sh", ".bash", ".py", ".pl", ".rb", ".js", ".mjs", ".cjs", ".ts", ".php", ".lua", ".el", ".awk", ".tcl")
_GAPS = (
    "the earlier version of any program that git does not track",
    "today's version of any code that `setup` installs in a form that passes for data",
)


class _Legacy(NamedTuple):
    """What `setup` leaves in an earlier version."""

    differing: State  # That version's files, where they are not as today.
    data: State
    built: State
    used_difference: bool  # `setup` has opened one of the differing files.


class Upgrade(Variation):
    summary = "`setup` runs in an earlier git revision. `run` gets its data and today's code, and must succeed."
    revisions = Key("from", several(NAME), "Tags, branches or commits, each tried by itself.", ("HEAD",))
    own_invariant = "`run` must succeed on the earlier data"
    checkers = (RunSucceeds,)
    needs_invariant = False

    def objection(self) -> str | None:
        if not self.experiment.setup:
            return "upgrade needs a `setup`, in which the earlier version makes its data"
        return super().objection()

    def sweep(self, runner: Runner, control: Trial, seed: int) -> Sweep:
        cases = [Case(Plan((("from", name),)), point, ({"at": point},)) for point, name in enumerate(self.revisions, 1)]
        return Sweep(cases, len(cases), _GAPS)

    def perform(self, runner: Runner, plan: Plan) -> None:
        self.set_up(runner, plan)
        if plan.params:
            self._work_on_data_of(runner, plan.params[0][1])
        else:
            runner.work()

    def _work_on_data_of(self, runner: Runner, revision: str) -> None:
        fixture, sandbox, title = runner.fixture, runner.sandbox, f"an upgrade from {revision}"
        built = {path: entry for path, entry in fixture.floor.items() if _is_code(sandbox.disk.store, path, entry)}
        legacy = self._legacy_of(fixture, revision)
        today = {path: sandbox.disk.pristine(path) for path in legacy.differing}
        setups_differ = legacy.used_difference or self._setup_opens(fixture, today)
        rebuilt = {path: entry for path, entry in built.items() if not same(entry, legacy.built.get(path))}
        files, copies = with_folders(sandbox, _made_newer(today) | built | legacy.data), _copied_scripts(legacy)
        data = tuple(shown(path) for path, entry in legacy.data.items() if entry and entry.kind == "file")
        lines = (f"`setup` runs in {revision}, and leaves {listing(data)}", "the code becomes today's")
        sandbox.reset(files, {})
        with self._openings(fixture, today | rebuilt) as new_code, self._openings(fixture, copies) as old_code:
            fixture.resume(files)
            runner.begin()
            runner.record(Injected(Upgraded(revision, data), title, lines))
            run = runner.work()
        if runner.trial.succeeded and not run.hung and not runner.services.dead() and not new_code.seen:
            itself = f"{title} compares one version with itself"
            if not setups_differ:
                unused = f"neither `setup` nor `run` opens a file that differs ({listing(map(shown, today))})"
                runner.record(Missed(f"{itself}: {unused}; build the program in `setup`"))
            elif copies and old_code.seen:
                stale = f"`run` uses the earlier code that `setup` has copied ({listing(map(shown, copies))})"
                runner.record(Missed(f"{itself}: {stale}; make `run` install today's"))

    def _legacy_of(self, fixture: Fixture, revision: str) -> _Legacy:
        disk = fixture.sandbox.disk
        code = self._with_tangled(fixture, earlier_files(fixture.sandbox, revision))
        if not (differing := {path: entry for path, entry in code.items() if not same(entry, disk.pristine(path))}):
            raise NoPoint(f"upgrade has no point to fire at, because {revision} has the same files as today")
        earlier = fixture.on_top_of(code)
        fixture.sandbox.reset(code, {})
        try:
            with self._openings(fixture, differing) as openings:
                earlier.reset()
        except Unprepared as error:
            raise NoEvidence(f"in {revision}, {error}") from None
        for service in reversed(earlier.services.values()):
            service.send(signal.SIGTERM)
            service.await_death()
        left = {p: e for p, e in disk.settle().items() if not same(e, disk.entry(p, code)) and not is_noise(p)}
        built = {path: entry for path, entry in left.items() if _is_code(disk.store, path, entry)}
        data = {path: entry for path, entry in left.items() if path not in built}
        if not any(entry and entry.kind == "file" for entry in data.values()):
            raise NoPoint(f"upgrade has no point to fire at, because `setup` writes no file in {revision}")
        # An empty file has its effect by being there, without being opened.
        versions = (entry for path in differing for entry in (differing[path], disk.pristine(path)))
        has_flag = any(entry and entry.kind == "file" and not entry.content.size for entry in versions)
        return _Legacy(differing, data, built, openings.seen or has_flag)

    def _setup_opens(self, fixture: Fixture, today: State) -> bool:
        """Today's `setup` may open a file that the earlier version lacks, such as a new migration."""
        fixture.sandbox.reset({}, {})
        with self._openings(fixture, today) as openings:
            fixture.on_top_of({}).reset()
        return openings.seen

    def _openings(self, fixture: Fixture, files: State) -> Openings:
        paths = (path for path, entry in files.items() if entry and not is_folder(entry))
        return Openings(fixture.sandbox.disk.root, paths)

    def _with_tangled(self, fixture: Fixture, files: State) -> State:
        """Where only the note is committed, today's tangled files must not pass for the earlier code."""
        sandbox, tangled = fixture.sandbox, dict[str, Entry | None]()
        folder, store = sandbox.layout.working_folder, sandbox.disk.store
        for path, entry in files.items():
            if path.endswith(".org") and entry and b":tangle" in (data := store.load(entry.content)):
                try:
                    note = parse(Text.decode(data), Path(folder, shown(path)))
                    found = tangle(note, lambda target: is_within(str(target), folder))
                except (NoteError, UnicodeError):
                    continue
                for file in found:
                    content, mode = store.keep(file.content), stat.S_IFREG | (file.mode or 0o644)
                    tangled[f"project/{os.path.relpath(file.path, folder)}"] = Entry("file", mode, content)
        return with_folders(sandbox, files | {path: entry for path, entry in tangled.items() if not files.get(path)})


def _made_newer(sources: State) -> State:
    """So that a build notices them."""
    now = time.time_ns()
    return {p: e._replace(modified=now) for p, e in sources.items() if e and e.kind == "file" and not e.names}


def _copied_scripts(legacy: _Legacy) -> State:
    """The data that is really a script of the earlier version, byte for byte."""
    scripts = [
        entry
        for path, entry in legacy.differing.items()
        if entry and has_content(entry) and (path.endswith(_SCRIPTS) or entry.mode & stat.S_IXUSR)
    ]
    return {path: entry for path, entry in legacy.data.items() if any(same(entry, script) for script in scripts)}


def _is_code(store: Store, path: str, entry: Entry | None) -> bool:
    """What `setup` builds is no data."""
    if not entry or entry.kind != "file":
        return False
    return path.endswith(_BUILT) or store.load(entry.content, 0, 4).startswith((b"\x7fELF", b"#!"))
