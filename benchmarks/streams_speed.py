"""Speed of tracking through every interface, beside the fastest alternatives.

Run as ``python -m benchmarks.streams_speed``.
"""

import os
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import driftband as db
from benchmarks.pipeline import GUESS, SLIP, pipeline
from benchmarks.timing import Row, cpu_seconds, print_rows, python, wall_seconds

NOISY = db.Channel.guess_slip(GUESS, SLIP)
DRIFT = db.Drift(1e-4)
PIPELINE = "Polars pipeline"
START = datetime(2026, 1, 1)


def events(rows, keys=1, actions=2):
    """Interleaved streams in time order, with keys as numbers and as text, and two clocks."""
    random = np.random.default_rng(0)
    length = max(rows // keys, 1)
    channel = NOISY if actions == 2 else db.Channel.direct(range(actions))
    log = db.simulate(length, streams=keys, channel=channel).select("signal", key="stream")
    log = (
        log[np.argsort(np.arange(log.height) + random.normal(0, keys, log.height))]
        if keys > 1
        else log
    )
    return log.with_columns(
        name=pl.format("student-{}", "key"),
        group=pl.format("s{}", pl.col("key") // 100),
        skill=pl.col("key") % 100,
        step=pl.int_range(pl.len()),
        at=START + pl.duration(seconds=pl.int_range(pl.len())),
        guess=random.uniform(0.1, 0.3, log.height),
    )


def table_row(job, table, *, theirs=None, signal="signal", **options):
    """A history, by default with no drift. The two take turns, as the machine's speed wanders."""
    ours = partial(db.track, table, signal, **{"channel": NOISY, "history": True} | options)
    theirs = theirs or partial(pipeline, table, options.get("by"), options.get("time"))
    times = np.min([(cpu_seconds(ours, 3), cpu_seconds(theirs, 3)) for _ in range(4)], axis=0)
    return Row("track", "table", job, times[0], PIPELINE, times[1])


def table_rows() -> Iterator[Row]:
    one, many = events(2_000_000), events(5_000_000, 100_000)
    yield table_row("one stream of 2M", one)
    yield table_row("the same: a drift", one, drift=DRIFT)
    yield table_row("the same: a drift and a look back", one, drift=DRIFT, look_back=True)
    yield table_row("the same: datetimes", one, time="at")
    yield table_row("the same: rounds of 4", one.with_columns(pl.col("step") // 4), time="step")
    yield table_row("the same: partial credit", one.with_columns(signal="guess"))
    yield table_row("5M over 100k keys", many, by="key")
    yield table_row("the same: a drift", many, by="key", drift=DRIFT)
    yield table_row("the same: latest values only", many, by="key", history=False)
    yield table_row("the same: string keys", many, by="name")
    yield table_row("the same: composite keys", many, by=["group", "skill"])
    shuffled = many.sample(fraction=1, shuffle=True, seed=0)
    yield table_row("the same: string keys, datetimes, shuffled", shuffled, by="name", time="at")
    frame = many.select("signal", "key").to_pandas()
    yield table_row(
        "the same: pandas in and out",
        frame,
        by="key",
        theirs=lambda: pipeline(pl.from_pandas(frame), "key").to_pandas(),
    )
    yield table_row(
        "the same: a guess per row",
        many,
        by="key",
        channel=None,
        guess="guess",
        slip=SLIP,
        theirs=partial(pipeline, many, "key", guess=pl.col("guess")),
    )
    yield table_row("1M streams of one event", events(1_000_000, 1_000_000), by="key")
    yield table_row("1,000 events over 10 keys", events(1000, 10), by="key")
    random, days = np.random.default_rng(0), events(1_000_000, 1000)
    tests = random.poisson(100, days.height)
    days = days.with_columns(tests=tests, signal=random.binomial(tests, 0.3))
    yield table_row(
        "two counts, 1M rows of about 100 over 1,000 keys",
        days,
        signal=None,
        positives="signal",
        count="tests",
        by="name",
        time="at",
        theirs=partial(pipeline, days, "name", "at", count="tests"),
    )
    for actions, rows in ((10, 1_000_000), (100, 100_000)):
        log, channel = events(rows, 100, actions), db.Channel.direct(range(actions))
        options = {"by": "key", "theirs": partial(pipeline, log, "key", actions=actions)}
        job = f"{actions} actions, {rows:,} events over 100 keys"
        yield table_row(job, log, channel=channel, **options)
        yield table_row("the same: a drift", log, channel=channel, drift=DRIFT, **options)


def single_rows(size=200_000) -> Iterator[Row]:
    from river.drift import ADWIN

    log = events(size, 1000)
    signals, names = log["signal"].to_list(), log["name"].to_list()
    moments = [START + timedelta(seconds=i) for i in range(size)]

    def adwin():
        detector = ADWIN()
        for signal in signals:
            detector.update(signal)
            _ = detector.estimation

    def ours(times, drift):
        tracker = db.Tracker(NOISY, drift=drift)
        for signal, time in zip(signals, times, strict=True):
            tracker.update(signal, time=time)
            _ = tracker.estimate

    def adwins():
        detectors = {}
        for name, signal in zip(names, signals, strict=True):
            if name not in detectors:
                detectors[name] = ADWIN()
            detectors[name].update(signal)

    def keyed():
        tracker = db.KeyedTracker(signal="signal", by="name", channel=NOISY)
        for name, signal in zip(names, signals, strict=True):
            tracker.observe(name, signal)

    baseline = cpu_seconds(adwin) / size
    for job, times, drift in (
        ("update and read the estimate", [None] * size, None),
        ("the same: numeric times", range(size), None),
        ("the same: datetimes", moments, None),
        ("the same: a drift", [None] * size, DRIFT),
    ):
        yield Row(
            "Tracker",
            "single",
            job,
            cpu_seconds(partial(ours, times, drift)) / size,
            "ADWIN",
            baseline,
        )
    yield Row(
        "KeyedTracker",
        "single",
        "an event among 1,000 string keys",
        cpu_seconds(keyed) / size,
        "a dict of ADWINs",
        cpu_seconds(adwins) / size,
    )


def scaling_rows() -> Iterator[Row]:
    def job(log, **options):
        return partial(db.track, log, "signal", channel=NOISY, history=True, **options)

    for name, keys in (("one stream", 1), ("100k keys", 100_000)):
        times = [
            cpu_seconds(
                job(events(rows, keys).select("signal", "key"), by="key" if keys > 1 else None), 3
            )
            / rows
            for rows in (2_000_000, 20_000_000)
        ]
        yield Row(
            "track", "table", f"20M events, {name}, per event", times[1], "2M events", times[0]
        )

    script = (
        "import driftband as db; from benchmarks import streams_speed as s;"
        "log = s.events(5_000_000, 100_000);"
        "print(s.wall_seconds(lambda: db.track(log, 'signal', by='key', channel=s.NOISY,"
        " history=True), 8))"
    )
    limits = ({"NUMBA_NUM_THREADS": n, "POLARS_MAX_THREADS": n} for n in "21")
    two, one = (float(python("-c", script, env=os.environ | limit)().stdout) for limit in limits)
    yield Row("track", "table", "5M over 100k keys, two cores, elapsed", two, "one core", one)


def state_rows(folder) -> Iterator[Row]:
    tracker = db.KeyedTracker(signal="signal", by="name", channel=NOISY, drift=DRIFT)
    log = events(5_000_000, 100_000)
    tracker.update(log)

    def round_trip():
        tracker.save(folder / "state")
        db.KeyedTracker.load(folder / "state")

    again = partial(db.track, log, "signal", by="name", channel=NOISY, drift=DRIFT)
    yield Row(
        "state",
        "table",
        "save and load 100k streams",
        cpu_seconds(round_trip),
        "tracking their 5M events again",
        cpu_seconds(again),
    )


def command_rows(folder) -> Iterator[Row]:
    imports, peer = wall_seconds(python("-c", "import numba, polars"), 10), "import numba, polars"
    small, large = folder / "small.csv", folder / "large.csv"
    events(1000, 10).select("name", "at", "signal").write_csv(small)
    events(5_000_000, 100_000).select("name", "at", "signal").write_csv(large)
    options = "--signal signal --by name --time at --guess 0.2 --slip 0.1".split()

    def command(*arguments, **settings):
        return python("-m", "driftband", *arguments, **settings)

    yield Row("--help", "command", "elapsed", wall_seconds(command("--help"), 10), peer, imports)
    yield Row(
        "track",
        "command",
        "1,000 rows, warm, elapsed",
        wall_seconds(command("track", small, *options), 10),
        peer,
        imports,
    )
    cold = command(
        "track", small, *options, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    )
    yield Row(
        "track", "command", "1,000 rows, first run, elapsed", wall_seconds(cold, 1), peer, imports
    )
    yield Row(
        "check",
        "command",
        "1,000 rows, warm, elapsed",
        wall_seconds(command("check", small, *options[:6])),
        peer,
        imports,
    )
    script = (
        "import sys, polars as pl; from benchmarks.pipeline import pipeline;"
        "log = pl.read_csv(sys.argv[1], try_parse_dates=True);"
        "log.select('name', 'at').hstack(pipeline(log, 'name', 'at')).write_parquet(sys.argv[2])"
    )
    ours = command("track", large, *options, "--history", "--out", folder / "ours.parquet")
    theirs = python("-c", script, large, folder / "theirs.parquet")
    yield Row(
        "track",
        "command",
        "5M rows of CSV to a Parquet history",
        cpu_seconds(ours, 2),
        f"{PIPELINE} as a script",
        cpu_seconds(theirs, 2),
    )
    log = events(1_000_000, 100)
    checking = partial(db.check, log, "signal", by="key", drift=DRIFT)
    yield Row(
        "check",
        "table",
        "1M events over 100 keys",
        cpu_seconds(checking, 2),
        PIPELINE,
        cpu_seconds(partial(pipeline, log, "key")),
    )


def rows() -> Iterator[Row]:
    yield from table_rows()
    yield from single_rows()
    yield from scaling_rows()
    with tempfile.TemporaryDirectory() as folder:
        yield from state_rows(Path(folder))
        yield from command_rows(Path(folder))


if __name__ == "__main__":
    print_rows(rows())
