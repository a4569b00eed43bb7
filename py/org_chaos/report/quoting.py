"""Keeping text from a program or a note from becoming structure in Org, or commands to a terminal."""

import re

ZERO_WIDTH_SPACE = "\u200b"  # Org's own way to say that something is not markup.

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Places just before which a zero-width space defuses a link, a macro, an inline block or a list of file variables.
_ACTIVE = re.compile(
    r"(?<=\[)(?=\[|fn:|cite|\d*[/%]|\d{4}-)|(?<=\])(?=\])|(?<=<)(?=[<\w%])|(?<=\{)(?=\{)|(?<=@)(?=@)|(?<=-\*)(?=-)"
    r"|(?<=\bsrc)(?=_)|(?<=\bcall)(?=_)|(?<=[^\W\d])(?=:[^\s\d])|(?<=local)(?= variables:)",
    re.IGNORECASE,
)
_ACTIVE_IN_EXAMPLES = re.compile(r"(?<=\[)(?=\[)|(?<=local)(?= variables:)|(?<=-\*)(?=-)", re.IGNORECASE)


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def inline(text: object) -> str:
    """For the middle of a line. Backquotes around one of our own words become Org's code markers."""
    line = _ACTIVE.sub(ZERO_WIDTH_SPACE, " ".join(printable(str(text)).split()))
    return re.sub(r"`(\w+)`", r"~\1~", line)


def line_start(text: object) -> str:
    """For the start of a line, a list item or a heading, where more characters have a meaning."""
    line = inline(text).replace(" :: ", f" :{ZERO_WIDTH_SPACE}: ")
    risky = re.match(r"[-+*#:|\[%\\]|\w+[.)] |(?:TODO|DONE|BUILD|COMMENT|CLOCK|CLOSED|SCHEDULED|DEADLINE)\b", line)
    return ZERO_WIDTH_SPACE * bool(risky) + line + ZERO_WIDTH_SPACE * line.endswith(":")


def inert(text: str) -> str:
    """For fixed-width lines."""
    return _ACTIVE_IN_EXAMPLES.sub(ZERO_WIDTH_SPACE, printable(text))


def example(text: str) -> str:
    return "\n".join(f": {line}".rstrip() for line in inert(text).split("\n"))


def file_link(path: str, description: object = None, line: int | None = None) -> str:
    target = re.sub(r"(\\*)([\[\]]|$)", lambda m: m[1] * 2 + (m[2] and f"\\{m[2]}"), printable(path).replace("\n", " "))
    label = "" if description is None else f"[{inline(description)}{ZERO_WIDTH_SPACE * str(description).endswith(']')}]"
    return f"[[file:{target}{f'::{line}' if line else ''}]{label}]"
