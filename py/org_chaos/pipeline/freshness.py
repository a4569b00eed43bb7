"""Whether the results that a report carries are still true."""

import os
import shutil
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, cast

from org_chaos.core.reads import Read
from org_chaos.errors import NoteError
from org_chaos.fs import fingerprints
from org_chaos.org.document import Document
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline import memory
from org_chaos.pipeline.dependencies import Record, blocks_of, digest_of, settings_of, subject, variables_of
from org_chaos.pipeline.project_view import ProjectView, unmarked
from org_chaos.pipeline.reports import last_results
from org_chaos.pipeline.settings import files_inside
from org_chaos.report.format import Change, CriterionJson, RestsOnJson
from org_chaos.spec.project import Criterion, Project

_CHANGES_NAMED = 10


class Previous(NamedTuple):
    result: CriterionJson
    changes: list[Change]  # Since then. With any, it is stale.
    record: Record | None

    def is_reusable(self, seed: int, has_budget: bool) -> bool:
        if not (record := self.record) or self.changes or record["project"]:
            return False
        return record["settings"] == settings_of(seed) and (has_budget or not record["is_cut_short"])


class Freshness:
    """Of one project, as its files and its note are now. Each file is looked at once."""

    def __init__(self, project: Project, note: Document, files: list[Tangled] | None = None) -> None:
        self._project, self._note, self._given = project, note, files
        self._now: dict[Read, str] = {}

    @cached_property
    def files(self) -> list[Tangled] | None:
        """None if the note cannot be tangled without running anything."""
        assert self._project.path
        try:
            return files_inside(self._project.path, self._note) if self._given is None else self._given
        except NoteError:
            return None

    @cached_property
    def view(self) -> ProjectView:
        return ProjectView(self._project, self._note, self.files or [])

    def previous(self, results: list[CriterionJson] | None = None) -> dict[tuple[str, int], Previous]:
        """Of the criteria that have been tried, from `results` or else from the report."""
        criteria = {criterion.identity: criterion for criterion in self._project.criteria}
        found = {}
        for result in last_results(self._project) if results is None else results:
            criterion = criteria.get((result["title"], result["occurrence"]))
            if criterion and result["verdict"] not in (None, "untested"):
                record = cast("Record | None", memory.recall_json(*subject(self._project, criterion.identity)))
                is_whole = isinstance(record, dict) and record.keys() == Record.__required_keys__
                record = record if record and is_whole and record["result"] == digest_of(result) else None
                changes = list(dict.fromkeys(self._changes(criterion, result, record)))
                changes.sort(key=lambda change: (change[0] != "file", change[1].startswith("/"), change))
                found[criterion.identity] = Previous(result, changes[:_CHANGES_NAMED], record)
        return found

    def _changes(self, criterion: Criterion, result: CriterionJson, record: Record | None) -> Iterator[Change]:
        if not (rests_on := result.get("rests_on")):
            yield "unknown", ""
            return
        if rests_on["blocks"] != blocks_of(criterion):
            yield "block", ""
        if not record:
            yield from self._changes_in_a_clone(rests_on)
            return
        for way, path, then, stamp in record["reads"]:
            read = Read(way, path)
            if (stamp is None or stamp != self.view.stamp(read)) and self._fingerprint(read) != then:
                yield "folder" if way in ("list", "import") else "revision" if way == "revision" else "file", path
        yield from (("program", name) for name, path in record["programs"].items() if shutil.which(name) != path)
        variables = variables_of(record["variables"])
        yield from (("variable", name) for name, then in record["variables"].items() if variables[name] != then)
        if self.files is None and record["note"] != unmarked(self._note):
            yield "file", self._note.path.name
        if record["project"] and record["project"] != self.view.of_all():
            yield "folder", "."

    def _changes_in_a_clone(self, rests_on: RestsOnJson) -> Iterator[Change]:
        for name, then in rests_on["files"].items():
            read = Read("list", name[:-1]) if name.endswith("/") else Read("open", name)
            if self._fingerprint(read).partition(" ")[0] != then:
                yield "folder" if read.way == "list" else "file", read.path
        if rests_on.get("and_others"):
            yield "unknown", ""

    def _fingerprint(self, read: Read) -> str:
        if read not in self._now:
            if read.way == "revision":
                from org_chaos.workloads.revision import commit_named  # It loads the sandbox.

                self._now[read] = commit_named(self.view.folder, read.path)
            else:
                self._now[read] = (
                    fingerprints.outside(*read) if os.path.isabs(read.path) else self.view.fingerprint(read)
                )
        return self._now[read]
