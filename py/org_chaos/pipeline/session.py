"""Where a project's experiments are heard."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from org_chaos.core.errors import NoEvidence, Unsupported
from org_chaos.core.reads import Reads
from org_chaos.core.verdict import Inconclusive, Verdict
from org_chaos.engine.options import Options
from org_chaos.org.tangle import Tangled
from org_chaos.pipeline.settings import Settings
from org_chaos.spec.experiment import Experiment

if TYPE_CHECKING:
    from org_chaos.runner.pool import WorkerPool


class Session(ExitStack):
    """The pool opens on first use, since a model needs neither a copy of the project nor confinement."""

    def __init__(self, settings: Settings, folder: Path, exclude: tuple[str, ...], files: list[Tangled]) -> None:
        super().__init__()
        self._settings, self._project = settings, (folder, exclude, files)
        self.confinement: str | None = None

    @cached_property
    def pool(self) -> "WorkerPool":
        pool = self.enter_context(self._settings.pool(*self._project))
        self.confinement = pool.layout.confinement
        return pool

    def take_reads(self) -> Reads:
        """Since the last time."""
        if not self.confinement:
            return {}
        reads = dict(self.pool.reads)
        self.pool.reads.clear()
        return reads

    def verdict(self, experiment: Experiment, options: Options) -> Verdict:
        if experiment.model:
            from org_chaos.engine.design import explore_model

            return explore_model(experiment, options.name, options.on_trial, self._settings.cancel)
        try:
            if not experiment.writable and not experiment.network:
                self.pool.workers(1)  # It starts while we import the rest.
            from org_chaos.engine.engine import explore

            return explore(self.pool, experiment, options)
        except NoEvidence as error:
            return Inconclusive(str(error), system_only=isinstance(error, Unsupported))
