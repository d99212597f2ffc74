"""How `mlflow.pyfunc` opens a sweep's model. Stored models name this module, so it cannot move."""

from pathlib import Path

import numpy as np
from scipy import sparse

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.pipeline.model_file import Model, foreign_types, load_model


class _Served:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, model_input: Matrix) -> Array:
        X = model_input.tocsr() if sparse.issparse(model_input) else np.asarray(model_input)
        return np.asarray(self._model.predict(X), dtype=np.int64)

    def get_raw_model(self) -> Model:
        return self._model


def _load_pyfunc(path: str) -> _Served:
    # An MLflow model chooses its own loader, so whoever loads one has already trusted it.
    content = Path(path).read_bytes()
    return _Served(load_model(content, foreign_types(content), source=path))
