"""The values that `:var` gives to a block."""

import re

from org_chaos.org.tangle import lisp
from org_chaos.org.tangle.header_args import HeaderArgs, words
from org_chaos.org.tangle.lisp import HLINE, NotConstantError, Value
from org_chaos.org.tangle.named_data import value_of


def variables(args: HeaderArgs) -> dict[str, Value]:
    """In Org's order: a name that is given again moves to the end."""
    written: dict[str, tuple[str, str]] = {}
    for source in args.variables:
        for assignment in _assignments(args.read(":var", source)) or [""]:
            if not (parts := re.fullmatch(r"([^=\s]+)[ \t]*=(.+)", assignment)):
                raise args.needs_emacs(
                    f":var {source} has a part that is not NAME=VALUE", "correct it", (":var", source)
                )
            written.pop(parts[1], None)
            written[parts[1]] = parts[2].strip(" \t"), source
    return {name: _value(name, text, source, args) for name, (text, source) in written.items()}


def _assignments(source: str) -> list[str]:
    assignments: list[str] = []
    for word in words(source):
        if assignments and (assignments[-1].endswith("=") or word.startswith("=")):
            assignments[-1] += word
        else:
            assignments.append(word)
    return [assignment.strip(" \t") for assignment in assignments]


def _value(name: str, text: str, source: str, args: HeaderArgs) -> Value:
    try:
        value = lisp.constant(text) if lisp.is_code(text) else lisp.cell(text)
        value = value_of(text, args.document) if value == text else value
        return _without_labels(value, args) if isinstance(value, list) else value
    except NotConstantError:
        cause = f":var {name}={text} needs Lisp, a block's result, or data that is not found in the note"
        raise args.needs_emacs(cause, "write a number or a string in quotes", (":var", source)) from None


def _without_labels(rows: list[Value], args: HeaderArgs) -> list[Value]:
    """What `:colnames`, `:rownames` and `:hlines` leave of a table."""
    if ":colname-names" in args.written or ":rowname-names" in args.written:
        raise NotConstantError
    has_header = rows[1:2] == [HLINE] and rows.count(HLINE) == 1
    if (columns := args.get(":colnames")) != "no" and (columns is not None or has_header):
        first = next((index for index, row in enumerate(rows) if row != HLINE), len(rows))
        rows = rows[first + 1 + (rows[first + 1 : first + 2] == [HLINE]) :]
    if args.get(":rownames") not in (None, "no"):
        if not all(isinstance(row, list) or row == HLINE for row in rows):
            raise NotConstantError
        rows = [row[1:] for row in rows if isinstance(row, list)]
    keeps_rules = ":hlines" in args.written and args.get(":hlines") in (None, "yes")
    return rows if keeps_rules else [row for row in rows if row != HLINE]
