"""How far a run has come: a bar in a terminal, a line now and then in a pipe, and each fracture as it is found."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from org_chaos.core.verdict import Fracture
from org_chaos.pipeline.settings import Progress
from org_chaos.report.quoting import printable
from org_chaos.report.text import fracture_lines
from org_chaos.words import clip, duration

_SETTLED = 0.5  # Seconds of trials, before their pace means anything.
_QUICK = 2.0  # Seconds. A run that ends sooner has only its results to show.
_SHORTEST_GAP, _LONGEST_GAP = 3.0, 30.0  # Between two lines in a pipe.


class _Meter:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._began = say, time.monotonic()
        self._found: dict[str, Fracture | None] = {}  # None once it has been shown.
        self._doing, self._first = "", (0.0, 0)  # When its first trials had ended, and how many.

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def count(self, progress: Progress) -> str:
        """Such as "12 of 90 trials, about 40 s left". That is the time for the current fault."""
        if progress.found:
            self._found.setdefault(progress.found.id, progress.found)
        for name, fracture in self._found.items() if self.seconds > _QUICK else ():
            if fracture:
                self._found[name] = None
                self._say(printable("\n".join(fracture_lines(fracture))))
        done, total = progress.trials
        if not total:
            return ""
        if progress.doing != self._doing or done < self._first[1]:
            self._doing, self._first = progress.doing, (self.seconds, done)
        since, earlier = self._first
        left = (
            (self.seconds - since) / (done - earlier) * (total - done)
            if done > earlier and self.seconds - since > _SETTLED
            else None
        )
        return f"{done:,} of {total:,} trials" + (
            "" if left is None else f", about {duration(max(round(left), 1))} left"
        )


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    if sys.stderr.isatty():
        yield from _in_terminal()
        return
    meter, due = _Meter(lambda text: click.echo(text, err=True)), _QUICK

    def update(progress: Progress) -> None:
        nonlocal due
        if (count := meter.count(progress)) and progress.trials[0] > 1 and meter.seconds > due:
            due = meter.seconds + min(max(meter.seconds / 4, _SHORTEST_GAP), _LONGEST_GAP)
            click.echo(printable(f"{clip(f'{progress.project}: {progress.doing}', 100)}: {count}"), err=True)

    yield update


def _in_terminal() -> Iterator[Callable[[Progress], None]]:
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = (bars.SpinnerColumn(), bars.BarColumn(12), bars.TextColumn("{task.fields[count]}"), label)
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("starting", total=None, count="")
        meter = _Meter(lambda text: display.console.print(text, markup=False, highlight=False, emoji=False))

        def update(progress: Progress) -> None:
            (done, total), (criterion, criteria), count = progress.trials, progress.criteria, meter.count(progress)
            room = max(display.console.width - len(count) - 18, 10)
            display.update(
                task,
                description=clip(printable(f"{progress.project}: {progress.doing}"), room),
                total=criteria + 1e-9,  # A bar that has once been full stops its spinner.
                completed=criterion + (done / total if total else 0),
                count=count,
            )

        yield update
