"""The benchmark datasets that are known by name, and their downloads."""

import hashlib
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import platformdirs

from labelgap.pipeline.errors import InputError


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    sha256: str
    size: int


@dataclass(frozen=True)
class Entry:
    """A registered dataset. `features` counts a nominal attribute once, however it is coded."""

    name: str
    rows: int
    features: int
    labels: int
    credit: str
    licence: str
    files: Sequence[RemoteFile]
    label_columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    positive_above_zero: Sequence[str] = ()

    @property
    def folder(self) -> Path:
        return data_home() / self.name

    def is_downloaded(self) -> bool:
        """Tell whether every file is in place. Their checksums are compared on loading."""
        return all(os.access(self.folder / file.name, os.R_OK) for file in self.files)

    def fetch(self) -> list[Path]:
        """Return the paths of the verified files, after downloading those that are absent."""
        paths = [self.folder / file.name for file in self.files]
        for file, path in zip(self.files, paths, strict=True):
            if os.path.lexists(path):
                _verify(file, path)
            else:
                _download(file, path)
        return paths


def data_home() -> Path:
    """Return the folder of downloads: LABELGAP_DATA, or else one in the user's cache."""
    chosen = os.environ.get("LABELGAP_DATA")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("labelgap")


def registered_datasets() -> dict[str, Entry]:
    """Return the registered datasets by name."""
    return dict(_read_registry())


@cache
def _read_registry() -> dict[str, Entry]:
    text = (resources.files("labelgap.data") / "datasets.toml").read_text(encoding="utf-8")
    return {
        name: Entry(name, **fields | {"files": [RemoteFile(**file) for file in fields["files"]]})
        for name, fields in tomllib.loads(text).items()
    }


def _verify(file: RemoteFile, path: Path) -> None:
    # pooch would replace a differing file, which may hold the user's own edits.
    try:
        with path.open("rb") as stream:
            checksum = hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if checksum != file.sha256:
        raise InputError(
            f"{path} differs from the registered file: its SHA-256 is not {file.sha256}. Move it "
            "away to download a fresh copy, or give its folder's path to use it as it is."
        )


def _download(file: RemoteFile, path: Path) -> None:
    import pooch  # Slow to import, and not needed once the files are in place.

    try:
        pooch.retrieve(file.url, f"sha256:{file.sha256}", fname=path.name, path=path.parent)
    except OSError as error:
        raise InputError(
            f"Could not download {file.url} to {path}: {error}. Try again, put the file there "
            "yourself, or set LABELGAP_DATA to another folder."
        ) from error
    except ValueError as error:
        raise InputError(
            f"The download of {file.url} was discarded, because its SHA-256 is not {file.sha256}. "
            "Try again."
        ) from error
