import os
import stat
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from driftband.errors import DriftbandError
from driftband.tables.atomic import atomic
from driftband.tables.clocks import to_clock
from driftband.tables.reading import read_table
from driftband.tables.values import to_numbers
from driftband.tables.writing import check_destination, write_pieces, write_table

EXTENSIONS = ["csv", "TSV", "csv.gz", "jsonl", "jsonl.gz", "xlsx", "parquet"]
LABELS = ["=SUM(A1)", "{=A1}", "'=x", "@a", "+x", "-3", "007", "http://a", 'é, "b"\nc', None]
RESULT = pl.DataFrame({"=label": LABELS}).with_columns(
    number=-0.25,
    id=2**60 + 1,
    day=date(2024, 1, 31),
    moment=datetime(2024, 1, 31, 10, 30),
    since=timedelta(hours=-30, seconds=1.5),
)


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("rows", [3, 100])
def test_results_read_back(tmp_path, extension, rows):
    write_pieces(RESULT.iter_slices(rows), path := tmp_path / f"out.{extension}")
    frame = read_table(path).frame
    assert frame["=label"].to_list() == LABELS
    assert to_numbers(frame["number"]).equals(RESULT["number"])
    for name in ("id", "day", "moment", "since"):
        assert to_clock(frame[name]).to_list() == RESULT[name].to_list()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
def test_an_empty_result_keeps_its_header(tmp_path, extension):
    write_table(RESULT.clear(), path := tmp_path / f"out.{extension}")
    assert read_table(path).frame.columns == RESULT.columns


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path, capfd):
    frame = pl.DataFrame({"=a": ["=SUM(A1)", "-1+2", "-3"], "b": [-1.5, -2.0, 3.0]})
    write_table(frame.cast({"=a": pl.Categorical}), "-")
    assert capfd.readouterr().out == "'=a,b\n'=SUM(A1),-1.5\n'-1+2,-2.0\n-3,3.0\n"
    write_table(RESULT, tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml").decode()
    assert "<f" not in sheet and "hyperlink" not in sheet and "<v>-0.25</v>" in sheet


def test_a_sheet_takes_zoned_times_as_utc(tmp_path):
    frame = pl.DataFrame({"t": [datetime(2024, 1, 31, 10, tzinfo=UTC)]})
    write_table(frame.select(pl.first().dt.convert_time_zone("Asia/Tokyo")), tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").frame.item() == "2024-01-31 10:00:00"


def test_too_many_rows_for_a_sheet(tmp_path):
    with pytest.raises(DriftbandError, match="1,048,575 rows"):
        write_table(pl.select(a=pl.int_range(1_048_576)), tmp_path / "out.xlsx")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_failure_leaves_the_old_file(tmp_path, extension):
    def pieces():
        yield from [RESULT] * 4
        raise DriftbandError("bad row")

    (path := tmp_path / f"out.{extension}").write_text("old")
    with pytest.raises(DriftbandError, match="bad row"):
        write_pieces(pieces(), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_later_piece_is_never_cut_to_fit(tmp_path):
    with pytest.raises(DriftbandError, match="'t' changes"):
        write_pieces([pl.DataFrame({"t": [1]}), pl.DataFrame({"t": [1.5]})], tmp_path / "a.parquet")


def test_check_destination(tmp_path):
    (log := tmp_path / "log.csv").write_text("a\n")
    os.link(log, tmp_path / "same.csv")
    (tmp_path / "folder.csv").mkdir()
    check_destination(tmp_path / "out.csv", inputs=[log, "-", None])
    refusals = {"a.doc": "format", "x/a.csv": "no folder", "same.csv": "overwrite"}
    for name, message in (refusals | {"folder.csv": "is a folder"}).items():
        with pytest.raises(DriftbandError, match=message):
            check_destination(tmp_path / name, inputs=[log])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_permissions_are_ordinary_and_links_are_followed(tmp_path):
    (ordinary := tmp_path / "ordinary").touch()
    write_table(RESULT, path := tmp_path / "out.csv")
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(RESULT.head(1), link)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert read_table(path).frame.height == 1


def test_only_a_dead_writers_leftovers_are_removed(tmp_path):
    path = tmp_path / "state"
    dies = f"""
import os
from driftband.tables.atomic import atomic
with atomic({str(path)!r}): os._exit(0)
"""
    subprocess.run([sys.executable, "-c", dies], check=True)
    (leftover,) = tmp_path.iterdir()
    with atomic(path) as slow:
        slow.write_text("slow")
        with atomic(path) as quick:
            quick.write_text("quick")
    assert path.read_text() == "slow" and not leftover.exists()
