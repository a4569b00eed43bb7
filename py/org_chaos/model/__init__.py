"""Table models: their machine, the search through all its states, and what a breaking trace shows."""
