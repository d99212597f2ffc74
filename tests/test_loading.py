import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from labelgap.algorithms.arrays import dense
from labelgap.pipeline import InputError, load_dataset
from labelgap.pipeline.registry import registered_datasets

ARFF = "@relation r\n" + "".join(f"@attribute {name} {{0,1}}\n" for name in "axbc")
ARFF += "@data\n1,0,0,1\n0,1,0,0\n"
MEKA = ARFF.replace("@relation r", "@relation 'r: -C 1'")


def xml(names):
    labels = "".join(f'<label name="{name}"/>' for name in names)
    return f'<labels xmlns="http://mulan.sourceforge.net/labels">{labels}</labels>'


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return tmp_path

    return folder


@pytest.mark.parametrize(
    ("name", "text", "beside", "labels"),
    [
        ("Set-train-sparse.arff", ARFF, {"set.xml": xml("cb"), "other.xml": xml("x")}, "bc"),
        ("set.arff", ARFF, {"anything.xml": xml("c"), "other.xml": xml("cz")}, "c"),
        ("set-2.arff", ARFF, {"set.xml": xml("c"), "set-2.xml": xml("b")}, "b"),
        ("set-test.arff", MEKA, {"set.xml": xml("c")}, "c"),
        ("set-fold1.arff", MEKA, {"labels.xml": xml("c")}, "c"),
        ("set.arff", MEKA, {"other.xml": xml("c"), "broken.xml": "<", "set.xml": "<a/>"}, "a"),
    ],
)
def test_which_labels_are_declared(folder, name, text, beside, labels):
    assert load_dataset(folder({name: text} | beside) / name).label_names == list(labels)


def test_nested_labels_give_a_hierarchy(folder):
    nested = '<labels><label name="c"><label name="a"><label name="b"/></label></label></labels>'
    path = folder({"d.arff": ARFF, "d.xml": nested})
    assert load_dataset(path).hierarchy == [(0, 1), (2, 0)]
    assert load_dataset(path, ignore=["b"]).hierarchy == [(1, 0)]


@pytest.mark.parametrize(
    ("options", "features", "labels"),
    [
        ({"labels": 2}, "bc", "ax"),
        ({"labels": np.int64(-1)}, "axb", "c"),
        ({"labels": ["c", "a"]}, "xb", "ac"),
        ({"labels": 1, "ignore": ["a"], "groups": "c"}, "b", "x"),
    ],
)
def test_choosing_columns(folder, options, features, labels):
    data = load_dataset(folder({"d.arff": MEKA, "d.xml": "<broken"}), **options)
    assert (data.feature_names, data.label_names) == (list(features), list(labels))


def test_a_folder_gives_a_split(folder):
    test = MEKA[: MEKA.index("@data")] + "@data\n{0 1,2 1}"
    data = load_dataset(folder({"contest_train.arff": MEKA, "contest_test.arff": test}))
    assert (data.n_train, data.hierarchy) == (2, None)
    assert_array_equal(dense(data.X), [[0, 0, 1], [1, 0, 0], [0, 1, 0]])
    assert_array_equal(data.Y.ravel(), [1, 0, 1])


def test_the_training_file_decides_the_features(folder):
    files = {"train.csv": "c,e,y\nred,,1\nblue,,0\ntan,,0", "test.csv": "c,e,y\nred,1,1\npink,2,0"}
    with pytest.warns(UserWarning, match="not used as features: 'e'"):
        data = load_dataset(folder(files), -1)
    assert data.feature_names == ["c=blue", "c=red", "c=tan"]
    assert_array_equal(data.X[3:], [[0, 1, 0], [0, 0, 0]])


