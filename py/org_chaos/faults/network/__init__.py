"""Faults of a service, and of the links to it."""
