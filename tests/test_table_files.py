"""Tables are written back with nothing changed but the edits, and bad ones are refused."""

import csv
import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font

from labelgap.algorithms.arrays import dense
from labelgap.pipeline import InputError, load_dataset
from labelgap.pipeline.loading import read_cells
from labelgap.pipeline.readers import limits
from labelgap.pipeline.readers.sheets.frames import edited_cells
from labelgap.pipeline.readers.sheets.sheet import Edits
from labelgap.pipeline.tables.example import LABELS, example_table
from labelgap.pipeline.tables.writing import write_frame, write_sheet

EDITS = Edits({2: {1: "1"}}, {"y_probability": np.array([np.nan, 0.75])})


def rewritten(path, change):
    with (
        zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.filterwarnings("ignore:.*identifiers")
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_every_format_gives_what_the_data_frame_does(tmp_path, suffix):
    frame, path = example_table(30), tmp_path / f"t{suffix}"
    frame["opened"] = pd.to_datetime(frame.opened)
    write_frame(frame, path)
    expected, data = load_dataset(frame, LABELS), load_dataset(path, LABELS)
    assert data.schema == expected.schema
    assert_array_equal(dense(data.X), dense(expected.X))
    assert_array_equal(data.Y, expected.Y)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_csv_file_keeps_every_other_byte(tmp_path, encoding):
    before = 'Größen;für März\r\n\r\nid;Größe;y\r\n007; "1,50";0\r\n;;\r\n"a\r\n""ü"";";2,0 ; ? '
    after = (
        before.replace(";y", ";y;y_probability").replace(";0\r", ";0;\r").replace(" ? ", "1;0,75")
    )
    (path := tmp_path / "t.csv").write_bytes(before.encode(encoding))
    write_sheet(read_cells(path, ["y"]), EDITS, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == after.encode(encoding)


@given(
    cells=st.lists(st.text("a,;\"' \n\t", max_size=4).map("<{}>".format), min_size=4, max_size=4),
    delimiter=st.sampled_from(",\t"),
    suffix=st.sampled_from([".csv", ".tsv"]),
)
def test_edited_text_round_trips(tmp_path_factory, cells, delimiter, suffix):
    folder = tmp_path_factory.mktemp("edited")
    with (folder / "t.csv").open("w", newline="") as stream:
        rows = [["p", "q", "y"], [*cells[:2], "0"], [*cells[2:], ""]]
        csv.writer(stream, delimiter=delimiter).writerows(rows)
    write_sheet(read_cells(folder / "t.csv", ["y"]), EDITS, folder / f"out{suffix}")
    with (folder / f"out{suffix}").open(newline="") as stream:
        written = list(csv.reader(stream, delimiter=delimiter if suffix == ".csv" else "\t"))
    assert written[1:] == [[*cells[:2], "0", ""], [*cells[2:], "1", "0.75"]]


def test_a_workbook_keeps_its_sheets_styles_charts_and_formulas(tmp_path):
    path, out, day = tmp_path / "t.xlsx", tmp_path / "out.xlsx", datetime.datetime(2024, 1, 31)
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [
        ["Title"],
        [],
        ["id", "x", "y", "day"],
        ["007", "=1+1", 0, day],
        ["8", 3, None, day],
    ]:
        sheet.append(row)
    sheet["C5"].font = sheet["D3"].font = Font(bold=True)
    chart = BarChart()
    chart.add_data(Reference(sheet, 2, 4, 2, 5))
    sheet.add_chart(chart)
    notes = book.create_sheet("Notes")
    notes["A1"], notes["A2"] = "some", "notes"
    book.save(path)
    rewritten(path, lambda xml: xml.replace(b"</f><v />", b"</f><v>2</v>"))
    write_sheet(read_cells(path, ["y"]), EDITS, out)

    edited = openpyxl.load_workbook(out).active
    assert list(edited.values)[2:] == [
        ("id", "x", "y", "day", "y_probability"),
        ("007", "=1+1", 0, day, None),
        ("8", 3, 1, day, 0.75),
    ]
    assert edited["C5"].font.bold and edited["E3"].font.bold and not edited["E5"].font.bold
    assert edited.column_dimensions["E"].width > len("y_probability")
    assert pd.read_excel(out, header=2, engine="openpyxl").x.tolist() == [2, 3]
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(out) as new:
        changed = {name for name in old.namelist() if old.read(name) != new.read(name)}
    assert changed == {"xl/workbook.xml", "xl/worksheets/sheet1.xml"}


RECORDS = [
    f"{n:03},{'abcde'[n % 5]} ward,{n * n % 17}.5,{n % 2 if n % 3 else ''}" for n in range(24)
]


@pytest.mark.filterwarnings("ignore:.*identifiers")
@pytest.mark.parametrize(
    ("middle", "end"),
    [
        (["id,ward,x,y"], []),
        ([], ["Total,,,"]),
        ([], [",,188.0,8"]),
        ([], ["Alle,,188.0,"]),
        ([",East total,90,4"], [",West total,98,4", ",Grand Total,188,8"]),
        ([], [",Total,188,8", ",Average,8.4,0.5", "", "Source: ward books", "Confidential"]),
        ([], ["Printed on Monday,,,"]),
        ([",East total,90,4"], [",West total,98,4"]),
    ],
)
def test_rows_that_are_not_records_are_left_as_they_are(tmp_path, middle, end):
    (clean := tmp_path / "clean.csv").write_text("\n".join(["id,ward,x,y", *RECORDS]))
    lines = ["id,ward,x,y", *RECORDS[:12], *middle, *RECORDS[12:], *end]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    with pytest.warns(UserWarning, match=f"not read as records: line {14 if middle else 26}"):
        data, sheet = load_dataset(path, ["y"]), read_cells(path, ["y"])
    assert_array_equal(data.X, load_dataset(clean, ["y"]).X)
    write_sheet(sheet, sheet.edits({3: {21: "1"}}, {"p": np.arange(24.0)}), tmp_path / "out.csv")
    written = [line.rstrip(",") for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert [line for line in written if line[:1] != "0"][1:] == [
        line.rstrip(",") for line in middle + end
    ]
    assert f"{RECORDS[21]}1,21" in written


@pytest.mark.parametrize(
    "columns",
    [
        {"text": [*(f"note {n}" for n in range(20)), "the total is wrong"]},
        {"word": [*"abcdefghijklmnopqrst", "sum"], "size": [1.5] * 20 + [3]},
        {"brand": ["Shell", "Total", "Total"] * 7, "litres": np.arange(21) * 1.5},
        {"id": range(21), "x": [*np.arange(20) / 7, None], "z": [*np.arange(20) / 3, None]},
    ],
)
def test_a_last_record_with_no_label_is_still_a_record(columns):
    frame = pd.DataFrame(columns | {"y": [0, 1] * 10 + [None]})
    assert read_cells(frame, ["y"]).n_rows == 21


@pytest.mark.parametrize(
    ("header", "record", "last"),
    [
        ("film,budget,year,y", "F{0},{0}.5,{0},0", "Total Recall,,7,1"),
        ("brand,litres,price,y", "Total,{0}.5,{0},0", "Total,,2,"),
        ("id,p,q,r,y", "P{0},1,{0},{0},0", "P,20,3,4,"),
        ("text,p,q,y", '"two\nlines {0}",{0},{0},0', "my printer jams,,,"),
    ],
    ids=["a title", "a brand", "a sum by chance", "records of two lines"],
)
def test_a_record_that_resembles_a_total_or_a_note_is_kept(tmp_path, header, record, last):
    records = map(record.format, range(20))
    (path := tmp_path / "t.csv").write_text("\n".join([header, *records, last]))
    assert read_cells(path, ["y"]).n_rows == 21


def test_numbers_that_name_columns_are_no_repeated_header():
    assert read_cells(pd.DataFrame([[0, 1], [1, 0], [0, 1]]), []).n_rows == 3


def test_excels_text_with_tabs(tmp_path):
    (path := tmp_path / "t.txt").write_text(
        "id\tx\ty\r\na\t2\t0\r\nb\t3\t\r\n", "utf-16", newline=""
    )
    write_sheet(read_cells(path, ["y"]), EDITS, tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text("utf-16").endswith("b\t3\t1\t0.75\n")


def test_merged_cells_and_errors_read_as_excel_shows_them(tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "Labels"], [None, "a", "b"], [1.5, "x", "x"], [2, None, "#N/A"], [3]]:
        book.active.append(row)
    for cells in ("A1:A2", "B1:C1", "B3:B4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    data = load_dataset(tmp_path / "t.xlsx", ["a", "b"], unmarked="no")
    assert data.feature_names == ["x"]
    assert_array_equal(data.Y, [[1, 1], [1, np.nan], [0, 0]])


def test_the_sheet_with_the_labels_is_read(tmp_path):
    book = openpyxl.Workbook()
    for sheet, header in ((book.active, "about"), (book.create_sheet("Data"), "y")):
        sheet.append(["x", header])
        sheet.append([1.5, "perhaps" if header == "about" else 2])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="sheet 'Data', row 2, column 'y': 2 is not a label"):
        load_dataset(tmp_path / "t.xlsx", ["y"])


def test_a_formula_is_not_overwritten(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["id", "x", "y"], [1, 2, 0], [2, 3, '=""']])
    with pytest.raises(InputError, match="cell C3 holds a formula"):
        write_sheet(read_cells(path, []), EDITS, tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("source", ["t.csv", "t.xlsx"])
def test_no_text_becomes_a_formula_or_a_number(tmp_path, source):
    cells = ["=1+1", "#N/A", "007", "12345678901234567890", "1,5"]
    write_frame(pd.DataFrame([cells], columns=["=A1", *"bcde"]), tmp_path / source)
    edits = Edits({}, {"=B1": np.array(["=C1"], dtype=object)})
    write_sheet(read_cells(tmp_path / source, []), edits, tmp_path / "out.xlsx")
    header, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [cell.value for cell in row] == [*cells, "=C1"]
    assert {cell.data_type for cell in header + row} == {"s"}


@pytest.mark.parametrize(
    ("kind", "no", "yes"),
    [(pa.int8(), 0, 1), (pa.bool_(), False, True), (pa.string(), "0", "1"), (pa.float32(), 0, 1)],
)
def test_parquet_keeps_its_types(tmp_path, kind, no, yes):
    columns = {
        "id": pa.array([2**62 + 1, None]),
        "at": pa.array([1, 2], pa.timestamp("ns", "Asia/Tokyo")),
        "y": pa.array([no, None], kind),
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    edits = EDITS._replace(changed={2: {1: str(yes)}})
    write_sheet(read_cells(tmp_path / "t.parquet", []), edits, tmp_path / "out.parquet")
    columns |= {"y": pa.array([no, yes], kind), "y_probability": pa.array([None, 0.75])}
    assert pq.read_table(tmp_path / "out.parquet").equals(pa.table(columns))


@pytest.mark.parametrize("dtype", ["Int64", "float64", "category", "object"])
def test_a_data_frame_keeps_its_index_and_types(dtype):
    frame = pd.DataFrame({"a": 1, "b": 2, "y": [0, None]}, index=["p", "p"]).astype({"y": dtype})
    edited = edited_cells(read_cells(frame, []), EDITS)
    assert (edited.y.tolist(), edited.y.dtype.name) == ([0, 1], dtype)
    assert edited.index.equals(frame.index)
    assert frame.y.isna().iloc[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda xml: xml.replace(b'r="B2"', b'r="XFD1048576"'), "too large"),
        (
            lambda xml: xml.replace(b"</row>", b"<c/>" * 7500 + b"</row>" + b"<row/>" * 7500, 1),
            "cells",
        ),
        (lambda xml: b'<!DOCTYPE a [<!ENTITY e "1">]>' + xml, "XML entities"),
        (lambda xml: xml + b" " * 100_000, "too large"),
    ],
)
def test_a_workbook_that_expands_is_refused(tmp_path, monkeypatch, change, message):
    path = workbook(tmp_path / "t.xlsx", [["x", "y"], [1.5, 0]])
    rewritten(path, change)
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match=message):
        load_dataset(path, ["y"])


def test_a_text_that_many_cells_share_counts_for_each(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["x", "y"]])
    uses = b'<row><c t="s"><v>0</v></c></row>' * 2000
    rewritten(path, lambda xml: xml.replace(b"</row>", b"</row>" + uses))
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        members["xl/sharedStrings.xml"] = f"<sst><si><t>{'a' * 10**6}</t></si></sst>"
        for name, content in members.items():
            new.writestr(name, content)
    with pytest.raises(InputError, match="too large"):
        load_dataset(path, ["y"])


