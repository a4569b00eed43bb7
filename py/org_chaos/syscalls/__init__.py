"""Holding a process before a system call, and telling what the call is about to do."""
