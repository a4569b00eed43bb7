"""A project's own tests as the work: which calls are the project's, and what must survive a fault in them."""
