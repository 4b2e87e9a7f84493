"""The estimate as a block of the kernel: rounds in, each action's probability out."""

from typing import Any

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.forecast import layout as slot
from driftband.kernels.forecast.counts import take_counts
from driftband.kernels.forecast.forecasters import (
    rounds_in,
    take_visit,
    usual_channel,
    wait,
)
from driftband.kernels.forecast.layout import Mixture
from driftband.kernels.forecast.mixture import interact
from driftband.kernels.forecast.tuning import TUNING
from driftband.kernels.layout import Sizes
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.lanes import lesser, load, store
from driftband.kernels.runtime.memory import tail

# A wait is a gap if this many rounds would usually fit in it. Single events come at random times.
_GAP, _GAP_OF_SINGLES = 1.25, 8.0
_LEVEL = slot.FORECASTS + slot.LEVEL
_FAINT_PRIOR = 0.2  # in visits
LEAST_GAP = 1e-6  # a row's channel must tell this much


@pasted
def tuned(sizes: Sizes, tuning: Any, model: np.ndarray, state: np.ndarray) -> Mixture:
    """Name the parts of a state, which runs under a record from `tuning_of`."""
    origins = tail(state, slot.FORECASTS + slot.FORECAST_SIZE * sizes.rates)
    tallies = tail(origins, slot.ORIGIN_SIZE * sizes.rates)
    cycle = tail(tallies, slot.MEAN_BASE + 2 * sizes.per_row)
    return Mixture(sizes, tuning, model, state, origins, tallies, cycle)


@pasted
def mixture_of(sizes: Sizes, model: np.ndarray, state: np.ndarray) -> Mixture:
    """The same, under the fitted constants."""
    return tuned(sizes, TUNING[0], model, state)


@inlined
def is_gap(time: float, last: float, rounds: float, count: float) -> bool:
    """Whether a round of this count comes unusually long after the last of so many."""
    usual = _GAP_OF_SINGLES if count == 1 else _GAP
    return ((time - last) * (rounds - 1) > usual * last) & (last > 0)


@inlined
def take_round(
    mixture: Mixture, round: np.ndarray, first_time: float, is_routine: bool, may_be_partial: bool
) -> None:
    """Take in a round that has visits. Its time counts from the stream's `first_time`.

    A routine one has a single visit, is not the first, follows no gap and ends no period; and
    its channel has the `LEAST_GAP`.
    """
    sizes, tallies, (base, gap) = mixture.sizes, mixture.tallies, usual_channel(mixture)
    time, count, before = round[shared.TIME], round[shared.VISITS], round[shared.VISITS_BEFORE]
    if sizes.per_row:
        share = count / (before + count)
        base, gap = round[shared.BASES] / count, round[shared.GAPS] / count
        tallies[slot.MEAN_BASE] += (base - tallies[slot.MEAN_BASE]) * share
        tallies[slot.MEAN_GAP] += (gap - tallies[slot.MEAN_GAP]) * share
    is_first = not is_routine and before == 0
    if sizes.binary and is_first and round[shared.TOTALS] > (base + gap / 2) * count:
        # The prior is not quite even, so it faces the first round. Swapped labels then mirror.
        store(mixture.state, _LEVEL, 0.0 - load(mixture.state, _LEVEL))
    is_partial = (
        sizes.binary and may_be_partial and round[shared.TOTALS] != np.floor(round[shared.TOTALS])
    )
    if is_partial:
        # The prior's leaning toward 0 and 1 is for rare actions, and partial credit refutes it.
        most = before * gap * gap + mixture.tuning.least_evidence * (1 - gap * gap) + _FAINT_PRIOR
        store(mixture.state, slot.EVIDENCE, lesser(load(mixture.state, slot.EVIDENCE), most))
    if not is_routine and is_gap(time, tallies[slot.TIME], tallies[slot.ROUNDS], count):
        wait(mixture, mixture.tuning.wait_share * (rounds_in(mixture, time) - 1))
    if is_routine or gap >= LEAST_GAP:
        if count == 1 and not sizes.has_cycle:
            take_visit(mixture, round, base, gap, is_partial)
        else:
            take_counts(mixture, round, base, gap, first_time)
    tallies[slot.ROUNDS] += 1
    tallies[slot.TIME] = time
    if not is_routine and int(before) ^ int(before + count) >= shared.period(int(before)):
        interact(mixture, before + count)
