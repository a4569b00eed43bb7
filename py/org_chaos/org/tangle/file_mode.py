"""The forms of `:tangle-mode`."""

import os
import re
from functools import reduce
from operator import or_

from org_chaos.org.tangle.header_args import HeaderArgs

_DEFAULT = 0o644
_WHO = {"u": 0o4700, "g": 0o2070, "o": 0o1007, "a": 0o7777}
_WHAT = {"r": 0o444, "w": 0o222, "x": 0o111, "s": 0o6000, "t": 0o1000}
_SHIFT = {"u": 6, "g": 3, "o": 0}
_CLAUSE = "[ugoa]*(?:[-+=][rwxXstugo]*)+"


def file_mode(args: HeaderArgs) -> int | None:
    """The permissions that a block asks for, if any."""
    wish = args.get(":tangle-mode")
    if not wish:
        return 0o755 if args.get(":shebang") else None
    if octal := re.fullmatch("#?o(0?[0-7]{3})", wish):
        return int(octal[1], 8)
    if re.fullmatch("[0-9]{1,4}", wish) and 0o100 <= int(wish) <= 0o777:
        return int(wish)
    if re.fullmatch(f"{_CLAUSE}(?:,{_CLAUSE})*", wish):
        return _changed(_DEFAULT, wish)
    if re.fullmatch("(?:[r-][w-][xs-]){2}[r-][w-][x-]", wish):
        return _changed(0, f"u={wish[:3]},g={wish[3:6]},o={wish[6:]}".replace("-", ""))
    raise args.refusal(f":tangle-mode {wish} is no file mode; write o755, rwxr-xr-x or u+x", ":tangle-mode")


def _changed(mode: int, clauses: str) -> int:
    """What `chmod` with these clauses makes of a mode."""
    for clause in clauses.split(","):
        people, *changes = re.split("(?=[-+=])", clause)
        who = reduce(or_, (_WHO[letter] for letter in people), 0) or 0o7777 & ~_umask()
        for change in changes:
            bits = who & reduce(or_, (_rights(letter, mode) for letter in change[1:]), 0)
            mode = {"+": mode | bits, "-": mode & ~bits, "=": mode & ~who | bits}[change[0]]
    return mode


def _rights(letter: str, mode: int) -> int:
    if letter in _SHIFT:
        return (mode >> _SHIFT[letter] & 7) * 0o111
    return _WHAT.get(letter, 0o111 if mode & 0o111 else 0)


def _umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask
