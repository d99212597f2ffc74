"""Mirror a sweep's results in MLflow, each run once."""

import json
import logging
import os
import sqlite3
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from sqlalchemy import Engine, event

from labelgap.pipeline.fingerprints import digest
from labelgap.pipeline.folder import (
    MLFLOW_ARTIFACTS,
    MLFLOW_DATABASE,
    MODEL_COLUMNS,
    folder_identity,
    replacing,
    set_aside_if_damaged,
)
from labelgap.pipeline.tracking.records import Record, Source
from labelgap.pipeline.tracking.ui import MLFLOW_SETTINGS, database_uri

os.environ.update(MLFLOW_SETTINGS)
# By default a server that is down is retried for minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")

from mlflow import MlflowClient, pyfunc
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunInfo
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec

logging.getLogger("mlflow").setLevel(logging.WARNING)
# For every model, it would warn that an environment made by uv has no pip.
logging.getLogger("mlflow.utils.environment").setLevel(logging.ERROR)

# Runs keep a relative address for their files, so the folder still works after it is moved.
_PORTABLE = "mlflow-artifacts:/"
_FOLDER_TAG = "labelgap.folder"
_KEY_TAG = "labelgap.key"
_MODEL_NEEDS = ("numpy", "scipy", "scikit-learn", "skops")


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

        self._identity = folder_identity(folder)
        runs = list(self._runs())
        self._obsolete = {run.info.run_id for run in runs}
        self._logged = {
            run.data.tags.get(_KEY_TAG): run.info.run_id
            for run in runs
            if run.info.status != "RUNNING"
        }

    def set_tags(self, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            self._client.set_experiment_tag(self.experiment_id, key, value)

    def keep(self, record: Record) -> None:
        """Log a run, unless one with the same contents is there and has ended."""
        key = digest([record.tags, record.params, record.metrics, record.source])
        if key in self._logged:
            self._obsolete.remove(self._logged[key])
        else:
            self._log(record, {_FOLDER_TAG: self._identity, _KEY_TAG: key})

    def discard_the_rest(self) -> None:
        """Move this folder's other runs, which are out of date or half written, to MLflow's bin."""
        for run_id in self._obsolete:
            self._client.delete_run(run_id)

    def _runs(self) -> Iterator[Run]:
        ours, token = f"tags.`{_FOLDER_TAG}` = '{self._identity}'", None
        while True:
            page = self._client.search_runs([self.experiment_id], ours, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _log(self, record: Record, marks: dict[str, str]) -> None:
        client, tags = self._client, record.tags | marks
        run = client.create_run(self.experiment_id, tags=tags, run_name=record.name[:250]).info
        if record.files:
            with self._artifacts(run) as place:
                _write_files(record, place)
        if record.source:
            client.log_inputs(run.run_id, [_dataset_input(record.source)])
        now = int(time.time() * 1000)
        client.log_batch(
            run.run_id,
            metrics=[Metric(metric, value, now, 0) for metric, value in record.metrics.items()],
            params=[Param(key, str(value)) for key, value in record.params.items()],
        )
        client.set_terminated(run.run_id, "FAILED" if "error" in tags else "FINISHED")

    @contextmanager
    def _artifacts(self, run: RunInfo) -> Iterator[Path]:
        if self._embedded and run.artifact_uri.startswith(_PORTABLE):
            # MLflow's client can reach such an address only through a server.
            yield self._folder / MLFLOW_ARTIFACTS / run.artifact_uri.removeprefix(_PORTABLE)
        else:
            with tempfile.TemporaryDirectory() as scratch:
                yield Path(scratch)
                self._client.log_artifacts(run.run_id, scratch)


def _write_files(record: Record, place: Path) -> None:
    for name, contents in (record.files() if record.files else {}).items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_bytes(contents)
    if record.source and record.model and (model := record.model()):
        features = TensorSpec(np.dtype("float64"), (-1, model.n_inputs))
        labels = TensorSpec(np.dtype("int64"), (-1, record.source.labels))
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
            # An example would put a row of the user's data on the tracking server.
            warnings.filterwarnings("ignore", ".*An input example was not provided")
            Path(scratch, "model.labelgap").write_bytes(model.contents)
            pyfunc.save_model(
                place / "model",
                loader_module="labelgap.pipeline.mlflow_loader",
                data_path=Path(scratch, "model.labelgap"),
                signature=ModelSignature(Schema([features]), Schema([labels])),
                # Not labelgap itself: an index could hold anyone's package under that name.
                pip_requirements=[f"{name}=={version(name)}" for name in _MODEL_NEEDS],
            )
        if model.columns:
            (place / "model" / "data" / MODEL_COLUMNS).write_text(json.dumps(model.columns))


def _dataset_input(source: Source) -> DatasetInput:
    # MLflow has room for 36 characters of a digest, so the profile holds all of it.
    origin, profile = json.dumps({"tags": {}}), json.dumps(source._asdict())
    return DatasetInput(Dataset(source.name, source.sha256[:32], "code", origin, None, profile))


def _own_database(path: Path) -> str:
    set_aside_if_damaged(path)
    if not path.exists() or not path.stat().st_size:
        with replacing(path) as draft:
            draft.write_bytes(_empty_database())
        _skip_syncing(path)
    return database_uri(path)


@cache
def _empty_database() -> bytes:
    # MLflow builds a database in many steps, and cannot open one that stopped halfway.
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, MLFLOW_DATABASE)
        _skip_syncing(path)
        MlflowClient(database_uri(path))
        return path.read_bytes()


def _skip_syncing(path: Path) -> None:
    """Spare six waits for the disk a run. A new database holds nothing that the store lacks."""
    file = str(path.resolve())

    def on_connect(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            _, _, opened = connection.execute("PRAGMA database_list").fetchone()
            if opened == file:
                connection.execute("PRAGMA synchronous = OFF")

    event.listen(Engine, "connect", on_connect)
