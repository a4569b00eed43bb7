"""Actuating a note that may be open in the editor.

It takes two requests. `actuate` makes the trials. `publish` then gets the note's text as it is by now, writes the
report, and answers with the edits that mark that text; it is repeated if the text has changed again meanwhile.
Where Org itself sets the keywords, one more `publish` brings the report's links up to date with what Org has added.
"""

import os
import threading
from collections.abc import Hashable

from org_chaos.editor import finding, projects
from org_chaos.editor.edits import edits
from org_chaos.editor.request import Reply, Request
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Document
from org_chaos.pipeline import consent
from org_chaos.pipeline.actuate import prepare, tangle_and_attack
from org_chaos.pipeline.marks import counterpart
from org_chaos.pipeline.publish import publish, publish_for_editor
from org_chaos.pipeline.scan import unrun
from org_chaos.report.results import CriterionResult, ProjectResult, Results
from org_chaos.report.text import tally
from org_chaos.spec.discover import projects_in
from org_chaos.spec.project import Criterion

_KEPT = 32  # Finished runs that can still be published.


class Runs:
    def __init__(self) -> None:
        self._finished: dict[str, ProjectResult] = {}
        self._latest: dict[Hashable, threading.Event] = {}
        self._lock = threading.Lock()

    def actuate(self, request: Request) -> Reply:
        note, result, only = _chosen(request)
        project = result.project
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
            finding.remember(project)
            if not only:
                projects.see(note, project)
            tangle_and_attack(result, note, files, request.settings)
        run = None if result.reason else self._keep(result)
        return _summary(result) | {"run": run, "tangled": [str(file.path) for file in files], "criterion": only}

    def publish(self, request: Request) -> Reply:
        result, marking = self._finished[request.fields["run"]], request.fields.get("marking") or "all"
        if (text := request.text(path := result.project.note)) is None:
            publish(result)
            return _summary(result)
        for chosen in result.criteria:
            if (name := _name(chosen.criterion)) in (request.fields.get("refused") or ()):
                result.notices.append(f'Org did not let "{name}" become {chosen.marked}; something blocks it')
                chosen.marked = None
        note = request.document(path)
        now = counterpart(result.project, projects_in(note, CATALOGUE))
        lines = {criterion.identity: criterion.line for criterion in (now.criteria if now else ())}
        marked = publish_for_editor(result, note, marking)
        keywords = [
            {"line": lines[chosen.criterion.identity], "keyword": chosen.marked, "name": _name(chosen.criterion)}
            for chosen in result.criteria
            if chosen.marked and marking == "properties"
        ]
        return _summary(result) | {"edits": edits(text, str(marked.text)), "keywords": keywords}

    def _supersede(self, subject: Hashable, cancel: threading.Event) -> None:
        """An earlier run of the same thing must not publish its older results after this one."""
        with self._lock:
            if earlier := self._latest.get(subject):
                earlier.set()
            self._latest[subject] = cancel

    def _keep(self, run: ProjectResult) -> str:
        with self._lock:
            self._finished[name := os.urandom(8).hex()] = run
            self._finished = dict(list(self._finished.items())[-_KEPT:])
        return name


def _chosen(request: Request) -> tuple[Document, ProjectResult, tuple[str, int] | None]:
    """The project with the request's `name`, or one `criterion` of it. Without a name, the criterion at point."""
    if request.fields.get("name") is None:
        project, criterion = request.criterion(note := request.document())
        return note, ProjectResult(project, [CriterionResult(criterion)]), criterion.identity
    project = finding.named(request)
    note, result = request.document(project.note), unrun(project)
    if not (only := request.fields.get("criterion")):
        return note, result, None
    result.criteria = [chosen for chosen in result.criteria if chosen.criterion.identity == tuple(only)]
    if not result.criteria:
        raise NoteError(Problem(f'the note no longer has the criterion "{only[0]}"', project.note, project.line or 1))
    return note, result, result.criteria[0].criterion.identity


def _name(criterion: Criterion) -> str:
    return criterion.title + f" ({criterion.occurrence + 1})" * bool(criterion.occurrence)


def _summary(result: ProjectResult) -> Reply:
    results = Results([result])
    return {**results.to_json(), "summary": tally(results), "status": results.exit_status, "output": result.test_output}
