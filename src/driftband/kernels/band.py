"""The certified band. docs/guarantee.md defines the method and proves it.

A stream's visits are cut into segments that double in length with age. The window of a level is
its own segment and all newer ones, so it always ends now.
"""

import math

import numpy as np

from driftband.kernels import layout as at
from driftband.kernels.jit import inlined
from driftband.kernels.lanes import SLOTS, WIDTH, least, lesser, load, pack
from driftband.kernels.layout import Shape

# Shares of the risk: the window from the first visit, and the pot kept for windows of about the
# length that suits the declared drift. All other windows divide what is left.
FIRST_WINDOW_SHARE = 0.3
POT_SHARE = 0.55

# The share for a side whose rate is infinite, which only a look back can bound.
FREE_SIDE_SHARE = 0.1

# Level j is evaluated whenever the visit count crosses a multiple of CHECKPOINTS[j].
CHECKPOINTS = np.array([8, 8, 8, 16, 16, 16, 32, *(2 ** (j - 2) for j in range(7, at.LEVELS))])

_TYPICAL_COST = 10.0
_FREE_SIDE_COST = math.log((1 - FREE_SIDE_SHARE) / FREE_SIDE_SHARE)
_ROUNDING = 1 + 2e-6  # covers single precision in `mean_ceiling`
_AGREEMENT = 1.75  # standard errors, in Lepski's rule


def tilts(level: int) -> tuple[np.ndarray, np.ndarray]:
    """The grid of λ for a level and each one's share of the risk; level 0 is the first window."""
    rungs = np.arange(WIDTH)
    if level == 0:
        grid, shares = 6.0 * 0.5**rungs, 1 / (1 + (rungs / 8) ** 4)
    else:
        best = math.sqrt(2 * _TYPICAL_COST / (0.18 * 1.5 * (4 << level)))
        grid = np.minimum(best * 2.0 ** (rungs - 1), 10)
        shares = np.array([0.04, 0.6, *(0.2 * 0.45 ** rungs[:-2])])
        shares[grid == 10] = shares[grid == 10].sum()
    _, distinct = np.unique(grid, return_index=True)
    return grid.astype(np.float32).astype(float), shares / shares[distinct].sum()


_TILTS = pack(
    [(grid, -np.log(shares), -1 / np.expm1(-grid)) for grid, shares in map(tilts, range(at.LEVELS))]
)


@inlined
def mean_ceiling(total: float, count: float, cost: float, level: int) -> float:
    """An upper bound on the mean of `count` scores that sum to `total`, at risk exp(−`cost`)."""
    row = 3 * SLOTS * level
    u = (load(_TILTS, row) * total + (load(_TILTS, row + SLOTS) + cost)) * (1 / (16 * count))
    u = lesser(u, 1.0)
    # 1 − exp(−16u) from above: a Taylor sum that stops on a positive term, doubled four times.
    q = u * (1.0 - u * (1 / 2 - u * (1 / 6 - u * (1 / 24 - u * (1 / 120)))))
    for _ in range(4):
        q = q * (2.0 - q)
    return least(q * load(_TILTS, row + 2 * SLOTS)) * _ROUNDING


@inlined
def start_of(level: int, visits: int) -> int:
    """The visit count at which a level's segment nominally begins."""
    if level == 0:
        return visits >> 3 << 3
    return max((visits >> (level + 2)) - 1, 0) << (level + 2)


@inlined
def _absorb(shape: Shape, into: np.ndarray, target: int, state: np.ndarray, source: int) -> None:
    for field in range(at.COUNT, shape.segment_size):
        old, new = into[target + field], state[source + field]
        into[target + field] = max(old, new) if shape.per_row and field == at.MAX_GAP else old + new


@inlined
def _clear(shape: Shape, array: np.ndarray, segment: int) -> None:
    for field in range(at.COUNT, shape.segment_size):
        array[segment + field] = 0.0


@inlined
def aged(model: np.ndarray, age: float) -> float:
    """What a rate is multiplied by over this much time."""
    exponent = model[at.EXPONENT]
    return age if exponent == 1 else max(age, 0.0) ** exponent


@inlined
def carried(model: np.ndarray, shape: Shape, state: np.ndarray, target: int) -> tuple[float, float]:
    """The best bounds so far on one target, less the drift since their windows' mean times."""
    kept, now = shape.carried + at.CARRIED_SIZE * target, state[at.CLOCK]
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
def _lines(
    model: np.ndarray, shape: Shape, window: np.ndarray, score: int, plain: bool
) -> tuple[float, float, float, float]:
    """(g, ρ) with mean score ≤ g + ρθ, then with mean score ≥ g + ρθ. ρ = 0 turns a side off.

    θ is the window's ρ-weighted average, or with `plain` its ordinary one.
    """
    row = at.SCORES + shape.score_size * score
    low_gap, high_gap = model[row + at.LOW_GAP], model[row + at.HIGH_GAP]
    if not shape.per_row:
        return model[row + at.LOW_BASE], low_gap, model[row + at.HIGH_BASE], high_gap
    base, mean_gap = window[at.BASES] / window[at.COUNT], window[at.GAPS] / window[at.COUNT]
    gap = window[at.MAX_GAP] if plain else mean_gap
    return base, gap * (low_gap > 0), base + mean_gap - gap, gap * (high_gap > 0)


