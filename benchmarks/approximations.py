"""What WSML's two shortcuts for large sets cost, on sets where the exact answer is affordable."""

from collections.abc import Iterator
from unittest.mock import patch

from benchmarks.inputs import Split, standard_split, text_like_split
from benchmarks.timing import Row
from labelgap import WSML
from labelgap.algorithms.solvers.neighbors import NeighborSearch
from labelgap.algorithms.solvers.wsml import assembly, graph

_K = 10
_CHECKED_ROWS = 500
# The default, and a value at which the graph matters.
_LAMBDA5 = [1e-5, 1e-2]


def run() -> Iterator[Row]:
    for name in ("enron", "yeast", "bibtex", "delicious"):
        yield _ridge(name, standard_split(name))
    for name in ("tmc2007_500", "delicious"):
        yield _neighbors(name, standard_split(name))
    yield _neighbors("generated, 40,000 rows", text_like_split(40_000, 50_000, 30))


def _ridge(name: str, split: Split) -> Row:
    direct = WSML().fit(split.X_train, split.Y_train)
    with patch.object(assembly, "LARGEST_DIRECT_SIDE", 0):
        matrix_free = WSML().fit(split.X_train, split.Y_train)
    return {"Data": name} | {
        path: f"ridge {model.ridge_:.2f}, AP {model.score(split.X_test, split.Y_test):.4f}"
        for path, model in (("Direct", direct), ("Matrix-free", matrix_free))
    }


def _neighbors(name: str, split: Split) -> Row:
    X, Y = split.X_train, split.Y_train
    search, queries = NeighborSearch(X), X[:_CHECKED_ROWS]
    # A query finds its own row first.
    last = search.squared_distances(search.nearest(_K + 1, queries)[:, -1:], queries)
    found = graph.approximate_neighbors(X, _K, random_state=0)[:_CHECKED_ROWS]
    recall = (search.squared_distances(found, queries) <= last * (1 + 1e-9)).mean()
    row = {"Data": name, "Recall": f"{recall:.0%}"}
    for kind, most_exact_rows in (("exact", len(Y)), ("approximate", 0)):
        with patch.object(graph, "MOST_EXACT_ROWS", most_exact_rows):
            for model in WSML().fit_grid(X, Y, [{"lambda5": value} for value in _LAMBDA5]):
                precision = model.score(split.X_test, split.Y_test)
                row[f"AP, {kind}, λ5={model.lambda5:g}"] = f"{precision:.4f}"
    return row
