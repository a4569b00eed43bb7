"""Text to `Document`. As in Org, headings are found first, so one cuts any block that is open."""

import os
import re
from contextvars import ContextVar
from pathlib import Path

from org_chaos.org.document import Document, Heading, Property, Sequence
from org_chaos.org.sections import SectionReader
from org_chaos.org.text import Text

_TAGS = re.compile(r"(?:^|[ \t])(:[\w@#%:]+:)$")
_GLUED_ARCHIVE = r":ARCHIVE:(?:[\w@#%:]*:)?$"  # Org needs no space before the tags for this one.
_PRIORITY = re.compile(r"\[#(?:.|\d+)\][ \t]*")
_PLANNING = re.compile(r"[ \t]*(?:CLOSED|DEADLINE|SCHEDULED):", re.IGNORECASE)
_PROPERTY = re.compile(r"[ \t]*:(\S+):(?:[ \t]+(.*?))?[ \t]*$")
_COMMENT = re.compile(r"[ \t]*#(?: |$)")
_TODO_WORD = re.compile(r"(.*?)(?:\([^!@/]?(.*)\))?")

USER_KEYWORDS = ContextVar[tuple[str, ...]]("USER_KEYWORDS", default=())
"""What an editor has in `org-todo-keywords`, each sequence as a `#+TODO:` line. A note's own lines replace them."""


def read(path: Path) -> Document:
    return parse(Text.read(path), path)


def parse(text: Text, path: Path, _reading: frozenset[str] = frozenset()) -> Document:
    lines = text.lines
    starts = [number for number, line in enumerate(lines, 1) if line[:1] == "*" and line.lstrip("*")[:1] == " "]
    root, *below = headings = [
        Heading(start and lines[start - 1].index(" "), start, following - 1)
        for start, following in zip([0, *starts], [*starts, len(lines) + 1], strict=True)
    ]
    document = Document(path, text, root)
    sections = SectionReader(document)
    for heading in headings:
        _read_drawer(heading, lines)
        sections.read(heading)
    keywords = document.keywords = _with_setup_files(document.keywords, path, _reading)
    document.sequences, document.logging = _sequences(keywords)
    document.properties = _file_properties(keywords)
    root.tags = tuple(tag for k in keywords if k.name == "FILETAGS" for tag in k.value.replace(":", " ").split())
    _build_outline(root, below, lines, {word for words in document.sequences for word in words.open + words.done})
    return document


def _read_drawer(heading: Heading, lines: list[str]) -> None:
    index, stop = heading.line, heading.last_line
    if heading.level and (index == stop or ":" not in lines[index]):
        return
    if heading.level == 0:
        index = after_leading_comments(lines, next((n for n, line in enumerate(lines) if line.strip(" \t")), 0))
    elif index < stop and _PLANNING.match(lines[index]):
        index = heading.planning_line = index + 1
    if index >= stop or lines[index].strip().upper() != ":PROPERTIES:":
        return
    properties: list[Property] = []
    for number in range(index + 2, stop + 1):
        if lines[number - 1].strip().upper() == ":END:":
            heading.drawer, heading.properties = (index + 1, number), tuple(properties)
            return
        if not (found := _PROPERTY.match(lines[number - 1])):
            return
        properties.append(Property(found[1].upper(), found[2] or "", number))


def after_leading_comments(lines: list[str], start: int = 0) -> int:
    """The index of the place where a file's own property drawer may stand."""
    return next((index for index in range(start, len(lines)) if not _COMMENT.match(lines[index])), len(lines))


def setup_file(note: str | Path, value: str) -> str:
    """The path that the value of a `#+SETUPFILE:` line means."""
    return os.path.abspath(os.path.join(os.path.dirname(note), os.path.expanduser(value.strip('"').replace("\0", ""))))


def _with_setup_files(keywords: list[Property], path: Path, reading: frozenset[str]) -> list[Property]:
    reading |= {os.path.abspath(path)}
    merged = []
    for keyword in keywords:
        merged.append(keyword)
        if keyword.name == "SETUPFILE":
            setup = setup_file(path, keyword.value)
            if setup not in reading and os.path.isfile(setup):  # Org passes over one that it cannot read.
                found = parse(Text.read(Path(setup)), Path(setup), reading).keywords
                merged += [inner._replace(line=keyword.line) for inner in found]
    return merged


def _sequences(keywords: list[Property]) -> tuple[list[Sequence], dict[str, str]]:
    sequences, logging = [], {}
    stated = [k.value for name in ("TYP_TODO", "TODO", "SEQ_TODO") for k in keywords if k.name == name]
    for line in stated or USER_KEYWORDS.get():
        words = []
        for found in filter(None, map(_TODO_WORD.fullmatch, line.split())):
            words.append(found[1])
            if found[2]:
                logging[found[1]] = found[2]
        bar = words.index("|") if "|" in words else len(words) - 1
        if words := [word for word in words if word != "|"]:
            sequences.append(Sequence(tuple(words[:bar]), tuple(words[bar:])))
    if sequences and not any(sequence.done for sequence in sequences):  # Org takes the very last word then.
        sequences[-1] = Sequence(sequences[-1].open[:-1], sequences[-1].open[-1:])
    return sequences or [Sequence(("TODO",), ("DONE",))], logging


def _build_outline(root: Heading, headings: list[Heading], lines: list[str], todo_words: set[str]) -> None:
    ancestors = [root]
    for heading in headings:
        while ancestors[-1].level >= heading.level:
            ancestors.pop()
        parent = heading.parent = ancestors[-1]
        parent.children.append(heading)
        ancestors.append(heading)
        _read_title(heading, parent, lines[heading.line - 1], todo_words)


def _read_title(heading: Heading, parent: Heading, line: str, todo_words: set[str]) -> None:
    title = line[heading.level :].strip(" \t")
    if title[-1:] == ":" and (tags := _TAGS.search(title)):
        heading.tags, title = tuple(filter(None, tags[1].split(":"))), title[: tags.start()].rstrip()
    first, _, rest = title.partition(" ")
    if first in todo_words:
        heading.keyword, title = first, rest.lstrip()
    is_hidden = False
    if title[:1] == "[" and (priority := _PRIORITY.match(title)):
        title = title[priority.end() :]
        is_hidden = priority[0][3] != "]"  # Org sees no COMMENT after `[#10]`.
    heading.title = title
    heading.commented = parent.commented or (title.partition(" ")[0] == "COMMENT" and not is_hidden)
    is_glued = ":ARCHIVE:" in title and bool(re.search(_GLUED_ARCHIVE, title))
    heading.archived = parent.archived or "ARCHIVE" in heading.tags or is_glued


def _file_properties(keywords: list[Property]) -> dict[str, Property]:
    properties: dict[str, Property] = {}
    for keyword in keywords:
        if keyword.name == "PROPERTY" and keyword.value:
            word, *value = keyword.value.split(None, 1)
            name = word.upper().removesuffix("+")
            if name in properties and properties[name].value and (word.endswith("+") or not value):
                value.insert(0, properties[name].value)
            properties[name] = Property(name, " ".join(value), keyword.line)
    return properties
