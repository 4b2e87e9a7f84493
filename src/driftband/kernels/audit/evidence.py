"""Weigh audits into the band's sums, a *block* of rounds at a time. See docs/audits-proof.md."""

import math

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.audit import cells
from driftband.kernels.audit import layout as slot
from driftband.kernels.audit.cells import (
    AUDITS,
    ELIGIBLE,
    EXPECTED,
    MAX_WEIGHT,
    ROWS,
    WEIGHTS,
    cell_of,
)
from driftband.kernels.audit.layout import Audited
from driftband.kernels.band.audited import TILTS, evidence_of, variances_of
from driftband.kernels.band.layout import COUNT, SINCE, TIMES, TOTALS
from driftband.kernels.layout import Sizes, weighed_of
from driftband.kernels.runtime.jit import inlined, subroutine
from driftband.kernels.runtime.memory import local, tail

#: Past this log likelihood ratio of too few audits, the stated chances are not relied on.
DOUBT = 10.0
_MEMORY = 600  # audits
_SURE = 1 - 1e-6  # no bet is surer
_LEAST_AUDITS = 4  # that a block without stated chances expects
_LITTLE_LOSS = 0.05
_CLUMPED = math.exp(-8)
# The first bets: mostly on each signal's own word, or else on one of these rates for them all.
_FIRST_GUESSES = ((0.04, 0.2), (0.3, 0.12), (0.9, 0.08))
_OWN_WORD_SHARE = 1 - sum(share for _, share in _FIRST_GUESSES)


@inlined
def take_round(audited: Audited, round: np.ndarray) -> None:
    """Add a round to the open block, and if that ends it, move its sums into the round."""
    sizes, state, held = audited.sizes, audited.state, audited.held
    own, rows = tail(round, shared.TOTALS), round[shared.VISITS]
    is_stated, found = audited.model[slot.IS_STATED] > 0, cells.total(sizes, own, AUDITS)
    if is_stated and _chances_differ(sizes, audited.block, own):
        _weigh(audited)
    cells.absorb(sizes, audited.block, own)
    count_round(audited, round[shared.TIME], rows, found)
    for side in range(2 * sizes.has_limits):  # a block's limits are the loosest of its rounds'
        place = sizes.round_size - 2 + side
        round[place] = state[slot.ABOVE + side] = max(state[slot.ABOVE + side], round[place])
    may_end = may_end_block(audited, round[shared.VISITS_BEFORE], rows, found)
    if may_end and (is_stated or _is_full(audited, own)):
        _weigh(audited)
        if state[slot.AUDITS] > 0:
            weighed = weighed_of(sizes, round)
            for field in range(sizes.sums_size):
                weighed[field], held[field] = held[field], 0.0
            state[slot.ABOVE] = state[slot.BELOW] = 0.0


@inlined
def count_round(audited: Audited, time: float, rows: float, found: float) -> None:
    """Note that the open block has a further round, of so many rows and audits."""
    state, held = audited.state, audited.held
    held[SINCE] = held[SINCE] if held[COUNT] else time
    held[COUNT] += rows
    held[TIMES] += rows * time
    state[slot.QUIET_ROWS] = 0.0 if found else state[slot.QUIET_ROWS] + rows
    state[slot.MOST_QUIET_ROWS] = max(state[slot.MOST_QUIET_ROWS], state[slot.QUIET_ROWS])


@inlined
def may_end_block(audited: Audited, before: float, rows: float, found: float) -> bool:
    """Whether a block may end with a round of so many rows and audits, after so many `before`."""
    if audited.model[slot.IS_STATED] > 0:  # a block only saves time
        return found > 0 or 512 * (before + rows - audited.state[slot.WEIGHED_ROWS]) > before
    return before < 64 or int(before) ^ int(before + rows) >= 8


@inlined
def _chances_differ(sizes: Sizes, block: np.ndarray, own: np.ndarray) -> bool:
    """Whether a signal's least chance differs from the block's, and so would its bet."""
    differ = False
    for signal in range(sizes.signals):
        old = cell_of(sizes, block, signal)[MAX_WEIGHT]
        new = cell_of(sizes, own, signal)[MAX_WEIGHT]
        differ |= (old != new) & (old > 0) & (new > 0)
    return differ


