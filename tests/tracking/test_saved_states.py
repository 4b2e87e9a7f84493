"""States that earlier releases saved open whole, and damaged ones are refused."""

import json
from dataclasses import replace
from functools import reduce
from operator import getitem

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftband as db
from driftband.core import snapshot
from driftband.errors import DriftbandError
from driftband.tables import archive
from driftband.tracking.saving import KIND, VERSION
from tests.tracking.states.make import CUT, FOLDER, USUAL, log, plain

LOG = log()
READINGS = {
    f"{name}-{version}": readings
    for version in range(1, VERSION + 1)
    for name, readings in json.loads((FOLDER / f"readings-{version}.json").read_text()).items()
}
DAMAGED = [f"{name}-{version}" for name in ("per_row", "sums", "no_drift") for version in (1, 2)]
WILD = [np.nan, np.inf, -1e30, -1, 0, 7.5, 1e6, 1e30]


def check_reads(tracker, expected):
    for found, row in zip(plain(tracker.latest()), expected, strict=True):
        # The estimate goes on under today's constants, and the bands as they were.
        if row["estimate"] is not None:
            assert found["estimate_low"] <= row["estimate"] <= found["estimate_high"]
        kept = [name for name in row if not name.startswith("estimate")]
        if found.get("recent_visits") != row.get("recent_visits"):  # the estimate picks the window
            kept = [name for name in kept if not name.startswith("recent")]
            assert found["recent_lower"] < row["recent_upper"]
            assert row["recent_lower"] < found["recent_upper"]
        for name in kept:  # format 1's release did not widen recent bounds to a tangent
            near = 1e-3 if name in ("recent_lower", "recent_upper") else 1e-9
            assert found[name] == pytest.approx(row[name], abs=near), name


def opened(state):
    return db.KeyedTracker.load(FOLDER / f"{state}.driftband")


@pytest.mark.parametrize("state", READINGS)
def test_a_state_opens_as_it_was_saved_and_survives_saving_again(state, tmp_path):
    check_reads(tracker := opened(state), READINGS[state]["saved"])
    tracker.save(tmp_path / "state")
    check_reads(db.KeyedTracker.load(tmp_path / "state"), READINGS[state]["saved"])


@pytest.mark.parametrize("state", READINGS)
def test_a_state_goes_on_as_it_did_in_the_release_that_saved_it(state):
    tracker = opened(state)
    tracker.update(LOG[CUT:])
    check_reads(tracker, READINGS[state]["later"])


@given(
    gap=st.sampled_from([2e-9, 2e-6, 1e-3, 0.7, 1]),
    is_per_row=st.booleans(),
    drift=st.sampled_from([None, db.Drift(0), db.Drift(1e-4), db.Drift(10)]),
    rounds=st.lists(
        st.tuples(
            st.sampled_from([0, 0.1, 1, None]),
            st.sampled_from([0, 1e-9, 0.1, 1, 1e15, 1e90]),
            st.sampled_from([0, 1, 1, 1, 17, 10**6, 10**12]),
        ),
        min_size=1,
        max_size=60,
    ),
)
@pytest.mark.filterwarnings("ignore::driftband.errors.SkippedRowsWarning")
def test_no_true_state_is_taken_for_damaged(gap, is_per_row, drift, rounds, tmp_path_factory):
    rows = pl.DataFrame(rounds, dict.fromkeys(["signal", "time", "count"], float), orient="row")
    rates = {"guess": "guess" if is_per_row else (1 - gap) / 2, "slip": (1 - gap) / 2}
    tracker = db.KeyedTracker(signal="signal", time="time", count="count", drift=drift, **rates)
    tracker.update(rows.with_columns(pl.col("time").cum_sum(), guess=(1 - gap) / 2))
    tracker.save(path := tmp_path_factory.getbasetemp() / "extreme")
    assert db.KeyedTracker.load(path).latest().equals(tracker.latest())


