import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from problems import linear_problem
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier

import labelgap
from labelgap import BinaryRelevance
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.pipeline import InputError
from labelgap.pipeline.methods import built_in_learners
from labelgap.pipeline.model_file import Model, dump_model, foreign_types, load_model
from labelgap.pipeline.readers import limits

X, Y, _ = linear_problem(40, n_features=3, n_labels=3)


class OwnLearner(BinaryRelevance):
    pass


def trained(learner, X=X):
    preprocessor = Preprocessor().fit(X)
    learner.fit(preprocessor.transform(X), Y)
    return Model(preprocessor, learner, ["x", "y", "z"], ["a", "b", "ç"])


def rewritten(content, member, change):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return result.getvalue()


@pytest.fixture(scope="module")
def content():
    return dump_model(trained(BinaryRelevance()))


def assert_survives(model, X):
    loaded = load_model(dump_model(model))
    assert (loaded.feature_names, loaded.label_names) == (model.feature_names, model.label_names)
    assert_array_equal(loaded.predict(X), model.predict(X))
    before, after = (
        each.learner.complete(each.preprocessor.transform(X), Y) for each in (model, loaded)
    )
    assert_array_equal(after, before)


@pytest.mark.parametrize("name", built_in_learners().values())
@pytest.mark.parametrize("features", [X, sparse.csr_matrix(X.clip(0))], ids=["dense", "sparse"])
def test_every_learner_survives(name, features):
    assert_survives(trained(getattr(labelgap, name)(), features), features)


def test_a_base_estimator_survives():
    assert_survives(trained(BinaryRelevance(ExtraTreesClassifier(2))), X)


def test_a_foreign_learner_needs_the_callers_trust():
    content = dump_model(trained(OwnLearner()))
    assert foreign_types(content) == ["test_model_file.OwnLearner"]
    with pytest.raises(InputError, match=r"does not trust: test_model_file\.OwnLearner"):
        load_model(content)
    assert type(load_model(content, foreign_types(content)).learner) is OwnLearner


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("pathlib", "Path"),
        ("labelgap.algorithms.base", "ABC"),
        ("labelgap.algorithms.base", "_require_finite"),
        ("labelgap.algorithms.base.warnings", "catch_warnings"),
        ("labelgap.pipeline.store", "Store"),
    ],
)
def test_the_file_cannot_choose_what_is_trusted(content, module, name):
    def swap(text):
        schema = json.loads(text)
        schema["content"][1] |= {"__module__": module, "__class__": name}
        return json.dumps(schema)

    with pytest.raises(InputError, match=f"does not trust: {module}.{name}"):
        load_model(rewritten(content, "schema.json", swap))


def test_a_pickle_is_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(InputError, match="not a labelgap model"):
        load_model(pickle.dumps(Touch()))
    assert not (tmp_path / "ran").exists()


def test_a_path_will_do(content, tmp_path):
    (path := tmp_path / "m.zip").write_bytes(content)
    assert load_model(str(path)).label_names == ["a", "b", "ç"]
    with pytest.raises(InputError, match=r"none\.model cannot be read"):
        load_model(tmp_path / "none.model")


def test_a_later_format_is_refused(content):
    with pytest.raises(InputError, match=r"m\.model has format 99.*Upgrade"):
        load_model(
            rewritten(content, "labelgap.json", lambda _: '{"format": 99}'), source="m.model"
        )


def test_an_archive_past_the_limit_is_refused(content, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", len(content))
    with pytest.raises(InputError, match="too large"):
        load_model(content)


@given(place=st.floats(0, 1), inserted=st.binary(max_size=2), removed=st.integers(0, 2))
def test_a_damaged_file_is_refused_or_unharmed(content, place, inserted, removed):
    start = int(place * len(content))
    try:
        model = load_model(content[:start] + inserted + content[start + removed :])
    except InputError as error:
        assert "The model" in str(error)
    else:
        assert np.array_equal(model.predict(X), load_model(content).predict(X))
