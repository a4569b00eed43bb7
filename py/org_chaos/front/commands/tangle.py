"""`tangle`."""

import click

from org_chaos.errors import short_path
from org_chaos.front.commands.options import force_option


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--check", is_flag=True, help="Write nothing; list the files that differ.")
@force_option
def tangle(paths: tuple[str, ...], check: bool, force: bool) -> int:
    """Write the code blocks of notes to their files."""
    from org_chaos.pipeline.tangle import tangle

    result = tangle(*paths, check=check, force=force)
    lines = [f"{'differs' if check else 'wrote'}: {short_path(path)}" for path in result.changed] + result.notices
    total = len(result.changed) + len(result.unchanged)
    click.echo("\n".join([*lines, f"{len(result.unchanged)} of {total} files were up to date."]))
    return int(check and bool(result.changed))
