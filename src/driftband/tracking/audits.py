"""A judge's signals, the audits' truths and their chances, from a table's columns."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import polars as pl

from driftband.core import buffers, checks
from driftband.core.audits import NO_CHANCE, ZERO_CHANCE, ContradictedChancesError
from driftband.core.batch import take
from driftband.core.channel import Channel
from driftband.core.judge import CUTS, NOT_A_PROBABILITY, SCORES, Judge, JudgeCodes
from driftband.core.labels import NO_VALUE, OUTCOMES, LabelCodes, SignalCodes, canonical_label
from driftband.errors import DriftbandError, RowError, listing
from driftband.kernels.rounds import Events
from driftband.tables.keys import KeyIndex
from driftband.tables.values import is_text, refuse_first, to_scores
from driftband.tracking.channels import describe_key
from driftband.tracking.signals import (
    MOST_SPELLINGS,
    OneLabelError,
    UnknownSignalError,
    direct_channel,
    label_codes,
    labels_in,
    to_codes,
    unknown_signal,
)

Labels = tuple[Any, ...] | None
#: A signal that this many audits have never confirmed is not taken for an action.
TELLING_AUDITS = 5
_TELLING_ERRORS = 6
_NO_CHANNEL = (
    "With audits in the log, the judge's error rates are learned from them and may change, so "
    "there is no channel, sensitivity or specificity to state."
)
_WHY_NOT = {
    "positives": "With audits, give a row for each signal and truth, with its count.",
    "out_of": "With audits, the signal is a label, or a score from 0 to 1.",
    "cycle": "With audits, a window of the cycle's length averages its pattern out.",
}


def checked_rate(truth: Any, audit_rate: Any, others: Mapping[str, Any]) -> float | str | None:
    """`audit_rate`, once it and `truth` are known to suit the `others` among the options."""
    if truth is None:
        if audit_rate is not None:
            raise DriftbandError("audit_rate needs truth, the column of what the audits found.")
        return None
    for name in (name for name, value in others.items() if value is not None):
        raise DriftbandError(f"Give either truth or {name}. {_WHY_NOT.get(name, _NO_CHANNEL)}")
    if isinstance(audit_rate, str | None):
        return audit_rate
    if checks.probability("audit_rate", audit_rate) == 0:
        raise DriftbandError("audit_rate is 0, so no row could be audited. Give the real chance.")
    return float(audit_rate)


def _are_bits(column: pl.Series) -> bool:
    is_whole = column.dtype.is_integer() or column.dtype == pl.Boolean
    return is_whole and column.bitwise_or() in (0, 1)


def _are_mostly_fractions(column: pl.Series) -> bool:
    """Then any other value is a slip, which `signal_codes` names with its row."""
    if not (is_text(column) or column.dtype.is_float()):
        return False
    scores = to_scores(column, strict=False)
    return 2 * scores.is_between(0, 1, closed="none").sum() > column.count()


def labels_of(column: pl.Series) -> Labels:
    """A column's labels, or None if it holds 0, 1 and probabilities."""
    if _are_bits(column) or _are_mostly_fractions(column.head(1000)):
        return None
    with suppress(OneLabelError):
        if direct_channel(column).takes_scores:
            return None
    return tuple(_present(column))


def _present(column: pl.Series) -> list[Any]:
    found = labels_in(column.unique().head(MOST_SPELLINGS))
    return [label for label in found if canonical_label(label) not in NO_VALUE]


def channel_for(signals: pl.Series, named: Labels, truths: pl.Series) -> Channel:
    """The true actions: those that audits found, and any like them that the judge has `named`."""
    if named is None and _are_bits(truths):
        return SCORES
    found = _present(truths.drop_nulls())
    spelled, codes = set(map(canonical_label, found)), LabelCodes(named or ())
    is_pair = spelled in ({0, 1}, *map(set, OUTCOMES))
    if named and not is_pair and all(codes.find(label) is not None for label in found):
        is_audited = np.isfinite(label_codes(truths, codes, ""))
        audits = Counter(label_codes(signals.filter(is_audited), codes, "").tolist())
        likely = (label for place, label in enumerate(named) if audits[place] < TELLING_AUDITS)
        found += [label for label in likely if canonical_label(label) not in spelled]
    return direct_channel(pl.Series(truths.name, found, strict=False))


