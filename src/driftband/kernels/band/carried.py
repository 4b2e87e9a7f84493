"""With a drift declared: the band, and its alarm. See steps 4 and 5 of docs/proofs.md."""

import numpy as np

from driftband.kernels.band import ladder
from driftband.kernels.band import layout as slot
from driftband.kernels.band.bounds import cost_of, lines, score_ceiling, target_of
from driftband.kernels.band.ladder import aged
from driftband.kernels.band.layout import (
    CARRIED_SIZE,
    COUNT,
    FALL,
    LEVELS,
    LOWER,
    RISE,
    UPPER,
    Band,
)
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import choose, tail

# Level j is evaluated whenever the visit count crosses a multiple of CHECKPOINTS[j].
CHECKPOINTS = np.array([16, 16, 16, 32, 64, 64, *(2**j for j in range(6, LEVELS))])


@inlined
def bounds_at(band: Band, target: int, now: float) -> tuple[float, float]:
    """The best bounds so far on one target, less the drift since their windows' mean times."""
    best = tail(band.carried, CARRIED_SIZE * target)
    lower = best[LOWER] - band.model[FALL] * aged(band, now - best[slot.LOWER_TIME])
    upper = best[UPPER] + band.model[RISE] * aged(band, now - best[slot.UPPER_TIME])
    return max(lower, 0.0), min(upper, 1.0)


@inlined
def _evaluate(band: Band, now: float, share: float, level: int) -> None:
    """Keep each bound from `band.window` that beats the carried one."""
    model, window = band.model, band.window
    count, weight = window[slot.COUNT], ladder.weight_of(band, window)
    if weight == 0:
        return
    mean_time, cost = window[slot.TIMES] / weight, cost_of(band, share)
    age = aged(band, now - mean_time)
    for score in range(band.sizes.scores):
        target, total = target_of(band, score), window[slot.TOTALS + score]
        best = tail(band.carried, CARRIED_SIZE * target)
        lower, upper = bounds_at(band, target, now)
        low_base, low_gap, high_base, high_gap = lines(band, score, False)
        # A lower bound on a score is an upper bound on its complement.
        needed = 1 - low_base - low_gap * (lower + model[FALL] * age)
        is_bounded = low_gap > 0 and not model[slot.FALLS_FREELY]
        if is_bounded and _could_reach(count - total, count, needed, cost, level):
            ceiling = score_ceiling(band, score, True, cost, level)
            bound = (1 - low_base - ceiling) * (1 / low_gap)
            _keep(tail(best, LOWER), ceiling < needed, bound, mean_time)
        needed = high_base + high_gap * (upper - model[RISE] * age)
        is_bounded = high_gap > 0 and not model[slot.RISES_FREELY]
        if is_bounded and _could_reach(total, count, needed, cost, level):
            ceiling = score_ceiling(band, score, False, cost, level)
            bound = (ceiling - high_base) * (1 / high_gap)
            _keep(tail(best, UPPER), ceiling < needed, bound, mean_time)


@inlined
def _keep(side: np.ndarray, is_better: bool, bound: float, mean_time: float) -> None:
    side[0], side[1] = choose(is_better, bound, side[0]), choose(is_better, mean_time, side[1])


@inlined
def _could_reach(total: float, count: float, needed: float, cost: float, level: int) -> bool:
    """False only if no λ can bring the ceiling below `needed`, as χ² exceeds the divergence.

    The first window is usually the best while it is short, so testing it would only cost time.
    """
    slack = needed * count - total
    return level == 0 or (slack > 0) & (slack * slack > cost * count * needed * (1 - needed))


@inlined
def _first_is_due(before: int, after: int) -> bool:
    """At its every visit up to 16, every fourth up to 64, then at most 32 times in a doubling."""
    return after < 16 or before ^ after >= (4 if after < 64 else max(16, after >> 5))


@inlined
def tighten(band: Band, now: float, before: int, after: int, ends_period: bool) -> None:
    """Evaluate the windows that are due at the end of a round, and raise any alarm."""
    start, first_share = int(band.state[slot.RESTART_VISITS]), band.state[slot.FIRST_SHARE]
    first_is_due = _first_is_due(before - start, after - start) and first_share > 0
    if not (first_is_due or ends_period):
        return
    if first_is_due:
        ladder.clear(band, band.window)
        ladder.absorb(band, band.window, band.whole)
        _evaluate(band, now, first_share, 0)
    if ends_period:
        ladder.clear(band, band.window)
        ladder.absorb(band, band.window, band.newest)
        for level in range(ladder.lowest_level(before), LEVELS):
            is_dropped = ladder.start_of(level, before) < max(band.state[slot.ALARM_VISITS], 1)
            if before ^ after < CHECKPOINTS[level] or is_dropped:
                break
            segment = ladder.segment_of(band, level)
            ladder.absorb(band, band.window, tail(segment, slot.SUMS))
            _evaluate(band, now, segment[slot.SHARE], level)
    if _is_contradicted(band, now):
        band.state[slot.ALARM_VISITS], band.state[slot.ALARM_TIME] = after, now
        ladder.restart(band)
        for target in range(band.sizes.targets):
            best = tail(band.carried, CARRIED_SIZE * target)
            best[LOWER], best[UPPER] = 0.0, 1.0


@inlined
def mind_gap(band: Band, now: float) -> None:
    """Before a round: after a long gap, older visits would only widen the first window."""
    if now - band.state[slot.LAST_TIME] >= band.model[slot.LONG_GAP] and band.whole[COUNT] > 0:
        ladder.restart(band)
    band.state[slot.LAST_TIME] = now


@inlined
def _is_contradicted(band: Band, now: float) -> bool:
    """Whether some bounds cross, or the actions' cannot sum to 1."""
    do_cross, least_sum, most_sum = False, 0.0, 0.0
    for target in range(band.sizes.targets):
        lower, upper = bounds_at(band, target, now)
        do_cross |= lower > upper
        if target < band.sizes.actions:
            least_sum, most_sum = least_sum + lower, most_sum + upper
    return do_cross or (band.sizes.actions > 2 and (least_sum > 1 or most_sum < 1))
