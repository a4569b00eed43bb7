"""A trial's files: snapshots, undoing changes, and what a power cut can leave."""
