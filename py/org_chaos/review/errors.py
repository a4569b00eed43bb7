"""Why a review has no result."""

from org_chaos.errors import NoteError, Problem


class NoReview(NoteError):
    """The call was right, but nothing was reviewed to its end. That is never an approval."""

    reason = ""  # Without a word of reviews, if a language model is the cause.

    @classmethod
    def because(cls, reason: str, detail: str = "") -> "NoReview":
        detail = detail and f"; {detail}"
        error = cls(Problem(f"{reason}, so there is no review{detail}"))
        error.reason = reason + detail
        return error
