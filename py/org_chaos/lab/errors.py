"""Why the lab could not carry something out."""


class NoEvidence(Exception):
    """The experiment cannot show anything as it stands. The message is the reason."""


class NoPoint(NoEvidence):
    """A fault has nothing to fire at."""


class Unsupported(NoEvidence):
    """This system is the only cause."""


class Cancelled(Exception):
    """Whoever started the work no longer wants it."""
