"""A tracker under Ctrl-C, shared by threads, and copied."""

import copy
import itertools
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Barrier

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftband as db

SOURCES = str(Path(db.__file__).parent)
OPTIONS = {"signal": "signal", "by": "key", "drift": db.Drift(1e-3)}
CHANNELS = {key: db.Channel.guess_slip(i / 20, 0.1) for i, key in enumerate("abcde")}


def table(keys, time=0):
    return pl.DataFrame({"key": list(keys), "signal": [int(k < "c") for k in keys], "time": time})


def interrupt(action, moment):
    """Press Ctrl-C at this moment of an action. Return the exception, or None if it is too late.

    Python looks for a signal when a function begins and when a built-in one returns.
    """
    moments = itertools.count()

    def press(frame, event, _):
        code = frame.f_code
        is_ours = code.co_filename.startswith(SOURCES) and code.co_name != "<genexpr>"
        if is_ours and event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    sys.setprofile(press)
    try:
        action()
    except KeyboardInterrupt as error:
        return error
    finally:
        sys.setprofile(None)
    return None


def contents(tracker):
    return len(tracker), tracker.latest().rows(), dict(tracker.skipped)


def check_all_or_none(begin, action, path, stride=1):
    def go_on(tracker):
        tracker.observe("e", 0, time=9)
        tracker.update(table("dcba", 9))
        return contents(tracker)

    whole = begin()
    before, _, after = contents(whole), action(whole), contents(whole)
    later = go_on(whole)
    for moment in itertools.count(step=stride):
        tracker = begin()
        # A notebook keeps the last exception too, and with it the frames that it left.
        error = interrupt(partial(action, tracker), moment)
        if error is None:
            break
        found = contents(tracker)
        assert found in (before, after), moment
        tracker.save(path)
        assert contents(db.KeyedTracker.load(path)) == found, moment
        if found == before:
            action(tracker)
        assert go_on(tracker) == later, moment
    assert moment >= 3


def begun(**options):
    tracker = db.KeyedTracker(**OPTIONS, time="time", **options)
    tracker.update(table("ab" * 15))
    tracker.observe("a", 1, time=1)
    return tracker


def fresh():
    return db.KeyedTracker(**OPTIONS, time="time")


@pytest.mark.parametrize("begin", [fresh, lambda: begun(channel=CHANNELS)])
def test_an_interrupted_update_is_all_or_none(begin, tmp_path):
    rows = table("cadb" * 40, 2)
    check_all_or_none(begin, lambda tracker: tracker.update(rows), tmp_path / "state", stride=13)


@pytest.mark.parametrize(
    ("begin", "event"),
    [
        pytest.param(begun, {"key": "a"}, id="the quick way"),
        pytest.param(begun, {"key": "b", "count": 5000}, id="a state that must grow"),
        pytest.param(begun, {"key": "c"}, id="a new key"),
        pytest.param(fresh, {"key": "c"}, id="the first event"),
    ],
)
def test_an_interrupted_event_is_all_or_none(begin, event, tmp_path):
    event = {"signal": 1, "time": 2} | event
    check_all_or_none(begin, lambda tracker: tracker.observe(**event), tmp_path / "state")


@pytest.fixture
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def test_four_threads_lose_no_event(frequent_switches):
    shared, alone, start = db.KeyedTracker(**OPTIONS), db.KeyedTracker(**OPTIONS), Barrier(4)

    def work(tracker, thread):
        for event in range(1500):
            tracker.observe(f"{thread}-{event % 40}", event % 3 % 2)
            tracker.observe("common", 1)
            if event % 150 == 0:
                tracker.update(table([f"{thread}-0", f"{thread}-new-{event}"]))
                assert tracker.latest()["visits"].min() > 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda thread: (start.wait(), work(shared, thread)), range(4)))
    for thread in range(4):
        work(alone, thread)
    assert shared.latest()["visits"].sum() == 4 * 3020
    assert_frame_equal(shared.latest().sort("key"), alone.latest().sort("key"), check_exact=True)


@pytest.mark.parametrize("changed", [0, 1], ids=["the original", "the copy"])
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_a_copy_shares_nothing(clone, changed):
    def go_on(tracker):
        for key, signal in (("a", 0), ("c", 1), ("b", None)):
            tracker.observe(key, signal, time=2)
        tracker.update(table("abd" * 30, 3))
        return contents(tracker)

    pair = [original := begun(), clone(original)]
    assert go_on(pair[changed]) == go_on(begun())
    assert contents(pair[1 - changed]) == contents(begun())
    assert go_on(pair[1 - changed]) == contents(pair[changed])


def test_a_small_update_moves_only_its_own_streams():
    tracker = db.KeyedTracker(**OPTIONS)
    tracker.update(pl.DataFrame({"key": range(1000), "signal": 1}))
    before = tracker._run.streams.pool.slots
    tracker.update(pl.DataFrame({"key": [3, 1000], "signal": 1}))
    assert tracker._run.streams.pool.slots is before