@pytest.mark.parametrize("damaged", [0, 2, 3, 9])
def test_every_part_of_a_large_state_is_checked(damaged, tmp_path, monkeypatch):
    tracker = db.KeyedTracker(**USUAL)
    tracker.update(LOG.with_columns(key=pl.int_range(pl.len()).sqrt() // 3))
    tracker.save(path := tmp_path / "state")
    saved = archive.load(path, kind=KIND, version=VERSION)
    monkeypatch.setattr(snapshot, "_CACHED_BYTES", 2 * saved.arrays["states"].itemsize)
    assert db.KeyedTracker.load(path).latest().equals(tracker.latest())
    saved.arrays["states"]["band"]["carried"]["lower"][damaged] = 7.768
    assert is_refused(saved, path)


def rewritten(saved, path, kind=KIND):
    """A file of these parts, with valid checksums."""
    archive.save(path, kind=kind, **vars(saved))
    return path


def is_refused(saved, path):
    """Whether a state is refused. If it is not, it must give sound bands, now and later."""
    try:
        tracker = db.KeyedTracker.load(rewritten(saved, path))
    except DriftbandError as error:
        assert "is damaged" in str(error)
        return True
    readings = [tracker.latest()]
    later = tracker.update(LOG[CUT:].with_columns(pl.col("time") + 10**6), history=True)
    for table in (*readings, later):
        lower, upper = table.select("^.*lower$", "^.*upper$").to_numpy().T
        estimate = table["estimate"].to_numpy()
        assert ((lower >= 0) & (lower <= upper) & (upper <= 1)).all()
        assert ((estimate >= 0) & (estimate <= 1)).all()
    return False


def parts_of(state):
    return archive.load(FOLDER / f"{state}.driftband", kind=KIND, version=VERSION)


def numbers_in(array, name):
    """A view of the first number of each field."""
    for field in array.dtype.names or ():
        yield from numbers_in(array[field], f"{name}.{field}")
    if not array.dtype.names:
        yield name, array[(slice(1),) * array.ndim]


@pytest.mark.parametrize("state", DAMAGED[1::2])
def test_no_wild_number_gives_an_unsound_band(state, tmp_path, subtests):
    saved = parts_of(state)
    cells = (found for name, array in saved.arrays.items() for found in numbers_in(array, name))
    for place, (name, cell) in enumerate(cells):
        was = cell.copy()
        # Any finite number is a possible time.
        for cell[...] in (
            WILD[:2] if name.endswith(("first_time", ".time")) else WILD[place % 2 :: 2]
        ):
            with subtests.test(f"{name} {cell.item()}"):
                assert is_refused(saved, tmp_path / "state") or abs(cell.item()) < 1e20
        cell[...] = was


@pytest.mark.parametrize("state", DAMAGED[::2])
def test_no_wild_slot_of_format_1_gives_an_unsound_band(state, tmp_path, subtests):
    saved = parts_of(state)
    slots, sizes = saved.arrays["slots"], saved.arrays["sizes"]
    refusals, first = 0, len(slots) - sizes.sum()
    for slot in range(first, first + sizes[0]):
        was, slots[slot] = slots[slot], WILD[slot % len(WILD)]
        with subtests.test(f"{slot - first} {slots[slot]}"):
            refusals += is_refused(saved, tmp_path / "state")
        slots[slot] = was
    assert refusals > sizes[0] / 4


RESHAPINGS = {
    "short": lambda array: array[:-1],
    "long": lambda array: np.concatenate([array, array[:1]]),
    "nested": lambda array: array[None],
    "one number": lambda array: np.float64(1),
    "text": lambda array: np.full(array.shape, "x"),
    "bytes": lambda array: np.ones(array.shape, np.uint8),
}


@pytest.mark.parametrize("state", DAMAGED[:4])
def test_an_array_of_the_wrong_shape_or_type_is_refused(state, tmp_path, subtests):
    saved = parts_of(state)
    for name, array in saved.arrays.items():
        for harm, reshape in RESHAPINGS.items():
            with subtests.test(f"{name} {harm}"):
                arrays = saved.arrays | {name: reshape(array)}
                assert is_refused(replace(saved, arrays=arrays), tmp_path / "state")


@pytest.mark.parametrize("state", DAMAGED[2:4])
@pytest.mark.parametrize(
    ("place", "value"),
    [
        (["confidence"], 7),
        (["confidence"], "high"),
        (["drift"], 5),
        (["drift", "rise"], -1),
        (["drift", "exponent"], np.nan),
        (["channels"], []),
        (["channels"], [7]),
        (["sums"], None),
        (["sums"], ["a"]),
        (["columns"], []),
        (["columns", "by"], ["other"]),
        (["columns", "by"], []),
        (["columns", "time"], None),
        (["clock"], None),
        (["clock", "kind"], "moons"),
        (["clock", "kind"], "rows"),
        (["clock", "origin"], "x"),
        (["skipped"], {"no signal": "x"}),
        (["files"], 3),
        (["files"], [{}]),
    ],
    ids=str,
)
def test_a_wrong_header_is_refused(state, place, value, tmp_path):
    saved = parts_of(state)
    reduce(getitem, place[:-1], saved.header)[place[-1]] = value
    assert is_refused(saved, tmp_path / "state")


@pytest.mark.parametrize("state", ["keyed_channels-1", "sums-2"])
@pytest.mark.parametrize(
    "harm",
    [
        lambda keys: keys[:1],
        lambda keys: keys.rename({"key": "other"}),
        lambda keys: keys.select(pl.concat_list("key")),
    ],
)
def test_keys_that_do_not_match_the_streams_are_refused(state, harm, tmp_path):
    saved = parts_of(state)
    saved.tables["keys"] = harm(saved.tables["keys"])
    assert is_refused(saved, tmp_path / "state")
