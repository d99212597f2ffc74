"""How `mlflow.pyfunc` opens a sweep's model. Stored models name this module, so it cannot move."""

import json
from pathlib import Path

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.folder import MODEL_COLUMNS
from labelgap.pipeline.model_file import Model, foreign_types, load_model


class _Served:
    def __init__(self, model: Model, columns: list[int] | None) -> None:
        self._model, self._columns = model, columns

    def predict(self, model_input: Matrix) -> Array:
        X = model_input.tocsr() if sparse.issparse(model_input) else np.asarray(model_input)
        if self._columns:
            X = X[:, self._columns]
        return np.asarray(self._model.predict(X), dtype=np.int64)

    def get_raw_model(self) -> Model:
        return self._model


def _load_pyfunc(path: str) -> _Served:
    # An MLflow model chooses its own loader, so whoever loads one has already trusted it.
    content, listed = Path(path).read_bytes(), Path(path).with_name(MODEL_COLUMNS)
    columns = json.loads(listed.read_text()) if listed.exists() else None
    return _Served(load_model(content, foreign_types(content), source=path), columns)
