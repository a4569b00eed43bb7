"""A source block as one shell command that runs it as Babel would. Nothing is run here."""
