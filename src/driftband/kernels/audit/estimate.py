"""The estimate of an audited stream: the signals say when something moved, the audits say what.

Each target has a bank of `regimes`. Its *flags* are the signals that point to it.
"""

import math
from typing import NamedTuple

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.audit import cells, regimes
from driftband.kernels.audit import layout as slot
from driftband.kernels.audit.cells import AUDITS, ROWS, WEIGHTS, cell_of
from driftband.kernels.audit.gaussian import FLAGS, RATE, pair
from driftband.kernels.audit.layout import DYNAMICS, PENDING_AUDITS, PENDING_ROWS, Audited
from driftband.kernels.layout import Sizes
from driftband.kernels.runtime.jit import inlined, subroutine
from driftband.kernels.runtime.memory import local, tail

_Z = 1.6449  # of a 90% range
_ESTIMATE, _LOW, _HIGH, _SENSITIVITY, _SPECIFICITY = range(len(slot.READY))
_USUAL_AUDITS = 4.0  # what a signal's usual weights are worth beside a few new audits
_MOST_ROWS = 3000  # in a step


class Target(NamedTuple):
    """One target's parts, and room for each signal's share of the rows and its hit rate."""

    members: np.ndarray
    leanings: np.ndarray
    flagging: np.ndarray
    bank: np.ndarray
    shares: np.ndarray
    rates: np.ndarray
    least: tuple[float, float]  # how near to 0 or 1 the flag rate and the true rate are taken


@inlined
def take_round(audited: Audited, round: np.ndarray) -> None:
    """Take in a round."""
    state, own, rows = audited.state, tail(round, shared.TOTALS), round[shared.VISITS]
    cells.absorb(audited.sizes, audited.pending, own)
    state[PENDING_ROWS] += rows
    state[PENDING_AUDITS] += cells.total(audited.sizes, own, AUDITS)
    if rows >= 16 or is_due(state, state[PENDING_ROWS]):
        _update(audited)


