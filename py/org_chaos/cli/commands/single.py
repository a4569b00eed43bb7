"""`replay` and `try`, which run one experiment by itself."""

import os
from pathlib import Path
from typing import Any

import click

from org_chaos.cli.commands.options import eval_option, json_option, lab_options
from org_chaos.errors import NoteError, Problem


@click.command()
@click.argument("report")
@click.argument("fracture_id", metavar="[ID]", required=False)
@click.option("--keep", is_flag=True, help="Leave the broken state in a temporary folder.")
@eval_option
@lab_options
def replay(report: str, fracture_id: str | None, keep: bool, **options: Any) -> int:
    """Repeat one fracture of a report, or all of them."""
    from org_chaos.cli.progress import progress_bar
    from org_chaos.cli.terminal import say, show_verdict
    from org_chaos.pipeline.settings import Settings
    from org_chaos.pipeline.single import place_to_keep, replay_blocks, run_block
    from org_chaos.report.results import exit_status

    document, blocks = replay_blocks(report, fracture_id)
    verdicts = []
    for name, block in blocks.items():
        folder = place_to_keep(name) if keep else None
        with progress_bar() as on_progress:
            verdicts.append(run_block(document, block.line, Settings(on_progress=on_progress, **options), folder))
        say(f"{name} {'breaks again' if verdicts[-1].name == 'fractured' else 'did not break'}:")
        show_verdict(verdicts[-1])
        if folder and os.path.isdir(folder):
            say(f"The broken state is kept in {folder}/project")
    return exit_status(verdicts)


@click.command("try")
@click.option("--run", metavar="COMMAND", help="The work under attack.")
@click.option("--suite", metavar="COMMAND", help="In place of --run: a test command, whose tests are the work.")
@click.option("--test", metavar="NAME", help="With --suite: attack only this test.")
@click.option("--setup", metavar="COMMAND", help="Runs first, unharmed.")
@click.option("--recover", metavar="COMMAND", help="Runs after the fault.")
@click.option("--check", metavar="COMMAND", help="Exits with 0 if all is well.")
@click.option("--atomic", multiple=True, metavar="FILE", help="Must end as before or as after; may be repeated.")
@click.option("--observe", metavar="COMMAND", help="Prints the state, which must end as before or as after.")
@click.option("--depth", type=int, metavar="N", help="How many faults one trial may hold.")
@click.option("--fault", multiple=True, help="A name, or a table such as '{kind=\"crash\",at=3}'; may be repeated.")
@click.option("--blame", metavar="REGEX", help="What a failing run must print.")
@click.option("--timeout", type=float, metavar="SECONDS", help="How long each command may take.")
@click.option("--sample", type=int, metavar="N", help="Try only N points.")
@lab_options
@json_option
def try_(jobs: int | None, seed: int, unconfined: bool, as_json: bool, **given: Any) -> int:
    """Run one experiment on a copy of this folder, with no note."""
    from org_chaos.cli.progress import progress_bar
    from org_chaos.cli.terminal import say, show_json, show_verdict
    from org_chaos.pipeline.settings import Settings
    from org_chaos.pipeline.single import try_keys
    from org_chaos.report.results import FORMAT, exit_status, verdict_json
    from org_chaos.spec import toml

    faults = list(map(_fault, given["fault"]))
    given |= {"fault": faults[0] if len(faults) == 1 else faults, "atomic": list(given["atomic"])}
    if given["run"] is None and given["suite"] is None:
        raise click.UsageError("Missing option '--run' or '--suite'.")
    work = ("setup", "run", "suite", "test", "fault", "depth")
    order = (*work, "recover", "check", "atomic", "observe", "blame", "timeout", "sample")
    keys = {name: given[name] for name in order if given[name] not in (None, [])}
    with progress_bar() as on_progress:
        verdict = try_keys(keys, Path.cwd(), Settings(jobs, seed, unconfined, on_progress))
    block = f"#+begin_src chaos\n{toml.dumps(keys)}\n#+end_src"
    if as_json:
        show_json({"format": FORMAT, **verdict_json(verdict), "block": block})
    else:
        show_verdict(verdict)
        say(f"\nTo keep this experiment, put it under a TODO heading of your note:\n{block}")
    return exit_status([verdict])


def _fault(text: str) -> object:
    import tomllib

    try:
        return tomllib.loads(f"fault = {text}")["fault"] if text.lstrip().startswith(("{", "[")) else text
    except tomllib.TOMLDecodeError as error:
        raise NoteError(Problem(f'--fault {text} is not TOML ({error}); write {{ kind = "crash", at = 3 }}')) from None
