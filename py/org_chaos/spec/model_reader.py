"""From the keys of a model's block and its table to an `Experiment`, or to all that is wrong with them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

from org_chaos.errors import NoteError, Problem, suggest
from org_chaos.org.table import Table
from org_chaos.spec.experiment import Experiment, FaultSpec
from org_chaos.spec.expression import assignments, condition
from org_chaos.spec.model import COLUMNS, Model, Row, Rule
from org_chaos.spec.model_keys import MODEL_KEYS
from org_chaos.spec.validate import Complain, convert_keys
from org_chaos.words import clip

_REMARKS = "note"  # A column that is for people.
_AS_CODE = re.compile(r"([~=`])(\S(?:.*\S)?)\1")
_RULE_KINDS: tuple[Literal["always", "finally"], ...] = ("always", "finally")

Mistakes = Iterator[tuple[int, str]]


def check_model_keys(written: dict[str, Any], complain: Complain) -> dict[str, Any]:
    return convert_keys(written, MODEL_KEYS, " for a model", complain)


def read_model(
    written: dict[str, Any],
    file: Path | None = None,
    line_of: Callable[[str], int] = lambda word: 0,
    tables: Sequence[Table] = (),
) -> Experiment:
    """`line_of` finds a word in the block, and gives the block's own line for none. Raises `NoteError`."""

    def require_none(mistakes: Iterable[tuple[int, str]]) -> None:
        if problems := [Problem(message, file, line) for line, message in mistakes]:
            raise NoteError(*problems)

    wrong: list[tuple[int, str]] = []
    keys: dict[str, Any] = {key.name: key.default for key in MODEL_KEYS}
    keys |= check_model_keys(written, lambda word, message: wrong.append((line_of(word), message)))
    if "model" not in written:
        wrong.append((line_of(""), 'this block has no "model"; name its table, as in model = "checkout"'))
    require_none(wrong)
    name = keys["model"] if isinstance(keys["model"], str) else None
    if name:
        require_none(_table_mistakes(name, tables, line_of("model")))
        rows = _rows(next(table for table in tables if table.name == name))
    else:
        rows = [_row(cells, line_of(cells.get("step") or "model")) for cells in keys["model"]]
    stated = ((kind, says, test) for kind in _RULE_KINDS for says, test in (keys[kind] or {}).items())
    rules = [Rule(kind, says, test, line_of(test)) for kind, says, test in stated]
    model = Model(tuple(rows), keys["state"] or {}, tuple(rules), keys["idle"], keys["max_states"], name, file)
    require_none(_syntax_mistakes(model))
    require_none(_name_mistakes(model, line_of("idle")))
    faults = tuple(FaultSpec(kind, {}, {}) for kind in dict.fromkeys(keys["fault"]))
    return Experiment(run="", faults=faults, written=written, line=line_of(""), model=model)


def _table_mistakes(name: str, tables: Sequence[Table], line: int) -> Mistakes:
    named = [table for table in tables if table.name == name]
    if not named:
        near = suggest(name, (table.name for table in tables)) if tables else f'put "#+name: {name}" just above it'
        yield line, f'no table is named "{name}"; {near}'
        return
    for other in named[1:]:
        yield other.line, f'the table at line {named[0].line} is named "{name}" too; rename one of them'
    header, *rows = named[0].rows
    columns = [text.lower() for text in header.texts]
    if set(columns).isdisjoint(COLUMNS):
        yield header.line, f"the first row of a model names its columns; choose from {', '.join(COLUMNS)}"
        return
    for column in filter(None, columns):
        if column not in (*COLUMNS, _REMARKS):
            yield header.line, f'unknown column "{column}"; {suggest(column, (*COLUMNS, _REMARKS))}'
        elif columns.count(column) > 1:
            yield header.line, f'the column "{column}" stands twice; remove one'
    if not rows:
        yield header.line, "this table has no rows; add one for each step"
    for row in rows:
        if any(text and not column for column, text in zip_longest(columns, row.texts)):
            yield row.line, r'this row has text under no column; a "|" ends a cell, so write "or" or \vert{}'


def _rows(table: Table) -> list[Row]:
    header, *rows = table.rows
    return [_row(dict(zip(map(str.lower, header.texts), row.texts, strict=False)), row.line) for row in rows]


def _row(cells: dict[str, str], line: int) -> Row:
    texts = (cells.get(column, "").replace("\xa0", " ").strip() for column in COLUMNS)
    actor, step, wait, when, do = (found[2] if (found := _AS_CODE.fullmatch(text)) else text for text in texts)
    return Row(unicodedata.normalize("NFC", actor), step, wait, when, do, line)


def _syntax_mistakes(model: Model) -> Mistakes:
    cells = [(row.line, name, getattr(row, name)) for row in model.rows for name in ("wait", "when", "do")]
    for line, name, text in (*cells, *((rule.line, rule.kind, rule.test) for rule in model.rules)):
        try:
            if name == "do":
                assignments(text)
            elif text:
                condition(text)
        except ValueError as error:
            yield line, f'{name} "{clip(text, 60)}": {error}'
    for row in model.rows:
        if not (row.step or row.wait or row.when or row.do):
            yield row.line, "this row has no step; name it, or remove the row"


def _name_mistakes(model: Model, idle_line: int) -> Mistakes:
    for rows in (*model.actors.values(), *([row] for row in model.events)):
        yield from _own_name_mistakes(rows, model)
    for rule in model.rules:
        for name in sorted(rule.reads - model.state.keys()):
            yield rule.line, f'"{name}" is not in state, which is all that an invariant can read; {_near(name, model)}'
    for actor in model.idle:
        if actor not in model.actors:
            yield idle_line, f'no actor is named "{actor}"; {suggest(actor, model.actors)}'


def _own_name_mistakes(rows: list[Row], model: Model) -> Mistakes:
    """A slip in a shared name would silently make it the actor's own, so each of those must be set and then read."""
    first_set: dict[str, int] = {}
    read: set[str] = set()
    for row in rows:
        tests = ((guard.reads, ()) for guard in row.guards)
        for reads, names in (*tests, *((each.value.reads, each.names) for each in row.assignments)):
            for name in sorted(reads - model.state.keys() - first_set.keys() - read):
                yield row.line, f'"{name}" is read before it is set, and is not in state; {_near(name, model)}'
            read |= reads
            first_set = {name: row.line for name in names if name not in model.state} | first_set
    owner = rows[0].actor or "this event"
    for name, line in first_set.items():
        if name not in read:
            yield line, f'"{name}" is not in state, and {owner} never reads it; {_near(name, model)}'


def _near(name: str, model: Model) -> str:
    return suggest(name, model.state, "add it to state if it is shared, and put a text in quotes")
