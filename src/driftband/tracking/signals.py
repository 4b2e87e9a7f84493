"""A column of signals as the kernels' codes, and the channel that a bare column implies."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from driftband.core import buffers, threads
from driftband.core.batch import take
from driftband.core.channel import MAX_LABELS, Channel, in_order
from driftband.core.labels import TRUTH_WORDS, LabelCodes, SignalCodes, canonical_label
from driftband.errors import DriftbandError, RowError, listing
from driftband.tables.keys import number_rows
from driftband.tables.values import is_text, to_scores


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
        if _are_scores(scores) and all(canonical_label(word) is None for word in words):
            return Channel.direct()
    labels = labels_in(distinct.head(8 * MAX_LABELS))
    if len(labels) > MAX_LABELS:
        raise DriftbandError(
            f"Column {signals.name!r} has {len(distinct):,} different values, such as "
            f"{listing(labels, most=3)}; the limit is {MAX_LABELS:,} actions. Merge the rare ones, "
            "or scale a measurement to scores between 0 and 1."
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
            "and 1. To treat the values as labels, list them with actions= or --action."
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
            raise _unknown(column, int((ids == len(found) - 1).argmax()), problem)
    return take(np.array(found, np.float32), ids)


def _unknown(column: pl.Series, row: int, problem: str) -> UnknownSignalError:
    return UnknownSignalError(row, f"{column[row]!r:.80} in column {column.name!r} {problem}")


def to_codes(signals: pl.Series, channel: Channel) -> np.ndarray:
    """A column as positions in the channel's signals, or scores between them. NaN is null."""
    known = SignalCodes(channel)
    problem = known.problem
    if not channel.takes_scores:
        return label_codes(signals, known, problem)
    if not (signals.dtype.is_numeric() or signals.dtype == pl.Boolean):
        try:
            scores = to_scores(signals)
        except RowError as error:
            raise _unknown(signals, error.row, problem) from None
    else:
        scores = signals
    codes, pieces = buffers.empty(len(scores), np.float32), threads.parts(len(scores))
    are_scores = [True] * len(pieces)

    def convert(i: int, part: slice) -> None:
        own = scores[part]
        is_plain = own.dtype in (pl.Int64, pl.Float64) and not own.has_nulls()
        codes[part] = (own if is_plain else own.cast(pl.Float32)).to_numpy()
        are_scores[i] = _are_scores(pl.Series(codes[part]))

    threads.each(convert, pieces)
    if not all(are_scores):
        raise _unknown(signals, int(((codes < 0) | (codes > 1)).argmax()), problem)
    return codes if channel.signals[1] == 1 else 1 - codes
