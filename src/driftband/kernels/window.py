"""The paper's estimator: signal rates in a sliding window of rounds, undone and projected."""

import numpy as np

from driftband.kernels.runtime.jit import inlined, kernel
from driftband.kernels.runtime.simplex import project


@kernel(_nrt=False)
def slide(
    times: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    firsts: np.ndarray,
    lasts: np.ndarray,
    window: float,
    inverse: np.ndarray,
    totals: np.ndarray,
    held: np.ndarray,
    estimates: np.ndarray,
    visits: np.ndarray,
) -> None:
    """Slide a window over events sorted by stream and time, and take readings on the way.

    Reading r is of the stream that starts at event ``firsts[r]``, at the time of event
    ``lasts[r]``, and goes to ``estimates[r]`` and ``visits[r]``. An event's code is its signal's
    number, or lies between two numbers for a score; an event with a count of 0 is no visit.

    The state carries over between calls: the window holds events ``held[0]`` to ``held[1] - 1``,
    and `totals` has their count by signal, then their count in all.
    """
    actions, signals = inverse.shape
    tail, head = held[0], held[1]
    for r in range(len(lasts)):
        if firsts[r] > tail:
            tail = head = firsts[r]
            totals[:] = 0
        while head <= lasts[r]:
            _tally(totals, codes[head], counts[head])
            head += 1
        while times[head - 1] - times[tail] >= window:
            _tally(totals, codes[tail], -counts[tail])
            tail += 1
        visits[r] = size = totals[signals]
        if size == 0:
            # Scores leave rounding errors behind when they are taken out.
            totals[:] = 0
        scale = 1 / (size if size else signals)
        for a in range(actions):
            undone = 0.0
            for o in range(signals):
                undone += inverse[a, o] * (totals[o] if size else 1.0)
            estimates[r, a] = undone * scale
        project(estimates[r])
    held[0], held[1] = tail, head


@inlined
def _tally(totals: np.ndarray, code: float, count: float) -> None:
    if count != 0:
        signal = int(code)
        share = count * (code - signal)
        totals[signal] += count - share
        totals[signal + 1] += share
        totals[-1] += count
