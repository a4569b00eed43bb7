"""What a note tangles to. Nothing is written here."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from org_chaos.errors import NoteError, Problem, short_path
from org_chaos.org.coding import local_variables
from org_chaos.org.document import Document
from org_chaos.org.tangle.draft import Draft
from org_chaos.org.tangle.header_args import HeaderArgs, NeedsEmacsError, header_args, needs_emacs
from org_chaos.org.tangle.languages import EXTENSIONS
from org_chaos.org.tangle.noweb import Weaver
from org_chaos.org.tangle.search import BlockSearch, Spot
from org_chaos.org.tangle.tangled import Tangled

__all__ = ["Tangled", "tangle"]

_REMOTE = r"/[-\w]*:[^/]*:|/:"
_TANGLING_OPTION = (
    r"org-babel-(?:tangle-|noweb-|default-header-args|process-comment)|org-src-(?:preserve-indentation|lang-modes)"
    r"|org-coderef-label-format|org-link-context-for-files"
)


def tangle(
    document: Document, wanted: Callable[[Path], bool] = lambda path: True, evaluate: bool = False
) -> list[Tangled]:
    """The `wanted` files of a note, or a `NoteError` with all that keeps any of them from being right.

    With `evaluate`, a note whose only fault is that it needs Emacs is handed to Emacs, which runs its code.
    """
    errors: list[NoteError] = []
    files = _drafted(document, wanted, errors)
    if files or errors:
        errors += _local_options(document)
    if evaluate and errors and all(isinstance(error, NeedsEmacsError) for error in errors):
        from org_chaos.org.tangle.emacs import tangled_by_emacs  # `subprocess` is slow to load.

        files = [file for file in tangled_by_emacs(document, errors[0].problems[0].line) if wanted(file.path)]
        errors = []
    problems = [*(problem for error in errors for problem in error.problems), *_obstacles(files)]
    if problems:
        raise NoteError(*problems)
    return files


def _drafted(document: Document, wanted: Callable[[Path], bool], errors: list[NoteError]) -> list[Tangled]:
    search = BlockSearch(document)
    weaver = Weaver(document, search)
    targets: dict[str, str] = {}
    drafts: dict[str, Draft | None] = {}
    # Where no heading and no keyword hands a `:tangle` down, most blocks need no closer look.
    inheritable = [*document.properties.values(), *(p for h in document.root.subtree() for p in h.properties)]
    is_inherited = any(":tangle" in found.value for found in inheritable)
    for spot, number in _numbered(search.visits):
        if not spot.block or not spot.block.language or not spot.heading.is_live:
            continue
        if not (is_inherited or ":tangle" in spot.block.arguments or spot.block.header_lines):
            continue
        try:
            args = header_args(document, spot.block, evaluated=True)
            if not (name := _file_name(args)):
                continue
            if not (target := targets.get(name)):
                target = targets[name] = _target(name, document.path)
            if target not in drafts:
                file = Tangled(Path(target), document.path, spot.block.line)
                drafts[target] = Draft(file, args, weaver, search) if wanted(file.path) else None
            if draft := drafts[target]:
                draft.add(args, spot, number)
            else:
                with contextlib.suppress(NoteError):  # Its references bear on what later ones mean.
                    weaver.tangled_code(args, spot)
        except NoteError as error:
            errors.append(error)
    files = []
    for draft in filter(None, drafts.values()):
        try:
            files.append(draft.finish())
        except NoteError as error:
            errors.append(error)
    return files


def _numbered(spots: list[Spot]) -> Iterator[tuple[Spot, int]]:
    """Each with its number under its heading."""
    heading, number = None, 0
    for spot in spots:
        number = number + 1 if spot.heading is heading else 1
        heading = spot.heading
        yield spot, number


def _file_name(args: HeaderArgs) -> str | None:
    name, language = args.get(":tangle"), args.block.language
    if name == "yes":
        name = f"./{args.document.path.stem}.{EXTENSIONS.get(language, language)}"
    if name and ("\0" in name or name.endswith("/")):
        raise args.refusal(f":tangle {args.written[':tangle']} is not the name of a file; correct it", ":tangle")
    return None if name == "no" else name


def _target(name: str, note: Path) -> str:
    return os.path.abspath(os.path.join(os.path.dirname(note), os.path.expanduser(name)))


def _local_options(document: Document) -> Iterator[NoteError]:
    """Emacs asks before it obeys these, so the note alone does not say whether they are in force."""
    text = "\n".join(document.text.lines)
    for name, (_, offset) in local_variables(text).items():
        if re.match(_TANGLING_OPTION, name):
            line = text.count("\n", 0, offset) + 1
            yield needs_emacs(f"the local variable {name} changes how Org tangles", "remove it", document, line)


def _obstacles(files: list[Tangled]) -> Iterator[Problem]:
    made = {folder for file in files if file.makes_folder for folder in file.path.parents}
    for file in files:
        path, name = file.path, short_path(file.path)
        if ":" in str(path) and re.match(_REMOTE, str(path)):
            message = f"{path} is a name for TRAMP, and org-chaos writes only local files; tangle it in Emacs"
        elif os.path.realpath(path) == os.path.realpath(file.note):
            message = "this block would be tangled over the note itself; name another file"
        elif path in made or (os.path.exists(path) and not os.path.isfile(path)):
            message = f"{name} is a folder or a device; give :tangle the name of a file"
        elif path.parent not in made and not os.path.isdir(path.parent):
            message = f"the folder for {name} does not exist; create it, or add :mkdirp yes"
        else:
            continue
        yield Problem(message, file.note, file.line)
