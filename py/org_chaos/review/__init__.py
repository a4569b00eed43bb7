"""The review of a proposal: its own models, the findings of a language model, and the gate that those must pass."""
