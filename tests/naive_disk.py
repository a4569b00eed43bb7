"""The power-loss model of docs/faults.md a second time, on plain bytes and with no thought for speed.

It shares no code with the product. A disk is a log of all that was done; a state is that log with parts left out.
"""

from dataclasses import dataclass
from os.path import dirname


@dataclass(eq=False)
class Change:
    """A write, or with no data a new size."""

    start: int
    data: bytes | None = None
    is_safe: bool = False

    @property
    def offsets(self):
        return range(self.start, self.start + len(self.data or b""))


@dataclass(eq=False)
class Naming:
    names: dict  # The file that each name leads to afterwards, or None.
    folder: str
    is_safe: bool = False


def area(path):
    return path.split("/")[0]


class NaiveDisk:
    def __init__(self, files, strict):
        self.strict = strict
        self.logs = [[Change(0, data, is_safe=True)] for data in files.values()]
        self.namings = [Naming({path: file}, dirname(path), is_safe=True) for file, path in enumerate(files)]

    def names(self, lost=()):
        found = {}
        for naming in self.namings:
            found |= {} if naming in lost else naming.names
        return {path: file for path, file in found.items() if file is not None}

    def files(self, lost=(), contents=None):
        return {path: (contents or {}).get(file, play(self.logs[file])) for path, file in self.names(lost).items()}

    def create(self, path):
        self.logs.append([])
        self.namings.append(Naming({path: len(self.logs) - 1}, dirname(path)))

    def remove(self, path):
        self.namings.append(Naming({path: None}, dirname(path)))

    def rename(self, path, to):
        self.namings.append(Naming({to: self.names()[path], path: None}, dirname(to)))

    def resize(self, path, size):
        self.logs[self.names()[path]].append(Change(size))

    def write(self, path, start, data, durable):
        log = self.logs[self.names()[path]]
        log.append(Change(start, data, durable))
        if durable:
            for change in log:
                change.is_safe |= change.data is None
            self._commit_names(path)

    def sync(self, path):
        for change in self.logs[self.names()[path]] if path in self.names() else ():
            change.is_safe = True
        self._commit_names(path)

    def _commit_names(self, path):
        for naming in self.namings:
            naming.is_safe |= naming.folder == path if self.strict else area(naming.folder) == area(path)

    def states(self):
        """All that a power cut now leaves with one thing harmed, or with everything."""
        synced = {file: play([change for change in log if change.is_safe]) for file, log in enumerate(self.logs)}
        found = [self.files(), self.files(contents=synced)]
        for file, log in enumerate(self.logs):
            if harmed := list(harmed_contents(log, self.strict)):
                found.append(self.files(contents={other: data for other, data in synced.items() if other != file}))
                found += [self.files(contents={file: data}) for data in harmed]
        unsafe = [naming for naming in self.namings if not naming.is_safe]
        for place, first in enumerate(unsafe):
            later = unsafe[place:]
            found += [self.files(later), self.files(later, synced)]
            groups = [[naming for naming in later if area(naming.folder) == area(first.folder)]]
            if self.strict:
                groups += [[naming for naming in later if naming.folder == first.folder], [first]]
            found += [self.files(with_dependents(group, later)) for group in groups]
        return {frozenset(files.items()) for files in found}


def with_dependents(lost, namings):
    lost = list(lost)
    for place, naming in enumerate(namings):
        if any(earlier in lost and earlier.names.keys() & naming.names.keys() for earlier in namings[:place]):
            lost.append(naming)
    return lost


def play(log):
    data = bytearray()
    for change in log:
        if change.data is None:
            data = data[: change.start].ljust(change.start, b"\0")
        else:
            data = data.ljust(change.offsets.stop, b"\0")
            data[change.start : change.offsets.stop] = change.data
    return bytes(data)


def with_bytes(old, new, offsets):
    offsets = set(offsets)
    return bytes(new[at] if at in offsets else byte for at, byte in enumerate(old))


def harmed_contents(log, strict):
    """The file if the changes before one have arrived, and that one meets any fate."""

    def up_to(stop):
        return play([change for place, change in enumerate(log) if place < stop or change.is_safe])

    contents = [up_to(stop) for stop in range(len(log) + 1)]
    steps = [step for step in zip(log, contents, contents[1:], strict=False) if step[1] != step[2]]
    for place, (change, old, new) in enumerate(steps):
        yield old
        if strict:
            yield play([Change(0, old), *(Change(len(after)) for _, _, after in steps[place:])])
        if len(new) >= len(old):
            yield from dropped(old, new, steps[place + 1 :], strict)
            yield from torn(change.offsets, old, new, strict) if change.data else ()


def dropped(old, new, later, strict):
    if strict or len(new) == len(old):
        data = old.ljust(len(new), b"\0")
        for change, _, after in later:
            data = with_bytes(data[: len(after)].ljust(len(after), b"\0"), after, change.offsets)
        yield data
    if len(new) > len(old):
        for change, before, after in later:
            if len(after) < len(before):
                break
            old = with_bytes(old, after, change.offsets)
        yield old


def torn(offsets, old, new, strict):
    overwritten = [at for at in offsets if at < len(old)]
    grows = len(new) > len(old)
    yield with_bytes(old, new, overwritten)
    if grows:
        yield new[: (max(len(old), offsets.start) + len(new)) // 2]
    if sectors := sorted({at // 512 for at in overwritten})[1:]:
        half = (overwritten[0] + overwritten[-1] + 1) // 2 // 512
        tear = 512 * (half if half in sectors else sectors[0])
        yield with_bytes(old, new, (at for at in overwritten if at >= tear))
        if not grows:
            yield with_bytes(old, new, (at for at in overwritten if at < tear))
    reach = [at for at in offsets if at < len(new)] if strict else overwritten
    for unit in (4096, 512):
        if len(units := sorted({at // unit for at in reach})) > 2:
            ends = (at for at in reach if at // unit in (units[0], units[-1]))
            yield with_bytes(old.ljust(len(new) if strict else 0, b"\0"), new, ends)
            break
