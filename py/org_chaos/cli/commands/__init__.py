"""The commands. Each imports what it needs itself, because start-up time is a feature."""
