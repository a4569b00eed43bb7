"""One experiment by itself: a block in a buffer, a report's replay block, or one given on the command line.

None of these changes a real file.
"""

import os
import shlex
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from org_chaos.core.verdict import Fracture, Fractured, Verdict
from org_chaos.engine.catalogue import CATALOGUE
from org_chaos.engine.options import Options
from org_chaos.errors import NoteError, Problem, suggest
from org_chaos.org.document import Block, Document
from org_chaos.org.parse import read
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline.consent import Deeds, deeds
from org_chaos.pipeline.notes import Place
from org_chaos.pipeline.point import criterion_at, project_at
from org_chaos.pipeline.session import Session
from org_chaos.pipeline.settings import Progress, Settings, files_inside
from org_chaos.spec.blocks import BlockReader, is_chaos
from org_chaos.spec.experiment import Experiment
from org_chaos.spec.folders import folder_problem
from org_chaos.spec.validate import standalone


def try_keys(keys: dict[str, Any], folder: Path, settings: Settings) -> Verdict:
    return _explore(standalone(keys, CATALOGUE), folder, (), [], settings, None)


def run_block(
    document: Document,
    line: int,
    settings: Settings,
    keep: str | None = None,
    permit: Callable[[Deeds], None] = lambda deeds: None,
) -> Verdict:
    """Run the `chaos` block at a line, in the folder of the project or report around it, else the note's own.

    `permit` first sees all that would be run, and may raise.
    """
    block = next((b for b in document.blocks if is_chaos(b) and b.line <= line <= b.end_line), None)
    if not block:
        raise NoteError(Problem("there is no chaos block here", document.path, line))
    reader = BlockReader(document, CATALOGUE)
    if not (experiment := reader.experiment(block)):
        raise NoteError(*reader.problems)
    folder, exclude = _surroundings(document, block)
    if problem := folder_problem(document, folder, block.line):
        raise NoteError(problem)
    files = files_inside(folder, document, settings.evaluate)
    if experiment.commands:
        permit(deeds(folder, None, [("this block", experiment)], files))
    known_as = next((name for name, replay in fractures_in(document).items() if replay is block), None)
    if known_as:  # It has one fracture to tell of, and at once.
        tell = settings.on_progress
        settings = replace(settings, on_progress=lambda progress: tell(progress._replace(found=None)))
    verdict = _explore(experiment, folder, exclude, files, settings, keep, _name_in_project(document, block))
    if known_as and isinstance(verdict, Fractured):
        return replace(verdict, fractures=(replace(verdict.fractures[0], id=known_as), *verdict.fractures[1:]))
    return verdict


def _name_in_project(document: Document, block: Block) -> str | None:
    project = project_at(document, block.line)
    if project and (criterion := criterion_at(document, project, block.line)):
        numbers = (number for number, each in enumerate(criterion.experiments) if each.line == block.line)
        return next((project.name_of(criterion, number) for number in numbers), None)
    return None


def place_to_keep(fracture_id: str) -> str:
    """A new name for the folder that gets a fracture's broken state."""
    return os.path.join(tempfile.gettempdir(), f"chaos-{fracture_id.replace(os.sep, '-')}-{os.urandom(3).hex()}")


def replay_blocks(report: Place, fracture_id: str | None) -> tuple[Document, dict[str, Block]]:
    """A report, and the blocks of all its fractures or of those whose id starts with `fracture_id`."""
    document = read(Path(os.path.abspath(report)))
    blocks = fractures_in(document)
    chosen = {name: block for name, block in blocks.items() if name.startswith(fracture_id or "")}
    if not chosen:
        message = f'no fracture has the id "{fracture_id}"; {suggest(fracture_id or "", blocks)}'
        raise NoteError(Problem(message if blocks else "this file holds no fracture to replay", document.path))
    return document, chosen


def fractures_in(report: Document) -> dict[str, Block]:
    """The block that replays each fracture, by its id."""
    return {
        report.inherited(block.heading, "CUSTOM_ID"): block
        for block in filter(is_chaos, report.blocks)
        if report.inherited(block.heading, "CHAOS_FOLDER")
    }


def _surroundings(document: Document, block: Block) -> tuple[Path, tuple[str, ...]]:
    if stated := document.inherited(block.heading, "CHAOS_FOLDER"):
        exclude = shlex.split(document.inherited(block.heading, "CHAOS_EXCLUDE"))
        return Path(os.path.abspath(document.path.parent / stated)), tuple(exclude)
    if project := project_at(document, block.line):
        if not project.path:
            raise NoteError(
                *project.problems or [Problem("the project has no folder; set PROJECT_PATH", document.path)]
            )
        return project.path, project.exclude
    return document.path.parent, ()


def _explore(
    experiment: Experiment,
    folder: Path,
    exclude: tuple[str, ...],
    files: list[Tangled],
    settings: Settings,
    keep: str | None,
    name: str | None = None,
) -> Verdict:
    def on_trial(fault: str, done: int, total: int) -> None:
        settings.on_progress(Progress(folder.name, fault, (0, 1), (done, total), fault))

    def on_fracture(fracture: Fracture) -> None:
        settings.on_progress(Progress(folder.name, fracture.fault, (0, 1), found=fracture))

    with Session(settings, folder, exclude, files) as session:
        options = Options(settings.seed, name or experiment.run, on_trial, keep, on_fracture=on_fracture)
        return session.verdict(experiment, options)
