"""How many audits a precision needs, and which rows to spend them on."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from driftband.core import checks
from driftband.core.channel import Channel, Matrix
from driftband.core.drift import Drift
from driftband.core.judge import Judge
from driftband.core.labels import SignalCodes
from driftband.core.model import Extras
from driftband.core.streams import Streams
from driftband.errors import DriftbandError, percent, warn_skipped
from driftband.kernels.rounds import Events
from driftband.planning.results import as_lists
from driftband.tables.frames import like
from driftband.tracking.run import Run
from driftband.tracking.settings import settings_of

#: No signal is audited at less than this share of the budget, since the judge may change.
FLOOR = 0.25
MAX_DAYS = 3660
_SIMULATED_DAYS = 1500  # over all runs of one design
_LEAST_RUNS = 4


def best_chances(shares: Matrix, given_signal: Matrix, budget: float) -> Matrix:
    """Each signal's chance of an audit, such that `budget` of all rows are audited.

    `shares` are by [..., signal], and the actions' chances by [..., signal, action]. This is
    Neyman's allocation, in proportion to the truth's standard deviation, between `FLOOR` and 1.
    """
    spread = np.sqrt((given_signal * (1 - given_signal)).sum(axis=-1)).clip(min=1e-4)
    low, high = np.zeros((2, *shares.shape[:-1], 1)) + np.log(budget)
    high -= math.log(1e-4)
    for _ in range(50):
        middle = (low + high) / 2
        chances = (np.exp(middle) * spread).clip(FLOOR * budget, 1)
        is_over = (shares * chances).sum(axis=-1, keepdims=True) > budget
        low, high = np.where(is_over, low, middle), np.where(is_over, middle, high)
    return chances


def checked_budget(budget: object) -> float:
    """The share of the rows that can be audited."""
    if not 0 < (share := checks.number("budget", budget)) <= 1:
        raise DriftbandError(
            f"budget is the share of rows to audit, above 0 and at most 1, not {share:g}. For 60 "
            "audits among 3,000 rows, write 0.02."
        )
    return share


def what_to_audit(
    table: Any, signal: Hashable, *, truth: Hashable, budget: float, **options: Any
) -> Any:
    """The chance of an audit for each signal that makes the most of a budget.

    Parameters
    ----------
    table, signal, truth, options
        A log with audits, as for `track`. The advice rests on each stream's recent audits.
    budget
        The share of each stream's rows to audit.

    Returns
    -------
    table
        The `by` columns; `signal`, as text; its `share` of the recent rows; and its `audit_rate`.
        Write that chance into the log beside each new row, and give it to `track`.
    """
    run = Run(settings_of(signal=signal, truth=truth, **options))
    run.feed(run.read(table))
    warn_skipped(run.skipped)
    return like(advice(run, budget), table)


def advice(run: Run, budget: float) -> pl.DataFrame:
    """`what_to_audit`, from an audited run."""
    streams, budget = run.streams, checked_budget(budget)
    judge, everyone = streams.model.extras.judge, np.arange(len(streams))
    assert judge is not None
    run.check_audits()
    paths = ("audits", "recent"), ("audits", "pending"), ("rounds", "open", "cells")
    parts = [streams.field(everyone, *path) for path in paths]
    rows, audits, weights = (
        np.sum([part[name] for part in parts], axis=0) for name in ("rows", "audits", "weights")
    )
    found = audits[..., None] * weights / weights.sum(axis=-1, keepdims=True).clip(min=1e-9)
    given_signal = (found + 2 / weights.shape[-1]) / (audits[..., None] + 2)
    shares = rows / rows.sum(axis=-1, keepdims=True).clip(min=1)
    chances, (stream, cell) = best_chances(shares, given_signal, budget), np.nonzero(rows)
    names, keys = judge.names(rows), run.reader.keys.frame
    columns = {
        "signal": pl.Series(names)[cell],
        "share": shares[stream, cell],
        "audit_rate": chances[stream, cell],
    }
    return pl.DataFrame({**(keys[stream].to_dict() if keys.width else {}), **columns})


@dataclass(frozen=True, repr=False, kw_only=True)
class AuditPlan:
    """What a judge and some audits can show. Printing it gives this in words. All is estimated.

    Attributes
    ----------
    events_per_day, days, drift, confidence, target
        As given to `plan`. With no drift, the band is on the average over the `days`.
    audits_needed
        The audits a day at which the band reaches the target, or None if all rows are too few.
    audits_needed_evenly, audits_needed_alone
        The same if every row has one chance, and if the judge is left out as well.
    budget, audit_rates
        The share of rows that is audited, as given or else as needed, and each signal's chance.
    width, likely_width
        The expected widths of the band and of the likely range with those chances.
    """

    events_per_day: int
    days: int
    drift: Drift | None
    confidence: float
    target: float
    audits_needed: int | None
    audits_needed_evenly: int | None
    audits_needed_alone: int | None
    budget: float
    audit_rates: dict[Any, float]
    width: float
    likely_width: float

    def __repr__(self) -> str:
        subject = f"the average over {self.days:,} days"
        if self.drift:
            subject = f"the rate on day {self.days:,}, if it {self.drift.describe('day')}"
        others = {
            "one chance for every row": self.audits_needed_evenly,
            "no judge": self.audits_needed_alone,
        }
        needed = ["Even an audit of every row is too little. It takes more events, or less drift."]
        if self.audits_needed is not None:
            rows, least = self.events_per_day, self.audits_needed
            needed = [f"Audit {least:,} rows a day, {_share(least / rows)} of {rows:,}."]
            needed += [f"With {how} it takes {count:,}." for how, count in others.items() if count]
        chances = ", and ".join(
            f"{_share(c)} of those with {s!r}" for s, c in self.audit_rates.items()
        )
        sections = {
            f"For a {percent(self.confidence)} band of ±{self.target:g} on {subject}": needed,
            f"With {self.budget * self.events_per_day:,.0f} audits a day": [
                f"Audit rows by their signal: {chances}.",
                f"The band will be about ±{self.width / 2:.2g}, and the likely range about "
                f"±{self.likely_width / 2:.2g}, while the rate stays put.",
            ],
        }
        return as_lists(sections)


def _share(value: float) -> str:
    return f"{float(f'{100 * value:.2g}'):g}%"


def plan_audits(
    channel: Channel,
    baseline: Matrix,
    *,
    events_per_day: float,
    days: float | None,
    drift: Drift | None,
    confidence: float,
    target: float,
    budget: float | None,
) -> AuditPlan:
    """What `plan` gives with `events_per_day`."""
    rows = checks.whole("events_per_day", events_per_day)
    days = checks.whole("horizon", (90 if drift else 14) if days is None else days)
    if days > MAX_DAYS:
        raise DriftbandError(f"A plan of audits spans at most {MAX_DAYS:,} days, not {days:,}.")
    joint, daily = channel.matrix * baseline, _per_day(drift)
    shares = joint.sum(axis=1)

    def chances_at(budget: float) -> Matrix:
        return best_chances(shares, joint / shares.clip(min=1e-300)[:, None], budget)

    def widths(chances: Matrix | float, table: Matrix = joint) -> tuple[float, float]:
        return _widths(channel, table, chances, rows, days, daily, confidence)

    no_judge = np.eye(len(shares))[0][:, None] * baseline
    needed = _least(lambda share: widths(chances_at(share))[0], rows, 2 * target)
    budget = (needed or rows) / rows if budget is None else checked_budget(budget)
    width, likely_width = widths(chances_at(budget))
    return AuditPlan(
        events_per_day=rows,
        days=days,
        drift=drift,
        confidence=confidence,
        target=target,
        audits_needed=needed,
        audits_needed_evenly=_least(lambda share: widths(share)[0], rows, 2 * target),
        audits_needed_alone=_least(lambda share: widths(share, no_judge)[0], rows, 2 * target),
        budget=budget,
        audit_rates=dict(zip(channel.signals, chances_at(budget).tolist(), strict=True)),
        width=width,
        likely_width=likely_width,
    )


def _per_day(drift: Drift | None) -> Drift:
    if drift is None:
        return Drift(0)
    factor = (timedelta(days=1) / drift.per) ** drift.exponent if drift.per else 1
    return Drift(rise=drift.rise * factor, fall=drift.fall * factor, exponent=drift.exponent)


def _least(width_at: Callable[[float], float], rows: int, goal: float) -> int | None:
    """The fewest audits a day, to about 2%, at which a width is within the goal."""
    if width_at(1.0) > goal:
        return None
    low, high = 0, rows
    while high > max(low + 1, 1.02 * low):
        middle = min(max(round(math.sqrt(max(low, 1) * high)), low + 1), high - 1)
        low, high = (low, middle) if width_at(middle / rows) <= goal else (middle, high)
    return high


def _widths(
    channel: Channel,
    joint: Matrix,
    chances: Matrix | float,
    rows: int,
    days: int,
    drift: Drift,
    confidence: float,
) -> tuple[float, float]:
    """The widest action's band and likely range on the last day, from a seeded simulation."""
    random, (signals, actions) = np.random.default_rng(0), joint.shape
    chances = np.broadcast_to(chances, signals)
    runs = max(_SIMULATED_DAYS // (days * max(actions - 1, 1)), _LEAST_RUNS)
    cells = np.c_[joint * chances[:, None], joint.sum(axis=1) * (1 - chances)]
    counts = random.multinomial(rows, cells.ravel() / cells.sum(), (runs, days))
    run, day, cell = np.nonzero(counts)
    signal, found = np.divmod(cell, actions + 1)
    direct = Channel.direct(channel.actions)
    judge = Judge.of(channel.signals, SignalCodes(direct), is_stated=True)
    streams = Streams(direct, drift=drift, confidence=confidence, extras=Extras(judge=judge))
    audits = {"truth": np.where(found < actions, found, np.nan), "audit_rate": chances[signal]}
    streams.update(run, Events(signal, day, counts[run, day, cell], **audits))
    reading = streams.read()
    ends = (reading.lower, reading.upper), (reading.estimate_low, reading.estimate_high)
    band, likely = (float((high - low).mean(axis=0).max()) for low, high in ends)
    return band, likely
