"""Kernels against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from labelgap.algorithms import arrays
from labelgap.algorithms.solvers.kernels import (
    KERNELS,
    Kernel,
    KernelExpansion,
    check_kernel,
    choose_kernel,
    kernel_matrix,
)
from labelgap.algorithms.training import TrainingSet


def rows(n_rows, density=0.5, seed=0):
    return sparse.random_array((n_rows, 200), density=density, format="csr", rng=seed)


def unlabelled(X):
    return TrainingSet(X, np.zeros((X.shape[0], 1)))


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("density", [0.02, 0.5])
@pytest.mark.parametrize("old_form", [sparse.csr_matrix, sparse.csr_array, arrays.dense])
@pytest.mark.parametrize("new_form", [sparse.csr_matrix, arrays.dense])
def test_values_in_small_blocks(name, density, old_form, new_form, monkeypatch):
    monkeypatch.setattr(arrays, "_BLOCK_CELLS", 100)
    old, new = old_form(rows(30, density)), new_form(rows(11, density, seed=1))
    settings = {"gamma": 0.05, "degree": 2, "coef0": 0.5}
    kernel = choose_kernel(unlabelled(old), name, **settings)
    weights = np.random.default_rng(0).normal(size=(30, 3)) * (np.arange(30) % 3)[:, None]

    def expected(A):
        return pairwise_kernels(A, old, name, filter_params=True, **settings)

    assert_allclose(kernel_matrix(unlabelled(old), kernel), expected(old))
    assert_allclose(KernelExpansion(kernel, old, weights).scores(new), expected(new) @ weights)


@pytest.mark.parametrize("form", [sparse.csr_array, arrays.dense])
def test_the_default_width_follows_the_data(form):
    X = rows(30).toarray()
    training = unlabelled(form(X))
    assert_allclose(1 / choose_kernel(training, "rbf", "scale").gamma, X.var(axis=0).sum())
    assert_allclose(1 / choose_kernel(training, "polynomial", "scale").gamma, np.sum(X**2) / 30)
    assert choose_kernel(unlabelled(form(np.full((7, 2), 0.1))), "rbf", "scale").gamma == 1


def test_an_offset_does_not_take_the_digits_of_distances():
    X, kernel = rows(30).toarray(), Kernel("rbf", 0.05)
    assert_allclose(kernel.between(X + 1e8, X + 1e8), kernel.between(X, X), atol=1e-6)


def test_the_matrix_is_shared_whatever_the_unused_parameters():
    training = unlabelled(rows(30))
    first, same, other = (
        kernel_matrix(training, choose_kernel(training, "rbf", gamma, degree))
        for gamma, degree in [(1, 2), (1.0, 5), (2, 2)]
    )
    assert first is same
    assert first is not other


def test_a_matrix_beyond_memory_is_refused():
    with pytest.raises(MemoryError, match="5,000,000 rows would need about 200,000 GB"):
        kernel_matrix(unlabelled(sparse.csr_array((5_000_000, 1))), Kernel("rbf"))


def test_overflow_is_explained():
    with pytest.raises(ValueError, match="degree 400 overflows"):
        Kernel("polynomial", degree=400).between(np.array([[9.0]]), np.array([[9.0]]))


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (("poly", 1), "kernel"),
        (("rbf", 0), "gamma"),
        (("rbf", "auto"), "gamma"),
        (("polynomial", 1, 2.5), "degree"),
        (("polynomial", 1, 2, -1), "coef0"),
    ],
)
def test_bad_parameters_are_named(values, name):
    with pytest.raises(ValueError, match=f"^{name}"):
        check_kernel(*values)
