"""Alerts as a block of the kernel: is one action's rate past a limit? See docs/proofs.md.

Each side, above and then below, is watched as a score whose mean rises as the rate goes past.
"""

import math
from typing import NamedTuple

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.band import audited
from driftband.kernels.band.layout import COUNT
from driftband.kernels.layout import PLAIN, Sizes, offsets, record, slots
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import tail

#: The changes in log odds that are looked for.
TILTS = 4.5 * 0.6 ** np.arange(12)
#: About half of the risk goes to excesses that begin within three times this many rounds.
EARLY_ROUNDS = 100
#: The evidence that the rate is back, at which an alert clears.
RELIEF = 20.0
_GROWTHS = np.expm1(TILTS)
_LARGEST = 1e100
# With audits, the band's tilts at these places serve instead.
_AUDITED = np.array([1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 15])


def model_type(sizes: Sizes) -> np.dtype:
    """The evidence that raises an alert. By side: the score, and the line g + ρθ at its limit.

    A side with ρ = 0 is off.
    """
    side = record(base=(), gap=(), values=sizes.signals)
    return record(threshold=(), target=(), sides=np.dtype((side, 2)))


SIDE = record(
    limit=(),  # as in the latest round
    raised_round=(),  # the round that raised the alert, or 0 while there is none
    raised_time=(),
    past=len(TILTS),  # for each tilt, the evidence that the rate is past the limit
    back=len(TILTS),  # in an alert, that it is back
)
STATE = record(rounds=(), sides=np.dtype((SIDE, 2)))

THRESHOLD, TARGET, MODEL_SIDES = offsets(model_type(PLAIN))
BASE, GAP, VALUES = offsets(model_type(PLAIN)["sides"].base)
LIMIT, RAISED_ROUND, RAISED_TIME, PAST, BACK = offsets(SIDE)
ROUNDS, SIDES = offsets(STATE)
SIDE_SIZE = slots(SIDE)


class Watch(NamedTuple):
    """One stream's alerts."""

    sizes: Sizes
    model: np.ndarray
    state: np.ndarray


@inlined
def _weigh(
    watch: Watch, round: np.ndarray, side: int, is_back: bool, evidence: np.ndarray, entering: float
) -> float:
    """Give a new start the weight `entering`, bet on a round against the limit, and add all up."""
    (total, mean), count, found = _score(watch, side, round), round[shared.VISITS], 0.0
    if not (is_back or mean < 1):
        return 0.0
    total, mean = (count - total, 1 - mean) if is_back else (total - round[shared.SLACK], mean)
    for k in range(len(TILTS)):
        if count == 1 and total >= 0:
            factor = (1 + total * _GROWTHS[k]) / (1 + mean * _GROWTHS[k])
        else:
            factor = math.exp(min(TILTS[k] * total - count * math.log1p(mean * _GROWTHS[k]), 200))
        evidence[k] = min((evidence[k] + entering / len(TILTS)) * factor, _LARGEST)
        found += evidence[k]
    return found


@inlined
def _weigh_audits(
    watch: Watch, round: np.ndarray, side: int, is_back: bool, evidence: np.ndarray, entering: float
) -> float:
    """`_weigh`, for the block that a round ends. See docs/audits-proof.md."""
    limit, found = watch.state[SIDES + side * SIDE_SIZE + LIMIT], 0.0
    if not (is_back or limit < 1):
        return 0.0
    sums, mean = shared.weighed_of(watch.sizes, round), 1 - limit if is_back else limit
    gains = audited.evidence_of(watch.sizes, sums, int(watch.model[TARGET]), side ^ is_back)
    for k, place in enumerate(_AUDITED):
        gain = gains[place] - sums[COUNT] * math.log1p(mean * math.expm1(audited.TILTS[place]))
        evidence[k] = min(
            (evidence[k] + entering / len(TILTS)) * math.exp(min(gain, 200)), _LARGEST
        )
        found += evidence[k]
    return found


@inlined
def _score(watch: Watch, side: int, round: np.ndarray) -> tuple[float, float]:
    """A round's total score, and the score's greatest mean at the limit, or 1 if it is off."""
    sizes, count = watch.sizes, round[shared.VISITS]
    known = tail(watch.model, MODEL_SIDES + side * (VALUES + sizes.signals))
    base, gap, total = known[BASE], known[GAP], 0.0
    if sizes.binary:
        total = count - round[shared.TOTALS] if side else round[shared.TOTALS]
    else:
        for signal in range(sizes.signals):
            total += round[shared.TOTALS + signal] * known[VALUES + signal]
    if sizes.per_row and gap > 0:
        base, gap = round[shared.BASES] / count, round[shared.GAPS] / count
        base = 1 - base - gap if side else base
    limit = watch.state[SIDES + side * SIDE_SIZE + LIMIT]
    return total, min(base + gap * limit, 1.0) if gap > 0 else 1.0


@inlined
def take_round(watch: Watch, round: np.ndarray) -> None:
    """Take in a round that has visits."""
    watch.state[ROUNDS] += 1
    rounds, weigh = watch.state[ROUNDS], _weigh_audits if watch.sizes.is_audited else _weigh
    later = math.sqrt(EARLY_ROUNDS / (EARLY_ROUNDS + rounds))
    entering = math.sqrt(EARLY_ROUNDS / (EARLY_ROUNDS + rounds - 1)) - later
    for side in range(2):
        own, last = tail(watch.state, SIDES + side * SIDE_SIZE), watch.sizes.round_size - 1
        own[LIMIT] = round[last] if side else round[last - 1]
        if own[RAISED_ROUND] > 0:
            fresh = 1 / (rounds - own[RAISED_ROUND] + 10)
            if weigh(watch, round, side, True, tail(own, BACK), fresh) >= RELIEF:
                for slot in range(RAISED_ROUND, SIDE_SIZE):
                    own[slot] = 0.0
        elif weigh(watch, round, side, False, tail(own, PAST), entering) >= watch.model[THRESHOLD]:
            own[RAISED_ROUND], own[RAISED_TIME] = rounds, round[shared.TIME]


@inlined
def read(watch: Watch, reading: np.ndarray) -> None:
    """Fill in the limits, and when the alert, if any, was raised."""
    above, below = tail(watch.state, SIDES), tail(watch.state, SIDES + SIDE_SIZE)
    since = above[RAISED_TIME] if above[RAISED_ROUND] > 0 else -1.0
    reading[shared.READ_ALERT_SINCE] = max(since, below[RAISED_TIME] if below[RAISED_ROUND] else -1)
    if watch.state[ROUNDS] > 0:
        reading[shared.READ_ABOVE], reading[shared.READ_BELOW] = above[LIMIT], 1 - below[LIMIT]
