"""From an experiment to its verdict: control, sweep, replay and diagnosis."""
