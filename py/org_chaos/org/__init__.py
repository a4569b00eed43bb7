"""Org text: parsing, header arguments, tangling and editing. It knows nothing of chaos."""
