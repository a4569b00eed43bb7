"""The command line. Each command imports what it needs itself, because start-up time is a feature."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from org_chaos import __version__
from org_chaos.errors import NoteError, Problem, short_path

F = TypeVar("F", bound=Callable[..., Any])
_WRONG, _INTERRUPTED = 2, 130

_notes_option = click.option("--notes", metavar="DIR", help="Where to look for projects by name.")
_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_force_option = click.option("--force", is_flag=True, help="Overwrite tangled files that were edited since.")


def _lab_options(command: F) -> F:
    for option in (
        click.option("--unconfined", is_flag=True, help="Run even where commands cannot be confined."),
        click.option("--seed", default=0, help="Chooses the points of a sample.  [default: 0]"),
        click.option("--jobs", "-j", type=click.IntRange(1), help="Trials at once.  [default: all cores]"),
    ):
        command = option(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="org-chaos")
def cli() -> None:
    """Attack a program at every point where it can fail, from an Org note.

    \b
    Exit status:
      2  a wrong call or a wrong note
      1  a fracture
      3  something was inconclusive, or nothing could be tested
      0  otherwise
    """


@cli.command()
@click.argument("targets", nargs=-1)
@_notes_option
@click.option("--only", metavar="TEXT", help="Only criteria with TEXT in their title.")
@_lab_options
@_json_option
@click.option("--strict", is_flag=True, help="A criterion with no experiment gives status 3.")
@click.option("--no-write", is_flag=True, help="Change no real file.")
@click.option("--dry-run", is_flag=True, help="List the commands and run none.")
@_force_option
def actuate(targets: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Tangle, test, attack, report and mark.

    A target is a project's name, a note or a folder of notes.
    """
    from org_chaos.front.terminal import progress_bar, show_results
    from org_chaos.pipeline.actuate import actuate

    with progress_bar() as on_progress:
        results = actuate(*targets, on_progress=on_progress, **options)
    return show_results(results, as_json, commands=options["dry_run"])


@cli.command()
@click.argument("paths", nargs=-1)
@_notes_option
@_json_option
def scan(paths: tuple[str, ...], notes: str | None, as_json: bool) -> int:
    """List projects, their readiness and their criteria. Runs nothing."""
    from org_chaos.front.terminal import show_results
    from org_chaos.pipeline.scan import scan

    return show_results(scan(*paths, notes=notes), as_json)


@cli.command()
@click.argument("paths", nargs=-1)
@click.option("--check", is_flag=True, help="Write nothing; list the files that differ.")
@_force_option
def tangle(paths: tuple[str, ...], check: bool, force: bool) -> int:
    """Write the code blocks of notes to their files."""
    from org_chaos.pipeline.tangle import tangle

    result = tangle(*paths, check=check, force=force)
    lines = [f"{'differs' if check else 'wrote'}: {short_path(path)}" for path in result.changed] + result.notices
    total = len(result.changed) + len(result.unchanged)
    click.echo("\n".join([*lines, f"{len(result.unchanged)} of {total} files were up to date."]))
    return int(check and bool(result.changed))


@cli.command()
@click.argument("report")
@click.argument("fracture_id", metavar="[ID]", required=False)
@click.option("--keep", is_flag=True, help="Leave the broken state in a temporary folder.")
@_lab_options
def replay(report: str, fracture_id: str | None, keep: bool, **options: Any) -> int:
    """Repeat one fracture of a report, or all of them."""
    import tempfile

    from org_chaos.front.terminal import progress_bar, say, show_verdict
    from org_chaos.pipeline.settings import Settings
    from org_chaos.pipeline.single import replay_blocks, run_block
    from org_chaos.report.results import exit_status

    document, blocks = replay_blocks(report, fracture_id)
    verdicts = []
    for name, block in blocks.items():
        folder = os.path.join(tempfile.gettempdir(), f"chaos-{name}-{os.urandom(3).hex()}") if keep else None
        with progress_bar() as on_progress:
            verdicts.append(run_block(document, block.line, Settings(on_progress=on_progress, **options), folder))
        say(f"{name} {'breaks again' if verdicts[-1].name == 'fractured' else 'did not break'}:")
        show_verdict(verdicts[-1])
        if folder and os.path.isdir(folder):
            say(f"The broken state is kept in {folder}/project")
    return exit_status(verdicts)


