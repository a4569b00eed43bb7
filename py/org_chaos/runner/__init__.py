"""One trial, from `setup` to `check`, and the workers that carry trials out."""
