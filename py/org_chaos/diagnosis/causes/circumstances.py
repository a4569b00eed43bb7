"""Why a program fails with no failure around it: from its size, its settings, its input or its past."""

from org_chaos.core.effects import Measured, Regenerated, Typed, Upgraded, Varied
from org_chaos.core.fix import Fix
from org_chaos.core.state import same, shown
from org_chaos.diagnosis.failure import Failure, Hypothesis, explains
from org_chaos.words import amount, listing

_SYNTAX = frozenset("'\"`$;*|&<>()=#")
_STEEP_EXPONENT = 1.4  # Above what n log n looks like, and well below a square.


@explains(Measured, harms=["workload"])
def runaway_cost(failure: Failure) -> Hypothesis | None:
    if not (curve := failure.effect(Measured).steep):
        return None
    ahead = [(factor, cost) for factor in (10, 100) if (cost := curve.projected(factor))]
    outlook = listing(f"{amount(cost, curve.unit)} at {curve.sizes[-1] * factor:,}" for factor, cost in ahead)
    outlook = outlook and f" At this rate it is {outlook}."
    is_steep = curve.exponent > _STEEP_EXPONENT if curve.exponent else curve.standing("n") == "exceeds"
    if is_steep and curve.unit == "s":
        explanation = "Each item costs more the more items there are: the mark of a scan inside a loop."
        fix = Fix("for each item, go through the others", "go through them once, and keep a running result or an index")
        return Hypothesis("scan-in-loop", "major", explanation + outlook, fix)
    if is_steep:
        explanation = "Each item takes more memory the more items there are, as when each keeps a copy of the others."
        fix = Fix(
            "each item holds its own copy", "store the data once, and let each item hold a position or a difference"
        )
        return Hypothesis("copy-per-item", "major", explanation + outlook, fix)
    fix = Fix("all the data is taken in on each run", "store the result or an index with the data, and read only that")
    return Hypothesis("reads-everything", "major", f"The {curve.resource} follows the size of the data.{outlook}", fix)


@explains(Varied)
def independent_flags(failure: Failure) -> Hypothesis:
    names = listing(varied := failure.effect(Varied).names)
    if len(varied) == 1:
        explanation = f"The program accepts this value of {names}, but was only ever made right for the usual one."
        fix = Fix(
            f"{names} is read wherever it is needed", f"parse {names} once, into a type with a case for each value"
        )
        return Hypothesis("unhandled-setting", "major", explanation, fix)
    return Hypothesis(
        "independent-flags",
        "major",
        f"{names} are set independently, but are not independent: with any one of them as in the control, all is well.",
        Fix(f"{names} are separate flags", f"make {names} one state, whose values are the combinations that work"),
    )


@explains(Typed)
def text_as_code(failure: Failure) -> Hypothesis | None:
    if failure.harm == "files" and not failure.lost:
        return None  # Another input may well give another result.
    value = failure.effect(Typed).value
    if failure.harm == "workload" or (_SYNTAX.intersection(value) and value.isascii()):
        return Hypothesis(
            "text-as-code",
            "critical" if failure.harm == "workload" or failure.spoiled else "major",
            "The input is pasted into a command or a query, where its characters have a meaning.",
            Fix(
                "join code and input into one string",
                "pass the input apart from the code: as an argument or a parameter",
            ),
        )
    if "/" in value or value == "..":
        return Hypothesis(
            "text-as-path",
            "critical" if failure.spoiled else "major",
            "The input becomes a part of a path, so it decides which file is meant.",
            Fix("join a folder and the input", "name the file by an id of your own, or by an encoding of the input"),
            tuple(failure.spoiled),
        )
    return Hypothesis(
        "unchecked-input",
        "major",
        "The program neither refuses this input nor handles it.",
        Fix("any text goes all the way in", "parse the input at the door, into a type that all later code can handle"),
    )


@explains(Regenerated, harms=["workload"])
def two_owners(failure: Failure) -> Hypothesis:
    if not (paths := failure.effect(Regenerated).changed):
        explanation = "One fact is kept or worked out in two places, and they have come apart."
        fix = Fix("each place has its own version", "give the fact one owner, and derive the other place from it")
        return Hypothesis("two-owners", "major", explanation, fix)
    names = listing(map(shown, paths))
    if any(not same(failure.now(path), failure.after(path)) for path in paths):
        explanation = f"{names} comes out differently each time, so it depends on something other than its source."
        fix = Fix("the time or chance goes into the result", "make the result a function of its source alone")
        return Hypothesis("not-reproducible", "major", explanation, fix, tuple(paths))
    explanation = f"{names} has two owners: it is generated, but is also kept, and the two have come apart."
    fix = Fix(f"{names} is both generated and kept", "change only the source, and generate the rest in every build")
    return Hypothesis("two-owners", "major", explanation, fix, tuple(paths))


@explains(Upgraded)
def no_migration(failure: Failure) -> Hypothesis:
    revision, data = failure.effect(Upgraded)
    return Hypothesis(
        "no-migration",
        "critical",
        f"Today's code is right on its own data, but not on {listing(data)} as {revision} wrote it.",
        Fix(
            "the format has changed, and all data is read as the new one",
            "store a format version with the data, and migrate each older one when it is opened",
        ),
    )


@explains(harms=["secret"])
def secret_shown(failure: Failure) -> Hypothesis:
    path = "on this path, which a good day never takes" if failure.trial.strikes else "on a good day"
    return Hypothesis(
        "secret-as-text",
        "critical",
        f"The secret travels as ordinary text, so it is written out with what surrounds it, {path}.",
        Fix(
            "the secret is a part of strings that get printed or stored",
            "keep it in a type that cannot be printed, and unwrap it only in the call that sends it",
        ),
    )
