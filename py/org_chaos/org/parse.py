"""Text to `Document`. As in Org, headings are found first, so one cuts any block that is open."""

import os
import re
from pathlib import Path

from org_chaos.org.document import Block, Document, Heading, Property, Sequence
from org_chaos.org.text import Text

_STARS = re.compile(r"\*+ ")
_TAGS = re.compile(r"(?:^|[ \t])(:[\w@#%:]+:)$")
_PRIORITY = re.compile(r"\[#(?:.|\d+)\][ \t]*")
_PLANNING = re.compile(r"[ \t]*(?:CLOSED|DEADLINE|SCHEDULED):")
_PROPERTY = re.compile(r"[ \t]*:(\S+):(?:[ \t]+(.*?))?[ \t]*$")
_COMMENT = re.compile(r"[ \t]*#(?: |$)")
_KEYWORD = re.compile(r"#\+(\S+?):[ \t]*(.*?)[ \t]*$")
_BEGIN = re.compile(r"#\+begin_(src|example|export|comment|verse)(?=\s|$)", re.IGNORECASE)
_SOURCE = re.compile(r'(?:[ \t]+(\S+))?((?: +(?:-l ".+"|-[ikr]|[-+]n(?: *\d+)?)(?=\s|$))*)(.*)')
_ESCAPE = re.compile(r"^([ \t]*,*),(\*|#\+)", re.MULTILINE)
_AFFILIATED = re.compile(r"CAPTION|DATA|HEADERS?|LABEL|NAME|PLOT|RESNAME|RESULTS?|SOURCE|SRCNAME|TBLNAME|ATTR_.+")
_TODO_WORD = re.compile(r"(.*?)(?:\([^!@/]?(.*)\))?")


def read(path: Path) -> Document:
    return parse(Text.read(path), path)


def parse(text: Text, path: Path, _reading: frozenset[str] = frozenset()) -> Document:
    lines = text.lines
    starts = [number for number, line in enumerate(lines, 1) if line[:1] == "*" and _STARS.match(line)]
    headings = [Heading(0, 0), *(Heading(lines[start - 1].index(" "), start) for start in starts)]
    keywords: list[Property] = []
    for heading, following in zip(headings, [*starts, len(lines) + 1], strict=True):
        heading.last_line = following - 1
        _read_drawer(heading, lines)
        _read_section(heading, lines, keywords)
    keywords = _with_setup_files(keywords, path, _reading)
    sequences, logging = _sequences(keywords)
    _build_outline(headings, lines, {word for sequence in sequences for word in sequence.open + sequence.done})
    root = headings[0]
    root.tags = tuple(tag for k in keywords if k.name == "FILETAGS" for tag in k.value.replace(":", " ").split())
    blocks = [block for heading in headings for block in heading.blocks]
    return Document(path, text, root, blocks, keywords, sequences, logging, _file_properties(keywords))


def _read_drawer(heading: Heading, lines: list[str]) -> None:
    index, stop = heading.line, heading.last_line
    if heading.level == 0:
        index = after_leading_comments(lines)
    elif index < stop and _PLANNING.match(lines[index]):
        index = heading.planning_line = index + 1
    if index >= stop or lines[index].strip().upper() != ":PROPERTIES:":
        return
    properties: list[Property] = []
    for number in range(index + 2, stop + 1):
        if lines[number - 1].strip().upper() == ":END:":
            heading.drawer, heading.properties = (index + 1, number), properties
            return
        if not (found := _PROPERTY.match(lines[number - 1])):
            return
        properties.append(Property(found[1].upper(), found[2] or "", number))


def after_leading_comments(lines: list[str]) -> int:
    """The index of the one place where a file's own property drawer may stand."""
    return next((index for index, line in enumerate(lines) if not _COMMENT.match(line)), len(lines))


