"""Why work that takes several requests goes wrong when another copy, or a fault, comes between them."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import NamedTuple

from org_chaos.core.access import ALL, Access, accesses
from org_chaos.core.calls import CHANGES
from org_chaos.core.effects import Killed, Overlapped, Paused, Rerun, Signalled, Spoiled, Unanswered
from org_chaos.core.fix import Fix
from org_chaos.core.history import Event, History
from org_chaos.core.message import Message, without_ids
from org_chaos.core.state import shown
from org_chaos.diagnosis.failure import Failure, Hypothesis, explains

_MOST_USES = 400  # Pairs of them are compared.
_ONE_STEP = {
    "RESP": "one command or script, or WATCH with a retry",
    "PostgreSQL": "one statement, SELECT … FOR UPDATE, or SERIALIZABLE with a retry",
}


class _Use(NamedTuple):
    event: Event[Message]
    access: Access

    @property
    def said(self) -> str:
        return self.event.op.subject

    def touches(self, other: "_Use") -> bool:
        subjects = {self.access.subject, other.access.subject}
        return self.event.op.service == other.event.op.service and (ALL in subjects or len(subjects) == 1)


class _Decision(NamedTuple):
    """A read, and a later write of the same copy that may rest on it."""

    read: _Use
    write: _Use
    end: int  # The place from which others can see that write.

    @property
    def copy(self) -> int:
        return self.read.event.actor.copy


def _uses(history: History, start: int = 0, stop: int | None = None) -> list[_Use]:
    """A request to a service that makes requests of its own only stands for those."""
    messages = (event for event in history.of(Message, "run") if start <= event.invoked < (stop or len(history)))
    callers = {event.actor.service for event in history.of(Message)}
    inner = (event for event in messages if event.op.service not in callers and event.op.request)
    return [_Use(event, access) for event in inner for access in accesses(event.op)][:_MOST_USES]


def _decisions(uses: list[_Use]) -> Iterator[_Decision]:
    for place, read in enumerate(uses):
        later = [use for use in uses[place + 1 :] if use.event.actor.copy == read.event.actor.copy]
        changes = [use for use in later if use.access.is_change and use.event.op.service == read.event.op.service]
        if not read.access.is_change and changes and changes[0].access.mode != "commit":
            end = next((use for use in changes if use.access.mode == "commit"), changes[0])
            yield _Decision(read, changes[0], end.event.invoked)


def _clashes(failure: Failure) -> Iterator[tuple[_Decision, _Decision]]:
    """Each reads what the other writes, before that can be seen. The first is the one that ends last."""
    for one, other in permutations(list(_decisions(_uses(failure.trial.history))), 2):
        overlap = one.read.event.invoked < other.end < one.end and one.copy != other.copy
        if overlap and one.read.touches(other.write) and other.read.touches(one.write):
            yield one, other


def _in_one_step(use: _Use) -> str:
    return _ONE_STEP.get(use.event.op.protocol, "a conditional request, such as one with If-Match")


@explains(Paused)
def lease_without_fencing(failure: Failure) -> Hypothesis | None:
    copy, moment = failure.effect(Paused).copy, failure.trial.strikes[-1].invoked
    uses = _uses(failure.trial.history)
    own = [use for use in uses if use.event.actor.copy == copy]
    taken = [use for use in uses if use.event.actor.copy != copy and use.event.invoked > moment]
    leases = (use for use in own if use.access.mode == "lease" and use.event.invoked < moment)
    lease = next((mine for mine, theirs in product(leases, taken) if mine.touches(theirs)), None)
    if not lease:
        return None
    late = next((use.event.invoked for use in own if use.access.is_change and use.event.invoked > moment), None)
    name = lease.access.subject
    return Hypothesis(
        "lease-without-fencing",
        "critical",
        f"Copy {copy} stands still until its lease, {name}, has run out, and another takes over. "
        "It then goes on as if it still held the lease.",
        Fix(
            f"take {name}, work, write",
            "give each lease a token, and let the store check that token in the same step as the write",
        ),
        culprit=late,
    )


@explains(Overlapped)
def check_then_request(failure: Failure) -> Hypothesis | None:
    for one, other in _clashes(failure):
        if one.read.access.mode == "probe" or one.write.access.mode == "insert":
            return Hypothesis(
                "check-then-act",
                "major",
                f"Copies {other.copy} and {one.copy} both check with {one.read.said} before either has acted, "
                f"so both go on to {one.write.said}.",
                Fix(
                    f"ask {one.read.said}, then act",
                    "let the store decide in the write itself: SET NX, a unique constraint, or a conditional request",
                ),
                culprit=one.write.event.invoked,
            )
    return None


@explains(Overlapped)
def overwritten_in_store(failure: Failure) -> Hypothesis | None:
    for one, other in _clashes(failure):
        read, write = one.read.access, one.write.access
        # Rows that are picked by parameters cannot be told apart by the statement.
        is_same = write[1:] == other.write.access[1:] and ("$" not in write.rows or read.rows == write.rows)
        if is_same:
            return Hypothesis(
                "lost-update",
                "critical",
                f"Copies {other.copy} and {one.copy} both read with {one.read.said} before either has written. "
                f"{one.write.said} of copy {one.copy} then overwrites the other's work.",
                Fix("read, work, write", f"make the read and the write one step: {_in_one_step(one.write)}"),
                culprit=one.write.event.invoked,
            )
    return None


@explains(Overlapped)
def write_skew(failure: Failure) -> Hypothesis | None:
    for one, other in _clashes(failure):
        is_sql = one.write.event.op.protocol == "PostgreSQL"
        required = "lock all the rows that were read, or use SERIALIZABLE with a retry" if is_sql else ""
        return Hypothesis(
            "write-skew",
            "critical",
            f"Copies {other.copy} and {one.copy} both decide by {one.read.said}, and each then changes another part of "
            "what was read. Either change alone keeps the rule, and together they break it.",
            Fix(
                "read, decide, and write another row or key",
                required or f"make the decision and the write one step: {_in_one_step(one.write)}",
            ),
            culprit=one.write.event.invoked,
        )
    return None


def _done_and_due(failure: Failure) -> tuple[list[_Use], list[_Use]]:
    """The changes that had taken effect when the last fault struck, and those that were still to come."""
    strike = failure.trial.strikes[-1]
    struck = strike.op.on if strike.op.on is not None else strike.invoked
    made = (use for use in _uses(failure.trial.history, 0, struck + 1) if use.access.is_change)
    done = [use for use in made if use.event.invoked < struck or use.event.op.reply]
    planned = [use for use in _uses(failure.parent.history) if use.access.is_change]
    return done, planned[len(done) :]


@explains(Killed, Signalled, Unanswered, Spoiled, harms=["state", "files"])
def acknowledged_before_work(failure: Failure) -> Hypothesis | None:
    done, due = _done_and_due(failure)
    works = any(use.access.mode != "commit" for use in due) or any(call.operation in CHANGES for call in failure.due)
    if not (take := next((use for use in reversed(done) if use.access.mode != "commit"), None)):
        return None
    if take.access.mode != "take" or not works:
        return None
    return Hypothesis(
        "acknowledged-before-work",
        "critical",
        f"{take.said} takes the job away before it is done. Whatever stops the worker then leaves the job nowhere.",
        Fix(
            "remove the job, then do it",
            "leave the job in the store, or move it to a list of jobs in progress, and remove it only once it is done",
        ),
        culprit=take.event.invoked,
    )


def _kind(message: Message) -> tuple[str, ...]:
    return message.verb, *map(without_ids, message.words)


@explains(Signalled, harms=["state", "files"])
def stale_reply(failure: Failure) -> Hypothesis | None:
    for struck in failure.struck(Signalled, Message):
        later = (event for event in failure.trial.history.of(Message) if event.invoked > struck.invoked)
        reuse = next((event for event in later if event.op.connection == struck.op.connection), None)
        usual = {_kind(event.op) for event in failure.parent.history.of(Message)}
        # Where no protocol is framed, a request that follows before the reply becomes a part of the first.
        requests = (event.op.request for event in failure.parent.history.of(Message))
        has_grown = any(struck.op.request.startswith(own) and struck.op.request != own for own in requests if own)
        reuse = struck if has_grown else reuse
        if reuse and (has_grown or _kind(reuse.op) not in usual):
            return Hypothesis(
                "stale-reply",
                "major",
                f"The signal ends the wait for a reply from {struck.op.service}, but that still comes. The program "
                "sends another request on the same connection, and takes the old reply for the new one.",
                Fix(
                    "a connection goes back into use however its request has ended",
                    "close a connection whose reply was not read to its end",
                ),
                culprit=reuse.invoked,
            )
    return None


@explains(Rerun, harms=["state"])
def request_repeated(failure: Failure) -> Hypothesis | None:
    start = failure.trial.started("run")
    first = {use.event.op.words for use in _done_and_due(failure)[0] if use.access.mode != "commit"}
    again = next((use for use in _uses(failure.trial.history, start) if use.event.op.words in first), None)
    return again and Hypothesis(
        "not-idempotent",
        "major",
        f"The second run cannot tell that {again.said} has already had its effect, and sends it again.",
        Fix(
            "the effect and the record that it happened are separate steps, or there is no record",
            "key the effect by the request, and commit both in one step, so that a repeat finds it and changes nothing",
        ),
        culprit=again.event.invoked,
    )


@explains(Killed, Signalled, Unanswered, Spoiled, harms=["state", "files"])
def dual_write(failure: Failure) -> Hypothesis | None:
    done, due = _done_and_due(failure)
    changed, left = (
        [*(use.event.op.service for use in uses), *(shown(path) for path in paths if path in failure.results)]
        for uses, paths in ((done, failure.last_change), (due, failure.next_change))
    )
    pairs = ((one, other) for one in changed for other in left if one != other and other not in changed)
    services = {use.event.op.service for use in (*done, *due)}
    if not (pair := next((pair for pair in pairs if services.intersection(pair)), None)):
        return None
    return Hypothesis(
        "dual-write",
        "major",
        f"One change goes to {pair[0]} and then to {pair[1]}, and no transaction spans both. "
        "Whatever comes between the two leaves them at odds.",
        Fix(
            f"write to {pair[0]}, write to {pair[1]}",
            f"commit the change and a record of what {pair[1]} must get in one step (an outbox), and deliver from that",
        ),
    )


def _is_plainly_work(use: _Use) -> bool:
    """A statement that names no table, such as a call of a function, only counts as a change for safety."""
    return use.access.mode != "commit" and (use.access.subject != ALL or use.event.op.protocol != "PostgreSQL")


@explains(Killed, Signalled, Unanswered, Spoiled, harms=["state"])
def several_requests(failure: Failure) -> Hypothesis | None:
    done, due = _done_and_due(failure)
    pairs = ((one, other) for one in reversed(done) for other in due if _is_plainly_work(other))
    if not (pair := next((pair for pair in pairs if pair[0].event.op.service == pair[1].event.op.service), None)):
        return None
    first = next((use for use in reversed(done) if use.access.mode != "commit"), pair[0])
    return Hypothesis(
        "several-transactions",
        "major",
        f"{first.said} and {pair[1].said} belong together, but each takes effect by itself.",
        Fix("one request, then the other", "send them as one transaction or one script"),
        culprit=first.event.invoked,
    )
