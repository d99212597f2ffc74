"""One sweep from plan to results: validate, choose, refit, save, report and log."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from labelgap.pipeline.folder import REPORT
from labelgap.pipeline.outputs import write_outputs
from labelgap.pipeline.plan import Plan
from labelgap.pipeline.publishing import Publication
from labelgap.pipeline.ray_backend.tasks import Cluster, RayBackend
from labelgap.pipeline.results import phases, read_results
from labelgap.pipeline.store import Store, open_store
from labelgap.pipeline.terminal import progress

# A running or killed sweep can be reported on, at the cost of at most 2% of the driver's time.
_SECONDS_BETWEEN_OUTPUTS = 10
_PAUSE_PER_SECOND_OF_WRITING = 50


class Finished(NamedTuple):
    results: pd.DataFrame
    n_computed: int
    """How many fits this run made. The others were in the store."""
    has_report: bool
    links: dict[str, str] | None
    problems: list[str]


def run_sweep(plan: Plan, folder: Path, cluster: Cluster, tracking_uri: str | None) -> Finished:
    """Compute what the folder's store lacks, then bring its other files and MLflow up to date."""
    with open_store(folder) as store, closing(RayBackend(plan.datasets, cluster)) as backend:
        n_computed = 0
        try:
            for n_fits in _compute(plan, store, folder, backend):
                n_computed += n_fits
        except BaseException:
            backend.close()
            if n_computed:  # A run that did nothing leaves the last one's results as they are.
                write_outputs(plan, read_results(plan, store), folder)
            raise
        backend.end_fits()

        results = read_results(plan, store)
        write_outputs(plan, results, folder)
        shown = Publication(folder, backend.map)
        has_report = shown.finish(plan, results, store, tracking_uri)
    return Finished(results.table.to_pandas(), n_computed, has_report, shown.links, shown.problems)


def _compute(plan: Plan, store: Store, folder: Path, backend: RayBackend) -> Iterator[int]:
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
                    write_outputs(plan, read_results(plan, store), folder)
                    pause = _PAUSE_PER_SECOND_OF_WRITING * (time.monotonic() - start)
                    write_at = start + max(pause, _SECONDS_BETWEEN_OUTPUTS)
