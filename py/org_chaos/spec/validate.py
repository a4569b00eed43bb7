"""From the keys of a `chaos` block to an `Experiment`, or to all that is wrong with them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from org_chaos.errors import suggest
from org_chaos.spec import toml
from org_chaos.spec.experiment import Experiment, FaultSpec, ServiceSpec
from org_chaos.spec.keys import AT, EXPERIMENT_KEYS, SERVICE_KEYS, Key
from org_chaos.words import clip

Complain = Callable[[str, str], None]
"""Takes the word of the block that is wrong, and the message."""


class FaultKind(Protocol):
    """What validation needs to know of a fault."""

    @property
    def keys(self) -> tuple[Key, ...]: ...

    @property
    def needs_service(self) -> bool: ...

    def objection(self, settings: dict[str, Any], keys: dict[str, Any]) -> str | None: ...


class Catalogue(NamedTuple):
    faults: Mapping[str, FaultKind]
    gauntlet: tuple[str, ...]


def check_keys(written: dict[str, Any], catalogue: Catalogue, complain: Complain) -> None:
    """Find what is wrong with each key by itself. A block that is only used by others need not be complete."""
    for name, own in convert_keys(written, EXPERIMENT_KEYS, "", complain).get("service", {}).items():
        if not re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII):
            complain(name, f'the service "{name}" cannot name a variable; use letters, digits and underscores')
        convert_keys(own, SERVICE_KEYS, f" for the service {name}", complain)
    _faults(written, catalogue, complain)


def build(written: dict[str, Any], line: int, catalogue: Catalogue, complain: Complain) -> Experiment | None:
    """An experiment from keys that have passed `check_keys`, if they also make sense together."""
    keys = convert_keys(written, EXPERIMENT_KEYS, "", complain)
    faults = _faults(written, catalogue, complain)
    objections = [text for fault in faults if (text := catalogue.faults[fault.kind].objection(fault.settings, keys))]
    for objection in objections:
        complain("fault", objection)
    if "run" not in keys:
        complain("", 'this experiment has no "run"; add the command to attack, as in run = "python3 app.py"')
    services = keys.pop("service", {})
    mistakes = list(_service_mistakes(services, faults))
    for word, message in mistakes:
        complain(word, message)
    if objections or mistakes or "run" not in keys:
        return None
    keys.pop("fault", None)
    specs = tuple(ServiceSpec(name, **own) for name, own in services.items())
    return Experiment(faults=faults, written=written, line=line, services=specs, **keys)


def _service_mistakes(services: dict[str, Any], faults: tuple[FaultSpec, ...]) -> Iterator[tuple[str, str]]:
    variables: dict[str, str] = {}
    for name, own in services.items():
        if "start" not in own:
            yield name, f'the service {name} has no "start"; add the command that runs the server'
        if (twin := variables.setdefault(name.upper().replace("-", "_"), name)) != name:
            yield name, f"the services {twin} and {name} would share one variable; rename one"
    for target in (fault.settings.get("target") for fault in faults):
        if target and target not in services:
            yield "target", f'no service is named "{target}"; {suggest(target, services)}'


def convert_keys(written: dict[str, Any], known: Iterable[Key], owner: str, complain: Complain) -> dict[str, Any]:
    keys, converted = {key.name: key for key in known}, {}
    for name, value in written.items():
        if name not in keys:
            complain(name, f'unknown key "{name}"{owner}; {suggest(name, keys)}')
            continue
        try:
            converted[name] = keys[name].shape.convert(value)
        except ValueError as error:
            reason = f": {error}" if error.args else ""
            complain(name, f'"{name}" must be {keys[name].shape.wanted}, not {clip(toml.value(value), 40)}{reason}')
    return converted


def _faults(written: dict[str, Any], catalogue: Catalogue, complain: Complain) -> tuple[FaultSpec, ...]:
    usable = (kind for kind in catalogue.gauntlet if written.get("service") or not catalogue.faults[kind].needs_service)
    wishes = written.get("fault") or list(usable)
    specs = []
    for wish in wishes if isinstance(wishes, list) else [wishes]:
        parameters = dict(wish) if isinstance(wish, dict) else {"kind": wish}
        kind = parameters.pop("kind", None)
        if not isinstance(kind, str):
            complain("fault", 'a fault is a name, or a table with its "kind", such as { kind = "crash", at = 3 }')
        elif kind not in catalogue.faults:
            complain(kind, f'unknown fault "{kind}"; {suggest(kind, catalogue.faults)}')
        else:
            known = (*catalogue.faults[kind].keys, AT)
            settings = {key.name: key.default for key in known}
            settings |= convert_keys(parameters, known, f" for the fault {kind}", complain)
            specs.append(FaultSpec(kind, settings, parameters))
    return tuple(specs)
