"""Whether the rows that carry the true action were chosen by their signal."""

import math
from collections.abc import Iterator

import numpy as np

from driftband.checking.log import Log
from driftband.checking.stretches import telling_signals
from driftband.checking.verdicts import Finding
from driftband.core import threads
from driftband.core.drift import Drift
from driftband.kernels.checking.audits import Tallies, tally_audits
from driftband.kernels.checking.visits import bound_rates, new_room

_NAME = "audits"
# For audited and for unaudited visits: two bounds within rounds, and four between them.
_BOUNDS = 12


def audit_finding(log: Log, risk: float) -> Finding:
    """Compare the signals of audited rows with those of the rows beside them."""
    if not np.isnan(log.truth.min()):
        return Finding(_NAME, None, "Every row has a true action.")
    if log.is_per_row:
        return Finding(_NAME, None, "Rows with their own guess and slip cannot be compared.")
    if log.visits.has_slack:
        return Finding(_NAME, None, "Rows cannot be compared where counts are suppressed.")
    tallies = _tallies(log)
    if not (tallies.shared[1].any() or tallies.alone[1].any()):
        return Finding(_NAME, None, "Only whole rounds are audited, so they cannot be compared.")
    excess, kind, signal, own, beside = max(_comparisons(tallies, telling_signals(log), risk))
    if excess <= 0:
        return Finding(
            _NAME, False, "Audited rows have signals like those of the rows beside them."
        )
    return Finding(
        _NAME,
        True,
        f"The signal {log.channels[0].signals[signal]!r} has a rate of {own:.3g} on "
        f"{('unaudited', 'audited')[kind]} rows, and of {beside:.3g} on the rows around them. So "
        "audits depend on the signal, and a channel that is measured on them is biased. Give the "
        "column to `track` as its truth instead.",
    )


def _tallies(log: Log) -> Tallies:
    visits, drift = log.visits, log.run.settings.drift or Drift(0)
    pieces, size = visits.pieces(), len(log.channels[0].signals) + 1
    parts = [Tallies(*np.zeros((4, 2, size)), *np.zeros((2, 2))) for _ in pieces]
    rate = max(drift.per_tick())
    threads.each(
        lambda number, piece: tally_audits(
            visits.events, visits.truth, visits.part(piece), rate, drift.exponent, parts[number]
        ),
        pieces,
    )
    return Tallies(*(np.sum(arrays, axis=0) for arrays in zip(*parts, strict=True)))


def _comparisons(
    tallies: Tallies, telling: slice, risk: float
) -> Iterator[tuple[float, int, int, float, float]]:
    """How far two rates certainly differ; whether on audited rows; the signal; and the rates."""
    cost, room = math.log(_BOUNDS * (telling.stop - telling.start) / risk), new_room()

    def bounded(totals: np.ndarray, count: float, slack: float = 0.0) -> np.ndarray:
        bounds = np.empty((2, len(totals[telling])))
        bound_rates(room, totals[telling], count, slack, cost, bounds)
        return bounds

    for kind in (0, 1):
        shared, expected, alone, following, unpaired, allowance = (each[kind] for each in tallies)
        compared = []
        if count := shared.sum().round():
            exact = np.tile(expected[telling] / count, (2, 1))
            compared.append((shared / count, expected / count, bounded(shared, count), exact))
        if count := alone.sum().round():
            widened = bounded(following, count) + np.array([[-1], [1]]) * allowance / count
            own = bounded(alone, count, unpaired)
            compared.append((alone / count, following / count, own, widened))
        for rates, others, (lower, upper), (least, most) in compared:
            excess = np.maximum(lower - most, least - upper)
            signal = telling.start + int(excess.argmax())
            yield excess.max(), kind, signal, rates[signal], others[signal]
