"""`upgrade`: today's code meets the data of an earlier version."""

import os
import signal
import stat
import time
from pathlib import Path
from typing import Any, NamedTuple

from org_chaos.core.errors import NoEvidence, NoPoint
from org_chaos.core.state import Entry, State, has_content, is_folder, is_noise, is_within, same, shown
from org_chaos.errors import NoteError
from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.faults.revision import earlier_files, with_folders
from org_chaos.faults.stage import Unprepared
from org_chaos.fs.store import Store
from org_chaos.fs.watch import Openings
from org_chaos.org.parse import parse
from org_chaos.org.tangle import tangle
from org_chaos.org.text import Text
from org_chaos.runner.record import Run
from org_chaos.spec.keys import NAME, Key, several
from org_chaos.words import listing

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


class Upgrade(Fault):
    kind = "upgrade"
    summary = "`setup` runs in an earlier git revision. `run` gets its data and today's code, and must succeed."
    keys = (Key("from", several(NAME), "Tags, branches or commits, each tried by itself.", ("HEAD",)),)
    own_invariant = "`run` must succeed on the earlier data"
    needs_invariant = False
    may_heal = False

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        return None if keys.get("setup") else "upgrade needs a `setup`, in which the earlier version makes its data"

    def sweep(self, control: Run) -> Sweep:
        revisions = self.settings["from"]
        cases = [Case(point, variant=revision) for point, revision in enumerate(revisions, 1)]
        return Sweep(cases, len(revisions), _GAPS)

    def provoke(self, control: Run, case: Case) -> Trial:
        revision, sandbox = str(case.variant), self.stage.sandbox
        self.stage.reset()
        built = {path: entry for path, entry in self.stage.floor.items() if _is_code(sandbox.disk.store, path, entry)}
        legacy = self._legacy_of(revision)
        today = {path: sandbox.disk.pristine(path) for path in legacy.differing}
        setups_differ = legacy.used_difference or self._setup_opens(today)
        rebuilt = {path: entry for path, entry in built.items() if not same(entry, legacy.built.get(path))}
        files, copies = with_folders(sandbox, _made_newer(today) | built | legacy.data), _copied_scripts(legacy)
        sandbox.reset(files, {})
        with self._openings(today | rebuilt) as new_code, self._openings(copies) as old_code:
            self.stage.resume(files)
            run = self.stage.run()
        action = f"an upgrade from {revision}"
        has_worked = run.status in self.stage.experiment.success and not run.hung and not self.stage.services.dead()
        if has_worked and not new_code.seen:
            itself = f"{action} compares one version with itself"
            if not setups_differ:
                unused = f"neither `setup` nor `run` opens a file that differs ({listing(map(shown, today))})"
                return Trial(run, action, fired=False, doubt=f"{itself}: {unused}; build the program in `setup`")
            if copies and old_code.seen:
                stale = f"`run` uses the earlier code that `setup` has copied ({listing(map(shown, copies))})"
                return Trial(run, action, fired=False, doubt=f"{itself}: {stale}; make `run` install today's")
        names = listing(shown(path) for path, entry in legacy.data.items() if entry and entry.kind == "file")
        prelude = [f"`setup` runs in {revision}, and leaves {names}", "the code becomes today's"]
        return Trial(run, action, prelude=prelude, must_succeed=True, detail=(revision, names))

    def _legacy_of(self, revision: str) -> _Legacy:
        disk = self.stage.sandbox.disk
        code = self._with_tangled(earlier_files(self.stage.sandbox, revision))
        if not (differing := {path: entry for path, entry in code.items() if not same(entry, disk.pristine(path))}):
            raise NoPoint(f"upgrade has no point to fire at, because {revision} has the same files as today")
        earlier = self.stage.on_top_of(code)
        self.stage.sandbox.reset(code, {})
        try:
            with self._openings(differing) as openings:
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

    def _setup_opens(self, today: State) -> bool:
        """Today's `setup` may open a file that the earlier version lacks, such as a new migration."""
        self.stage.sandbox.reset({}, {})
        with self._openings(today) as openings:
            self.stage.on_top_of({}).reset()
        return openings.seen

    def _openings(self, files: State) -> Openings:
        paths = (path for path, entry in files.items() if entry and not is_folder(entry))
        return Openings(self.stage.sandbox.disk.root, paths)

    def _with_tangled(self, files: State) -> State:
        """Where only the note is committed, today's tangled files must not pass for the earlier code."""
        sandbox, tangled = self.stage.sandbox, dict[str, Entry | None]()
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
