import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_array_equal
from scipy import sparse

from labelgap.algorithms.arrays import dense
from labelgap.pipeline import InputError, load_dataset
from labelgap.pipeline.readers import limits, lines

HEADER = "@relation 'r: -C -2'\n@attribute x numeric\n@attribute a {0,1}\n@attribute b {0,1}\n"
CLEAN = HEADER + "@data\n1.5,1,0\n?,?,1\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arff")

    def load(content, name="d.arff", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(folder / name, **options)

    return load


def with_feature(declaration, rows):
    return HEADER.replace("numeric", declaration) + "@data\n" + "\n".join(rows)


def assert_clean(data):
    assert_array_equal(dense(data.X), [[1.5], [nan]])
    assert_array_equal(data.Y, [[1, 0], [nan, 1]])
    assert (data.feature_names, data.label_names) == (["x"], ["a", "b"])


def test_an_unknown_label_stays_unknown(load):
    assert_array_equal(load(HEADER + "@data\n1,?,1").Y, [[nan, 1]])


def test_sparse_rows_stay_sparse(load):
    text = "@relation r\n@attribute x numeric\n@attribute t {0,1}\n@data\n{0 2.5,1 1}\n{1 ?}\n{}\n"
    data = load(text, labels=["t"])
    assert (data.X.format, data.X.dtype, data.X.nnz) == ("csr", np.float64, 1)
    assert_array_equal(data.X.toarray(), [[2.5], [0], [0]])
    assert_array_equal(data.Y, [[1], [nan], [0]])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("% données de l'été\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("\n", " % it's a {note}, @data\n\n  "),
        CLEAN.replace(",", " ,\t"),
        CLEAN.replace("@attribute ", "@ATTRIBUTE\t").replace("@data", "@Data"),
        CLEAN.replace("numeric", "REAL [0, 5]").replace("a {", "a{"),
        CLEAN.replace("'", ""),
        HEADER + "@data '+15e-1' \"1\" 0\n?,?,'1'",
        HEADER + "@data\n{1 1, 0 1.5}\n?,?,1",
        CLEAN.replace("a {0,1}", "a {1,0}").replace("b {0,1}", "b integer"),
        HEADER.replace("{0,1}", "{TRUE,FALSE}") + "@data\n{0 1.5,2 FALSE}\n{0 ?,1 ?}",
    ],
)
def test_other_spellings_give_the_same_result(load, content):
    assert_clean(load(content))


