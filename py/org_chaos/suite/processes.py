"""Which of the trial's files a process runs: its binary, or the script that its interpreter was given."""

import os
import re
from typing import NamedTuple

from org_chaos.syscalls.decode import Decoder
from org_chaos.syscalls.kernel import read_proc

PYTHON = re.compile(r"(python|pypy)(3[\d.]*\w?)?")
# Each interpreter, with the options after which it runs code that is in no file.
_INTERPRETERS = (
    (re.compile(r"(ba|da|z|k|mk|a|fi|t?c)?sh|busybox"), re.compile(r"-[a-z]*c[a-z]*")),
    (re.compile(r"(python|pypy)[\d.]*\w?"), re.compile(r"-[A-Za-z]*[cm].*")),
    (re.compile(r"(perl|ruby|lua(jit)?|Rscript|julia)[\d.]*"), re.compile(r"-[0-9a-z]*[eE]")),
    (re.compile(r"node(js)?|deno|bun"), re.compile(r"-[ep]+|--eval|--print|--test")),
    (re.compile(r"(php|tclsh|java|guile|escript)[\d.]*"), re.compile(r"-r|-cp|-classpath")),
)


class Image(NamedTuple):
    """What a process was started as."""

    binary: str
    arguments: tuple[str, ...]
    folder: str

    @classmethod
    def of(cls, process: int) -> "Image":
        arguments = tuple(read_proc(f"{process}/cmdline").split("\0")[:-1])
        return cls(binary_of(process), arguments, os.readlink(f"/proc/{process}/cwd"))

    @property
    def is_python(self) -> bool:
        return bool(PYTHON.fullmatch(os.path.basename(self.binary)))

    def program(self, decoder: Decoder) -> str | None:
        """Its path in the trial, if it is the project's or was built by the suite."""
        name = os.path.basename(self.binary)
        inline = next((options for names, options in _INTERPRETERS if names.fullmatch(name)), None)
        if not inline:
            return decoder.inside(self.binary)
        for argument in self.arguments[1:]:
            if inline.fullmatch(argument):
                break
            if os.path.isfile(file := os.path.realpath(os.path.join(self.folder, argument))):
                path = decoder.inside(file)
                return path if path and path.startswith("project/") else None
        return None


def binary_of(process: int) -> str:
    return os.readlink(f"/proc/{process}/exe").removesuffix(" (deleted)")


def parent_of(process: int) -> tuple[int, int]:
    """The process, and the thread of it that started this one."""
    parent = int(read_proc(f"{process}/stat").rpartition(")")[2].split()[1])
    threads = os.listdir(f"/proc/{parent}/task")
    own = (thread for thread in threads if str(process) in read_proc(f"{parent}/task/{thread}/children").split())
    return parent, int(next(own, parent)) if threads[1:] else parent
