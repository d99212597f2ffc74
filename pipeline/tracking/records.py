"""What a sweep shows in MLflow: a record for each run. `client` sends them."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from labelgap.algorithms.metrics import METRICS
from labelgap.pipeline.folder import PROVENANCE, REPORT, SPEC
from labelgap.pipeline.jobs import Job
from labelgap.pipeline.plan import Plan
from labelgap.pipeline.report.writing import report_digest, report_files
from labelgap.pipeline.results import Results
from labelgap.pipeline.store import Store
from labelgap.pipeline.summary import Summary, summarise
from labelgap.pipeline.wording import percent

LINEAR = {
    *("WSML", "LSML", "LLSF", "Maxide", "MLRGL", "RankSVM", "LEAD", "BinaryRelevance"),
    *("ClassifierChains", "CalibratedLabelRanking", "LabelPowerset", "RAkEL"),
}
"""Learners whose models hold no training row, unless they are given a kernel or an estimator."""

_MODEL_TAG = "labelgap.model"
_WITHHELD = 'It may contain training rows. Set log_models = "all" to send it.'


class Source(NamedTuple):
    """A dataset, as a run refers to it."""

    name: str
    sha256: str
    rows: int
    features: int
    labels: int


class KeptModel(NamedTuple):
    contents: bytes
    n_inputs: int
    columns: list[int] | None = None
    """The inputs that the model takes, if not all of them."""


@dataclass(frozen=True)
class Record:
    name: str
    tags: dict[str, str]
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    source: Source | None = None
    # These two are read only for a run that is not yet logged.
    files: Callable[[], Mapping[str, bytes]] | None = None
    model: Callable[[], KeptModel | None] | None = None


def records(
    plan: Plan, results: Results, store: Store, folder: Path, *, leave_machine: bool
) -> Iterator[Record]:
    """Yield the test runs after the grid, so that MLflow's newest-first list opens on them."""
    fits = results.table.to_pandas()
    if plan.spec.log_grid:
        yield from map(_record, summarise(fits, "validation"))
    with_model = {
        (job.trial.dataset, job.trial.missing, job.method.name): job
        for job, _ in results.tests
        if job.keeps_model
    }
    is_guarded = leave_machine and plan.spec.log_models != "all"
    for summary in summarise(fits, "test"):
        record = _test_record(plan, summary, folder)
        job = with_model.get((summary.dataset, summary.missing, summary.method))
        if job and is_guarded and not _holds_only_weights(job):
            record.tags["model_withheld"] = _WITHHELD
        elif job:
            record.tags.update({"model_params": job.points[0], _MODEL_TAG: plan.model_key(job)})
            record = replace(record, model=partial(_kept_model, plan, store, job))
        yield record


def report_record(folder: Path) -> Record:
    def files() -> dict[str, bytes]:
        paths = report_files(folder)
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    return Record(REPORT, {"stage": "report", "digest": report_digest(folder)}, files=files)


def _record(summary: Summary) -> Record:
    name = f"{summary.method} · {summary.dataset} · {percent(summary.missing)}"
    if summary.stage == "validation":
        name += " · " + " ".join(f"{key}={value}" for key, value in summary.params.items())
    own = {key: getattr(summary, key) for key in ("dataset", "method", "learner", "missing")}
    params = {f"learner.{k}" if k in own else k: value for k, value in summary.params.items()}
    tags = {key: str(getattr(summary, key)) for key in ("stage", "dataset", "method", "missing")}
    tags["fits"] = str(len(summary.fits))
    if summary.errors:
        tags["error"] = summary.errors[0]
    elif undefined := [metric for metric in METRICS if metric not in summary.mean]:
        tags["undefined_metrics"] = ", ".join(undefined)
    return Record(name, tags, own | params, summary.mean)


def _test_record(plan: Plan, summary: Summary, folder: Path) -> Record:
    def files() -> dict[str, bytes]:
        inputs = {name: (folder / name).read_bytes() for name in (SPEC, PROVENANCE)}
        return inputs | {"seeds.json": _by_seed(summary).encode()}

    record, name = _record(summary), summary.dataset
    if (chosen_at := summary.selected_at) is not None:
        record.tags["selected_at"] = str(chosen_at)
        record.tags["params_chosen_by"] = f"{summary.votes} of {len(summary.fits)} seeds"
        if chosen_at < summary.missing:
            record.tags["caveat"] = "The choice of parameters saw cells that this rate hides."
    spreads = {f"{metric}_std": value for metric, value in summary.spread.items()}
    data = plan.datasets[name]
    source = Source(name, plan.data_digests[name], len(data.Y), data.X.shape[1], data.Y.shape[1])
    return replace(record, metrics=record.metrics | spreads, source=source, files=files)


def _kept_model(plan: Plan, store: Store, job: Job) -> KeptModel | None:
    """Let a model take its dataset's X, which also codes the categories of the test rows."""
    if not (contents := store.model(plan.model_key(job))):
        return None
    offered, needed = (
        plan.datasets[job.trial.dataset].feature_names,
        plan.fitted_features(job.trial),
    )
    places = {name: index for index, name in enumerate(offered)}
    if needed == offered or not places.keys() >= set(needed):
        return KeptModel(contents, len(needed))
    return KeptModel(contents, len(offered), [places[name] for name in needed])


def _holds_only_weights(job: Job) -> bool:
    learner, params = job.method.classes[job.method.learner], json.loads(job.points[0])
    is_plain = "estimator" not in params and params.get("kernel", "linear") == "linear"
    return is_plain and learner.__module__.startswith("labelgap.") and learner.__name__ in LINEAR


def _by_seed(summary: Summary) -> str:
    columns = ["split_seed", "mask_seed", "params", "status", "error", *summary.mean]
    return (
        summary.fits[columns]
        .assign(params=summary.fits["params"].map(json.loads))
        .to_json(orient="records", indent=2)
    )
