from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from labelgap.algorithms.solvers import shortlist
from labelgap.algorithms.solvers.neighbors import NeighborSearch, nearest_neighbors
from labelgap.algorithms.solvers.wsml.graph import neighbor_laplacian


@given(
    cells=arrays(int, st.tuples(st.integers(1, 15), st.integers(1, 4)), elements=st.integers(0, 2)),
    k=st.integers(1, 6),
    unit=st.sampled_from([1.0, 0.1, 1e5 / 3]),
)
def test_ties_go_to_the_lower_index_and_duplicates_count(cells, k, unit):
    exact = ((cells[:, None] - cells) ** 2).sum(axis=2)
    expected = [
        sorted([j for j in np.argsort(row, kind="stable") if j != i][:k])
        for i, row in enumerate(exact)
    ]
    padded = sparse.hstack([sparse.csr_array(cells * unit), sparse.csr_array((len(cells), 200))])
    assert nearest_neighbors(cells * unit, k).tolist() == expected
    assert nearest_neighbors(padded.tocsr(), k).tolist() == expected


def test_the_graph_of_many_rows_is_that_of_scikit_learn():
    X = np.random.default_rng(0).normal(size=(2500, 5))
    graph = kneighbors_graph(X, 4)
    expected = sparse.csgraph.laplacian(graph.maximum(graph.T))
    assert_array_equal(neighbor_laplacian(X, 4).toarray(), expected.toarray())


def in_exact_order(X, queries, k):
    distances = cdist(X if queries is None else queries, X, "sqeuclidean")
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


@given(
    seed=st.integers(0, 1000),
    k=st.integers(1, 30),
    width=st.sampled_from([2, 8, 100]),
    unit=st.sampled_from([1.0, 0.1, 1e-30, 1e30]),
    form=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_order_and_ties_hold_across_tiles_for_own_and_new_rows(seed, k, width, unit, form):
    rng = np.random.default_rng(seed)
    cells = rng.integers(1, 4, (320, width)) * (
        rng.random((320, width)) < 1 / np.arange(1, width + 1)
    )
    X, queries = cells[:300], cells[300:]
    search = NeighborSearch(form(X * unit))
    with patch.multiple(shortlist, _TILE_SIDE=70, _LEAST_GROUPS=1, _GROUPS_PER_NEIGHBOR=2):
        assert_array_equal(search.nearest(k), in_exact_order(X, None, k))
        assert_array_equal(search.nearest(k, form(queries * unit)), in_exact_order(X, queries, k))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X + 1e9,
        lambda X: X * [1e3, 1, 1e-3],
        lambda X: X.round() + 1e-3 * X,
        lambda X: X + 300 * np.sign(X[:, :1]),
    ],
    ids=["offset", "uneven units", "near ties", "far clusters"],
)
def test_differences_below_single_precision_decide(distort, form):
    X = distort(np.random.default_rng(0).normal(size=(400, 3)))
    assert_array_equal(NeighborSearch(form(X)).nearest(8), in_exact_order(X, None, 8))


def test_one_row_that_is_equally_far_from_all_others():
    X = np.random.default_rng(0).choice([-1.0, 1.0], size=(1300, 40))
    X[700] = 0
    assert_array_equal(NeighborSearch(X).nearest(5), in_exact_order(X, None, 5))
