"""All that a note would run, in parts that a person can agree to. An agreement lapses when its part changes."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from org_chaos.faults.registry import FAULTS
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline import memory
from org_chaos.pipeline.settings import name_in
from org_chaos.spec import toml
from org_chaos.spec.experiment import Experiment, FaultSpec

# These only choose trials and judge them. Any other key needs consent, so a new one is covered from its first day.
_HARMLESS = {"fault", "depth", "atomic", "blame", "timeout", "success", "sample", "trust_check"}
_REMEMBERED = 5000
# Characters that hide text or show it in another order.
_DECEPTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff]")


class Deed(NamedTuple):
    title: str
    text: str
    digest: str


class Deeds(NamedTuple):
    folder: str
    parts: list[Deed]


class ConsentNeeded(Exception):
    """`text` shows the deeds, and `digests` name them in the answer."""

    def __init__(self, deeds: Deeds, agreed: set[str]) -> None:
        new = [deed for deed in deeds.parts if deed.digest not in agreed]
        old = [deed for deed in deeds.parts if deed.digest in agreed]
        self.digests = [deed.digest for deed in new]
        self.text = "\n\n".join(
            [
                f"This would run in a copy of {deeds.folder}",
                *(_shown(deed, " (new or changed)" if old else "") for deed in new),
                *(_shown(deed, " (as you agreed before)") for deed in old),
            ]
        )


def deeds(folder: Path, test: str | None, experiments: Iterable[tuple[str, Experiment]], files: list[Tangled]) -> Deeds:
    """`experiments` come with the title of their criterion. One without commands, such as a model, can run nothing."""
    parts = [Deed("TEST, with your own environment, network and rights", test, memory.digest(test))] if test else []
    for title, experiment in experiments:
        if experiment.commands:
            keys = {name: value for name, value in experiment.written.items() if name not in _HARMLESS}
            free = [settings for fault in experiment.faults if (settings := _free_text(fault))]
            digest = memory.digest(keys, free, experiment.commands)
            parts.append(Deed(f"Experiment: {title}", _experiment_text(experiment), digest))
    for file in files:
        name, code = name_in(folder, file.path), file.content.decode(errors="backslashreplace")
        mode = f", with mode {file.mode:o}" if file.mode is not None else ""
        parts.append(Deed(f"Code, tangled to {name}{mode}", code, memory.digest(name, file.content, file.mode)))
    return Deeds(os.path.realpath(folder), parts)


def require(deeds: Deeds, granted: list[str], lasting: bool) -> None:
    """Raise `ConsentNeeded` unless each deed was agreed to before, or is `granted` now."""
    earlier = memory.recall("consent", deeds.folder)
    needed = [deed.digest for deed in deeds.parts]
    if not set(needed) <= {*earlier, *granted}:
        raise ConsentNeeded(deeds, set(earlier))
    if lasting:
        memory.store(list(dict.fromkeys(needed + earlier))[: len(needed) + _REMEMBERED], "consent", deeds.folder)


def _free_text(fault: FaultSpec) -> dict[str, object]:
    """The settings that could carry a command or a variable: not numbers, and not words from a fixed list."""
    fixed = {key.name for key in FAULTS[fault.kind].keys if key.shape.choices}
    return {name: value for name, value in fault.written.items() if name not in fixed and _has_text(value)}


def _has_text(value: object) -> bool:
    return any(map(_has_text, value)) if isinstance(value, list) else not isinstance(value, int | float)


def _experiment_text(experiment: Experiment) -> str:
    """Its keys, with each command as the shell will get it."""
    plain = {name: value for name, value in experiment.written.items() if name not in experiment.commands}
    shown = experiment.commands | {name: toml.value(value) for name, value in plain.items()}
    width = max(map(len, shown)) + 2
    lines = [
        f"{name + ':':<{width}}" + text.strip("\n").replace("\n", "\n" + " " * width) for name, text in shown.items()
    ]
    lines += ["It may write to real files: " + ", ".join(experiment.writable)] * bool(experiment.writable)
    return "\n".join(lines + ["It may use the network."] * experiment.network)


def _shown(deed: Deed, remark: str) -> str:
    """Only a title starts at the margin, so no text of the note can pass for one."""
    lines = [
        f"* {' '.join(deed.title.split())}{remark}",
        *(f"    {line}" for line in deed.text.rstrip("\n").split("\n")),
    ]
    return _DECEPTIVE.sub(lambda found: ascii(found[0])[1:-1], "\n".join(lines))
