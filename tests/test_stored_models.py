"""Model files of each format still open, and give the answers that they gave then.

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
    # Both read every parameter, also one newer than the file. scikit-learn's own may be missing.
    assert model.learner.get_params(deep=False) if "estimator" in name else repr(model.learner)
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


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_model_written_under_an_older_scikit_learn():
    model = load_model(FIXTURES / "format-1-scikit-learn-1.6.model")
    rows = {"opened": ["2025-01-01", "2025-01-02"], "channel": "phone", "amount": [60.38, 49.12]}
    predicted = predict_table(model, pd.DataFrame(rows))
    assert_allclose(predicted.billing_score, [0.2078, 0.2193], atol=1e-4)


def test_an_auto_labeler_with_both_kinds_of_trees_in_the_second_format():
    model = load_model(FIXTURES / "format-2.model")
    new = {"opened": "2025-06-01", "channel": "fax", "amount": 20}
    rows = pd.DataFrame(new | {"message": ["I was charged twice", "The parcel has not arrived"]})
    assert min(model.learner.choices_.weights[f"{kind} trees"] for kind in ("extra", "boosted")) > 0
    predicted = predict_table(model, rows)
    assert_allclose(predicted.refund_probability, [0.1883, 0.5239], atol=2e-4)
    assert_allclose(predicted.urgent_probability, [0.1042, 0.1189], atol=2e-4)
