"""The names of the files in a sweep's output folder."""

import re
from pathlib import Path

STORE = "store.db"
RESULTS = "results.parquet"
SPEC = "spec.used.toml"
PROVENANCE = "provenance.json"
MLFLOW_DATABASE = "mlflow.db"
MLFLOW_ARTIFACTS = "artifacts"

OUTPUT_NAMES = (RESULTS, SPEC, PROVENANCE)
"""The files that every run writes anew."""

DEFAULT_PARENT = Path("results")


def default_folder(sweep_name: str) -> Path:
    return DEFAULT_PARENT / re.sub(r"^\.|[^\w.-]", "_", sweep_name)
