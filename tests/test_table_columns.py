"""How a table's columns are read, whatever their spelling."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from labelgap.algorithms.arrays import dense
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.pipeline import InputError, load_dataset
from labelgap.pipeline.loading import read_table
from labelgap.pipeline.readers.sheets.frames import read_frame
from labelgap.pipeline.tables.codings import encode_columns

ROWS = np.arange(40)
SCATTERED = np.random.default_rng(0).permutation(1000)[:40]


def read(**columns):
    n_rows = len(next(iter(columns.values())))
    frame = pd.DataFrame(columns | {"y": np.arange(n_rows) % 2})
    return read_table(frame, ["y"], [], None)


def encode(reading, **columns):
    return dense(encode_columns(read_frame(pd.DataFrame(columns)), reading.data.schema.codings))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "-2", "1.200,25"], [1.5, -2, 1200.25]),
        (["$1,200.50", "($3)", "1,200"], [1200.5, -3, 1200]),
        (["1\N{NO-BREAK SPACE}200,5 €", "−2 €", "1'000"], [1200.5, -2, 1000]),
        (["15%", "7.5 %", "#DIV/0!", "-", "n/a"], [0.15, 0.075, nan, nan, nan]),
        (["70 kg", "81.5kg", "<5"], [70, 81.5, 5]),
        (["1.125", "2", "\N{FULLWIDTH DIGIT THREE}"], [1.125, 2, 3]),
        (["1,00,000", "12-"], [100_000, -12]),
        ([" $1,200.50 ", " $-   ", "TBD"], [1200.5, 0, nan]),
    ],
)
def test_numbers_as_they_are_shown(cells, expected):
    assert_allclose(read(x=cells).data.X.ravel(), expected)


@given(
    cents=st.lists(st.integers(-(10**10), 10**10), min_size=2),
    marks=st.sampled_from([",.", ".,", " ,"]),
)
def test_formatted_numbers_round_trip(cents, marks):
    cells = [f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in [*cents, 50]]
    assert_allclose(read(x=cells).data.X.ravel()[:-1], np.divide(cents, 100))


def test_a_doubtful_mark_follows_other_columns_and_then_the_training_table():
    assert_array_equal(read(x=["1.200", "950"], z=["1,5", "2"]).data.X[:, 0], [1200, 950])
    assert_array_equal(read(x=["1,200", "950"], z=["1.5", "2"]).data.X[:, 0], [1200, 950])
    assert encode(read(x=["1.200,5", "3"]), x=["1.200"]) == 1200


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%A, %B %d, %Y",
        "%Y%m%d",
        "%Y年%m月%d日",
    ],
)
def test_dates_in_any_spelling(spelling):
    dates = [datetime.date(2024, 2, 3), datetime.date(1999, 12, 31)]
    data = read(x=[*(date.strftime(spelling) for date in dates), None]).data
    days = [(date - datetime.date(1970, 1, 1)).days for date in dates]
    assert_array_equal(data.X[:, 0], [*days, nan])
    assert_array_equal(data.X[:, data.feature_names.index("x:weekend")], [1, 0, nan])


def test_times_keep_their_local_hour():
    data = read(x=["2024-01-01T06:00:00+09:00", "1/13/2024 6:00 PM"]).data
    assert_allclose(data.X[:, data.feature_names.index("x:hour_sin")], [1, -1])


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%d-%b-%y"])
def test_two_digit_years_stay_together(spelling):
    dates = pd.to_datetime([f"{year}-01-31" for year in (1938, 1944, 1949, 1955, 1970, 2003)])
    reading = read(x=[*dates.strftime(spelling), "TBD", "#VALUE!"])
    days = (dates - pd.Timestamp(0)).days
    assert_array_equal(reading.data.X[:, 0], [*days, nan, nan])
    assert encode(reading, x=dates[:1].strftime(spelling))[0, 0] == days[0]


def test_durations_may_pass_a_day():
    assert_allclose(read(x=pd.to_timedelta([6, 36, 240], "h")).data.X[:, 0], [0.25, 1.5, 10])


def test_a_new_date_is_read_like_the_training_tables():
    reading = read(x=["01/02/2024", "31/01/2024"])
    assert_array_equal(encode(reading, x=["01/02/2024"]), reading.data.X[:1])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ["01/02/2024", "03/04/2024"],
            "row 1, column 'x': '01/02/2024' may have the day or the mon",
        ),
        (["13/02/2024", "02/13/2024"], "may have the day or the month"),
        (["2024-01-01", "2024-02-30"], "row 2, column 'x': '2024-02-30' is not a date"),
        (["2024-01-01", "2024-13-01"], "is not a date"),
        (["1,200", "950"], "row 1, column 'x': '1,200' .* thousands or decimals"),
        (["950", "1.200"], "row 2, column 'x': 1.200 .* thousands or decimals"),
        (["5 kg", "7", "8", "9 lb"], "'5 kg' is not a plain number.*same goes for '9 lb'"),
    ],
)
def test_what_cannot_be_told_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read(x=cells)


@pytest.mark.parametrize(
    ("name", "cells", "use"),
    [
        ("x", np.random.default_rng(0).permutation(ROWS), "not used: identifiers"),
        ("x", [f"{n:04}" for n in SCATTERED], "not used: identifiers"),
        ("x", 10**17 + SCATTERED, "not used: identifiers"),
        ("x", [f"u{n}@example.org" for n in ROWS], "not used: identifiers"),
        ("x", [f"患者 {n}" for n in SCATTERED], "not used: identifiers"),
        ("Order no.", SCATTERED, "not used: identifiers"),
        ("patientId", ROWS // 2, "not used: identifiers"),
        ("shop_id", ROWS % 3, "categories"),
        ("paid", SCATTERED, "numbers"),
        ("x", ROWS / 7, "numbers"),
        ("x", ["01234", "20095"] * 20, "categories"),
        ("x", ["0", "1", "2", "3+"] * 10, "categories"),
        ("x", ["New York", "Los Angeles", "Paris", "Rome"] * 10, "categories"),
        ("x", ["Yes", "NO", "yes", None] * 10, "yes or no"),
        ("x", [1, None] * 20, "marked or blank"),
        ("x", [f"printer {chr(97 + n % 26) * 3} is broken" for n in ROWS], "text"),
        ("x", [f"打印机{chr(0x4E00 + n)}坏了" for n in ROWS], "text"),
        ("x", [None, "NA"] * 20, "not used: empty"),
    ],
)
def test_what_a_column_holds(name, cells, use):
    reading = read(first=ROWS % 5, **{name: cells})
    assert reading.uses[name] == use
    assert (reading.data.X.shape[1] == 1) == use.startswith("not used")


def test_codings_apply_by_name_and_allow_unseen_values():
    reading = read(c=["A1", "007", "b", "B "], two=["m", "f", "m", "f"], mark=["x", None] * 2)
    assert reading.data.feature_names == ["c=007", "c=A1", "c=b", "two=m", "mark=x"]
    X = encode(reading, extra=[1, 2, 3], MARK=[None] * 3, two=["M", "d", None], c=[7, 8, None])
    assert_array_equal(X, [[1, 0, 0, 1, 0], [0, 0, 0, nan, 0], [nan, nan, nan, nan, 0]])
    with pytest.raises(InputError, match=r"lacks columns .*: 'two', 'mark'"):
        encode(reading, c=["b"])


@pytest.mark.parametrize(
    ("texts", "new"),
    [
        (["the printer jams", "my invoice is wrong", "call me back"], "PRINTING fails"),
        (["打印机卡纸了", "发票金额不对", "请回电话"], "无法打印"),
        (["प्रिंटर खराब है", "बिल गलत आया", "मुझे फोन करें"], "नया प्रिंटर"),
    ],
)
def test_texts_on_one_subject_share_features(texts, new):
    reading = read(x=texts)
    overlaps = (reading.data.X @ encode(reading, x=[new]).T).ravel()
    assert_array_equal(overlaps > 0, [True, False, False])


def test_test_rows_have_no_say_in_the_features_of_training_rows():
    texts = [f"note {chr(97 + n % 7)} on {chr(107 + n % 5)} here" for n in range(30)]
    results = []
    for test_text in ("note a on k here", "altogether other words"):
        data = read(amount=[*range(0, 3000, 100), 0.5], note=[*texts, test_text]).data
        preprocessor = Preprocessor(n_text_features=data.n_text_features)
        results.append(dense(preprocessor.fit_transform(data.X[:30])))
    assert_array_equal(*results)
    assert_allclose(results[0][:, 0].std(), 1)
    assert_allclose(np.linalg.norm(results[0][:, 1:], axis=1), 1)


@pytest.mark.parametrize(
    ("training", "others"),
    [
        (["m", "f"] * 20, ["d", "x", "m"]),
        (["1", "2", "3", "4"] * 10, ["5+", "5+", "1"]),
        ([f"c{n}" for n in range(100)] * 2, ["c100", "c101", "c1"]),
        ([f"{n}x" for n in range(12)] + ["1x"] * 2, [f"{n}y" for n in range(12)]),
        (["2024-01-31", "2024-02-29"] * 20, ["2024-03-01 12:00"]),
        ([None] * 40, ["1.5", "2"]),
    ],
    ids=["third value", "scale", "too many", "identifiers", "times", "empty"],
)
def test_test_rows_have_no_say_in_a_columns_kind(training, others):
    def dataset(cells):
        return read(amount=np.arange(len(cells)) % 7 / 2, x=cells).data

    alone, together = dataset(training), dataset(training + others)
    assert together.feature_names != alone.feature_names
    coded = pickle.loads(pickle.dumps(together)).coded_by(np.arange(len(training)))
    assert (coded.schema, coded.nominal) == (alone.schema, alone.nominal)
    assert coded.X.shape == (len(together.Y), len(alone.feature_names))
    assert_array_equal(coded.X[: len(training)], alone.X)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["WAAR", "onwaar", "unknown"], [1, 0, nan]),
        (["J", "n", None], [1, 0, nan]),
        (["+", "-", "?"], [1, 0, nan]),
        (["x", "no", "TBD"], [1, 0, nan]),
    ],
)
def test_labels_in_other_words(cells, expected):
    frame = pd.DataFrame({"x": [1.5, 2, 3], "Flu": cells})
    assert_array_equal(load_dataset(frame, ["flu"]).Y.ravel(), expected)


def test_a_mark_beside_yes_is_not_guessed_at():
    frame = pd.DataFrame({"x": 1.5, "y": ["yes", "no", "x", "-", "no"]})
    with pytest.raises(InputError, match=r"row 3, .*'x' may mean yes, no or .*goes for '-'"):
        load_dataset(frame, ["y"])


def test_a_score_before_the_labels_is_the_tables_own():
    assert read(y_score=[1.5, 2]).data.feature_names == ["y_score"]


MARKS = pd.DataFrame({"x": [1.5, 2, 3, 4], "a": ["x", "", "", "?"], "b": ["", "X", "", "x"]})
TAGS = pd.DataFrame({"x": [1.5, 2, 3, 4], "t": ["a", "B, a ", "", "NA"]})


@pytest.mark.parametrize(
    ("frame", "unmarked", "expected"),
    [
        (MARKS, "no", [[1, 0], [0, 1], [0, 0], [nan, 1]]),
        (MARKS, "by-row", [[1, 0], [0, 1], [nan, nan], [nan, 1]]),
        (MARKS, "unknown", [[1, nan], [nan, 1], [nan, nan], [nan, 1]]),
        (TAGS, "no", [[1, 0], [1, 1], [0, 0], [nan, nan]]),
        (TAGS, "by-row", [[1, 0], [1, 1], [nan, nan], [nan, nan]]),
        (TAGS, "unknown", [[1, nan], [1, 1], [nan, nan], [nan, nan]]),
    ],
)
def test_unmarked_cells_mean_what_the_user_says(frame, unmarked, expected):
    labels = list(frame.columns[1:])
    assert_array_equal(load_dataset(frame, labels, unmarked=unmarked).Y, expected)
    with pytest.raises(InputError, match="Say what an unmarked cell means"):
        load_dataset(frame, labels)


def test_a_column_with_noes_keeps_its_blanks_unknown():
    frame = MARKS.assign(b=["no", "", "YES", "y"])
    assert_array_equal(load_dataset(frame, ["a", "b"], unmarked="no").Y[:, 1], [0, nan, 1, 1])


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["a|b", "b", "a", "a"], ["a", "b"]),
        (["a b", "b", "a", "b a"], ["a", "b"]),
        (["['a', 'b']", "[]", "['a']", "['a']"], ["a", "b"]),
        ([["a", "b"], ["b"], None, ["a"]], ["a", "b"]),
        (["heart failure", "flu", "flu", "none"], ["flu", "heart failure"]),
    ],
)
def test_tags_in_any_spelling(cells, names):
    assert load_dataset(TAGS.assign(t=cells), ["t"], unmarked="no").label_names == names


def test_labels_by_pattern_leave_out_added_columns():
    frame = pd.DataFrame({"x": [1.5, 2], "dx_a": [0, 1], "dx_b": [1, 0], "dx_a_probability": 0.3})
    with pytest.warns(match="count as known"), pytest.warns(match="not used.*dx_a_prob"):
        data = load_dataset(frame, ["dx_*"])
    assert (data.label_names, data.feature_names) == (["dx_a", "dx_b"], ["x"])
