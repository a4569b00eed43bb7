"""`upgrade`: today's code meets the data of an earlier version."""

import os
import signal
import stat
import time
from pathlib import Path
from typing import Any

from org_chaos.errors import NoteError
from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.faults.stage import Unprepared
from org_chaos.lab.content import Store
from org_chaos.lab.errors import NoEvidence, NoPoint
from org_chaos.lab.record import Run
from org_chaos.lab.revision import earlier_files, with_folders
from org_chaos.lab.state import Entry, State, is_noise, is_within, same, shown
from org_chaos.org.parse import parse
from org_chaos.org.tangle import tangle
from org_chaos.org.text import Text
from org_chaos.plan.keys import NAME, Key, several
from org_chaos.words import listing

_BUILT = (".o", ".a", ".so", ".class", ".jar", ".rlib", ".wasm")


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
        return Sweep([Case(point, variant=revision) for point, revision in enumerate(revisions, 1)], len(revisions))

    def provoke(self, control: Run, case: Case) -> Trial:
        revision, store = str(case.variant), self.stage.bench.disk.store
        self.stage.reset()
        built = {path: entry for path, entry in self.stage.floor.items() if _is_code(store, path, entry)}
        data, sources = self._data_of(revision)
        self.stage.resume(with_folders(self.stage.bench, sources | built | data))
        names = listing(shown(path) for path, entry in data.items() if entry and entry.kind == "file")
        prelude = [f"`setup` runs in {revision}, and leaves {names}", "the code becomes today's"]
        action = f"an upgrade from {revision}"
        return Trial(self.stage.run(), action, prelude=prelude, must_succeed=True, detail=(revision, names))

    def _data_of(self, revision: str) -> tuple[State, State]:
        """What that version leaves, and today's sources that differ, made newer so that a build notices them."""
        disk = self.stage.bench.disk
        code = self._with_tangled(earlier_files(self.stage.bench, revision))
        if all(same(entry, disk.pristine(path)) for path, entry in code.items()):
            raise NoPoint(f"upgrade has no point to fire at, because {revision} has the same files as today")
        earlier = self.stage.on_top_of(code)
        try:
            earlier.reset()
        except Unprepared as error:
            raise NoEvidence(f"in {revision}, {error}") from None
        for service in reversed(earlier.services.values()):
            service.send(signal.SIGTERM)
            service.await_death()
        data = {p: e for p, e in disk.settle().items() if not same(e, disk.entry(p, code)) and not is_noise(p)}
        data = {path: entry for path, entry in data.items() if not _is_code(disk.store, path, entry)}
        if not any(entry and entry.kind == "file" for entry in data.values()):
            raise NoPoint(f"upgrade has no point to fire at, because `setup` writes no file in {revision}")
        today = ((path, disk.pristine(path)) for path in code if not same(code[path], disk.pristine(path)))
        return data, {
            p: e._replace(modified=time.time_ns()) for p, e in today if e and e.kind == "file" and not e.names
        }

    def _with_tangled(self, files: State) -> State:
        """Where only the note is committed, today's tangled files must not pass for the earlier code."""
        bench, tangled = self.stage.bench, dict[str, Entry | None]()
        folder, store = bench.site.working_folder, bench.disk.store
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
        return with_folders(bench, files | {path: entry for path, entry in tangled.items() if not files.get(path)})


def _is_code(store: Store, path: str, entry: Entry | None) -> bool:
    """What `setup` builds is no data."""
    if not entry or entry.kind != "file":
        return False
    return path.endswith(_BUILT) or store.load(entry.content, 0, 4).startswith((b"\x7fELF", b"#!"))
