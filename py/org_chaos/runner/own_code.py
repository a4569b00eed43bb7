"""Telling a service that runs the project's code from a ready-made server, whose insides are not worth ordering."""

import contextlib
import os
import re

from org_chaos.runner.service import Service
from org_chaos.syscalls.decode import Decoder
from org_chaos.syscalls.kernel import read_proc

_SHELL = re.compile(r"(ba|da|z|k|mk|a)?sh|busybox")
_RUNTIME = re.compile(r"(python|pypy|node|nodejs|deno|bun|ruby|perl|php|lua|luajit|java|dotnet|beam)([\d.-].*)?")
_EMBEDDED = re.compile(r"/lib(python|pypy|node|ruby|perl|php|jvm)[^/]*\.so")


def runs_own_code(service: Service, decoder: Decoder) -> bool:
    """It has a process of one of the trial's programs, or of a language's runtime. A shell counts if it has no port."""
    for process in service.processes:
        with contextlib.suppress(OSError):
            program = os.readlink(f"/proc/{process}/exe")
            name = os.path.basename(program)
            if decoder.inside(program) or _RUNTIME.fullmatch(name) or _EMBEDDED.search(read_proc(f"{process}/maps")):
                return True
            if _SHELL.fullmatch(name) and not service.addresses():
                return True
    return False
