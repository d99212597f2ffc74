"""Choose the reader for a file, and the files for a folder."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.arff import read_arff
from labelgap.pipeline.readers.delimited import read_delimited
from labelgap.pipeline.readers.files import unpacked_name
from labelgap.pipeline.readers.matlab import read_matlab
from labelgap.pipeline.readers.table import Table, join_split

_READERS: dict[str, Callable[[Path], Table]] = {
    ".arff": read_arff,
    ".csv": read_delimited,
    ".mat": read_matlab,
    ".tsv": read_delimited,
}
_SUPPORTED = f"{', '.join(_READERS)}, each optionally followed by .gz, .bz2, .xz or .zip"


def read_file(path: Path) -> Table:
    reader = _READERS.get(unpacked_name(path).suffix)
    if reader is None:
        raise InputError(f"{path} is not in a supported format. Its name must end in {_SUPPORTED}.")
    return reader(path)


def read_folder(folder: Path, files: Sequence[Path]) -> Table:
    """Read the train and test file among a folder's files, or the only data file."""
    data = [
        file
        for file in sorted(files)
        if unpacked_name(file).suffix in _READERS and not file.name.startswith(".")
    ]
    if not data:
        raise InputError(f"{folder} holds no file whose name ends in {_SUPPORTED}.")
    if len(data) == 1:
        return read_file(data[0])
    train, test = ([file for file in data if _role(file) == role] for role in ("train", "test"))
    if len(train) != 1 or len(test) != 1 or _stem(train[0]) != _stem(test[0]):
        raise InputError(
            f"{folder} must hold one pair of files named like x-train.arff and x-test.arff, but it "
            f"has {', '.join(file.name for file in data[:10])}. Give the path of one file instead."
        )
    return join_split(read_file(train[0]), read_file(test[0]))


def _role(file: Path) -> str | None:
    # The last mention decides, since a title such as "contest" can hold either word.
    mentions = re.findall("train|test", unpacked_name(file).stem)
    return mentions[-1] if mentions else None


def _stem(file: Path) -> str:
    return re.sub(r"(train|test)(ing)?|[\W_]", "", unpacked_name(file).stem)
