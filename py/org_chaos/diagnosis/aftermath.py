"""What a failure has cost: how the damaged file differs, whether its data is gone, and whether a new run heals it."""

import os
from collections.abc import Callable
from difflib import unified_diff

from org_chaos.core.effects import Damaged, Regenerated
from org_chaos.core.state import Entry, has_content, same, shown
from org_chaos.core.trial import Violation
from org_chaos.diagnosis.failure import Failure, is_lock
from org_chaos.fs.store import Store
from org_chaos.words import count

_MAX_COMPARED, _MAX_LINES, _MAX_WIDTH = 2**20, 14, 160


def aftermath(failure: Failure, suspects: tuple[str, ...], run_again: Callable[[], Violation | None]) -> str:
    """Only of a mishap is it worth asking whether a further `run` undoes the harm."""
    trial = failure.trial
    if not failure.harms_files or trial.run.hung or not trial.plan.injections:
        return ""
    lost = _lost(failure, suspects)
    sentences = [_whereabouts(failure, path) for path in lost[:1] if path not in dict(trial.effects(Damaged))]
    if trial.results("recover") and failure.harm in ("files", "state"):
        sentences.append("`recover` succeeds, but does not mend it.")
    if failure.harm not in ("restart", "hang"):
        still = run_again()
        sentences.append(
            f"Running the program again does not heal it: {still.summary}." if still else "Running it again heals it."
        )
    return " ".join(sentences)


def _lost(failure: Failure, suspects: tuple[str, ...]) -> list[str]:
    """Those that the cause concerns come first. A lock counts only among them."""
    others = (path for path in failure.lost if path not in suspects and not is_lock(path))
    return [*(path for path in failure.lost if path in suspects), *others]


def _whereabouts(failure: Failure, lost: str) -> str:
    moves = [call.to for call in failure.done.values() if call.operation == "rename" and call.path == lost]
    if moves and has_content(failure.now(moves[-1])):
        return f"What {shown(lost)} held is still in {shown(moves[-1])}."
    for age, wanted in (("new", failure.after(lost)), ("old", failure.before(lost))):
        if copy := next((path for path in sorted(failure.trial.left) if same(failure.now(path), wanted)), None):
            return f"The {age} content of {shown(lost)} is still in {shown(copy)}."
    return f"The data of {shown(lost)} is gone: no file that was touched has its old content or its new."


def difference(failure: Failure, suspects: tuple[str, ...], store: Store) -> str:
    """How the first file at fault differs from what it should be."""
    if failure.trial.effects(Regenerated) and suspects:
        old, new = failure.before(suspects[0]), failure.now(suspects[0])
        return "\n".join(compared(store, shown(suspects[0]), old, "as it is kept", new, "as it is generated"))
    for path in dict.fromkeys((*_lost(failure, suspects), *suspects)) if failure.harms_files else ():
        now, before, after = failure.now(path), failure.before(path), failure.after(path)
        from_after = failure.succeeded or same(now, before) or not before
        expected, label = (after, "after an undisturbed run") if from_after else (before, "before the run")
        if not same(now, after) and (has_content(now) or has_content(expected)) and (before or after):
            return "\n".join(compared(store, shown(path), expected, label, now, "as the fault left it"))
    return ""


def compared(store: Store, name: str, expected: Entry | None, label: str, now: Entry | None, when: str) -> list[str]:
    sides = ((expected, label), (now, when))
    titles = [f"{name}, {side} ({count(e.content.size, 'byte') if e else 'missing'})" for e, side in sides]
    old, new = (store.load(entry.content, 0, _MAX_COMPARED) if entry else b"" for entry in (expected, now))
    if b"\0" in old + new or old == new or len(old + new) > _MAX_COMPARED:
        alike = len(os.path.commonprefix([old, new]))
        agreement = [f"They agree in the first {count(alike, 'byte')}."] if old and new else []
        return [f"--- {titles[0]}", f"+++ {titles[1]}", *agreement]
    old_lines, new_lines = (data.decode(errors="replace").splitlines() for data in (old, new))
    lines = [line[:_MAX_WIDTH] for line in unified_diff(old_lines, new_lines, titles[0], titles[1], n=1, lineterm="")]
    lines = lines or [f"--- {titles[0]}", f"+++ {titles[1]}", "They differ only in their line ends."]
    return lines if len(lines) <= _MAX_LINES else [*lines[:_MAX_LINES], f"… {len(lines) - _MAX_LINES} more lines"]
