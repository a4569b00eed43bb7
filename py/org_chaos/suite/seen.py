"""What each test was seen to do, in the few words that a draft is chosen by."""

import os

from org_chaos.core.draft import SeenTest
from org_chaos.suite.episodes import Episode


def seen_tests(episodes: list[Episode]) -> tuple[SeenTest, ...]:
    by_test: dict[str, list[Episode]] = {}
    for episode in episodes:
        by_test.setdefault(episode.name.test, []).append(episode)
    return tuple(
        SeenTest(
            test,
            tuple(sorted({each.name.entry.rpartition(":")[2] for each in own})),
            tuple(sorted({os.path.basename(path) for each in own for path in each.data})),
            tuple(sorted({origin.file for each in own for origin in each.origins.values()})),
        )
        for test, own in by_test.items()
    )
