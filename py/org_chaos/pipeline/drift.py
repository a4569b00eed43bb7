"""How a tangled file differs from what its note says."""

import re
import stat
from difflib import unified_diff

from org_chaos.errors import short_path
from org_chaos.org.tangle import Tangled

_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def drift(file: Tangled, present: bytes | None) -> str:
    """A unified diff from the file to the note. Control characters are spelled out, as a terminal would obey them."""
    name, lines = short_path(file.path), []
    if present is not None and file.mode not in (None, mode := stat.S_IMODE(file.path.stat().st_mode)):
        lines += [f"old mode {mode:o}", f"new mode {file.mode:o}"]
    old_name = "/dev/null" if present is None else name
    for line in unified_diff(_lines(present or b""), _lines(file.content), old_name, name):
        lines += [line[:-1]] if line.endswith("\n") else [line, "\\ No newline at end of file"]
    return _UNSEEN.sub(lambda found: repr(found[0])[1:-1], "\n".join(lines))


def _lines(content: bytes) -> list[str]:
    return re.findall(r".*\n|.+", content.decode(errors="backslashreplace"))