def test_string_groups_are_matched_across_a_sparse_split(folder):
    header = "@relation '-C 1'\n@attribute y {0,1}\n@attribute x real\n@attribute g string\n@data\n"
    files = {"train.arff": header + "{2 p}\n{2 q}", "test.arff": header + "{2 q}\n{2 r}\n{2 p}"}
    assert_array_equal(load_dataset(folder(files), groups="g").groups, [0, 1, 1, 2, 0])


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {}, "holds no file"),
        ({"a.arff": MEKA, "b.arff": MEKA}, {}, "one pair of files"),
        ({"a-train.arff": MEKA, "b-test.arff": MEKA}, {}, "one pair of files"),
        ({"train.arff": MEKA, "test.arff": MEKA.replace(" x ", " z ")}, {}, "column 2 is 'x'"),
        ({"train.arff": MEKA, "test.arff": MEKA.replace("{0,1}", "{1,0}")}, {}, "differ"),
        ({"train.csv": "x,y\n1,0", "test.csv": "x,y\n1,2"}, {"labels": -1}, "test.csv, line 2"),
        ({"d.arff": ARFF, "d.xml": xml("cz")}, {}, "not attributes of .*: 'z'"),
        ({"d.arff": ARFF, "d.xml": "<labels>"}, {}, "d.xml is not .* line 1"),
        ({"d.arff": ARFF, "d.xml": '<!DOCTYPE a [<!ENTITY e "c">]>' + xml(["&e;"])}, {}, "Entit"),
        ({"d.arff": ARFF, "p.xml": xml("b"), "q.xml": xml("c")}, {}, "different labels"),
        ({"d.csv": "x,y\n1,0"}, {}, "Give `labels`"),
        ({"d.csv": "x,g,y\n1,,0"}, {"labels": -1, "groups": "g"}, "line 2, column 'g'"),
        ({"d.arff": ARFF}, {"labels": ["cc"]}, "no column 'cc'.*Did you mean 'c'"),
        ({"d.arff": ARFF}, {"labels": 0}, "at least one label"),
        ({"d.arff": ARFF}, {"labels": []}, "no label is left"),
        ({"d.arff": ARFF}, {"labels": 1.5}, "a count or a list"),
        ({"d.arff": ARFF}, {"labels": ["a"], "ignore": ["a"]}, "also in `ignore`"),
        ({"d.arff": MEKA}, {"ignore": ["z"]}, "no column 'z'"),
    ],
)
def test_a_mistake_is_explained(folder, files, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(folder(files), **options)


def test_wrong_names_and_formats(folder):
    path = folder({"data.arff": MEKA, "data.doc": "Some words"})
    with pytest.raises(InputError, match="Did you mean 'enron'"):
        load_dataset("enrno")
    with pytest.raises(InputError, match=r"Did you mean .*data\.arff"):
        load_dataset(path / "date.arff")
    with pytest.raises(InputError, match="not in a supported format"):
        load_dataset(path / "data.doc")


def shape(data):
    """Count a nominal attribute once, as published tables do."""
    extra = sum(len(columns) - 1 for columns in data.nominal)
    return data.X.shape[0], data.X.shape[1] - extra, data.Y.shape[1]


@pytest.mark.parametrize(
    ("name", "positives", "n_train"),
    [
        ("enron", 5750, 1123),
        ("medical", 1218, 333),
        ("yeast", 10241, 1500),
        ("emotions", 1108, 391),
        ("scene", 2585, 1211),
        ("birds", 654, 322),
        ("genbase", 829, 463),
        ("corel5k", 17610, 4500),
        ("bibtex", 17762, 4880),
        ("delicious", 306317, 12920),
        ("tmc2007_500", 61708, 21519),
        ("business", 7939, 2000),
        ("mi_complications", 1620, None),
    ],
)
def test_registered_datasets(real_data, name, positives, n_train):
    entry = registered_datasets()[name]
    if not entry.is_downloaded():
        pytest.skip(f"{name} is not downloaded")
    data = load_dataset(name)
    assert shape(data) == (entry.rows, entry.features, entry.labels)
    assert (data.Y.sum(), data.n_train) == (positives, n_train)


@pytest.fixture
def samples(real_data):
    if not (real_data / "formats").is_dir():
        pytest.skip("the format samples are absent")
    return real_data / "formats"


@pytest.mark.parametrize(
    ("name", "size", "positives", "unknown"),
    [
        ("Music.arff", (592, 71, 6), 1107, 0),
        ("Music-test.arff", (101, 71, 6), 196, 0),
        ("Music_missing_classes.arff", (592, 71, 6), 0, 3552),
        ("Enron.arff.bz2", (1702, 1001, 53), 5750, 0),
        ("hierarchical-train.arff", (800, 82, 364), 5704, 0),
        ("foodtruck.arff", (407, 21, 12), 932, 0),
        ("enron_data_target.mat", (1702, 1001, 53), 5750, 0),
        ("medical_missing.mat", (978, 1449, 45), 945, 10453),
        ("education_v73.mat", (5000, 550, 33), 7303, 0),
        ("yeast_test.svm", (917, 103, 14), 3899, 0),
        ("delicious_test_xc.txt", (3185, 500, 983), 60380, 0),
        ("bibtex_sparse.mat", (7395, 1836, 159), 17762, 0),
    ],
)
def test_published_samples(samples, name, size, positives, unknown):
    data = load_dataset(samples / name)
    assert (shape(data), np.nansum(data.Y), np.isnan(data.Y).sum()) == (size, positives, unknown)
    assert all((data.Y[:, a] >= data.Y[:, b]).all() for a, b in data.hierarchy or ())


def test_copies_in_other_formats_agree(real_data, samples):
    with pytest.warns(UserWarning, match="'protein'"):
        genbase = load_dataset(real_data / "genbase")
    copy = load_dataset(samples / "genbase_train_test.mat")
    assert_array_equal(genbase.X, copy.X)
    assert_array_equal(genbase.Y, copy.Y)
    emotions, copy = (
        load_dataset(real_data / "emotions"),
        load_dataset(samples / "emotions.csv", -6),
    )
    assert_allclose(emotions.X, copy.X, rtol=1e-14)
    assert_array_equal(emotions.Y, copy.Y)


def test_multi_target_data_is_refused(samples):
    with pytest.raises(InputError, match="'2' is not a label value"):
        load_dataset(samples / "solar_flare.arff")
