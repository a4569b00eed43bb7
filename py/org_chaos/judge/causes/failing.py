"""Why a program does harm when something that it relies on fails."""

from org_chaos.judge.scene import Scene, Suspicion
from org_chaos.judge.verdict import Fix


def hidden_cause(scene: Scene) -> Suspicion | None:
    if scene.breach.kind != "blame":
        return None
    return Suspicion(
        "hidden-cause",
        "minor",
        "The program fails, as it may, but its message does not say what went wrong. Whoever reads it has to guess.",
        Fix(
            "the error is caught, and a general message takes its place",
            "the error carries its cause up to the exit: wrap it with what was being done, and never replace it",
        ),
    )


def swallowed_failure(scene: Scene) -> Suspicion | None:
    if not scene.succeeded or scene.breach.kind not in ("check", "atomic", "emptied"):
        return None
    return Suspicion(
        "swallowed-error",
        "critical" if scene.lost else "major",
        "A step fails, but the program goes on as if it had worked and exits with success.",
        Fix(
            "the failure of a step does not reach the exit status",
            "each step's result decides whether the next one runs, and the first failure becomes the exit status",
        ),
        tuple(scene.lost),
        scene.trial.step,
    )
