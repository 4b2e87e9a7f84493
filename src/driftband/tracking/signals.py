"""A column of signals as the kernels' codes, and the channel that a bare column implies."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from driftband.core import buffers, threads
from driftband.core.batch import take
from driftband.core.channel import MAX_LABELS, Channel, in_order
from driftband.core.labels import (
    NO_VALUE,
    OUTCOMES,
    TRUTH_WORDS,
    LabelCodes,
    SignalCodes,
    canonical_label,
)
from driftband.errors import DriftbandError, RowError, listing
from driftband.tables.keys import number_rows
from driftband.tables.values import is_text, to_scores

#: How many distinct values are looked at for a column's labels, each of which has a few spellings.
MOST_SPELLINGS = 8 * MAX_LABELS
_MISSING = (None, *NO_VALUE)


class UnknownSignalError(RowError):
    """A signal that the channel does not list."""


class OneLabelError(DriftbandError):
    """A column has too few labels to list the actions."""


def direct_channel(signals: pl.Series) -> Channel:
    """The channel that sees directly the labels in a column: 0 and 1 if all lie between them."""
    if signals.dtype.is_nested() or signals.dtype.is_temporal() or signals.dtype == pl.Object:
        raise DriftbandError(f"Column {signals.name!r} holds {signals.dtype}, not signals.")
    if not is_text(signals) and _are_scores(signals.cast(pl.Float32)):
        return Channel.direct()
    distinct = signals.drop_nulls().unique()
    if is_text(signals):
        scores = to_scores(distinct, strict=False)
        words = distinct.filter(scores.is_null()).head(MAX_LABELS)
        if _are_scores(scores) and all(canonical_label(word) in _MISSING for word in words):
            return Channel.direct()
    labels = labels_in(distinct.head(MOST_SPELLINGS))
    named = [label for label in labels if canonical_label(label) not in _MISSING]
    if any(set(pair) == set(map(canonical_label, named)) for pair in OUTCOMES):
        labels = named
    if len(labels) > MAX_LABELS:
        raise DriftbandError(
            f"Column {signals.name!r} has {len(distinct):,} different values, such as "
            f"{listing(labels, most=3)}; the limit is {MAX_LABELS:,} actions. Merge the rare ones, "
            "or choose one with --rate-of. For counts or percentages, see --positives and --out-of."
        )
    if len(labels) < 2:
        raise OneLabelError(
            f"Column {signals.name!r} has only the value {listing(labels)}. "
            "List every possible action, with actions= or --action."
        )
    if any(isinstance(label, float) for label in labels) and min(map(_size, labels)) <= 1:
        stray = next((label for label in labels if _size(label) > 1), labels[0])
        raise DriftbandError(
            f"Column {signals.name!r} looks like scores, but has {stray!r}. Scores lie between 0 "
            "and 1. For percentages or marks, give out_of= or --out-of. To treat the values as "
            "labels, list them with actions= or --action."
        )
    return Channel.direct(labels)


def _size(label: Any) -> float:
    """How far a number is from ½, in halves; text is infinitely far."""
    return math.inf if isinstance(label, str) else abs(2 * label - 1)


def _are_scores(numbers: pl.Series) -> bool:
    return not (numbers.min() or 0) < 0 and not (numbers.max() or 0) > 1  # type: ignore[operator]


def labels_in(values: Iterable[Any]) -> list[Any]:
    """The distinct labels among values, with spellings of one label merged and nulls left out."""
    spellings: dict[Any, Any] = {}
    for value in sorted({value for value in values if value is not None}, key=str):
        label = canonical_label(value)
        text = str(value).strip()
        if label is not None and (isinstance(label, str) or text.lower() in TRUTH_WORDS):
            # Single letters keep their case, which tells alleles and grades apart.
            spellings[text if len(text) == 1 else " ".join(text.casefold().split())] = text
        elif label is not None:
            spellings[label] = label
    return in_order(spellings.values())


def label_codes(column: pl.Series, codes: LabelCodes, problem: str) -> np.ndarray:
    """Each row's code, or NaN for a null. `problem` ends the sentence about any other value."""
    ids, distinct = number_rows(column.to_frame())
    found = []
    for value in distinct.to_series():
        found.append(codes.find(value))
        if found[-1] is None:
            raise unknown_signal(column, int((ids == len(found) - 1).argmax()), problem)
    return take(np.array(found, np.float32), ids)


def unknown_signal(column: pl.Series, row: int, problem: str) -> UnknownSignalError:
    """The error for a row's value. `problem` ends the sentence about it."""
    return UnknownSignalError(row, f"{column[row]!r:.80} in column {column.name!r} {problem}")


def to_codes(signals: pl.Series, channel: Channel, one: Any = None) -> np.ndarray:
    """A column as positions in the channel's signals, or scores between them. NaN is null.

    `one` is as for `SignalCodes`.
    """
    known, scores = SignalCodes(channel, one), signals
    problem, is_number = known.problem, signals.dtype.is_numeric() or signals.dtype == pl.Boolean
    if is_number and one is not None and _are_scores(signals.cast(pl.Float32)):
        one = None if canonical_label(one) == 1 else one
    if not channel.takes_scores or one is not None:
        return label_codes(signals, known, problem)
    if not is_number:
        try:
            scores = to_scores(signals)
        except RowError:
            return label_codes(signals, known, problem)
    codes, pieces = buffers.empty(len(scores), np.float32), threads.parts(len(scores))
    are_scores = [True] * len(pieces)

    def convert(i: int, part: slice) -> None:
        own = scores[part]
        is_plain = own.dtype in (pl.Int64, pl.Float64) and not own.has_nulls()
        codes[part] = (own if is_plain else own.cast(pl.Float32)).to_numpy()
        are_scores[i] = _are_scores(pl.Series(codes[part]))

    threads.each(convert, pieces)
    if not all(are_scores):
        raise unknown_signal(signals, int(((codes < 0) | (codes > 1)).argmax()), problem)
    return codes if channel.signals[1] == 1 else 1 - codes


def outcome_word(signals: pl.Series) -> str | None:
    """The word that is read as 1 in a column of such as pass and fail."""
    sample = signals.head(1000).unique() if is_text(signals) else ()
    found = set(map(canonical_label, sample))
    return next((one for one, zero in OUTCOMES if {one, zero} & found), None)


def refuse_absent(signals: pl.Series, one: Any) -> None:
    """Refuse a label that a column lacks, if it has at least two others."""
    codes, distinct = LabelCodes((one,)), signals.unique().head(MAX_LABELS)
    others = labels_in(value for value in distinct if codes.find(value) is None)
    are_scores = canonical_label(one) in (0, 1) and _are_scores(to_scores(distinct, strict=False))
    is_numeric = are_scores and not any(isinstance(label, str) for label in others)
    if len(others) >= 2 and not is_numeric and not any(codes.find(v) == 0 for v in distinct):
        raise DriftbandError(
            f"No row of column {signals.name!r} is {one!r}; it has {listing(others, 8)}. Correct "
            "rate_of; or if that label is yet to come, list them all with actions= or --action."
        )


def why_missing(signals: pl.Series, codes: np.ndarray, channel: Channel) -> str:
    """The reason for skipping rows with no signal. It names a spelling that may be a label."""
    if is_text(signals) and not channel.takes_scores:
        spelled = signals.filter(np.isnan(codes)).cast(pl.String).str.strip_chars()
        if len(names := spelled.filter(spelled.str.contains(r"^\w")).unique(maintain_order=True)):
            return f"no signal, or {listing(names, 3)}, which is a label only if actions lists it"
    return "no signal"
