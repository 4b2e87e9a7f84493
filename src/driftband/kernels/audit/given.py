"""The sums of every block of some audited streams, from which any window can be added up."""

import numpy as np

from driftband.kernels import rounds
from driftband.kernels.audit import evidence
from driftband.kernels.audit.layout import parts_of
from driftband.kernels.band.layout import COUNT
from driftband.kernels.blocks import Layout
from driftband.kernels.layout import VISITS, weighed_of
from driftband.kernels.rounds import OPEN, Events
from driftband.kernels.runtime.jit import kernel
from driftband.kernels.runtime.memory import copy, tail


@kernel(_nrt=False)
def weigh_blocks(
    layout: Layout,
    model: np.ndarray,
    edges: np.ndarray,
    events: Events,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    sums: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Note each block's sums and the event after its last, while there is room. Give their number.

    Stream i has the events from `edges` i to i + 1. `scratch` is a blank state, and room for a
    state and a round.
    """
    sizes, (blank, state, round), count = layout.sizes, scratch, 0
    audited = parts_of(sizes, tail(model, layout.forecast_model), tail(state, 0))
    gathered, weighed = tail(state, layout.rounds_state), weighed_of(sizes, round)
    for run in range(len(edges) - 1):
        copy(blank, state, len(blank))
        for number in range(edges[run], edges[run + 1]):
            time = rounds.time_at(gathered, events, number)
            rounds.begin(gathered, time)
            rounds.add(sizes, False, gathered, events, number)
            goes_on = number + 1 < edges[run + 1] and len(events.time) > 0
            if gathered[OPEN + VISITS] == 0 or (goes_on and events.time[number + 1] == time):
                continue
            rounds.close(sizes, gathered, tail(round, 0))
            evidence.take_round(audited, tail(round, 0))
            if weighed[COUNT] > 0:
                if count < len(ends):
                    copy(weighed, sums[count], sizes.sums_size)
                    ends[count] = number + 1
                count += 1
    return count
