"""`missing`: a program, a Python module or a variable that `run` needs is not there."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from org_chaos.core.effects import (
    Absent,
    Injected,
    Missed,
)
from org_chaos.core.plan import Plan
from org_chaos.faults.fault import Fault, Point, Vacuity
from org_chaos.runner.observer import Command, Injector
from org_chaos.runner.variables import is_read, unread
from org_chaos.runner.workload import Workload
from org_chaos.sandbox.layout import Layout
from org_chaos.spec.keys import NAME, Key

if TYPE_CHECKING:
    from org_chaos.faults.recording import Recording
    from org_chaos.runner.execution import Execution
    from org_chaos.runner.runner import Runner

# It does not name itself: saying what failed is the caller's job.
_FAILING_PROGRAM = '#!/bin/sh\necho called > "${0%/*}/../wanted"\nexit 1\n'

_IMPORT_BLOCKER = """\
import os, sys

class Blocker:
    def find_spec(self, name, path=None, target=None):
        if name == {module!r} or name.startswith({module!r} + "."):
            with open(os.path.join(here, "..", "wanted"), "w") as evidence:
                evidence.write("imported")
            raise ModuleNotFoundError("No module named %r" % name, name=name)

here = os.path.dirname(__file__)
sys.meta_path.insert(0, Blocker())
sys.path[:] = [folder for folder in sys.path if folder != here]
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
"""


class Missing(Fault[str]):
    summary = "A dependency of `run` is absent. A program is also tried as one that is there and exits with 1."
    program = Key("program", NAME, "A program that `run` finds through `PATH`.")
    module = Key("module", NAME, "A Python module that `run` imports.")
    variable = Key("variable", NAME, "A variable that the experiment sets.")

    def objection(self) -> str | None:
        if sum(map(bool, (self.program, self.module, self.variable))) != 1:
            return (
                'missing needs exactly one of program, module and variable, as in { kind = "missing", program = "git" }'
            )
        if self.program and "/" in self.program:
            return f'"program" is a name that is looked up in PATH; write "{os.path.basename(self.program)}"'
        return None

    def require_points(self, runner: Runner, control: Recording) -> None:
        """Only a stand-in shows whether it is wanted."""
        if runner.run(Workload(), Plan(), observers=[_Removal(self, "failing")]).fired:
            return
        if self.variable:
            raise self.no_point(f"{self.variable} is not set; set it with `env`")
        if self.program:
            raise self.no_point(f"`run` never starts {self.program} through PATH")
        raise self.no_point(f"`run` never imports {self.module} in a Python that reads PYTHONPATH")

    def vacuity(self, runner: Runner, control: Recording) -> Vacuity:
        commands = filter(None, (self.experiment.run, self.experiment.recover))
        if self.variable and not is_read(runner, Workload(), self.variable, commands):
            return Vacuity(unread("missing", self.variable))
        return Vacuity()

    def points(self, recording: Recording) -> Iterable[Point[str]]:
        ways = ("absent", "failing") if self.program else ("absent",)
        return (Point(start, [way]) for start, _ in recording.starts() for way in ways)

    def injector(self, runner: Runner, action: str) -> Injector:
        return _Removal(self, action)


class _Removal(Injector):
    def __init__(self, fault: Missing, way: str) -> None:
        self._fault, self._way = fault, way
        self._evidence, self._is_certain = "", False

    def on_start(self, execution: Execution, command: Command) -> Command:
        fault, sandbox, env = self._fault, execution.sandbox, dict(command.env)
        program, module, variable = fault.program or "", fault.module, fault.variable
        self._evidence = sandbox.put_aside("missing/wanted", b"")
        if variable:
            title, self._is_certain = f"{variable} is not set", env.pop(variable, None) is not None
        elif module:
            code = _IMPORT_BLOCKER.format(module=module).encode()
            blocker = sandbox.put_aside("missing/python/sitecustomize.py", code)
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [os.path.dirname(blocker), env.get("PYTHONPATH")]))
            title = f"the module {module} is not installed"
        elif self._way == "failing":
            stand_in = sandbox.put_aside(f"missing/{program}.bin/{program}", _FAILING_PROGRAM.encode(), 0o755)
            env["PATH"] = os.pathsep.join([os.path.dirname(stand_in), env["PATH"]])
            title = f"{program} exits with 1 and prints nothing"
        else:
            env["PATH"] = _path_without(program, env["PATH"], sandbox.layout)
            title, self._is_certain = f"{program} is not installed", True
        execution.record(Injected(Absent(variable or module or program), title, (title,)))
        return command._replace(env=env)

    def on_end(self, execution: Execution) -> None:
        if not self._is_certain and not os.path.getsize(self._evidence):
            execution.record(Missed())


@cache
def _path_without(program: str, path: str, layout: Layout) -> str:
    """Each folder that has the program is replaced by links to all else that it has."""
    folders = path.split(os.pathsep)
    mirrors: dict[str, str] = {}
    for place, folder in enumerate(folders):
        real = os.path.realpath(os.path.join(layout.working_folder, folder))
        if os.path.lexists(f"{real}/{program}"):
            if real not in mirrors:
                above, name = os.path.split(real)
                mirror = f"{layout.aside}/missing/{os.urandom(4).hex()}"
                # Programs find their libraries, and Python its virtual environment, beside their own folder.
                _link_all_but(name, above, mirror)
                _link_all_but(program, real, f"{mirror}/{name}")
                mirrors[real] = f"{mirror}/{name}"
            folders[place] = mirrors[real]
    return os.pathsep.join(folders)


def _link_all_but(omitted: str, source: str, target: str) -> None:
    os.mkdir(target)
    for name in os.listdir(source):
        if name != omitted:
            os.symlink(f"{source}/{name}", f"{target}/{name}")
