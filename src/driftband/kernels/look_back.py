"""Go through streams again, to bound their past rounds with later data."""

from typing import Any

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels import rounds
from driftband.kernels.audit import block as audit_block
from driftband.kernels.audit import evidence
from driftband.kernels.audit.layout import parts_of
from driftband.kernels.band import block as band_block
from driftband.kernels.band import hindsight, ladder
from driftband.kernels.band.hindsight import Past
from driftband.kernels.blocks import BAND_MODEL, IS_FLIPPED, Layout
from driftband.kernels.rounds import OPEN, Events
from driftband.kernels.runtime.constants import opened
from driftband.kernels.runtime.jit import inlined, kernel
from driftband.kernels.runtime.memory import tail
from driftband.kernels.stream import Runs


@inlined
def _replay_run(
    layout: Layout,
    model: np.ndarray,
    state: np.ndarray,
    events: Events,
    run: tuple[int, int],
    work: np.ndarray,
    past: Past,
) -> None:
    sizes, gathered = layout.sizes, tail(state, layout.rounds_state)
    round = tail(work, sizes.reading_size)
    parts = tail(model, BAND_MODEL), tail(state, layout.band_state), tail(state, layout.segments)
    scratch = tail(round, sizes.round_size), tail(work, layout.work_size)
    band, row = band_block.band_of(sizes, layout.motion, *parts, *scratch, True), 0
    for number in range(*run):
        time = rounds.time_at(gathered, events, number)
        rounds.begin(gathered, time)
        rounds.add(sizes, model[IS_FLIPPED] > 0, gathered, events, number)
        goes_on = number + 1 < run[1] and len(events.time) > 0
        if gathered[OPEN + shared.VISITS] == 0 or (goes_on and events.time[number + 1] == time):
            continue
        rounds.close(sizes, gathered, round)
        note, taken = past.notes[row], ladder.visits_of(band)
        note[hindsight.CLOCK] = round[shared.TIME]
        note[hindsight.VISITS] = round[shared.VISITS_BEFORE] + round[shared.VISITS]
        note[hindsight.WEIGHT] = round[shared.GAPS if sizes.per_row else shared.VISITS]
        if sizes.is_audited:
            evidence.take_round(parts_of(sizes, tail(model, layout.forecast_model), state), round)
            audit_block.take_round(band, round)
        else:
            band_block.take_round(band, round, False)
        if ladder.visits_of(band) > taken:
            hindsight.spread_windows(band, past, row, taken)
        row += 1
    for target in range(sizes.targets):
        for turn in range(4):
            hindsight.carry(band, past, turn % 2, target, turn >= 2)


@kernel(_nrt=False)
def replay(
    token: Any,
    models: np.ndarray,
    pool: np.ndarray,
    runs: Runs,
    events: Events,
    scratch: tuple[np.ndarray, np.ndarray],
    results: tuple[np.ndarray, ...],
) -> None:
    """Take runs into new states, as `feed` does, and narrow the bounds of all their rounds.

    `results` are room for the notes and bounds of a `Past`, for all runs, and then the alarms and
    the lower and upper bounds that `feed` gave.
    """
    layout, (notes, bounds, alarms, lower, upper) = opened(token), results
    work, sizes = tail(scratch[0], 0), layout.sizes
    for run, stream in enumerate(runs.streams):
        state, model = tail(pool, runs.starts[stream]), tail(models[runs.models[stream]], 0)
        own = slice(runs.readings[run], runs.readings[run + 1])
        past = Past(notes[own], bounds[own], alarms[own], work, tail(work, sizes.targets))
        hindsight.begin(sizes, past)
        _replay_run(
            layout, model, state, events, (runs.events[run], runs.events[run + 1]), work, past
        )
        hindsight.narrow(sizes, past, lower[own], upper[own])
