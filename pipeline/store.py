"""A sweep's output folder. Its store holds every finished fit; the other files are views of it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.folder import OUTPUT_NAMES, STORE, set_aside_if_damaged
from labelgap.pipeline.jobs import Outcome

FORMAT_VERSION = 1


class Store:
    """Outcomes by job key and grid point, in SQLite, whose transactions survive any crash."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def save(self, key: str, outcomes: Iterable[tuple[str, Outcome]]) -> None:
        rows = [(key, point, json.dumps(vars(fit) | {"model": None})) for point, fit in outcomes]
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO fits VALUES (?, ?, ?)", rows)

    def save_model(self, key: str, model: bytes | None) -> None:
        """None notes that the model cannot be kept, so that it is not fitted again for that."""
        with self._connection:
            self._connection.execute("INSERT OR REPLACE INTO models VALUES (?, ?)", [key, model])

    def has_model(self, key: str) -> bool:
        return any(self._connection.execute("SELECT 1 FROM models WHERE key = ?", [key]))

    def model(self, key: str) -> bytes | None:
        rows = self._connection.execute("SELECT model FROM models WHERE key = ?", [key])
        return next((model for (model,) in rows), None)

    def outcomes(self, key: str) -> dict[str, Outcome]:
        rows = self._connection.execute("SELECT params, outcome FROM fits WHERE key = ?", [key])
        return {point: Outcome(**json.loads(outcome)) for point, outcome in rows}


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """Create or open the folder's store, and keep other sweeps out meanwhile."""
    if not (folder / ".lock").exists() and not (folder / STORE).exists():
        for name in OUTPUT_NAMES:
            if (folder / name).exists():
                raise InputError(
                    f"{folder} has no {STORE}, so its {name} is not this sweep's and would be "
                    "overwritten. Choose another folder with --out."
                )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock", timeout=0):
            set_aside_if_damaged(folder / STORE)
            with closing(sqlite3.connect(folder / STORE)) as connection:
                _prepare(connection, folder)
                yield Store(connection)
    except Timeout as error:
        raise InputError(f"Another sweep is running in {folder}.") from error
    except sqlite3.Error as error:
        raise InputError(f"{folder / STORE}: {error}.") from error


def require_known_version(version: int, folder: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {version}, but this labelgap reads up to "
            f"{FORMAT_VERSION}. Upgrade labelgap."
        )


def _prepare(connection: sqlite3.Connection, folder: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    require_known_version(version, folder)
    if version == 0:
        connection.executescript(f"""
            BEGIN;
            CREATE TABLE fits (key TEXT, params TEXT, outcome TEXT, PRIMARY KEY (key, params));
            CREATE TABLE models (key TEXT PRIMARY KEY, model BLOB);
            PRAGMA user_version = {FORMAT_VERSION};
            COMMIT;
        """)
