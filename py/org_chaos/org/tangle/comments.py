"""What `:comments` puts around a block's code: a link back to the note, and the prose above the block."""

import os
import re

from org_chaos.org.document import COOKIE, Document, Heading
from org_chaos.org.indentation import dedent
from org_chaos.org.links import escaped_link
from org_chaos.org.tangle.comment_syntax import commented
from org_chaos.org.tangle.header_args import HeaderArgs
from org_chaos.org.tangle.search import BlockSearch, Spot

_TITLE = r"(?: +\[#.\])?(?: +(.*?))??(?:[ \t]+:[\w@#%:]+:)?[ \t]*"
_TARGET = r"[^<]<<([^<>]+)>>[^>]"


def link_comments(owner: HeaderArgs, args: HeaderArgs, spot: Spot, name: str) -> tuple[str, str]:
    """The comments before and after the code of `args`, in the language of `owner`, that lead to `spot`."""
    link = "" if args.get(":comments") == "no" else _link(args, spot)
    if "%" in link + name and re.search("%(?:file|link|start-line)", name):
        raise owner.needs_emacs(f'Org fills in a part of the name "{name}"', "take the % out of it")
    return commented(f"[[{link}][{name}]]", owner), commented(f"{name} ends here", owner)


def title(document: Document, heading: Heading) -> str | None:
    """A heading's text as Org's links see it, with any cookie or COMMENT."""
    if not heading.level:
        return None
    rest = document.text.lines[heading.line - 1][heading.level :]
    found = re.fullmatch(_TITLE, rest.lstrip(" ").removeprefix(heading.keyword) if heading.keyword else rest)
    return found[1] if found else None


def prose_comment(args: HeaderArgs, spot: Spot, search: BlockSearch) -> str:
    """The text since the heading or the block before, whichever is nearer."""
    lines, heading = args.document.text.lines, spot.heading
    if spot.line == heading.line:
        text = "*" * heading.level + " "
    else:
        line, column = (heading.line, heading.level + 1) if heading.level else (1, 0)
        if (previous := search.previous_end(spot.line)) and previous.line >= line:
            line, column = previous.line, previous.column
        text = dedent("\n".join([*lines[line - 1 : spot.line - 1], ""])[column:])
    return commented(text, args) + "\n" if text.strip(" \t\r\n") else ""


def _link(args: HeaderArgs, spot: Spot) -> str:
    note, context = os.fspath(args.document.path), _context(args.document, spot)
    target = f"{os.path.abspath(note)}::{context}" if context.strip() else os.path.abspath(note)
    escaped = escaped_link(target)
    # Org takes all of it for a file's name, so a slash in a heading is a step of the path.
    return "file:" + os.path.relpath(escaped, _folder(note, args.get(":tangle") or "")) + "/" * escaped.endswith("/")


def _folder(note: str, tangled: str) -> str:
    return os.path.join(os.path.dirname(note), os.path.expanduser(os.path.dirname(tangled))) or "."


def _context(document: Document, spot: Spot) -> str:
    """What follows `::` in a link to a spot."""
    lines = document.text.lines
    above = "".join(line + "\n" for line in lines[max(spot.line - 2, 0) : spot.line - 1])
    for target in re.finditer(_TARGET, above + "\n".join(lines[spot.line - 1 : spot.line + 1])):
        if target.start() <= len(above) + spot.column <= target.end():
            return target[1]
    if spot.block and spot.block.name is not None:
        return spot.block.name
    if not spot.heading.level:
        return re.sub(r"^(?:[#*]+[ \t]*)+", "", _tidy(lines[spot.line - 1]))
    if (identifier := spot.heading.get("CUSTOM_ID")) and identifier.value != "nil":
        return f"#{identifier.value}"
    return "*" + _tidy(re.sub(r"^COMMENT[ \t]+", "", title(document, spot.heading) or ""))


def _tidy(text: str) -> str:
    return re.sub(r"[ \t]+", " ", COOKIE.sub(" ", text)).strip(" ")