def test_a_lone_column_gains_quotes_with_its_neighbours(tmp_path):
    (path := tmp_path / "t.csv").write_text("note\nlate, again\nfine\n")
    write_sheet(read_cells(path, ["note"]), EDITS._replace(changed={}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == 'note,y_probability\n"late, again",\nfine,0.75\n'


def test_a_parquet_file_that_expands_is_refused(tmp_path):
    text = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["a" * 100_000])
    pq.write_table(pa.table({"x": text}), tmp_path / "t.parquet", store_schema=False)
    assert (tmp_path / "t.parquet").stat().st_size < 20_000
    with pytest.raises(InputError, match="too large"):
        load_dataset(tmp_path / "t.parquet", 1)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    frame = pd.DataFrame({"x": ["1,5", "2"], "d": ["31/01/2024", None], "y": ["no", None]})
    for suffix in (".csv", ".xlsx", ".parquet"):
        write_frame(frame.assign(n=[1.5, 2], t=["a b c", "打印"]), folder / f"t{suffix}")
    return folder


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@given(
    place=st.floats(0, 1),
    inserted=st.binary(max_size=2) | st.text('<>/",-.:0129e', max_size=2).map(str.encode),
    removed=st.integers(0, 2),
)
def test_a_mutated_table_is_read_and_written_or_refused(samples, suffix, place, inserted, removed):
    def mutate(content):
        start = int(place * len(content))
        return content[:start] + inserted + content[start + removed :]

    path, content = samples / f"mutated{suffix}", (samples / f"t{suffix}").read_bytes()
    path.write_bytes(content if suffix == ".xlsx" else mutate(content))
    if suffix == ".xlsx":
        rewritten(path, mutate)
    try:
        data = load_dataset(path, ["y"])
        added = Edits({}, {"p": np.zeros(len(data.Y))})
        write_sheet(read_cells(path, ["y"]), added, samples / f"out{suffix}")
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert data.X.shape == (len(data.Y), len(data.feature_names))
        assert not np.isinf(dense(data.X)).any()
