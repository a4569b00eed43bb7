"""The elements under a heading that matter here: source blocks, keywords, and whatever has a name."""

import re
from bisect import bisect_right

from org_chaos.org.document import Block, Document, Heading, Named, Property

_NAMES = ("NAME", "DATA", "LABEL", "RESNAME", "SOURCE", "SRCNAME", "TBLNAME")
_HEADERS = ("HEADER", "HEADERS")
_AFFILIATED = "|".join((*_NAMES, *_HEADERS, r"PLOT|RESULT|ATTR_[-\w]+|(?:CAPTION|RESULTS)(?:\[.*\])?"))
_KEYWORD = re.compile(rf"#\+(?:({_AFFILIATED})|(?!begin[_:])(\S+)):(.*)", re.IGNORECASE)
_OPENER = re.compile(r"#\+begin_(\S+)|(#\+begin:[ \t]*\w)|(:[-\w]+:[ \t]*$)|\\begin(\{[a-z0-9*]+\})", re.IGNORECASE)
_FOOTNOTE = re.compile(r"\[fn:[-\w]+\]")
_SOURCE = re.compile(r'(?: +(\S+))?((?: +(?:-l ".+"|-[ikr]|[-+]n(?: *\d+)?))*)(.*)', re.IGNORECASE)
_ESCAPE = re.compile(r"^([ \t]*,*),(\*|#\+)", re.MULTILINE)
_CLOSER_STARTS = ("#+e", "#+E", ":e", ":E")
_NO_HEADERS: tuple[str, ...] = ()
_SOURCE_STARTS = ("#+begin_src ", "#+begin_src\t", "#+begin_src")
_VERBATIM = {"#+end_src", "#+end_example", "#+end_export", "#+end_comment", "#+end_verse"}


def unescape(code: str) -> str:
    """Without the commas that keep Org from reading lines of a block as its own."""
    return _ESCAPE.sub(r"\1\2", code) if ",*" in code or ",#+" in code else code


class SectionReader:
    """An element ends at the first line that could close it, and nothing inside it reaches past that line."""

    def __init__(self, document: Document) -> None:
        self._document, self._text = document, document.text
        self._lines = [line.lstrip(" \t") for line in document.text.lines]
        self._closers: dict[str, list[int]] = {}
        for number, line in enumerate(self._lines, 1):
            if line.startswith(_CLOSER_STARTS):
                closer = line.rstrip(" \t").lower()
                self._closers.setdefault("#+end:" if closer == "#+end" else closer, []).append(number)
            elif "\\end{" in line:
                self._closers.setdefault(line[line.rindex("\\end{") :].rstrip(" \t").lower(), []).append(number)

    def read(self, heading: Heading) -> None:
        name, headers = None, _NO_HEADERS  # From the keywords just above.
        containers = [(heading.last_line, 0)]  # The last line inside each, and the last line of it.
        lines, number = self._lines, heading.body_line - 1
        while (number := number + 1) <= heading.last_line:
            line, last = lines[number - 1], containers[-1][0]
            if number > last:
                number = containers.pop()[1]
            elif line[:12].lower() in _SOURCE_STARTS:
                if end := self._first("#+end_src", number, last):
                    self._add_block(heading, number, end, name, headers)
                else:
                    heading.unclosed_lines += (number,)
                self._note_name(name, heading, number)
                number = end or number
            elif line[:1] == "#" and (found := _KEYWORD.match(line)):
                key, value = (found[1] or found[2]).upper(), found[3].strip(" \t")
                self._document.keywords.append(Property(key, value, number))
                if key in _NAMES:
                    name = value
                elif key in _HEADERS:
                    headers += (value,)
                if found[1]:  # It belongs to the element below, and so do those above it.
                    continue
            elif line and (name or line[0] in "#:[\\"):
                self._note_name(name, heading, number)
                number = self._open(heading, number, containers)
            name, headers = None, _NO_HEADERS

    def _note_name(self, name: str | None, heading: Heading, number: int) -> None:
        if name:
            self._document.named.setdefault(name, []).append(Named(name, heading, number))

    def _open(self, heading: Heading, number: int, containers: list[tuple[int, int]]) -> int:
        """Enter the element that begins at a line, or pass over it if it holds no others. Gives the last line read."""
        last = containers[-1][0]
        if _FOOTNOTE.match(self._text.lines[number - 1]):
            last = self._footnote_end(number, last)
            containers.append((last, last))
        elif opener := _OPENER.match(self._lines[number - 1]):
            closer, is_latex = _closer(opener), bool(opener[4])
            if not (end := self._first(closer, number - is_latex, last)):
                heading.unclosed_lines += (number,) if closer in _VERBATIM else ()
            elif closer in _VERBATIM or is_latex:
                heading.literal_blocks += ((number, end),) if closer != "#+end_verse" else ()
                return end
            else:
                containers.append((end - 1, end))
                heading.other_drawers += ((number, end),) if opener[3] else ()
        return number

    def _first(self, closer: str, after: int, last: int) -> int | None:
        numbers = self._closers.get(closer, ())
        index = bisect_right(numbers, after)
        return numbers[index] if index < len(numbers) and numbers[index] <= last else None

    def _footnote_end(self, first: int, last: int) -> int:
        """It ends before the next one, or before two empty lines."""
        for number in range(first, last):
            if _FOOTNOTE.match(self._text.lines[number]) or self._lines[number : number + 2] == ["", ""]:
                return number
        return last

    def _add_block(self, heading: Heading, begin: int, end: int, name: str | None, headers: tuple[str, ...]) -> None:
        parts = _SOURCE.match(self._lines[begin - 1], len("#+begin_src"))
        assert parts
        body, ends = self._text.lines[begin : end - 1], self._text.ends[begin - 1 : end - 1]
        if ends[0] == "\n" and "\r\n" in ends:  # In a file with plain line ends, these returns are part of the code.
            body = [line + line_end[:-1] for line, line_end in zip(body, ends[1:], strict=True)]
        block = Block(
            heading, begin, end, parts[1] or "", parts[2].strip(), parts[3].strip(" \t"), unescape("\n".join(body))
        )
        block.name, block.header_lines = name, headers
        heading.blocks.append(block)
        self._document.blocks.append(block)


def _closer(opener: re.Match[str]) -> str:
    block, dynamic, _, environment = opener.groups()
    if block or environment:
        return (f"#+end_{block}" if block else f"\\end{environment}").lower()
    return "#+end:" if dynamic else ":end:"
