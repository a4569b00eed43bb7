"""`tangle`."""

from typing import TYPE_CHECKING

import click

from org_chaos.errors import short_path
from org_chaos.front.commands.options import eval_option, force_option

if TYPE_CHECKING:
    from org_chaos.pipeline.tangle import TangleResult


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--check", is_flag=True, help="Write nothing; show how the files differ from the notes.")
@force_option
@eval_option
def tangle(paths: tuple[str, ...], check: bool, force: bool, evaluate: bool) -> int:
    """Write the code blocks of notes to their files."""
    from org_chaos.pipeline.tangle import TangleError, tangle

    try:
        result = tangle(*paths, check=check, force=force, evaluate=evaluate)
    except TangleError as error:
        if error.result.changed or error.result.unchanged:
            _show(error.result, check)
        raise
    _show(result, check)
    return int(check and bool(result.changed))


def _show(result: "TangleResult", check: bool) -> None:
    lines = []
    for path in result.changed:
        lines += [f"differs: {short_path(path)}", result.diffs[path]] if check else [f"wrote: {short_path(path)}"]
    total = len(result.changed) + len(result.unchanged)
    click.echo("\n".join([*lines, *result.notices, f"{len(result.unchanged)} of {total} files were up to date."]))
