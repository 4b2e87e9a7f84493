"""Memory and throughput at scale: state per stream, a file larger than memory, and a cluster.

Run as ``python -m benchmarks.scale``. It needs about 2 GB of temporary disk.
"""

import logging
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import driftband as db
from benchmarks.timing import print_table
from driftband.tables.writing import write_pieces

OPTIONS = "--signal signal --by key --time time --guess 0.2 --slip 0.1 --drift 1e-9".split()
PIECE, KEYS = 2_000_000, 1_000_000


def state_rows(folder):
    from river.drift import ADWIN

    for visits in (1, 50, 1000, 100_000):
        log = db.simulate(visits, streams=max(1_000_000 // visits // 10, 100))
        keyed = db.KeyedTracker(signal="signal", by="stream", drift=db.Drift(1e-4))
        keyed.update(log)
        keyed.save(folder / "state")
        tracker, detector = db.Tracker(drift=db.Drift(1e-4)), ADWIN()
        for signal in log.filter(stream=0)["signal"]:
            tracker.update(signal)
            detector.update(signal)
        saved = (folder / "state").stat().st_size / len(keyed)
        sizes = (
            keyed._run.streams.pool.sizes[0] * 8,
            saved,
            *(len(pickle.dumps(x)) for x in (tracker, detector)),
        )
        yield f"{visits:,}", *(f"{size:,.0f}" for size in sizes)


def pieces(first, last):
    for number in range(first, last):
        random = np.random.default_rng(number)
        yield pl.DataFrame(
            {
                "key": random.integers(0, KEYS, PIECE),
                "time": number * PIECE + np.arange(PIECE),
                "signal": (random.random(PIECE) < 0.55).astype(np.int8),
            }
        )


def measured(folder, *arguments):
    """Run `driftband track`; its elapsed seconds and peak memory in GB."""
    command = [sys.executable, "-m", "driftband", "track", *map(str, arguments), *OPTIONS]
    start = time.perf_counter()
    child = subprocess.Popen(
        [*command, "--out", str(folder / "out.parquet")], stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    assert status == 0
    return seconds, usage.ru_maxrss / 1e6


def checked(folder, events):
    assert pl.read_parquet(folder / "out.parquet")["visits"].sum() == events
    return f"{events // 10**6}M"


def large_rows(folder):
    from distributed import LocalCluster

    for count in (10, 100):
        write_pieces(pieces(0, count), folder / "log.parquet")
        seconds, peak = measured(folder, folder / "log.parquet")
        events = count * PIECE
        yield (
            "One process",
            checked(folder, events),
            f"{seconds:.0f}",
            f"{events / seconds / 1e6:.1f}",
            f"{peak:.1f}",
        )
    files = [folder / f"part{number}.parquet" for number in range(25)]
    for number, path in enumerate(files):
        write_pieces(pieces(number, number + 1), path)
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        silence_logs=logging.ERROR,
        dashboard_address=None,
    ) as cluster:
        seconds, _ = measured(folder, *files, "--scheduler", cluster.scheduler_address)
        peaks = cluster.get_client().run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    events = len(files) * PIECE
    peak = max(peaks.values()) / 1e6
    yield (
        "Two Dask workers",
        checked(folder, events),
        f"{seconds:.0f}",
        f"{events / seconds / 1e6:.1f}",
        f"{peak:.1f} each",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        header = [
            "Visits",
            "In memory, bytes",
            "In a state file",
            "A pickled Tracker",
            "A pickled ADWIN",
        ]
        print_table(header, state_rows(Path(name)))
        print_table(
            ["Over 1M keys", "Events", "Seconds", "Million a second", "Peak GB"],
            large_rows(Path(name)),
        )
