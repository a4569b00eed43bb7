"""Faults of a process and its surroundings."""