def _read_section(heading: Heading, lines: list[str], keywords: list[Property]) -> None:
    affiliated: list[Property] = []
    unclosed: set[str] = set()
    number = heading.body_line - 1
    while (number := number + 1) <= heading.last_line:
        line = lines[number - 1].lstrip(" \t")
        if line[:2] != "#+":
            affiliated = []
        elif (begin := _BEGIN.match(line)) and (kind := begin[1].lower()) not in unclosed:
            closer = f"#+end_{kind}"
            end = next((i + 1 for i in range(number, heading.last_line) if lines[i].strip().lower() == closer), None)
            if end is None:
                unclosed.add(kind)
                heading.unclosed_lines += (number,)
            elif kind == "src":
                heading.blocks.append(_block(heading, lines, number, end, line[begin.end() :], affiliated))
            number, affiliated = end or number, []
        elif found := _KEYWORD.match(line):
            keywords.append(Property(found[1].upper(), found[2], number))
            affiliated = [*affiliated, keywords[-1]] if _AFFILIATED.fullmatch(keywords[-1].name) else []
        else:
            affiliated = []


def _block(heading: Heading, lines: list[str], begin: int, end: int, rest: str, affiliated: list[Property]) -> Block:
    parts = _SOURCE.match(rest)
    assert parts
    code = "\n".join(lines[begin : end - 1])
    return Block(
        heading=heading,
        line=begin,
        end_line=end,
        language=parts[1] or "",
        switches=parts[2].strip(),
        arguments=parts[3].strip(),
        header_lines=tuple(k.value for k in affiliated if k.name in ("HEADER", "HEADERS")),
        name=next((k.value for k in reversed(affiliated) if k.name == "NAME"), None),
        code=_ESCAPE.sub(r"\1\2", code) if ",*" in code or ",#+" in code else code,
    )


def _with_setup_files(keywords: list[Property], path: Path, reading: frozenset[str]) -> list[Property]:
    reading |= {os.path.abspath(path)}
    merged = []
    for keyword in keywords:
        merged.append(keyword)
        if keyword.name == "SETUPFILE":
            setup = os.path.abspath(path.parent / os.path.expanduser(keyword.value.strip('"')))
            if setup not in reading and os.path.isfile(setup):  # Org passes over one that it cannot read.
                found = parse(Text.read(Path(setup)), Path(setup), reading).keywords
                merged += [inner._replace(line=keyword.line) for inner in found]
    return merged


def _sequences(keywords: list[Property]) -> tuple[list[Sequence], dict[str, str]]:
    sequences, logging = [], {}
    for keyword in keywords:
        if keyword.name not in ("TODO", "SEQ_TODO", "TYP_TODO"):
            continue
        words = []
        for found in filter(None, map(_TODO_WORD.fullmatch, keyword.value.split())):
            words.append(found[1])
            logging[found[1]] = found[2] or ""
        bar = words.index("|") if "|" in words else len(words) - 1
        if words := [word for word in words if word != "|"]:
            sequences.append(Sequence(tuple(words[:bar]), tuple(words[bar:])))
    return sequences or [Sequence(("TODO",), ("DONE",))], logging


def _build_outline(headings: list[Heading], lines: list[str], todo_words: set[str]) -> None:
    ancestors = headings[:1]
    for heading in headings[1:]:
        while ancestors[-1].level >= heading.level:
            ancestors.pop()
        parent = heading.parent = ancestors[-1]
        parent.children.append(heading)
        ancestors.append(heading)
        title = lines[heading.line - 1][heading.level :].strip(" \t")
        if title[-1:] == ":" and (tags := _TAGS.search(title)):
            heading.tags, title = tuple(filter(None, tags[1].split(":"))), title[: tags.start()].rstrip()
        first, _, rest = title.partition(" ")
        if first in todo_words:
            heading.keyword, title = first, rest.lstrip()
        if priority := _PRIORITY.match(title):
            title = title[priority.end() :]
        heading.title = title
        heading.commented = parent.commented or title.partition(" ")[0] == "COMMENT"
        heading.archived = parent.archived or "ARCHIVE" in heading.tags


def _file_properties(keywords: list[Property]) -> dict[str, Property]:
    properties: dict[str, Property] = {}
    for keyword in keywords:
        if keyword.name == "PROPERTY" and keyword.value:
            word, *value = keyword.value.split(None, 1)
            name = word.upper().removesuffix("+")
            if word.endswith("+") and name in properties:
                value.insert(0, properties[name].value)
            properties[name] = Property(name, " ".join(value), keyword.line)
    return properties
