"""Commands for which `sh` would only start one program. Starting it ourselves saves a third of a quick check."""

import os
import re
from functools import cache

_PIECE = re.compile(r"""'([^']*)'|"([^"$`\\]*)"|([\w@%+=:,./-])""", re.ASCII)
_WORD = re.compile(f"(?:{_PIECE.pattern})+", re.ASCII)
_PROGRAM = re.compile(r"[\w./][^=]*")
_COMMAND = re.compile(rf"[ \t\n]*{_WORD.pattern}(?:[ \t]+{_WORD.pattern})*[ \t\n]*", re.ASCII)

SHELLS_OWN = frozenset(
    """. : [ [[ ]] { } ! alias bg bind break builtin caller case cd chdir command compgen complete compopt continue
    coproc declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg fi for function
    getopts hash help history if in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly
    return select set shift shopt source suspend test then time times trap true type typeset ulimit umask unalias
    unset until wait while""".split()  # noqa: SIM905
)
"""What dash, bash or ash do themselves, even if there is a program of that name."""
_NEED_A_PARENT = ("setsid",)  # As the leader of a session, it would fork and report success.


@cache
def plain_words(command: str) -> tuple[str, ...] | None:
    """None if the shell has more to do than to remove quotes."""
    if not _COMMAND.fullmatch(command):
        return None
    words = tuple("".join(map("".join, _PIECE.findall(word[0]))) for word in _WORD.finditer(command))
    is_program = words[0] not in SHELLS_OWN and _PROGRAM.fullmatch(words[0])
    return words if is_program and not any(word.endswith(_NEED_A_PARENT) for word in words) else None


def find_program(name: str, search_path: str) -> str | None:
    if "/" in name:
        return name
    candidates = (f"{folder or '.'}/{name}" for folder in search_path.split(":"))
    return next((path for path in candidates if os.access(path, os.X_OK)), None)
