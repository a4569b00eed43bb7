"""A fault that begins and heals when it is told to, while clients are at work. The word is Jepsen's."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from org_chaos.runner.observer import Injector

if TYPE_CHECKING:
    from org_chaos.runner.execution import Execution


class Nemesis(Injector):
    """One bout. It joins the observers as it begins, and records an `Injected` with a title once it has struck."""

    ends_work: ClassVar[bool] = False  # It is over at once, and completed in `on_end`, so its bout ends there.

    has_struck = True  # Once it has begun. One that waits for a point says when.

    def begin(self, execution: Execution) -> None:
        raise NotImplementedError

    def heal(self, execution: Execution) -> None:
        """Always before `on_end`."""
