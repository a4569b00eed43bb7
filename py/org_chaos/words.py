"""Small pieces of English that messages share."""

from collections.abc import Iterable

CODE_START, CODE_END = "\ue000", "\ue001"  # Private-use characters.


def count(number: int, noun: str) -> str:
    plural = "criteria" if noun == "criterion" else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def listing(words: Iterable[str], most: int = 4) -> str:
    """ "a, b and c", cut to `most` words and a count of the rest."""
    shown = list(dict.fromkeys(words))
    if len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def code(text: str) -> str:
    """For a sentence that only the report shows, which sets this part off as the user's own."""
    return f"{CODE_START}{text}{CODE_END}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"


def clip(text: str, most: int = 80) -> str:
    """`text` on one line of at most `most` characters."""
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1] + "…"


def amount(value: float, unit: str) -> str:
    """Of seconds ("s") or bytes ("B")."""
    if unit == "s":
        return duration(value)
    power = min(max(len(f"{value:.0f}") - 1, 6) // 3, 5)
    return f"{value / 1000**power:,.{int(value < 10 * 1000**power)}f} {' KMGTP'[power]}B"


def duration(seconds: float) -> str:
    for name, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {name}"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.3g} s"


def first_line(command: str) -> str:
    """That of a named block's command is its name."""
    first, _, rest = command.strip().partition("\n")
    return first + " …" * bool(rest)
