"""The streams of a saved file of format 1, which held the kernels' memory of that release."""

import numpy as np
from numpy.lib.recfunctions import assign_fields_by_name, require_fields

from driftband.core import forecasts
from driftband.core.model import Model, levels_for
from driftband.core.pool import end_to_end, move
from driftband.core.snapshot import Arrays
from driftband.kernels.band import layout as band
from driftband.kernels.band.ladder import FIRST_WINDOW_SHARE
from driftband.kernels.blocks import state_type
from driftband.kernels.layout import Sizes, channel_sums, record, slots

_SCORES = 14  # where a model's row has its scores


def migrate(model: Model, saved: Arrays, scores: int = 1) -> dict[str, np.ndarray]:
    """The `snapshot` of the arrays `sizes`, `slots` and, if there are any, `models`."""
    sizes, lengths, old_slots = model.sizes._replace(scores=scores), saved["sizes"], saved["slots"]
    kind, segment = _head_type(sizes), record(share=(), next_share=(), sums=_sums_type(sizes))
    blank = -(-(slots(kind) + slots(segment)) // 8) * 8
    if lengths.dtype != np.int64 or lengths.ndim != 1 or old_slots.dtype != float:
        raise ValueError("the states have impossible sizes")
    is_impossible = (lengths > len(old_slots)) | ((lengths < blank) & (lengths != 0))
    if is_impossible.any() or old_slots.shape != (blank + lengths.sum(),):
        raise ValueError("the states do not match their sizes")
    starts, ones = end_to_end(lengths, blank)[0] * (lengths > 0), np.ones_like(lengths)
    old = _gathered(old_slots, starts, ones, kind)
    levels = levels_for(np.nan_to_num(old["whole"]["count"] + old["open_visits"], posinf=0).clip(0))
    if (np.maximum(lengths, blank) < slots(kind) + slots(segment) * (levels + 1)).any():
        raise ValueError("the states do not match their sizes")
    newest = _gathered(old_slots, starts + slots(kind), ones, segment)["sums"]
    older = _gathered(old_slots, starts + slots(kind) + slots(segment), levels, segment)
    segments = require_fields(older, band.segment_type(sizes))
    segments["sums"]["since"] = -1
    states = _states(sizes, old, newest, has_drift=model.drift is not None)
    # A stream that had no event was all zeros.
    if (is_new := (old["reserve"] == 0) & (old["whole"]["count"] + old["open_visits"] == 0)).any():
        states[is_new] = model.blanks[0, : model.layout.segments].view(state_type(model.sizes))
    found = _scores(model, saved["models"], sizes) if "models" in saved else model.scores
    return {"states": states, "segments": segments, "scores": found}


def _sums_type(sizes: Sizes) -> np.dtype:
    return record(count=(), times=(), totals=sizes.scores, **channel_sums(sizes))


def _head_type(sizes: Sizes) -> np.dtype:
    vector = np.dtype((np.float32, 16))
    forecast = record(level=vector, slope=vector)
    fields = {
        **dict.fromkeys(("weights", "evidence"), vector),
        **dict.fromkeys(
            ("open_visits", "time", "first_time", "alarm_visits", "reserve", "setting"), ()
        ),
        "whole": _sums_type(sizes),
        "open_totals": sizes.rates,
        "open_sums": 2 * sizes.per_row,
        "carried": np.dtype((band.CARRIED, sizes.targets)),
        "anchors": sizes.rates,
        "centres": sizes.rates,
    }
    padding = -slots(record(**fields)) % 8
    return record(**fields, padding=padding, forecasts=np.dtype((forecast, sizes.rates)))


def _gathered(
    source: np.ndarray, starts: np.ndarray, counts: np.ndarray, kind: np.dtype
) -> np.ndarray:
    """So many records from each start, end to end."""
    records, sizes = np.empty(counts.sum(), kind), counts * slots(kind)
    move(source, (starts, sizes), records.view(float), end_to_end(sizes))
    return records


def _states(sizes: Sizes, old: np.ndarray, newest: np.ndarray, *, has_drift: bool) -> np.ndarray:
    states = np.zeros(len(old), state_type(sizes))
    rounds, latest, bands = states["rounds"], states["rounds"]["open"], states["band"]
    for block, source in ((rounds, old), (latest, old), (bands, old), (bands["newest"], newest)):
        assign_fields_by_name(block, source, zero_unassigned=False)
    forecasts.migrate(states["forecast"], old, sizes)
    latest["visits_before"], latest["visits"] = old["whole"]["count"], old["open_visits"]
    latest["totals"], bands["last_time"] = old["open_totals"], old["time"] - old["first_time"]
    # Format 1 did not keep these times, and dropped the first window at an alarm.
    bands["whole"]["since"] = bands["newest"]["since"] = bands["alarm_time"] = -1
    bands["first_share"] = FIRST_WINDOW_SHARE * (old["alarm_visits"] == 0)
    if sizes.per_row:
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
