"""The estimate as a block of the kernel: rounds in, each action's probability out."""

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.forecast import layout as slot
from driftband.kernels.forecast.layout import ANCHOR, IS_FULL_RANK, LEVEL, WEIGHTS, Mixture
from driftband.kernels.forecast.mixture import interact, learn, parts_of
from driftband.kernels.layout import Sizes
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.lanes import load, mean, total
from driftband.kernels.runtime.memory import head, tail
from driftband.kernels.runtime.simplex import project


@inlined
def mixture_of(sizes: Sizes, model: np.ndarray, state: np.ndarray) -> Mixture:
    """Name the parts of a state."""
    origins = tail(state, slot.FORECASTS + slot.FORECAST_SIZE * sizes.rates)
    return Mixture(sizes, model, state, origins, tail(origins, slot.ORIGIN_SIZE * sizes.rates))


@inlined
def take_round(
    mixture: Mixture, round: np.ndarray, first_time: float, may_end_period: bool
) -> None:
    """Take in a round that has visits. Its time counts from the stream's `first_time`."""
    learn(mixture, round)
    before = int(round[shared.VISITS_BEFORE])
    after, period = before + int(round[shared.VISITS]), shared.period(before)
    if may_end_period and before ^ after >= period:
        interact(mixture, float((after & -period) - (before & -period)), after)


@inlined
def read(mixture: Mixture, now: float, reading: np.ndarray) -> None:
    """Each action's and sum's estimate, at the time `now`. NaN marks what is not identified."""
    estimate = shared.part_of(mixture.sizes, reading, shared.ESTIMATE)
    sizes, model, weights = mixture.sizes, mixture.model, load(mixture.state, WEIGHTS)
    if sizes.binary:
        forecast, origin = parts_of(mixture, 0)
        estimate[1] = min(max(origin[ANCHOR] + mean(load(forecast, LEVEL), weights), 0.0), 1.0)
        estimate[0] = 1 - estimate[1]
        return
    weights = weights * (1 / total(weights))
    inverse = tail(model, slot.RANGES + slot.RANGE_SIZE * sizes.signals)
    for action in range(sizes.actions):
        estimate[action] = 0.0
    for signal in range(sizes.signals):
        forecast, origin = parts_of(mixture, signal)
        rate = origin[ANCHOR] + total(weights * load(forecast, LEVEL))
        if model[slot.IS_DIRECT] > 0:
            estimate[signal] = rate
        else:
            row = tail(inverse, sizes.actions * signal)
            for action in range(sizes.actions):
                estimate[action] += row[action] * rate
    if model[IS_FULL_RANK] > 0:
        project(head(estimate, sizes.actions))
    _add_up(sizes, model, estimate)
    if model[IS_FULL_RANK] == 0:
        identified = tail(inverse, sizes.actions * sizes.signals)
        for column in range(sizes.columns):
            clipped = min(max(estimate[column], 0.0), 1.0)
            estimate[column] = clipped if identified[column] > 0 else np.nan


@inlined
def _add_up(sizes: Sizes, model: np.ndarray, estimate: np.ndarray) -> None:
    first = slot.RANGES + (slot.RANGE_SIZE + sizes.actions) * sizes.signals + sizes.columns
    for column in range(sizes.actions, sizes.columns):
        members = tail(model, first + (column - sizes.actions) * sizes.actions)
        estimate[column] = 0.0
        for action in range(sizes.actions):
            estimate[column] += members[action] * estimate[action]
