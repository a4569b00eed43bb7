"""Why work that is stopped half way leaves a broken state."""

import re

from org_chaos.core.calls import CHANGES, ON_CONTENT
from org_chaos.core.state import has_content, is_noise, same, shown
from org_chaos.core.verdict import Fix
from org_chaos.judge.scene import BY_SILENCE, Mend, Scene, Suspicion
from org_chaos.words import listing

_LOCK_NAME = re.compile(r"(?<!b)lock|\.lck$|pid(file)?$|busy|running|in.?progress", re.IGNORECASE)
_JOURNAL_SUFFIXES = ("-journal", "-wal")

REPLACE_WHOLE = (
    "write the new content to a temporary file in the same folder, sync it, rename it over {name}, then sync the folder"
)


def rename_over(name: str) -> Fix:
    return Fix(f"take {name} away, then put the new one there", f"rename the finished file straight over {name}")


def acknowledged_early(scene: Scene) -> Suspicion | None:
    run = scene.trial.run
    to_do = [
        path for path in scene.results if path in scene.next_change and not same(scene.now(path), scene.after(path))
    ]
    if not to_do or not (run.stdout or run.stderr or scene.succeeded) or scene.breach.kind not in ("check", "atomic"):
        return None
    claim, names = "exits with success" if scene.succeeded else "prints its acknowledgement", listing(map(shown, to_do))
    return Suspicion(
        "acknowledged-before-written",
        "critical",
        f"The program {claim} before it has written {names}. Whoever believes it relies on data that is not there.",
        Fix(
            f"acknowledge, then write {names}",
            f"write and commit {names}, and acknowledge only after that has returned",
        ),
        tuple(to_do),
        proofs=BY_SILENCE,
    )


def leftovers(scene: Scene) -> Suspicion | None:
    paths = [p for p in sorted(scene.left) if scene.now(p) and not (scene.before(p) or scene.after(p) or is_noise(p))]
    paths = [path for path in paths if not path.endswith(_JOURNAL_SUFFIXES)]
    if not paths:
        return None
    proofs = ((Mend(dict.fromkeys(paths)),),)
    exclusive = {call.path for call in scene.done if call.exclusive}
    blocks = scene.blocks_recovery or scene.breach.kind == "hang"
    locks = [path for path in paths if _LOCK_NAME.search(path.rpartition("/")[2])]
    locks = locks or [path for path in paths if blocks and path in exclusive and not has_content(scene.now(path))]
    name = shown((locks or paths)[0])
    culprit = next((index for index, call in enumerate(scene.done) if (locks or paths)[0] in call.paths), None)
    if locks:
        return Suspicion(
            "stale-lock",
            "critical",
            f"{name} is a lock only because it exists. Its dead owner cannot remove it, so it shuts out later runs.",
            Fix(
                f"create {name}, work, remove {name}",
                "hold a kernel lock (flock or fcntl) on a file that stays; the kernel releases it when its owner dies",
            ),
            tuple(locks),
            culprit,
            () if scene.fault_type.runs_again and not scene.succeeded else proofs,
        )
    return Suspicion(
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
    )


def written_in_place(scene: Scene) -> Suspicion | None:
    for path, index in sorted(scene.last_change.items(), key=lambda item: -item[1]):
        following = scene.next_change.get(path)
        unfinished = following and following.operation in ("write", "resize") and not _has_journal(scene, path)
        if unfinished and scene.done[index].operation in ON_CONTENT and scene.after(path):
            return half_written(scene, path)
    return None


def half_written(scene: Scene, path: str) -> Suspicion:
    name, old = shown(path), scene.before(path)
    own = [(index, call) for index, call in enumerate(scene.done) if call.path == path and call.operation in ON_CONTENT]
    proofs = () if name in scene.breach.files else ((Mend({path: old}),), (Mend({path: scene.after(path)}),))
    if old and has_content(old) and all((call.offset or 0) >= old.content.size for _, call in own):
        return Suspicion(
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
        return Suspicion("rewrite-in-place", "critical", explanation, fix, (path,), own[0][0], proofs)
    verb = "rewritten in place, so the only copy is destroyed" if has_content(old) else "under its final name"
    return Suspicion(
        "rewrite-in-place",
        "critical" if has_content(old) else "major",
        f"{name} is {verb} before the new content is complete.",
        Fix(f"open {name} itself, then write it", REPLACE_WHOLE.format(name=name)),
        (path,),
        next((index for index, call in reversed(own) if call.operation in ("empty", "create")), own[0][0]),
        proofs,
    )


def removed_before_replaced(scene: Scene) -> Suspicion | None:
    for path in scene.lost:
        if not scene.now(path) and path in scene.last_change:
            name = shown(path)
            return Suspicion(
                "remove-before-replace",
                "critical",
                f"{name} is taken away before its replacement is in place, so for a moment there is none.",
                rename_over(name),
                (path,),
                scene.last_change[path],
                () if name in scene.breach.files else ((Mend({path: scene.before(path)}),),),
            )
    return None


def no_commit_point(scene: Scene) -> Suspicion | None:
    moved = [path for path in scene.results if not same(scene.now(path), scene.before(path))]
    behind = [path for path in scene.results if path not in moved]
    if not moved or not behind:
        return None
    first, rest = listing(map(shown, moved)), listing(map(shown, behind))
    # Folders come along, so that the files have a place to be.
    forward = Mend({path: entry for path, entry in scene.control.left.items() if path not in moved})
    back = Mend({path: scene.before(path) for path in moved}, silent=True)
    is_mixed = scene.breach.kind == "atomic" and all(same(scene.now(path), scene.after(path)) for path in moved)
    return Suspicion(
        "no-commit-point",
        "major",
        f"One change spans several files, and no single step commits it: it has reached {first}, but not {rest}.",
        Fix(
            f"change {first}, then {rest}",
            "commit in one step: keep the facts in one file, or rename a journal into place and replay it on start",
        ),
        (*moved, *behind),
        max((scene.last_change[path] for path in moved if path in scene.last_change), default=None),
        () if is_mixed else ((forward, back),),
    )


def several_transactions(scene: Scene) -> Suspicion | None:
    for path in scene.results:
        journals = {path + suffix for suffix in _JOURNAL_SUFFIXES}
        commits = [i for i, call in enumerate(scene.done) if call.operation == "remove" and call.path in journals]
        if commits and any(call.path in {path, *journals} and call.operation in CHANGES for call in scene.due):
            whole = dict.fromkeys(journals)
            return Suspicion(
                "several-transactions",
                "major",
                f"{shown(path)} is sound, but the work takes several transactions, and not all were committed.",
                Fix("commit each statement by itself", "put the statements that belong together in one transaction"),
                (path,),
                commits[-1],
                ((Mend({**whole, path: scene.before(path)}, silent=True), Mend({**whole, path: scene.after(path)})),),
            )
    return None


def _has_journal(scene: Scene, path: str) -> bool:
    return any(path + suffix in scene.last_change for suffix in _JOURNAL_SUFFIXES)
