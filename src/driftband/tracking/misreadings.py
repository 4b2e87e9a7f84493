"""Refuse a table that can be read two ways, and name the option for each reading."""

import math
import re

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.errors import DriftbandError, listing
from driftband.tracking.counts import Counting

_SAMPLE_STREAMS, _SAMPLE_ROWS = 100, 20_000
_TALLY_NAME = r"positives|cases|successes|failures|errors|events|hits|count|number|(^|_)n(um)?_"
_RUNNING_NAME = r"cum|running|to.?date|so.?far"
_MOST_NUMBERS, _MOST_CLASSES = 20, 100
#: −ln of the chance below which digits do not fit a reading by accident.
_TELLING_SURPRISE = 25
_SERIES = ["stream", "part"]
_READINGS = (
    "If they count positives, name the column with --positives, and the totals with --count. If "
    "they are percentages or marks, give --out-of. If they are labels, list them with --action, "
    "or choose one with --rate-of. In Python these are positives=, out_of=, actions= and rate_of=."
)


def sampled(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that these checks look at: the first of the first streams."""
    return rows.filter(pl.col("stream") < _SAMPLE_STREAMS).head(_SAMPLE_ROWS)


def refuse_numbers(channel: Channel, name: str, rows: int = 0) -> None:
    """Refuse labels that were found in a column of so many `rows`, if they look like amounts."""
    numbers = [label for label in channel.actions if not isinstance(label, str)]
    if channel.takes_scores or len(numbers) < 0.9 * len(channel.actions):
        return
    size, span = len(numbers), max(numbers) - min(numbers) + 1
    are_classes = size == span <= _MOST_CLASSES and min(numbers) in (0, 1)
    are_sparse = size >= 4 and size > 0.7 * rows > 0 and span > 1.5 * size
    has_fractions = any(2 * number % 1 for number in numbers)
    if has_fractions or are_sparse or (size > _MOST_NUMBERS and not are_classes):
        raise DriftbandError(
            f"Column {name!r} has {size:,} different numbers, such as {listing(numbers, 3)}, and "
            f"each would become an action of its own. {_READINGS}"
        )


def refuse_tallies(rows: pl.DataFrame, name: str) -> None:
    """Refuse a numeric `signal` that looks like the positives among each row's `count`.

    A table with a row for each result has rounds of several rows, with one for each label.
    """
    signal, count = pl.col("signal"), pl.col("count")
    if any(kind.is_nested() or kind == pl.Object for kind in rows.dtypes):
        return
    rows = rows.with_columns(pl.col("signal", "count").cast(pl.String).str.strip_chars())
    rows = rows.with_columns(
        signal.cast(float, strict=False),
        count.str.replace_all(r"[, ]", "").cast(float, strict=False),
    )
    rows = rows.drop_nulls()
    if (
        rows.is_empty()
        or not rows.select(((signal % 1 == 0) & signal.is_between(0, count)).all()).item()
    ):
        return
    highest, is_named = rows["signal"].max(), re.search(_TALLY_NAME, name.lower())
    rounds, cells = (rows.n_unique(["stream", "time", *more]) for more in ([], ["signal"]))
    typical = rows.group_by(signal > 0).agg(count.median())
    if highest == 0 or typical["count"].min() < 5:  # type: ignore[operator]
        return
    is_row_a_round = rounds == rows.height and (highest != 1 or typical.height == 2)
    if is_named or is_row_a_round or (highest != 1 and cells < 0.9 * rows.height):
        raise DriftbandError(
            f"Column {name!r} may be the result of all of a row's events, or how many of them "
            f"were positive. If it counts positives, name it with --positives instead of --signal. "
            "If it is a percentage, give --out-of 100. If it is their result, say which one to "
            "count with --rate-of, or list them all with --action. In Python these are "
            "positives=, out_of=, rate_of= and actions=."
        )


def refuse_shares(shares: pl.Series, counts: np.ndarray, rounding: float) -> None:
    """Refuse percentages whose digits show them to be shares already.

    They were read as `shares` of these `counts`, which may be off by `rounding`.
    """
    rows = np.c_[100 * shares.head(_SAMPLE_ROWS).to_numpy(), counts[:_SAMPLE_ROWS]]
    if (rows[:, 0] > 1).any():
        return
    shown, sizes = np.unique(rows[(rows > 0).all(axis=1)], axis=0).T
    reach = 100 * rounding * sizes + 1e-6
    hits, reach = (shown * sizes)[reach < 0.25], reach[reach < 0.25]
    # True percentages give whole numbers too, but only multiples of 100.
    are_whole = (abs(hits - hits.round()) <= reach).all() and (hits.round() % 100).any()
    if are_whole and -np.log(2 * reach).sum() > _TELLING_SURPRISE:
        raise DriftbandError(
            f"Column {shares.name!r} holds shares, not percentages: none is above 1, and each is a "
            "whole number of its row's events. Give --out-of 1 (out_of=1 in Python)."
        )


def refuse_doubtful_counts(cells: pl.DataFrame, names: list[str], options: Counting) -> None:
    """Refuse counts that look repeated or running. `cells` are as for `CountReader.resolved`."""
    cells = cells.drop_nulls("size").sort(*_SERIES, "time", maintain_order=True)
    if options.repeats is None and not options.cumulative and _are_reissued(cells):
        raise DriftbandError(
            f"Rows for one stream and time repeat their counts in {listing(names)}, as when each "
            "release of the data is kept. Set --repeats to last to keep the last of each, or to "
            "sum if they are separate events. In Python this is repeats=."
        )
    if options.cumulative is None and _are_running(cells, " ".join(names), options.repeats):
        raise DriftbandError(
            f"The counts in {listing(names)} keep rising, as running totals do. If they are, give "
            "--cumulative. If each row counts new events, give --no-cumulative. In Python these "
            "are cumulative=True and cumulative=False."
        )


def _neighbours(cells: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sizes; and for each after the first, whether it shares its series, and its time too."""
    stream, part, time, size = (cells[name].to_numpy() for name in (*_SERIES, "time", "size"))
    follows = (stream[1:] == stream[:-1]) & (part[1:] == part[:-1])
    return size, follows, follows & (time[1:] == time[:-1])


def _are_reissued(cells: pl.DataFrame) -> bool:
    """Whether counts at one time agree far more often than chance, or other times, would have."""
    size, follows, repeats = _neighbours(cells)
    is_telling, apart = size[1:] >= 5, np.abs(np.diff(size))
    within, across = repeats & is_telling, follows & ~repeats & is_telling
    if not within.any():
        return False
    spread = np.sqrt(np.maximum(size[1:], 1))
    for agrees, chance, share in (
        (apart == 0, 0.28 / spread, 0.5),
        (apart <= spread / 4, 0.2, 0.9),
    ):
        usual = agrees[across].mean() if across.any() else 0.0
        surprise = -np.log(np.maximum(np.broadcast_to(chance, apart.shape), usual))[within & agrees]
        if agrees[within].mean() >= share and surprise.sum() - within.sum() * math.log(2) > 5:
            return True
    return False


def _are_running(cells: pl.DataFrame, names: str, repeats: str | None) -> bool:
    """Whether counts hardly ever fall, and do not scatter and grow as separate counts would."""
    total = pl.col("size").last() if repeats == "last" else pl.col("size").sum()
    cells = cells.group_by(*_SERIES, "time", maintain_order=True).agg(total)
    size, follows, _ = _neighbours(cells)
    steps = np.diff(size)
    if not follows.any() or (steps[follows] < 0).mean() > 0.02:
        return False
    rounds = (
        cells.group_by("stream", "time")
        .agg(
            pl.col("size").sum(),
            own=pl.col("size").filter(pl.col("part") == cells["part"].max()).sum(),
            part=0,
        )
        .sort("stream", "time")
    )
    level, goes_on, _ = _neighbours(rounds)
    growth = (np.diff(level) / np.maximum(level[1:], 1))[goes_on]
    length, rises = goes_on.sum() / (len(level) - goes_on.sum()), (growth > 0).sum()
    if re.search(_RUNNING_NAME, names.lower()):
        return bool(rises >= 2)
    is_creeping = rises == len(growth) >= 4 and growth.max() < 0.05
    is_long = (length >= 7 and rises >= 7) or (length >= 3 and rises >= 25)
    late = growth[-max(len(growth) // 4, 3) :]
    if not (is_long or is_creeping) or rises < 0.6 * len(growth) or not late.any():
        return False
    # A share of separate counts scatters as a binomial does, and that of running totals far less.
    share = (rounds["own"].to_numpy() + 0.5) / (level + 1)
    variance = 2 * share * (1 - share) / (level + 1)
    scatter = np.median((np.diff(share) ** 2 / variance[1:])[goes_on])
    is_accelerating = length < 25 and np.median(late) * length >= 2.5
    is_noisy = 0.15 <= scatter <= 2 and length < 25 and rises == len(growth) and not is_creeping
    return not (is_accelerating or is_noisy)


def refuse_other_signals(channel: Channel, codes: np.ndarray, *, are_shares: bool) -> None:
    """Refuse a channel from labelled pairs that cannot describe the signals with these codes.

    Signals that `are_shares` of several events may lie between a channel's two labels.
    """
    if channel.pair_counts is None or not len(codes := codes[~np.isnan(codes)]):
        return
    fractions = codes[codes % 1 > 0]
    if len(fractions) and not (are_shares or channel.is_from_scores):
        raise DriftbandError(channel.needs_verdicts(fractions[0]))
    if channel.is_from_scores and not len(fractions) and len(codes) >= 30:
        raise DriftbandError(
            "The channel was measured on probabilities, and the log has only 0 and 1, whose "
            "errors differ. Track the probabilities, or measure the channel on 0/1 verdicts."
        )


def refuse_chosen_pairs(channel: Channel, codes: np.ndarray, counts: np.ndarray | None) -> None:
    """Refuse pairs with a round number of each signal, in other proportions than the log's."""
    if channel.pair_counts is None or channel.is_from_scores:
        return
    by_signal, by_action = (channel.pair_counts.sum(axis=axis) for axis in (1, 0))
    if not _is_designed(by_signal) or _is_designed(by_action):
        return
    is_visit = ~np.isnan(codes)
    codes, weights = codes[is_visit], (np.ones(len(codes)) if counts is None else counts)[is_visit]
    logged = np.array([weights @ np.maximum(1 - abs(codes - s), 0) for s in range(len(by_signal))])
    pairs, visits = by_signal.sum(), max(logged.sum(), 1)
    pooled = (by_signal + logged) / (pairs + visits)
    error = np.sqrt(pooled * (1 - pooled) * (1 / pairs + 1 / visits))
    if logged.any() and (np.abs(by_signal / pairs - logged / visits) > 4 * error).any():
        raise DriftbandError(
            f"The labelled pairs have {' and '.join(f'{n:,.0f}' for n in by_signal)} cases of the "
            f"signals {listing(channel.signals)}, in proportions far from the log's. Cases that "
            "were chosen by their signal do not give the channel's error rates. Put the true "
            "labels in a column of the log, and name it with --truth (truth= in Python). If the "
            "cases were a random sample, give their error rates with --guess and --slip."
        )


def _is_designed(totals: np.ndarray) -> bool:
    return bool(totals.min() >= 20 and (np.ptp(totals) == 0 or not (totals % 50).any()))


def refuse_short_cycle(ticks: np.ndarray, cycle: float) -> None:
    """Refuse a cycle that no two of these times fall within."""
    times = np.unique(ticks[: 50 * _SAMPLE_ROWS])
    if len(times) > 2 and np.diff(times).min() >= cycle * (1 - 1e-9):
        raise DriftbandError(
            "The cycle is no longer than the time between rounds, so they cannot show its "
            "pattern. Give a longer cycle, or leave it out."
        )
