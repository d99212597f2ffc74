"""Every file format through Python, `describe` and a sweep's dry run, on four shapes of input.

The commands are called within this process; `commands` has their start-up.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from benchmarks.inputs import SHAPES, as_frame, text_like_split
from benchmarks.timing import Row, call_labelgap, timed
from labelgap.algorithms.arrays import Array
from labelgap.pipeline import load_dataset


def _write_arff(path: Path, X: Array, Y: Array) -> None:
    frame = as_frame(X, Y.astype(int))
    kinds = ["numeric"] * X.shape[1] + ["{0,1}"] * Y.shape[1]
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in zip(frame, kinds, strict=True))
    path.write_text(
        f"@relation generated\n{header}@data\n{frame.to_csv(index=False, header=False)}"
    )


def _table(write: Callable[..., object]) -> Callable[[Path, Array, Array], object]:
    return lambda path, X, Y: write(as_frame(X, Y.astype(int)), path, index=False)


_TABLES: dict[str, Callable[[Path, Array, Array], object]] = {
    "arff": _write_arff,
    "csv": _table(pd.DataFrame.to_csv),
    "xlsx": _table(pd.DataFrame.to_excel),
    "parquet": _table(pd.DataFrame.to_parquet),
}
# These say themselves which columns are labels.
_MATRICES: dict[str, Callable[[Path, Array, Array], object]] = {
    "mat": lambda path, X, Y: savemat(path, {"X": X, "Y": Y}),
    "npz": lambda path, X, Y: np.savez(path, X=X, Y=Y),
    "svm": lambda path, X, Y: dump_svmlight_file(X, Y, str(path), multilabel=True),
}


def run() -> Iterator[Row]:
    splits = {name: text_like_split(*shape, hidden=0) for name, shape in SHAPES.items()}
    for suffix, write in (_TABLES | _MATRICES).items():
        row = {"Seconds to read: Python, describe, dry run": suffix}
        for name, (X, Y, _, _) in splits.items():
            with TemporaryDirectory() as folder:
                path = Path(folder, f"data.{suffix}")
                write(path, X.toarray(), Y)
                seconds = _read(path, -Y.shape[1] if suffix in _TABLES else None)
            row[name] = ", ".join(f"{each:.3f}" for each in seconds)
        yield row


def _read(path: Path, labels: int | None) -> list[float]:
    spec = path.with_name("spec.toml")
    entry = f"path = '{path.name}'" + (f", labels = {labels}" if labels else "")
    spec.write_text(f"datasets = [{{ {entry} }}]\n[methods.wsml]\n")
    routes: list[Callable[[], object]] = [
        partial(load_dataset, path, labels),
        partial(call_labelgap, "describe", path, *([f"--labels={labels}"] if labels else [])),
        partial(call_labelgap, "sweep", spec, "--dry-run"),
    ]
    return [timed(route, repeats=2)[0] for route in routes]
