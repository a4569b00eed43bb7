"""`missing`: a program, a Python module or a variable that `run` needs is not there."""

import os
from typing import Any

from org_chaos.core.errors import NoPoint
from org_chaos.faults.fault import Case, Fault, Sweep, Trial
from org_chaos.runner.record import Run
from org_chaos.spec.keys import NAME, Key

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


class Missing(Fault):
    kind = "missing"
    summary = "A dependency of `run` is absent. A program is also tried as one that is there and exits with 1."
    keys = (
        Key("program", NAME, "A program that `run` finds through `PATH`."),
        Key("module", NAME, "A Python module that `run` imports."),
        Key("variable", NAME, "A variable that the experiment sets."),
    )
    _path_without_it: str | None = None

    @classmethod
    def objection(cls, settings: dict[str, Any], keys: dict[str, Any]) -> str | None:
        if sum(bool(settings[key.name]) for key in cls.keys) != 1:
            return (
                'missing needs exactly one of program, module and variable, as in { kind = "missing", program = "git" }'
            )
        if "/" in (settings["program"] or ""):
            return f'"program" is a name that is looked up in PATH; write "{os.path.basename(settings["program"])}"'
        return None

    def sweep(self, control: Run) -> Sweep:
        program, module, variable = (self.settings[key.name] for key in self.keys)
        cases = [Case(1, variant="absent"), *([Case(2, variant="failing")] if program else [])]
        if not self.provoke(control, cases[-1]).fired:
            if variable:
                raise NoPoint(f"missing has no point to fire at, because {variable} is not set; set it with `env`")
            use = f"starts {program} through PATH" if program else f"imports {module} in a Python that reads PYTHONPATH"
            raise NoPoint(f"missing has no point to fire at, because `run` never {use}")
        return Sweep(cases, len(cases))

    def provoke(self, control: Run, case: Case) -> Trial:
        program, module, variable = (self.settings[key.name] for key in self.keys)
        sandbox, env = self.stage.sandbox, dict(self.stage.env)
        self.stage.reset()
        evidence = sandbox.put_aside("missing/wanted", b"")
        if variable:
            action, certain = f"{variable} is not set", env.pop(variable, None) is not None
        elif module:
            blocker = sandbox.put_aside(
                "missing/python/sitecustomize.py", _IMPORT_BLOCKER.format(module=module).encode()
            )
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [os.path.dirname(blocker), env.get("PYTHONPATH")]))
            action, certain = f"the module {module} is not installed", False
        elif case.variant == "failing":
            stand_in = sandbox.put_aside(f"missing/{program}.bin/{program}", _FAILING_PROGRAM.encode(), 0o755)
            env["PATH"] = os.pathsep.join([os.path.dirname(stand_in), env["PATH"]])
            action, certain = f"{program} exits with 1 and prints nothing", False
        else:
            self._path_without_it = env["PATH"] = self._path_without_it or self._hide(program)
            action, certain = f"{program} is not installed", True
        run = self.stage.run(env=env)
        return Trial(run, action, fired=certain or os.path.getsize(evidence) > 0, prelude=[action])

    def _hide(self, program: str) -> str:
        """A PATH in which each folder that has the program is replaced by links to all else that it has."""
        layout, folders = self.stage.sandbox.layout, self.stage.env["PATH"].split(os.pathsep)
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
