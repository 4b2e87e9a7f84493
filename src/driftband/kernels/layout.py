"""Where each number lives in the flat arrays that the tracking kernels read and write.

A *model* holds what a channel, a drift and a confidence fix. A *state* holds one stream.
Saved trackers store states as they are, so a change to their layout is a new format version.
"""

from typing import NamedTuple

from driftband.kernels.runtime.lanes import SLOTS

MAX_VISITS = 2**48
MAX_TIME = 1e100
NEXT_TICK = -2 * MAX_TIME  # stands for the time of an event on a clock that counts rows
LEVELS = 48

# Model: these numbers, then a row for each score, then the `Shape`'s own tables.
RISE = 0
FALL = 1
EXPONENT = 2
HAS_DRIFT = 3
COST = 4  # −log of the risk that each bounded side may spend
PACE = 5  # the drift in units of noise, or 0 if no window length is favoured
LEVEL_STEP = 6  # the factor by which drift ÷ noise grows from one level to the next
IS_DIRECT = 7
IS_FULL_RANK = 8
IS_FLIPPED = 9  # two signals: the score is 1 − signal
BASE = 10  # two signals: the mean score is BASE + GAP·θ
GAP = 11
FALLS_FREELY = 12  # the rate is infinite; FALL is then 0, and no lower bound is carried forward
RISES_FREELY = 13
SCORES = 14

# A score's row: its target, the lines g + ρθ above and below its mean, its value on each signal.
TARGET = 0
LOW_BASE = 1
LOW_GAP = 2
HIGH_BASE = 3
HIGH_GAP = 4
VALUES = 5

# A state's head: vectors of the forecasters, then these numbers, then the `Shape`'s own parts.
WEIGHTS = 0
EVIDENCE = SLOTS
OPEN_VISITS = 2 * SLOTS
TIME = OPEN_VISITS + 1
FIRST_TIME = OPEN_VISITS + 2
ALARM_VISITS = OPEN_VISITS + 3  # visits at the latest alarm, or 0
POT = OPEN_VISITS + 4  # the risk not yet allotted; 0 marks a state that has seen nothing
SETTING = OPEN_VISITS + 5  # which row of settings the forecasters use
VISITS = OPEN_VISITS + 6  # in closed rounds

# A target's carried bounds, each with the mean time of the window that gave it.
LOWER = 0
LOWER_AT = 1
UPPER = 2
UPPER_AT = 3
CARRIED_SIZE = 4
CHOSEN_LEVEL = LOWER_AT  # with no drift, this slot holds the recent window's level instead

# A segment of visits, with the risk allotted to its level's current and next start.
SHARE = 0
NEXT_SHARE = 1
COUNT = 2
TIMES = 3  # weighted by ρ where that varies
TOTALS = 4
BASES = 5  # these three only with a channel per row, which has a single score
GAPS = 6
MAX_GAP = 7
WHOLE = VISITS - COUNT  # a state's head sums all its visits as a segment, which has no shares


class Shape(NamedTuple):
    """Sizes, and the offsets that follow from them."""

    binary: bool  # two signals and two actions
    per_row: bool
    signals: int
    actions: int
    scores: int
    targets: int  # what is bounded: the second of two actions, or every action and sum
    columns: int  # what is read: every action and sum
    forecasts: int  # signal rates that are forecast
    score_size: int
    ranges: int  # model: the least, the greatest and the mean rate of each signal
    inverse: int  # model: from signal rates to actions
    members: int  # model: for each column, whether it is identified, then the actions in it
    open_totals: int  # state: the open round's count of each signal, or its score, g and ρ
    carried: int
    anchors: int  # state: levels are offsets from these, which keeps single precision enough
    centres: int  # state: the long-run mean of each anchor
    levels: int  # state: a vector of levels and one of slopes for each forecast
    head_size: int  # state: the segments follow its head
    segment_size: int


def shape_of(*, signals: int, actions: int, sums: int, scores: int, per_row: bool) -> Shape:
    """Lay out the model and the state for these sizes."""
    binary = signals == actions == 2
    targets = 1 if actions == 2 else actions + sums
    forecasts = 1 if binary else signals
    score_size = VALUES + signals
    ranges = SCORES + scores * score_size
    segment_size = TOTALS + scores + 3 * per_row
    carried = WHOLE + segment_size + forecasts + 2 * per_row
    anchors = carried + CARRIED_SIZE * targets
    levels = -(-(anchors + 2 * forecasts) // SLOTS) * SLOTS
    return Shape(
        binary=binary,
        per_row=per_row,
        signals=signals,
        actions=actions,
        scores=scores,
        targets=targets,
        columns=actions + sums,
        forecasts=forecasts,
        score_size=score_size,
        ranges=ranges,
        inverse=ranges + 3 * signals,
        members=ranges + (3 + actions) * signals,
        open_totals=WHOLE + segment_size,
        carried=carried,
        anchors=anchors,
        centres=anchors + forecasts,
        levels=levels,
        head_size=levels + 2 * SLOTS * forecasts,
        segment_size=segment_size,
    )


# The common cases. Kernels get None in their place, and are compiled for their sizes.
PLAIN = shape_of(signals=2, actions=2, sums=0, scores=1, per_row=False)
PER_ROW = shape_of(signals=2, actions=2, sums=0, scores=1, per_row=True)