def test_weights_are_skipped_with_a_warning(load):
    with pytest.warns(UserWarning, match="weights"):
        assert_clean(load(HEADER + "@data\n1.5,1,0,{2}\n{0 ?,1 ?,2 1}, {0.5}"))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(load, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert_clean(load(packed, f"d.arff.{suffix}"))
    for damaged in (packed[:-9], packed[:20] + b"??" + packed[22:], CLEAN):
        with pytest.raises(InputError, match="archive is damaged"):
            load(damaged, f"d.arff.{suffix}")


def test_a_zip_must_hold_one_file(tmp_path):
    path = tmp_path / "d.arff.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("d.arff", CLEAN)
    assert_clean(load_dataset(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("e.arff", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        load_dataset(path)


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_BYTES", 1000, CLEAN + " " * 1000),
        ("MAX_COLUMNS", 2, CLEAN),
        ("MAX_CELLS", 5, CLEAN),
        ("MAX_CELLS", 5, HEADER + "@data\n{}\n{}\n{}"),
    ],
)
def test_size_limits(load, monkeypatch, limit, value, content):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"limit of {value:,}"):
        load(gzip.compress(content.encode()), "d.arff.gz")


@pytest.mark.parametrize(
    ("declaration", "cells", "names", "expected"),
    [
        ("{YES,NO}", ["YES", "NO"], ["x"], [[1], [0]]),
        ("{2,1}", ["2", "1"], ["x=2"], [[1], [0]]),
        ("{F,M}", ["F", "M"], ["x=M"], [[0], [1]]),
        ("{no}", ["no", "?"], ["x"], [[0], [nan]]),
        ("{'?',''}", ["'?'", "''", "?"], ["x="], [[0], [1], [nan]]),
        ("{r,g,b}", ["r", "b", "?"], ["x=r", "x=g", "x=b"], [[1, 0, 0], [0, 0, 1], [nan] * 3]),
    ],
)
def test_nominal_features(load, declaration, cells, names, expected):
    # The first cell holds the first declared value, which a sparse row may omit.
    written = [f"{{0 {cell}}}" for cell in cells]
    for rows in ([f"{cell},0,0" for cell in cells], written, ["{}", *written[1:]]):
        data = load(with_feature(declaration, rows))
        assert (data.feature_names, data.nominal) == (names, (tuple(range(len(names))),))
        assert_array_equal(dense(data.X), expected)


def test_identifiers_strings_and_dates_are_left_out(load):
    ids = [f"p{i}" for i in range(12)]
    extra = f"@attribute id {{{','.join(ids)}}}\n@attribute s string\n@attribute d date 'y M'\n"
    text = HEADER.replace("@attribute x", extra + "@attribute x") + "@data\n"
    text += "\n".join(f"{name},'a, 5% {{{i % 2}}}','2020 1',{i},0,1" for i, name in enumerate(ids))
    with pytest.warns(UserWarning, match="'id', 'd'"):
        data = load(text, groups="s")
    assert_array_equal(data.X.ravel(), range(12))
    assert_array_equal(data.groups, [0, 1] * 6)


def test_a_bare_name_may_hold_a_quote(load):
    assert load(CLEAN.replace(" b ", " caf\\'e ")).label_names == ["a", "caf\\'e"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,0", "has 2 values, but the header declares 3"),
        ("1,5,0,1", "has 4 values"),
        ("1,,0", "has 2 values"),
        ("{0 1,1", "braces do not pair"),
        ("}0 1{", "braces do not pair"),
        ("{0 1} 1", "braces must enclose"),
        ("{0 1,1}", "list of pairs"),
        ("{3 1}", "'3' is not an attribute's index"),
        ("{-1 1}", "'-1' is not an attribute's index"),
        ("{0 1,1 1,0 2}", "index 0 occurs twice"),
        ("1,0,0,{x}", "weight 'x'"),
        ("'1,0,0", "never closed"),
        ("one,0,1", "column 'x': 'one' is not a number"),
        ("1,0,2", "column 'b': '2' is not among the declared values {0,1}"),
        ("Infinity,0,1", "column 'x': inf is not a finite"),
        ("{0 -1e999}", "column 'x': -inf is not a finite"),
    ],
)
@pytest.mark.parametrize("block", [1, 1000])
def test_a_bad_row_is_named(load, monkeypatch, block, row, message):
    monkeypatch.setattr(lines, "_BLOCK_CHARACTERS", block)
    with pytest.raises(InputError, match=r"d\.arff, line 10\b") as caught:
        load(f"{CLEAN}% note\n\n{row}\n1,0,0\n")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "ends before its @data"),
        (HEADER + "@data\n", "no rows"),
        (HEADER + "1,0,0\n", "line 5: expected @attribute NAME TYPE or @data"),
        (CLEAN.replace("numeric", "relational"), "line 2, attribute 'x': the type 'relational'"),
        (CLEAN.replace("b {0,1}", "b {0,"), "line 4.*closing brace"),
        (CLEAN.replace(" b ", " a "), "2 columns are named 'a'"),
        (CLEAN.replace("-2", "3"), "-C 3 must leave"),
        (CLEAN.replace("-C -2", ""), "no Mulan XML file"),
        (HEADER.replace("{0,1}", "real") + "@data\n1,1,-1", "line 6, column 'b': -1 .* either"),
        (HEADER.replace("{0,1}", "{-1,1}") + "@data\n{1 1}", "line 6, column 'b': '-1' .* either"),
        (HEADER.replace("{0,1}", "{0,x}") + "@data\n1,x,0", "column 'a': 'x' is not a label"),
        (gzip.compress(CLEAN.encode(), mtime=0), "not a text file"),
    ],
)
def test_a_bad_file_is_explained(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def quote(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"


@given(
    values=st.lists(st.text("ab'\"\\%,{} ?\né", max_size=5), min_size=3, max_size=3, unique=True),
    rows=st.lists(
        st.tuples(
            st.floats(allow_infinity=False),
            st.integers(0, 2),
            st.sampled_from([0, 1, nan]),
            st.booleans(),
        ),
        min_size=1,
    ),
)
def test_round_trip(load, values, rows):
    lines = [
        "@relation r\n@attribute x real",
        f"@attribute c {{{','.join(map(quote, values))}}}",
        f"@attribute {quote('y' + values[0])} {{0,1}}\n@data",
    ]
    for x, code, y, is_sparse in rows:
        words = ["?" if np.isnan(x) else repr(x), quote(values[code]), "?" if np.isnan(y) else y]
        pairs = [f"{j} {words[j]}" for j, cell in enumerate((x, code, y)) if cell != 0]
        lines.append("{" + ",".join(pairs) + "}" if is_sparse else ",".join(map(str, words)))
    data = load("\n".join(lines), labels=-1)
    assert data.feature_names == ["x"] + [f"c={value}" for value in values]
    assert data.label_names == ["y" + values[0]]
    assert_array_equal(dense(data.X), [[x, *np.eye(3)[code]] for x, code, _, _ in rows])
    assert_array_equal(data.Y.ravel(), [row[2] for row in rows])
    assert sparse.issparse(data.X) == any(row[3] for row in rows)
    assert not sparse.issparse(data.X) or (data.X.has_canonical_format and data.X.data.all())


def test_a_long_run_of_one_type_keeps_names_and_line_numbers(tmp_path):
    names = [f"real{j}" for j in range(1500)]
    header = "".join(f"@attribute {name} real\n" for name in names) + "@attribute y {0,1}\n"
    path = tmp_path / "d.arff"
    path.write_text(header + "@data\n{1499 2}")
    data = load_dataset(path, labels=["y"])
    assert (data.feature_names, data.X[0, 1499]) == (names, 2)
    path.write_text(header + "@attribute z relational\n")
    with pytest.raises(InputError, match="line 1502, attribute 'z'"):
        load_dataset(path)
