"""Running `tangle` and showing what it did, without `click`."""

from collections.abc import Sequence

from org_chaos.errors import short_path
from org_chaos.pipeline.tangle import TangleError, TangleResult, tangle


def run_tangle(paths: Sequence[str], check: bool = False, force: bool = False, evaluate: bool = False) -> int:
    try:
        result = tangle(*paths, check=check, force=force, evaluate=evaluate)
    except TangleError as error:
        if error.result.changed or error.result.unchanged:
            _show(error.result, check)
        raise
    _show(result, check)
    return int(check and bool(result.changed))


def _show(result: TangleResult, check: bool) -> None:
    lines = []
    for path in result.changed:
        lines += [f"differs: {short_path(path)}", result.diffs[path]] if check else [f"wrote: {short_path(path)}"]
    total = len(result.changed) + len(result.unchanged)
    print(*lines, *result.notices, f"{len(result.unchanged)} of {total} files were up to date.", sep="\n", flush=True)
