"""Results in the words of someone who has not read the manual."""

from collections.abc import Callable, Iterable, Sequence

from org_chaos.report.format import Change, ProjectJson
from org_chaos.words import listing

_FAULTS = {
    "none": "with no fault",
    "crash": "when it is killed",
    "power-loss": "when the power fails",
    "io-error": "when the disk is full or fails",
    "interrupt": "when it is told to stop",
    "retry": "when it is run again",
    "race": "when copies run at once",
    "load": "when many copies run at once",
    "pause": "when one copy stalls",
    "clock": "when the clock jumps",
    "partition": "when services are cut off from each other",
    "hangup": "when the user quits at a prompt",
    "damage": "when a file is damaged",
    "missing": "when something that it needs is missing",
    "limit": "when it is short of a resource",
    "down": "when a service is down",
    "freeze": "when a service stalls",
    "restart": "when a service restarts",
    "reset": "when a connection is reset",
    "cut": "when a reply is cut short",
    "blackhole": "when a connection goes silent",
    "lost-reply": "when a reply is lost",
    "duplicate": "when a request arrives twice",
    "garble": "when a reply is garbled",
    "http-status": "when the reply is an HTTP error",
    "slow": "when the network is slow",
    "growth": "as the input grows",
    "matrix": "with each mix of settings",
    "input": "with awkward input",
    "drift": "when files are generated again",
    "upgrade": "with the data of an earlier version",
}
_NEXT = ("crash", "power-loss", "io-error", "race", "interrupt", "retry", "damage")
_NEXT_WITH_SERVICES = ("lost-reply", "restart", "slow", "duplicate", "down")
_SUGGESTED = 3
_BASES = {
    "sample": 'some failures were left out, as "Not tried" says below',
    "trusted check": "the check was trusted to be able to fail",
    "model": "a model of the design was checked, and no code",
}


def situation(fault: str) -> str:
    return f"{_FAULTS[fault]} (`{fault}`)" if fault in _FAULTS else f"under {fault}"


def situations(faults: Iterable[str]) -> str:
    return listing(map(situation, faults), 20)


def caveats(basis: Iterable[str]) -> str:
    return listing(_BASES.get(each, f"it rests on a {each}") for each in basis)


def untried(part: ProjectJson) -> list[str]:
    """The few faults that are most likely to matter to this project, of those that no criterion has had."""
    criteria = part["criteria"]
    tried = {fault for criterion in criteria for each in criterion["experiments"] for fault in each["faults"]}
    commands = (str(name) for each in criteria for own in each["experiments"] for name in own["commands"])
    has_services = any(name.startswith("start of ") for name in commands)
    return [fault for fault in (*_NEXT_WITH_SERVICES * has_services, *_NEXT) if fault not in tried][:_SUGGESTED]


def why_stale(changes: Sequence[Change], quote: Callable[[str], str] = str) -> str:
    if any(kind == "unknown" for kind, _ in changes):
        return "nothing here records all that it rests on"
    words = {
        "block": "its chaos block",
        "file": "{}",
        "folder": "the list of files in {}",
        "program": "the {} on PATH",
        "variable": "the variable {}",
        "revision": "the git revision {}",
    }
    named = [words[kind].format("the project folder" if name == "." else quote(name)) for kind, name in changes]
    return f"{listing(named, 2)} {'has' if len(named) == 1 else 'have'} changed since"


def stray(line: int) -> str:
    return (
        f"the chaos block at line {line} belongs to no criterion, so it was not run; put it under a TODO heading, "
        "or name that heading's own keyword in a #+TODO: line"
    )
