"""LEAD: a Bayesian network over the labels, learned from what the features leave unexplained."""

import numpy as np
from scipy.special import expit

from labelgap.algorithms.arrays import Array, Matrix, TableLike, row_blocks
from labelgap.algorithms.label_links import LinkedLearner
from labelgap.algorithms.learners.binary_relevance import BinaryRelevance
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.parameters import check_count
from labelgap.algorithms.solvers.label_network import (
    EXACT_ANCESTORS,
    assignments,
    learn_parents,
    marginals,
)
from labelgap.algorithms.solvers.logistic import DEFAULT_MAX_ITER, DEFAULT_TOL
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.training import TrainingSet
from labelgap.algorithms.transformation import Classifier, fingerprint

# Fewer rows cannot be cut into the folds that give the errors.
_LEAST_ROWS = 3
# The search holds about five square matrices of the labels.
_SEARCH_BYTES_PER_PAIR = 40


class LEAD(LinkedLearner):
    """Multi-label learning by exploiting label dependency (Zhang and Zhang, KDD 2010).

    1. `BinaryRelevance` is fitted. Its errors, label minus probability, are what the features
       leave unexplained.
    2. A Bayesian network is learned from the errors.
    3. Each label gets the objective of `BinaryRelevance` again, on the features and the 0/1 values
       of its parents in the network.
    4. A label's score is its probability given the features alone, summed over the values of its
       ancestors. `predict` cuts it at 0.5.

    The original method knows no unknown cells; their treatment is ours. An unknown cell's error is
    0, its expected value. A label is trained on the rows where it is known, and unknown parents are
    filled first, as in `LabelPowerset`. `complete` holds a row's known ancestors at their values.

    Steps 1 and 2 are reconstructed: the authors' code takes the network as an input, and their
    paper leaves the search to outside packages. Ours climbs the Gaussian BIC by adding, removing
    and reversing edges. The errors come from three folds, since a flexible classifier makes none on
    its own training rows. Other departures: the default classifier is logistic regression, not a
    linear SVM with Platt scaling, and the sum of step 4 is exact up to 10 ancestors, not 19. Beyond
    that, as in the authors' code, a label's parents are taken to be independent.

    Parameters
    ----------
    estimator : scikit-learn classifier, default=None
        It replaces the logistic regression, so `C`, `tol` and `max_iter` have no effect. If it has
        no probabilities, the logistic function of its margins stands in, and there is no
        `predict_proba`.
    max_parents : int, default=3
        Most parents of a label, from 0 to 10. Each one doubles that label's time to predict.
    C : float, default=1.0
        Inverse weight of the penalty. Larger values follow the training rows more closely.
    tol : float, default=0.05
        A label stops one step after its Newton decrement falls below this.
    max_iter : int, default=300
        Most iterations for one label. Reaching it gives a `ConvergenceWarning`.
    threshold : default=None
        The rule by which `predict` decides.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as 0.
    random_state : int, default=None
        Seeds each part of `estimator` that has no seed of its own.

    Attributes
    ----------
    parents_ : list of arrays
        Each label's parents, by position.
    n_iter_ : int
        The iterations of the slowest label in step 3. Set only without `estimator`.

    Examples
    --------
    >>> X, Y = [[0], [1], [3], [7]], [[1, 0], [np.nan, 0], [0, 1], [0, np.nan]]
    >>> LEAD().fit(X, Y).predict([[0], [7]]).tolist()
    [[1, 0], [0, 1]]
    """

    def __init__(
        self,
        estimator: Classifier = None,
        max_parents: int = 3,
        *,
        C: float = 1.0,
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
        threshold: Threshold = None,
        unknown: str = "ignore",
        random_state: int | None = None,
    ) -> None:
        super().__init__(
            estimator,
            C=C,
            tol=tol,
            max_iter=max_iter,
            threshold=threshold,
            unknown=unknown,
            random_state=random_state,
        )
        self.max_parents = max_parents

    def check_params(self) -> None:
        super().check_params()
        check_count("max_parents", self.max_parents, minimum=0)
        if self.max_parents > EXACT_ANCESTORS:
            raise ValueError(
                f"max_parents must be at most {EXACT_ANCESTORS}, but it is {self.max_parents}. "
                "ClassifierChains gives a label any number of parents."
            )

    def complete(self, X: TableLike, Y: TableLike) -> Array:
        """Return Y with each unknown cell's probability, given its known ancestors."""
        features = self._check_new_rows(X)
        labels = self._check_matching_labels(Y, features.shape[0])
        chances = self._marginals(features, labels) * self.has_positive_
        return np.where(np.isnan(labels), chances, labels)

    def _fit(self, training: TrainingSet) -> None:
        n_features, n_labels = training.X.shape[1], training.Y.shape[1]
        require_memory(
            n_labels * (_SEARCH_BYTES_PER_PAIR * n_labels + 24 * n_features),
            f"LEAD with {n_labels:,} labels and {n_features:,} features",
            "Use BinaryRelevance or RAkEL.",
        )
        self.parents_ = learn_parents(self._errors(training), self.max_parents)
        [self._links] = self._fit_links(training, [self.parents_])

    def _errors(self, training: TrainingSet) -> Array:
        if len(training.Y) < _LEAST_ROWS:
            return np.zeros(training.Y.shape)
        template = None if self.estimator is None else self._seeded_estimator()
        independent = BinaryRelevance(template, C=self.C, tol=self.tol, max_iter=self.max_iter)

        def compute() -> Array:
            scores = independent._out_of_fold_scores(training)
            errors = training.Y - (scores if self._has_probabilities() else expit(scores))
            # A label without both classes errs only through the smoothing of its constant score.
            varies = (training.Y == 1).any(axis=0) & (training.Y == 0).any(axis=0)
            return np.asarray(np.nan_to_num(errors) * varies)

        key = fingerprint(independent)
        return training.shared("errors", key, compute, n_bytes=training.Y.nbytes)

    def _scores(self, X: Matrix) -> Array:
        return self._marginals(X)

    def _marginals(self, X: Matrix, known: Array | None = None) -> Array:
        n_labels = len(self.parents_)
        result = np.empty((X.shape[0], n_labels))
        width = sum(2 ** len(parents) for parents in self.parents_) + 2**EXACT_ANCESTORS
        for rows in row_blocks(X.shape[0], width):
            link, tables = self._links.log_odds(X[rows]), []
            for label, parents in enumerate(self.parents_):
                values = np.zeros((2 ** len(parents), n_labels, 1))
                values[:, parents, 0] = assignments(len(parents))
                table = expit([link(label, column) for column in values])
                if known is not None:
                    np.copyto(table, known[rows, label], where=~np.isnan(known[rows, label]))
                tables.append(table)
            result[rows] = marginals(self.parents_, tables).T
        return result
