"""Notes as projects, criteria and experiments: frozen data, validated once."""
