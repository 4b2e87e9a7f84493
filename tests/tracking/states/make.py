"""Make the saved states in this folder: ``python tests/tracking/states/make.py 2``.

The argument is the format that the installed driftband writes. Each state has had the first
`CUT` rows of its log. Beside them is what that driftband read then, and after the other rows.
Files of a released format are never made again.
"""

import json
import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import driftband as db

FOLDER = Path(__file__).parent
ROWS, CUT = 900, 601
NOISY = db.Channel.guess_slip(0.2, 0.1)
MIXED = db.Channel([[0.8, 0.1, 0.1], [0.1, 0.8, 0.2], [0.1, 0.1, 0.7]], list("abc"), list("abc"))
PAIRS = db.Channel.from_confusion([[180, 20], [30, 170]])
FLIPPED = db.Channel.guess_slip(0.9, 0.8)
USUAL = {"signal": "signal", "by": "key", "drift": db.Drift(1e-4)}
CASES = {
    "plain": {},
    "per_row": {"guess": "guess", "slip": 0.1, "time": "time"},
    "no_drift": {"drift": None, "channel": NOISY},
    "sums": {"signal": "letter", "channel": MIXED, "sums": {"ab": ["a", "b"]}, "time": "time"},
    "labels_no_drift": {"signal": "letter", "drift": None},
    "keyed_channels": {"channel": {"x": NOISY, "y": FLIPPED, "z": db.Channel.direct()}},
    "pairs": {"channel": PAIRS},
    "dates": {"time": "date", "count": "count", "drift": db.Drift(1e-3, per=timedelta(days=1))},
    "one_stream": {"by": None, "time": "time"},
    "two_keys": {"by": ["key", "count"]},
    "jump": {"signal": "jump"},
    "odd_keys": {"by": "odd"},
}


def log():
    """Rounds of seven rows, so that the cut leaves one open. The key z first comes after it."""
    row = np.arange(ROWS)
    # Python's own arithmetic, since NumPy may change what a seed gives.
    first, second, third = np.array(
        [[pow(g, i + 9, 10007) / 10007 for i in range(ROWS)] for g in (5, 7, 11)]
    )
    return pl.DataFrame(
        {
            "key": np.where((row > CUT) & (row % 5 == 0), "z", np.where(first < 0.7, "x", "y")),
            "odd": [["ann", "ann ", " bo", ".", "", "7"][i % 6] for i in row],
            "signal": (second < 0.4) * 1,
            "jump": (row > 300) * 1,
            "letter": np.array(list("aabc"))[(4 * second).astype(int)],
            "guess": third / 3,
            "count": 1 + (third < 0.5),
            "time": row // 7,
            "date": [datetime(2024, 3, 1) + timedelta(hours=int(i) // 7) for i in row],
        }
    )


def plain(table):
    """A result as JSON holds it."""
    return json.loads(table.write_json())


if __name__ == "__main__":
    version, readings = int(sys.argv[1]), {}
    for name in CASES if version == 1 else ("per_row", "sums", "no_drift"):
        tracker = db.KeyedTracker(**USUAL | CASES[name])
        tracker.update(log()[:CUT])
        tracker.save(FOLDER / f"{name}-{version}.driftband")
        saved = plain(tracker.latest())
        tracker.update(log()[CUT:])
        readings[name] = {"saved": saved, "later": plain(tracker.latest())}
    (FOLDER / f"readings-{version}.json").write_text(json.dumps(readings) + "\n")