def judge_for(
    channel: Channel,
    one: Any,
    signals: pl.Series | None = None,
    labels: Labels = None,
    *,
    is_stated: bool,
) -> Judge:
    """The judge that gave these signals and `labels`. Until then, it speaks of the actions."""
    own = (one,) if isinstance(one, str) else None if channel.takes_scores else channel.actions
    if signals is None or not signals.count():
        labels = own
    elif own and labels is None:  # 0 and 1 may be the first of several numbered actions
        is_numbered = all(isinstance(label, int) for label in own)
        labels = (
            own if is_numbered and to_scores(signals, strict=False).is_in([0, 1]).all() else None
        )
    elif own and labels is not None:
        codes = LabelCodes(own)
        others = tuple(label for label in labels if codes.find(label) is None)
        labels = (*own, *others) if len(others) < max(len(labels), 2) else labels
    return Judge.of(labels, SignalCodes(channel, one), is_stated=is_stated)


def signal_codes(signals: pl.Series, judge: Judge) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's signal as the kernels' code, and as a probability if it is one."""
    if judge.labels is not None:
        return label_codes(signals, JudgeCodes(judge), ""), None  # type: ignore[arg-type]
    if _are_bits(signals) and not signals.has_nulls():
        codes = buffers.empty(len(signals), np.float32)
        return np.multiply(signals.to_numpy(), len(CUTS), out=codes, dtype=np.float32), None
    try:
        scores = to_codes(signals, SCORES)
    except UnknownSignalError as error:
        problem = unknown_signal(signals, error.row, NOT_A_PROBABILITY).problem
        raise RowError(error.row, problem) from None  # reading more labels would not help
    cells = np.zeros(len(scores), np.uint8)
    for cut in CUTS:
        cells += scores >= cut
    cells[np.isnan(scores)] = len(CUTS) + 1
    return cells.astype(np.float32), scores


def truth_codes(truths: pl.Series, channel: Channel, one: Any) -> np.ndarray:
    """Each row's true action as its position, or NaN where there was no audit."""
    rows, codes = truths.is_not_null().arg_true().to_numpy(), _filled(len(truths), np.nan)
    try:
        audited = truths.gather(rows)
        is_plain = one is None and channel.actions == (0, 1) and _are_bits(audited)
        found = audited.to_numpy() if is_plain or not len(rows) else to_codes(audited, channel, one)
        codes[rows] = found
    except UnknownSignalError as error:
        problem = _not_an_action(SignalCodes(channel, one))
        raise unknown_signal(truths, int(rows[error.row]), problem) from None
    for row in rows[codes[rows] % 1 > 0][:1].tolist():
        raise RowError(
            row,
            f"{truths[row]!r} in column {truths.name!r} is not one action. An audit finds a label, "
            "such as 0 or 1; a probability belongs in the signal.",
        )
    return codes


def _filled(size: int, value: float) -> np.ndarray:
    values = buffers.empty(size)
    values.fill(value)
    return values


def chances_of(frame: pl.DataFrame, source: str | float, truths: np.ndarray) -> np.ndarray:
    """Each row's stated chance of an audit."""
    if not isinstance(source, str):
        return _filled(frame.height, source)
    column, chances = frame[source], to_scores(frame[source])
    refuse_first(column, chances.is_null(), NO_CHANCE)
    if not 0 < chances.min() <= chances.max() <= 1:  # type: ignore[operator]
        problem = "is not a chance from 0 to 1. For 2%, write 0.02 or 2%."
        refuse_first(column, (chances < 0) | (chances > 1), problem)
        refuse_first(column, (chances == 0) & pl.Series(~np.isnan(truths)), ZERO_CHANCE)
    return chances.to_numpy()


