"""The band's model and state."""

from typing import NamedTuple

import numpy as np

from driftband.kernels.layout import (
    PER_ROW,
    PLAIN,
    Sizes,
    offsets,
    record,
    slots,
    sums_type,
)

LEVELS = 48
NO_PLAN = -1.0


class Motion(NamedTuple):
    """What is assumed of the probabilities' motion, apart from its rates."""

    has_drift: bool
    is_linear: bool  # the Hölder exponent is 1


def score_type(sizes: Sizes) -> np.dtype:
    """A score: what it bounds, the lines g + ρθ around its mean, and its value on each signal."""
    return record(
        target=(), low_base=(), low_gap=(), high_base=(), high_gap=(), values=sizes.signals
    )


def model_type(sizes: Sizes) -> np.dtype:
    """What the channel, the drift and the confidence fix."""
    return record(
        rise=(),
        fall=(),
        rises_freely=(),  # the rate is infinite; `rise` is then 0, and no upper bound is carried
        falls_freely=(),
        exponent=(),
        cost=(),  # −log of the risk that each bounded side may spend
        pace=(),  # the drift in units of noise, or 0 if no window length is favoured
        level_step=(),  # the factor by which drift ÷ noise grows from one level to the next
        long_gap=(),  # a time without visits after which the first window starts again
        is_direct=(),  # each signal is one of the scores
        scores=np.dtype((score_type(sizes), sizes.scores)),
    )


def segment_type(sizes: Sizes) -> np.dtype:
    """A level's segment of visits, with the risk allotted to its current and its next start."""
    return record(share=(), next_share=(), sums=sums_type(sizes))


#: A target's best bounds so far, each with the mean time of the window that gave it.
CARRIED = record(lower=(), lower_time=(), upper=(), upper_time=())


def state_type(sizes: Sizes) -> np.dtype:
    """The part of a state that has a fixed size. A segment for each level from 1 on follows it."""
    return record(
        reserve=(),  # the risk that is kept for windows of a suitable length, and not yet allotted
        alarm_visits=(),  # the visits at the latest alarm, or 0
        alarm_time=(),  # or −1
        last_time=(),  # of the latest visit
        restarts=(),  # how often the first window has started again
        restart_visits=(),  # the visits before it began
        first_share=(),  # its share of the risk
        recent_level=(),  # with no drift: the level of the longest window that is plausible
        whole=sums_type(sizes),  # the first window
        newest=sums_type(sizes),  # those that are in no segment yet
        carried=np.dtype((CARRIED, sizes.targets)),
        **({"scaled_visits": (), "scales": sizes.targets} if sizes.is_audited else {}),
    )


#: A tangent to a ceiling: at a total S of n visits it is `fixed` + (`by_total`·S + `spare`) ÷ n.
#: It is used up to a total of `most`.
TANGENT = record(fixed=(), by_total=(), spare=(), most=())


def plan_type(sizes: Sizes) -> np.dtype:
    """What the recent window's readings share within a period. It is scratch space, not state."""
    tangents = np.dtype((TANGENT, (sizes.scores, 2)))
    return record(level=(), cost=(), grid=(), older=sums_type(sizes), tangents=tangents)


PLANNED_LEVEL, PLANNED_COST, PLANNED_GRID, OLDER, *_ = offsets(plan_type(PLAIN))
FIXED, BY_TOTAL, SPARE, MOST_TOTAL = offsets(TANGENT)
TANGENT_SIZE = slots(TANGENT)
TARGET, LOW_BASE, LOW_GAP, HIGH_BASE, HIGH_GAP, VALUES = offsets(score_type(PLAIN))
(
    RISE, FALL, RISES_FREELY, FALLS_FREELY, EXPONENT, COST, PACE, LEVEL_STEP, LONG_GAP,
    IS_DIRECT, SCORES,
) = offsets(model_type(PLAIN))  # fmt: skip
SINCE, COUNT, TIMES, SLACK, TOTALS, BASES, GAPS, MAX_GAP = offsets(sums_type(PER_ROW))
SHARE, NEXT_SHARE, SUMS = offsets(segment_type(PLAIN))
LOWER, LOWER_TIME, UPPER, UPPER_TIME = offsets(CARRIED)
CARRIED_SIZE = slots(CARRIED)
(
    RESERVE, ALARM_VISITS, ALARM_TIME, LAST_TIME, RESTARTS, RESTART_VISITS, FIRST_SHARE,
    RECENT_LEVEL, WHOLE, *_,
) = offsets(state_type(PLAIN))  # fmt: skip


class Band(NamedTuple):
    """One stream's band. `window` and `plan` are scratch space; see `bounds` for the `memo`."""

    sizes: Sizes
    motion: Motion
    model: np.ndarray
    state: np.ndarray
    whole: np.ndarray
    newest: np.ndarray
    carried: np.ndarray
    segments: np.ndarray
    window: np.ndarray
    plan: np.ndarray
    memo: np.ndarray
    has_memo: bool
