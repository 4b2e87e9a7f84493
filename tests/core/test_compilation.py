"""The kernels' cache, and their indices, which nothing checks in ordinary use."""

import os
import runpy
import subprocess
import sys

import numba
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftband as db
from driftband.core import model
from driftband.kernels.runtime.constants import as_constants

SMALL_KERNEL = """
from driftband.kernels.runtime.jit import kernel

@kernel
def double(number):
    return 2 * number
"""
EVERY_KIND_OF_STREAM = """
import polars as pl
import pytest
import driftband as db
from driftband.core import model
from driftband.kernels.rounds import Events

# One compiled kernel then serves nearly every kind, with the same indices.
apart = model.as_constants
model.as_constants = lambda own: apart(own) if own.is_plain and not own.motion.has_drift else own
drift = db.Drift(1e-4)
mixed = db.Channel([[0.8, 0.1, 0.1], [0.1, 0.8, 0.2], [0.1, 0.1, 0.7]])
row = pl.int_range(4000, eager=True)
log = pl.DataFrame({"key": row % 7 // 6, "time": row // 3, "bit": row % 5 // 4 | row // 3000})
log = log.with_columns(label=row % 3, guess=row % 4 / 10)
log = log.with_columns(count=1 + 10**12 * (row == 3900).cast(int))
many = {"signal": "label", "channel": mixed, "sums": {"both": [0, 1]}, "time": "time"}
for options in (
    {"signal": "bit", "drift": drift},
    {"signal": "bit"},
    {"signal": "bit", "drift": drift, "guess": "guess", "slip": 0.1, "time": "time"},
    many | {"drift": drift, "count": "count"},
    many,
):
    tracker = db.KeyedTracker(by="key", **options)
    tracker.update(log, history=True)
    for time in range(2000, 2140):
        given = {"time": time, "guess": 0.2}
        tracker.observe(2, time % 2, **{name: given[name] for name in given.keys() & options})
    assert tracker.latest()["visits"][-1] == tracker.read(2).visits == 140
    if "drift" in options:
        db.track(log, by="key", look_back=True, **options)

# The check works: a state that lacks its segments is caught, deep inside the kernel.
streams = tracker._run.streams
streams.pool.sizes[:], streams.pool.reserve = streams.model.layout.segments, lambda *_: None
with pytest.raises(IndexError, match="^index is out of bounds$"):
    streams.update(None, Events(signal=[0] * 100, time=range(3000, 3100)))
"""


@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.99])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_file_that_was_cut_short_is_compiled_again(suffix, kept, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (source := tmp_path / "small.py").write_text(SMALL_KERNEL)

    def cache_hits():
        double = runpy.run_path(source, run_name=__name__)["double"]
        assert double(21) == 42
        return double.stats.cache_hits.total()

    assert cache_hits() == 0
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert [cache_hits(), cache_hits()] == [0, 1]


def test_no_kernel_reaches_past_an_array(tmp_path):
    # Without optimisation the kernels compile much sooner.
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-Wignore", "-c", EVERY_KIND_OF_STREAM]
    ended = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def test_a_kernel_that_is_compiled_apart_agrees_with_the_general_one(monkeypatch):
    row = pl.int_range(3000, eager=True)
    log = pl.DataFrame(
        {"time": row**2 // 2000, "bit": row % 5 // 4 | row // 2500, "g": row % 4 / 10}
    )
    options = {
        "time": "time",
        "guess": "g",
        "slip": 0.1,
        "cycle": 50,
        "above": 0.3,
        "history": True,
    }
    options["drift"] = db.Drift(1e-3, exponent=0.5)
    general = db.track(log, "bit", **options)
    monkeypatch.setattr(model.Model, "token", property(lambda own: as_constants(own.layout)))
    assert_frame_equal(db.track(log, "bit", **options), general, abs_tol=1e-6)
