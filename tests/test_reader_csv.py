import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal

from labelgap.pipeline import InputError, load_dataset

CLEAN = "dose,town,a,b\n1.5,Köln,1,0\n,Zürich,,1\n-2,Köln,0,0\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("csv") / "t.csv"

    def load(content, labels=("a", "b"), **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(path, labels, **options)

    return load


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("1.5", '"1,5"'),
        CLEAN.replace("\n", ",\n"),
        "Trial results,,,\n\n" + CLEAN + ",,,\n\n",
        "dose,town,a,b\n1.5,Köln,Yes,FALSE\nNA,Zürich,?,true\n-2,Köln,n,false",
    ],
)
def test_files_as_people_save_them(load, content):
    data = load(content)
    assert data.feature_names == ["dose", "town=Zürich"]
    assert_array_equal(data.X, [[1.5, 0], [nan, 1], [-2, 0]])
    assert_array_equal(data.Y, [[1, 0], [nan, 1], [0, 0]])


def test_the_names_settle_the_delimiter(load):
    assert load("x,a,b\n" + "p|q|r|s|t,1,0\nq|r|s|t|u,0,1\n" * 9).Y.shape == (18, 2)


def test_an_unnamed_row_number_is_left_out(load):
    with pytest.warns(UserWarning, match="no name are not used.*'column 1'"):
        assert load(",x,a,b\n0,5,1,0\n1,6,0,1\n").feature_names == ["x"]


def test_long_identifiers_stay_distinct_groups(load):
    rows = "".join(f"{10**18 + i},5,1,0\n" for i in (0, 1, 0))
    assert_array_equal(load("id,x,a,b\n" + rows, groups="id").groups, [0, 1, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,Köln,0\n", "line 5: the row has 3 cells, but the header has 4"),
        (CLEAN + "1,5,Köln,0,1\n", "line 5: the row has 5 cells"),
        (CLEAN + '1,"Köln,0,1\n', "line 5: .*quotes"),
        (CLEAN + "1,Köln,-1,0\n", "line 5, column 'a': -1 is not a label"),
        (CLEAN + "1,Köln,maybe,0\n", "line 5, column 'a': 'maybe' is not a label"),
        (CLEAN + "inf,Köln,1,0\n", "line 5, column 'dose': inf is not a finite"),
        (CLEAN + "1.O,Köln,1,0\n", "line 5, column 'dose': '1.O' is not a plain number"),
        ("x\ta\tb\n1,200\t1\t0\n3,400\t0\t1\n", "line 2, column 'x': '1,200' .* thousands or dec"),
        ("x;a;b\n950;1;0\n1.200;0;1\n", "line 3, column 'x': 1.200 .* thousands or decimals"),
        ("1.5,1,0\n2,0,1\n", "line 1: expected the columns' names"),
        ("x,a,b\n", "no rows"),
        (CLEAN * 9 + "1\0,Köln,1,0\n", "line 37: .*NUL"),
        ("x,a,a\n1,1,0\n", "2 columns are named 'a'"),
        ("a,b\n1,0\n", "no column left"),
    ],
)
def test_a_bad_file_is_explained(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_an_ignored_column_may_hold_anything(load):
    assert load(CLEAN + "1.O,Köln,1,0\n", ignore=["dose"]).X.shape == (4, 1)


@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_infinity=False, allow_nan=False),
            st.text("ab,;\"'\n ", max_size=4).map("<{}>".format),
            st.sampled_from([0, 1, None]),
        ),
        min_size=1,
    ),
    delimiter=st.sampled_from(",;\t"),
)
def test_round_trip(load, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("x", "g", "y"), *rows])
    data = load(text.getvalue(), ["y"], groups="g", unmarked="unknown")
    x, groups, y = zip(*rows, strict=True)
    assert_array_equal(data.X.ravel(), x)
    assert_array_equal(data.Y.ravel(), np.array(y, dtype=float))
    assert_array_equal(data.groups, np.unique(groups, return_inverse=True)[1])
