"""Filling of empty feature cells and scaling, learned from training rows alone."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, Normalizer, StandardScaler

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.parameters import check_choice

SCALINGS = ("auto", "unit_rows", "standard", "max_abs", "none")


class Preprocessor(TransformerMixin, BaseEstimator):
    """Fill empty cells with their column's mean, then scale. Sparse input stays sparse.

    Parameters
    ----------
    scaling : str, default="auto"
        "unit_rows" gives each row length 1. "standard" gives each column mean 0 (dense input only)
        and variance 1/d, so that a row's length is about 1. "max_abs" divides each column by its
        largest magnitude. "auto" is "unit_rows" for sparse non-negative data, else "standard".

    Attributes
    ----------
    scaling_ : str
        The scaling in use, with "auto" resolved.
    """

    def __init__(self, scaling: str = "auto") -> None:
        self.scaling = scaling

    def fit(self, X: Matrix, Y: object = None) -> Self:
        check_choice("scaling", self.scaling, SCALINGS)
        self.imputer_ = SimpleImputer(keep_empty_features=True).fit(X)
        X = self.imputer_.transform(X)
        # A column of zeros may be a category that only test rows have, so it must have no say.
        filled = np.asarray((X != 0).sum(axis=0)).ravel() / X.shape[0]
        filled = filled[filled > 0]
        self.n_used_features_ = max(len(filled), 1)
        self.scaling_ = self.scaling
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
        scaled = self.scaler_.transform(self.imputer_.transform(X))
        return scaled / np.sqrt(self.n_used_features_) if self.scaling_ == "standard" else scaled


def _is_like_word_counts(X: Matrix, filled_shares: Array) -> bool:
    if X.min() < 0:
        return False
    if sparse.issparse(X) or not len(filled_shares):
        return True
    # Text is also stored dense. A measurement that every row has would swamp a unit row.
    return bool(filled_shares.mean() <= 0.2 and filled_shares.max() < 0.9)
