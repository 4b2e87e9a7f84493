"""`track`: a table in, estimates and certified bands out."""

import warnings
from collections.abc import Hashable, Iterable
from typing import Any

from driftband.core.channel import Rate
from driftband.core.clock import Span, Time
from driftband.core.drift import Drift
from driftband.core.model import Sums
from driftband.errors import NoAuditsWarning, warn_skipped
from driftband.tracking.audits import unaudited
from driftband.tracking.run import Run
from driftband.tracking.settings import Names, Window, settings_from


def track(
    table: Any,
    signal: Hashable | None = None,
    *,
    positives: Hashable | None = None,
    by: Names | None = None,
    time: Hashable | None = None,
    count: Hashable | None = None,
    out_of: float | str | None = None,
    rate_of: Any = None,
    cumulative: bool | None = None,
    repeats: str | None = None,
    blank_counts: str | int | None = None,
    truth: Hashable | None = None,
    audit_rate: float | str | None = None,
    channel: Any = None,
    channel_by: Names | None = None,
    guess: Rate | str | None = None,
    slip: Rate | str | None = None,
    actions: Iterable[Any] | None = None,
    sums: Sums | None = None,
    drift: Drift | None = None,
    confidence: float = 0.95,
    cycle: Span | str | None = None,
    above: float | str | None = None,
    below: float | str | None = None,
    at: Time | str | None = None,
    history: bool = False,
    look_back: bool = False,
    window: Window | None = None,
    date_order: str | None = None,
    time_format: str | None = None,
    time_unit: str | None = None,
) -> Any:
    """Estimate each stream's hidden distribution, with a band that holds at all times at once.

    Parameters
    ----------
    table
        A Polars, pandas, Arrow or Dask table, which is not changed. The result is of its kind.
    signal
        The column of observed signals. A null is no visit, but moves the clock on.
    positives
        Instead of `signal`: the column that says how many of each row's `count` were positive.
    by
        The columns that tell streams apart.
    time
        Numbers, dates or datetimes, in any order. A stream's events at one time form a round.
        Without it, rows are in true order and each stream's clock counts its own rows.
    count
        For totals: how many events each row stands for. A cell such as ``<5`` widens the band
        to cover all that it could hold. A round with a negative count is left out.
    out_of
        The signal is a percentage or a mark, out of this number or column.
    rate_of
        The label whose rate is wanted. It counts as 1, and every other label as 0.
    cumulative
        Whether the counts are running totals. By default, counts that look so are refused.
    repeats
        ``"sum"`` or ``"last"``, for totals that share a stream, a time and a signal. By default
        they are added, unless they look like copies.
    blank_counts
        What a blank count beside others means: a limit such as ``"<5"``, 0, or ``"skip"``.
    truth
        Instead of a channel: the column of true actions, blank where a row was not audited. The
        signal is then any judge's label or probability, and every row is a visit.
    audit_rate
        Each row's chance of an audit: a number or a column. Without it, the audited rows are
        taken for a random sample within each round and signal.
    channel
        A `Channel`; or one per key, as a dict or a table. By default actions are seen directly.
    channel_by
        The `by` columns that choose the channel, if a dict's keys are not all of them.
    guess, slip
        Instead of `channel`: numbers, intervals, or columns with a value for each row.
    actions
        Instead of `channel`: the complete list of actions. By default, those in the table.
    sums
        Named sets of actions to report as well, such as ``{"aggressive": ["bet", "raise"]}``.
    drift
        How fast probabilities can move. Without it, no band on their value now can exist, and
        the band is on their recent average instead.
    confidence
        The chance that a stream's band never misses, for any action.
    cycle
        The length of a repeating pattern to take out of the estimate, such as ``"7d"``.
    above, below
        Raise an alert while the rate is past this limit: a number or a column.
    at
        Read every stream at this time. Later rows are left out.
    history
        Give a row per round, in input order, instead of each stream's latest.
    look_back
        Give the history, with each round's estimate and band using later data too. Needs `drift`.
    window
        Use the paper's sliding window instead: a number of rounds or a duration such as ``"7d"``,
        whose average the estimate and the recent band are then of; or `theory.Assumptions`, for
        Theorem 1's `window`, l2 `radius`, `lower` and `upper`. It takes no `drift`.
    date_order
        ``"dmy"``, ``"mdy"`` or ``"ymd"``, for dates written as text that could be read two ways.
    time_format, time_unit
        A strftime format such as ``"%G%V"``; or for times since 1970, s, ms, us or ns.

    Returns
    -------
    table
        The `by` and `time` columns, `action`, `estimate` with its 90% likely range
        `estimate_low` to `estimate_high`, and `visits`. With a drift: `lower`, `upper`,
        `drift_exceeded` and `last_alarm`. Without: `recent_lower`, `recent_upper`,
        `recent_visits`, `recent_since` and `channel_contradicted`. With a limit: `alert`,
        `alert_since`, and `p_above` or `p_below`. With a rank-deficient channel: `identified`.
        With a truth: the judge's `sensitivity` and `specificity`, `audits` and `blind_visits`.
        A 0/1 channel reports action 1 alone.

    Warns
    -----
    SkippedRowsWarning
        Once, if rows lack a signal, a key, a time or a count.
    NoAuditsWarning
        Once, if there is a truth and some streams have no audit.

    Examples
    --------
    >>> import polars as pl
    >>> log = pl.DataFrame({"correct": [1, 1, 0, 1] * 100})
    >>> result = track(log, signal="correct", guess=0.2, slip=0.1, drift=Drift(1e-4))
    >>> result.columns[:6]
    ['action', 'estimate', 'estimate_low', 'estimate_high', 'lower', 'upper']
    """
    settings = settings_from(locals())
    if type(table).__module__.startswith("dask"):
        from driftband.tracking.partitions import Spread

        spread = Spread(table, settings)
        warn_skipped(spread.run.skipped)
        return spread.run.meaning.attach(spread.track(history=history, look_back=look_back))
    run = Run(settings)
    result = run.feed(run.read(table), history=history, look_back=look_back) or run.latest()
    warn_skipped(run.skipped)
    if settings.columns.truth is not None:
        if history or look_back:
            run.check_audits()
        audits = run.streams.read().extras["audits"]
        if problem := unaudited(audits if audits.ndim == 1 else audits[:, 0]):
            warnings.warn(problem, NoAuditsWarning, stacklevel=2)
    return result.like(table)
