"""The content of a file that may be compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chardet

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.limits import check_archive, check_bytes

_CHUNK_BYTES = 2**20
# zipfile raises RuntimeError for a password or an unknown method, and ValueError for bad offsets.
_UNREADABLE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        check_archive(path, archive)
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        members = [name for name in members if not name.endswith("/")]
        if len(members) != 1:
            raise InputError(
                f"{path} holds {len(members)} files, not one. Unpack it and give the folder."
            )
        return archive.open(members[0])


_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def unpacked_name(path: Path) -> Path:
    """Return the file's name in lower case, without the suffix of its compression."""
    name = Path(path.name.lower())
    return Path(name.stem) if name.suffix in _UNPACKERS else name


def read_bytes(path: Path, *, only_start: bool = False, unpack: bool = True) -> bytes:
    content = io.BytesIO()
    unpacker = _UNPACKERS.get(path.suffix.lower()) if unpack else None
    try:
        check_bytes(path, path.stat().st_size)
        with unpacker(path) if unpacker else path.open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                content.write(chunk)
                check_bytes(path, content.tell())
                if only_start:
                    break
    except InputError:
        raise
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or f"the archive is damaged ({error})"
        raise InputError(f"{path} cannot be read: {cause}.") from error
    if not content.tell():
        raise InputError(f"{path} is empty.")
    return content.getvalue()


def read_text(path: Path) -> str:
    """Return the file's text, with every kind of line end as a newline."""
    return read_encoded_text(path, newline=None)[0]


def read_encoded_text(path: Path, newline: str | None = "") -> tuple[str, str]:
    """Return the file's text, by default with its own line ends, and its encoding."""
    content = read_bytes(path)
    encoding = chardet.detect(
        content, max_bytes=len(content), encoding_era=chardet.EncodingEra.MODERN_WEB
    )["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text file. If it is compressed, its name must say so.")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding, newline=newline).read()
    except UnicodeError as error:
        raise InputError(f"{path} is not valid text ({error}). Save it as UTF-8.") from error
    if "\0" in text:
        line = 1 + text.count("\n", 0, text.index("\0"))
        raise InputError(f"{path}, line {line}: text cannot hold a NUL byte. Is the file damaged?")
    return text, encoding
