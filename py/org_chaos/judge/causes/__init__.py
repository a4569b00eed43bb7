"""Known shapes of failure. Each is a function from a `Scene` to a `Suspicion`, if the trace fits it."""
