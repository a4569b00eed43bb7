"""`interrupt`: the program is asked to stop."""

import os
import signal
import time

from org_chaos.core.calls import FileCall
from org_chaos.core.errors import NoEvidence
from org_chaos.faults.fault import Case, Sweep, Trial
from org_chaos.faults.points import FILE_KEYS, FileFault
from org_chaos.runner.attack import Attack
from org_chaos.runner.execution import Execution
from org_chaos.runner.record import Run
from org_chaos.spec.keys import Key, Shape, one_of, several
from org_chaos.syscalls.kernel import proc_fields
from org_chaos.syscalls.seccomp import Stop
from org_chaos.words import clip

_NAMES = one_of("TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "PIPE", "ALRM")
_SIGNAL = Shape(_NAMES.wanted, lambda name: _NAMES.convert(str(name).upper().removeprefix("SIG")))
_DEATH_PATIENCE = 2.0


class _Signalling(Attack):
    taps = True

    def __init__(self, step: int, number: int) -> None:
        self._step, self._number = step, number
        self.struck: FileCall | None = None
        self.prevented = False

    def on_step(self, execution: Execution, stop: Stop, call: FileCall) -> None:
        if len(execution.run.steps) > self._step and not self.struck:
            self.struck, is_fatal = call, self._is_fatal(stop, execution.subject.id)
            execution.subject.signal_group(self._number)
            # Whether a dying thread still makes its call must not be left to chance.
            deadline = time.monotonic() + _DEATH_PATIENCE
            while is_fatal and stop.is_waiting() and time.monotonic() < deadline:
                time.sleep(0.0002)
            if not stop.is_waiting():
                self.prevented = True
                execution.run.steps.pop()
                return
        execution.let_through(stop, call)

    def _is_fatal(self, stop: Stop, group: int) -> bool:
        status = proc_fields(f"{stop.thread}/status")
        bit = 1 << (self._number - 1)
        warded = any(int(status.get(mask, "0"), 16) & bit for mask in ("SigCgt", "SigIgn", "SigBlk"))
        return bool(status) and not warded and os.getpgid(stop.thread) == group


class Interrupt(FileFault):
    kind = "interrupt"
    summary = "A signal to the process group at each change or sync. No process may stay behind."
    keys = (*FILE_KEYS, Key("signals", several(_SIGNAL), "The signals to try.", ("TERM", "INT")))

    def sweep(self, control: Run) -> Sweep:
        points = self.points(control, after_exit=False)
        if control.survivors:
            raise NoEvidence(f"the control fails: even with no signal, {clip(control.survivors[0])} stays behind")
        return Sweep([case._replace(variant=name) for case in points for name in self.settings["signals"]], len(points))

    def provoke(self, control: Run, case: Case) -> Trial:
        name = f"SIG{case.variant}"
        attack = _Signalling(case.step, number := signal.Signals[name])
        self.stage.reset()
        run = self.stage.run(attack)
        if self.stage.target and attack.struck:
            self.stage.services[self.stage.target].await_death()
        when = f"before {self.victim} can" if attack.prevented else f"as {self.victim} goes to"
        action = f"{name} {when} {attack.struck}"
        step = case.step + (not attack.prevented)
        return Trial(
            run,
            action,
            fired=bool(attack.struck),
            marks={step: action if attack.prevented else f"{name} arrives"},
            cut_short=not self.stage.target and (run.signalled or run.status == 128 + number),
            step=step,
            leaked=run.survivors,
        )