@cli.command("try")
@click.option("--run", required=True, metavar="COMMAND", help="The work under attack.")
@click.option("--setup", metavar="COMMAND", help="Runs first, unharmed.")
@click.option("--recover", metavar="COMMAND", help="Runs after the fault.")
@click.option("--check", metavar="COMMAND", help="Exits with 0 if all is well.")
@click.option("--atomic", multiple=True, metavar="FILE", help="Must end as before or as after; may be repeated.")
@click.option("--fault", multiple=True, help="A name, or a table such as '{kind=\"crash\",at=3}'; may be repeated.")
@click.option("--blame", metavar="REGEX", help="What a failing run must print.")
@click.option("--timeout", type=float, metavar="SECONDS", help="How long each command may take.")
@click.option("--sample", type=int, metavar="N", help="Try only N points.")
@_lab_options
@_json_option
def try_(jobs: int | None, seed: int, unconfined: bool, as_json: bool, **given: Any) -> int:
    """Run one experiment on a copy of this folder, with no note."""
    from org_chaos.front.terminal import progress_bar, say, show_json, show_verdict
    from org_chaos.pipeline.settings import Settings
    from org_chaos.pipeline.single import try_keys
    from org_chaos.plan import toml
    from org_chaos.report.results import FORMAT, exit_status, verdict_json

    faults = list(map(_fault, given["fault"]))
    given |= {"fault": faults[0] if len(faults) == 1 else faults, "atomic": list(given["atomic"])}
    order = ("setup", "run", "fault", "recover", "check", "atomic", "blame", "timeout", "sample")
    keys = {name: given[name] for name in order if given[name] not in (None, [])}
    with progress_bar() as on_progress:
        verdict = try_keys(keys, Path.cwd(), Settings(jobs, seed, unconfined, on_progress))
    block = f"#+begin_src chaos\n{toml.dumps(keys)}\n#+end_src"
    if as_json:
        show_json({"format": FORMAT, **verdict_json(verdict), "block": block})
    else:
        show_verdict(verdict)
        say(f"\nTo keep this experiment, put it under a TODO heading of your note:\n{block}")
    return exit_status([verdict])


def _fault(text: str) -> object:
    import tomllib

    try:
        return tomllib.loads(f"fault = {text}")["fault"] if text.lstrip().startswith(("{", "[")) else text
    except tomllib.TOMLDecodeError as error:
        raise NoteError(Problem(f'--fault {text} is not TOML ({error}); write {{ kind = "crash", at = 3 }}')) from None


@cli.command()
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


@cli.command()
def doctor() -> int:
    """Say what works on this system, and what to do about the rest."""
    from org_chaos.front.doctor import examine

    lines, status = examine()
    click.echo("\n".join(lines))
    return status


@cli.command()
def serve() -> int:
    """Be the backend for Emacs.

    Prints a loopback port and a token, then serves EPC until standard input ends.
    """
    from org_chaos.front.server import serve

    serve()
    return 0


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    sys.exit(_status())


def _status() -> int:
    try:
        return int(cli.main(prog_name="org-chaos", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except NoteError as error:
        click.echo(str(error), err=True)
        if "--json" in sys.argv:
            from org_chaos.front.terminal import show_json
            from org_chaos.report.results import Results

            show_json(Results([], error.problems).to_json())
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        return _INTERRUPTED
    except OSError as error:
        click.echo(f"{error.filename or 'org-chaos'}: {error.strerror or error}", err=True)
    return _WRONG
