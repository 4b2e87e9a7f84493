"""With a drift declared: the band, and its alarm. See steps 4 and 5 of docs/guarantee.md."""

import numpy as np

from driftband.kernels import layout as at
from driftband.kernels.band import ladder
from driftband.kernels.band.bounds import cost_of, lines, mean_ceiling, target_of
from driftband.kernels.band.ladder import aged, clock
from driftband.kernels.layout import Shape
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import choose, tail

# Level j is evaluated whenever the visit count crosses a multiple of CHECKPOINTS[j].
CHECKPOINTS = np.array([16, 16, 16, 32, 64, 64, *(2**j for j in range(6, at.LEVELS))])


@inlined
def carried(model: np.ndarray, shape: Shape, state: np.ndarray, target: int) -> tuple[float, float]:
    """The best bounds so far on one target, less the drift since their windows' mean times."""
    kept, now = shape.carried + at.CARRIED_SIZE * target, clock(state)
    lower = state[kept + at.LOWER] - model[at.FALL] * aged(model, now - state[kept + at.LOWER_AT])
    upper = state[kept + at.UPPER] + model[at.RISE] * aged(model, now - state[kept + at.UPPER_AT])
    return max(lower, 0.0), min(upper, 1.0)


@inlined
def forget_bounds(shape: Shape, state: np.ndarray) -> None:
    """Set every carried bound to [0, 1]."""
    for target in range(shape.targets):
        kept = shape.carried + at.CARRIED_SIZE * target
        state[kept + at.LOWER], state[kept + at.UPPER] = 0.0, 1.0


@inlined
def _evaluate(
    model: np.ndarray,
    memo: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    window: np.ndarray,
    share: float,
    level: int,
) -> None:
    """Keep each of one window's bounds that beats the carried one."""
    count = window[at.COUNT]
    weight = window[at.GAPS] if shape.per_row else count
    if weight == 0:
        return
    when, cost = window[at.TIMES] / weight, cost_of(model, share)
    age = aged(model, clock(state) - when)
    for score in range(shape.scores):
        target, total = target_of(model, shape, score), window[at.TOTALS + score]
        kept = shape.carried + at.CARRIED_SIZE * target
        lower, upper = carried(model, shape, state, target)
        low_base, low_gap, high_base, high_gap = lines(model, shape, window, score, False)
        # A lower bound on a score is an upper bound on its complement. The first window is
        # usually the best while it is short, so testing it first would only cost time.
        needed = 1 - low_base - low_gap * (lower + model[at.FALL] * age)
        if (
            low_gap > 0
            and not model[at.FALLS_FREELY]
            and (level == 0 or _could_reach(count - total, count, needed, cost))
        ):
            ceiling = mean_ceiling(memo, count - total, count, cost, level)
            _keep(
                state,
                kept + at.LOWER,
                ceiling < needed,
                (1 - low_base - ceiling) * (1 / low_gap),
                when,
            )
        needed = high_base + high_gap * (upper - model[at.RISE] * age)
        if (
            high_gap > 0
            and not model[at.RISES_FREELY]
            and (level == 0 or _could_reach(total, count, needed, cost))
        ):
            ceiling = mean_ceiling(memo, total, count, cost, level)
            _keep(
                state,
                kept + at.UPPER,
                ceiling < needed,
                (ceiling - high_base) * (1 / high_gap),
                when,
            )


@inlined
def _keep(state: np.ndarray, slot: int, is_better: bool, bound: float, when: float) -> None:
    state[slot] = choose(is_better, bound, state[slot])
    state[slot + 1] = choose(is_better, when, state[slot + 1])


@inlined
def _could_reach(total: float, count: float, needed: float, cost: float) -> bool:
    """False only if no λ can bring the ceiling below `needed`, as χ² exceeds the divergence."""
    slack = needed * count - total
    return (slack > 0) & (slack * slack > cost * count * needed * (1 - needed))


@inlined
def _first_is_due(before: int, after: int) -> bool:
    """At every visit up to 16, every fourth up to 64, then at most 32 times in a doubling."""
    return after < 16 or before ^ after >= (4 if after < 64 else max(16, after >> 5))


@inlined
def tighten(
    model: np.ndarray,
    memo: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    segments: np.ndarray,
    window: np.ndarray,
    before: int,
    after: int,
    ends_period: bool,
) -> bool:
    """Evaluate the windows that are due at the end of a round. True if they raise an alarm."""
    first_is_due = _first_is_due(before, after) and state[at.ALARM_VISITS] == 0
    if first_is_due:
        _evaluate(model, memo, shape, state, tail(state, at.WHOLE), ladder.FIRST_WINDOW_SHARE, 0)
    if ends_period:
        ladder.clear(shape, window)
        ladder.absorb(shape, window, segments)
        for level in range(ladder.lowest_level(before), at.LEVELS):
            start = ladder.start_of(level, before)
            if before ^ after < CHECKPOINTS[level] or start < max(state[at.ALARM_VISITS], 1):
                break
            segment = tail(segments, shape.segment_size * level)
            ladder.absorb(shape, window, segment)
            _evaluate(model, memo, shape, state, window, segment[at.SHARE], level)
    elif not first_is_due:
        return False

    contradicted, least_sum, most_sum = False, 0.0, 0.0
    for target in range(shape.targets):
        lower, upper = carried(model, shape, state, target)
        contradicted |= lower > upper
        if target < shape.actions:
            least_sum, most_sum = least_sum + lower, most_sum + upper
    if contradicted or (shape.actions > 2 and (least_sum > 1 or most_sum < 1)):
        state[at.ALARM_VISITS] = after
        forget_bounds(shape, state)
        return True
    return False
