"""What a line of a note belongs to."""

from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.org.document import Document
from org_chaos.spec.discover import projects_in
from org_chaos.spec.project import Criterion, Project


def project_at(note: Document, line: int) -> Project | None:
    projects = {project.line: project for project in projects_in(note, CATALOGUE)}
    return next((projects[above.line] for above in note.heading_at(line).lineage() if above.line in projects), None)


def criterion_at(note: Document, project: Project, line: int) -> Criterion | None:
    criteria = {criterion.line: criterion for criterion in project.criteria if criterion.keyword}
    return next((criteria[above.line] for above in note.heading_at(line).lineage() if above.line in criteria), None)
