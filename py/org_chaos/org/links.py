"""Org's links."""

import re


def escaped_link(target: str) -> str:
    """As it must stand between brackets."""
    return re.sub(r"(\\*)([\[\]]|\Z)", lambda found: found[1] * 2 + (found[2] and "\\" + found[2]), target)
