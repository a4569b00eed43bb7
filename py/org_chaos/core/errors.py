"""Why a trial could not be made."""


class NoEvidence(Exception):
    """The experiment cannot show anything as it stands. The message is the reason."""


class NoPoint(NoEvidence):
    """A fault has nothing to fire at."""


class Unprepared(NoEvidence):
    """A trial did not get as far as `run`."""


class Overrun(NoEvidence):
    """A trial has passed a stated limit. Its worker is not worth cleaning up."""


class NeedsCopy(NoEvidence):
    """A command may want to change a folder that was only lent."""


class Unsupported(NoEvidence):
    """This system is the only cause."""


class Cancelled(Exception):
    """Whoever started the work no longer wants it."""
