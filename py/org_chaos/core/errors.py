"""Why a trial could not be made."""


class NoEvidence(Exception):
    """The experiment cannot show anything as it stands. The message is the reason."""


class NoPoint(NoEvidence):
    """A fault has nothing to fire at."""


class Unprepared(NoEvidence):
    """A trial did not get as far as `run`."""


class Overrun(NoEvidence):
    """A trial has passed a stated limit. Its worker is not worth cleaning up."""


class StartOver(NoEvidence):
    """The trials so far were not made as this experiment needs them."""


class NeedsPlainRuns(StartOver):
    """A restored state behaves otherwise than the real one, as when a program knows a file by its inode."""


class NeedsCopy(StartOver):
    """A command may want to change what was only lent: the path in `args`, or else a part of the project."""


class Unsupported(NoEvidence):
    """This system is the only cause."""


class OutOfTime(Unsupported):
    """The budget is the only cause."""


class Cancelled(Exception):
    """Whoever started the work no longer wants it."""
