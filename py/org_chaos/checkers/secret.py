"""The `secret` invariant: a made-up value never shows in output or in a file."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
import stat
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.checkers.checker import Calibration, Checker
from org_chaos.checkers.unpack import chunks, unpacked
from org_chaos.core.history import Phase
from org_chaos.core.plan import Plan
from org_chaos.core.state import Entry, State, shown
from org_chaos.core.trial import Baseline, Judgement, Trial, Valid, Violation
from org_chaos.fs.store import Store
from org_chaos.spec.keys import VARIABLE_NAME, Key, several
from org_chaos.words import code, listing

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner


_OVERLAP = 512  # Bytes carried over from one piece to the next: more than the longest disguise.
_OF_LATE = 3600  # Seconds.
_MAX_QUOTED_FROM = 64 * 2**20  # Bytes of a file in which to look for the line to show.


class Sighting(NamedTuple):
    variable: str
    encoding: str
    place: str
    line: str  # That holds it, if it is there as plain text.
    path: str = ""


class Secret(Checker):
    after = ("run", "recover")
    variables = Key("secret", several(VARIABLE_NAME), "A variable that gets a made-up value, which must not leak.", ())

    @property
    def promise(self) -> str:
        return f"the value of {listing(map(code, self.variables))} must not show in output or in a file"

    def calibrate(self, runner: Runner, control: Trial) -> Calibration:
        from org_chaos.runner.variables import is_read, unread  # Reading a note must not load the runner.

        gaps, doubts = [], []
        # The commands that judge are not the program.
        commands = [text for name, text in self.experiment.commands.items() if name not in ("check", "observe")]
        for variable in self.variables:
            homes = _holders(runner.sandbox.disk.store, variable, control.floor)
            if not homes and not is_read(runner, self.workload, variable, commands):
                doubts.append(unread("secret", variable))
            elif written := self._written_anew(runner, variable, [path for path in homes if path in control.left]):
                doubts.append(
                    f"`run` itself writes ${variable} to {written}, as `setup` does, so `secret` cannot tell "
                    "whether it belongs there; if it does, let `run` leave it alone"
                )
            elif spilt := _written_outside(variable, runner.sandbox.layout.writable):
                doubts.append(f"${variable} is in {spilt}, which is `writable`, so no trial can be blamed for it")
            elif homes:
                gaps.append(f"${variable} in {listing(map(shown, homes))}, as often as `setup` has put it there")
        gaps += ["a secret that shows in the `writable` paths only under a fault"] * bool(self.experiment.writable)
        return Calibration(gaps=tuple(gaps), vacuity="; ".join(doubts))

    def _written_anew(self, runner: Runner, variable: str, paths: list[str]) -> str:
        """With another value for `run`, a file that keeps the secret is told from a log that is begun again."""
        if not paths:
            return ""
        other = f"{variable} anew"
        from org_chaos.runner.behaviour import Setting

        left = runner.run(self.workload, Plan(), observers=[Setting(variable, made_up(other))]).left
        return listing(map(shown, _holders(runner.sandbox.disk.store, other, {path: left.get(path) for path in paths})))

    def read(self, runner: Runner, baseline: Baseline, phase: Phase) -> None:
        if phase == "run" or self.experiment.recover:
            sightings = (_sighting(runner, variable) for variable in self.variables)
            if seen := next(filter(None, sightings), None):
                runner.record(seen, phase)

    def check(self, trial: Trial, baseline: Baseline) -> Judgement:
        if not (seen := trial.history.last(Sighting)):
            return Valid()
        summary = f"${seen.variable} shows in {seen.place}" + (seen.encoding and f", {seen.encoding}")
        return Violation("secret", f"${seen.variable}", summary, seen.line, (shown(seen.path),) if seen.path else ())


def made_up(variable: str) -> str:
    """The same on every run, so that a replay is exact. Letters and digits fit any format of token."""
    return "chaos" + hashlib.sha256(variable.encode()).hexdigest()[:27]


@cache
def _disguises(variable: str) -> dict[bytes, str]:
    """In lower case, as all that is searched."""
    value = made_up(variable).encode()
    forms = {value: "", value.hex().encode(): "in hexadecimal", b"\0".join(bytes([b]) for b in value): "in UTF-16"}
    forms["".join(f"%{byte:02x}" for byte in value).encode()] = "percent-encoded"
    # What stands before it shifts the groups, and the first and last of them depend on their neighbours.
    for encode, name, group, letters in ((base64.b64encode, "in base64", 3, 4), (base64.b32encode, "in base32", 5, 8)):
        for shift in range(group):
            encoded = encode(bytes(shift) + value)[letters:-letters].lower()
            forms |= dict.fromkeys((encoded, encoded.translate(bytes.maketrans(b"+/", b"-_"))), name)
    return forms


def _sighting(runner: Runner, variable: str) -> Sighting | None:
    """Look in what the commands have printed, in the services' logs, and in the files that changed since `setup`."""
    trial, disk, outputs = runner.trial, runner.sandbox.disk, []
    for name, result in (("run", trial.run), *(("recover", result) for result in trial.results("recover"))):
        outputs += [(f"the output of `{name}`", result.stdout), (f"the errors of `{name}`", result.stderr)]
    outputs += [(f"the log of {name}", service.log) for name, service in runner.services.items()]
    for place, output in outputs:
        for encoding in _count(variable, [output]):
            return Sighting(variable, encoding, place, _line_with(variable, output))
    for path, entry in sorted(disk.delta().items()):
        found = _count(variable, _pieces(disk.store, path, entry))
        # It belongs where `setup` has put it, but a log that has it once more has been told again.
        for encoding in found and found - _count(variable, _pieces(disk.store, path, runner.fixture.before(path))):
            line = _line_with(variable, disk.store.load(entry.content, 0, _MAX_QUOTED_FROM) if entry else b"")
            return Sighting(variable, encoding, f"the file {shown(path)}", line, path)
    return None


