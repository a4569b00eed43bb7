"""`init`, `doctor` and `serve`."""

import os
import shlex
from pathlib import Path

import click

from org_chaos.errors import NoteError, Problem

_NO_TEST = """\
No test command was found. Add yours below :PROJECT_PATH:, as in
  :TEST: sh run_tests.sh
and then run: {}
Or attack one command, with no note: org-chaos try --run COMMAND --atomic FILE"""


@click.command()
@click.argument("note", default="chaos.org")
def init(note: str) -> int:
    """Write a first note for the project in this folder, or an example if it is empty."""
    from org_chaos.cli.first_note import detect, text
    from org_chaos.files import write_atomically

    path = Path(note, "chaos.org") if os.path.isdir(note) else Path(note.removesuffix(".org") + ".org")
    if os.path.lexists(path):
        raise NoteError(Problem("this file exists already; name another, as in `org-chaos init other.org`", path))
    folder, command = detect.project_for(path, os.path.isdir(note)), f"org-chaos actuate {shlex.quote(str(path))}"
    if detect.is_empty(folder):
        content, message = text.example(), f"Wrote {path}. Now run: {command}"
    else:
        test = detect.find_test(folder)
        content = text.project_note(path, folder, detect.find_name(folder), test)
        message = f"Wrote {path}.\n" + (f"TEST: {test}\nNow run: {command}" if test else _NO_TEST.format(command))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    click.echo(message)
    return 0


@click.command()
def doctor() -> int:
    """Say what works on this system, and what to do about the rest."""
    from org_chaos.cli.doctor import examine

    lines, status = examine()
    click.echo("\n".join(lines))
    return status


@click.command()
def serve() -> int:
    """Be the backend for Emacs.

    Prints a loopback port and a token, then serves EPC until standard input ends.
    """
    from org_chaos.editor.server import serve

    serve()
    return 0
