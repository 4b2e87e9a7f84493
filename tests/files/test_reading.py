import csv
import gzip
import io
import json
import os
import sys
import threading
import zipfile
from datetime import date

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from driftband.errors import DriftbandError
from driftband.tables import columnar, text_blocks, unpacking
from driftband.tables.reading import read_header, read_pieces, read_table
from driftband.tables.values import to_scores

CLEAN = "student,skill,correct\n007,José,1\n7,NA,0\nBo,x^2,1\n"
COLUMNS = ["student", "skill", "correct"]
ROWS = [("007", "José", "1"), ("7", "NA", "0"), ("Bo", "x^2", "1")]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "title with a stray quote": '"Results, 5" nails\n\n' + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace(",NA", ', "NA"'),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "mac lines": CLEAN.replace("\n", "\r"),
    "mixed lines": CLEAN.replace("\n", "\r", 2),
    "no last line end": CLEAN.rstrip(),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "title": "Results, spring; all classes\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "details": "Exported,2024-01-31\nBy,the office\n" + CLEAN,
    "note to Excel": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": CLEAN.replace("1\n", "1,,\n"),
    "footer": CLEAN + "Total,,2\n\nPrinted on Monday\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
}


@pytest.mark.parametrize("columns", [None, COLUMNS])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_as_the_clean_file(saved, spelling, columns):
    path = saved(SPELLINGS[spelling], "a[1].dat")
    assert read_table(path, columns=columns).frame.rows() == ROWS
    assert read_header(path) == COLUMNS


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1251", "Ольга"), ("cp1250", "Małgorzata"), ("cp932", "鈴木"), ("cp1252", "François")],
)
def test_an_encoding_may_first_show_late(saved, small_blocks, encoding, name):
    path = saved(("name,n\n" + "plain,1\n" * 100 + f"{name},2\n").encode(encoding))
    assert read_table(path).frame.row(-1) == (name, "2")


@pytest.mark.parametrize("name", ["Peña", "José", "Zoë", "Müller", "Søren", "João", "Área"])
def test_a_lone_western_accent_is_read_as_western(saved, name):
    path = saved(f"name,n\nplain,1\n{name},2\n".encode("latin-1"))
    assert read_table(path).frame["name"][1] == name


def test_two_encodings_in_one_file_are_refused(saved, small_blocks):
    path = saved(("name,n\n" + "Zoë,1\n" * 100).encode() + "Zoë,2\n".encode("cp1252"))
    with pytest.raises(DriftbandError, match=r"not utf-8 text near .*--encoding"):
        read_table(path)


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "cp037", "utf-16-be", "utf-7"])
def test_a_given_encoding_is_used(saved, small_blocks, encoding):
    path = saved(("élève,n\n" + "Hélène,1\n" * 50).encode(encoding))
    assert read_header(path, encoding=encoding) == ["élève", "n"]
    for source in (read_table(path, encoding=encoding), *read_pieces(path, encoding=encoding)):
        assert source.frame.rows() == [("Hélène", "1")] * 50
        assert source.guessed_encodings == {}


def test_a_byte_order_mark_is_dropped_from_a_given_encoding(saved):
    path = saved('{"a": 1}\n'.encode("utf-8-sig"))
    assert read_table(path, encoding="utf-8").frame.to_dicts() == [{"a": "1"}]


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        *((name, f"no text encoding '{name}'") for name in ("ansi-ish", "hex", "")),
        *((name, f"not {name} text near") for name in ("utf-8", "utf-16")),
    ],
)
def test_a_wrong_encoding_names_the_option(saved, encoding, message):
    with pytest.raises(DriftbandError, match=f"{message}.*--encoding"):
        read_table(saved(CLEAN.encode("cp1252")), encoding=encoding)


def test_only_a_real_guess_is_reported(saved, small_blocks):
    text = "name,n\n" + "plain,1\n" * 100 + "Ольга,2\n"
    names = ("cp1251", "utf-8", "utf-8-sig", "utf-16")
    paths = [saved(text.encode(name), name) for name in names] + [saved("name,n\na,1\n")]
    expected = {str(paths[0]): "Windows-1251"}
    source = read_table(paths)
    assert [part.guessed_encodings for part in (source, *source.split(1))] == [expected] * 3
    assert list(read_pieces(paths[0], rows=7))[-1].guessed_encodings == expected


def test_columns_are_spelled_as_asked(saved):
    frame = read_table(saved(" Student ,x,CORRECT\na,b,1\n"), columns=["correct", "student"]).frame
    assert frame.to_dicts() == [{"correct": "1", "student": "a"}]


