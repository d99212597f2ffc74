"""A plan read against the store: the choices made, the work left, and the table of results."""

from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa

from labelgap.algorithms.metrics import METRICS
from labelgap.pipeline.evaluate import RECOVERY_METRICS
from labelgap.pipeline.jobs import Job, Outcome
from labelgap.pipeline.plan import Plan
from labelgap.pipeline.selection import choose
from labelgap.pipeline.store import FORMAT_VERSION, Store

METRIC_COLUMNS = (*METRICS, *RECOVERY_METRICS)
SCHEMA = pa.schema(
    {
        "dataset": pa.string(),
        "method": pa.string(),
        "learner": pa.string(),
        "params": pa.string(),
        "missing": pa.float64(),
        "split_seed": pa.int64(),
        "mask_seed": pa.int64(),
        "stage": pa.string(),
        "fold": pa.int64(),
        "selected_at": pa.float64(),
        "status": pa.string(),
        "error": pa.string(),
        "warning": pa.string(),
        "fit_seconds": pa.float64(),
    }
    | dict.fromkeys(METRIC_COLUMNS, pa.float64()),
    metadata={"labelgap.format_version": str(FORMAT_VERSION)},
)


def unfinished(plan: Plan, store: Store, jobs: Iterable[Job]) -> list[Job]:
    """Cut the jobs down to the points that have not run or have failed."""
    left = []
    for job in jobs:
        done = {point for point, fit in store.outcomes(plan.key(job)).items() if not fit.error}
        if points := [point for point in job.points if point not in done]:
            left.append(job._replace(points=points))
    return left


def refit_jobs(plan: Plan, store: Store) -> list[Job]:
    """Return the test fits whose parameters are settled."""
    return [job for job, _ in _choices(plan, store) if job.points]


def results_table(plan: Plan, store: Store) -> pa.Table:
    """Return a row for each of the plan's fits that has run, in the plan's order."""
    batches = [_rows(plan, job, store.outcomes(plan.key(job))) for job in plan.validation_jobs()]
    for job, obstacle in _choices(plan, store):
        if obstacle:
            batches.append(
                _rows(plan, job._replace(points=["{}"]), {"{}": Outcome(error=obstacle)})
            )
        else:
            batches.append(_rows(plan, job, store.outcomes(plan.key(job))))
    return pa.Table.from_batches(batches, SCHEMA).combine_chunks()


def _choices(plan: Plan, store: Store) -> Iterator[tuple[Job, str | None]]:
    """Yield each test job whose validation is complete: with its point, or with why it has none."""
    for trial in plan.trials():
        for name, points in plan.grids.items():
            job = Job(plan.protocol, trial, plan.methods[name], None, points)
            if len(points) == 1:
                yield job, None
                continue
            choosing = job._replace(trial=plan.choosing_trial(trial))
            folds = [
                store.outcomes(plan.key(choosing._replace(fold=fold)))
                for fold in range(plan.spec.folds)
            ]
            if all(point in fold for fold in folds for point in points):
                try:
                    yield job._replace(points=[choose(points, folds, plan.spec.select_by)]), None
                except LookupError as obstacle:
                    yield job._replace(points=[]), str(obstacle)


def _rows(plan: Plan, job: Job, outcomes: Mapping[str, Outcome]) -> pa.RecordBatch:
    was_chosen = job.fold is None and len(plan.grids[job.method.name]) > 1
    common = job.trial._asdict() | {
        "method": job.method.name,
        "learner": job.method.learner,
        "stage": "test" if job.fold is None else "validation",
        "fold": job.fold,
        "selected_at": plan.choosing_trial(job.trial).missing if was_chosen else None,
    }
    rows = [
        common
        | vars(fit)
        | fit.metrics
        | {"params": point, "status": "failed" if fit.error else "ok"}
        for point in job.points
        if (fit := outcomes.get(point))
    ]
    return pa.RecordBatch.from_pylist(rows, SCHEMA)