@inlined
def _evaluate(
    model: np.ndarray, shape: Shape, state: np.ndarray, window: np.ndarray, share: float, level: int
) -> None:
    """Keep each of one window's bounds that beats the carried one."""
    count = window[at.COUNT]
    weight = window[at.GAPS] if shape.per_row else count
    if weight == 0:
        return
    when = window[at.TIMES] / weight
    age = aged(model, state[at.CLOCK] - when)
    for score in range(shape.scores):
        target = int(model[at.SCORES + shape.score_size * score + at.TARGET])
        kept = shape.carried + at.CARRIED_SIZE * target
        lower, upper = carried(model, shape, state, target)
        low_base, low_gap, high_base, high_gap = _lines(model, shape, window, score, False)
        total = window[at.TOTALS + score]
        # The upper bound on a score is the lower bound on its complement.
        for side in range(2):
            if side == 0:
                gap, seen = low_gap, count - total
                needed = 1 - low_base - gap * (lower + model[at.FALL] * age)
            else:
                gap, seen = high_gap, total
                needed = high_base + gap * (upper - model[at.RISE] * age)
            is_bounded = gap > 0 and model[at.FALLS_FREELY + side] == 0
            if is_bounded and _could_reach(seen, count, needed, model[at.COST]):
                ceiling = mean_ceiling(seen, count, model[at.COST] - math.log(share), level)
                if ceiling < needed:
                    bound = 1 - ceiling - low_base if side == 0 else ceiling - high_base
                    state[kept + 2 * side] = bound / gap
                    state[kept + 2 * side + 1] = when


@inlined
def _could_reach(total: float, count: float, needed: float, cost: float) -> bool:
    """False only if no λ can bring the ceiling below `needed`, as χ² exceeds the divergence.

    No pair of window and λ has as much as e⁻³ of the risk.
    """
    slack = needed * count - total
    return (slack > 0) & (slack * slack > (cost + 3) * count * needed * (1 - needed))


@inlined
def tighten(
    model: np.ndarray, shape: Shape, state: np.ndarray, window: np.ndarray, before: int, after: int
) -> bool:
    """Evaluate the windows that are due at the end of a round. True if they raise an alarm."""
    crossed = before ^ after
    first_is_due = crossed > after >> 5 and state[at.ALARM_VISITS] == 0
    if crossed < 8 and not first_is_due:
        return False
    _clear(shape, window, 0)
    for level in range(at.LEVELS):
        is_due = crossed >= CHECKPOINTS[level]
        if not (is_due or first_is_due):
            break
        segment = shape.segments + shape.segment_size * level
        _absorb(shape, window, 0, state, segment)
        start = start_of(level, before)
        is_first = start == 0
        if first_is_due if is_first else is_due and level > 0 and start >= state[at.ALARM_VISITS]:
            share = FIRST_WINDOW_SHARE if is_first else state[segment + at.SHARE]
            _evaluate(model, shape, state, window, share, 0 if is_first else level)
        if is_first:
            break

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


@inlined
def _suitability(model: np.ndarray, shape: Shape, state: np.ndarray, level: int) -> float:
    """How nearly this level's windows balance drift against noise. Sums to 1 over levels."""
    segment = shape.segments + shape.segment_size * level
    count = state[segment + at.COUNT]
    weight = state[segment + at.GAPS] if shape.per_row else count
    if weight == 0:
        return 0.0
    spread = 0.0
    for score in range(shape.scores):
        total = state[segment + at.TOTALS + score]
        spread += (total + 1) * (count - total + 1)
    age = aged(model, state[at.CLOCK] - state[segment + at.TIMES] / weight)
    drift = model[at.PACE] * age * weight * (count + 2) / count
    balance = min(drift * drift * (4 << level) * shape.scores / (_TYPICAL_COST * spread), 1e30)
    step = model[at.LEVEL_STEP]
    return balance * (step * step - 1) / ((1 + balance * step) * (step + balance))


@inlined
def _allot(model: np.ndarray, state: np.ndarray, level: int, index: int, fit: float) -> float:
    """The share of the risk for a level's `index`-th start, fixed before its first visit."""
    fixed = 1 - FIRST_WINDOW_SHARE - (POT_SHARE if model[at.PACE] > 0 else 0.0)
    place = index + 3.5
    drawn = state[at.POT] * 0.6 * fit / place
    state[at.POT] -= drawn
    return drawn + fixed * 6 / ((level + 5) * (level + 6) * place * math.sqrt(place))


