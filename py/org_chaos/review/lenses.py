"""The angles from which each lens attacks a proposal, and the limits of a review."""

BUDGET = 40_000  # Characters of standing documents.
TIMEOUT = 600  # Seconds for one reply.

LENSES = {
    "pressure": {
        "state explosion": "Which combinations of states, flags and orders of events has nobody given a meaning?",
        "interruption and double invocation": "Stop it between any two steps. Run it twice, in turn and at once.",
        "evaded intent": "How can a user, an agent or a caller meet the letter of a rule and defeat its purpose?",
        "cascading failure and attribution": "When one part fails, what falls with it, and is the right part blamed?",
        "asymmetric load": "Which cheap request or small input causes work, storage or waiting without bound?",
        "one fact with two owners": "Which fact is kept or decided in two places, and how do they come to differ?",
    },
    "stress": {
        "operational failure": "What crashes, hangs, fills up or cannot be rolled back in production?",
        "concurrency and drift": "What races, and which copies, caches or versions drift apart over time?",
        "cost": "Which bill, quota or amount of upkeep grows faster than the use?",
        "security and abuse": "Who can read, change or exhaust what they should not?",
        "developer friction and compatibility": "What breaks for existing callers and data, or gets worked around?",
    },
}
