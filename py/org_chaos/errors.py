"""What is wrong with a note or a call, in the form `file:line: what is wrong and what to do`."""

import os
from collections.abc import Callable, Iterable
from enum import Enum
from typing import NamedTuple


class Remedy(Enum):
    """An ending of a message that depends on the way in. The values are the command line's words."""

    FORCE = "pass --force"
    OVERWRITE = "overwrite it with --force"
    CORRECT_NOTES = "correct --notes or ORG_CHAOS_NOTES"


class Problem(NamedTuple):
    message: str
    file: str | os.PathLike[str] | None = None
    line: int = 1
    remedy: Remedy | None = None  # It follows the message.

    def text(self, word: Callable[[Remedy], str] = lambda remedy: remedy.value) -> str:
        return f"{self.message} {word(self.remedy)}" if self.remedy else self.message

    def located(self, text: str) -> str:
        return f"{short_path(self.file)}:{self.line}: {text}" if self.file else text

    def __str__(self) -> str:
        return self.located(self.text())


class NoteError(Exception):
    """A wrong note or a wrong call. It lists every problem, not only the first."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = in_order(problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def in_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    return tuple(sorted(dict.fromkeys(problems), key=lambda problem: (str(problem.file or ""), problem.line)))


def short_path(path: str | os.PathLike[str]) -> str:
    """`path` from the current folder if it lies below it, else in full."""
    relative = os.path.relpath(path)
    return os.fspath(path) if relative.partition(os.sep)[0] == ".." else relative


def suggest(word: str, valid: Iterable[str], otherwise: str = "") -> str:
    """Name the valid word nearest to `word`. If none is near, say `otherwise`, or else name them all."""
    from difflib import get_close_matches  # Only a mistake needs it, and every start would pay.

    names = {name.lower(): name for name in valid}
    if near := get_close_matches(word.lower(), names, n=1):
        return f'did you mean "{names[near[0]]}"?'
    if otherwise:
        return otherwise
    return "choose from " + ", ".join(sorted(names.values())) if names else "there is none to choose from"
