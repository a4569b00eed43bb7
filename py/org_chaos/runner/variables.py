"""Whether anything reads a variable. Reading one makes no system call, so this rests on traces that it leaves."""

import contextlib
import mmap
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import source_from_cache

from org_chaos.core.errors import NoEvidence, StartOver
from org_chaos.core.plan import Plan
from org_chaos.core.trial import Tap
from org_chaos.runner.behaviour import Setting, behaviour, differs
from org_chaos.runner.execution import Execution
from org_chaos.runner.observer import Command, Observer
from org_chaos.runner.runner import Runner
from org_chaos.runner.scheduler import Scheduler
from org_chaos.runner.workload import Workload
from org_chaos.syscalls.kernel import read_proc
from org_chaos.syscalls.seccomp import Rule
from org_chaos.syscalls.table import SYSCALLS
from org_chaos.words import listing

_STANDARD = re.compile(
    r"TZ|LANG|LANGUAGE|LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)|PATH|HOME|TMPDIR|TERM|COLUMNS|LINES|USER"
    r"|LOGNAME|SHELL|NO_COLOR|SOURCE_DATE_EPOCH"
)
# Other files count only once `run` opens them: a saved result or a README may repeat a misspelling.
_SOURCE = re.compile(
    r"(\.(py|[bz]?a?sh|fish|[cm]?[jt]sx?|rb|p[lm]|php|lua|el|awk|tcl|go|rs|[ch](pp|c)?|java|kt|cs|exs?|mk)|/Makefile)$"
)
_NOTE = re.compile(r"\.org[~#]?$")
_UNTERMINATED = (b"Go buildinf:", b"/rustc/")  # Such a binary runs its strings together.
_IN_BINARY = rb"(?<!\w)N(?![\w\x80-\xff])"  # Packed tables, such as Unicode's names, end a word with a high byte.
_CONTEXT = 200  # Bytes on each side of a name.


def is_read(runner: Runner, workload: Workload, name: str, commands: Iterable[str], plans: Sequence[Plan] = ()) -> bool:
    """By these commands, the project's code, or what `run` loads; or else `run` acts otherwise without it.

    `plans` give it other values. This may make trials, the cheapest evidence being tried first.
    """
    commands = list(commands)
    if _STANDARD.fullmatch(name) or any(_names(os.fsencode(command), name) for command in commands):
        return True
    if any(_file_names(path, name) for path in _own_code(runner)):
        return True
    if any(_file_names(path, name) for path in _programs(runner, commands) | _loaded(runner, workload)):
        return True
    unset = [] if plans else [Setting(name, None)]
    trials = (runner.run(workload, plan, observers=unset) for plan in plans or [Plan()])
    return differs(lambda: behaviour(runner.run(workload, Plan())), map(behaviour, trials))


def unread(key: str, *names: str) -> str:
    return (
        f"`{key}` names {listing(names)}, which nothing reads: no command or code has that name, and `run` does the "
        f'same whatever it is; correct the spelling, or name it in `run`, as in `: "${names[0]}"; …`'
    )


def _names(data: bytes | mmap.mmap, name: str) -> bool:
    """As a variable of the environment, and not as a longer name or as one of the program's own."""
    word = os.fsencode(name)
    if (at := data.find(word)) < 0:
        return False
    is_binary = b"\0" in data[:1024]
    if is_binary and any(data.find(mark) >= 0 for mark in _UNTERMINATED):
        return True
    forms = (
        rb"""["'`]N\\?["'`,]""",
        rb"\$[{(#!]*N\b",
        rb"(?i:env|environ)[.:{\[( ]+N\b",
        rb"\(\([^()\n]*\bN\b",  # The shell's arithmetic.
        rb"\bN\b[^{}]*\}\s*=\s*\w+\.env\b",  # JavaScript's destructuring.
    )
    pattern = re.compile((_IN_BINARY if is_binary else b"|".join(forms)).replace(b"N", re.escape(word)))
    while at >= 0:
        if pattern.search(data, max(at - _CONTEXT, 0), at + len(word) + _CONTEXT):
            return True
        at = data.find(word, at + 1)
    return False


def _file_names(path: str, name: str) -> bool:
    with contextlib.suppress(ValueError):  # It is no byte code.
        path = source if os.path.isfile(source := source_from_cache(path)) else path
    if _NOTE.search(path) or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return _names(data, name)
    except (OSError, ValueError):  # Unreadable or empty.
        return False


def _own_code(runner: Runner) -> Iterator[str]:
    for folder, below, files in os.walk(runner.sandbox.layout.pristine):
        below[:] = [name for name in below if name not in (".git", "node_modules", "site-packages")]
        paths = (f"{folder}/{name}" for name in files)
        yield from (path for path in paths if _SOURCE.search(path) or os.access(path, os.X_OK))


def _programs(runner: Runner, commands: Iterable[str]) -> set[str]:
    """For the commands that are not watched as `run` is."""
    words = {word for command in commands for word in re.findall(r"[\w./+-]+", command)}
    return set(filter(None, (shutil.which(word, path=runner.fixture.env["PATH"]) for word in words)))


def _loaded(runner: Runner, workload: Workload) -> set[str]:
    """What `run` executes and opens, anywhere, and what the services have mapped."""
    watch = _Opens()
    try:
        runner.run(workload, Plan(), observers=[watch])
    except StartOver:
        raise
    except NoEvidence:  # There is no tap here.
        return set()
    families = (service.family for service in runner.services.values())
    maps = (read_proc(f"{each}/maps") for family in families for each in runner.sandbox.supervisor.members(family))
    mapped = {path for text in maps for path in re.findall(r" (/.*)", text)}
    return {path for path in watch.paths | mapped if not path.startswith(("/proc/", "/sys/", "/dev/"))}


class _Opens(Scheduler, Observer):
    def __init__(self) -> None:
        self.paths: set[str] = set()

    def on_start(self, execution: Execution, command: Command) -> Command:
        execution.scheduler = self
        return command

    def rules(self, tap: Tap) -> tuple[Rule, ...]:
        return Rule("open"), Rule("openat"), Rule("exit_group")

    def pick(self, execution: Execution) -> None:
        for _, process in execution.tapped:
            while process.stops:
                stop = process.stops.popleft()
                with contextlib.suppress(OSError, OverflowError, ValueError):
                    self.paths.add(os.readlink(f"/proc/{stop.thread}/exe"))
                    if stop.name in ("open", "openat"):
                        self.paths.add(stop.path(*SYSCALLS[stop.name].file, follow=True))
                stop.proceed()
