"""The command line, a thin way into the pipeline."""