@subroutine
def _is_full(audited: Audited, latest: np.ndarray) -> bool:
    """Whether a block is long enough for each signal to have audits. It sees none of its own."""
    sizes, earlier = audited.sizes, audited.state[slot.WEIGHED_ROWS]
    rows = cells.total(sizes, audited.block, ROWS)
    if rows >= max(earlier, 8.0):
        return True
    return _loss(audited, audited.block) <= rows / earlier or _loss(audited, latest) <= _LITTLE_LOSS


@subroutine
def _loss(audited: Audited, own: np.ndarray) -> float:
    """How fast the share of rows in unaudited cells would fall with the log of a block's length."""
    sizes, loss, in_all = audited.sizes, 0.0, 0.0
    usual = _usual_chance(audited)
    for signal in range(sizes.signals):
        rows, past = cell_of(sizes, own, signal)[ROWS], cell_of(sizes, audited.bets, signal)
        if rows > 0 and usual > 0:
            expected = rows * (past[AUDITS] + 0.5) / (past[ROWS] + 0.5 / usual)
            loss += rows * expected * math.exp(-expected)
            in_all += expected
    return loss / cells.total(sizes, own, ROWS) if in_all >= _LEAST_AUDITS else np.inf


@subroutine
def _weigh(audited: Audited) -> None:
    """Add the block's evidence to the held sums, and start a new block."""
    sizes, state, block = audited.sizes, audited.state, audited.block
    rows, found = cells.total(sizes, block, ROWS), cells.total(sizes, block, AUDITS)
    trust, unbroken = 0.0 if _tally(audited) else 1.0, 1 - state[slot.MOST_QUIET_ROWS] / rows
    is_unstated = not audited.model[slot.IS_STATED]
    if is_unstated and found > 0 and found * unbroken ** (found - 1) < _CLUMPED:
        trust = unbroken
    for signal in range(sizes.signals):
        cell = cell_of(sizes, block, signal)
        state[slot.BLIND_ROWS] += cell[ROWS] - _is_seen(cell) * trust * cell[ELIGIBLE]
        variances_of(sizes, audited.held)[sizes.targets] += cell[ROWS] * _mean_weight(cell)
    for target in range(sizes.targets):
        _weigh_target(audited, target, trust)
    kept = math.exp(-max(found, rows * _usual_chance(audited)) / _MEMORY)
    cells.remember(sizes, audited.bets, block, kept)
    state[slot.AUDITS] += found
    state[slot.WEIGHED_ROWS] += rows
    state[slot.QUIET_ROWS] = state[slot.MOST_QUIET_ROWS] = 0.0


@inlined
def _usual_chance(audited: Audited) -> float:
    rows = cells.total(audited.sizes, audited.bets, ROWS)
    return cells.total(audited.sizes, audited.bets, AUDITS) / max(rows, 1.0)


@inlined
def _is_seen(cell: np.ndarray) -> bool:
    return cell[EXPECTED] + cell[AUDITS] > 0


@inlined
def _scale(cell: np.ndarray) -> float:
    """What completes a cell's weights: with no stated chance, each audit's share of the rows."""
    return 1.0 if cell[EXPECTED] > 0 else cell[ROWS] / max(cell[AUDITS], 1.0)


@inlined
def _mean_weight(cell: np.ndarray) -> float:
    return cell[ELIGIBLE] / cell[EXPECTED] if cell[EXPECTED] > 0 else _scale(cell)


@inlined
def _tally(audited: Audited) -> bool:
    """Count the block's audits against their chances, and say whether too few are coming."""
    is_doubted = False
    for signal in range(audited.sizes.signals):
        cell = cell_of(audited.sizes, audited.block, signal)
        tally, expected = tail(audited.tallies, signal * slot.TALLY_SIZE), cell[EXPECTED]
        tally[slot.ROWS] += cell[ROWS]
        tally[slot.EXPECTED] += expected
        tally[slot.FOUND] += cell[AUDITS]
        if expected > 0:
            gain = cell[AUDITS] * math.log(2)
            tally[slot.EXCESS] = max(tally[slot.EXCESS] + gain - expected, 0.0)
            tally[slot.SHORTFALL] = max(tally[slot.SHORTFALL] - gain + expected / 2, 0.0)
            tally[slot.MOST_EXCESS] = max(tally[slot.MOST_EXCESS], tally[slot.EXCESS])
            tally[slot.MOST_SHORTFALL] = max(tally[slot.MOST_SHORTFALL], tally[slot.SHORTFALL])
            is_short = tally[slot.SHORTFALL] > 0
            tally[slot.SHORT_EXPECTED] = is_short * (tally[slot.SHORT_EXPECTED] + expected)
            tally[slot.SHORT_FOUND] = is_short * (tally[slot.SHORT_FOUND] + cell[AUDITS])
            is_doubted |= tally[slot.SHORTFALL] > DOUBT
    return is_doubted


