"""JSON, compressed files, folders, and the sheets and damage of workbooks."""

import bz2
import io
import json
import lzma
import re
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from driftband.errors import DriftbandError
from driftband.tables import json_records
from driftband.tables.reading import expand, read_header, read_pieces, read_table
from driftband.tables.unpacking import zstd
from driftband.tables.writing import check_destination

CSV = b"k,y\na,1\nb,0\n"
ROWS = [("a", "1"), ("b", "0")]
RECORDS = [
    {"who": {"id": "m0"}, "result": None, "parents": [{"id": 7}, {"id": 8.5}], "tags": ["x", "y"]},
    {"who": {"id": "m1"}, "result": {"pass": True, "a.b": 10**30}, "parents": {"id": 9}},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
JSON_FORMS = {
    "lines": LINES,
    "array": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2),
    "as jq prints": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped": json.dumps({"more": "", "statements": RECORDS}),
    "deep": json.dumps({"setup": [{"a": 1}], "results": {"results": RECORDS}}, indent=1),
    "fenced": f"```json\n{json.dumps(RECORDS, indent=1)}\n```\n",
    "utf-16": json.dumps(RECORDS).encode("utf-16"),
}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize("form", JSON_FORMS)
def test_nested_json_has_dotted_names(saved, form):
    path = saved(JSON_FORMS[form])
    frame = read_table(path).frame
    assert frame.to_dict(as_series=False) == {
        "who.id": ["m0", "m1"],
        "parents": ['[{"id": 7}, {"id": 8.5}]', '{"id": 9}'],
        "parents.0.id": ["7", None],
        "parents.1.id": ["8.5", None],
        "tags": ['["x", "y"]', None],
        "result.pass": [None, "true"],
        "result.a.b": [None, str(10**30)],
        "parents.id": [None, "9"],
    }
    assert read_header(path) == frame.columns
    asked = read_table(path, columns=["Result.Pass", "tags.1", "who"]).frame
    assert asked.rows() == [(None, "y", '{"id": "m0"}'), ("true", None, '{"id": "m1"}')]
    with pytest.raises(DriftbandError, match=r"no column 'pass'.*'result.pass'"):
        read_table(path, columns=["pass"])


leaf = st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from([0.5, 2.0, "", 'é"\n'])
value = st.recursive(
    leaf, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner)
)


@given(st.lists(st.fixed_dictionaries({"n": st.just(1), "a": value}), min_size=2, max_size=4))
def test_lines_and_an_array_give_one_table(tmp_path_factory, records):
    folder = tmp_path_factory.mktemp("json")
    (folder / "array").write_text(json.dumps(records))
    (folder / "lines").write_text("\n".join(map(json.dumps, records)))
    expected = read_table(folder / "array").frame
    for name in expected.columns[-2:]:
        assert read_table(folder / "lines", columns=[name]).frame.equals(expected[[name]])


@pytest.mark.parametrize(
    "document",
    [
        {"k": ["a", "b"], "y": [1, 0]},
        {"k": {"0": "a", "1": "b"}, "y": {"0": 1, "1": 0}},
        {"log": [{"z": 1}] * 5, "rows": [{"k": "a", "y": 1}, {"k": "b", "y": 0}]},
    ],
)
def test_the_rows_of_a_json_object(saved, document):
    assert read_table(saved(json.dumps(document)), columns=["k", "y"]).frame.rows() == ROWS


def test_one_record_is_not_taken_for_a_wrapper(saved):
    path = saved(json.dumps(RECORDS[0]))
    assert read_table(path, columns=["who.id"]).frame.rows() == [("m0",)]
    assert read_table(saved("[]"), columns=["y"]).frame.shape == (0, 1)


def test_a_second_list_is_counted(saved):
    source = read_table(saved('{"new": [{"y": 1}, {"y": 0}], "old": [{"y": 1}]}'))
    assert source.skipped == {"in the list 'old', as only 'new' is read": 1}
    assert source.place(1).endswith("record 2")


def test_a_document_may_be_one_long_line_up_to_a_limit(saved, small_blocks, monkeypatch):
    monkeypatch.setattr("driftband.tables.text_blocks.LONGEST_LINE", 200)
    path = saved(json.dumps([{"y": 1}] * 100))
    assert [piece.frame.height for piece in read_pieces(path, rows=60)] == [60, 40]
    with pytest.raises(DriftbandError, match=r"not valid JSON .*line 1 column"):
        read_table(saved(path.read_text()[:-5], "cut"))
    monkeypatch.setattr(json_records, "LARGEST_DOCUMENT", 500)
    with pytest.raises(DriftbandError, match="Save it as JSON Lines"):
        read_table(path)


PACKED = {
    "zstd": zstd.compress(CSV[:8]) + zstd.compress(CSV[8:]),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "ZIP": zipped({"d/log.csv": CSV, "__MACOSX/d/._log.csv": "x", "README.txt": "x", "d/": ""}),
}


@pytest.mark.parametrize("packing", PACKED)
def test_compressed_files(saved, packing):
    assert read_table(saved(PACKED[packing])).frame.rows() == ROWS
    with pytest.raises(DriftbandError, match=f"damaged or incomplete .*{packing}"):
        read_table(saved(PACKED[packing][:-5]))


