"""`actuate` and `scan`."""

from typing import Any

import click

from org_chaos.cli.commands.options import eval_option, force_option, json_option, lab_options, notes_option


@click.command()
@click.argument("targets", nargs=-1)
@notes_option
@click.option("--only", metavar="TEXT", help="Only criteria with TEXT in their title.")
@click.option("--failed", is_flag=True, help="Only criteria that did not hold last time.")
@click.option("--changed", is_flag=True, help="Reuse each result if nothing that it rests on has changed.")
@click.option("--budget", type=float, metavar="SECONDS", help="Stop about then. A DONE may rest on a sample.")
@lab_options
@json_option
@click.option("--junit", metavar="FILE", help="Also write the results as JUnit XML.")
@click.option("--strict", is_flag=True, help="A criterion with no experiment gives status 3.")
@click.option("--no-write", is_flag=True, help="Change no real file.")
@click.option("--dry-run", is_flag=True, help="List the commands and run none.")
@force_option
@eval_option
def actuate(targets: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Tangle, test, attack, report and mark.

    A target is a project's name, a note or a folder of notes.
    """
    from org_chaos.runner.launch import fork_server
    from org_chaos.sandbox.confinement import probe_ahead

    if not options["dry_run"] and not options["changed"]:
        fork_server()  # On another core, while the rest is imported.
        probe_ahead()
    from org_chaos.cli.progress import progress_bar
    from org_chaos.cli.terminal import show_results
    from org_chaos.pipeline.actuate import Interrupted, actuate

    try:
        with progress_bar() as on_progress:
            results = actuate(*targets, on_progress=on_progress, **options)
    except Interrupted as interruption:
        if any(project.has_run for project in interruption.results.projects):
            show_results(interruption.results, as_json)
        raise
    return show_results(results, as_json, commands=options["dry_run"])


@click.command()
@click.argument("paths", nargs=-1)
@notes_option
@json_option
def scan(paths: tuple[str, ...], notes: str | None, as_json: bool) -> int:
    """List projects, their readiness and their criteria. Runs nothing."""
    from org_chaos.cli.terminal import show_results
    from org_chaos.pipeline.scan import scan

    return show_results(scan(*paths, notes=notes), as_json)
