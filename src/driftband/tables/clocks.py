"""Read a time column: numbers, dates, datetimes or durations, as people spell them."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import polars as pl

from driftband.errors import DriftbandError, RowError
from driftband.tables.dates import (
    DATE_ORDERS,
    FORMAT_OPTION,
    NO_ZONE,
    ORDER_OPTION,
    DateReader,
    read_in_format,
)
from driftband.tables.values import (
    NumberReader,
    is_text,
    plain_text,
    refuse_first,
    through_distinct,
    to_numbers,
)

#: How many of each make a second.
TIME_UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
#: The `time_format` of numbers that only look like dates.
PLAIN_NUMBERS = "number"

_UNIT_OPTION = "--time-unit (time_unit= in Python)"
_NUMBER = r"^[(+-]?[0-9.,' ]+(?:e[+-]?[0-9]+)?[)%-]?$"
_DOTTED_DATE = r"^[0-9]{1,4}\. ?[0-9]{1,2}\. ?[0-9]{1,4}\.?$"
_COMPACT_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# In seconds since 1970: the years 1 to 9999; what nanoseconds reach; and 2001 to 2039.
_CALENDAR = (-62_135_596_800, 253_402_300_799)
_NANOSECONDS = (-9 * 10**9, 9 * 10**9)
_OUR_TIME = (10**9, 22 * 10**8)
# What a reader may have learned, with the values that a saved one may hold.
_LEARNED = {
    "kind": (None, "number", "date", "duration"),
    "zoned": (None, False, True),
    "year": (None, *range(1900, 2100)),
}


@dataclass
class ClockReader:
    """Reads one time column, holding every piece of it to the same reading. See `to_clock`.

    Attributes
    ----------
    date_order
        The order of day, month and year: as given, or once a date has shown it.
    kind
        ``"number"``, ``"date"`` or ``"duration"``, once a time has been read.
    zoned
        Whether times of day have a zone, once one has been read.
    year
        While all numbers so far could be a year and a week, such as 202053: that year.
    """

    date_order: str | None = None
    time_format: str | None = None
    time_unit: str | None = None
    kind: str | None = field(default=None, init=False)
    zoned: bool | None = field(default=None, init=False)
    year: int | None = field(default=None, init=False)
    _numbers: NumberReader = field(default_factory=NumberReader, init=False)

    def __post_init__(self) -> None:
        order, form, unit = self.date_order, self.time_format, self.time_unit
        if order not in (None, *DATE_ORDERS):
            raise DriftbandError(f"{ORDER_OPTION} must be dmy, mdy or ymd, not {order!r}.")
        if unit not in (None, *TIME_UNITS):
            raise DriftbandError(f"{_UNIT_OPTION} must be s, ms, us or ns, not {unit!r}.")
        if form not in (None, PLAIN_NUMBERS) and not (isinstance(form, str) and "%" in form):
            raise DriftbandError(
                f"{FORMAT_OPTION} takes strftime codes, such as %d/%m/%Y, or the word "
                f"{PLAIN_NUMBERS}; not {form!r}."
            )
        if form is not None and unit is not None:
            raise DriftbandError(f"Give {FORMAT_OPTION} or {_UNIT_OPTION}, not both.")

    def to_dict(self) -> dict[str, Any]:
        """The options, and all that earlier pieces have shown, as plain data."""
        names = ("date_order", "time_format", "time_unit", *_LEARNED)
        learned = {name: getattr(self, name) for name in names}
        return learned | {"decimal_mark": self._numbers.decimal_mark}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The reader that gave `to_dict`. An entry that is left out is not yet known."""
        for name, allowed in (_LEARNED | {"decimal_mark": (None, ".", ",")}).items():
            if saved.get(name) not in allowed:
                raise DriftbandError(f"A clock's {name} cannot be {saved[name]!r}.")
        reader = cls(saved.get("date_order"), saved.get("time_format"), saved.get("time_unit"))
        reader.kind, reader.zoned, reader.year = map(saved.get, _LEARNED)
        reader._numbers.decimal_mark = saved.get("decimal_mark")
        return reader

    def __call__(self, series: pl.Series) -> pl.Series:
        clock = self._read(series)
        if clock.null_count() < len(clock):
            _refuse_placeholders(series, clock)
            self._hold_to_earlier(series, clock)
        return clock.alias(series.name)

    def _read(self, series: pl.Series) -> pl.Series:
        if not (is_text(series) or series.dtype.is_numeric()):
            return _from_typed(series)
        if self.time_format == PLAIN_NUMBERS:
            return self._as_numbers(series)
        if self.time_format is not None:
            return _from_typed(through_distinct(series, partial(_strictly, form=self.time_format)))
        if self.time_unit is not None:
            return self._from_epoch(series, self._as_numbers(series), self.time_unit)
        if is_text(series):
            text = series.cast(pl.String)
            first = _first_value(text)
            if first.is_empty():
                return pl.Series(dtype=pl.Int64).clear(len(text))
            if first.str.contains(_DOTTED_DATE)[0] or not first.str.contains(_NUMBER)[0]:
                return self._from_dates(text, first)
        return self._from_numbers(series, self._as_numbers(series))

    def _from_dates(self, text: pl.Series, first: pl.Series) -> pl.Series:
        read = DateReader(self.date_order)
        clock = read(text, first)
        self.date_order = read.date_order
        return clock

    def _as_numbers(self, series: pl.Series) -> pl.Series:
        if not is_text(series):
            return series if series.dtype.is_integer() else to_numbers(series)
        # Integers stay exact: a Float64 would merge neighbouring nanoseconds since 1970.
        text = series.cast(pl.String)
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
        numbers = self._numbers(text)
        return whole if whole.null_count() == numbers.null_count() else numbers

    def _from_numbers(self, series: pl.Series, numbers: pl.Series) -> pl.Series:
        """The numbers, unless their digits spell dates, whose differences would be wrong."""
        first = numbers.drop_nulls().head(1).cast(pl.String)
        if first.is_empty():
            return numbers
        digits = first[0].removesuffix(".0")
        if self.kind != "number" and (form := _COMPACT_FORMATS.get(len(digits))):
            if self.date_order == "ymd" and len(digits) == 8:
                return through_distinct(numbers, partial(_strictly, form=form))
            if re.match("19|20", digits) and _digits_in_format(first, form)[0] is not None:
                dates = through_distinct(numbers, partial(_digits_in_format, form=form))
                if dates.null_count() == numbers.null_count():
                    return dates
        if self.kind is None or self.year is not None:
            self._refuse_week_numbers(series, numbers)
        return numbers

    def _refuse_week_numbers(self, series: pl.Series, numbers: pl.Series) -> None:
        """Numbers such as 202052 are a sound clock only within one year."""
        known, self.year = self.year, None
        low, high = numbers.min(), numbers.max()
        if not 190_000 < low <= high < 210_000:  # type: ignore[operator]
            return
        years, weeks = numbers // 100, numbers % 100
        if weeks.is_between(1, 53).all() and (weeks % 1 == 0).all():
            self.year = known or int(years.drop_nulls()[0])
            refuse_first(
                series,
                years != self.year,
                "looks like a year and a week or month, and as a number it would leap at New Year. "
                f"Set {FORMAT_OPTION} to %G%V for ISO weeks, %Y%m for months, or {PLAIN_NUMBERS}.",
            )

    def _from_epoch(self, series: pl.Series, numbers: pl.Series, unit: str) -> pl.Series:
        seconds = numbers.cast(pl.Float64) / TIME_UNITS[unit]
        problem = f"is not a time in {unit} since 1970. Check {_UNIT_OPTION}"
        within = seconds.is_between(*_NANOSECONDS if unit == "ns" else _CALENDAR)
        refuse_first(series, ~within, f"{problem}.")
        for other, steps in TIME_UNITS.items():
            if self.kind is None and steps < TIME_UNITS[unit]:
                likely = (numbers.cast(pl.Float64) / steps).is_between(*_OUR_TIME)
                if likely.all():
                    refuse_first(series, likely, f"{problem}: it fits {other}.")
        finest = "ns" if unit == "ns" else "us"
        wide = numbers.cast(pl.Int64) if numbers.dtype.is_integer() else numbers
        steps_since = (wide * (TIME_UNITS[finest] // TIME_UNITS[unit])).round()
        return steps_since.cast(pl.Int64).cast(pl.Datetime(finest, "UTC"))  # type: ignore[arg-type]

    def _hold_to_earlier(self, series: pl.Series, clock: pl.Series) -> None:
        dtype = clock.dtype
        kind = "number" if dtype.is_numeric() else "duration" if dtype == pl.Duration else "date"
        self.kind = self.kind or kind
        if kind != self.kind:
            problem = f"is a {kind}, but earlier rows hold a {self.kind}. Use one or the other."
            refuse_first(series, clock.is_not_null(), problem)
        if isinstance(dtype, pl.Datetime):
            zoned = dtype.time_zone is not None
            if self.zoned not in (None, zoned):
                problem = "has a time zone, though earlier rows have none. Write all rows one way."
                refuse_first(series, clock.is_not_null(), problem if zoned else NO_ZONE)
            self.zoned = zoned


def to_clock(
    series: pl.Series,
    *,
    date_order: str | None = None,
    time_format: str | None = None,
    time_unit: str | None = None,
) -> pl.Series:
    """A time column as numbers, `Date`, `Datetime` or `Duration`, with null where it is missing.

    Times with a zone are converted to UTC. To read a column in pieces, call one `ClockReader`
    on each.

    Parameters
    ----------
    date_order
        ``"dmy"``, ``"mdy"`` or ``"ymd"``. Needed only where every date can be read two ways.
    time_format
        The strftime format of text or whole numbers, such as ``"%G%V"`` for ISO weeks.
        ``"number"`` keeps numbers that look like dates as they are.
    time_unit
        ``"s"``, ``"ms"``, ``"us"`` or ``"ns"``: the numbers count these since 1970, in UTC.

    Examples
    --------
    >>> to_clock(pl.Series(["10/14/05 2:51 PM"]))[0]
    datetime.datetime(2005, 10, 14, 14, 51)
    >>> to_clock(pl.Series([202053]), time_format="%G%V")[0]
    datetime.date(2020, 12, 28)
    """
    return ClockReader(date_order, time_format, time_unit)(series)


def _refuse_placeholders(series: pl.Series, clock: pl.Series) -> None:
    """Databases write the year 9999 for "no date", and Python's dates end in it."""
    if clock.dtype not in (pl.Date, pl.Datetime):
        return
    ends = [clock.arg_min() or 0, clock.arg_max() or 0]
    for row, year in zip(ends, clock.gather(ends).dt.year(), strict=True):
        if year is None or not 1 <= year < 9999:
            shown = series.slice(row, 1).cast(pl.String)[0] if year is not None else "the time"
            raise RowError(
                row,
                f"{shown!r} in column {series.name!r} is outside the years 1 to 9998. "
                "If it stands for no date, leave it blank.",
            )


def _first_value(text: pl.Series) -> pl.Series:
    present = text.drop_nulls()
    sample = plain_text(present.head(100)).drop_nulls()
    if sample.is_empty():
        sample = plain_text(present.unique(maintain_order=True)).drop_nulls()
    return sample.head(1)


def _digits_in_format(text: pl.Series, form: str) -> pl.Series:
    # pandas writes whole numbers as 202053.0 once one of them is missing.
    return read_in_format(text if "." in form else text.str.strip_suffix(".0"), form)


def _strictly(text: pl.Series, form: str) -> pl.Series:
    clock = _digits_in_format(text, form)
    problem = f"is not a time in the format {form}. Correct it, or set {FORMAT_OPTION}."
    refuse_first(text, clock.is_null() & plain_text(text).is_not_null(), problem)
    return clock


def _from_typed(series: pl.Series) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime):
        return series.dt.convert_time_zone("UTC") if dtype.time_zone else series
    if dtype in (pl.Date, pl.Duration):
        return series
    if dtype == pl.Time:
        return series.cast(pl.Int64).cast(pl.Duration("ns"))
    if dtype == pl.Null:
        return to_numbers(series)
    raise DriftbandError(f"Column {series.name!r} holds {dtype}, not numbers, dates or times.")
