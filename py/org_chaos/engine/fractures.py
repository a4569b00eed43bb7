"""The fractures of one experiment: one for each cause, each with its id and the block that replays it."""

import hashlib
from dataclasses import replace

from org_chaos.core.state import shown
from org_chaos.core.verdict import Fracture, SourceLine, told_apart, worst_first
from org_chaos.engine import environment
from org_chaos.engine.finding import Finding
from org_chaos.spec import toml
from org_chaos.spec.experiment import Experiment
from org_chaos.words import listing

_ONE_MESSAGE = "The program gives one and the same message under {faults}. Whoever reads it cannot tell them apart."


class Fractures(dict[str, Fracture]):
    def __init__(self, experiment: Experiment, name: str) -> None:
        self._experiment, self._name, self._secrets = experiment, name, environment.secrets(experiment)
        self._fewest_faults: dict[str, int] = {}

    def add(self, number: int, finding: Finding, failed_trials: int) -> Fracture:
        """`number` is the place of the fault whose control the trial was held against."""
        hypothesis, violation, redacted = finding.hypothesis, finding.violation, self.redacted
        plan = finding.case.plan
        injected = [injection.fault for injection in plan.injections]
        numbers = [*finding.faults] or [number] * plan.is_scheduled + injected or [number]
        fault = " + ".join(self._experiment.faults[each].kind for each in numbers)
        fault = "none" if finding.case.pins[0].get("kind") == "none" else fault  # It has turned out to need none.
        key = finding.site or (hypothesis.cause if hypothesis.fix else f"{fault} {violation.subject}")
        fracture = Fracture(
            id=hashlib.sha256(f"{self._name}\n{key}".encode(errors="replace")).hexdigest()[:8],
            fault=fault,
            cause=hypothesis.cause,
            severity=hypothesis.severity,
            title=redacted(finding.title),
            explanation=redacted(hypothesis.explanation),
            trace=tuple(map(redacted, finding.trace)),
            columns=finding.columns,
            timeline=redacted(finding.timeline),
            observed=redacted(violation.summary),
            fix=hypothesis.fix,
            replay=self._replay(numbers, finding),
            printed=redacted(violation.printed),
            difference=redacted(finding.difference),
            aftermath=redacted(finding.aftermath),
            source=finding.source and SourceLine(*finding.source),
            failed_trials=failed_trials,
            test=finding.test or None,
            names=(*map(redacted, map(shown, hypothesis.paths)), *(each.name for each in self._experiment.services)),
        )
        if len(numbers) > self._fewest_faults.setdefault(key, len(numbers)):  # The shorter story is told already.
            fracture = replace(self[key], failed_trials=failed_trials)
        self[key] = _merged(self[key], fracture) if key in self else fracture
        return self[key]

    def worst_first(self) -> tuple[Fracture, ...]:
        return told_apart(worst_first(self.values()))

    def redacted(self, text: str) -> str:
        for secret, name in self._secrets.items():
            text = text.replace(secret, name)
        return text

    def _replay(self, numbers: list[int], finding: Finding) -> str:
        faults: list[object] = []
        for number, pin in zip(numbers, finding.case.pins, strict=True):
            spec = self._experiment.faults[number]
            settings = {name: value for name, value in {**spec.written, **pin}.items() if value is not None}
            if step := settings.get("step"):  # The name of a file may hold a secret.
                settings["step"] = self.redacted(str(step))
            faults.append({"kind": spec.kind, **settings} if settings else spec.kind)
        keys = {name: value for name, value in self._experiment.written.items() if name not in ("sample", "depth")}
        keys |= {"test": finding.test} if finding.test and finding.is_alone else {}
        return toml.dumps(keys | ({"fault": faults, "depth": len(faults)} if faults[1:] else {"fault": faults[0]}))


def _merged(known: Fracture, new: Fracture) -> Fracture:
    """Two with one cause. The worse one tells the story, or else the earlier."""
    kept = worst_first([known, new])[0]
    faults = dict.fromkeys((known.fault, *known.also_under, new.fault))
    if len(faults) > 1 and kept.cause == "hidden-cause" and known.printed == new.printed:
        kept = replace(kept, explanation=_ONE_MESSAGE.format(faults=listing(faults)))
    others = tuple(fault for fault in faults if fault != kept.fault)
    return replace(kept, failed_trials=known.failed_trials + new.failed_trials, also_under=others)
