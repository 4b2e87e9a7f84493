"""`driftband track`, `check` and `simulate`, and state that goes on from day to day."""

import gzip
import os
import signal
import subprocess
import sys
import time
from itertools import takewhile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftband as db
from driftband.tables.state import locked
from driftband.tracking import files as logs

OPTIONS = "--signal signal --by stream --time time --guess 0.2 --slip 0.1 --drift 1e-3"
KEYWORDS = {
    "signal": "signal",
    "by": "stream",
    "time": "time",
    "guess": 0.2,
    "slip": 0.1,
    "drift": db.Drift(1e-3),
}
pytestmark = pytest.mark.usefixtures("folder")
FIXTURE = Path(__file__).with_name("tracker-v1.driftband")


@pytest.fixture
def log():
    log = db.simulate(600, streams=3, channel=db.Channel.guess_slip(0.2, 0.1))
    return log.select("signal", stream=pl.format("s{}", "stream"), time=pl.col("time") // 4)


def same_as(path, expected):
    assert_frame_equal(pl.read_parquet(path), expected, check_exact=True)


def test_every_format_gives_the_librarys_result(run, log):
    log.write_parquet("log.parquet")
    log.write_csv("log.tsv", separator="\t")
    Path("log.csv.gz").write_bytes(gzip.compress(log.write_csv().encode()))
    for name in ("log.parquet", "log.tsv", "log.csv.gz"):
        run(f"track {name} {OPTIONS} --history --out out.parquet")
        same_as("out.parquet", db.track(log, history=True, **KEYWORDS))
    run(f"track log.tsv {OPTIONS} --look-back --out out.parquet")
    same_as("out.parquet", db.track(log, look_back=True, **KEYWORDS))


def test_the_printed_table_says_what_is_certified_and_what_was_skipped(run):
    Path("log.csv").write_text("s,k\n1,007\n,007\n0,7\n")
    printed = run("track log.csv --signal s --by k")
    assert "Skipped 1 row (no signal: 1)" in printed
    assert "007" in printed
    assert "Certified (95% per stream, at all times at once): the average" in printed
    assert "A probability rises freely and never falls" in run(
        "track log.csv --signal s --rise inf --fall 0"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--signal nope", "The columns are 's', 't'"),
        ("--signal s --guess 0.1 --slip 0.1", "log.csv, line 3: '5' in column 's'"),
        ("--signal s --drift fast", "such as 1e-4 or 0.02/1d, not 'fast'"),
        ("--signal s --drift 0.1/1d --time t", "plain numbers"),
        ("--signal s --rise 0.1/1d --fall 0.1/1h", "same duration"),
        ("--signal s --lipschitz 1", "with --horizon"),
        ("--signal s --out log.csv", "log.csv"),
        ("--signal s --channel log.csv", "A channel's table has the columns guess and slip"),
        ("--signal s --look-back", "needs a --drift"),
    ],
)
def test_bad_input_is_a_message_and_not_a_traceback(run, arguments, message):
    Path("log.csv").write_text("s,t\n1,1\n5,2\n")
    assert message in run(f"track log.csv {arguments}", status=1)


def test_keys_that_differ_only_in_case_stay_apart_with_a_word(run):
    Path("log.csv").write_text("s,k\n1,North\n0,north\n1,south\n")
    assert "'North', 'north' look alike" in run("track log.csv --signal s --by k")


def test_a_gap_in_a_channel_file_is_placed(run):
    Path("log.csv").write_text("s,k\n1,a\n")
    Path("channel.csv").write_text("k,guess,slip\na,0.1,0.1\n,0.2,0.2\n")
    printed = run("track log.csv --signal s --by k --channel channel.csv", status=1)
    assert "channel.csv, line 3: the cell in column 'k' is a missing key" in printed


def test_a_channel_file_sums_and_intervals(run):
    Path("channel.csv").write_text("signal;fold;bet;raise\nquiet;1;0;0\nloud;0;1;1\n")
    Path("log.csv").write_text("seen,s\n" + "quiet,0\nloud,1\n" * 50)
    printed = run("track log.csv --signal seen --channel channel.csv --sum aggressive=bet+raise")
    assert "aggressive" in printed
    assert "does not identify 'bet', 'raise'" in printed
    run("track log.csv --signal s --guess 0.1..0.2 --slip 0 --out out.parquet")
    same_as("out.parquet", db.track(pl.read_csv("log.csv"), "s", guess=(0.1, 0.2), slip=0))


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("order", ["time", "stream", "shuffled", "late label"])
def test_reading_in_pieces_changes_nothing(run, log, monkeypatch, order, history):
    monkeypatch.setattr(logs, "PIECE_ROWS", 100)
    if order == "late label":
        log = log.with_columns(signal=pl.when(pl.col("time") > 100).then(2).otherwise("signal"))
    else:
        log = (
            log.sample(fraction=1, shuffle=True, seed=0)
            if order == "shuffled"
            else log.sort(order, "time")
        )
    log.write_csv("log.csv")
    run(
        "track log.csv --signal signal --by stream --time time --out out.parquet"
        + " --history" * history
    )
    same_as("out.parquet", db.track(log, "signal", by="stream", time="time", history=history))


