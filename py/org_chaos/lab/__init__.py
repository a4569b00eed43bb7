"""Sandboxes, processes, the system call tap and disk states. It knows nothing of Org."""
