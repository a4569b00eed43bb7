"""What a note tangles to. Nothing is written here."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from org_chaos.errors import NoteError, Problem, short_path
from org_chaos.org.document import Block, Document
from org_chaos.org.file_mode import file_mode
from org_chaos.org.header_args import HeaderArgs, header_args
from org_chaos.org.indentation import dedent, keeps_indentation
from org_chaos.org.noweb import Weaver

_LISP = ("emacs-lisp", "elisp")
_EXTENSIONS = {"python": "py", "emacs-lisp": "el", "elisp": "el"}
_TAKES_VARIABLES = {*_LISP, "python", "sh", "bash", "shell", "zsh", "fish", "csh", "ash", "dash", "ksh", "mksh", "posh"}


@dataclass(eq=False)
class Tangled:
    """One file that a note tangles to."""

    path: Path
    note: Path
    pieces: list[str] = field(default_factory=list)
    mode: int | None = None
    makes_folder: bool = False
    has_shebang: bool = False
    blocks: list[Block] = field(default_factory=list)
    references: dict[Block, list[Block]] = field(default_factory=dict)

    @property
    def content(self) -> bytes:
        return "".join(self.pieces).encode("utf-8", "surrogateescape")

    def note_line(self, line: int) -> int | None:
        """The line of the note that line `line` of this file came from."""
        lines = [text.strip() for text in "".join(self.pieces).split("\n")]
        if not 0 < line <= len(lines):
            return None
        sources = list(self.blocks)
        for block in sources:
            sources += [part for part in self.references.get(block, ()) if part not in sources]
        same = [
            block.line + number
            for block in sources
            for number, text in enumerate(block.code.split("\n"), 1)
            if text.strip() == lines[line - 1]
        ]
        return same[min(lines[:line].count(lines[line - 1]), len(same)) - 1] if same else None


def tangle(document: Document, wanted: Callable[[Path], bool] = lambda path: True) -> list[Tangled]:
    """The `wanted` files of a note, or a `NoteError` with all that keeps any of them from being right."""
    weaver = Weaver(document)
    files: dict[str, Tangled | None] = {}
    problems: list[Problem] = []
    for block in document.blocks:
        if not block.language or block.heading.commented or block.heading.archived:
            continue
        try:
            args = header_args(document, block)
            if target := _target(args):
                if target not in files:
                    path = Path(target)
                    files[target] = Tangled(path, document.path, references=weaver.parts) if wanted(path) else None
                if file := files[target]:
                    _add(file, args, weaver)
        except NoteError as error:
            problems += error.problems
    found = [file for file in files.values() if file]
    problems += filter(None, (_obstacle(file, found) for file in found))
    if problems:
        raise NoteError(*problems)
    return found


def _target(args: HeaderArgs) -> str | None:
    name, note = args.get("tangle", "no"), args.document.path
    if name in ("no", ""):
        return None
    if name == "yes":
        name = f"{note.stem}.{_EXTENSIONS.get(args.block.language, args.block.language)}"
    return os.path.abspath(os.path.join(os.path.dirname(note), os.path.expanduser(name)))


def _add(file: Tangled, args: HeaderArgs, weaver: Weaver) -> None:
    file.blocks.append(args.block)
    file.makes_folder |= args.get("mkdirp", "no") != "no"
    if args.get("comments") in ("yes", "link", "org", "both", "noweb"):
        raise args.refusal("org-chaos cannot tangle :comments as Org does; use :comments no for this block")
    if file.mode is None:
        file.mode = file_mode(args)
    if file.pieces and args.get("padline") != "no":
        file.pieces.append("\n")
    if not file.has_shebang and (shebang := args.get("shebang")):
        file.pieces.append(shebang + "\n")
        file.has_shebang = True
    file.pieces.append(_body(args, weaver) + "\n")


def _body(args: HeaderArgs, weaver: Weaver) -> str:
    block, code = args.block, weaver.tangled_code(args)
    if "no-expand" not in args.written:
        if args.variables and block.language in _TAKES_VARIABLES:
            raise args.refusal(
                "org-chaos cannot tangle :var as Org does; assign the value in the code, or add :no-expand"
            )
        if block.language not in _LISP:
            code = "\n".join([*filter(None, [args.get("prologue")]), code, *filter(None, [args.get("epilogue")])])
    if "-r" in block.switches.split():
        custom = re.search(r'-l "(.+)"', block.switches)
        label = re.escape(custom[1] if custom else "(ref:%s)").replace("%s", r"[-\w][-\w ]*")
        code = re.sub(rf"[ \t]*{label}[ \t]*$", "", code, flags=re.MULTILINE)
    if keeps_indentation(block):
        return re.sub(r"\A(?:[ \t]*\n)+", "", code).rstrip(" \t\r\n")
    return dedent(code).strip(" \t\r\n")


def _obstacle(file: Tangled, files: list[Tangled]) -> Problem | None:
    folder, name = file.path.parent, short_path(file.path)
    if os.path.realpath(file.path) == os.path.realpath(file.note):
        message = "this block would be tangled over the note itself; name another file"
    elif file.path.is_dir():
        message = f"{name} is a folder; give :tangle the name of a file"
    elif folder.is_dir() or any(other.makes_folder and other.path.is_relative_to(folder) for other in files):
        return None
    else:
        message = f"the folder for {name} does not exist; create it, or add :mkdirp yes"
    return Problem(message, file.note, file.blocks[0].line)
