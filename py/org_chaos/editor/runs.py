"""Actuating a note that may be open in the editor.

It takes two requests. `actuate` makes the trials. `publish` then gets the note's text as it is by now, writes the
report, and answers with the edits that mark that text; it is repeated if the text has changed again meanwhile.
"""

import os
import threading
from collections.abc import Hashable
from typing import NamedTuple

from org_chaos.editor import projects
from org_chaos.editor.edits import edits
from org_chaos.editor.request import Reply, Request
from org_chaos.errors import NoteError, Problem
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline import consent
from org_chaos.pipeline.actuate import attack, prepare
from org_chaos.pipeline.publish import publish, publish_for_editor
from org_chaos.pipeline.scan import unrun
from org_chaos.pipeline.settings import Progress
from org_chaos.pipeline.tangle import write
from org_chaos.report.results import CriterionResult, ProjectResult, Results
from org_chaos.report.text import tally

_KEPT = 32  # Finished runs that can still be published.


class _Run(NamedTuple):
    result: ProjectResult
    files: list[Tangled]


class Runs:
    def __init__(self) -> None:
        self._finished: dict[str, _Run] = {}
        self._latest: dict[Hashable, threading.Event] = {}
        self._lock = threading.Lock()

    def actuate(self, request: Request) -> Reply:
        """The project with the request's `name`; without one, the criterion at point."""
        if request.fields.get("name") is None:
            project, criterion = request.criterion(note := request.document())
            result, only = ProjectResult(project, [CriterionResult(criterion)]), criterion.identity
        else:
            project = projects.named(request)
            note, result, only = request.document(project.note), unrun(project), None
        if not project.note.exists():
            raise NoteError(Problem("this note has never been saved; save it first", project.note))
        files = prepare(result, note, writes=True, force=bool(request.fields.get("force")))
        if result.project.problems:
            raise NoteError(*result.project.problems)
        if project.ready:
            assert project.path
            experiments = [(c.criterion.title, each) for c in result.criteria for each in c.criterion.experiments]
            request.fields["file"] = str(project.note)  # Its buffer says whether consent is asked for.
            request.permit(consent.deeds(project.path, project.test, experiments, files))
            self._supersede((os.path.realpath(project.note), project.name, only), request.settings.cancel)
            if not only:
                projects.see(note, project)
            request.settings.on_progress(Progress(project.name, "tangling"))
            result.notices += write(files).notices
            attack(result, files, request.settings)
        run = None if result.reason else self._keep(_Run(result, files))
        return _summary(result) | {"run": run, "tangled": [str(file.path) for file in files]}

    def publish(self, request: Request) -> Reply:
        result, files = self._finished[request.fields["run"]]
        note = result.project.note
        if (text := request.text(note)) is None:
            publish(result, files)
            return _summary(result)
        marked = publish_for_editor(result, files, request.document(note), bool(request.fields.get("read_only")))
        return _summary(result) | {"edits": edits(text, str(marked.text))}

    def _supersede(self, subject: Hashable, cancel: threading.Event) -> None:
        """An earlier run of the same thing must not publish its older results after this one."""
        with self._lock:
            if earlier := self._latest.get(subject):
                earlier.set()
            self._latest[subject] = cancel

    def _keep(self, run: _Run) -> str:
        with self._lock:
            self._finished[name := os.urandom(8).hex()] = run
            self._finished = dict(list(self._finished.items())[-_KEPT:])
        return name


def _summary(result: ProjectResult) -> Reply:
    results = Results([result])
    return {**results.to_json(), "summary": tally(results), "status": results.exit_status, "output": result.test_output}
