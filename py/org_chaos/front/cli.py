"""The command line: its commands, and how it ends."""

import signal
import sys

import click

from org_chaos import __version__
from org_chaos.errors import NoteError
from org_chaos.front.commands.actuate import actuate, scan
from org_chaos.front.commands.review import review
from org_chaos.front.commands.setup import doctor, init, serve
from org_chaos.front.commands.single import replay, try_
from org_chaos.front.commands.tangle import tangle

_WRONG, _INTERRUPTED = 2, 130
_COMMANDS = (actuate, scan, tangle, replay, try_, review, init, doctor, serve)


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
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
