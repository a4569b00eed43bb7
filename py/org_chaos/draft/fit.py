"""Whether the names in a program fit a sentence. It only chooses suggestions: no verdict rests on it."""

import re
from collections.abc import Iterable

# Grammar, and what any criterion or test may say whatever its subject.
_COMMON = """
    a about after again all already also always an and any are as at be been before being between but by can cannot
    could do does during each earlier either even ever every exist for from has have if in into is it its keep kept
    leave left may mid must never no none nor not of old on once one only or other our out over own previous remain
    should so some stay still than that the their them then there they this through to under until up was way we were
    what whatever when where which while will with without you your
    data file js main py sh spec src test user
"""
# The faults, harms and promises that the invariant of a draft is about.
_OF_LOSS = """
    break broke broken corrupt corruption crash cut damage destroy die disk empty error fail failure fault full half
    halfway interrupt interruption kill lose loss lost outage partial partly power signal truncate
    atomic atomically consistent durable intact nothing safe safely survive valid whole
"""
_LEAST_SHARE = 1 / 3  # Of the sentence's own words. Less is a coincidence, such as the name of the program.


def _stem(word: str) -> str:
    word = re.sub(r"(?<=..)ie[sd]$", "y", word.casefold())
    word = re.sub(r"(?<=..[^s])s$", "", word)
    return re.sub(r"(?<=..)(.)\1$", r"\1", re.sub(r"(?<=...)(ing|ed|e)$", "", word))


_LOSS = frozenset(map(_stem, _OF_LOSS.split()))
_IGNORED = _LOSS | frozenset(map(_stem, _COMMON.split()))


def _split(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))


def is_about_loss(sentence: str) -> bool:
    """Files that stay whole are no evidence for "Queries are fast", however well the names fit."""
    return not _LOSS.isdisjoint(map(_stem, _split(sentence)))


def words(*texts: str) -> dict[str, str]:
    """By their stems. Names in code count as the words that they are made of."""
    return {stem: word.casefold() for word in _split(" ".join(texts)) if (stem := _stem(word)) not in _IGNORED}


def shared(sentence: str, names: Iterable[str]) -> list[str]:
    """The words of the sentence that are in the names, if they are enough to call it a fit."""
    wanted, known = words(sentence), words(*names)
    found = [word for stem, word in wanted.items() if stem in known]
    return found if len(found) >= _LEAST_SHARE * len(wanted) else []
