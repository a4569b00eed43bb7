"""Commands for which `sh` would only start one program. Starting it ourselves saves a third of a quick check."""

import os
import re
from functools import cache

_PIECE = r"""'([^']*)'|"([^"$`\\]*)"|([A-Za-z0-9_@%+=:,./-])"""
_WORD = f"(?:{_PIECE})+"
_PROGRAM = "[A-Za-z0-9_./][^=]*"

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
    if set(re.sub(_WORD, "", command.strip(" \t\n"))) - set(" \t"):
        return None
    words = tuple("".join(map("".join, re.findall(_PIECE, word[0]))) for word in re.finditer(_WORD, command))
    is_program = words and words[0] not in SHELLS_OWN and re.fullmatch(_PROGRAM, words[0])
    return words if is_program and not any(word.endswith(_NEED_A_PARENT) for word in words) else None


def find_program(name: str, search_path: str) -> str | None:
    if "/" in name:
        return name
    candidates = (f"{folder or '.'}/{name}" for folder in search_path.split(":"))
    return next((path for path in candidates if os.access(path, os.X_OK)), None)