def test_a_zip_file_is_checked_and_holds_one_table(saved):
    with pytest.raises(DriftbandError, match=r"holds 'a\.csv', 'b\.csv'\. Unpack"):
        read_table(saved(zipped({"a.csv": CSV, "b.csv": CSV})))
    with pytest.raises(DriftbandError, match="damaged"):
        read_table(saved(zipped({"a.csv": CSV}, zipfile.ZIP_STORED).replace(b"a,1", b"a,0")))


def test_wildcards_and_folders(saved, tmp_path):
    names = ["logs/day-2.csv", "logs/day-10.csv", "logs/more/x[1].csv"]
    files = [str(saved(f"n\n{n}\n", name)) for n, name in enumerate(names)]
    for name in ("_SUCCESS", ".day-2.csv.crc", "README.md", "_temporary/0.csv"):
        saved("other", f"logs/{name}")
    assert expand(tmp_path / "logs") == expand(tmp_path / "logs/**/[dx]*.csv") == files
    assert expand([files[2], "-", tmp_path / "logs/*.csv"]) == [files[2], "-", *files[:2]]
    assert read_table(tmp_path / "logs").frame["n"].to_list() == ["0", "1", "2"]
    with pytest.raises(DriftbandError, match=r"Cannot read .*\*\.parquet"):
        read_table(tmp_path / "logs/*.parquet")
    with pytest.raises(DriftbandError, match="a later run would read it"):
        check_destination(tmp_path / "logs/out.csv", inputs=[tmp_path / "logs"])
    with pytest.raises(DriftbandError, match="overwrite"):
        check_destination(files[0], inputs=[tmp_path / "logs/*.csv"])
    saved("{}", "logs/_delta_log/0.json")
    with pytest.raises(DriftbandError, match="deleted rows"):
        read_table(tmp_path / "logs")


@pytest.mark.parametrize("form", ["parquet", "ipc", "csv"])
def test_a_hive_folder_has_its_partition_columns(saved, tmp_path, form):
    for shop in ("007", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"):
        path = saved("", f"log/year=2024/shop={shop}/0")
        getattr(pl.DataFrame({"y": ["1"], "year": ["own"]}), f"write_{form}")(path)
    frame = read_table(tmp_path / "log", columns=["Shop", "y", "year"]).frame
    assert frame.rows() == [("007", "1", "own"), (None, "1", "own"), ("a/b", "1", "own")]
    alone = Path(expand(tmp_path / "log")[0])
    assert read_table(alone, columns=["shop"]).frame.rows() == [("007",)]
    assert read_header(alone, columns=["shop"]) == ["y", "year", "shop"]
    assert ("shop" in read_table(alone).frame) == (form != "csv")


@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_offset_zones_uuids_and_structs(tmp_path, form):
    arrow = pytest.importorskip("pyarrow")
    key = UUID(int=2**127 + 5)
    table = arrow.table(
        {
            "t": arrow.array([0], arrow.timestamp("us", "+05:30")),
            "k": arrow.array([key.bytes], arrow.binary(16)),
            "result": [{"pass": True}],
        }
    )
    module = pytest.importorskip(f"pyarrow.{form}")
    (module.write_table if form == "parquet" else module.write_feather)(table, tmp_path / "log")
    expected = {"t": datetime(1970, 1, 1, tzinfo=UTC), "k": str(key), "result.pass": True}
    assert read_table(tmp_path / "log").frame.to_dicts() == [expected]


def workbook_parts(**sheets):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for place, cell in cells.items():
                sheet.write(place, cell, book.add_format({"bold": True}))
    with zipfile.ZipFile(content) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_sheet_by_name_or_number(saved):
    parts = workbook_parts(Old={"A1": "y", "A2": 0, "A3": 0}, New={"A1": "y", "A2": 1, "B1": "k"})
    path = saved(zipped(parts))
    assert read_table(path).frame.height == 2
    for sheet in ("new", 2, "2"):
        source = read_table(path, columns=["y"], sheet=sheet)
        assert (source.frame.rows(), source.skipped) == ([("1",)], {})
        assert read_header(path, sheet=sheet) == next(read_pieces(path, sheet=sheet)).frame.columns
    with pytest.raises(DriftbandError, match=r"no sheet 3.*--sheet.*'Old', 'New'"):
        read_table(path, sheet=3)


def test_a_workbook_with_a_wrong_checksum_is_refused(saved):
    cells = {f"A{row}": row for row in range(2, 500)}
    content = zipped(workbook_parts(log={"A1": "y"} | cells), zipfile.ZIP_STORED)
    assert read_table(saved(content)).frame.height == 498
    with pytest.raises(DriftbandError, match="CRC"):
        read_table(saved(content.replace(b"<v>300</v>", b"<v>301</v>")))


def test_only_a_far_value_is_refused_whatever_the_sheet_claims(saved):
    parts = workbook_parts(log={"A1": "y", "A2": 1, "XFD1048576": None})
    assert read_table(saved(zipped(parts))).frame.rows() == [("1",)]
    parts = workbook_parts(log={"A1": "y", "A2": 1, "Z1048576": 0})
    bare = {name: re.sub(rb"<dimension[^>]*>", b"", part) for name, part in parts.items()}
    with pytest.raises(DriftbandError, match="Z1048576"):
        read_table(saved(zipped(bare)))
    parts = workbook_parts(log={"A1": "y", "Z1": "z", "A1048576": 0})
    unplaced = {name: part.replace(b' r="A1048576"', b"") for name, part in parts.items()}
    with pytest.raises(DriftbandError, match="Z1048576"):
        read_table(saved(zipped(unplaced)))
