"""`review`, which tests a proposal before there is code."""

import sys
from pathlib import Path
from typing import Any

import click

from org_chaos.review.lenses import BUDGET, LENSES, TIMEOUT

_FILE = click.Path(path_type=Path, allow_dash=True)


@click.command(context_settings={"show_default": True})
@click.argument("file", type=_FILE)
@click.option("--lens", type=click.Choice(list(LENSES)), default="pressure", help="Six attacks, or a premortem.")
@click.option("--llm", metavar="MODEL", help="A language model that `llm` knows. Without it, nothing is sent.")
@click.option("--option", "-o", "options", type=(str, str), multiple=True, metavar="KEY VALUE", help="For that model.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=TIMEOUT, help="Seconds for one reply.")
@click.option("--budget", type=click.IntRange(0), default=BUDGET, help="Characters of standing documents to send.")
@click.option("--prompt", "only_prompt", is_flag=True, help="Only print the request, for any chat window or agent.")
@click.option(
    "--answer", "answers", type=_FILE, multiple=True, metavar="FILE", help="Its reply, or -; may be repeated."
)
@click.option("--into", type=_FILE, metavar="FILE", help="Add the review to this plan.")
@click.option("--save", is_flag=True, help="Record it in docs/external-references/.")
@click.option("--topic", help="Names that record.  [default: the proposal's title]")
def review(file: Path, only_prompt: bool, into: Path | None, save: bool, topic: str | None, **given: Any) -> int:
    """Pressure-test a proposal in Org, Markdown or text: run its models, and let a language model attack it."""
    from org_chaos.cli.progress import progress_bar
    from org_chaos.org.text import Text
    from org_chaos.pipeline.settings import Progress
    from org_chaos.report.quoting import printable
    from org_chaos.report.results import FINE, UNDECIDED
    from org_chaos.review.api import prompt_for, read_proposal, review_file
    from org_chaos.review.conduct import Request
    from org_chaos.review.errors import NoReview

    answers, options = given.pop("answers"), dict(given.pop("options"))
    if only_prompt and (given["llm"] or answers or into or save):
        raise click.UsageError("--prompt only prints the request; leave out --llm, --answer, --into and --save")
    proposal = read_proposal(file, topic)
    if only_prompt:
        click.echo(prompt_for(proposal, Request(**given)))
        return FINE
    replies = [Text.decode(sys.stdin.buffer.read()) if path == Path("-") else Text.read(path) for path in answers]
    answer = "\n".join(map(str, replies)) if replies else None
    try:
        with progress_bar() as show:
            request = Request(
                **given, answer=answer, options=options, on_progress=lambda d: show(Progress(file.name, d))
            )
            result = review_file(proposal, request, into, save)
    except NoReview as error:
        click.echo(printable(str(error)), err=True)
        return UNDECIDED
    click.echo(result.text, nl=False)
    for problem in result.problems:
        click.echo(str(problem), err=True)
    return result.exit_status
