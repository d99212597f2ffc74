"""The demo's dataset, which needs no download."""

import numpy as np
from sklearn.datasets import load_digits

from labelgap.pipeline.dataset import Dataset


def digit_pairs() -> Dataset:
    """Return pairs of handwritten digits drawn over each other, labelled with the digits present.

    The digits are by Alpaydin and Kaynak (UCI, CC BY 4.0), as scikit-learn ships them. Each image
    is used once, so no test row shares one with a training row.
    """
    images, digits = load_digits(return_X_y=True)
    pairs = np.random.default_rng(0).permutation(len(digits))[: len(digits) // 2 * 2].reshape(-1, 2)
    return Dataset(
        X=images[pairs].sum(axis=1),
        Y=np.eye(10)[digits[pairs]].max(axis=1),
        feature_names=[f"pixel_{row}_{column}" for row in range(8) for column in range(8)],
        label_names=[f"digit_{digit}" for digit in range(10)],
    )
