import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from labelgap.algorithms.solvers.neighbors import nearest_neighbors, neighbor_laplacian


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
