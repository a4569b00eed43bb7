"""From the keys of a `chaos` block to an `Experiment`, or to all that is wrong with them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast

from org_chaos.errors import NoteError, Problem, suggest
from org_chaos.spec import toml
from org_chaos.spec.experiment import Experiment, FaultSpec, Kind, ServiceSpec, port_variable
from org_chaos.spec.keys import EXPERIMENT_KEYS, SERVICE_KEYS, Configured, Key, Toml
from org_chaos.words import clip, listing

Complain = Callable[[str, str], None]
"""Takes the word of the block that is wrong, and the message."""


class Catalogue(NamedTuple):
    faults: Mapping[str, type[Kind]]
    gauntlet: tuple[str, ...]
    checkers: Mapping[str, type[Configured]]

    @property
    def invariant_keys(self) -> tuple[Key[object], ...]:
        return tuple(key for checker in self.checkers.values() for key in checker.keys)

    @property
    def keys(self) -> tuple[Key[object], ...]:
        return EXPERIMENT_KEYS + self.invariant_keys


def check_keys(written: Toml, catalogue: Catalogue, complain: Complain) -> None:
    """Find what is wrong with each key by itself. A block that is only used by others need not be complete."""
    for name, own in convert_keys(written, catalogue.keys, "", complain).get("service", {}).items():
        if not re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII):
            complain(name, f'the service "{name}" cannot name a variable; use letters, digits and underscores')
        convert_keys(own, SERVICE_KEYS, f" for the service {name}", complain)
    _faults(written, catalogue, complain)


def build(written: Toml, line: int, catalogue: Catalogue, complain: Complain) -> Experiment | None:
    """An experiment from keys that have passed `check_keys`, if they also make sense together."""
    keys = convert_keys(written, catalogue.keys, "", complain)
    faults, services = _faults(written, catalogue, complain), keys.pop("service", {})
    specs = tuple(spec for name, own in services.items() for spec in _nodes(name, own))
    mistakes = list(_service_mistakes(specs, faults))
    faults = tuple(each for fault in faults for each in _aimed_at_nodes(fault, specs))
    if "linearizable" in keys:
        mistakes += _client_mistakes(keys, faults, catalogue)
        keys["run"] = keys["linearizable"].get("write", "")
    if "suite" in keys:
        mistakes += _suite_mistakes(keys, faults, catalogue)
        keys["run"] = keys.pop("suite")
    elif "test" in keys:
        mistakes.append(("test", '"test" names one test of a "suite", and this experiment has none'))
    if "run" not in keys:
        mistakes.append(("", 'this experiment has no "run"; add the command to attack, as in run = "python3 app.py"'))
    keys.pop("fault", None)
    invariants = {key.name: keys.pop(key.name) for key in catalogue.invariant_keys if key.name in keys}
    commands = _commands(catalogue.invariant_keys, invariants)
    for place, fault in enumerate(faults):
        own = _commands(catalogue.faults[fault.kind].keys, fault.settings)
        commands |= {f"{name} of fault {place + 1}" if place else name: text for name, text in own.items()}
    keys = {"run": "", "invariants": invariants, "more_commands": commands} | keys
    experiment = Experiment(faults=faults, written=written, line=line, services=specs, **keys)
    objections = (catalogue.faults[fault.kind](experiment, fault).objection() for fault in faults)
    mistakes += (("fault", objection) for objection in objections if objection)
    for word, message in mistakes:
        complain(word, message)
    return None if mistakes else experiment


def standalone(written: Toml, catalogue: Catalogue) -> Experiment:
    """From keys that stand in no note. Raises `NoteError`."""
    problems: list[Problem] = []

    def complain(word: str, message: str) -> None:
        problems.append(Problem(message))

    check_keys(written, catalogue, complain)
    if problems or not (experiment := build(written, 0, catalogue, complain)):
        raise NoteError(*problems)
    return experiment


def _commands(keys: Iterable[Key[object]], settings: Toml) -> dict[str, str]:
    commands: dict[str, str] = {}
    for key in (key for key in keys if (key.shape.is_command or key.shape.keys) and key.name in settings):
        if isinstance(value := settings[key.name], dict):
            commands |= _commands(key.shape.keys, value)
        elif isinstance(value, tuple):
            commands |= {f"{key.name} {number}": str(command) for number, command in enumerate(value, 1)}
        else:
            commands[key.name] = str(value)
    return commands


def _suite_mistakes(keys: Toml, faults: tuple[FaultSpec, ...], catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    for name in ("run", "recover", "check", "dialogue", "depth", *(key.name for key in catalogue.invariant_keys)):
        if name in keys:
            yield (
                name,
                f'"{name}" does not go with "suite", whose tests are the work and which brings its own invariant',
            )
    for fault in faults:
        if not catalogue.faults[fault.kind].strikes_suites:
            fitting = listing([kind for kind, known in catalogue.faults.items() if known.strikes_suites], 20)
            yield fault.kind, f'{fault.kind} cannot strike inside a test; the faults of a "suite" are {fitting}'
        for name in ("target", "reads"):
            if fault.settings.get(name):
                yield name, f'"{name}" does not go with "suite", where only changes by the project\'s code are struck'


def _client_mistakes(keys: Toml, faults: tuple[FaultSpec, ...], catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    for name in ("write", "read"):
        if name not in cast(Toml, keys["linearizable"]):
            yield "linearizable", f'"linearizable" has no "{name}"; add the command that {name}s the value'
    for name in ("run", "dialogue", "atomic", "observe", "blame"):
        if name in keys:
            yield name, f'"{name}" does not go with "linearizable", whose clients are the work; give it its own block'
    for fault in faults:
        if not catalogue.faults[fault.kind].strikes_clients:
            fitting = listing([kind for kind, known in catalogue.faults.items() if known.strikes_clients], 20)
            yield fault.kind, f'{fault.kind} does not go with "linearizable", whose faults are {fitting}'
        elif "request" in fault.settings:
            yield "request", '"request" does not go with "linearizable", where the seed says when a fault begins'


def _nodes(name: str, written: Mapping[str, Any]) -> list[ServiceSpec]:
    spec = ServiceSpec(name, written.get("start", ""), written.get("init"), written.get("ready"))
    numbers = range(1, written.get("count", 0) + 1)
    return [spec._replace(name=f"{name}{number}", cluster=name, node=number) for number in numbers] or [spec]


def _aimed_at_nodes(fault: FaultSpec, services: tuple[ServiceSpec, ...]) -> list[FaultSpec]:
    """A `target` that names a table with `count` stands for each of its nodes in turn."""
    aims = [{"target": service.name} for service in services if service.cluster == fault.settings.get("target")]
    return [FaultSpec(fault.kind, {**fault.settings, **aim}, {**fault.written, **aim}) for aim in aims] or [fault]


def _service_mistakes(services: tuple[ServiceSpec, ...], faults: tuple[FaultSpec, ...]) -> Iterator[tuple[str, str]]:
    variables: dict[str, ServiceSpec] = {}
    for service in services:
        table = service.cluster or service.name
        if not service.start and service.node <= 1:
            yield table, f'the service {table} has no "start"; add the command that runs the server'
        if (twin := variables.setdefault(port_variable(service.name), service)) != service:
            yield table, f"the services {twin.cluster or twin.name} and {table} would share one variable; rename one"
    names = dict.fromkeys(name for service in services for name in (service.name, service.cluster) if name)
    for target in (str(fault.settings.get("target", "")) for fault in faults):
        if target and target not in names:
            yield "target", f'no service is named "{target}"; {suggest(target, names)}'


def convert_keys(written: Toml, known: Iterable[Key[object]], owner: str, complain: Complain) -> dict[str, Any]:
    """Each value has the type of its key's shape."""
    keys, converted = {key.name: key for key in known}, {}
    for name, value in written.items():
        if name not in keys:
            complain(name, f'unknown key "{name}"{owner}; {suggest(name, keys)}')
            continue
        try:
            converted[name] = keys[name].shape.convert(value)
            if inner := keys[name].shape.keys:
                converted[name] = convert_keys(cast(Toml, value), inner, f" in {name}", complain)
        except ValueError as error:
            reason = f": {error}" if error.args else ""
            complain(name, f'"{name}" must be {keys[name].shape.wanted}, not {clip(toml.value(value), 40)}{reason}')
    return converted


def _faults(written: Toml, catalogue: Catalogue, complain: Complain) -> tuple[FaultSpec, ...]:
    strikes_services = written.get("service") and "suite" not in written
    gauntlet = catalogue.gauntlet
    if "linearizable" in written:
        gauntlet = tuple(kind for kind in (*gauntlet, "partition") if catalogue.faults[kind].strikes_clients)
    usable = (kind for kind in gauntlet if strikes_services or not catalogue.faults[kind].needs_service)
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
            settings = convert_keys(parameters, catalogue.faults[kind].keys, f" for the fault {kind}", complain)
            specs.append(FaultSpec(kind, settings, parameters))
    return tuple(specs)