@inlined
def regroup(model: np.ndarray, shape: Shape, state: np.ndarray, before: int, after: int) -> None:
    """Move each level whose start has expired on to its next one."""
    crossed = before ^ after
    if crossed < 8:
        return
    top = 1
    while crossed >> (top + 3):
        top += 1
    into = top + 1
    for level in range(top, -1, -1):
        if level == 0 or before >> (level + 2):
            while start_of(into - 1, after) <= start_of(level, before):
                into -= 1
            segment = shape.segments + shape.segment_size * level
            _absorb(shape, state, shape.segments + shape.segment_size * into, state, segment)
            _clear(shape, state, segment)
    for level in range(1, top + 1):
        segment = shape.segments + shape.segment_size * level
        fit = _suitability(model, shape, state, level) if model[at.PACE] > 0 else 0.0
        newest = after >> (level + 2)
        for index in range(max(newest - 1, (before >> (level + 2)) + 1), newest + 1):
            state[segment + at.SHARE] = state[segment + at.NEXT_SHARE]
            state[segment + at.NEXT_SHARE] = _allot(model, state, level, index, fit)


@inlined
def _longest_agreeing(shape: Shape, state: np.ndarray) -> int:
    """Lepski's rule: the last level at which all windows so far share a plausible mean."""
    visits = int(state[at.VISITS])
    longest = at.LEVELS
    for score in range(shape.scores):
        count, total, low, high = 0.0, 0.0, 0.0, 1.0
        for level in range(longest):
            segment = shape.segments + shape.segment_size * level
            count += state[segment + at.COUNT]
            total += state[segment + at.TOTALS + score]
            mean = (total + 1) / (count + 2)
            radius = (_AGREEMENT * math.sqrt((total + 1) * (1 - mean)) + 2) / (count + 2)
            low, high = max(low, mean - radius), min(high, mean + radius)
            if low > high or start_of(level, visits) == 0:
                longest = level + (low <= high)
                break
    return max(longest - 1, min(visits >> 3, 1))


@inlined
def bound_window(
    model: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    level: int,
    plain: bool,
    window: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
) -> None:
    """Bound each target's average over a level's window, which `window` has summed."""
    count, is_first = window[at.COUNT], start_of(level, int(state[at.VISITS])) == 0
    share = state[shape.segments + shape.segment_size * level + at.SHARE]
    cost = model[at.COST] - math.log(FIRST_WINDOW_SHARE if is_first else share)
    grid = 0 if is_first else level
    for target in range(shape.targets):
        lower[target], upper[target] = 0.0, 1.0
    for score in range(shape.scores):
        target = int(model[at.SCORES + shape.score_size * score + at.TARGET])
        total = window[at.TOTALS + score]
        low_base, low_gap, high_base, high_gap = _lines(model, shape, window, score, plain)
        if low_gap > 0:
            low_cost = cost + model[at.FALLS_FREELY] * _FREE_SIDE_COST
            floor = 1 - mean_ceiling(count - total, count, low_cost, grid)
            lower[target] = max(lower[target], (floor - low_base) / low_gap)
        if high_gap > 0:
            ceiling = mean_ceiling(
                total, count, cost + model[at.RISES_FREELY] * _FREE_SIDE_COST, grid
            )
            upper[target] = min(upper[target], (ceiling - high_base) / high_gap)


@inlined
def sum_window(shape: Shape, state: np.ndarray, level: int, window: np.ndarray) -> None:
    """Add up the segments of a level's window."""
    _clear(shape, window, 0)
    for newer in range(level + 1):
        _absorb(shape, window, 0, state, shape.segments + shape.segment_size * newer)


@inlined
def recent(
    model: np.ndarray, shape: Shape, state: np.ndarray, window: np.ndarray, reading: np.ndarray
) -> float:
    """Bound the average over one window that ends now, and return its length.

    The window is the longest that agrees with the shorter ones and with the estimate.
    """
    shortest = min(int(state[at.VISITS]) >> 3, 1)
    estimate = reading[shape.columns - shape.targets :]
    lower, upper = estimate[shape.columns :], estimate[2 * shape.columns :]
    length = 0.0
    for level in range(_longest_agreeing(shape, state), shortest - 1, -1):
        sum_window(shape, state, level, window)
        if window[at.COUNT] == 0:
            break
        length = window[at.COUNT]
        bound_window(model, shape, state, level, True, window, lower, upper)
        agrees = True
        for target in range(shape.targets):
            if lower[target] > upper[target]:  # the channel cannot give such signals
                lower[target], upper[target] = 0.0, 1.0
            agrees &= not (estimate[target] < lower[target] or estimate[target] > upper[target])
        if agrees:
            break
    return length
