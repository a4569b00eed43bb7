"""A block from one recorded run: an invariant for the files that it changed, and a service for each port it dialled."""

import shlex
import shutil
import socket
from collections.abc import Callable, Iterator, Sequence

from org_chaos.core.draft import Draft, Offer
from org_chaos.core.state import shown
from org_chaos.draft.fit import is_about_loss, shared, words
from org_chaos.draft.watch import Changed, Watched
from org_chaos.spec import toml
from org_chaos.spec.experiment import port_variable
from org_chaos.spec.keys import Toml
from org_chaos.words import listing

_MOST_FILES = 8
_NO_DATA = "the command rewrote no file, and logs, locks and appends are not compared; write a block with a `check`"
_FOLDERS = {"project": "./", "home": '"$HOME"/', "tmp": '"$TMPDIR"/'}
_DUMP = """python3 -c 'import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).iterdump(), sep="\\n")'"""
_TIMES_AND_IDS = "[0-9]+:[0-9]+:[0-9.]+|[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9a-fA-F-]{16,}|[0-9]{9,}([.][0-9]+)?"
# For when two runs differ, each looser than the one before.
_FILTERS = {f"sed -E 's/{_TIMES_AND_IDS}/_/g'": "times and ids are left out", "wc -l": "only lines are counted"}


def from_run(title: str, keys: Toml, seen: Watched, is_meant: bool, vetted: Callable[[Draft], Offer]) -> Offer:
    """Unless the command `is_meant` for this criterion, it or its files must fit the sentence."""
    names = [str(keys["run"]), *(shown(file.path) for file in seen.files)]
    if not is_meant and not (is_about_loss(title) and (shared(title, names) or not words(title))):
        unfit = "this sentence is not about a loss in that command or its files; to get a draft anyway, use --only"
        return Offer(remarks=(seen.failure or unfit,))
    dropped = Offer(remarks=(seen.failure or _NO_DATA,))
    services = "\n\n".join(map(_service, seen.ports))
    dialled = f"It dialled {listing(f'127.0.0.1:{port}' for port in seen.ports)}, and no `start` is known for that"
    chosen = _chosen(title, seen.files)
    left_out = listing(shown(file.path) for file in seen.files if file not in chosen)
    for invariant, why in () if seen.failure else _invariants(chosen):
        text = toml.dumps({**keys, **invariant})
        why += left_out and f". It also changed {left_out}, which this does not test"
        if services:
            text += "".join(f"\n# {line}".rstrip() for line in f"\n{services}".split("\n"))
            why += f". {dialled}, so the service is a comment and the control passed without it"
        if (dropped := vetted(Draft(text, "run", why))).drafts:
            return dropped
    if not services:
        return dropped
    why = f"{dialled[0].lower()}{dialled[1:]}, so this has passed no control. Fill it in, and add a `check`"
    return dropped.plus(Offer((Draft(f"{toml.dumps({**keys})}\n\n{services}", "run", why, "incomplete"),)))


def _chosen(title: str, files: Sequence[Changed]) -> list[Changed]:
    """Those that the sentence names; else those that were there to be lost."""
    named = [file for file in files if shared(title, [shown(file.path)])]
    return (named or [file for file in files if not file.is_new] or list(files))[:_MOST_FILES]


def _invariants(files: list[Changed]) -> Iterator[tuple[Toml, str]]:
    """The strictest first."""
    if not files:
        return
    are_new, names = all(file.is_new for file in files), listing(shown(file.path) for file in files)
    why = f"the command {'made' if are_new else 'rewrote'} {names}, which must end either unchanged or wholly new"
    hint = ". With old data from --setup, it would show more" * are_new
    exact = {
        "atomic": [shown(file.path) for file in files if not file.is_database],
        "observe": " && ".join(_view(file) for file in files if file.is_database),
    }
    yield {name: value for name, value in exact.items() if value}, why + hint
    for command, loss in _FILTERS.items():
        observe = "; ".join(f"{_view(file)} | {command}" for file in files)
        yield {"observe": observe}, f"{why}. Two runs differ, so {loss}{hint}"


def _view(file: Changed) -> str:
    area, _, name = file.path.partition("/")
    path = _FOLDERS[area] + shlex.quote(name)
    if not file.is_database:
        return f"cat {path}"
    return f"sqlite3 {path} .dump" if shutil.which("sqlite3") else f"{_DUMP} {path}"


def _service(port: int) -> str:
    try:
        name = socket.getservbyport(port, "tcp")
    except OSError:
        name = ""
    name = name if name.isidentifier() else f"port{port}"
    advice = f"The server, listening on $PORT. Let `run` dial ${port_variable(name)} in place of {port}."
    return f'[service.{name}]\nstart = ""  # {advice}'
