"""The smallest edits that turn one text into another, so that an editor keeps its point, markers and folds."""

import os
import re
from difflib import SequenceMatcher
from itertools import accumulate

Edit = tuple[int, int, str]  # From and to, in characters from 0, and the text to put there.


def edits(old: str, new: str) -> list[Edit]:
    """The last comes first, so each can be made as it stands. Lines come and go whole, which keeps them in a fold."""
    before, after = _lines(old), _lines(new)
    starts, found = [0, *accumulate(map(len, before))], list[Edit]()
    for tag, first, last, new_first, new_last in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            continue
        paired = min(last - first, new_last - new_first)
        found += (_within(starts[first + n], before[first + n], after[new_first + n]) for n in range(paired))
        found.append((starts[first + paired], starts[last], "".join(after[new_first + paired : new_last])))
    return [(start, end, text) for start, end, text in reversed(found) if text or start < end]


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _within(start: int, old: str, new: str) -> Edit:
    head = len(os.path.commonprefix([old, new]))
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))
    return start + head, start + len(old) - tail, new[head : len(new) - tail]
