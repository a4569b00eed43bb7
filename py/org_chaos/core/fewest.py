"""Cutting a list down to the items that matter."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def fewest(items: list[T], suffice: Callable[[list[T]], bool], budget: int) -> list[T]:
    """Delta debugging by halves, which drops the earliest first. Invariant: the items in hand suffice."""
    piece = len(items) // 2
    while piece:
        start = 0
        while start < len(items) and budget:
            rest = items[:start] + items[start + piece :]
            budget -= bool(rest)
            items, start = (rest, start) if rest and suffice(rest) else (items, start + piece)
        piece //= 2
    return items
