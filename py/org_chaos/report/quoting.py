"""Keeping text from a program or a note from becoming structure in Org, or commands to a terminal."""

import re

from org_chaos.org.links import escaped_link

ZERO_WIDTH_SPACE = "\u200b"  # Org's own way to say that something is not markup.

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LINK_TYPES = (
    "attachment|bbdb|bibtex|docview|doi|elisp|eshell|eww|file|ftp|gnus|help|https?|id|info|irc|mailto|man|mhe|news"
    "|rmail|shell|shortdoc|w3m|file\\+sys|file\\+emacs"
)
_FILE_VARIABLES = r"(?<=local)(?= variables:)|(?<=-\*)(?=-)"
# A zero-width space after one of these defuses a link, a date, a macro, an inline block or a list of file variables.
# Any word can be made a type of link, but `save.py:4` is left as it is.
_ACTIVE = (
    r"(?<=\[)(?=\[|fn:|cite|\d*[/%]|\d{4}-)|(?<=\])(?=\])|(?<=<)(?=[<\w%])|(?<=\{)(?=\{)|(?<=@)(?=@)"
    rf"|(?<=src)(?=_)(?=\S*[{{\[])|(?<=call)(?=_)(?=\S*[(\[])|(?<=[^\W\d])(?=:[^\s\d])|(?:{_LINK_TYPES})(?=:\S)"
    rf"|{_FILE_VARIABLES}"
)


def _defused(places: str, text: str) -> str:
    return re.sub(places, rf"\g<0>{ZERO_WIDTH_SPACE}", text, flags=re.IGNORECASE)


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def inline(text: object) -> str:
    """For the middle of a line. Backquotes around one of our own words become Org's code markers."""
    line = _defused(_ACTIVE, " ".join(printable(str(text)).split()))
    return re.sub(r"`(\w+)`", r"~\1~", line)


def line_start(text: object) -> str:
    """For the start of a line, a list item or a heading, where more characters have a meaning."""
    line = inline(text).replace(" :: ", f" :{ZERO_WIDTH_SPACE}: ")
    risky = re.match(
        r"$|[-+*#:|\[%&\\]|\w+[.)](?: |$)|(?:TODO|DONE|BUILD|COMMENT)\b|(?i:clock|closed|scheduled|deadline):", line
    )
    return ZERO_WIDTH_SPACE * bool(risky) + line + ZERO_WIDTH_SPACE * line.endswith(":")


def inert(text: str) -> str:
    """For fixed-width lines."""
    return _defused(rf"(?<=\[)(?=\[)|{_FILE_VARIABLES}", printable(text))


def example(text: str) -> str:
    return "\n".join(f": {line}".rstrip() for line in inert(text).split("\n"))


def file_link(path: str, description: object = None, line: int | None = None) -> str:
    path = _defused(_FILE_VARIABLES, printable(path).replace("\n", " "))
    target = escaped_link("/:" * bool(re.match("/[^/]*:", path)) + path)  # Emacs would take `/ssh:host:` for remote.
    text = "" if description is None else inline(description)
    label = text and f"[{text}{ZERO_WIDTH_SPACE * text.endswith(']')}]"
    return f"[[file:{target}{f'::{line}' if line else ''}]{label}]"
