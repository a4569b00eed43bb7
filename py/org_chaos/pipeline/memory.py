"""What is remembered between runs: consents, what the skill has seen, what results rest on. Its loss costs little."""

import contextlib
import json
from pathlib import Path

from org_chaos.files import write_atomically
from org_chaos.pipeline import ownership


def digest(*values: object) -> str:
    return ownership.digest(json.dumps(values, sort_keys=True, default=str).encode())[:32]


def recall(*subject: object) -> list[str]:
    try:
        return _record(subject).read_text(errors="replace").split()
    except OSError:
        return []


def store(words: list[str], *subject: object) -> None:
    record = _record(subject)
    with contextlib.suppress(OSError):
        if words != recall(*subject):
            record.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(record, "\n".join(words).encode(), 0o600)


def recall_json(*subject: object) -> object:
    try:
        return json.loads(_record(subject).read_bytes())
    except (OSError, ValueError):
        return None


def store_json(value: object, *subject: object) -> None:
    store([json.dumps(value)], *subject)


def _record(subject: tuple[object, ...]) -> Path:
    return ownership.state_folder() / "editor" / digest(*subject)
