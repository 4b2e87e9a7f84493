"""A short way for *quiet* rows: each is a whole round, has no audit, and sets off no work.

Where rows have their own times, most are. The usual way would take every signal's cell through
the open round and on into each block. This adds to one cell of each, with the same result.
"""

from typing import Any

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels import rounds
from driftband.kernels.audit import cells, estimate, evidence
from driftband.kernels.audit.layout import PENDING_ROWS, Audited
from driftband.kernels.layout import TIME, VISITS_BEFORE
from driftband.kernels.rounds import FIRST_TIME, OPEN, Events
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import tail


@inlined
def take_rows(audited: Audited, gathered: np.ndarray, events: Events, number: int, end: int) -> int:
    """With the open round empty, take the quiet rows from `number` on. Give the next row.

    The row before `end` is never taken, as its round may go on.
    """
    sizes, state, latest = audited.sizes, audited.state, tail(gathered, OPEN)
    if sizes.has_limits or len(events.count):
        return number
    while number + 1 < end and _is_quiet(audited, events, uint64(number), latest[VISITS_BEFORE]):
        latest[TIME] = rounds.time_at(gathered, events, number)
        latest[VISITS_BEFORE] += 1
        row: Any = uint64(number)
        cells.put(sizes, audited.block, events, row, 1.0)
        evidence.count_round(audited, latest[TIME] - gathered[FIRST_TIME], 1.0, 0.0)
        cells.put(sizes, audited.pending, events, row, 1.0)
        state[PENDING_ROWS] += 1
        number += 1
    return number


@inlined
def _is_quiet(audited: Audited, events: Events, row: Any, before: float) -> bool:
    signal, truth = events.signal[row], events.truth[row]
    goes_on = len(events.time) > 0 and events.time[row + uint64(1)] == events.time[row]
    if goes_on or truth == truth or signal != signal:
        return False
    usual = cells.cell_of(audited.sizes, audited.block, int(signal))[cells.MAX_WEIGHT]
    return (
        (usual == 0 or usual == cells.weight_of(cells.chance_of(events, row)))
        and not evidence.may_end_block(audited, before, 1.0, 0.0)
        and not estimate.is_due(audited.state, audited.state[PENDING_ROWS] + 1)
    )