@inlined
def is_due(state: np.ndarray, rows: float) -> bool:
    """Whether so many pending rows of very small rounds have waited for enough audits."""
    has_audits = state[PENDING_AUDITS] >= min(4.0, 1 + int(state[slot.TAKEN_AUDITS]) // 32)
    return rows >= 512 or (has_audits and 16 * rows >= min(state[slot.TAKEN_ROWS], 256))


@inlined
def read(audited: Audited, now: float, reading: np.ndarray) -> None:
    """Fill in the estimate's part of a reading. With no audit there is no estimate."""
    sizes, state = audited.sizes, audited.state
    audits = state[slot.TAKEN_AUDITS] + state[PENDING_AUDITS]
    for column in range(sizes.columns):
        shared.part_of(sizes, reading, shared.AUDITS)[column] = audits
        shared.part_of(sizes, reading, shared.BLIND_VISITS)[column] = state[slot.BLIND_ROWS]
        shared.part_of(sizes, reading, shared.ESTIMATE_LOW)[column] = 0.0
        shared.part_of(sizes, reading, shared.ESTIMATE_HIGH)[column] = 1.0
        for kind in range(len(slot.READY) if state[slot.TAKEN_AUDITS] > 0 else 0):
            place = kind if kind < _SENSITIVITY else shared.SENSITIVITY + kind - _SENSITIVITY
            ready = audited.ready[kind * sizes.columns + column]
            shared.part_of(sizes, reading, place)[column] = ready


@subroutine
def _update(audited: Audited) -> None:
    """Take the pending rows into each target's bank, and make a reading ready."""
    sizes, state, model = audited.sizes, audited.state, tail(audited.model, DYNAMICS)
    rows, audits, before = state[PENDING_ROWS], state[PENDING_AUDITS], state[slot.TAKEN_AUDITS]
    state[slot.TAKEN_ROWS] += rows
    state[slot.TAKEN_AUDITS] += audits
    recent_rows = cells.total(sizes, audited.recent, ROWS) + rows
    share = (cells.total(sizes, audited.recent, AUDITS) + audits) / recent_rows
    steps = min(rows * max(share / model[regimes.STEP_AUDITS], 1 / _MOST_ROWS), 1.0)
    state[slot.STEPS] += steps
    for signal in range(sizes.signals):
        cell = cell_of(sizes, audited.pending, signal)
        audited.volumes[signal] = audited.volumes[signal] * (1 - steps / 2) + cell[ROWS]
        audited.audited[signal] += cell[AUDITS]
    # A long stream's steps stretch, so that its memory can go on growing.
    steps, jumped = steps / math.sqrt(max(state[slot.STEPS] / 200, 1.0)), 0.0
    shares, rates = local(), local()
    for number in range(sizes.targets):
        target = _target_of(audited, number, shares, rates)
        if state[slot.TAKEN_ROWS] == rows:
            _begin(audited, target)
        jumped = max(jumped, _follow(audited, target, steps))
    kept = math.exp(-audits / model[regimes.MEMORY]) * (1 - model[regimes.FORGOTTEN] * jumped)
    cells.remember(sizes, audited.recent, audited.pending, kept)
    for number in range(sizes.targets):
        target = _target_of(audited, number, shares, rates)
        _match(audited, target)
        _report(audited, target, sizes.columns - sizes.targets + number)
        if int(before) ^ int(before + audits) > max(int(before), 15):  # the audits have doubled
            _choose_flags(audited, target)
    _finish(audited)
    state[PENDING_ROWS] = state[PENDING_AUDITS] = 0.0


@inlined
def _target_of(audited: Audited, number: int, shares: np.ndarray, rates: np.ndarray) -> Target:
    sizes, state = audited.sizes, audited.state
    column = sizes.columns - sizes.targets + number
    return Target(
        tail(audited.members, column * sizes.actions),
        tail(audited.leanings, column * sizes.signals),
        tail(audited.flagging, number * sizes.signals),
        tail(audited.banks, number * regimes.BANK_SIZE),
        shares,
        rates,
        (0.5 / (state[slot.TAKEN_ROWS] + 2), 0.3 / (state[slot.TAKEN_AUDITS] + 2)),
    )


@inlined
def _volumes(audited: Audited, flagging: np.ndarray) -> tuple[float, float]:
    """The latest rows: those flagged, and all."""
    flagged = rows = 0.0
    for signal in range(audited.sizes.signals):
        flagged += flagging[signal] * audited.volumes[signal]
        rows += audited.volumes[signal]
    return flagged, rows


@inlined
def _begin(audited: Audited, target: Target) -> None:
    for signal in range(audited.sizes.signals):
        target.flagging[signal] = target.leanings[signal] > 0.5
    flagged, rows = _volumes(audited, target.flagging)
    flags = (flagged + 1) / (rows + 2)
    regimes.begin(tail(audited.model, DYNAMICS), target.bank, flags, (flags + 0.25) / 1.5)


@subroutine
def _match(audited: Audited, target: Target) -> tuple[float, float]:
    """Set each signal's share and hit rate, to fit the bank's two rates and the recent audits.

    Return the hit rate among rows without a flag, and how much higher it is with one.
    """
    sizes, (members, leanings, flagging, bank, shares, rates, least) = audited.sizes, target
    flags = min(max(bank[FLAGS], least[0]), 1 - least[0])
    rate = min(max(bank[RATE], least[1]), 1 - least[1])
    flagged, rows = _volumes(audited, flagging)
    if not 0 < flagged < rows:
        flags = flagged / rows
    for signal in range(sizes.signals):
        volume, cell = audited.volumes[signal], cell_of(sizes, audited.recent, signal)
        side, whole = (flags, flagged) if flagging[signal] else (1 - flags, rows - flagged)
        shares[signal] = side * min(volume / whole, 1.0) if volume > 0 and whole > 0 else 0.0
        rates[signal] = cells.hit_rate(sizes, cell, members, (leanings[signal] + rate) / 2)
    for _ in range(4):  # Newton's method, for one shift of all the log odds
        mean = slope = 0.0
        for signal in range(sizes.signals):
            mean += shares[signal] * rates[signal]
            slope += shares[signal] * rates[signal] * (1 - rates[signal])
        shift = math.log(rate * (1 - mean) / (mean * (1 - rate))) * mean * (1 - mean) / slope
        odds = math.exp(min(max(shift, -1.5), 1.5))
        for signal in range(sizes.signals):
            rates[signal] *= odds / (1 + rates[signal] * (odds - 1))
    with_flag = without = 0.0
    for signal in range(sizes.signals):
        with_flag += shares[signal] * rates[signal] * flagging[signal]
        without += shares[signal] * rates[signal] * (1 - flagging[signal])
    if not 0 < flags < 1:
        return with_flag + without, 0.0
    return without / (1 - flags), with_flag / flags - without / (1 - flags)


@inlined
def _follow(audited: Audited, target: Target, steps: float) -> float:
    """Take the pending flags and then their audits. Return the chance that the flags jumped."""
    sizes, bank, least, rows = audited.sizes, target.bank, target.least, audited.state[PENDING_ROWS]
    flagged, (_, mix) = 0.0, _match(audited, target)
    for signal in range(sizes.signals):
        flagged += target.flagging[signal] * cell_of(sizes, audited.pending, signal)[ROWS]
    gap = mix * regimes.spread_of(bank[FLAGS], least[0]) / regimes.spread_of(bank[RATE], least[1])
    links = mix, 1.02 * gap / (gap * gap + 0.02)  # 1 ÷ gap, unless the judge is all but useless
    seen, model = (flagged / rows, rows), tail(audited.model, DYNAMICS)
    jumped = regimes.take_flags(model, bank, steps, seen, links, least)
    if audited.state[PENDING_AUDITS] == 0:
        return jumped
    base, mix = _match(audited, target)
    guessed = surplus = mass = variance = 0.0
    for signal in range(sizes.signals):
        cell, past = cell_of(sizes, audited.pending, signal), cell_of(sizes, audited.recent, signal)
        rate, share = target.rates[signal], target.shares[signal]
        stands_for, scale, unevenness = _weights(sizes, cell, past)
        hits, misses = cells.split(sizes, tail(cell, WEIGHTS), target.members)
        beyond = rate - base - mix * target.flagging[signal]  # what the flag alone does not say
        guessed += cell[ROWS] / rows * beyond
        surplus += scale * (hits * (1 - rate) - misses * rate)
        mass += scale * (hits + misses)
        variance += share * (stands_for * unevenness * rate * (1 - rate) + beyond * beyond)
    reading = base + guessed + surplus / mass
    regimes.take_audits(bank, reading, variance / mass, mix, least[1])
    return jumped


@inlined
def _weights(sizes: Sizes, cell: np.ndarray, past: np.ndarray) -> tuple[float, float, float]:
    """The rows that an audit stands for, what scales a weight to that, and Kish's effect."""
    audits = cell[AUDITS] + past[AUDITS]
    usual = (cell[ROWS] + past[ROWS] + 1) / (audits + 1)
    stands_for = (cell[ROWS] + _USUAL_AUDITS * usual) / (cell[AUDITS] + _USUAL_AUDITS)
    own = weights = squares = 0.0
    for action in range(WEIGHTS, WEIGHTS + sizes.actions):
        own += cell[action]
        weights += cell[action] + past[action]
        squares += cell[action + sizes.actions] + past[action + sizes.actions]
    if not audits > 1e-6:
        return min(stands_for, 1e3), 0.0, 1.0
    typical = (own + _USUAL_AUDITS * weights / audits) / (cell[AUDITS] + _USUAL_AUDITS)
    return stands_for, stands_for / typical, audits * squares / (weights * weights)


@inlined
def _choose_flags(audited: Audited, target: Target) -> None:
    """Flag the signals under which the target is likelier, if these tell it apart much better."""
    proposed, rate = local(), target.bank[RATE]
    for signal in range(audited.sizes.signals):
        proposed[signal] = target.rates[signal] > rate
    if _explained(audited, target, proposed) > 1.2 * _explained(audited, target, target.flagging):
        for signal in range(audited.sizes.signals):
            target.flagging[signal] = proposed[signal]
        flagged, rows = _volumes(audited, proposed)
        flags = (flagged + 0.5) / (rows + 1)
        regimes.reflag(target.bank, flags, flags * (1 - flags) / rows)


@inlined
def _explained(audited: Audited, target: Target, flagging: np.ndarray) -> float:
    """The variance of the truth that these flags explain."""
    flags = covariance = 0.0
    for signal in range(audited.sizes.signals):
        share = flagging[signal] * target.shares[signal]
        flags += share
        covariance += share * (target.rates[signal] - target.bank[RATE])
    return covariance * covariance / (flags * (1 - flags)) if 1e-9 < flags < 1 - 1e-9 else 0.0


@inlined
def _report(audited: Audited, target: Target, column: int) -> None:
    """Note a target's rate, its variance in the slot for its range, and the judge's accuracy."""
    sizes, ready, least_variance = audited.sizes, audited.ready, 0.0
    for signal in range(sizes.signals):
        spread = regimes.spread_of(target.rates[signal], 0.5 / (audited.audited[signal] + 1))
        least_variance += target.shares[signal] ** 2 * spread / (audited.audited[signal] + 2)
    variance = target.bank[pair(RATE, RATE)] * audited.model[DYNAMICS + regimes.WIDENING]
    ready[column] = min(max(target.bank[RATE], target.least[1]), 1 - target.least[1])
    ready[_LOW * sizes.columns + column] = max(variance, least_variance)
    _judge(audited, target, column, False)
    if sizes.actions == 2:
        ready[0], ready[_LOW * 2] = 1 - ready[1], ready[_LOW * 2 + 1]
        _judge(audited, target, 0, True)


@inlined
def _judge(audited: Audited, target: Target, column: int, is_complement: bool) -> None:
    """If no signal names a column, those under which it is likelier stand for it."""
    sizes, ready = audited.sizes, audited.ready
    names, is_named = tail(audited.names, column * sizes.signals), False
    for signal in range(sizes.signals):
        is_heard = audited.volumes[signal] > 0 or audited.volumes[sizes.signals - 1] == 0
        is_named |= names[signal] > 0 and is_heard
    hits = misses = caught = cleared = 0.0
    for signal in range(sizes.signals):
        rate = 1 - target.rates[signal] if is_complement else target.rates[signal]
        share = target.shares[signal]
        says = names[signal] > 0 if is_named else rate > ready[column]
        hits, misses = hits + share * rate, misses + share * (1 - rate)
        caught, cleared = caught + says * share * rate, cleared + (1 - says) * share * (1 - rate)
    ready[_SENSITIVITY * sizes.columns + column] = caught / hits
    ready[_SPECIFICITY * sizes.columns + column] = cleared / misses


@inlined
def _finish(audited: Audited) -> None:
    """Make the actions' rates sum to 1, and turn each variance into Wilson's interval."""
    sizes, rates = audited.sizes, audited.ready
    low, high = tail(rates, _LOW * sizes.columns), tail(rates, _HIGH * sizes.columns)
    excess, variances, whole = -1.0, 0.0, 0.0
    for action in range(sizes.actions):
        excess, variances = excess + rates[action], variances + low[action]
    for action in range(sizes.actions):
        rates[action] = max(rates[action] - excess * low[action] / variances, rates[action] / 4)
        whole += rates[action]
    for column in range(sizes.columns):
        if column < sizes.actions:
            rates[column] /= whole
        else:
            members = tail(audited.members, column * sizes.actions)
            rates[column] = cells.split(sizes, rates, members)[0]
        rate = rates[column]
        pull = _Z * _Z * low[column] / (rate * (1 - rate))
        reach = math.sqrt(_Z * _Z * low[column] + pull * pull / 4)
        low[column] = max((rate + pull / 2 - reach) / (1 + pull), 0.0)
        high[column] = min((rate + pull / 2 + reach) / (1 + pull), 1.0)
