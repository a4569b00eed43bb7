"""What can happen to a program. A fault proposes points and actions; the runner carries them out."""
