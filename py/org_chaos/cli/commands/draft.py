"""`draft`, which proposes experiments."""

import sys
import threading

import click

from org_chaos.cli.commands.options import eval_option, json_option, notes_option


@click.command()
@click.argument("targets", nargs=-1, metavar="[NOTE]...")
@notes_option
@click.option("--only", metavar="TEXT", help="Only criteria with TEXT in their title.")
@click.option("--run", metavar="COMMAND", help="Watch this command in place of the tests.")
@click.option("--setup", metavar="COMMAND", help="Runs before it, to make data that could be lost.")
@click.option("--llm", metavar="MODEL", help="Also ask a language model that `llm` knows. Without it, nothing is sent.")
@click.option("--yes", is_flag=True, help="Run the controls of that model's drafts without asking.")
@click.option("--write", is_flag=True, help="Add each criterion's first draft to the note.")
@json_option
@eval_option
@click.option("--unconfined", is_flag=True, help="Run even where commands cannot be confined.")
def draft(
    targets: tuple[str, ...],
    notes: str | None,
    only: str | None,
    run: str | None,
    setup: str | None,
    llm: str | None,
    yes: bool,
    write: bool,
    as_json: bool,
    evaluate: bool,
    unconfined: bool,
) -> int:
    """Propose experiments for the criteria that have none.

    They come from what the project's tests, or --run, are seen to do in a copy.
    """
    from contextlib import ExitStack

    from org_chaos.cli.progress import progress_bar
    from org_chaos.cli.terminal import say, show_json
    from org_chaos.pipeline import drafting
    from org_chaos.pipeline.draft import Work
    from org_chaos.pipeline.settings import Settings
    from org_chaos.report.quoting import printable
    from org_chaos.review.lenses import TIMEOUT
    from org_chaos.review.speaker import Speaker

    if setup is not None and run is None:
        raise click.UsageError("--setup needs --run")
    if run is not None and not run.strip():
        raise click.UsageError("--run needs a command")
    cancel = threading.Event()
    speaker = Speaker(llm, {}, TIMEOUT, cancel) if llm else None
    with ExitStack() as bar:

        def agrees(text: str) -> bool:
            if yes:
                return True
            bar.close()  # It would draw over the question.
            click.echo(printable(text), err=True)
            try:
                return sys.stdin.isatty() and click.confirm("Run this on your system?", err=True)
            except click.Abort:
                raise KeyboardInterrupt from None

        settings = Settings(1, 0, unconfined, bar.enter_context(progress_bar()), cancel, evaluate)
        found = drafting.draft(targets, notes, only, Work(setup, run), settings, speaker, agrees, write)
    if as_json:
        show_json(found.to_json())
    else:
        say("\n".join(found.lines()))
    for problem in found.problems:
        click.echo(printable(str(problem)), err=True)
    return found.exit_status
