"""Why a program fails with no failure around it: from its size, its settings, its input or its past."""

from org_chaos.core.curve import Curve
from org_chaos.core.state import same, shown
from org_chaos.core.verdict import Fix
from org_chaos.judge.scene import Scene, Suspicion
from org_chaos.words import amount, listing

_SYNTAX = frozenset("'\"`$;*|&<>()=#")
_STEEP_EXPONENT = 1.4  # Above what n log n looks like, and well below a square.


def runaway_cost(scene: Scene) -> Suspicion | None:
    curve: Curve | None = scene.trial.detail
    if not curve or scene.breach.kind != "complaint":
        return None
    ahead = [(factor, cost) for factor in (10, 100) if (cost := curve.projected(factor))]
    outlook = listing(f"{amount(cost, curve.unit)} at {curve.sizes[-1] * factor:,}" for factor, cost in ahead)
    outlook = outlook and f" At this rate it is {outlook}."
    is_steep = curve.exponent > _STEEP_EXPONENT if curve.exponent else curve.standing("n") == "exceeds"
    if is_steep and curve.unit == "s":
        explanation = "Each item costs more the more items there are: the mark of a scan inside a loop."
        fix = Fix("for each item, go through the others", "go through them once, and keep a running result or an index")
        return Suspicion("scan-in-loop", "major", explanation + outlook, fix)
    if is_steep:
        explanation = "Each item takes more memory the more items there are, as when each keeps a copy of the others."
        fix = Fix(
            "each item holds its own copy", "store the data once, and let each item hold a position or a difference"
        )
        return Suspicion("copy-per-item", "major", explanation + outlook, fix)
    fix = Fix("all the data is taken in on each run", "store the result or an index with the data, and read only that")
    return Suspicion("reads-everything", "major", f"The {curve.resource} follows the size of the data.{outlook}", fix)


def independent_flags(scene: Scene) -> Suspicion | None:
    names = listing(scene.trial.detail)
    if len(scene.trial.detail) == 1:
        explanation = f"The program accepts this value of {names}, but was only ever made right for the usual one."
        fix = Fix(
            f"{names} is read wherever it is needed", f"parse {names} once, into a type with a case for each value"
        )
        return Suspicion("unhandled-setting", "major", explanation, fix)
    return Suspicion(
        "independent-flags",
        "major",
        f"{names} are set independently, but are not independent: with any one of them as in the control, all is well.",
        Fix(f"{names} are separate flags", f"make {names} one state, whose values are the combinations that work"),
    )


def text_as_code(scene: Scene) -> Suspicion | None:
    if scene.breach.kind == "atomic":
        return None  # Another input may well give another result.
    value: str = scene.trial.detail
    if scene.breach.kind == "complaint" or (_SYNTAX.intersection(value) and value.isascii()):
        return Suspicion(
            "text-as-code",
            "critical" if scene.breach.kind == "complaint" or scene.spoiled else "major",
            "The input is pasted into a command or a query, where its characters have a meaning.",
            Fix(
                "join code and input into one string",
                "pass the input apart from the code: as an argument or a parameter",
            ),
        )
    if "/" in value or value == "..":
        return Suspicion(
            "text-as-path",
            "critical" if scene.spoiled else "major",
            "The input becomes a part of a path, so it decides which file is meant.",
            Fix("join a folder and the input", "name the file by an id of your own, or by an encoding of the input"),
            tuple(scene.spoiled),
        )
    return Suspicion(
        "unchecked-input",
        "major",
        "The program neither refuses this input nor handles it.",
        Fix("any text goes all the way in", "parse the input at the door, into a type that all later code can handle"),
    )


def two_owners(scene: Scene) -> Suspicion | None:
    if scene.breach.kind != "complaint":
        return None
    if not (paths := scene.trial.detail):
        explanation = "One fact is kept or worked out in two places, and they have come apart."
        fix = Fix("each place has its own version", "give the fact one owner, and derive the other place from it")
        return Suspicion("two-owners", "major", explanation, fix)
    names = listing(map(shown, paths))
    if any(not same(scene.now(path), scene.after(path)) for path in paths):
        explanation = f"{names} comes out differently each time, so it depends on something other than its source."
        fix = Fix("the time or chance goes into the result", "make the result a function of its source alone")
        return Suspicion("not-reproducible", "major", explanation, fix, tuple(paths))
    explanation = f"{names} has two owners: it is generated, but is also kept, and the two have come apart."
    fix = Fix(f"{names} is both generated and kept", "change only the source, and generate the rest in every build")
    return Suspicion("two-owners", "major", explanation, fix, tuple(paths))


def no_migration(scene: Scene) -> Suspicion:
    revision, names = scene.trial.detail
    return Suspicion(
        "no-migration",
        "critical",
        f"Today's code is right on its own data, but not on {names} as {revision} wrote it.",
        Fix(
            "the format has changed, and all data is read as the new one",
            "store a format version with the data, and migrate each older one when it is opened",
        ),
    )


def secret_shown(scene: Scene) -> Suspicion | None:
    if scene.breach.kind != "secret":
        return None
    path = "on a good day" if scene.fault_type.is_its_own_control else "on this path, which a good day never takes"
    return Suspicion(
        "secret-as-text",
        "critical",
        f"The secret travels as ordinary text, so it is written out with what surrounds it, {path}.",
        Fix(
            "the secret is a part of strings that get printed or stored",
            "keep it in a type that cannot be printed, and unwrap it only in the call that sends it",
        ),
    )
