"""A bank of filters on the judge's flag rate and the true rate, one for each way they can move.

Every way for the flags to move is paired with every way for the truth to follow them. So the
flags, however many, cannot choose among the latter: only the audits can.
"""

import math

import numpy as np

from driftband.kernels.audit import gaussian
from driftband.kernels.audit.gaussian import BELIEF, FLAGS, FLAGS_SLOPE, RATE, SIZE, WEIGHT, pair
from driftband.kernels.layout import offsets, record, slots
from driftband.kernels.runtime.jit import inlined, subroutine
from driftband.kernels.runtime.memory import copy, local, tail

#: A regime's variances: of the flags, and of the truth alone. The truth moves `as_mix` and
#: `as_channel` times as far as it would if the truth given the signal, or the channel, were fixed.
#: A `slip` is its further variance, in proportion to the latter move's.
REGIME = record(
    **dict.fromkeys(("prior", "walk", "trend", "damping", "as_mix", "as_channel"), ()),
    **dict.fromkeys(("own_walk", "own_trend", "slip", "jump_slip"), ()),
)
COUNT = 42
SHARED = (
    *("switch", "jump", "jump_size", "first_slope"),
    *("step_audits", "memory", "forgotten", "widening"),
)
DYNAMICS = record(**dict.fromkeys(SHARED, ()), regimes=np.dtype((REGIME, COUNT)))
BANK = record(pooled=BELIEF, regimes=np.dtype((BELIEF, COUNT)))

PRIOR, WALK, TREND, DAMPING, AS_MIX, AS_CHANNEL, OWN_WALK, _, SLIP, JUMP_SLIP = offsets(REGIME)
SWITCH, JUMP, JUMP_SIZE, FIRST_SLOPE, STEP_AUDITS, MEMORY, FORGOTTEN, WIDENING, REGIMES = offsets(
    DYNAMICS
)
REGIME_SIZE, BANK_SIZE = slots(REGIME), slots(BANK)


@inlined
def spread_of(rate: float, least: float) -> float:
    """The variance of a 0/1 outcome, with its rate kept `least` away from both ends."""
    rate = min(max(rate, least), 1 - least)
    return rate * (1 - rate)


@subroutine
def _pool(bank: np.ndarray) -> None:
    """Make the weights sum to 1, and put the whole mixture's belief at the head of the bank."""
    for slot in range(SIZE):
        bank[slot] = 0.0
    for start in range(SIZE, BANK_SIZE, SIZE):
        gaussian.merge(bank, tail(bank, start), bank[start + WEIGHT])
    for start in range(SIZE, BANK_SIZE, SIZE):
        bank[start + WEIGHT] /= bank[WEIGHT]


@subroutine
def begin(model: np.ndarray, bank: np.ndarray, flags: float, rate: float) -> None:
    """Know next to nothing."""
    for regime in range(COUNT):
        belief, own = tail(bank, (regime + 1) * SIZE), tail(model, REGIMES + regime * REGIME_SIZE)
        belief[FLAGS], belief[RATE], belief[WEIGHT] = flags, rate, own[PRIOR]
        belief[pair(FLAGS, FLAGS)] = flags * (1 - flags) / 2
        belief[pair(RATE, RATE)] = rate * (1 - rate) / 2
        slope = model[FIRST_SLOPE] * own[TREND] * (flags * (1 - flags)) ** 2
        gaussian.shake(belief, FLAGS_SLOPE, slope, own[AS_CHANNEL] + own[AS_MIX] / 2, 0.0)
    _pool(bank)


@subroutine
def reflag(bank: np.ndarray, flags: float, variance: float) -> None:
    """Other signals now count as flags. Keep only what is known of the truth."""
    for start in range(0, BANK_SIZE, SIZE):
        belief = tail(bank, start)
        for part in (FLAGS, FLAGS_SLOPE):
            gaussian.scale(belief, part, 0.0)
        belief[FLAGS], belief[FLAGS_SLOPE], belief[pair(FLAGS, FLAGS)] = flags, 0.0, variance


