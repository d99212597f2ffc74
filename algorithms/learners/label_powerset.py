"""Label Powerset: one multi-class model, with a class for each combination of labels."""

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.algorithms.powerset_ensemble import PowersetEnsemble


class LabelPowerset(PowersetEnsemble):
    """A classifier over the label combinations that occur in training (Boutell et al., 2004).

    The default is a multinomial logistic regression. With p_ic the probability of combination c
    for row i, and s the share of cells that are known, it minimises::

        sum over i of -log(sum of p_ic over the c that fit i's known cells)  +  s ||W||^2 / (2 C)

    On complete labels that is scikit-learn's `LogisticRegression(C)` on the combinations.

    `predict` gives the likeliest combination. A label's score is its marginal: the summed
    probability of the combinations that contain it. `complete` also conditions on the row's known
    cells. Time and memory grow with rows times combinations, so use `RAkEL` if most rows have a
    combination of their own. The default model needs 8 GB at about 120 million of that product.

    The original method knows no unknown cells; their treatment is ours. One binary model a label
    first fills them, setting the likeliest to 1 until the label has as many positives as expected.
    The filled rows supply the classes. The default model then forgets the filling and marginalises
    as above; s keeps the penalty in proportion to the evidence, and does not count rows and labels
    with no known cell. An `estimator` is trained on the filled rows, which its own copies filled.

    Unlike Mulan's version, scores are always marginals, and of equally likely combinations the
    first in sorted order wins, not a random one.

    Parameters
    ----------
    estimator : scikit-learn classifier, default=None
        It replaces the logistic regression, so `C`, `tol` and `max_iter` have no effect. If it has
        no probabilities, a softmax of its margins stands in, and there is no `predict_proba`.
    C : float, default=1.0
        Inverse weight of the penalty. Larger values follow the training rows more closely.
    tol : float, default=0.05
        The fit stops one step after its Newton decrement falls below this.
    max_iter : int, default=300
        Most iterations. Reaching it gives a `ConvergenceWarning`.
    threshold : default=None
        The rule by which `predict` decides. Numbers and tuned cuts apply to the marginals.
    unknown : {"ignore", "negative"}, default="ignore"
        "negative" reads unknown cells as 0.
    random_state : int, default=None
        Seeds each part of `estimator` that has no seed of its own.

    Attributes
    ----------
    n_iter_ : int
        Set only without `estimator`.

    Examples
    --------
    >>> X, Y = [[0], [1], [3], [7]], [[1, 0], [np.nan, 0], [0, 1], [0, np.nan]]
    >>> LabelPowerset().fit(X, Y).predict([[0], [7]]).tolist()
    [[1, 0], [0, 1]]
    """

    def _choose_labelsets(self, n_labels: int) -> list[Array]:
        return [np.arange(n_labels)]
