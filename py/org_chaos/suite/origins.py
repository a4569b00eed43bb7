"""Whose doing a call is: the project's, in which episode of which test, or the tests' own."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from org_chaos.core.state import shown
from org_chaos.suite.agent.stack import NEITHER, PROJECT
from org_chaos.suite.agents import Agents
from org_chaos.suite.names import is_test_program, is_tool
from org_chaos.suite.processes import Image, binary_of, parent_of
from org_chaos.syscalls import proc
from org_chaos.syscalls.decode import Decoder


class Launch(NamedTuple):
    """How a test that is a process was started, so that it can be started alone."""

    script: str
    image: Image
    env: tuple[tuple[str, str], ...]
    process: int


class Origin(NamedTuple):
    test: str = ""  # Empty outside any test that has a name.
    launch: Launch | None = None
    episode: str = ""  # Unique in one run, and empty for the scaffolding. It begins with the id of its process.
    entry: str = ""  # What the test has called or started. It is the same in every run.
    file: str = ""
    line: int = 0  # 0 for a process.
    is_known: bool = True

    @property
    def source(self) -> tuple[str, int]:
        return self.file, self.line


class _Seen(NamedTuple):
    image: Image
    inherited: Origin  # What its parent was at when it started.
    own: Origin  # The same, unless its program is a test or the project's.


class Origins:
    """A Python is asked for its stack. Any other process is what its program is, or else what its parent was."""

    def __init__(self, agents: Agents, decoder: Decoder, command: str) -> None:
        self._agents, self._decoder = agents, decoder
        self._last_command = re.split(r"&&|;|\n", command.strip())[-1].split()
        self._processes: dict[int, int] = {}  # By thread.
        self._seen: dict[int, _Seen] = {}
        self._latest: dict[int, Origin] = {}  # What each agent last said.
        self._launches: Counter[str] = Counter()
        self.failed: set[str] = set()  # Tests that are processes.
        self.ran: set[str] = set()

    def on_start(self, process: int) -> Launch | None:
        """It has just begun a program. The answer says whether that is a test."""
        self._agents.forget(process)
        self._latest.pop(process, None)
        try:
            seen = self._look(process, self._seen.get(process))
            if seen.image.is_python:
                self._agents.implant(process)
        except (OSError, IndexError):
            return None  # It has been killed.
        return launch if (launch := seen.own.launch) and launch.process == process else None

    def on_exit(self, thread: int, status: int) -> None:
        process = self._processes.pop(thread, None) or proc.process_of(thread)
        self._latest.pop(process, None)
        own = seen.own if (seen := self._seen.pop(process, None)) else Origin()
        if status and own.launch and own.launch.process == process:
            self.failed.add(own.test)

    def of(self, thread: int, is_write: bool) -> Origin:
        if thread not in self._processes:
            self._processes[thread] = proc.process_of(thread)
        try:
            return self._of(self._processes[thread], thread, is_write)
        except (OSError, IndexError):
            return Origin()

    def is_going(self, episode: str) -> bool | None:
        """None if it may only be paused, as a coroutine can be."""
        process, _, call = episode.partition(" ")
        if proc.run_state(int(process)) in ("", "Z"):
            return False
        if not call or not self._agents.has(int(process)):
            return True
        answer = self._agents.ask(int(process), episode, "is going")
        return {"yes": True, "no": False, "perhaps": None}[answer[0]] if answer else True

    def _of(self, process: int, thread: int, is_write: bool = False) -> Origin:
        if process == os.getpid() or not process:
            return Origin()
        seen = self._seen.get(process)
        if not seen or seen.image.binary != binary_of(process):  # Without a C library, it was not seen to start.
            seen = self._look(process, seen)
        outer = seen.own._replace(episode="", entry="", file="", line=0)
        answer = self._agents.has(process) and self._agents.ask(process, thread, "write" if is_write else "change")
        if not answer:
            if self._agents.has(process):
                return self._latest.get(process, outer)._replace(episode="", is_known=False)
            # Files that are still open are flushed after the agent has left.
            return self._latest[process] if process in self._latest and is_write else seen.own
        test, owner, *episode = answer
        outer = outer._replace(test=test, launch=None) if test else outer
        if owner == NEITHER:
            found = seen.inherited if seen.inherited.episode else outer._replace(is_known=thread == process)
        elif owner != PROJECT:
            found = outer
        elif seen.inherited.episode:  # The project has started more of itself.
            found = seen.inherited._replace(file=episode[2], line=int(episode[3]))
        else:
            found = outer._replace(episode=episode[0], entry=episode[1], file=episode[2], line=int(episode[3]))
        self._latest[process] = found
        return found

    def _look(self, process: int, before: _Seen | None) -> _Seen:
        image = Image.of(process)
        parent, thread = parent_of(process)
        inherited = before.own if before else self._of(parent, thread)._replace(is_known=True)
        is_fork = not before and parent in self._seen and self._seen[parent].image[:2] == image[:2]
        own = inherited if is_fork else self._by_program(process, image, inherited)
        # The stack of a fork still has the frames of its parent, and so says more than the parent does by now.
        seen = self._seen[process] = _Seen(image, self._seen[parent].inherited if is_fork else inherited, own)
        return seen

    def _by_program(self, process: int, image: Image, inherited: Origin) -> Origin:
        if not (path := image.program(self._decoder)) or is_tool(path):
            return inherited
        is_built = not path.startswith("project/")  # The folders above it then have made-up names.
        name = os.path.basename(path) if is_built else shown(path)
        is_the_suite = not inherited.test and not inherited.episode and self._is_named_last(name)
        if not is_test_program(name) and not is_the_suite:
            return inherited if inherited.episode else inherited._replace(episode=str(process), entry=name, file=name)
        if inherited.test and not inherited.launch:  # A helper of a test that a runner has named.
            return Origin(inherited.test)
        self._launches[name] += 1
        test = name + f" ({self._launches[name]})" * (self._launches[name] > 1)
        self.ran.add(test)
        variables = os.fsdecode(Path(f"/proc/{process}/environ").read_bytes()).split("\0")
        env = tuple((name, value) for name, _, value in (each.partition("=") for each in variables) if name)
        return Origin(test, Launch(name, image, env, process))

    def _is_named_last(self, name: str) -> bool:
        return any(os.path.normpath(word) == name for word in self._last_command)
