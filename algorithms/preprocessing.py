"""Filling of empty feature cells and scaling, learned from training rows alone."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, Normalizer, StandardScaler

from labelgap.algorithms.arrays import Matrix, dense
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
        X = self._filled(X)
        self.scaling_ = self.scaling
        if self.scaling == "auto":
            self.scaling_ = "unit_rows" if _is_like_word_counts(X) else "standard"
        self.scaler_ = {
            "unit_rows": Normalizer(),
            "standard": StandardScaler(with_mean=not sparse.issparse(X)),
            "max_abs": MaxAbsScaler(),
            "none": FunctionTransformer(),
        }[self.scaling_].fit(X)
        return self

    def transform(self, X: Matrix) -> Matrix:
        scaled = self.scaler_.transform(self._filled(X))
        return scaled / np.sqrt(scaled.shape[1]) if self.scaling_ == "standard" else scaled

    def _filled(self, X: Matrix) -> Matrix:
        return self.imputer_.transform(X)


def _is_like_word_counts(X: Matrix) -> bool:
    if X.min() < 0:
        return False
    if sparse.issparse(X):
        return True
    # Text is also stored dense. A measurement that every row has would swamp a unit row.
    filled_share = (dense(X) != 0).mean(axis=0)
    return bool(filled_share.mean() <= 0.2 and filled_share.max() < 0.9)
