"""One sweep from plan to results: validate, choose, refit, save, report and log."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from labelgap.pipeline import views
from labelgap.pipeline.folder import REPORT, folder_identity
from labelgap.pipeline.outputs import write_outputs
from labelgap.pipeline.plan import Plan
from labelgap.pipeline.ray_backend.tasks import Cluster, RayBackend
from labelgap.pipeline.records import Record, records, report_record
from labelgap.pipeline.report.writing import update_report
from labelgap.pipeline.results import phases
from labelgap.pipeline.store import Store, open_store

ShowProgress: TypeAlias = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
"""Takes a phase's title and its number of steps, and gives a function that advances it."""

# A running or killed sweep can be reported on, at the cost of at most 2% of the driver's time.
_SECONDS_BETWEEN_OUTPUTS = 10
_PAUSE_PER_SECOND_OF_WRITING = 50


@dataclass
class Finished:
    results: pd.DataFrame
    n_computed: int
    """How many fits this run made. The others were in the store."""
    has_report: bool = False
    links: dict[str, str] | None = None
    """Views on an MLflow server, by their titles. None if logging failed."""
    problems: list[str] = field(default_factory=list)


def run_sweep(
    plan: Plan,
    folder: Path,
    progress: ShowProgress,
    cluster: Cluster,
    tracking_uri: str | None = None,
) -> Finished:
    """Compute what the folder's store lacks, then bring its other files and MLflow up to date."""
    with open_store(folder) as store:
        n_computed = 0
        try:
            with closing(RayBackend(plan.datasets, cluster)) as backend:
                for n_fits in _compute(plan, store, folder, backend, progress):
                    n_computed += n_fits
        except BaseException:
            if n_computed:  # A run that did nothing leaves the last one's results as they are.
                write_outputs(plan, store, folder)
            raise

        finished = Finished(write_outputs(plan, store, folder).to_pandas(), n_computed)
        runs = list(records(plan, finished.results, store, folder))
        # Whatever these two raise, the results are safe.
        try:
            with progress("Writing the report", 1) as advance:
                update_report(folder)
                advance(1)
            finished.has_report = True
            runs.append(report_record(folder))
        except Exception as error:
            finished.problems.append(f"Writing the report failed. {error!r}")
        try:
            finished.links = _track(plan, runs, folder, tracking_uri, progress)
        except Exception as error:
            finished.problems.append(f"Logging to MLflow failed; run again to catch up. {error!r}")
        return finished


def _compute(
    plan: Plan, store: Store, folder: Path, backend: RayBackend, progress: ShowProgress
) -> Iterator[int]:
    """Run the jobs that are left, and yield the size of each batch once it is saved."""
    write_at = 0.0
    for title, jobs in phases(plan, store):
        if not (n_fits := sum(len(job.points) for job in jobs)):
            continue
        backend.connect()
        with progress(title, n_fits) as advance:
            for job, outcomes in backend.run(jobs):
                store.save(plan.key(job), zip(job.points, outcomes, strict=True))
                if job.keeps_model and not outcomes[0].error:
                    store.save_model(plan.model_key(job), outcomes[0].model)
                advance(len(outcomes))
                yield len(outcomes)
                if (start := time.monotonic()) > write_at:
                    if not write_at:  # It describes the results that are now replaced.
                        (folder / REPORT).unlink(missing_ok=True)
                    write_outputs(plan, store, folder)
                    pause = _PAUSE_PER_SECOND_OF_WRITING * (time.monotonic() - start)
                    write_at = start + max(pause, _SECONDS_BETWEEN_OUTPUTS)


def _track(
    plan: Plan, runs: list[Record], folder: Path, tracking_uri: str | None, progress: ShowProgress
) -> dict[str, str]:
    spec = plan.spec
    axes = {name: plan.axes(name) for name in plan.validated if spec.log_grid and plan.axes(name)}
    first = next(plan.trials())
    grid_rate = next(plan.choosing_trials()).missing
    tags = views.view_tags(spec.select_by, first.dataset, first.missing, grid_rate, axes)
    with progress("Logging to MLflow", len(runs)) as advance:
        from labelgap.pipeline.tracking import Tracker  # Takes seconds to import.

        tracker = Tracker(folder, spec.name, tracking_uri)
        tracker.set_tags(tags)
        tracker.mirror(runs, folder_identity(folder), lambda: advance(1))
    if tracking_uri and tracking_uri.startswith("http"):
        return views.links(tracking_uri, tracker.experiment_id, tags)
    return {}
