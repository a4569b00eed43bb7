"""Telling apart fractures that would have one title."""

from collections import Counter
from collections.abc import Sequence


def distinct(fractures: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """Each is a title and its marks, the most telling first. Those with one title get the first mark that differs.

    Invariant: no two results are equal, and a title that was unique stays as it is.
    """
    titles = [title for title, _ in fractures]
    for rank in range(max((len(marks) for _, marks in fractures), default=0)):
        for alike in _shared(titles):
            marks = {place: fractures[place][1][rank] for place in alike}
            for place, mark in marks.items() if len(set(marks.values())) > 1 else ():
                titles[place] += f" ({mark})" if mark else ""
    while shared := _shared(titles):
        for number, place in enumerate(shared[0][1:], 2):
            titles[place] += f" ({number})"
    return titles


def _shared(titles: list[str]) -> list[list[int]]:
    repeated = (title for title, times in Counter(titles).items() if times > 1)
    return [[place for place, own in enumerate(titles) if own == title] for title in repeated]
