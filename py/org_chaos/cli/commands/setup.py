"""`init`, `doctor` and `serve`."""

import os
from pathlib import Path

import click

from org_chaos.errors import NoteError, Problem


@click.command()
@click.argument("note", default="chaos.org")
def init(note: str) -> int:
    """Write a first note, which works as it is."""
    from org_chaos.files import write_atomically

    path = Path(note, "chaos.org") if os.path.isdir(note) else Path(note.removesuffix(".org") + ".org")
    if os.path.lexists(path):
        raise NoteError(Problem("this file exists already; name another, as in `org-chaos init other.org`", path))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, Path(__file__).with_name("first_note.org").read_bytes())
    click.echo(f"Wrote {path}. Now run: org-chaos actuate {path}")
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
