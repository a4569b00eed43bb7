"""Taking the common indentation off a block's code."""

import re

from org_chaos.org.document import Block

_TAB_WIDTH = 8
_BLANK_TO_EMACS = "\f\r\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u200b\u202f\u205f\u3000\xa0"
_KEEPS = re.compile(r"-i\b", re.IGNORECASE)


def code_of(block: Block) -> str:
    return block.code if keeps_indentation(block) else dedent(block.code)


def keeps_indentation(block: Block | None) -> bool:
    return bool(block and block.switches and _KEEPS.search(block.switches))


def dedent(code: str) -> str:
    """Remove the columns that all lines leave blank. A tab that reaches past them stays, as Makefiles need."""
    if code[:1] not in " \t\n" and code[0] not in _BLANK_TO_EMACS:
        return code
    lines = code.split("\n")
    widths = [(indentation(line), text[0]) for line in lines if (text := line.lstrip(" \t"))]
    # Org never removes more columns than the text has characters, which shows in a short line after a tab.
    common = min([len(code) + 1, *(width for width, first in widths if first not in _BLANK_TO_EMACS)])
    if not common or any(width < common for width, _ in widths):
        return code
    return "\n".join(_without_columns(line, common) for line in lines)


def indentation(line: str) -> int:
    return _width(margin_of(line))


def margin_of(line: str) -> str:
    return line.removesuffix(line.lstrip(" \t"))


def _width(blanks: str) -> int:
    return len(blanks.expandtabs(_TAB_WIDTH))


def _without_columns(line: str, columns: int) -> str:
    cut = min(columns, len(margin_of(line)))
    while _width(line[:cut]) > columns:
        cut -= 1
    return line[cut:]
