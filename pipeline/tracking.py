"""Mirror a sweep's results in MLflow. This is the only module that imports it, in the driver."""

import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from labelgap.algorithms.metrics import METRICS
from labelgap.pipeline.fingerprints import digest
from labelgap.pipeline.folder import (
    MLFLOW_ARTIFACTS,
    MLFLOW_DATABASE,
    PROVENANCE,
    SPEC,
    replacing,
    set_aside_if_damaged,
)
from labelgap.pipeline.summary import Summary
from labelgap.pipeline.ui import MLFLOW_SETTINGS, database_uri, view_tag

os.environ.update(MLFLOW_SETTINGS)
# By default a server that is down is retried for minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunInfo

logging.getLogger("mlflow").setLevel(logging.WARNING)

# Runs keep a relative address for their files, so the folder still works after it is moved.
_PORTABLE = "mlflow-artifacts:/"
_FOLDER_TAG = "labelgap.folder"
_KEY_TAG = "labelgap.key"


class Tracker:
    """One experiment, in the folder's own database or at `tracking_uri`."""

    def __init__(self, folder: Path, name: str, tracking_uri: str | None) -> None:
        self._folder = folder
        self._embedded = tracking_uri is None
        uri = tracking_uri or _own_database(folder / MLFLOW_DATABASE)
        self._client = MlflowClient(uri)
        experiment = self._client.get_experiment_by_name(name)
        if experiment is None:
            location = None
            if self._embedded:
                location = _PORTABLE + digest(name)[:12]
            elif uri.startswith("sqlite:"):
                # No server says where files go, and MLflow would put them in the working folder.
                location = (folder.resolve() / MLFLOW_ARTIFACTS).as_uri()
            self.experiment_id = self._client.create_experiment(
                name, location, {"mlflow.experimentKind": "custom_model_development"}
            )
        else:
            self.experiment_id = experiment.experiment_id
            if experiment.lifecycle_stage == "deleted":
                self._client.restore_experiment(self.experiment_id)

    def save_view(self, metric: str) -> None:
        self._client.set_experiment_tag(self.experiment_id, *view_tag(metric))

    def mirror(
        self, summaries: Iterable[Summary], identity: str, on_each: Callable[[], None]
    ) -> None:
        """Make the runs of the folder with this `identity` those of the summaries, once each.

        A run is known by a digest of its contents, and counts only once it has ended. Runs that
        are out of date or half written go to MLflow's bin.
        """
        obsolete, logged = set(), {}
        for run in self._runs(identity):
            obsolete.add(run.info.run_id)
            if run.info.status != "RUNNING":
                logged[run.data.tags.get(_KEY_TAG)] = run.info.run_id
        for summary in summaries:
            tags = _tags(summary) | {_FOLDER_TAG: identity}
            key = digest([tags, summary.params, summary.mean, summary.spread])
            if key in logged:
                obsolete.remove(logged[key])
            else:
                self._log(summary, tags | {_KEY_TAG: key})
            on_each()
        for run_id in obsolete:
            self._client.delete_run(run_id)

    def _runs(self, identity: str) -> Iterator[Run]:
        token = None
        while True:
            page = self._client.search_runs(
                [self.experiment_id], f"tags.`{_FOLDER_TAG}` = '{identity}'", page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    def _log(self, summary: Summary, tags: dict[str, str]) -> None:
        name = f"{summary.method} · {summary.dataset} · {summary.missing * 100:g}%"
        if summary.stage == "validation":
            name += " · " + " ".join(f"{key}={value}" for key, value in summary.params.items())
        run = self._client.create_run(self.experiment_id, tags=tags, run_name=name[:250]).info
        values = dict(summary.mean)
        if summary.stage == "test":
            values |= {f"{metric}_std": value for metric, value in summary.spread.items()}
            self._attach_files(summary, run)
        now = int(time.time() * 1000)
        self._client.log_batch(
            run.run_id,
            metrics=[Metric(metric, value, now, 0) for metric, value in values.items()],
            params=[Param(key, str(value)) for key, value in _params(summary).items()],
        )
        self._client.set_terminated(run.run_id, "FAILED" if summary.errors else "FINISHED")

    def _attach_files(self, summary: Summary, run: RunInfo) -> None:
        def write_to(place: Path) -> None:
            place.mkdir(parents=True, exist_ok=True)
            (place / "seeds.json").write_text(_by_seed(summary), encoding="utf-8")
            for name in (SPEC, PROVENANCE):
                shutil.copyfile(self._folder / name, place / name)

        if self._embedded and run.artifact_uri.startswith(_PORTABLE):
            # MLflow's client can reach such an address only through a server.
            write_to(self._folder / MLFLOW_ARTIFACTS / run.artifact_uri.removeprefix(_PORTABLE))
        else:
            with tempfile.TemporaryDirectory() as scratch:
                write_to(Path(scratch))
                self._client.log_artifacts(run.run_id, scratch)


def _own_database(path: Path) -> str:
    set_aside_if_damaged(path)
    if not path.exists() or not path.stat().st_size:
        # MLflow builds a database in many steps, and cannot open one that stopped halfway.
        with tempfile.TemporaryDirectory() as scratch, replacing(path) as draft:
            MlflowClient(database_uri(Path(scratch, path.name)))
            shutil.copyfile(Path(scratch, path.name), draft)
    return database_uri(path)


def _params(summary: Summary) -> dict[str, Any]:
    own = {name: getattr(summary, name) for name in ("dataset", "method", "learner", "missing")}
    return own | {
        f"learner.{key}" if key in own else key: value for key, value in summary.params.items()
    }


def _tags(summary: Summary) -> dict[str, str]:
    tags = {name: str(getattr(summary, name)) for name in ("stage", "dataset", "method", "missing")}
    tags["fits"] = str(len(summary.fits))
    if summary.errors:
        tags["error"] = summary.errors[0]
    elif undefined := [name for name in METRICS if name not in summary.mean]:
        tags["undefined_metrics"] = ", ".join(undefined)
    if summary.stage == "test" and (chosen_at := summary.selected_at) is not None:
        tags["selected_at"] = str(chosen_at)
        tags["params_chosen_by"] = f"{summary.votes} of {len(summary.fits)} seeds"
        if chosen_at < summary.missing:
            tags["caveat"] = "The choice of parameters saw cells that this rate hides."
    return tags


def _by_seed(summary: Summary) -> str:
    columns = ["split_seed", "mask_seed", "params", "status", "error", *summary.mean]
    return (
        summary.fits[columns]
        .assign(params=summary.fits["params"].map(json.loads))
        .to_json(orient="records", indent=2)
    )
