"""Every fault, by the name that a `chaos` block gives it. `lost-reply` is the class `LostReply` in `lost_reply.py`."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from org_chaos.faults.fault import Fault

_KINDS = (
    *("none", "crash", "power-loss", "io-error", "interrupt", "retry", "race", "load", "hangup", "damage", "missing"),
    *("limit", "down", "freeze", "restart", "reset", "cut", "blackhole", "lost-reply", "duplicate", "garble"),
    *("http-status", "slow", "growth", "matrix", "input", "drift", "upgrade"),
)


class _Registry(Mapping[str, "type[Fault]"]):
    """A fault is imported when it is asked for, since every process pays for each import."""

    def __getitem__(self, kind: str) -> "type[Fault]":
        if kind not in _KINDS:
            raise KeyError(kind)
        module = import_module(f"org_chaos.faults.{kind.replace('-', '_')}")
        fault: type[Fault] = getattr(module, kind.title().replace("-", "").replace("None", "NoFault"))
        return fault

    def __iter__(self) -> Iterator[str]:
        return iter(_KINDS)

    def __len__(self) -> int:
        return len(_KINDS)


FAULTS = _Registry()
