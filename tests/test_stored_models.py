"""Model files that release 0.1.0 wrote still open, and give the answers that they gave then.

The archive holds each learner, fitted to generated rows, with those answers. Never write it anew.
"""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from labelgap.pipeline import load_model, predict_table

FIXTURES = Path(__file__).parent / "fixtures"
ARCHIVE = zipfile.Path(FIXTURES / "learners-format-1.zip")
ANSWERS = json.loads((ARCHIVE / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_a_learner(name):
    model = load_model((ARCHIVE / f"{name}.model").read_bytes())
    X, Y = np.array(ANSWERS["X"]), np.array(ANSWERS["Y"])
    X = model.preprocessor.transform(sparse.csr_matrix(X.clip(0)) if "sparse" in name else X)
    assert repr(model.learner)  # It reads every parameter, also one that is newer than the file.
    for method, expected in ANSWERS["models"][name].items():
        arguments = (X, Y) if method == "complete" else (X,)
        assert_allclose(getattr(model.learner, method)(*arguments), expected, atol=1e-4)


def test_every_kind_of_column():
    with (ARCHIVE / "table.csv").open(encoding="utf-8") as stream:
        expected = pd.read_csv(stream)
    model = load_model((ARCHIVE / "table.model").read_bytes())
    predicted = predict_table(model, expected.iloc[:, :-3])
    assert predicted.tags.fillna("").tolist() == expected.tags.fillna("").tolist()
    assert_allclose(predicted.iloc[:, -2:], expected.iloc[:, -2:], atol=2e-4)


def test_the_example_table():
    model = load_model((FIXTURES / "format-1.model").read_bytes())
    new = {"opened": "2025-06-01", "channel": "fax", "amount": 20}
    rows = pd.DataFrame(new | {"message": ["I was charged twice", "The parcel has not arrived"]})
    predicted = predict_table(model, rows)
    assert predicted.billing.tolist() == ["yes", "no"]
    assert_allclose(predicted.billing_probability, [0.9404, 0.037], atol=1e-4)
