"""`damage`: a file is not as it was left."""

import os
import stat
from typing import Any

from org_chaos.core.errors import NoPoint
from org_chaos.core.state import Entry, is_noise, matches, shown
from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.runner.record import Run
from org_chaos.spec.keys import PATH, Key, one_of, several
from org_chaos.words import count

_WAYS = ("missing", "empty", "cut", "flip", "unreadable")
_OTHER_NAMES = {"truncate": "cut", "truncated": "cut", "short": "cut", "bit-flip": "flip", "corrupt": "flip"}


class Damage(Fault):
    kind = "damage"
    summary = "Before `run`, one file is missing, empty, cut short, has a flipped bit, or is unreadable."
    keys = (
        Key("path", PATH, "A glob for the files to damage, one at a time. Required."),
        Key(
            "how",
            several(one_of(*_WAYS, **_OTHER_NAMES)),
            "A cut is tried halfway and one byte short; a flip in the first, middle and last byte.",
            _WAYS,
        ),
    )

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        return (
            None if settings["path"] else 'damage needs the file to damage, as in { kind = "damage", path = "data.db" }'
        )

    def sweep(self, control: Run) -> Sweep:
        self.stage.reset()
        root = self.stage.sandbox.disk.root
        everything = sorted(f"{folder}/{name}"[len(root) + 1 :] for folder, _, names in os.walk(root) for name in names)
        variants = []
        for path in (path for path in everything if matches(shown(path), self.settings["path"]) and not is_noise(path)):
            if (entry := self.stage.before(path)) and entry.kind == "file":
                variants += [(path, way, at) for way in self.settings["how"] for at in _places(way, entry.content.size)]
        if not variants:
            raise NoPoint(f"damage has no point to fire at, because no file to damage matches {self.settings['path']}")
        return Sweep([Case(point, variant=variant) for point, variant in enumerate(variants, 1)], len(variants))

    def provoke(self, control: Run, case: Case) -> Trial:
        path, way, at = case.variant
        if not (whole := self.stage.before(path)) or (way == "flip" and at >= whole.content.size):
            return Trial(Run(), "", fired=False)  # This worker's own `setup` left other files.
        damaged, state = self._damaged(whole, way, at)
        self.stage.reset({path: damaged})
        run, real = self.stage.run(), f"{self.stage.sandbox.disk.root}/{path}"
        if way == "unreadable" and os.path.isfile(real) and not stat.S_IMODE(os.lstat(real).st_mode):
            os.chmod(real, stat.S_IMODE(whole.mode))
        action = f"{shown(path)} {state}"
        return Trial(run, action, prelude=[action], damaged={path: damaged})

    def _damaged(self, whole: Entry, way: str, at: int) -> tuple[Entry | None, str]:
        store, whole = self.stage.sandbox.disk.store, whole._replace(names=())
        if way == "missing":
            return None, "is missing"
        if way == "unreadable":
            return whole._replace(mode=stat.S_IFREG), "is unreadable"
        data = bytearray(store.load(whole.content))
        if way == "flip":
            data[at] ^= 1
            return whole._replace(content=store.keep(bytes(data))), f"has a flipped bit in byte {at + 1:,}"
        state = f"is cut to {at:,} of its {count(len(data), 'byte')}" if at else "is empty"
        return whole._replace(content=store.keep(bytes(data[:at]))), state


def _places(way: str, size: int) -> list[int]:
    places = {"empty": [0], "cut": [at for at in (size // 2, size - 1) if at], "flip": [0, size // 2, size - 1]}
    return [at for at in dict.fromkeys(places[way]) if 0 <= at < size] if way in places else [0]
