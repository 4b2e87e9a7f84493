"""What reports say and hold, read without a browser."""

import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import driftband as db
from driftband.report import learner_page, stream_page
from driftband.tracking import files as logs
from tests.report.pages import data, shelved, unpack, words

TRACK = "track log.csv --signal signal --by stream --time time"


@pytest.fixture
def log(tmp_path):
    """One stream that stays put, one that climbs within the drift, and one that breaks it."""
    paths = {"calm": "constant", "climb": "ramp", "break": "jump"}
    parts = [
        db.simulate(5000, path=path, drift=db.Drift(1e-4)).with_columns(stream=pl.lit(name))
        for name, path in paths.items()
    ]
    table = pl.concat(parts).sort("time", maintain_order=True)
    table.write_csv(tmp_path / "log.csv")
    return table


def test_findings_tell_alarms_from_certified_change(log, run):
    log.with_columns(signal=pl.when(pl.col("time") != 9).then("signal")).write_csv("log.csv")
    text = words(run(f"{TRACK} --drift 1e-4 --confidence 0.99"))
    assert re.search(
        r"In 1 of 3 streams, the rate moved faster.* break: rose from about 2\d%", text
    )
    most, least = re.search(
        r"1 of 3 streams, the rate changed. climb: rose from at most (\d+)%.*?at least (\d+)%", text
    ).groups()
    assert 25 <= int(most) < int(least) <= 75
    assert "calm" not in text.partition("Where it stands")[0]
    assert re.search(r"rates now: \w+: about 7\d%.* calm: about 2\d% \(likely", text)
    assert "3 rows could not be used. no signal: 3" in text
    assert "With 99% confidence in each of the streams" in text
    assert "moves by at most 0.0001 per unit of time" in text


@pytest.mark.parametrize("options", ["--history", "--out a.csv", "--history --out a.parquet"])
def test_other_outputs_leave_the_page_alone(log, run, options):
    plain = run(f"{TRACK} --drift 1e-4", "plain.html")
    assert run(f"{TRACK} --drift 1e-4 {options}").read_bytes() == plain.read_bytes()


def test_the_page_leaves_other_outputs_alone(log, run):
    run(f"{TRACK} --history --out a.parquet")
    expected = db.track(log, "signal", by="stream", time="time", history=True)
    assert pl.read_parquet("a.parquet")["recent_lower"].equals(expected["recent_lower"])


@pytest.mark.parametrize("is_sorted", [True, False])
def test_pieces_and_restarts_change_nothing(log, run, monkeypatch, is_sorted):
    if not is_sorted:
        pl.concat([log[10:], log[:10]]).write_csv("log.csv")
    whole = run(f"{TRACK} --drift 1e-4", "whole.html")
    monkeypatch.setattr(logs, "PIECE_ROWS", 4000)
    assert run(f"{TRACK} --drift 1e-4").read_bytes() == whole.read_bytes()


def test_a_look_back_is_what_is_drawn(log, run):
    def width(options):
        drawn = shelved(data(run(f"{TRACK} --drift 1e-4 {options}"))["histories"])
        return (drawn["upper"] - drawn["lower"]).mean()

    assert width("--look-back") < 0.9 * width("")


def test_a_resumed_run_says_what_it_covers(log, run):
    log.filter(pl.col("time") <= 4000).write_csv("log.csv")
    assert "this run alone" not in words(run(f"{TRACK} --drift 1e-4 --state s"))
    log.filter(pl.col("time") > 4000).write_csv("log.csv")
    page = run(f"{TRACK} --drift 1e-4 --state s")
    assert "15,000 rows" in words(page) and "history is of this run alone" in words(page)
    assert re.search(r"break: an alarm \(time 2,\d+\)", words(page))
    assert shelved(data(page)["histories"])["x"].min() == 4001
    assert "15,000 rows" in words(run(f"{TRACK} --drift 1e-4 --state s"))


def test_the_papers_window(log, run):
    text = words(run(f"{TRACK} --window 200"))
    assert "In 2 of 3 streams, the recent average changed" in text
    assert "lag a moving rate" in text and "For the rate now, read the likely range" not in text
    page = run(f"{TRACK} --window paper --lipschitz 1 --horizon 5000 --visit-rate 1")
    assert "Theorem 1's regime" in words(page)
    assert shelved(data(page)["histories"])["lower"].max() > 0.4