@pytest.mark.parametrize("text", ["score\n0,5\n1\n0,25\n", 'score\n"0,5"\n1\n\n"0,25"'])
def test_one_column(saved, text):
    assert read_table(saved(text)).frame["score"].to_list() == ["0,5", "1", "0,25"]


def test_wanted_columns_find_a_header_that_looks_like_its_details(saved):
    source = read_table(saved("Class,7b\nRoom,east\nid,correct\na,1\n"), columns=["correct"])
    assert source.frame.rows() == [("1",)]


def test_a_value_is_not_taken_for_the_header(saved):
    path = saved("student,outcome\nann,hint\nbo,correct\ncy,correct\ndi,incorrect\n")
    with pytest.raises(DriftbandError, match=r"no column 'correct'.*'student', 'outcome'"):
        read_table(path, columns=["correct"])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("KC,x,KC,KC\n1,2,3,4\n", ["KC", "x", "KC#2", "KC#3"]),
        ("a,a,a#2\n1,2,3\n", ["a", "a#3", "a#2"]),
        (",a,b\n0,x,y\n", ["column 1", "a", "b"]),
        ("signal,0,1\nno,0.8,0.1\nyes,0.2,0.9\n", ["signal", "0", "1"]),
        ('"two\nlines",^.*$\n1,2\n', ["two\nlines", "^.*$"]),
        ("a,b\n", ["a", "b"]),
    ],
)
def test_header_names(saved, text, names):
    assert read_table(saved(text)).frame.columns == names


def test_skipped_rows_are_counted_and_lines_stay_true(saved):
    path = saved(
        'Title\nid,note,ok\na,"two\nlines",1\n\n , ,\nid,note,ok\nb\nc,x,maybe\nTotal,,1\n'
    )
    source = read_table(path, columns=["ok"])
    assert source.frame["ok"].to_list() == ["1", None, "maybe"]
    assert source.skipped == {"empty row": 2, "repeated header": 1, "total or footer": 1}
    with pytest.raises(DriftbandError, match=r"log\.csv, line 9: 'maybe'"), source.locating():
        to_scores(source.frame["ok"])


@pytest.mark.parametrize(
    "text", ["k,v\nTotal,1\nTotal,0\n", "move,note\nfold,\nall in,\n", "k,v\na,1\nid,v\n"]
)
def test_data_is_not_taken_for_a_footer(saved, text):
    assert read_table(saved(text)).frame.height == 2