def test_a_file_in_time_order_is_never_read_whole(run, log, monkeypatch):
    monkeypatch.setattr(logs, "PIECE_ROWS", 100)
    monkeypatch.delattr(logs, "read_table")
    log.write_csv("log.csv")
    assert "Showing 40 of 453 rows" in run(f"track log.csv {OPTIONS} --history")


def days(log):
    for day, part in enumerate(log.iter_slices(500)):
        part.write_csv(f"day{day}.csv")
        yield f"day{day}.csv"


def test_day_by_day_equals_one_run_also_when_rounds_straddle_files(run, log):
    assert log["time"][499] == log["time"][500]
    for day in days(log):
        run(f"track {day} {OPTIONS} --state state --out out.parquet")
    same_as("out.parquet", db.track(log, **KEYWORDS))
    before = Path("state").read_bytes()
    Path("again.csv.gz").write_bytes(gzip.compress(Path("day1.csv").read_bytes()))
    assert "Skipping again.csv.gz" in run(f"track again.csv.gz {OPTIONS} --state state")
    assert Path("state").read_bytes() == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"day0.csv {OPTIONS}", "day0.csv, line 4: this stream's rows between 0 and 40 are not"),
        (f"day2.csv {OPTIONS.replace('0.2', '0.3')}", "The channel has changed"),
        ("day2.csv --signal signal --by stream --time time --drift 1e-3", "channel has changed"),
        (f"day2.csv {OPTIONS.replace('1e-3', '1e-2')}", "The drift has changed"),
        (f"day2.csv {OPTIONS} --confidence 0.9", "The confidence has changed"),
        (f"day2.csv {OPTIONS} --out missing/out.csv", "missing"),
    ],
)
def test_a_refused_run_leaves_the_state_untouched(run, log, command, message):
    list(days(log))
    run(f"track day1.csv {OPTIONS} --state state")
    before = Path("state").read_bytes()
    assert message in run(f"track {command} --state state", status=1)
    assert Path("state").read_bytes() == before


@pytest.mark.parametrize(
    "harm", [lambda b: b[:-40], lambda b: b[:2000] + b"\xff" * 8 + b[2008:], lambda b: b""]
)
def test_a_damaged_state_is_refused_and_kept(run, log, harm):
    list(days(log))
    run(f"track day0.csv {OPTIONS} --state state")
    Path("state").write_bytes(damaged := harm(Path("state").read_bytes()))
    assert "damaged" in run(f"track day1.csv {OPTIONS} --state state", status=1)
    assert Path("state").read_bytes() == damaged


def test_a_table_of_channels_may_gain_keys_but_not_change_them(run, log):
    options = "--signal signal --by stream --channel channels.csv --state state --out out.parquet"
    parts = [
        log.filter(stream="s0").head(300),
        log.filter(stream="s1"),
        log.filter(stream="s0").slice(300),
    ]
    for i, part in enumerate(parts):
        part.write_csv(f"{i}.csv")
    Path("channels.csv").write_text("stream,guess,slip\ns0,0.2,0.1\n")
    run(f"track 0.csv {options}")
    Path("channels.csv").write_text("stream,guess,slip\ns1,0.1,0.1\ns0,0.3,0.1\n")
    assert "channel has changed" in run(f"track 1.csv {options}", status=1)
    Path("channels.csv").write_text("stream,guess,slip\ns1,0.1,0.1\ns0,0.2,0.1\n")
    run(f"track 1.csv 2.csv {options}")
    same_as(
        "out.parquet",
        db.track(pl.concat(parts), "signal", by="stream", channel=pl.read_csv("channels.csv")),
    )


def test_the_order_of_day_and_month_is_remembered(run):
    Path("a.csv").write_text("day,s\n31/01/2024,1\n")
    Path("b.csv").write_text("day,s\n01/02/2024,1\n")
    assert "--date-order" in run("track b.csv --signal s --time day", status=1)
    run("track a.csv --signal s --time day --state state")
    assert "2024-02-01" in run("track b.csv --signal s --time day --state state")


