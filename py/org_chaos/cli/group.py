"""The command line's commands."""

import click

from org_chaos import __version__
from org_chaos.cli.commands.actuate import actuate, scan
from org_chaos.cli.commands.draft import draft
from org_chaos.cli.commands.review import review
from org_chaos.cli.commands.setup import doctor, init, serve
from org_chaos.cli.commands.single import replay, try_
from org_chaos.cli.commands.tangle import tangle

_COMMANDS = (actuate, scan, tangle, replay, try_, draft, review, init, doctor, serve)


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # `click` would make it status 1, which here means a fracture.
            from org_chaos.cli.terminal import give_up_output  # Not before a command has chosen what to load.

            return give_up_output()


@click.group(cls=_Group, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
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