@inlined
def _weigh_target(audited: Audited, target: int, trust: float) -> None:
    """Add the block to one target's sums. Before any audit, F is a mixture over several bets."""
    sizes, held = audited.sizes, audited.held
    column, rates, gains, mixed = sizes.columns - sizes.targets + target, local(), local(), local()
    members = tail(audited.members, column * sizes.actions)
    for signal in range(sizes.signals):
        cell = cell_of(sizes, audited.block, signal)
        leaning = audited.leanings[column * sizes.signals + signal]
        rate = cells.hit_rate(sizes, cell_of(sizes, audited.bets, signal), members, leaning)
        rates[signal] = rate = min(max(rate, 1 - _SURE), _SURE)
        # The total and its variance only choose among windows.
        hits, misses = cells.split(sizes, tail(cell, WEIGHTS), members)
        held[TOTALS + target] += cell[ROWS] * rate + _scale(cell) * (hits - rate * (hits + misses))
        variances_of(sizes, held)[target] += cell[ROWS] * _mean_weight(cell) * rate * (1 - rate)
    _add_up(audited, members, rates, mixed)
    if audited.state[slot.AUDITS] == 0:
        for k in range(2 * len(TILTS)):
            mixed[k] += math.log(_OWN_WORD_SHARE)
        for guess, share in _FIRST_GUESSES:
            for signal in range(sizes.signals):
                rates[signal] = guess
            _add_up(audited, members, rates, gains)
            for k in range(2 * len(TILTS)):
                mixed[k] = np.logaddexp(mixed[k], gains[k] + math.log(share))
    evidence = evidence_of(sizes, held, target, 0)
    for k in range(2 * len(TILTS)):
        evidence[k] += min(mixed[k], mixed[k] * trust)


@subroutine
def _add_up(audited: Audited, members: np.ndarray, rates: np.ndarray, gains: np.ndarray) -> None:
    """The block's ln F by side and λ, with bets on these hit `rates`, by signal."""
    sizes = audited.sizes
    for k in range(2 * len(TILTS)):
        gains[k] = 0.0
    for signal in range(sizes.signals):
        cell = cell_of(sizes, audited.block, signal)
        weights = cells.split(sizes, tail(cell, WEIGHTS), members)
        squares = cells.split(sizes, tail(cell, WEIGHTS + sizes.actions), members)
        for side in range(2 if _is_seen(cell) else 0):
            hits, misses = (weights[side], squares[side]), (weights[1 - side], squares[1 - side])
            rate = 1 - rates[signal] if side else rates[signal]
            for k in range(len(TILTS)):
                gains[side * len(TILTS) + k] += _gain(TILTS[k], cell, rate, hits, misses)


@inlined
def _gain(
    tilt: float,
    cell: np.ndarray,
    rate: float,
    hits: tuple[float, float],
    misses: tuple[float, float],
) -> float:
    """A cell's ln F, or less. `hits` and `misses` are their sums of weights and of squares."""
    scale = _scale(cell)
    most = cell[MAX_WEIGHT]
    if most * scale == 1 and cell[AUDITS] == cell[ELIGIBLE]:
        return tilt * hits[0]
    stake = tilt * scale * most
    bet = 2 * rate / (1 + stake + math.sqrt((1 - stake) ** 2 + 4 * stake * (1 - rate)))
    bet = min(bet, _SURE / stake)
    gain = tilt * cell[ELIGIBLE] * bet
    if hits[0] > 0:
        weight = hits[1] / hits[0]
        gain += hits[0] / weight * math.log1p(tilt * scale * weight * (1 - bet))
    if misses[0] > 0:
        curve = math.log1p(-stake * bet) + stake * bet
        gain += misses[1] / (most * most) * curve - tilt * scale * misses[0] * bet
    return gain
