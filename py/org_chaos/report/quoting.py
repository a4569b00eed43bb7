"""Keeping text from a program or a note from becoming structure in Org, or commands to a terminal."""

import re
from collections.abc import Iterable

from org_chaos.org.links import escaped_link
from org_chaos.words import CODE_END, CODE_START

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
_IDENTIFIER = (
    r"(?=\S*[A-Za-z])(?:\$\w+|~(?=/)|\.{0,2}(?=/)|[\w.@+-]*(?=/)|\.?[\w@+-]+(?:\.[\w@+-]+)*\.[A-Za-z]\w*|\.\w+"
    r"|[\w.-]*_\w*)(?:/[\w.@+*-]*[\w*])*(?:\u200b?::\w+)*(?::\d+)?(?:\(\))?(?<=[\w*)])"
)
_ARTICLES = ("a", "an", "the", "its", "each", "any", "one", "no", "that", "this", "same", "new", "old", "own")
_NOT_AFTER_ARTICLE = "".join(rf"(?<!\b(?i:{word}) )" for word in _ARTICLES)


def _defused(places: str, text: str) -> str:
    return re.sub(places, rf"\g<0>{ZERO_WIDTH_SPACE}", text, flags=re.IGNORECASE)


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def inline(text: object) -> str:
    """For the middle of a line. Backquotes around one of our own words become Org's code markers."""
    return re.sub(r"`([\w-]+)`", r"~\1~", _defused(_ACTIVE, " ".join(printable(str(text)).split())))


def prose(text: object, names: Iterable[str] = ()) -> str:
    """The same, with what the user named set off as code: these `names`, and what looks like a path or a variable."""
    # After an article, `log` is our own word, though the user may have a file of that name.
    known = "".join(f"|{_NOT_AFTER_ARTICLE}{re.escape(name)}" for name in names if re.fullmatch(r"\w[\w-]*", name))
    pattern = rf"""{CODE_START}([^{CODE_END}]*){CODE_END}|(?<![^\s("'])({_IDENTIFIER}{known})(?=[.,;:!?'")]*(?:\s|$))"""
    return re.sub(pattern, lambda found: _as_code(found[1] or found[2] or ""), inline(text))


def _as_code(text: str) -> str:
    """A marker inside it can only end the markup early, and the text has been defused."""
    marker = "=" if "~" in text else "~"
    return marker + text.strip() + marker if text.strip() else ""


def paragraph(text: object, names: Iterable[str] = ()) -> str:
    return _at_line_start(prose(text, names))


def line_start(text: object) -> str:
    return _at_line_start(inline(text))


def _at_line_start(line: str) -> str:
    """At the start of a line, a list item or a heading, more characters have a meaning."""
    line = line.replace(" :: ", f" :{ZERO_WIDTH_SPACE}: ")
    risky = re.match(
        r"$|[-+*#:|\[%&\\]|\w+[.)](?: |$)|(?:TODO|DONE|BUILD|COMMENT)\b|(?i:clock|closed|scheduled|deadline):", line
    )
    return ZERO_WIDTH_SPACE * bool(risky) + line + ZERO_WIDTH_SPACE * line.endswith(":")


def inert(text: str) -> str:
    """For fixed-width lines."""
    return _defused(rf"(?<=\[)(?=\[)|{_FILE_VARIABLES}", printable(text))


def example(text: str) -> str:
    return "\n".join(f": {line}".rstrip() for line in inert(text).split("\n"))


def file_link(path: str, description: object = None, search: int | str | None = None) -> str:
    """`search` is a line, or a heading after a star."""
    path += f"::{search}" if search else ""
    path = _defused(_FILE_VARIABLES, printable(path).replace("\n", " "))
    target = escaped_link("/:" * bool(re.match("/[^/]*:", path)) + path)  # Emacs would take `/ssh:host:` for remote.
    text = "" if description is None else inline(description)
    label = text and f"[{text}{ZERO_WIDTH_SPACE * text.endswith(']')}]"
    return f"[[file:{target}]{label}]"
