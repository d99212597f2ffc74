"""Filling of empty feature cells and scaling, learned from training rows alone."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    Normalizer,
    StandardScaler,
    normalize,
)
from sklearn.utils.sparsefuncs import mean_variance_axis

from labelgap.algorithms.arrays import Array, Matrix, dense
from labelgap.algorithms.parameters import check_choice

SCALINGS = ("auto", "unit_rows", "standard", "max_abs", "none", "raw")

_MAX_WORDS = 2**15


class Preprocessor(TransformerMixin, BaseEstimator):
    """Fill empty cells with their column's mean, then scale. Sparse input stays sparse.

    Parameters
    ----------
    scaling : str, default="auto"
        "unit_rows" gives each row length 1. "standard" gives each column mean 0 (dense input only)
        and variance 1/d, so that a row's length is about 1. "max_abs" divides each column by its
        largest magnitude. "auto" is "unit_rows" for sparse non-negative data, else "standard".
        "raw" neither fills nor scales, for a learner that does both itself.
    n_text_features : int, default=0
        This many columns at the end are word counts of a table's text. Only the commonest words
        are kept, and "auto" is then "table": TF-IDF for them, and "standard" for the others.

    Attributes
    ----------
    scaling_ : str
        The scaling in use, with "auto" resolved.
    """

    def __init__(self, scaling: str = "auto", n_text_features: int = 0) -> None:
        self.scaling = scaling
        self.n_text_features = n_text_features

    def fit(self, X: Matrix, Y: object = None) -> Self:
        check_choice("scaling", self.scaling, SCALINGS)
        self.scaling_ = self.scaling
        self.columns_ = _useful_columns(X, self.n_text_features) if self.n_text_features else None
        n_measures, X = X.shape[1] - self.n_text_features, self._kept(X)
        if self.scaling == "raw":
            return self
        if self.scaling == "auto" and self.n_text_features:
            self.scaling_, self.scaler_ = "table", _TableScaler(n_measures).fit(X)
            return self
        rows = X
        if sparse.issparse(X):  # The imputer would loop over the columns in Python.
            rows = mean_variance_axis(sparse.csr_array(X, dtype=float), axis=0)[0][None]
        self.imputer_ = SimpleImputer(keep_empty_features=True).fit(rows)
        X = self.imputer_.transform(X)
        # A column of zeros may be a category that only test rows have, so it must have no say.
        filled = np.asarray((X != 0).sum(axis=0)).ravel() / X.shape[0]
        filled = filled[filled > 0]
        self.n_used_features_ = max(len(filled), 1)
        if self.scaling == "auto":
            self.scaling_ = "unit_rows" if _is_like_word_counts(X, filled) else "standard"
        self.scaler_ = {
            "unit_rows": Normalizer(),
            "standard": StandardScaler(with_mean=not sparse.issparse(X)),
            "max_abs": MaxAbsScaler(),
            "none": FunctionTransformer(),
        }[self.scaling_].fit(X)
        return self

    def transform(self, X: Matrix) -> Matrix:
        X = self._kept(X)
        if self.scaling_ == "table":
            return self.scaler_.transform(X)
        if self.scaling_ == "raw":
            return X
        scaled = self.scaler_.transform(self.imputer_.transform(X))
        return scaled / np.sqrt(self.n_used_features_) if self.scaling_ == "standard" else scaled

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "imputer_" in state:
            # Its private fields differ between scikit-learn's versions, so make it anew.
            self.imputer_ = SimpleImputer().fit(self.imputer_.statistics_[None])

    def _kept(self, X: Matrix) -> Matrix:
        return X if self.columns_ is None else X[:, self.columns_]


class _TableScaler:
    """Give a row's measurements and its words a length of about 1 each, so that both count."""

    def __init__(self, n_measures: int) -> None:
        self.n_measures = n_measures

    def fit(self, X: Matrix) -> Self:
        if self.n_measures:
            self.measures_ = Preprocessor("standard").fit(dense(X[:, : self.n_measures]))
        self.weights_ = 1 + np.log((1 + X.shape[0]) / (1 + _rows_with(X)[self.n_measures :]))
        return self

    def transform(self, X: Matrix) -> Matrix:
        blocks = [normalize(X[:, self.n_measures :] @ sparse.diags(self.weights_))]
        if self.n_measures:
            measures = self.measures_.transform(dense(X[:, : self.n_measures]))
            blocks.insert(0, sparse.csr_matrix(measures))
        return sparse.hstack(blocks, format="csr").sorted_indices()


def _useful_columns(X: Matrix, n_words: int) -> Array:
    """Keep all but the rare words. One that a single row has can teach nothing."""
    n_measures = X.shape[1] - n_words
    counts = _rows_with(X)[n_measures:]
    commonest = np.argsort(-counts, kind="stable")[:_MAX_WORDS]
    kept = np.sort(commonest[counts[commonest] >= min(2, counts.max())])
    return np.concatenate([np.arange(n_measures), n_measures + kept])


def _rows_with(X: Matrix) -> Array:
    return np.asarray((X != 0).sum(axis=0)).ravel()


def _is_like_word_counts(X: Matrix, filled_shares: Array) -> bool:
    if X.min() < 0:
        return False
    if sparse.issparse(X) or not len(filled_shares):
        return True
    # Text is also stored dense. A measurement that every row has would swamp a unit row.
    return bool(filled_shares.mean() <= 0.2 and filled_shares.max() < 0.9)
