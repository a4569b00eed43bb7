"""Why work that is stopped half way leaves a broken state."""

from org_chaos.core.calls import CHANGES, ON_CONTENT
from org_chaos.core.effects import (
    Failed,
    HungUp,
    Killed,
    Rerun,
    Signalled,
)
from org_chaos.core.fix import Fix
from org_chaos.core.state import has_content, is_noise, same, shown
from org_chaos.diagnosis.failure import BY_SILENCE, Failure, Hypothesis, Intervention, explains, is_lock
from org_chaos.words import listing

_JOURNAL_SUFFIXES = ("-journal", "-wal")
_MOST_SUSPECTS = 8

STOPS = (Killed, Signalled, Failed, HungUp)
REPLACE_WHOLE = (
    "write the new content to a temporary file in the same folder, sync it, rename it over {name}, then sync the folder"
)


def rename_over(name: str) -> Fix:
    return Fix(f"take {name} away, then put the new one there", f"rename the finished file straight over {name}")


@explains(*STOPS, unless=Rerun)
def acknowledged_early(failure: Failure) -> Hypothesis | None:
    run = failure.trial.run
    to_do = [
        path
        for path in failure.suspects(failure.results)
        if path in failure.next_change and not same(failure.now(path), failure.after(path))
    ]
    if not to_do or not (run.stdout or run.stderr or failure.succeeded) or failure.harm not in ("state", "files"):
        return None
    claim, names = (
        "exits with success" if failure.succeeded else "prints its acknowledgement",
        listing(map(shown, to_do)),
    )
    return Hypothesis(
        "acknowledged-before-written",
        "critical",
        f"The program {claim} before it has written {names}. Whoever believes it relies on data that is not there.",
        Fix(
            f"acknowledge, then write {names}",
            f"write and commit {names}, and acknowledge only after that has returned",
        ),
        tuple(to_do),
        proofs=BY_SILENCE,
        mend=dict(failure.control.left) | {path: failure.now(path) for path in failure.results if path not in to_do},
    )


@explains(*STOPS)
def leftovers(failure: Failure) -> Hypothesis | None:
    paths = [
        p
        for p in sorted(failure.trial.left)
        if failure.now(p) and not (failure.before(p) or failure.after(p) or is_noise(p))
    ]
    paths = [path for path in paths if not path.endswith(_JOURNAL_SUFFIXES) and failure.matters(path)]
    if not paths:
        return None
    proofs = ((Intervention(dict.fromkeys(paths)),),)
    exclusive = {call.path for call in failure.done.values() if call.exclusive}
    blocks = failure.blocks_recovery or failure.harm == "hang"
    locks = list(filter(is_lock, paths))
    locks = locks or [path for path in paths if blocks and path in exclusive and not has_content(failure.now(path))]
    name = shown((locks or paths)[0])
    culprit = next((index for index, call in failure.done.items() if (locks or paths)[0] in call.paths), None)
    if locks:
        return Hypothesis(
            "stale-lock",
            "critical",
            f"{name} is a lock only because it exists. Its dead owner cannot remove it, so it shuts out later runs.",
            Fix(
                f"create {name}, work, remove {name}",
                "hold a kernel lock (flock or fcntl) on a file that stays; the kernel releases it when its owner dies",
            ),
            tuple(locks),
            culprit,
            () if failure.trial.effects(Rerun) and not failure.succeeded else proofs,
            dict.fromkeys(paths),
        )
    return Hypothesis(
        "leftover",
        "critical" if blocks else "minor",
        f"An undisturbed run makes {name} and takes it away again. Here it stays, and without it the invariants hold.",
        Fix(
            f"{name} is cleared only if the run gets to its end",
            "keep unfinished work under a name that no reader takes for data, and clear it when the next run starts",
        ),
        tuple(paths),
        culprit,
        proofs,
        dict.fromkeys(paths),
    )


@explains(*STOPS)
def written_in_place(failure: Failure) -> Hypothesis | None:
    paths = []
    for path in failure.suspects(sorted(failure.last_change, key=lambda path: -failure.last_change[path])):
        index, following = failure.last_change[path], failure.next_change.get(path)
        unfinished = following and following.operation in ("write", "resize") and not _has_journal(failure, path)
        if unfinished and failure.done[index].operation in ON_CONTENT and failure.after(path):
            paths.append(path)
    return any_half_written(failure, paths)


def any_half_written(failure: Failure, paths: list[str]) -> Hypothesis | None:
    """About the first. With threads or a power cut there may be several, and the invariant may need any of them."""
    if not paths:
        return None
    first = half_written(failure, paths[0])
    if not paths[1:] or not first.proofs:
        return first
    old, new = ({path: end(path) for path in paths} for end in (failure.before, failure.after))
    return first._replace(proofs=(*first.proofs, (Intervention(new),), (Intervention(old),)), mend=new)


