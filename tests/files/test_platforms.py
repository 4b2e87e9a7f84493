"""What differs between machines, and what goes wrong while a file is written."""

import io
import os
import signal
import subprocess
import sys
from datetime import UTC, date, datetime
from uuid import UUID

import polars as pl
import pytest

import driftband as db
from driftband.cli import main
from driftband.tables.frames import to_polars
from driftband.tables.reading import read_table
from driftband.tables.writing import write_table

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def python(code, cwd, **variables):
    command = [sys.executable, "-c", code]
    options = {"capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(command, cwd=cwd, env=os.environ | variables, **options)


@pytest.mark.parametrize("encoding", ["cp1252", "cp932", "ascii"])
@pytest.mark.parametrize("command", [[], ["track"], ["plan"]])
def test_help_is_piped_in_any_encoding(monkeypatch, encoding, command):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(piped := io.BytesIO(), encoding))
    main([*command, "--help"])
    sys.stdout.flush()
    assert b"Usage" in piped.getvalue()


def test_zoned_times_need_no_zones_from_the_system(tmp_path):
    code = """
import polars as pl
from driftband.cli.console import print_table
from driftband.tables.clocks import to_clock
print_table(to_clock(pl.Series("t", ["2024-01-31 10:00+01:00"])).to_frame())
"""
    assert "2024-01-31 09:00:00+00:00" in python(code, tmp_path, PYTHONTZPATH="").stdout


def test_an_offset_zone_in_arrow_and_pandas():
    arrow, pandas = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    table = arrow.table({"t": arrow.array([0], arrow.timestamp("us", "+05:30"))})
    before = dict(os.environ)
    for given in (table, table.to_pandas(), table.to_pandas(types_mapper=pandas.ArrowDtype)):
        assert to_polars(given, ["t"]).rows() == [(datetime(1970, 1, 1, tzinfo=UTC),)]
    assert dict(os.environ) == before


def test_a_uuid_is_one_key_in_every_form_and_is_saved(tmp_path):
    key = UUID(int=2**127 + 5)
    tracker = db.KeyedTracker(signal="y", by="k", guess=0.1, slip=0.1)
    tracker.observe(key, 1)
    tracker.save(tmp_path / "state")
    tracker = db.KeyedTracker.load(tmp_path / "state")
    for form in (key, key.bytes, str(key)):
        tracker.update({"k": [form], "y": [1]})
        tracker.observe(form, 0)
    assert tracker.latest()[["k", "visits"]].rows() == [(str(key), 7)]


@pytest.mark.parametrize("extension", ["csv", "jsonl", "xlsx", "parquet"])
def test_bytes_and_early_dates_are_written(tmp_path, extension):
    frame = pl.DataFrame({"k": [b"\xff\0", b"ann", None], "day": [date(1850, 1, 1)] * 3})
    write_table(frame, path := tmp_path / f"out.{extension}")
    back = read_table(path).frame.cast(pl.String)
    assert back.rows() == [(key, "1850-01-01") for key in ("0xff00", "ann", None)]


@posix_only
def test_a_write_that_runs_out_of_room_gets_a_message(tmp_path):
    code = """
import gc, resource, numpy, polars as pl
from driftband.tables.writing import write_pieces
frame = pl.DataFrame({"x": numpy.random.default_rng(0).random(3000)})
resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
sizes = {"a.xlsx": 3000, "b.xlsx": 1, "c.csv.gz": 3000, "d.parquet": 3000, "e.parquet": 0}
for name, rows in sizes.items():
    try:
        write_pieces([frame.head(rows)] if rows else [frame] * 50, name)
    except OSError as error:
        print(error)
    gc.collect()
"""
    done = python(code, tmp_path, TMPDIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
    assert done.stdout.count("Cannot write") == done.stdout.count("File too large") == 5, done
    assert (done.stderr, list(tmp_path.iterdir())) == ("", [])


@posix_only
def test_ctrl_c_during_parquet_output_is_quiet(tmp_path):
    code = f"""
import os, time, polars as pl
from driftband.tables.writing import write_pieces
def pieces():
    yield from [pl.DataFrame({{"x": range(1000)}})] * 4
    os.kill(os.getpid(), {signal.SIGINT:d})
    time.sleep(60)
try:
    write_pieces(pieces(), "out.parquet")
except KeyboardInterrupt:
    print("stopped")
"""
    done = python(code, tmp_path)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("stopped\n", "", [])