def refuse_chosen_audits(
    name: str, scores: np.ndarray, codes: np.ndarray, truths: np.ndarray, counts: np.ndarray | None
) -> None:
    """With no stated chances, refuse audits that favour one end of a range of probabilities."""
    places, size = codes.astype(np.intp), len(CUTS) + 2
    rows, values = 1.0 if counts is None else counts, np.nan_to_num(scores).astype(float)

    def total(weights: Any) -> np.ndarray:
        return np.bincount(places, np.broadcast_to(weights, len(places)), size)

    audited = rows * ~np.isnan(truths)
    audits, volumes = total(audited), np.maximum(total(rows), 1)
    apart = values - take(total(rows * values) / volumes, places)
    reach, gap = np.diff([0, *CUTS, 1, 1]), total(audited * apart)
    # Bernstein's inequality, since a range may hold a few far values among many near ones.
    spread = audits * total(rows * apart**2) / volumes + reach * np.abs(gap) / 3
    for place in np.flatnonzero(gap**2 > _TELLING_ERRORS**2 * spread + 1e-9)[:1]:
        low, high = np.r_[0, CUTS, 1][place : place + 2]
        raise DriftbandError(
            f"Among the rows with {name!r} from {low:.2g} to {high:.2g}, the audited ones have "
            f"{'higher' if gap[place] > 0 else 'lower'} values, so they are no random "
            "sample. Give each row's chance of an audit, with --audit-rate (audit_rate= in "
            "Python); or use the flag by which they were chosen as the signal."
        )


def refuse_slack(slack: np.ndarray | None) -> None:
    """One hidden audit could stand for any number of rows."""
    for row in np.flatnonzero([] if slack is None else slack)[:1].tolist():
        raise RowError(row, "with a truth, counts must be exact, and this one is suppressed.")


@contextmanager
def naming_keys(keys: KeyIndex, streams: np.ndarray) -> Iterator[None]:
    """Restate an error about the chances of one of these streams, with its key."""
    try:
        yield
    except ContradictedChancesError as error:
        if error.stream is None or not keys.names:
            raise
        key = describe_key(keys.frame.row(int(streams[error.stream]), named=True))
        raise ContradictedChancesError(f"For {key}: {error}") from None


def unaudited(audits: np.ndarray) -> str:
    """Why some streams have no estimate, if any has none, given each one's number of audits."""
    if not (lacking := int((audits == 0).sum())):
        return ""
    where = f"{lacking:,} of {len(audits):,} streams have" if len(audits) > 1 else "The log has"
    return (
        f"{where} no audit, so there is no estimate and the band is [0, 1]. A judge's signals "
        "alone cannot show the true rate."
    )


def event_of(
    given: Events, codes: SignalCodes | None, truth: Any, own_rate: Any, source: str | float | None
) -> Events:
    """A single event with its audit, if any. `source` is the tracker's `audit_rate`."""
    if codes is None:
        raise DriftbandError("For an event's truth or audit_rate, name the truth as a column.")
    if own_rate is not None and source is None:
        raise DriftbandError("For each event's own audit_rate, name it as a column.")
    if (code := codes.find(truth)) is None or code % 1 > 0:
        raise DriftbandError(f"The truth {truth!r} {_not_an_action(codes)}")
    if own_rate is None and isinstance(source, str):
        raise DriftbandError(f"None {NO_CHANCE}")
    rate = source if own_rate is None else own_rate
    chance = None if rate is None else checks.probability("audit_rate", rate)
    if chance == 0 and code == code:
        raise DriftbandError(f"0 {ZERO_CHANCE}")
    return given._replace(truth=code, audit_rate=chance)


def _not_an_action(codes: SignalCodes) -> str:
    known = listing(label for label in codes if label is not None)
    return (
        f"is not one of the true actions: {known or 'a label'}. Correct it; leave it blank if "
        "there was no audit; or list every action at the start, with actions= or --action."
    )