def half_written(failure: Failure, path: str) -> Hypothesis:
    name, old = shown(path), failure.before(path)
    own = [(index, call) for index, call in failure.done.items() if call.path == path and call.operation in ON_CONTENT]
    proofs = (
        ()
        if name in failure.violation.files
        else ((Intervention({path: old}),), (Intervention({path: failure.after(path)}),))
    )
    if old and has_content(old) and all((call.offset or 0) >= old.content.size for _, call in own):
        return Hypothesis(
            "torn-append",
            "major",
            f"A record reaches the end of {name} in pieces, and a reader cannot tell a piece from a whole record.",
            Fix(
                f"append to {name}, and trust whatever is at its end",
                "give each record a length and a checksum, and cut off an incomplete last record on opening the file",
            ),
            (path,),
            own[-1][0],
            proofs,
        )
    if has_content(old) and all(call.operation != "empty" for _, call in own):
        explanation = f"Parts of {name} are overwritten one after another, with no journal to undo or finish them from."
        fix = Fix(
            f"change {name} piece by piece", "write the change to a synced journal first, or replace the file whole"
        )
        return Hypothesis("rewrite-in-place", "critical", explanation, fix, (path,), own[0][0], proofs)
    verb = "rewritten in place, so the only copy is destroyed" if has_content(old) else "under its final name"
    return Hypothesis(
        "rewrite-in-place",
        "critical" if has_content(old) else "major",
        f"{name} is {verb} before the new content is complete.",
        Fix(f"open {name} itself, then write it", REPLACE_WHOLE.format(name=name)),
        (path,),
        next((index for index, call in reversed(own) if call.operation in ("empty", "create")), own[0][0]),
        proofs,
    )


@explains(*STOPS)
def removed_before_replaced(failure: Failure) -> list[Hypothesis]:
    found = []
    for path in failure.lost:
        if not failure.now(path) and path in failure.last_change:
            name = shown(path)
            hypothesis = Hypothesis(
                "remove-before-replace",
                "critical",
                f"{name} is taken away before its replacement is in place, so for a moment there is none.",
                rename_over(name),
                (path,),
                failure.last_change[path],
                () if name in failure.violation.files else ((Intervention({path: failure.before(path)}),),),
            )
            found.append(hypothesis)
    return found[:_MOST_SUSPECTS]


@explains(*STOPS, unless=Rerun)
def no_commit_point(failure: Failure) -> Hypothesis | None:
    moved = [path for path in failure.results if not same(failure.now(path), failure.before(path))]
    behind = [path for path in failure.results if path not in moved]
    if not moved or not behind:
        return None
    ahead, behind = (
        _worth_naming(failure, paths) for paths in (moved, list(filter(failure.matters, behind)) or behind)
    )
    first, rest = listing(map(shown, ahead)), listing(map(shown, behind))
    # Folders come along, so that the files have a place to be.
    forward = Intervention({path: entry for path, entry in failure.control.left.items() if path not in moved})
    back = Intervention({path: failure.before(path) for path in moved}, silent=True)
    is_mixed = failure.harm == "files" and all(same(failure.now(path), failure.after(path)) for path in moved)
    return Hypothesis(
        "no-commit-point",
        "major",
        f"One change spans several files, and no single step commits it: it has reached {first}, but not {rest}.",
        Fix(
            f"change {first}, then {rest}",
            "commit in one step: keep the facts in one file, or rename a journal into place and apply it on start",
        ),
        (*ahead, *behind),
        max((failure.last_change[path] for path in ahead if path in failure.last_change), default=None),
        () if is_mixed else ((forward, back),),
        {} if is_mixed else forward.files,
    )


def _worth_naming(failure: Failure, paths: list[str]) -> list[str]:
    named = [path for path in paths if shown(path) in failure.violation.files]
    return named or [path for path in paths if not is_lock(path)] or paths


@explains(*STOPS, unless=Rerun)
def several_transactions(failure: Failure) -> Hypothesis | None:
    for path in failure.results:
        journals = {path + suffix for suffix in _JOURNAL_SUFFIXES}
        commits = [i for i, call in failure.done.items() if call.operation == "remove" and call.path in journals]
        if commits and any(call.path in {path, *journals} and call.operation in CHANGES for call in failure.due):
            whole = dict.fromkeys(journals)
            return Hypothesis(
                "several-transactions",
                "major",
                f"{shown(path)} is sound, but the work takes several transactions, and not all were committed.",
                Fix("commit each statement by itself", "put the statements that belong together in one transaction"),
                (path,),
                commits[-1],
                (
                    (
                        Intervention({**whole, path: failure.before(path)}, silent=True),
                        Intervention({**whole, path: failure.after(path)}),
                    ),
                ),
            )
    return None


def _has_journal(failure: Failure, path: str) -> bool:
    return any(path + suffix in failure.last_change for suffix in _JOURNAL_SUFFIXES)
