"""A plan read against the store: the choices made, the work left, and the table of results."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa

from labelgap.algorithms.metrics import METRICS
from labelgap.pipeline.evaluate import RECOVERY_METRICS
from labelgap.pipeline.jobs import Job, Outcome, Trial
from labelgap.pipeline.plan import Plan
from labelgap.pipeline.selection import choose, survivors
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
        "host": pa.string(),
        "fit_seconds": pa.float64(),
        "score_seconds": pa.float64(),
    }
    | dict.fromkeys(METRIC_COLUMNS, pa.float64()),
    metadata={"labelgap.format_version": str(FORMAT_VERSION)},
)


class Results(NamedTuple):
    table: pa.Table
    """A row for each fit."""
    tests: list[tuple[Job, Outcome]]
    """The test fits that succeeded, with the details that the table has no room for."""


def phases(plan: Plan, store: Store) -> Iterator[tuple[str, list[Job]]]:
    """Yield a title and the jobs left to do, for each phase. Ask for one only after the last.

    Jobs are cut down to the points that have not run or have failed.
    """
    halved = [name for name in plan.validated if plan.methods[name].halving > 1]
    for turn in range(plan.spec.folds if halved else 1):
        jobs = (
            _unfinished(job, outcomes)
            for trial in plan.choosing_trials()
            for name in (halved if turn else plan.validated)
            for job, outcomes in _folds(plan, store, trial, name)
            if name not in halved or job.fold == turn
        )
        yield f"Validating fold {turn + 1}" if turn else "Validating", [j for j in jobs if j.points]
    # Twins that make the same choice share one fit.
    refits = {
        (plan.key(job), *job.points): job
        for job, obstacle in _choices(plan, store)
        if not obstacle and _needs_refit(plan, store, job)
    }
    yield "Testing", list(refits.values())


def read_results(plan: Plan, store: Store) -> Results:
    """Return the plan's fits that have run, in the plan's order."""
    tests = list(_tested(plan, store))
    batches = [
        _rows(plan, job, outcomes)
        for trial in plan.choosing_trials()
        for name in plan.validated
        for job, outcomes in _folds(plan, store, trial, name)
    ]
    batches += [_rows(plan, job, {job.points[0]: outcome}) for job, outcome in tests]
    table = pa.Table.from_batches(batches, SCHEMA).combine_chunks()
    return Results(table, [(job, outcome) for job, outcome in tests if not outcome.error])


def _tested(plan: Plan, store: Store) -> Iterator[tuple[Job, Outcome]]:
    """Yield the test jobs that have run, or that have no point to run."""
    for job, obstacle in _choices(plan, store):
        if obstacle:
            yield job, Outcome(error=obstacle)
        elif outcome := store.outcomes(plan.key(job)).get(job.points[0]):
            yield job, outcome


def _unfinished(job: Job, outcomes: Mapping[str, Outcome]) -> Job:
    return job._replace(points=[p for p in job.points if p not in outcomes or outcomes[p].error])


def _needs_refit(plan: Plan, store: Store, job: Job) -> bool:
    if _unfinished(job, store.outcomes(plan.key(job))).points:
        return True
    return job.keeps_model and not store.has_model(plan.model_key(job))


def _has_run(job: Job, outcomes: Mapping[str, Outcome]) -> bool:
    return all(point in outcomes for point in job.points)


def _folds(
    plan: Plan, store: Store, trial: Trial, name: str
) -> Iterator[tuple[Job, dict[str, Outcome]]]:
    """Yield each fold's job and outcomes. Under halving, a fold waits for the one before it."""
    method, points, seen = plan.methods[name], plan.grids[name], []
    for fold in range(plan.spec.folds if len(points) > 1 else 0):
        job = Job(plan.protocol, trial, method, fold, points)
        outcomes = store.outcomes(plan.key(job))
        yield job, outcomes
        if method.halving > 1:
            if not _has_run(job, outcomes):
                return
            seen.append(outcomes)
            points = survivors(points, seen, plan.spec.select_by, method.halving)


def _choices(plan: Plan, store: Store) -> Iterator[tuple[Job, str | None]]:
    """Yield each test job whose validation is complete: with its point, or with why it has none."""
    for trial in plan.trials():
        for name, points in plan.grids.items():
            job = plan.test_job(trial, name, points)
            folds = list(_folds(plan, store, plan.choosing_trial(trial, name), name))
            if not folds:
                yield job, None
            elif all(_has_run(*fold) for fold in folds):
                finalists, outcomes = folds[-1][0].points, [outcomes for _, outcomes in folds]
                try:
                    best = choose(finalists, outcomes, plan.spec.select_by)
                except LookupError as obstacle:
                    yield job._replace(points=["{}"]), str(obstacle)
                else:
                    yield job._replace(points=[best]), None


def _rows(plan: Plan, job: Job, outcomes: Mapping[str, Outcome]) -> pa.RecordBatch:
    was_chosen = job.fold is None and len(plan.grids[job.method.name]) > 1
    chosen_in = plan.choosing_trial(job.trial, job.method.name)
    common = job.trial._asdict() | {
        "method": job.method.name,
        "learner": job.method.learner,
        "stage": "test" if job.fold is None else "validation",
        "fold": job.fold,
        "selected_at": chosen_in.missing if was_chosen else None,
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
