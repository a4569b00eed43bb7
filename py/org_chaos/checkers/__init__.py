"""The invariants: one oracle a file."""
