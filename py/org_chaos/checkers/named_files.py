"""The live files that a user's name or glob stands for."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from org_chaos.core.state import area_of, is_noise, is_within, matches, shown, unshown

if TYPE_CHECKING:
    from org_chaos.runner.runner import Runner

_FOLDERS = {"~": "HOME", "$HOME": "HOME", "$TMPDIR": "TMPDIR"}


class Named(NamedTuple):
    name: str  # As the user knows it.
    path: str  # A file, or a link that leads to none.
    is_hidden: bool = False  # A shell would not find it by the glob: it is a dot file, or lies deeper.


class NamedFiles:
    """A plain name is one file or folder. A glob matches as the `path` of a fault does. Links are followed."""

    def __init__(self, runner: Runner, pattern: str) -> None:
        self._runner, self._pattern = runner, pattern
        first, _, rest = pattern.partition("/")
        self._label = first if first in _FOLDERS else ""
        self._base = runner.fixture.env[_FOLDERS[first]] if self._label else runner.sandbox.layout.working_folder
        self._wanted = os.path.normpath(rest if self._label else pattern)

    def __iter__(self) -> Iterator[Named]:
        is_plain = os.path.lexists(os.path.join(self._base, self._wanted)) or not glob.has_magic(self._wanted)
        # `glob` would follow a link in a circle, or out of the trial, so it gets only what stands before `**`.
        start, is_deep, _ = self._wanted.partition("**")
        start = os.path.dirname(start) if is_deep else start
        names = [self._wanted] if is_plain else glob.glob(start, root_dir=self._base) if start else [""]
        plain = dict(file for name in names for file in self._below(name, ()))
        if is_deep and not is_plain:
            found = (file for file in plain.items() if matches(file[0], self._pattern) and not is_noise(file[1]))
            yield from (Named(name, path, "/." in f"/{name}") for name, path in found)
            return
        yield from (Named(*file) for file in plain.items())
        if not is_plain:
            changed = self._runner.fixture.floor.keys() | self._runner.sandbox.disk.delta().keys()
            for path in sorted(self._original.union(filter(self.covers, changed))):
                name = shown(path) if os.path.isabs(self._wanted) else path.partition("/")[2]
                yield from (Named(*file, is_hidden=True) for file in self._below(name, ()) if file[0] not in plain)

    def covers(self, path: str) -> bool:
        """Whether it stands for that path of the trial, be there a file or not."""
        if is_noise(path):
            return False
        if not glob.has_magic(self._wanted):
            place = self._runner.sandbox.decoder.inside(os.path.realpath(os.path.join(self._base, self._wanted)))
            return bool(place and is_within(path, place))
        return area_of(path) == area_of(unshown(self._pattern)) and matches(shown(path), self._pattern)

    @cached_property
    def _original(self) -> set[str]:
        return set(filter(self.covers, self._runner.sandbox.disk.pristine_files()))

    def _below(self, name: str, above: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        """`above` are the real folders on the way here, to which a link may lead back."""
        path = os.path.join(self._base, name)
        is_link, found = os.path.islink(path), []
        if os.path.isdir(path) and os.access(path, os.R_OK):
            real = os.path.realpath(path)
            is_beside = self._runner.sandbox.decoder.inside(real) and not any(is_within(own, real) for own in above)
            if not is_link or is_beside:
                children = (os.path.join(name, child) for child in os.listdir(path))
                found = [file for child in children for file in self._below(child, (*above, real))]
        if not found and (is_link or os.path.isfile(path)):
            found = [(os.path.normpath(os.path.join(self._label, name)), path)]
        yield from found
