"""The readers beside liac-arff, scikit-learn and napkinXC, on real and generated files."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import arff
import numpy as np
from napkinxc.datasets import load_libsvm_file
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from benchmarks.timing import Comparison, timed
from labelgap.algorithms.arrays import dense
from labelgap.pipeline import load_dataset
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.readers.arff.reading import read_arff
from labelgap.pipeline.registry import registered_datasets

_DATASETS = ("yeast", "scene", "emotions", "medical", "enron", "bibtex", "delicious")
_LIBSVM_DATASETS = ("yeast", "bibtex", "delicious")
_N_LABELS = 10


def run() -> Iterator[Comparison]:
    for name in _DATASETS:
        entry = registered_datasets()[name]
        if entry.is_downloaded():
            yield _compare(next(entry.folder.glob("*-train*.arff")))
    with tempfile.TemporaryDirectory() as folder:
        yield _compare(_generate(Path(folder) / "generated-dense.arff", 200, share=1))
        yield _compare(_generate(Path(folder) / "generated-sparse.arff", 2000, share=0.03))
        for name in _LIBSVM_DATASETS:
            if registered_datasets()[name].is_downloaded():
                yield from _compare_libsvm(load_dataset(name), Path(folder) / f"{name}.svm")
        generated = load_dataset(Path(folder) / "generated-sparse.arff")
        yield from _compare_libsvm(generated, Path(folder) / "generated.svm")


def _compare(path: Path) -> Comparison:
    """Time our whole load against the peer's parsing alone, in its fastest mode for the layout."""
    seconds, dataset = timed(lambda: load_dataset(path))
    is_sparse = sparse.issparse(dataset.X)
    mode = arff.COO if is_sparse else arff.DENSE
    peer_seconds, parsed = timed(
        lambda: arff.loads(path.read_text("utf-8"), encode_nominal=True, return_type=mode)["data"]
    )
    ours = read_arff(path).cells
    if is_sparse:
        values, rows, columns = parsed
        parsed = sparse.csr_matrix((values, (rows, columns)), shape=ours.shape)
    differing = np.count_nonzero(dense(ours) != dense(parsed))
    return Comparison(
        work=f"read {'sparse' if is_sparse else 'dense'} ARFF",
        data=path.stem,
        peer="liac-arff",
        seconds=seconds,
        peer_seconds=peer_seconds,
        quality=f"{differing} cells differ",
    )


def _compare_libsvm(source: Dataset, path: Path) -> Iterator[Comparison]:
    """The peers stop at lists of labels, and napkinXC at single precision; our load is whole."""
    dump_svmlight_file(source.X, source.Y, str(path), multilabel=True)
    seconds, dataset = timed(lambda: load_dataset(path))
    peers = {
        "scikit-learn": lambda: load_svmlight_file(path, multilabel=True),
        "napkinXC": lambda: load_libsvm_file(str(path)),
    }
    for peer, read in peers.items():
        peer_seconds, (X, labels) = timed(read)
        gap = abs(dataset.X - X).max()
        yield Comparison(
            work="read LIBSVM",
            data=path.stem,
            peer=peer,
            seconds=seconds,
            peer_seconds=peer_seconds,
            quality=f"features within {gap:.0e}; "
            f"{dataset.Y.sum():.0f} positives against {sum(map(len, labels))}",
        )


def _generate(path: Path, n_features: int, share: float, n_rows: int = 5000) -> Path:
    random = np.random.default_rng(0)
    lines = [f"@relation 'generated: -C {_N_LABELS}'"]
    lines += [f"@attribute y{j} {{0,1}}" for j in range(_N_LABELS)]
    lines += [f"@attribute x{j} numeric" for j in range(n_features)]
    lines.append("@data")
    for _ in range(n_rows):
        features = random.normal(size=n_features) * (random.random(n_features) < share)
        row = np.append(random.random(_N_LABELS) < 0.2, features)
        if share == 1:
            lines.append(",".join(f"{value:g}" for value in row))
        else:
            lines.append("{" + ",".join(f"{j} {row[j]:g}" for j in np.flatnonzero(row)) + "}")
    path.write_text("\n".join(lines), "utf-8")
    return path
