"""Each way to save or date a log gives the command line the result of the plain one."""

import json
import zipfile
from datetime import date, timedelta

import polars as pl
import pytest
import xlsxwriter

from driftband.cli import main

LOG = pl.DataFrame(
    [
        (name, date(2020, 10, 5) + timedelta(weeks=week), int((week + n) % 3 == 0))
        for week in range(26)
        for n, name in enumerate(["Hélène", "Zürich", "Málaga"] * 20)
    ],
    schema=["k", "t", "y"],
    orient="row",
)


@pytest.fixture
def track(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOG.write_csv("plain.csv")

    def track(arguments, signal="y"):
        options = f"--signal {signal} --by k --time t --drift 0.01/7d --out out.parquet"
        main(["track", *arguments.split(), *options.split()])
        return pl.read_parquet("out.parquet")[["k", "estimate", "lower", "upper", "visits"]].sort(
            "k"
        )

    return track


def dated(form, path, rows=slice(None)):
    LOG[rows].with_columns(pl.col("t").cast(pl.Datetime).dt.to_string(form)).write_csv(path)
    return path


@pytest.mark.parametrize(
    ("form", "option", "is_needed"),
    [("%G-W%V", "", False), ("%G%V", "--time-format %G%V", True), ("%s", "--time-unit s", True)],
)
def test_weeks_and_epoch_times(track, capsys, form, option, is_needed):
    expected = track("plain.csv")
    assert track(f"{dated(form, 'log.csv')} {option}").equals(expected)
    for rows in (slice(13 * 60), slice(13 * 60, None)):  # The second starts the new year.
        daily = track(f"{dated(form, 'day.csv', rows)} {option} --state saved")
    assert daily.equals(expected)
    if is_needed:
        with pytest.raises(SystemExit):
            track("log.csv")
        assert option.split()[0] in capsys.readouterr().err


def test_every_container(track, tmp_path):
    expected = track("plain.csv")
    LOG.write_parquet("hive", partition_by="k")
    for path in tmp_path.glob("hive/*/*"):
        pl.read_parquet(path).drop("k").write_parquet(path.with_name("0.parquet"))
        path.unlink()
    with zipfile.ZipFile("log.zip", "w") as archive:
        archive.write("plain.csv")
    with xlsxwriter.Workbook("log.xlsx") as book:
        pl.concat([LOG, LOG]).write_excel(book, "longer")
        LOG.write_excel(book, "log")
    for arguments in ("hive", "hive/*/*.parquet --state saved", "log.zip", "log.xlsx --sheet log"):
        assert track(arguments).equals(expected)
    records = [{"k": k, "t": str(t), "result": {"pass": bool(y)}} for k, t, y in LOG.rows()]
    (tmp_path / "log.json").write_text(json.dumps(records))
    assert track("log.json", signal="result.pass").equals(expected)


def test_a_guessed_encoding_is_printed_and_can_be_set(track, tmp_path, capsys):
    (tmp_path / "log.csv").write_bytes(LOG.write_csv().encode("cp1252"))
    track("log.csv")
    assert "which is a guess. If accents look wrong, set --encoding" in capsys.readouterr().err
    assert track("log.csv --encoding windows-1252").equals(track("plain.csv"))
    assert "which is a guess" not in capsys.readouterr().err
