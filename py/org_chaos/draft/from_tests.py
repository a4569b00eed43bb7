"""A `suite` block, narrowed to the tests that fit a criterion."""

from collections.abc import Sequence

from org_chaos.core.draft import Draft, Offer, SeenTest
from org_chaos.draft.fit import is_about_loss, shared, words
from org_chaos.spec import toml
from org_chaos.words import count, listing

_FEW = 3
_LIMIT = "It shows only that no fault leaves such a file empty, missing, cut short or malformed"


def from_tests(title: str, command: str, tests: Sequence[SeenTest]) -> Offer:
    """`tests` are from a run of `command`, which is thereby the control of a draft that is not narrowed."""
    if not tests:
        return Offer(remarks=("in no test was the project's code seen to change a file that it also reads",))
    if not is_about_loss(title):
        return Offer(remarks=("the tests can only show that files stay whole, and this sentence is not about that",))
    whole, data = toml.dumps({"suite": command}), listing(file for test in tests for file in test.data)
    if not words(title):
        why = f"all tests, as the sentence names no part of the project; they changed {data}. {_LIMIT}"
        return Offer((Draft(whole, "tests", why, "passed"),))
    if not (chosen := _best(title, tests)):
        seen = f"{count(len(tests), 'test')} that change{'s' * (len(tests) == 1)} data ({data})"
        return Offer(remarks=(f"no test fits this sentence, of the {seen}; a block with only `suite` attacks all",))
    why = (
        f"chosen for {listing(f'“{word}”' for word in _fit(title, chosen[0]))}: "
        f"{listing(entry for test in chosen for entry in test.entries)} changed "
        f"{listing(file for test in chosen for file in test.data)}. {_LIMIT}"
    )
    if not all(names := [test.name for test in chosen]):
        return Offer((Draft(whole, "tests", why, "passed"),))
    return Offer((Draft(toml.dumps({"suite": command, "test": names if len(names) > 1 else names[0]}), "tests", why),))


def _fit(title: str, test: SeenTest) -> list[str]:
    return shared(title, (test.name, *test.entries, *test.data, *test.sources))


def _best(title: str, tests: Sequence[SeenTest]) -> list[SeenTest]:
    """Of those that share the most words, the ones that have them in the most places and differ in their calls."""
    wanted, fits = words(title).keys(), {test: len(_fit(title, test)) for test in tests}
    most = max(fits.values())

    def places(test: SeenTest) -> int:
        own_name = test.name.rpartition("::")[2]  # It says more than the name of its file.
        return sum(len(wanted & words(*part).keys()) for part in ([test.name], [own_name], test.entries, test.data))

    ranked = sorted((test for test in tests if fits[test] == most > 0), key=places, reverse=True)
    first_to_call = {test.entries: test for test in reversed(ranked)}
    return sorted(ranked, key=lambda test: first_to_call[test.entries] is not test)[:_FEW]
