"""The forms of `:tangle-mode`."""

import re

from org_chaos.org.header_args import HeaderArgs

_DEFAULT = 0o644
_WHO = {"u": 0o700, "g": 0o070, "o": 0o007, "a": 0o777}
_WHAT = {"r": 0o444, "w": 0o222, "x": 0o111}


def file_mode(args: HeaderArgs) -> int | None:
    """The permissions that a block asks for, if any."""
    if octal := re.fullmatch(r"(?:\(identity +#o|#o|o)(0?[0-7]{3})\)?", args.written.get("tangle-mode", "")):
        return int(octal[1], 8)
    wish = args.get("tangle-mode")
    if not wish:
        return 0o755 if args.get("shebang") else None
    if wish.isdecimal() and int(wish) <= 0o777:
        return int(wish)
    if re.fullmatch(r"(?:[r-][w-][x-]){3}", wish):
        return sum(0o400 >> place for place, letter in enumerate(wish) if letter != "-")
    mode = _DEFAULT
    for clause in wish.split(","):
        if not (parts := re.fullmatch(r"([ugoa]*)([-+=])([rwx]*)", clause)):
            raise args.refusal(f":tangle-mode {wish} is no file mode; write o755, rwxr-xr-x or u+x")
        who = 0o777 if "a" in (parts[1] or "a") else sum(_WHO[letter] for letter in set(parts[1]))
        bits = who & sum(_WHAT[letter] for letter in set(parts[3]))
        mode = {"+": mode | bits, "-": mode & ~bits, "=": mode & ~who | bits}[parts[2]]
    return mode
