"""Choose the reader for a file, and the files for a folder."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.arff.reading import read_arff
from labelgap.pipeline.readers.arrays.matlab import read_matlab
from labelgap.pipeline.readers.arrays.npz import are_single_matrices, read_npz, read_npz_files
from labelgap.pipeline.readers.files import unpacked_name
from labelgap.pipeline.readers.libsvm.reading import looks_like_libsvm, read_libsvm
from labelgap.pipeline.readers.sheets.delimited import read_delimited
from labelgap.pipeline.readers.sheets.frames import read_parquet
from labelgap.pipeline.readers.sheets.sheet import Sheet, join_sheets
from labelgap.pipeline.readers.sheets.workbook import read_workbook
from labelgap.pipeline.readers.table import Table, join_split

_READERS: dict[str, Callable[[Path], Table]] = {
    ".arff": read_arff,
    ".mat": read_matlab,
    ".npz": read_npz,
    ".svm": read_libsvm,
    ".libsvm": read_libsvm,
    ".svmlight": read_libsvm,
}
SHEET_READERS: dict[str, Callable[[Path, Collection[str]], Sheet]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".xls": read_workbook,
    ".parquet": read_parquet,
}
_SUFFIXES = [*SHEET_READERS, *_READERS]
_SUPPORTED = f"{', '.join(_SUFFIXES)}, each optionally followed by .gz, .bz2, .xz or .zip"


def read_file(path: Path, expected: Collection[str] = ()) -> Table | Sheet:
    """`expected` are names that help to find a spreadsheet's header."""
    suffix = unpacked_name(path).suffix
    if suffix in SHEET_READERS:
        return SHEET_READERS[suffix](path, expected)
    if suffix in _READERS:
        return _READERS[suffix](path)
    if looks_like_libsvm(path):
        return read_libsvm(path)
    if suffix == ".txt":  # Excel's name for text with tabs.
        return read_delimited(path, expected)
    raise InputError(
        f"{path} is not in a supported format. Unless its rows are LIBSVM's, such as "
        f"`2,5 1:0.5 7:3`, its name must end in .txt, {_SUPPORTED}."
    )


def read_folder(
    folder: Path, files: Sequence[Path], expected: Collection[str] = ()
) -> Table | Sheet:
    """Read the train and test file among a folder's files, or the only data file."""
    visible = [file for file in sorted(files) if not file.name.startswith(".")]
    data = [file for file in visible if unpacked_name(file).suffix in _SUFFIXES]
    data = data or list(filter(_is_libsvm, visible))
    if not data:
        raise InputError(f"{folder} holds no file whose name ends in {_SUPPORTED}.")
    if len(data) == 1:
        return read_file(data[0], expected)
    if are_single_matrices(data):
        return read_npz_files(folder, data)
    train, test = ([file for file in data if _role(file) == role] for role in ("train", "test"))
    if len(train) != 1 or len(test) != 1 or _stem(train[0]) != _stem(test[0]):
        raise InputError(
            f"{folder} must hold one pair of files named like x-train.arff and x-test.arff, but it "
            f"has {', '.join(file.name for file in data[:10])}. Give the path of one file instead."
        )
    if _is_libsvm(train[0]) and _is_libsvm(test[0]):
        return read_libsvm(train[0], test[0])
    first, second = read_file(train[0], expected), read_file(test[0], expected)
    if isinstance(first, Table) and isinstance(second, Table):
        return join_split(first, second)
    if isinstance(first, Sheet) and isinstance(second, Sheet):
        return join_sheets(first, second)
    raise InputError(f"{train[0]} and {test[0]} must be in the same format.")


def _is_libsvm(file: Path) -> bool:
    suffix = unpacked_name(file).suffix
    if suffix not in _SUFFIXES:
        # An empty or broken file beside the data is no concern of ours.
        with suppress(InputError):
            return looks_like_libsvm(file)
    return _READERS.get(suffix) is read_libsvm


def _role(file: Path) -> str | None:
    # The last mention decides, since a title such as "contest" can hold either word.
    mentions = re.findall("train|test|trn|tst", unpacked_name(file).name)
    return {"trn": "train", "tst": "test"}.get(mentions[-1], mentions[-1]) if mentions else None


def _stem(file: Path) -> str:
    return re.sub(r"(train|test)(ing)?|trn|tst|[\W_]", "", unpacked_name(file).stem)