@pytest.mark.parametrize(
    "options",
    [
        {"guess": "g", "slip": 0.1, "time": "time", "drift": db.Drift(rise=np.inf, fall=0)},
        {"channel": db.Channel([[1, 0.5, 0], [0, 0.5, 1]]), "by": "stream", "sums": {"x": [0, 1]}},
        {"channel": db.Channel.from_confusion([[40, 9], [5, 50]]), "by": ["stream", "g"]},
        {},
    ],
)
def test_save_and_load_keep_everything(log, options):
    log = log.with_columns(g=0.25)
    tracker = db.KeyedTracker(signal="signal", **options)
    for part in log.iter_slices(700):
        tracker.save("state")
        tracker = db.KeyedTracker.load("state")
        tracker.update(part)
    assert_frame_equal(tracker.latest(), db.track(log, "signal", **options), check_exact=True)


def test_a_state_of_format_1_still_opens_and_goes_on():
    tracker = db.KeyedTracker.load(FIXTURE)
    assert tracker.latest().select("site", "visits").rows() == [("north", 300), ("south", 300)]
    assert tracker.latest()["lower"].to_list() == pytest.approx([0.083066, 0.330082], abs=1e-6)
    tracker.update({"site": ["north"] * 4, "day": ["2024-03-15"] * 4, "positive": [1, 0, 0, 1]})
    tracker.update(
        {"site": ["north"] * 40, "day": ["2024-03-20"] * 40, "positive": [1, 0, 0, 0] * 10}
    )
    north = tracker.latest().select("estimate", "lower", "upper", "visits").row(0)
    assert north == pytest.approx((0.241, 0.0992, 0.3861, 344), abs=0.005)


def test_two_runs_at_once_lose_nothing(log):
    for stream in ("s0", "s1"):
        log.filter(stream=stream).write_csv(f"{stream}.csv")
    with locked("state"):
        runs = [
            subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "driftband",
                    "track",
                    name,
                    *OPTIONS.split(),
                    "--state",
                    "state",
                ],
                stderr=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                text=True,
            )
            for name in ("s0.csv", "s1.csv")
        ]
        assert all("Waiting for another run" in run.stderr.readline() for run in runs)
    assert [run.communicate() and run.returncode for run in runs] == [0, 0]
    assert db.KeyedTracker.load("state").latest()["visits"].to_list() == [600, 600]


# A process for each line of input. They share the imports, but Polars must not run before a fork.
FOREVER = """
import itertools, os, pathlib, sys
import driftband.tracking.files, driftband as db
from driftband.cli import main
db.Tracker().update(1)
for first in sys.stdin:
    if os.fork() == 0:
        print(os.getpid(), flush=True)
        for day in itertools.count(int(first)):
            rows = "".join(f"{k},{day},1\\n" for k in range(3000))
            pathlib.Path("day.csv").write_text(f"k,t,s\\n{rows}")
            main("track day.csv --signal s --by k --time t --state state --out out.csv".split())
            print(day, flush=True)
    os.wait()
    print("ended", flush=True)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_killed_at_fifty_random_moments_the_state_is_the_old_or_the_new():
    random, day = np.random.default_rng(0), 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", FOREVER], text=True, **pipes) as parent:
        for _ in range(50):
            print(day, file=parent.stdin, flush=True)
            child = int(parent.stdout.readline())
            assert int(parent.stdout.readline()) == day
            time.sleep(random.uniform(0, 0.06))
            os.kill(child, signal.SIGKILL)
            finished = (
                day + 1 + len(list(takewhile(lambda line: "ended" not in line, parent.stdout)))
            )
            latest = db.KeyedTracker.load("state").latest()
            (day,) = latest["visits"].unique()
            assert latest.height == 3000
            assert day in (finished, finished + 1)
    assert len(list(Path().iterdir())) < 8


def test_simulate_then_check(run):
    run("simulate --rounds 8000 --path ramp --drift 2e-4 --guess 0.2 --slip 0.1 --out log.csv")
    command = "check log.csv --signal signal --time time --guess 0.2 --slip 0.1 --truth hidden"
    assert "Nothing is flagged" in run(f"{command} --drift 2e-4 --out streams.csv")
    assert "FLAGGED     Drift" in run(f"{command} --drift 1e-6", status=3)
    assert pl.read_csv("streams.csv").columns == ["visits", "drift_lower"]


def test_help_loads_no_heavy_library():
    script = "import sys; from driftband.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "track" in loaded.stdout
    assert not {"numba", "numpy", "polars"} & set(loaded.stdout.split())
