"""The streams of a saved file of format 1, which held the kernels' memory of that release."""

import numpy as np
from numpy.lib.recfunctions import assign_fields_by_name

from driftband.core.model import Model, levels_for
from driftband.core.pool import end_to_end, move
from driftband.core.snapshot import Arrays
from driftband.kernels.band import layout as band
from driftband.kernels.band.ladder import RESERVE_SHARE
from driftband.kernels.blocks import state_type
from driftband.kernels.forecast.layout import FORECAST
from driftband.kernels.layout import Sizes, record, slots, sums_type

_SCORES = 14  # where a model's row has its scores


def migrate(model: Model, saved: Arrays, scores: int = 1) -> dict[str, np.ndarray]:
    """The `snapshot` of the arrays `sizes`, `slots` and, if there are any, `models`."""
    sizes, lengths, old_slots = model.sizes._replace(scores=scores), saved["sizes"], saved["slots"]
    kind, segment = _head_type(sizes), band.segment_type(sizes)
    blank = -(-(slots(kind) + slots(segment)) // 8) * 8
    if lengths.dtype != np.int64 or lengths.min(initial=0) < 0 or old_slots.dtype != float:
        raise ValueError("the states have impossible sizes")
    if old_slots.shape != (blank + lengths.sum(),):
        raise ValueError("the states do not match their sizes")
    places = end_to_end(lengths, blank)
    old = _gathered(old_slots, places, np.ones_like(lengths), kind)
    visits = np.nan_to_num(old["whole"]["count"] + old["open_visits"], posinf=0).clip(0)
    levels = levels_for(visits)
    if ((lengths < slots(kind) + slots(segment) * (levels + 1)) & (lengths > 0)).any():
        raise ValueError("the states do not match their sizes")
    places += [slots(kind), -slots(kind)]
    newest = _gathered(old_slots, places, np.ones_like(lengths), segment)["sums"]
    segments = _gathered(old_slots, places + slots(segment) * np.array([1, -1]), levels, segment)
    states = _states(sizes, old, newest, has_drift=model.drift is not None)
    for name in ("forecast", "rounds"):  # a stream that had no event was all zeros
        states[name][old["reserve"] == 0] = model.blanks[0, : model.layout.segments].view(
            state_type(model.sizes)
        )[name]
    states["band"]["reserve"][old["reserve"] == 0] = RESERVE_SHARE
    states["band"]["carried"]["upper"][old["reserve"] == 0] = 1
    found = _scores(model, saved["models"], sizes) if "models" in saved else model.scores
    return {"states": states, "segments": segments, "scores": found}


def _head_type(sizes: Sizes) -> np.dtype:
    vector = FORECAST["level"]
    fields = {
        **dict.fromkeys(("weights", "evidence"), vector),
        **dict.fromkeys(
            ("open_visits", "time", "first_time", "alarm_visits", "reserve", "setting"), ()
        ),
        "whole": sums_type(sizes),
        "open_totals": sizes.rates,
        "open_sums": 2 * sizes.per_row,
        "carried": np.dtype((band.CARRIED, sizes.targets)),
        "anchors": sizes.rates,
        "centres": sizes.rates,
    }
    padding = -slots(record(**fields)) % 8
    return record(**fields, padding=padding, forecasts=np.dtype((FORECAST, sizes.rates)))


def _gathered(
    source: np.ndarray, places: np.ndarray, counts: np.ndarray, kind: np.dtype
) -> np.ndarray:
    """So many records from the start of each place, end to end. What is not there is zero."""
    records = np.empty(counts.sum(), kind)
    places = np.where(places[:, 1:] > 0, places, 0)
    move(source, places, records.view(float), end_to_end(counts * slots(kind)))
    return records


def _states(sizes: Sizes, old: np.ndarray, newest: np.ndarray, *, has_drift: bool) -> np.ndarray:
    states = np.zeros(len(old), state_type(sizes))
    forecast, latest = states["forecast"], states["rounds"]["open"]
    for block in (forecast, forecast["tallies"], states["rounds"], latest, states["band"]):
        assign_fields_by_name(block, old, zero_unassigned=False)
    forecast["origins"]["anchor"], forecast["origins"]["centre"] = old["anchors"], old["centres"]
    latest["visits_before"], latest["visits"] = old["whole"]["count"], old["open_visits"]
    latest["totals"], states["band"]["newest"] = old["open_totals"], newest
    if sizes.binary:
        forecast["tallies"]["total"] = old["whole"]["totals"][:, 0]
    if sizes.per_row:
        assign_fields_by_name(forecast["tallies"], old["whole"], zero_unassigned=False)
        latest["bases"], latest["gaps"] = old["open_sums"].T
        latest["max_gap"] = np.where(old["open_visits"] > 0, newest["max_gap"], 0)
    if not has_drift:
        states["band"]["recent_level"] = old["carried"]["lower_time"][:, 0]
        states["band"]["carried"]["lower_time"] = 0
    return states


def _scores(model: Model, rows: np.ndarray, sizes: Sizes) -> np.ndarray:
    """The scores in the models' rows, whose other numbers follow from the header."""
    own = model.records["band"]
    expected = np.column_stack([own["rise"], own["fall"], own["exponent"]])
    if not (np.isfinite(rows).all() and np.array_equal(rows[:, :3], expected)):
        raise ValueError("the models do not match the header")
    kind = band.score_type(sizes)
    return rows[:, _SCORES : _SCORES + sizes.scores * slots(kind)].copy().view(kind)
