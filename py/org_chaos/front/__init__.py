"""The ways in: the command line and the backend for Emacs, both thin over one pipeline."""
