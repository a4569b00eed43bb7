"""What can happen to a program: one file a fault, all listed in `registry`."""
