"""One sweep from plan to results: validate, choose, refit, save and log."""

import json
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow.parquet as pq

from labelgap.pipeline.folder import PROVENANCE, RESULTS, SPEC, folder_identity, replacing
from labelgap.pipeline.plan import Plan
from labelgap.pipeline.ray_backend.tasks import Cluster, RayBackend
from labelgap.pipeline.results import phases, results_table
from labelgap.pipeline.store import FORMAT_VERSION, open_store
from labelgap.pipeline.summary import summarise

ShowProgress: TypeAlias = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
"""Takes a phase's title and its number of steps, and gives a function that advances it."""

_LIBRARIES = ("labelgap", "numpy", "scipy", "scikit-learn", "pandas", "pyarrow", "ray", "mlflow")


@dataclass(frozen=True)
class Finished:
    results: pd.DataFrame
    n_computed: int
    """How many fits this run made. The others were in the store."""
    experiment_id: str | None
    tracking_error: str | None


def run_sweep(
    plan: Plan,
    folder: Path,
    progress: ShowProgress,
    cluster: Cluster,
    tracking_uri: str | None = None,
) -> Finished:
    """Compute what the folder's store lacks, then bring its other files and MLflow up to date."""
    with open_store(folder) as store:
        _record_inputs(plan, folder)
        n_computed = 0
        try:
            with closing(RayBackend(plan.datasets, cluster)) as backend:
                for title, jobs in phases(plan, store):
                    if n_fits := sum(len(job.points) for job in jobs):
                        backend.connect()
                        with progress(title, n_fits) as advance:
                            for job, outcomes in backend.run(jobs):
                                store.save(plan.key(job), zip(job.points, outcomes, strict=True))
                                advance(len(outcomes))
                        n_computed += n_fits
        finally:
            table = results_table(plan, store)
            with replacing(folder / RESULTS) as draft:
                pq.write_table(table, draft)

        results = table.to_pandas()
        try:
            experiment_id = _track(plan, results, folder, tracking_uri, progress)
        except Exception as error:  # Whatever MLflow raises, the results are safe.
            return Finished(results, n_computed, None, f"{type(error).__name__}: {error}")
        return Finished(results, n_computed, experiment_id, None)


def _track(
    plan: Plan,
    results: pd.DataFrame,
    folder: Path,
    tracking_uri: str | None,
    progress: ShowProgress,
) -> str:
    # Test runs come last, so that MLflow's newest-first list opens on them.
    stages = ("validation", "test") if plan.spec.log_grid else ("test",)
    summaries = [summary for stage in stages for summary in summarise(results, stage)]
    with progress("Logging to MLflow", len(summaries)) as advance:
        from labelgap.pipeline.tracking import Tracker  # Takes seconds to import.

        tracker = Tracker(folder, plan.spec.name, tracking_uri)
        tracker.save_view(plan.spec.select_by)
        tracker.mirror(summaries, folder_identity(folder), lambda: advance(1))
    return tracker.experiment_id


def _record_inputs(plan: Plan, folder: Path) -> None:
    provenance = {
        "format_version": FORMAT_VERSION,
        "spec": plan.spec.model_dump(exclude_none=True),
        "datasets": {
            name: {
                "sha256": plan.data_digests[name],
                "rows": data.X.shape[0],
                "features": data.X.shape[1],
                "labels": data.Y.shape[1],
            }
            for name, data in plan.datasets.items()
        },
        "code_sha256": plan.code_digests,
        "versions": {"python": platform.python_version()}
        | {library: version(library) for library in _LIBRARIES},
    }
    for name, text in ((SPEC, plan.file.text), (PROVENANCE, json.dumps(provenance, indent=2))):
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")