def test_stray_quotes_are_text(saved):
    source = read_table(saved('item\tok\n5" nail\t1\n"Hi" she said\t0\n'))
    assert source.frame.rows() == [('5" nail', "1"), ("Hi she said", "0")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,0,5\n1,2\n", "line 3: the row has more cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quote opens"),
        ("", "is empty"),
        ("\n , \n", "is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "incomplete gzip"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-8] + bytes(8), "damaged"),
        (b"PAR1 and no more", "incomplete Parquet"),
        (b"PK\x03\x04 and no more", "damaged or incomplete workbook"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "not a table"),
        ('{"a": 1}\n{"a": \n', "line 2: .* is not a JSON object"),
        ('[{"a": 1}, 2]', "record 2: .* is not a JSON object"),
        (",".join(["c"] * 20_001), "the limit is 20,000"),
        ("a," * 9999 + "b\n" + "\n" * 20_000 + "1", "far fewer cells"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_get_a_message(saved, content, message):
    with pytest.raises(DriftbandError, match=message):
        read_table(saved(content), columns=["a"])


def test_a_missing_or_repeated_file_is_refused_before_any_rows(saved, tmp_path):
    path = saved(CLEAN)
    with pytest.raises(DriftbandError, match=r"Cannot read .*absent"):
        next(read_pieces([path, tmp_path / "absent"], rows=1))
    with pytest.raises(DriftbandError, match="named twice"):
        read_table([path, path])


def test_an_endless_line_is_refused(saved, small_blocks, monkeypatch):
    monkeypatch.setattr(text_blocks, "LONGEST_LINE", 1000)
    assert read_table(saved("a\n" + "x" * 1000)).frame.height == 1
    with pytest.raises(DriftbandError, match="has a line of over"):
        read_table(saved("a\n" + "x" * 1001))


def test_files_that_swell_are_refused(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "FREE_UNPACKED_BYTES", 100_000)
    zeros = b"a\n" + b"0\n" * 500_000
    with zipfile.ZipFile(tmp_path / "log.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/workbook.xml", zeros)
    for path in (saved(gzip.compress(zeros, mtime=0)), tmp_path / "log.xlsx"):
        with pytest.raises(DriftbandError, match="unpacks to over"):
            read_table(path)


def test_a_far_cell_in_a_workbook_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(DriftbandError, match="XFD1048576"):
        read_table(tmp_path / "log.xlsx")


def test_workbook(tmp_path):
    rows = [[7, date(2024, 1, 31), 1]] * 1500 + [["007", date(2024, 2, 1), "late text"]]
    header = ["ID", "day", "ok"]
    path = workbook(
        tmp_path / "log.csv",
        cover=[["About this export"]],
        log=[[], ["Title"], [], header, *rows],
        more=[header, rows[0]],
    )
    source = read_table(path, columns=["id", "day", "ok"])
    assert source.frame[[0, -1]].rows() == [
        ("7", "2024-01-31", "1"),
        ("007", "2024-02-01", "late text"),
    ]
    assert source.place(1500).endswith("sheet 'log', row 1505")
    assert source.skipped == {"on the sheet 'more', as only 'log' is read": 1}
    assert read_header(path) == header


def test_json_lines(saved):
    text = '# exported\n{"id": "007", "ok": true}\n\n{"ok": NaN, "id": 7, "late": 0.5}\n'
    source = read_table(saved(text))
    assert source.frame.rows() == [("007", "true", None), ("7", None, "0.5")]
    assert source.place(1).endswith("line 4")


def test_parquet_keeps_its_types_also_when_gzipped(saved, monkeypatch):
    monkeypatch.setattr(columnar, "_BATCH_ROWS", 3)
    frame = pl.DataFrame({"N": range(10), "day": [date(2024, 1, 31)] * 10})
    frame.write_parquet(buffer := io.BytesIO())
    for content in (buffer.getvalue(), gzip.compress(buffer.getvalue())):
        source = read_table(saved(content, "a[1].bin"), columns=["n", "day"])
        assert source.frame.equals(frame.rename({"N": "n"}))
        assert source.place(9).endswith("row 10")


def test_several_files_in_different_forms(saved, tmp_path):
    pl.DataFrame({"id": [3], "ok": [1]}).write_parquet(tmp_path / "c")
    paths = [saved("id,ok\n1,0\n", "a"), saved("OK;Id\n1;2\n", "b"), tmp_path / "c"]
    source = read_table([saved("id,ok\n", "none"), *paths])
    assert source.frame.rows() == [("1", "0"), ("2", "1"), ("3", "1")]
    assert source.place(1) == f"{paths[1]}, line 2"


def test_standard_input_serves_header_checksum_and_rows(monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode(), mtime=0)))
    )
    assert read_header("-") == COLUMNS
    with unpacking.open_input("-") as file:
        assert file.read(1000) == CLEAN.encode()
    assert read_table("-").place(0) == "standard input, line 2"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert read_header(pipe) == COLUMNS
    assert read_table(pipe).frame.rows() == ROWS


@pytest.mark.parametrize("rows", [1, 7, 200, 1000])
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_pieces_add_up_to_the_table(saved, small_blocks, form, rows):
    if form == "csv":
        lines = ["n,note", *(f'{n},"é\n{n}"' if n % 9 else f"{n},x\n" for n in range(200))]
    else:
        lines = [json.dumps({"n": n}) + "\n" * (n % 9 == 0) for n in range(200)]
    path = saved("\n".join(lines).replace("\n", "\r\n"))
    pieces = list(read_pieces(path, columns=["n"], rows=rows))
    assert [piece.frame.height for piece in pieces[:-1]] == [rows] * (199 // rows)
    assert pl.concat(piece.frame for piece in pieces)["n"].to_list() == list(map(str, range(200)))
    assert sum(sum(piece.skipped.values()) for piece in pieces) == 23
    shares = [piece.done for piece in pieces]
    assert shares == sorted(shares) and shares[-1] == 1
    in_file = path.read_text(encoding="utf-8").split("\n")
    for piece in pieces:
        for row, n in enumerate(piece.frame["n"]):
            line = in_file[int(piece.place(row).split()[-1]) - 1]
            assert line.startswith((f"{n},", f'{{"n": {n}}}'))


cell = st.text('ab1 ,;\t|"\néЖ語', min_size=1, max_size=8).map(lambda text: f"<{text}>")


@given(
    rows=st.lists(st.tuples(cell, cell, cell), max_size=40),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block=st.integers(64, 300),
)
def test_reads_whatever_python_writes(tmp_path_factory, rows, separator, line_end, encoding, block):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([COLUMNS, *rows])
    path = tmp_path_factory.mktemp("csv") / "log"
    path.write_bytes(text.getvalue().replace("\n", line_end).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_blocks, "BLOCK_BYTES", block)
        patch.setattr(text_blocks, "_TAIL_BYTES", 64)
        assert read_table(path, columns=COLUMNS).frame.rows() == rows
