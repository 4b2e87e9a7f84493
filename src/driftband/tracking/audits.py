"""A judge's signals, the audits' truths and their chances, from a table's columns."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from driftband.core.audits import NO_CHANCE, ZERO_CHANCE
from driftband.core.batch import take
from driftband.core.channel import MAX_LABELS, Channel, in_order
from driftband.core.judge import CUTS, NOT_A_PROBABILITY, Judge, JudgeCodes
from driftband.core.labels import NO_VALUE, OUTCOMES, LabelCodes, SignalCodes, canonical_label
from driftband.errors import DriftbandError, NoAuditsWarning, RowError
from driftband.tables.values import is_text, refuse_first, to_scores
from driftband.tracking.signals import (
    OneLabelError,
    UnknownSignalError,
    direct_channel,
    label_codes,
    labels_in,
    to_codes,
)

#: A signal that this many audits have never confirmed is not taken for an action.
TELLING_AUDITS = 5
_TELLING_ERRORS = 6


def _labels(column: pl.Series) -> tuple[Any, ...] | None:
    """A column's labels, or None if it holds 0, 1 and probabilities."""
    if not is_text(column) and not column.dtype.is_integer():
        distinct = column
    else:
        distinct = column.unique()
    try:
        if direct_channel(distinct).takes_scores:
            return None
    except OneLabelError:
        pass
    found = labels_in(distinct.unique().head(8 * MAX_LABELS))
    return tuple(label for label in found if canonical_label(label) not in NO_VALUE)


def channel_for(signals: pl.Series, truths: pl.Series) -> Channel:
    """The true actions: those that audits found, and any like them that the judge has named."""
    audited = pl.DataFrame({"signal": signals, "truth": truths}).drop_nulls("truth")
    found = labels_in(audited["truth"].unique().head(8 * MAX_LABELS))
    found = [label for label in found if canonical_label(label) not in NO_VALUE]
    named, spelled = _labels(signals), set(map(canonical_label, found))
    codes = LabelCodes(named or ())
    is_whole = spelled in ({0, 1}, *map(set, OUTCOMES))
    if named and not is_whole and all(codes.find(label) is not None for label in found):
        audited = audited.filter(pl.Series(~np.isnan(label_codes(audited["truth"], codes, ""))))
        cells = label_codes(audited["signal"], JudgeCodes(Judge(named, (-1,) * (len(named) + 1), False)), "")
        audits = np.bincount(cells.astype(int), minlength=len(named) + 1)
        likely = [label for label, count in zip(named, audits, strict=False) if count < TELLING_AUDITS]
        found += [label for label in likely if canonical_label(label) not in spelled]
    return direct_channel(pl.Series(truths.name, in_order(found), strict=False))


def judge_for(
    signals: pl.Series | None, channel: Channel, one: Any, *, is_stated: bool
) -> Judge:
    """The judge that gave these signals. Until there are some, it speaks of the actions."""
    own = (one,) if isinstance(one, str) else None if channel.takes_scores else channel.actions
    labels = own
    if signals is not None and signals.count():
        labels = _labels(signals)
        is_numbered = own and all(isinstance(label, int) for label in own)
        if labels is None and is_numbered and to_scores(signals, strict=False).is_in([0, 1]).all():
            labels = own
        if labels and own and any(LabelCodes(own).find(label) is not None for label in labels):
            labels = (*own, *(label for label in labels if LabelCodes(own).find(label) is None))
    return Judge.of(labels, SignalCodes(channel, one), is_stated=is_stated)


def signal_codes(signals: pl.Series, judge: Judge) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's signal as the kernels' code, and as a probability if it is one."""
    if judge.labels is not None:
        return label_codes(signals, JudgeCodes(judge), ""), None  # type: ignore[arg-type]
    try:
        scores = to_codes(signals, Channel.direct())
    except UnknownSignalError as error:
        shown = f"{signals[error.row]!r:.80} in column {signals.name!r}"
        raise RowError(error.row, f"{shown} {NOT_A_PROBABILITY}") from None
    if signals.dtype.is_integer() or signals.dtype == pl.Boolean:
        codes, scores = scores * len(CUTS), None
    else:
        codes = np.zeros(len(scores), np.float32)
        for cut in CUTS:
            codes += scores >= cut
        codes[np.isnan(scores)] = np.nan
    return np.nan_to_num(codes, copy=False, nan=len(CUTS) + 1), scores


def truth_codes(truths: pl.Series, channel: Channel, one: Any) -> np.ndarray:
    """Each row's true action as its position, or NaN where there was no audit."""
    rows, codes = truths.is_not_null().arg_true().to_numpy(), np.full(len(truths), np.nan)
    try:
        codes[rows] = found = to_codes(truths.gather(rows), channel, one) if len(rows) else []
    except RowError as error:
        raise type(error)(int(rows[error.row]), error.problem.replace("signals", "actions")) from None
    for row in rows[np.mod(found, 1) > 0][:1].tolist():
        raise RowError(
            row,
            f"{truths[row]!r} in column {truths.name!r} is not one action. An audit finds a label, "
            "such as 0 or 1; a probability belongs in the signal.",
        )
    return codes


def chances_of(frame: pl.DataFrame, source: str | float, truths: np.ndarray) -> np.ndarray:
    """Each row's stated chance of an audit."""
    if not isinstance(source, str):
        return np.full(frame.height, source)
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
            f"{'higher' if gap[place] > 0 else 'lower'} values than the rest, so they are no random "
            "sample. Give each row's chance of an audit, with --audit-rate (audit_rate= in "
            "Python); or use the flag by which they were chosen as the signal."
        )


NO_AUDITS = "no audit, so there is no estimate and the band is [0, 1]. Signals alone cannot show a rate."


def warn_unaudited(audits: np.ndarray) -> None:
    """Say why some streams have no estimate, given each one's number of audits."""
    if lacking := int((audits == 0).sum()):
        where = f"{lacking:,} of {len(audits):,} streams have" if len(audits) > 1 else "The log has"
        warnings.warn(f"{where} {NO_AUDITS}", NoAuditsWarning, stacklevel=3)
