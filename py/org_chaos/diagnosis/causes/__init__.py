"""Known shapes of failure. Each is a function from a `Failure` to a `Hypothesis`, if the history fits it."""
