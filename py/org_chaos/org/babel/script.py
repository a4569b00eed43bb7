"""What the languages have in common."""

from enum import Enum, auto
from typing import NamedTuple

from org_chaos.org.tangle.header_args import HeaderArgs, every_value


class Purpose(Enum):
    """What becomes of the value of a block."""

    WORK = auto()  # A value that is plainly "false" is a failure.
    VERDICT = auto()  # It decides the exit status.
    ANSWER = auto()  # It is printed.


class Script(NamedTuple):
    """`texts` become `$1`, `$2` and so on of `start`. So the code is in no file, and not on standard input."""

    texts: tuple[str, ...]
    start: str


def has_value(args: HeaderArgs) -> bool:
    """Whether its `:results` is a value, as by default, and not its output."""
    kinds = [word for text in every_value(args, ":results") for word in text.split() if word in ("value", "output")]
    return kinds[-1:] != ["output"]


def quoted(text: str) -> str:
    """Easier to read than `shlex.quote`, in code that is full of quotes."""
    return "'" + text.replace("'", r"'\''") + "'"
