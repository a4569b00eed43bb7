"""From an experiment to its verdict: baseline, exploration, replay and shrinking."""