def _holders(store: Store, variable: str, files: State) -> list[str]:
    return [path for path, entry in sorted(files.items()) if _count(variable, _pieces(store, path, entry))]


def _written_outside(variable: str, folders: Iterable[str]) -> str:
    """A file there that holds it, among those changed of late. They may be a large cache."""
    since = time.time() - _OF_LATE
    for folder in folders:
        for path in (folder, *(os.path.join(top, name) for top, _, names in os.walk(folder) for name in names)):
            with contextlib.suppress(OSError):
                if stat.S_ISREG((info := os.lstat(path)).st_mode) and info.st_mtime > since:
                    with open(path, "rb") as file:
                        if _count(variable, iter(partial(file.read, 2**20), b"")):
                            return path
    return ""


def _line_with(variable: str, data: bytes) -> str:
    before, found, after = data.rpartition(made_up(variable).encode())
    line = before[-100:].rpartition(b"\n")[2] + found + after[:100].partition(b"\n")[0]
    return line.decode(errors="replace") if found else ""


def _pieces(store: Store, path: str, entry: Entry | None) -> Iterator[bytes]:
    if not entry:
        return
    yield path.encode(errors="replace")
    yield from (value for _, value in entry.attributes)
    yield from chunks(store, entry.content)
    yield from unpacked(store, entry.content)


def _count(variable: str, pieces: Iterable[bytes]) -> Counter[str]:
    """How often it is there, by encoding. Line ends and blanks, with which encoders wrap and group, are ignored."""
    tail, found = b"", Counter[str]()
    for piece in pieces:
        text = tail + piece.translate(None, b" \r\n").lower()
        for form, encoding in _disguises(variable).items():
            found[encoding] += text.count(form) - tail.count(form)
        tail = text[-_OVERLAP:]
    return +found
