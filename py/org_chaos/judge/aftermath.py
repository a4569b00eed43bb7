"""What a breach has cost: how the damaged file differs, whether its data is gone, and whether a new run heals it."""

import os

from org_chaos.core.state import Entry, has_content, same, shown
from org_chaos.judge.invariants import judge_trial
from org_chaos.judge.scene import Scene
from org_chaos.words import count

_MAX_COMPARED, _MAX_LINES, _MAX_WIDTH = 2**20, 14, 160


def aftermath(scene: Scene) -> str:
    """This runs commands, and leaves the files in no particular state."""
    if not scene.harms_files or scene.trial.run.hung or not scene.fault_type.may_heal:
        return ""
    stage, trial = scene.stage, scene.trial
    sentences = [_whereabouts(scene, path) for path in scene.lost[:1] if path not in trial.damaged]
    if stage.experiment.recover and scene.breach.kind not in ("restart", "recover", "hang"):
        sentences.append("`recover` succeeds, but does not mend it.")
    if scene.breach.kind not in ("restart", "hang"):
        trial = scene.rewind({})
        stage.services.revive(stage.limit("ready"))
        again = trial._replace(run=trial.run.followed_by(stage.run()), cut_short=False, leaked=(), must_succeed=True)
        breach = judge_trial(stage, scene.control.standard, again).breach
        sentences.append(
            f"A further `run` does not heal it: {breach.summary}." if breach else "A further `run` heals it."
        )
    return " ".join(sentences)


def _whereabouts(scene: Scene, lost: str) -> str:
    moves = [call.to for call in scene.done if call.operation == "rename" and call.path == lost]
    if moves and has_content(scene.now(moves[-1])):
        return f"What {shown(lost)} held is still in {shown(moves[-1])}."
    for age, wanted in (("new", scene.after(lost)), ("old", scene.before(lost))):
        if copy := next((path for path in sorted(scene.left) if same(scene.now(path), wanted)), None):
            return f"The {age} content of {shown(lost)} is still in {shown(copy)}."
    return f"The data of {shown(lost)} is gone: no file that was touched has its old content or its new."


def difference(scene: Scene, suspects: tuple[str, ...]) -> str:
    """How the first file at fault differs from what it should be."""
    if scene.fault_type.regenerates and suspects:
        old, new = scene.before(suspects[0]), scene.now(suspects[0])
        return "\n".join(_compared(scene, shown(suspects[0]), old, "as it is kept", new, "as it is generated"))
    for path in dict.fromkeys((*scene.lost, *suspects)) if scene.harms_files else ():
        now, before, after = scene.now(path), scene.before(path), scene.after(path)
        from_after = scene.succeeded or same(now, before) or not before
        expected, label = (after, "after an undisturbed run") if from_after else (before, "before the run")
        if not same(now, after) and (has_content(now) or has_content(expected)) and (before or after):
            return "\n".join(_compared(scene, shown(path), expected, label, now, "as the fault left it"))
    return ""


def _compared(scene: Scene, name: str, expected: Entry | None, label: str, now: Entry | None, when: str) -> list[str]:
    from difflib import unified_diff

    sides = ((expected, label), (now, when))
    titles = [f"{name}, {side} ({count(e.content.size, 'byte') if e else 'missing'})" for e, side in sides]
    old, new = scene.data(expected, _MAX_COMPARED), scene.data(now, _MAX_COMPARED)
    if b"\0" in old + new or old == new or len(old + new) > _MAX_COMPARED:
        alike = len(os.path.commonprefix([old, new]))
        agreement = [f"They agree in the first {count(alike, 'byte')}."] if old and new else []
        return [f"--- {titles[0]}", f"+++ {titles[1]}", *agreement]
    old_lines, new_lines = (data.decode(errors="replace").splitlines() for data in (old, new))
    lines = [line[:_MAX_WIDTH] for line in unified_diff(old_lines, new_lines, titles[0], titles[1], n=1, lineterm="")]
    lines = lines or [f"--- {titles[0]}", f"+++ {titles[1]}", "They differ only in their line ends."]
    return lines if len(lines) <= _MAX_LINES else [*lines[:_MAX_LINES], f"… {len(lines) - _MAX_LINES} more lines"]
