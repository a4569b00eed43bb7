"""The words that a key takes, if they are a fixed list."""

import re

from org_chaos.spec.keys import Key


def choices(key: Key) -> list[str]:
    """Those that its shape names and accepts. A shape that also accepts other words has none."""
    if _accepts(key, "any other text"):
        return []
    return [word for word in re.findall(r'"([^"]+)"', key.shape.wanted) if _accepts(key, word)]


def is_flag(key: Key) -> bool:
    return _accepts(key, True) and not _accepts(key, 1)


def _accepts(key: Key, value: object) -> bool:
    try:
        key.shape.convert(value)
    except ValueError:
        return False
    return True
