"""The interface that every learner has, written once."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from labelgap.algorithms import metrics
from labelgap.algorithms.arrays import Array, Matrix, TableLike
from labelgap.algorithms.labels import check_labels, column_names, name_labels
from labelgap.algorithms.parameters import check_choice
from labelgap.algorithms.splits import MultilabelKFold
from labelgap.algorithms.thresholds import Threshold, parse_threshold
from labelgap.algorithms.training import TrainingSet

_THRESHOLD_FOLDS = 3


class EmptyLabelWarning(UserWarning):
    """A label has no known positive in the training rows."""


class Learner(BaseEstimator, ABC):
    """A multi-label learner for label matrices of 1, 0 and NaN (unknown).

    A subclass stores `threshold` and `unknown` with its own parameters, and implements `_fit` and
    `_scores`. It overrides `_confidence` if its scores are not on the scale of 0 to 1.

    Attributes
    ----------
    n_labels_ : int
    label_names_ : list of str or None
        The columns of Y, if it was a data frame.
    has_positive_ : boolean array of shape (n_labels,)
        A label without a known positive is never predicted and ranks last.
    threshold_ : float or array of shape (n_labels,)
        The cut that `predict` applies.
    """

    correlation_order: ClassVar[str]
    """How much label correlation the method models: "first", "second" or "high"."""
    has_members: ClassVar[bool] = False
    """Whether it trains through `fit_members`, so that a sweep should give it a pool of actors."""
    takes_raw_features: ClassVar[bool] = False
    """Whether it scales features itself and accepts NaN in them."""

    threshold: Threshold
    unknown: str

    @abstractmethod
    def _fit(self, training: TrainingSet) -> None:
        """Set the fitted attributes. Work that other parameters can reuse goes through `shared`."""

    @abstractmethod
    def _scores(self, X: Matrix) -> Array:
        """Return the method's own n×q scores, in a new array."""

    @staticmethod
    def square_side(n_rows: int, n_features: int) -> int:
        """Return the side of the square matrices that a fit holds, so a sweep can reserve them."""
        return 0

    def _confidence(self, scores: Array) -> Array:
        """Map scores to estimates in [0, 1], for `complete`."""
        return np.clip(scores, 0, 1)

    def _threshold_scale(self, scores: Array) -> Array:
        """Thresholds apply to probabilities where the method has them, and else to its scores."""
        return self._confidence(scores) if hasattr(self, "predict_proba") else scores

    def _own_threshold(self) -> float:
        return 0.5

    def _own_decisions(self, X: Matrix, scores: Array) -> Array | None:
        """Return the method's n×q decisions, if they are not its scores cut at one threshold."""
        return None

    def _labels_with_positives(self, Y: Array) -> Array:
        return np.asarray((Y == 1).any(axis=0))

    def check_params(self) -> None:
        """Raise ValueError if a parameter has a value that no data could make valid."""
        check_choice("unknown", self.unknown, ("ignore", "negative"))
        parse_threshold(self.threshold)

    def fit(self, X: TableLike, Y: TableLike) -> Self:
        """Fit to X (n_rows, n_features) and Y (n_rows, n_labels) of 1, 0 or NaN."""
        self.check_params()
        self._fit_with_threshold(self._check_training_set(X, Y))
        return self

    def fit_grid(
        self, X: TableLike, Y: TableLike, grid: Iterable[Mapping[str, Any]]
    ) -> Iterator[Self]:
        """Yield a fitted copy per parameter dict, in order. Each equals a plain `fit`."""
        checked = clone(self)
        training = checked._check_training_set(X, Y)
        for params in grid:
            model = deepcopy(checked).set_params(**clone(dict(params), safe=False))
            model.check_params()
            model._fit_with_threshold(training)
            yield model

    def decision_function(self, X: TableLike) -> Array:
        """Return finite scores of shape (n_rows, n_labels) that rank each row's labels."""
        scores = self._scores(self._check_new_rows(X))
        if not self.has_positive_.all():
            scores[:, ~self.has_positive_] = scores.min(axis=1, keepdims=True) - 1
        return scores

    def predict(self, X: TableLike) -> Array:
        """Return 0 or 1 for every row and label, by the `threshold` rule."""
        features, rule = self._check_new_rows(X), parse_threshold(self.threshold)
        scores = self._scores(features)
        decisions = self._own_decisions(features, scores) if rule.follows_method else None
        scores = self._threshold_scale(scores)
        return rule.apply(scores, self.threshold_, self.has_positive_, decisions)

    def complete(self, X: TableLike, Y: TableLike) -> Array:
        """Return Y with its known cells unchanged and its unknown ones estimated in [0, 1]."""
        estimates = self._estimates(X)
        labels = self._check_matching_labels(Y, len(estimates))
        return np.where(np.isnan(labels), estimates, labels)

    def score(self, X: TableLike, Y: TableLike = None, *, y: TableLike = None) -> float:
        """Return the average precision over the known cells of Y, which scikit-learn calls y."""
        if (Y is None) == (y is None):
            raise TypeError("score takes the labels once: score(X, Y).")
        scores = self.decision_function(X)
        labels = self._check_matching_labels(y if Y is None else Y, len(scores))
        return metrics.average_precision(labels, scores)

    def __sklearn_tags__(self) -> Tags:
        # Not tagged as a classifier: scikit-learn's splitters would then refuse NaN in Y.
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.takes_raw_features
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "threshold_")

    def _estimates(self, X: TableLike) -> Array:
        confidence = self._confidence(self._scores(self._check_new_rows(X)))
        return np.where(self.has_positive_, confidence, 0.0)

    def _fit_with_threshold(self, training: TrainingSet) -> None:
        if self.unknown == "negative":
            X, Y = training.X, training.Y
            training = training.shared("negative", (), lambda: TrainingSet(X, np.nan_to_num(Y)))
        rule = parse_threshold(self.threshold)
        self._fit(training)
        self.threshold_ = rule.cut(
            self._own_threshold(), training.Y, lambda: self._out_of_fold_scores(training)
        )

    def _out_of_fold_scores(self, training: TrainingSet) -> Array:
        """Score each row by a model that has not seen it; in-sample scores are overconfident."""
        X, Y = training.X, training.Y
        if len(Y) < _THRESHOLD_FOLDS:
            return self._threshold_scale(self._scores(X))

        def cut_folds() -> list[tuple[TrainingSet, Array]]:
            folds = MultilabelKFold(_THRESHOLD_FOLDS, random_state=0).split(X, Y)
            return [(TrainingSet(X[rest], Y[rest]), held_out) for rest, held_out in folds]

        scores = np.empty(Y.shape)
        for rest, held_out in training.shared("threshold folds", (), cut_folds):
            model = clone(self)
            model._fit(rest)
            scores[held_out] = model._threshold_scale(model._scores(X[held_out]))
        return scores

    def _check_training_set(self, X: TableLike, Y: TableLike) -> TrainingSet:
        if Y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        self.__dict__.pop("threshold_", None)  # A refit that fails must not look fitted.
        features, labels = self._check_features(X, reset=True), check_labels(Y)
        if features.shape[0] != len(labels):
            raise ValueError(f"X has {features.shape[0]} rows, but Y has {len(labels)}.")
        self.n_labels_ = labels.shape[1]
        self.label_names_ = column_names(Y)
        self.has_positive_ = self._labels_with_positives(labels)
        if not self.has_positive_.all():
            empty = name_labels(np.flatnonzero(~self.has_positive_), self.label_names_)
            warnings.warn(
                f"These labels have no known positive, so they are never predicted: {empty}.",
                EmptyLabelWarning,
                stacklevel=3,
            )
        return TrainingSet(features, labels)

    def _check_new_rows(self, X: TableLike) -> Matrix:
        check_is_fitted(self)
        return self._check_features(X, reset=False)

    def _check_features(self, X: TableLike, *, reset: bool) -> Matrix:
        features = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False
        )
        if sparse.issparse(features) and not features.has_canonical_format:
            features = features.copy()
            features.sum_duplicates()
        _require_finite(features, allow_nan=self.takes_raw_features)
        return features

    def _check_matching_labels(self, Y: TableLike, n_rows: int) -> Array:
        labels, names = check_labels(Y), column_names(Y)
        if labels.shape != (n_rows, self.n_labels_):
            raise ValueError(
                f"Y must have {n_rows} rows, like X, and the {self.n_labels_} labels seen in fit, "
                f"but its shape is {labels.shape}."
            )
        if names and self.label_names_ and names != self.label_names_:
            raise ValueError(
                f"Y must have the columns seen in fit, in their order: {self.label_names_}, "
                f"but it has {names}."
            )
        return labels


def _require_finite(X: Matrix, *, allow_nan: bool) -> None:
    def is_bad(values: Array) -> Array:
        return np.asarray(np.isinf(values) if allow_nan else ~np.isfinite(values))

    if not is_bad(X.data if sparse.issparse(X) else X).any():
        return
    cells = sparse.coo_array(X)
    first = np.argmax(is_bad(cells.data))
    value = cells.data[first]
    found = (
        "NaN. Fill empty cells first, for example with SimpleImputer" if np.isnan(value) else value
    )
    raise ValueError(f"X must be finite, but X[{cells.row[first]}, {cells.col[first]}] is {found}.")
