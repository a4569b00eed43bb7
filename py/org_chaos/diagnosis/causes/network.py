"""Why a program does harm when a service fails it, or is itself a service that dies."""

from org_chaos.core.effects import Duplicated, Killed, Overlapped, Rerun, Signalled, Slowed, Spoiled, Unanswered
from org_chaos.core.fix import Fix
from org_chaos.core.message import Message
from org_chaos.core.trial import Trial
from org_chaos.diagnosis.failure import BY_SILENCE, Failure, Hypothesis, explains

_TRUSTED = {
    "cut": ("a part of a reply", "compare what came with its stated length or its end mark"),
    "garbled": ("a malformed reply", "parse the whole reply, or verify its digest"),
    "error": ("an error page", "accept only the statuses that mean success"),
}
_KEYED = "give the request a key that all its attempts share, and let the service store that key with the effect"


@explains(harms=["stuck"])
def no_deadline(failure: Failure) -> Hypothesis | None:
    if not any(getattr(event.op.effect, "service", "") for event in failure.trial.strikes):
        return None
    return Hypothesis(
        "no-deadline",
        "major",
        "The program waits for a service for as long as the service likes, so one silent peer stops it too.",
        Fix(
            "wait until the reply comes",
            "give the whole operation one deadline, pass it to every wait, and make running out of it an outcome",
        ),
    )


@explains(Duplicated, harms=["state"])
def copy_acted_on(failure: Failure) -> Hypothesis | None:
    if not (struck := failure.message):
        return None
    explanation = f"{struck.service} cannot tell a copy of {struck.subject} from a new request, and acts on both."
    return Hypothesis("no-idempotency-key", "major", explanation, Fix("each delivery has its effect", _KEYED))


@explains(Spoiled, harms=["state"])
def repeated_request(failure: Failure) -> Hypothesis | None:
    if failure.effect(Spoiled).how == "error" or not (struck := failure.message) or not _was_repeated(failure, struck):
        return None
    return Hypothesis(
        "no-idempotency-key",
        "major",
        f"The client hears no good reply to {struck.subject} and asks again. {struck.service} has already acted on it, "
        "and nothing tells it that the second request is the same one.",
        Fix("an attempt that was not answered is sent again as a new request", _KEYED),
    )


def _was_repeated(failure: Failure, struck: Message) -> bool:
    def alike(trial: Trial) -> int:
        messages = (event.op for event in trial.history.of(Message, "run"))
        return sum((other.service, other.verb) == (struck.service, struck.verb) for other in messages)

    return bool(struck.request) and alike(failure.trial) > alike(failure.control)


@explains(Spoiled)
def reply_trusted(failure: Failure) -> Hypothesis | None:
    struck = failure.effect(Spoiled)
    if struck.how == "lost" or not (failure.succeeded or failure.spoiled):
        return None
    what, required = _TRUSTED[struck.how]
    return Hypothesis(
        "reply-trusted",
        "critical" if failure.spoiled else "major",
        f"The program takes {what} from {struck.service} for a good one, and acts on it.",
        Fix("use whatever has arrived", f"{required}, and let nothing else reach a file or the exit status"),
        tuple(failure.spoiled),
    )


@explains(Slowed)
def one_read_one_message(failure: Failure) -> Hypothesis | None:
    if not failure.effect(Slowed).in_pieces:
        return None
    return Hypothesis(
        "one-read-one-message",
        "critical" if failure.spoiled else "major",
        "Every byte arrives, but in pieces, and the reader takes one piece for a whole message.",
        Fix("read once, and parse that", "read into a buffer up to the message's stated length or its end mark"),
        tuple(failure.spoiled),
    )


@explains(Unanswered, harms=["state"])
def lost_on_restart(failure: Failure) -> Hypothesis | None:
    return _only_in_memory([outage.service for outage in failure.trial.effects(Unanswered) if outage.was_killed])


@explains(Killed, Signalled, harms=["state"], unless=Rerun)
def lost_on_death(failure: Failure) -> Hypothesis | None:
    killed, signalled = failure.trial.effects(Killed), failure.trial.effects(Signalled)
    return _only_in_memory([*(kill.service for kill in killed), *(sent.service for sent in signalled)])


def _only_in_memory(killed: list[str]) -> Hypothesis | None:
    if not (service := next(filter(None, reversed(killed)), None)):
        return None
    return Hypothesis(
        "acknowledged-before-durable",
        "critical",
        f"{service} says yes while the change is only in its memory, so its death takes what was promised.",
        Fix("change the memory, reply", "append the change to a log, sync it, then reply; replay the log on start"),
        proofs=BY_SILENCE,
    )


@explains(harms=["restart"])
def no_way_back(failure: Failure) -> Hypothesis:
    return Hypothesis(
        "no-restart",
        "critical",
        "The service cannot start on the files that its own death leaves, so it stays down until somebody mends them.",
        Fix(
            "start-up takes the files for those of an orderly stop",
            "make recovery the normal start: drop an incomplete last record, and take over what a dead owner left",
        ),
    )


@explains(Overlapped)
def not_serialised(failure: Failure) -> Hypothesis | None:
    is_opaque = not failure.effect(Overlapped).is_scheduled or failure.trial.history.count(Message)
    if not is_opaque or failure.trial.run.hung or not failure.succeeded:
        return None
    return Hypothesis(
        "not-serialised",
        "major",
        "One after another the copies are right. At once they all succeed too, but their changes overlap.",
        Fix("read, work, write, with others in between", "make the read and the write one locked step or transaction"),
    )
