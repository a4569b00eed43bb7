"""Whether the names in a program fit a sentence. It only orders suggestions: no verdict rests on it."""

import re
from collections.abc import Iterable

# Grammar, and what any criterion or test may say whatever its subject: the fault, the harm and the promise.
_COMMON = """
    a about after again all also always an and any are as at be been before being between but by can cannot could do
    does during each either even ever every for from has have if in into is it its may mid must never no none nor not
    nothing of on once one only or other our out over own should so some still than that the their them then there they
    this through to under until up was way we were what whatever when where which while will with without you your
    break broke broken corrupt crash cut damage destroy die disk empty error fail failure fault full half halfway
    interrupt kill lose loss lost outage partial power signal truncate
    already atomic consistent earlier exist intact keep kept leave left old previous remain safe stay survive valid whole
    data file js main py sh spec src test user
"""
_LEAST_SHARE = 1 / 3  # Of the sentence's own words. Less is a coincidence, such as the name of the program.


def _stem(word: str) -> str:
    word = re.sub(r"(?<=..)ie[sd]$", "y", word.casefold())
    word = re.sub(r"(?<=..[^s])s$", "", word)
    return re.sub(r"(?<=..)(.)\1$", r"\1", re.sub(r"(?<=...)(ing|ed|e)$", "", word))


_IGNORED = frozenset(map(_stem, _COMMON.split()))


def words(*texts: str) -> dict[str, str]:
    """By their stems. Names in code count as the words that they are made of."""
    found = re.findall(r"[^\W\d_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(texts)))
    return {stem: word.casefold() for word in found if (stem := _stem(word)) not in _IGNORED}


def shared(sentence: str, names: Iterable[str]) -> list[str]:
    """The words of the sentence that are in the names, if they are enough to call it a fit."""
    wanted, known = words(sentence), words(*names)
    found = [word for stem, word in wanted.items() if stem in known]
    return found if len(found) >= _LEAST_SHARE * len(wanted) else []
