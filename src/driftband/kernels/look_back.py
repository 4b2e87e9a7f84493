"""Go through streams again, to bound and estimate their past rounds with later data."""

from typing import Any

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels import rounds
from driftband.kernels.audit import block as audit_block
from driftband.kernels.audit.layout import parts_of
from driftband.kernels.band import block as band_block
from driftband.kernels.band import hindsight, ladder
from driftband.kernels.band.hindsight import Past
from driftband.kernels.blocks import BAND_MODEL, IS_FLIPPED
from driftband.kernels.layout import either
from driftband.kernels.rounds import OPEN, Events
from driftband.kernels.runtime.constants import opened
from driftband.kernels.runtime.jit import kernel
from driftband.kernels.runtime.memory import tail
from driftband.kernels.stream import Runs


@kernel(_nrt=False)
def replay(
    token: Any,
    models: np.ndarray,
    pool: np.ndarray,
    runs: Runs,
    events: Events,
    scratch: tuple[np.ndarray, np.ndarray],
    results: tuple[np.ndarray, np.ndarray],
) -> None:
    """Take runs into new states, as `feed` does, and narrow the bounds of all their rounds.

    `results` are the notes and bounds of a `Past`, for all runs. The alarms are already noted.
    """
    layout, _ = opened(token)
    sizes, lower = layout.sizes, tail(scratch[0], 0)
    upper, round = tail(lower, sizes.targets), tail(lower, sizes.reading_size)
    window = tail(round, sizes.round_size)
    for run, stream in enumerate(runs.streams):
        state, model = tail(pool, runs.starts[stream]), models[runs.models[stream]]
        own = slice(runs.readings[run], runs.readings[run + 1])
        past, gathered = (
            Past(results[0][own], results[1][own], lower, upper),
            tail(state, layout.rounds_state),
        )
        parts = (
            tail(model, BAND_MODEL),
            tail(state, layout.band_state),
            tail(state, layout.segments),
        )
        band, row = (
            band_block.band_of(
                sizes, layout.motion, *parts, window, tail(lower, layout.work_size), True
            ),
            0,
        )
        audited = either(sizes, audit_block.no_parts, parts_of)(
            sizes, tail(model, layout.forecast_model), state
        )
        hindsight.mark_suspects(past.notes)
        for number in range(runs.events[run], runs.events[run + 1]):
            time = rounds.time_at(gathered, events, number)
            rounds.begin(gathered, time)
            rounds.add(sizes, model[IS_FLIPPED] > 0, gathered, events, number, False)
            goes_on = number + 1 < runs.events[run + 1] and len(events.time) > 0
            if gathered[OPEN + shared.VISITS] == 0 or (goes_on and events.time[number + 1] == time):
                continue
            rounds.close(sizes, gathered, round)
            note, before = past.notes[row], round[shared.VISITS_BEFORE]
            note[hindsight.CLOCK] = round[shared.TIME]
            note[hindsight.VISITS] = before + round[shared.VISITS]
            note[hindsight.WEIGHT] = round[shared.GAPS if sizes.per_row else shared.VISITS]
            taken = ladder.visits_of(band)
            either(sizes, audit_block.pass_over, audit_block.weigh)(audited, round)
            either(sizes, band_block.take_round, audit_block.take_round)(band, round, False)
            if ladder.visits_of(band) > taken:
                hindsight.spread_windows(band, past, row, taken)
            row += 1
        for target in range(layout.sizes.targets):
            for turn in range(4):
                hindsight.carry(band, past, turn % 2, target, turn >= 2)
