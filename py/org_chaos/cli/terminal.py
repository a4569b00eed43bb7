"""Showing results in a terminal."""

import json
import os
import signal
import sys
from collections.abc import Mapping

import click

from org_chaos.core.verdict import Verdict
from org_chaos.report.quoting import printable
from org_chaos.report.results import Results
from org_chaos.report.text import project_lines, tally, verdict_lines

_COLOURS = {"held": "green", "fractured": "red", "inconclusive": "yellow", "untested": "yellow"}


def say(text: str) -> None:
    click.echo(printable(text))


def give_up_output() -> int:
    """For when its reader has gone. The answer is the status that a shell expects then."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it once more.
    return 128 + signal.SIGPIPE


def show_json(data: Mapping[str, object]) -> None:
    click.echo(json.dumps(data, indent=2))


def show_verdict(verdict: Verdict, margin: str = "") -> None:
    first, *rest = map(printable, verdict_lines(verdict))
    name = click.style(verdict.name, _COLOURS[verdict.name], bold=True)
    for line in (name + first[len(verdict.name) :], *rest):
        click.echo(margin + line)


def show_results(results: Results, as_json: bool, commands: bool = False) -> int:
    if as_json:
        show_json(results.to_json())
        for notice in (notice for project in results.projects for notice in project.all_notices):
            click.echo(printable(notice), err=True)
    else:
        for line in (line for project in results.projects for line in project_lines(project, commands, results.tested)):
            if isinstance(line, str):
                say(line)
            else:
                show_verdict(line, margin="    ")
        if not results.projects and not results.problems:
            say("No project was found. Mark a heading with a :BUILD: property, or run `org-chaos init`.")
        elif results.tested:
            say(tally(results))
    for problem in results.problems:
        click.echo(printable(str(problem)), err=True)
    return results.exit_status
