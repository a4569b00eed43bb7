"""A fracture of a report as an experiment of its note."""

import tomllib
from typing import NamedTuple

from org_chaos.errors import NoteError, Problem
from org_chaos.org.document import Block, Document
from org_chaos.org.indentation import code_of
from org_chaos.plan import toml
from org_chaos.plan.project import Criterion
from org_chaos.report.quoting import inline
from org_chaos.report.results import Json

# A pinned fault never holds, and the fix will move its point. So the block tries every point of that fault.
_PINS = ("at", "order")


class Regression(NamedTuple):
    line: int  # Where it starts.
    text: str  # To be inserted before that line; empty if the note has it already.


def regression(note: Document, criterion: Criterion, fracture: Json, replay: Block) -> Regression:
    name = f"regression-{fracture['id']}"
    if kept := next((block for block in note.blocks if block.name == name), None):
        return Regression(kept.line, "")
    try:
        keys = tomllib.loads(code_of(replay))
    except tomllib.TOMLDecodeError as error:
        raise NoteError(Problem(f"the replay block is not TOML any more ({error}); actuate again")) from None
    if isinstance(fault := keys.get("fault"), dict):
        settings = {setting: value for setting, value in fault.items() if setting not in _PINS}
        keys["fault"] = settings if len(settings) > 1 else fracture["fault"]
    models = [experiment.written for experiment in criterion.experiments if "model" in experiment.written]
    if "model" in keys and models:  # A replay has a copy of the rows, which no fix to the note's table would reach.
        keys["model"] = next((own for own in models if own.get("state") == keys.get("state")), models[0])["model"]
    heading = note.heading_at(criterion.line)
    last = max(line for line in range(heading.line, heading.last_line + 1) if note.text.lines[line - 1].strip())
    lines = ["", f"Once broken: {inline(fracture['title'])}", f"#+NAME: {name}", "#+begin_src chaos", toml.dumps(keys)]
    return Regression(last + 1, "\n".join([*lines, "#+end_src", ""]))