@inlined
def _fit(miss: float, spread: float, grain: float) -> float:
    """A likelihood with Bernstein's tails, as counts have: one row moves the reading by `grain`."""
    surprise = miss * miss / (2 * spread + 2 / 3 * grain * abs(miss))
    return math.exp(-min(surprise, 200.0)) / math.sqrt(spread)


@subroutine
def take_flags(
    model: np.ndarray,
    bank: np.ndarray,
    steps: float,
    seen: tuple[float, float],
    links: tuple[float, float],
    least: tuple[float, float],
) -> float:
    """Let time pass, take some rows, and return the chance that the flags have just jumped.

    `seen` is the rows' share of flags, and their number. `links` say how far the truth follows the
    flags with its chance given each signal fixed, and with the channel fixed.
    """
    (share, rows), (mix, channel) = seen, links
    flags_spread, rate_spread = spread_of(bank[FLAGS], least[0]), spread_of(bank[RATE], least[1])
    noise, miss = flags_spread / rows, share - bank[FLAGS]
    leap = (model[JUMP_SIZE] * flags_spread) ** 2
    leap_fit = 1 / math.sqrt(leap + noise) / (1 + miss * miss / (2 * (leap + noise))) ** 1.5
    leap += miss * miss
    jumped, jumps, whole = local(), 0.0, 0.0
    for regime in range(COUNT):
        belief, own = tail(bank, (regime + 1) * SIZE), tail(model, REGIMES + regime * REGIME_SIZE)
        link = own[AS_MIX] * mix + own[AS_CHANNEL] * channel
        gaussian.merge(belief, bank, model[SWITCH] * steps * own[PRIOR])
        gaussian.advance(belief, steps, max(1 - own[DAMPING] * steps, 0.0))
        for order in range(2):  # the levels, then the slopes
            moved = own[WALK + order] * steps * flags_spread**2
            alone = own[OWN_WALK + order] * steps * rate_spread**2 + own[SLIP] * moved * channel**2
            gaussian.shake(belief, FLAGS + order * FLAGS_SLOPE, moved, link, alone)
        spread = gaussian.forecast(belief, 1.0, 0.0)[1] + noise
        belief[WEIGHT] *= _fit(share - belief[FLAGS], spread, 1 / rows)
        gaussian.observe(belief, 1.0, 0.0, share - belief[FLAGS], spread)
        weight = model[JUMP] * steps * own[PRIOR] * leap_fit
        if weight > 1e-4 * belief[WEIGHT]:
            copy(bank, jumped, SIZE)
            gaussian.shake(jumped, FLAGS, leap, link, own[JUMP_SLIP] * leap * channel**2)
            gaussian.observe(jumped, 1.0, 0.0, miss, jumped[pair(FLAGS, FLAGS)] + noise)
            gaussian.merge(belief, jumped, weight)
            jumps += weight
        whole += belief[WEIGHT]
    _settle(bank, FLAGS, least[0])
    return jumps / whole


@subroutine
def take_audits(bank: np.ndarray, seen: float, noise: float, mix: float, least: float) -> None:
    """Take a reading of the true rate less `mix` times the flag rate, of variance `noise`.

    Heavier tails would discount the few audits that find a rare action, and so bias the rate.
    """
    for start in range(SIZE, BANK_SIZE, SIZE):
        belief = tail(bank, start)
        expected, variance = gaussian.forecast(belief, -mix, 1.0)
        belief[WEIGHT] *= _fit(seen - expected, variance + noise, 0.0)
        gaussian.observe(belief, -mix, 1.0, seen - expected, variance + noise)
    _settle(bank, RATE, least)


@subroutine
def _settle(bank: np.ndarray, part: int, least: float) -> None:
    """After an update, restate a rate's variance at its new level, as a beta posterior would."""
    before = spread_of(bank[part], least)
    for start in range(SIZE, BANK_SIZE, SIZE):
        for level in (start + FLAGS, start + RATE):
            bank[level] = min(max(bank[level], 0.0), 1.0)
    _pool(bank)
    factor = math.sqrt(spread_of(bank[part], least) / before)
    for start in range(0, BANK_SIZE, SIZE):
        gaussian.scale(tail(bank, start), part, factor)
