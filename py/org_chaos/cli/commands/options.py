"""Options that several commands take."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

notes_option = click.option("--notes", metavar="DIR", help="Where to look for projects by name.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
force_option = click.option("--force", is_flag=True, help="Overwrite tangled files that were edited since.")
eval_option = click.option(
    "--eval", "evaluate", is_flag=True, help="Let Emacs tangle a note that needs Lisp or a block's result. Unconfined."
)


def lab_options(command: F) -> F:
    for option in (
        click.option("--unconfined", is_flag=True, help="Run even where commands cannot be confined."),
        click.option("--seed", default=0, help="Chooses the points of a sample.  [default: 0]"),
        click.option("--jobs", "-j", type=click.IntRange(1), help="Trials at once.  [default: all cores]"),
    ):
        command = option(command)
    return command
