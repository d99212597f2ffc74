"""Small generated problems that several test modules share."""

import numpy as np


def linear_problem(n_rows=80, n_features=12, n_labels=4, hidden=0.3, seed=0):
    """Return X, the labels with cells hidden, and all the labels. The labels are correlated."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    weights = rng.normal(size=(n_features, n_labels)) + rng.normal(size=(n_features, 1))
    margins = X @ weights / np.sqrt(n_features) + 0.3 * rng.normal(size=(n_rows, n_labels))
    truth = (margins > 0.3).astype(float)
    return X, np.where(rng.random(truth.shape) < hidden, np.nan, truth), truth


def write_arff(path, X, Y):
    """Write a MEKA file with the labels last."""
    lines = [f"@relation 'generated: -C -{Y.shape[1]}'"]
    lines += [f"@attribute x{j} numeric" for j in range(X.shape[1])]
    lines += [f"@attribute y{j} {{0,1}}" for j in range(Y.shape[1])]
    lines += ["@data"]
    lines += [
        ",".join("?" if np.isnan(cell) else f"{cell:.17g}" for cell in row)
        for row in np.hstack([X, Y])
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path
