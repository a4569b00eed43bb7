"""The confined throwaway copy in which a worker runs its trials."""
