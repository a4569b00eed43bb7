"""The elements under a heading that matter here: source blocks, keywords, and whatever has a name."""

import re
from bisect import bisect_right

from org_chaos.org.document import Block, Heading, Named, Property
from org_chaos.org.text import Text

_KEYWORD = re.compile(r"#\+((?i:caption|results)(?=\[.*\]:)|\S+?(?=:))(?:\[.*\])?:(.*)")
_OPENER = re.compile(r"#\+begin_(\S+)|(#\+begin:[ \t]*\w)|(:[-\w]+:[ \t]*$)|\\begin(\{[a-z0-9*]+\})", re.IGNORECASE)
_FOOTNOTE = re.compile(r"\[fn:[-\w]+\]")
_SOURCE = re.compile(r'(?: +(\S+))?((?: +(?:-l ".+"|-[ikr]|[-+]n(?: *\d+)?))*)(.*)', re.IGNORECASE)
_ESCAPE = re.compile(r"^([ \t]*,*),(\*|#\+)", re.MULTILINE)
_NAMES = {"NAME", "DATA", "LABEL", "RESNAME", "SOURCE", "SRCNAME", "TBLNAME"}
_HEADERS = {"HEADER", "HEADERS"}
_AFFILIATED = _NAMES | _HEADERS | {"CAPTION", "PLOT", "RESULT", "RESULTS"}
_VERBATIM = {"#+end_src", "#+end_example", "#+end_export", "#+end_comment", "#+end_verse"}


def unescape(code: str) -> str:
    """Without the commas that keep Org from reading lines of a block as its own."""
    return _ESCAPE.sub(r"\1\2", code) if ",*" in code or ",#+" in code else code


class SectionReader:
    """An element ends at the first line that could close it, and nothing inside it reaches past that line."""

    def __init__(self, text: Text) -> None:
        self.keywords: list[Property] = []
        self.named: list[Named] = []
        self._text = text
        self._lines = [line.lstrip(" \t") for line in text.lines]
        self._closers: dict[str, list[int]] = {}
        for number, line in enumerate(self._lines, 1):
            if line[:5].lower() in ("#+end", ":end:"):
                closer = line.rstrip(" \t").lower()
                self._closers.setdefault("#+end:" if closer == "#+end" else closer, []).append(number)
            elif "\\end{" in line:
                self._closers.setdefault(line[line.rindex("\\end{") :].rstrip(" \t").lower(), []).append(number)

    def read(self, heading: Heading) -> None:
        affiliated: list[Property] = []
        containers = [(heading.last_line, 0)]  # The last line inside each, and the last line of it.
        number = heading.body_line - 1
        while (number := number + 1) <= heading.last_line:
            if number > containers[-1][0]:
                number, affiliated = containers.pop()[1], []
                continue
            line, name, headers = self._lines[number - 1], None, tuple[str, ...]()
            if line[:2] == "#+" and line[2:7].lower() != "begin" and (found := _KEYWORD.match(line)):
                self.keywords.append(keyword := Property(found[1].upper(), found[2].strip(" \t"), number))
                if keyword.name in _AFFILIATED or keyword.name.startswith("ATTR_"):
                    affiliated.append(keyword)
                    continue
            if affiliated:
                name = next((k.value for k in reversed(affiliated) if k.name in _NAMES), None)
                headers, affiliated = tuple(k.value for k in affiliated if k.name in _HEADERS), []
                if name and line:
                    self.named.append(Named(name, heading, number))
            if line[:1] == "[" and _FOOTNOTE.match(self._text.lines[number - 1]):
                last = self._footnote_end(number, containers[-1][0])
                containers.append((last, last))
            elif line[:1] in "#:\\" and (opener := _OPENER.match(line)):
                closer = _closer(opener)
                end = self._first(closer, number - bool(opener[4]), containers[-1][0])
                if not end:
                    heading.unclosed_lines += (number,) if closer in _VERBATIM else ()
                elif closer in _VERBATIM or opener[4]:
                    if closer == "#+end_src":
                        heading.blocks.append(self._block(heading, number, end, name, headers))
                    number = end
                else:
                    containers.append((end - 1, end))
                    heading.other_drawers += ((number, end),) if opener[3] else ()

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

    def _block(self, heading: Heading, begin: int, end: int, name: str | None, headers: tuple[str, ...]) -> Block:
        parts = _SOURCE.match(self._lines[begin - 1], len("#+begin_src"))
        assert parts
        body, ends = self._text.lines[begin : end - 1], self._text.ends[begin - 1 : end - 1]
        if ends[0] == "\n" and "\r\n" in ends:  # In a file with plain line ends, these returns are part of the code.
            body = [line + line_end[:-1] for line, line_end in zip(body, ends[1:], strict=True)]
        language, switches, arguments = parts[1] or "", parts[2].strip(), parts[3].strip(" \t")
        return Block(heading, begin, end, language, switches, arguments, headers, name, unescape("\n".join(body)))


def _closer(opener: re.Match[str]) -> str:
    block, dynamic, _, environment = opener.groups()
    if block or environment:
        return (f"#+end_{block}" if block else f"\\end{environment}").lower()
    return "#+end:" if dynamic else ":end:"
