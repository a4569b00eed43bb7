"""Why a review has no result."""

from org_chaos.errors import NoteError


class NoReview(NoteError):
    """The call was right, but nothing was reviewed to its end. That is never an approval."""
