"""A table of names and where to find them."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar, cast

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Each entry is `module:name` in this package, and is imported on first use, since every process pays for that."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        self._entries = entries

    def __getitem__(self, key: str) -> T:
        module, name = self._entries[key].split(":")
        return cast(T, getattr(import_module(f"org_chaos.{module}"), name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
