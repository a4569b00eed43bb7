"""What Babel adds to a block's code. It is Org with its support for Emacs Lisp, Python and the shells, and no other."""

import re

from org_chaos.org.tangle import lisp
from org_chaos.org.tangle.header_args import HeaderArgs
from org_chaos.org.tangle.lisp import HLINE, NotConstantError, Value, printed
from org_chaos.org.tangle.variables import variables

EXTENSIONS = {"python": "py", "emacs-lisp": "el", "elisp": "el"}
LISPS = ("emacs-lisp", "elisp")
SHELLS = ("sh", "bash", "shell", "zsh", "fish", "csh", "ash", "dash", "ksh", "mksh", "posh")
# The shells get a table through Org's exporter, which rewrites or drops such cells, and rows that start with a mark.
_EXPORTED_CELL = r"[\n\r|]|^\s|\s$|@@|[<\[]\d{4}-|<%%|^<[lrc]?\d*>$"
_ROW_MARKS = ("#", "*", "/", "!", "^", "_", "$")


def expanded(code: str, args: HeaderArgs, shell: str) -> str:
    """With its variables, prologue and epilogue. In any shell's block, variables are written as `shell` reads them."""
    language, values = args.block.language, {}
    if args.variables and language in (*LISPS, *SHELLS, "python"):
        values = variables(args)
    if language in LISPS and not values:
        return code + "\n"
    prologue, epilogue = args.get(":prologue"), args.get(":epilogue")
    try:
        if language in LISPS:
            return _let(values, prologue, code, epilogue)
        lines = [_assignment(name, value, args, shell) for name, value in values.items()]
    except NotConstantError:
        cause = f"how Org writes these values of :var in {language} is not known"
        raise args.needs_emacs(cause, "assign them in the code") from None
    return "\n".join(part for part in (prologue, *lines, code, epilogue) if part is not None)


def without_labels(code: str, switches: str) -> str:
    """Without the `(ref:name)` at the end of a line, by which prose refers to it."""
    custom = re.search(r'-l +"([^"]+)"', switches, re.IGNORECASE)
    label = re.escape(custom[1] if custom else "(ref:%s)").replace("%s", "[-a-z0-9_][-a-z0-9_ ]*")
    return re.sub(rf"[ \t]*{label}[ \t]*$", "", code, flags=re.MULTILINE | re.IGNORECASE)


def _let(values: dict[str, Value], prologue: str | None, code: str, epilogue: str | None) -> str:
    newline = "\n      "
    bindings = newline.join(f"({lisp.symbol(name).name} '{printed(value)})" for name, value in values.items())
    before = "" if prologue is None else prologue + newline
    after = "" if epilogue is None else f"{newline}{epilogue}\n"
    return f"(let ({bindings})\n{before}{code}{after}\n)"


def _assignment(name: str, value: Value, args: HeaderArgs, shell: str) -> str:
    if args.block.language == "python":
        return f"{name}={_python(value)}"
    if shell.endswith("fish"):
        return f"set {name} {_word(value, args)}"
    if not (shell.endswith("bash") and isinstance(value, list) and value):
        return f"{name}={_word(value, args)}"
    if not (isinstance(value[0], list) and len(value[0]) > 1):
        return f"unset {name}\ndeclare -a {name}=( {' '.join(_word(item, args) for item in value)} )"
    entries = (f"{name}[{_word(row[0], args)}]={_word(row[1:], args)}" for row in map(_cells, value))
    return "\n".join([f"unset {name}", f"declare -A {name}", *entries])


def _python(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    if isinstance(value, str) and re.search("[\n\r]", value):
        return f'""{printed(value)}""'
    return "None" if value == HLINE else printed(value)


def _word(value: Value, args: HeaderArgs) -> str:
    if not isinstance(value, list):
        text = _plain(value)
    elif value and not isinstance(value[0], list) and value[0] != HLINE:
        text = "\n".join(map(_plain, value))
    else:
        text = _table(value, args)
    return "'" + text.replace("'", "'\"'\"'") + "'"


def _table(rows: list[Value], args: HeaderArgs) -> str:
    separator, rule = args.get(":separator"), args.get(":hline-string")
    table = [[_plain(cell) for cell in _cells(row)] for row in rows if row != HLINE]
    rewritten = any(re.search(_EXPORTED_CELL, cell) for row in table for cell in row)
    if rewritten or len(set(map(len, table))) != 1 or any(row[0] in _ROW_MARKS or not any(row) for row in table):
        raise NotConstantError
    lines = iter(("\t" if separator is None else separator).join(row) for row in table)
    rules = ["hline" if rule is None else rule] if args.get(":hlines") == "yes" else []
    return "\n".join(line for row in rows for line in (rules if row == HLINE else [next(lines)]))


def _cells(row: Value) -> list[Value]:
    if not isinstance(row, list) or not row:
        raise NotConstantError
    return row


def _plain(value: Value) -> str:
    return value if isinstance(value, str) else printed(value)
