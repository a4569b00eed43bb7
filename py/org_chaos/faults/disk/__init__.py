"""Faults at a program's files."""
