"""The files of a sweep's output folder: their names, and safe ways to write them."""

import os
import re
import sqlite3
import uuid
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

STORE = "store.db"
RESULTS = "results.parquet"
SPEC = "spec.used.toml"
PROVENANCE = "provenance.json"
DETAILS = "details.json"
REPORT = "report.html"
EXPORTS = "report"
MLFLOW_DATABASE = "mlflow.db"
MLFLOW_ARTIFACTS = "artifacts"
MODEL_COLUMNS = "columns.json"

OUTPUT_NAMES = (RESULTS, SPEC, PROVENANCE, DETAILS, REPORT)
"""The files that every run writes anew."""


def default_parent() -> Path:
    return Path(os.environ.get("LABELGAP_RESULTS") or "results")


def default_folder(sweep_name: str) -> Path:
    return default_parent() / re.sub(r"^\.|[^\w.-]", "_", sweep_name)


def folder_identity(folder: Path) -> str:
    """Tells this folder's runs from others' on a shared tracking server, wherever it moves."""
    path = folder / "identity"
    if not path.exists():
        with replacing(path) as draft:
            draft.write_text(str(uuid.uuid4()))
    return str(uuid.uuid5(uuid.NAMESPACE_OID, path.read_text().strip()))


def set_aside_if_damaged(database: Path) -> None:
    """Rename an SQLite file that is beyond repair, as after half a copy, to make it anew."""
    if not database.exists():
        return
    try:
        with closing(sqlite3.connect(database)) as connection:
            if connection.execute("PRAGMA quick_check").fetchall() == [("ok",)]:
                return
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
    kept = database.rename(database.with_name(f"{database.name}.damaged-{uuid.uuid4().hex[:6]}"))
    warnings.warn(f"{database} is damaged and is made anew. It is kept as {kept}.", stacklevel=1)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then takes the place of `path` in one step."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        yield draft
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
