"""Why a program does harm when a service fails it, or is itself a service that dies."""

from org_chaos.core.verdict import Fix
from org_chaos.judge.scene import BY_SILENCE, Scene, Suspicion
from org_chaos.net.exchange import Exchange

_KEYED = "give the request a key that all its attempts share, and let the service store that key with the effect"


def no_deadline(scene: Scene) -> Suspicion | None:
    if not scene.trial.run.hung:
        return None
    return Suspicion(
        "no-deadline",
        "major",
        "The program waits for a service for as long as the service likes, so one silent peer stops it too.",
        Fix(
            "wait until the reply comes",
            "give the whole operation one deadline, pass it to every wait, and make running out of it an outcome",
        ),
    )


def copy_acted_on(scene: Scene) -> Suspicion | None:
    struck: Exchange = scene.trial.detail
    if scene.breach.kind != "check":
        return None
    explanation = f"{struck.service} cannot tell a copy of {struck.subject} from a new request, and acts on both."
    return Suspicion("no-idempotency-key", "major", explanation, Fix("each delivery has its effect", _KEYED))


def repeated_request(scene: Scene) -> Suspicion | None:
    struck: Exchange = scene.trial.detail
    if scene.breach.kind != "check" or not _was_repeated(scene, struck):
        return None
    return Suspicion(
        "no-idempotency-key",
        "major",
        f"The client hears no good reply to {struck.subject} and asks again. {struck.service} has already acted on it, "
        "and nothing tells it that the second request is the same one.",
        Fix("an attempt that was not answered is sent again as a new request", _KEYED),
    )


def _was_repeated(scene: Scene, struck: Exchange) -> bool:
    def alike(exchanges: list[Exchange]) -> int:
        return sum((other.service, other.verb) == (struck.service, struck.verb) for other in exchanges)

    return bool(struck.request) and alike(scene.trial.run.exchanges) > alike(scene.control.run.exchanges)


def part_trusted(scene: Scene) -> Suspicion | None:
    return _reply_trusted(scene, "a part of a reply", "compare what came with its stated length or its end mark")


def nonsense_trusted(scene: Scene) -> Suspicion | None:
    return _reply_trusted(scene, "a malformed reply", "parse the whole reply, or verify its digest")


def error_page_trusted(scene: Scene) -> Suspicion | None:
    return _reply_trusted(scene, "an error page", "accept only the statuses that mean success")


def _reply_trusted(scene: Scene, what: str, required: str) -> Suspicion | None:
    struck: Exchange = scene.trial.detail
    if not (scene.succeeded or scene.spoiled):
        return None
    return Suspicion(
        "reply-trusted",
        "critical" if scene.spoiled else "major",
        f"The program takes {what} from {struck.service} for a good one, and acts on it.",
        Fix("use whatever has arrived", f"{required}, and let nothing else reach a file or the exit status"),
        tuple(scene.spoiled),
    )


def one_read_one_message(scene: Scene) -> Suspicion | None:
    if not scene.trial.detail:
        return None
    return Suspicion(
        "one-read-one-message",
        "critical" if scene.spoiled else "major",
        "Every byte arrives, but in pieces, and the reader takes one piece for a whole message.",
        Fix("read once, and parse that", "read into a buffer up to the message's stated length or its end mark"),
        tuple(scene.spoiled),
    )


def only_in_memory(scene: Scene) -> Suspicion | None:
    struck = scene.trial.detail
    service = struck.service if isinstance(struck, Exchange) else scene.stage.target
    if not service or scene.breach.kind != "check":
        return None
    return Suspicion(
        "acknowledged-before-durable",
        "critical",
        f"{service} says yes while the change is only in its memory, so its death takes what was promised.",
        Fix("change the memory, reply", "append the change to a log, sync it, then reply; replay the log on start"),
        proofs=BY_SILENCE,
    )


def no_way_back(scene: Scene) -> Suspicion | None:
    if scene.breach.kind != "restart":
        return None
    return Suspicion(
        "no-restart",
        "critical",
        "The service cannot start on the files that its own death leaves, so it stays down until somebody mends them.",
        Fix(
            "start-up takes the files for those of an orderly stop",
            "make recovery the normal start: drop an incomplete last record, and take over what a dead owner left",
        ),
    )


def not_serialised(scene: Scene) -> Suspicion | None:
    run = scene.trial.run
    if run.hung or not scene.succeeded:
        return None
    return Suspicion(
        "not-serialised",
        "major",
        "One after another the copies are right. At once they all succeed too, but their changes overlap.",
        Fix("read, work, write, with others in between", "make the read and the write one locked step or transaction"),
    )
