"""Percentages and marks, as shares of the most that could be had."""

import polars as pl

from driftband.tables.values import is_text, refuse_first, to_numbers


def as_shares(frame: pl.DataFrame, marks: pl.Series, most: str | float) -> tuple[pl.Series, float]:
    """Marks as shares of a column or a number, and how far rounding may have moved those."""
    shown, tops = to_numbers(marks), to_numbers(frame[most]) if isinstance(most, str) else most
    if isinstance(most, str):
        refuse_first(frame[most], tops <= 0, "is not a positive maximum. Correct it.")  # type: ignore[arg-type]
    elif is_text(marks) and (text := marks.cast(pl.String)).head(1000).str.contains("%").any():
        shown, tops = (shown * 100).zip_with(text.str.contains("%"), shown * 100 / most), 100
    refuse_first(marks, (shown < 0) | (shown > tops), f"is not from 0 to {most!r}. Correct it.")
    shares = (shown / tops).alias(marks.name)
    if isinstance(tops, pl.Series) or tops < 100:
        return shares, 0.0
    return shares, _rounding(shown) / tops


def _rounding(shown: pl.Series) -> float:
    """The most by which rounding to their number of decimals can have moved these numbers."""
    for decimals in range(5):
        if ((shown * 10**decimals - (shown * 10**decimals).round()).abs() < 1e-6).all():
            return 0.5 / 10**decimals
    return 0.0
