"""RAkEL: Label Powerset models on small random sets of labels, which vote."""

import math

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.parameters import check_count, check_flag
from labelgap.algorithms.powerset_ensemble import PowersetEnsemble
from labelgap.algorithms.solvers.labelsets import disjoint_labelsets, overlapping_labelsets
from labelgap.algorithms.solvers.logistic import DEFAULT_MAX_ITER, DEFAULT_TOL
from labelgap.algorithms.thresholds import Threshold
from labelgap.algorithms.transformation import Classifier

# What even a member with one class and one feature takes, in Python objects.
_LEAST_MEMBER_BYTES = 1000


class RAkEL(PowersetEnsemble):
    """Random k-labelsets (Tsoumakas, Katakis and Vlahavas, IEEE TKDE 2011).

    Each member is a `LabelPowerset` on a few labels, with the objective and the treatment of
    unknown cells described there: the default model marginalises over the combinations that fit a
    row's known cells, and an `estimator` is trained on filled rows. No row is dropped.

    Each member votes with its likeliest combination, and `predict` gives the labels that at least
    half of their members vote for, as Mulan does. `complete` conditions each member on the row's
    known cells among its labels.

    Departures from the paper and from Mulan:

    - A label's score is the mean of its members' marginal probabilities. Shares of votes would
      leave most labels tied at 0.
    - Every label gets a vote: the first overlapping sets are cut from a shuffle of all the labels,
      and only the others are drawn freely.
    - Sizes and counts that cannot be met are moved to the nearest that can.

    Parameters
    ----------
    estimator : scikit-learn classifier, default=None
        Cloned for each member. It replaces the logistic regression, so `C`, `tol` and `max_iter`
        have no effect. If it has no probabilities, a softmax of its margins stands in, and there
        is no `predict_proba`.
    labelset_size : int, default=3
        Labels in a member, or all of them if there are fewer.
    n_members : int, default=None
        Twice the number of labels by default. It is lowered to the number of sets that exist, and
        raised to the number that cover all labels. It has no effect if `disjoint`.
    disjoint : bool, default=False
        Put each label in exactly one set. The last set takes what is left over, and a single label
        left over joins the set before it.
    random_state : int, default=None
        Seeds the sets, and each part of `estimator` that has no seed of its own.
    C : float, default=1.0
        Inverse weight of the penalty. Larger values follow the training rows more closely.
    tol : float, default=0.05
        A batch of members stops one step after its Newton decrement falls below this.
    max_iter : int, default=300
        Most iterations for a batch. Reaching it gives a `ConvergenceWarning`.
    threshold : default=None
        The rule by which `predict` decides. Numbers and tuned cuts apply to the scores.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as 0.

    Attributes
    ----------
    labelsets_ : list of arrays
        Each member's labels, in ascending order.
    n_iter_ : int
        The iterations of the slowest batch. Set only without `estimator`.

    Examples
    --------
    >>> X, Y = [[0], [1], [3], [7]], [[1, 0, 1], [np.nan, 0, 1], [0, 1, 0], [0, np.nan, 0]]
    >>> model = RAkEL(labelset_size=2).fit(X, Y)
    >>> [labels.tolist() for labels in model.labelsets_]
    [[0, 1], [0, 2], [1, 2]]
    >>> model.predict([[0], [7]]).tolist()
    [[1, 0, 1], [0, 1, 0]]
    """

    has_members = True

    def __init__(
        self,
        estimator: Classifier = None,
        labelset_size: int = 3,
        n_members: int | None = None,
        disjoint: bool = False,
        random_state: int | None = None,
        *,
        C: float = 1.0,
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
        threshold: Threshold = None,
        unknown: str = "ignore",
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
        self.labelset_size = labelset_size
        self.n_members = n_members
        self.disjoint = disjoint

    def check_params(self) -> None:
        super().check_params()
        check_count("labelset_size", self.labelset_size)
        if self.n_members is not None:
            check_count("n_members", self.n_members)
        check_flag("disjoint", self.disjoint)

    def _choose_labelsets(self, n_labels: int) -> list[Array]:
        rng, size = np.random.default_rng(self.random_state), min(self.labelset_size, n_labels)
        if self.disjoint:
            return disjoint_labelsets(n_labels, size, rng)
        count = min(int(self.n_members or 2 * n_labels), math.comb(n_labels, size))
        require_memory(
            count * _LEAST_MEMBER_BYTES, f"RAkEL with {count:,} members", "Lower n_members."
        )
        return overlapping_labelsets(n_labels, size, count, rng)