def test_a_cluster_gives_the_same_findings(log, run):
    distributed = pytest.importorskip("dask.distributed")
    alone = words(run(f"{TRACK} --drift 1e-4")).replace("• Raw rate", "")
    options = {"n_workers": 1, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(processes=False, **options) as cluster:
        assert words(run(f"{TRACK} --drift 1e-4 --scheduler {cluster.scheduler_address}")) == alone


def test_a_bad_path_is_refused_before_the_work(log, run):
    with pytest.raises(db.DriftbandError, match=r"Use \.html"):
        run(f"{TRACK} --out a.csv", "log.csv")
    with pytest.raises(db.DriftbandError, match="would overwrite"):
        run(f"{TRACK} --state s.html", "s.html")


def test_without_a_report_no_chart_library_loads(log, tmp_path):
    script = (
        "import sys; from driftband.cli import app;"
        f"app({TRACK.split()}, result_action='return_value');"
        "sys.exit(any(m in sys.modules for m in ('altair', 'jinja2', 'driftband.report')))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_a_tracker_and_a_table(log, tmp_path):
    tracker = db.KeyedTracker(signal="signal", by="stream", time="time", drift=db.Drift(1e-4))
    pieces = [tracker.update(part, history=True) for part in log.iter_slices(6000)]
    db.write_report(tracker, tmp_path / "a.html", history=pieces)
    db.write_report(pl.concat(pieces), tmp_path / "b.html", truth=log)
    a, b = (unpack(data(tmp_path / name)["table"]) for name in ("a.html", "b.html"))
    assert a.equals(b)
    assert "raw" in shelved(data(tmp_path / "a.html")["histories"]).columns
    assert "at most 0.0001" in words(tmp_path / "a.html")
    assert "truth" in shelved(data(tmp_path / "b.html")["histories"]).columns


def test_bands_in_the_table_round_outward(log, tmp_path):
    latest = db.track(log, "signal", by="stream", drift=db.Drift(1e-4)).sort("stream")
    db.write_report(latest, tmp_path / "a.html")
    table = unpack(data(tmp_path / "a.html")["table"]).sort("key0")
    for slack in (latest["lower"] - table["lower"], table["upper"] - latest["upper"]):
        assert slack.is_between(0, 1e-6).all()


def test_too_many_streams_keep_those_that_matter(log, run, monkeypatch):
    monkeypatch.setattr(stream_page, "MOST_ROWS", 2)
    monkeypatch.setattr(stream_page, "MOST_HISTORIES", 1)
    page = run(f"{TRACK} --drift 1e-4")
    assert unpack(data(page)["table"])["key0"].to_list() == ["break", "climb"]
    assert "lists 2 of 3 rates" in words(page) and "kept for 1 of 3 rates" in words(page)


def test_labels_that_do_not_compress_cannot_break_the_size_limit(tmp_path):
    random = np.random.default_rng(0)
    keys = {name: [random.bytes(100).hex() for _ in range(20_000)] for name in "abcdefg"}
    latest = db.track(pl.DataFrame(keys).with_columns(signal=1), "signal", by=list(keys))
    db.write_report(latest, tmp_path / "a.html")
    assert (tmp_path / "a.html").stat().st_size < 15e6
    assert re.search(r"lists [\d,]+ of 20,000 rates", words(tmp_path / "a.html"))


def test_a_class_too_large_keeps_those_who_need_help(tmp_path, monkeypatch):
    analysis = db.learners.analyse(db.learners.simulate(students=40, skills=3))
    monkeypatch.setattr(learner_page, "MOST_PAIRS", 30)
    db.write_report(analysis, tmp_path / "a.html")
    assert "The grid lists 10 of 40 students" in words(tmp_path / "a.html")
    kept = unpack(data(tmp_path / "a.html")["students"])["name"].cast(pl.Int64).to_list()
    need = analysis.students.select(
        "student", need=pl.col("not_yet") + pl.col("stuck") + pl.col("declining")
    )
    is_kept = pl.col("student").is_in(kept)
    assert need.filter(is_kept)["need"].min() >= need.filter(~is_kept)["need"].max() > 0
