"""`tangle`."""

import click

from org_chaos.cli.commands.options import eval_option, force_option


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--check", is_flag=True, help="Write nothing; show how the files differ from the notes.")
@force_option
@eval_option
def tangle(paths: tuple[str, ...], check: bool, force: bool, evaluate: bool) -> int:
    """Write the code blocks of notes to their files."""
    from org_chaos.cli.tangling import run_tangle

    return run_tangle(paths, check, force, evaluate)
