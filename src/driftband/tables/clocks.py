"""Read a time column: numbers, dates, datetimes or durations, as people spell them."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from driftband.errors import DriftbandError, RowError
from driftband.tables.values import (
    NumberReader,
    is_text,
    plain_text,
    refuse_first,
    through_distinct,
    to_numbers,
)

DATE_ORDERS = ("dmy", "mdy", "ymd")

# Hours east of UTC. CST, IST and BST are left out: each names several zones.
_ZONES = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
    "edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8,
    "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13,
}  # fmt: skip

_SAMPLE_ROWS = 500
# What programs write, which Polars reads as it stands.
_REGULAR = re.compile(
    r"(\d{1,4})([-/.])\d\d?\2(\d\d|\d{4})"
    r"(?:([T ])\d\d?:\d\d(:\d\d)?(?:\.(\d+))?( [AP]M)?(Z|[+-]\d\d:?\d\d)?)?"
)
_NUMBER = r"^[(+-]?[0-9.,' ]+(?:e[+-]?[0-9]+)?[)%-]?$"
_DOTTED_DATE = r"^[0-9]{1,4}\. ?[0-9]{1,2}\. ?[0-9]{1,4}\.?$"
_MINUTES = r":(?<minutes>[0-5][0-9])(?::(?<seconds>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?"
_DURATION = rf"^-?(?:(?<days>[0-9]{{1,6}}) days?,? )?(?<hours>[0-9]{{1,7}}){_MINUTES}$"
_TIME_OF_DAY = (
    rf"(?:t|[ ,_:]+)(?<hours>[0-9]{{1,2}}){_MINUTES}"
    rf" ?(?:(?<half>[ap])\.?m\b\.?)? ?(?<zone>{'|'.join(_ZONES)})?"
    r" ?(?:(?<sign>[+-])(?<east>[01]?[0-9]):?(?<east_minutes>[0-5][0-9])?)?"
    r"(?: ?\(.*\)|\[.*\]| utc)?(?: |$)"
)
_FILLER = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|\bof\b|\bat\b|([0-9])(?:st|nd|rd|th)|(sep)t\b"
_FIELDS = {
    "d": r"(?<day>\d\d?)",
    "m": r"(?<month>\w+)",
    "b": r"(?<month>[a-z]+)",
    "y": r"(?<year>\d\d|\d{4})",
    "Y": r"(?<year>\d{4})",
}
_NOT_A_TIME = "is not a time. Use a number, or a date such as 2024-01-31 or 2024-01-31 14:30+01:00."
_OPTION = "--date-order (date_order= in Python)"


@dataclass
class ClockReader:
    """Reads one time column, holding every piece of it to the same reading. See `to_clock`.

    Attributes
    ----------
    date_order
        The order of day, month and year: as given, or once a date has shown it.
    """

    date_order: str | None = None
    _kind: str | None = field(default=None, init=False)
    _numbers: NumberReader = field(default_factory=NumberReader, init=False)

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise DriftbandError(f"{_OPTION} must be dmy, mdy or ymd, not {self.date_order!r}.")

    def __call__(self, series: pl.Series) -> pl.Series:
        if self.date_order == "ymd" and series.dtype.is_integer():
            series = series.cast(pl.String)
        clock = self._from_text(series.cast(pl.String)) if is_text(series) else _from_typed(series)
        if clock.null_count() < len(clock):
            kind = _kind_of(clock.dtype)
            self._kind = self._kind or kind
            if kind != self._kind:
                problem = (
                    f"is a {kind}, but earlier rows hold a {self._kind}. Use one or the other."
                )
                refuse_first(series, clock.is_not_null(), problem)
        return clock.alias(series.name)

    def _from_text(self, text: pl.Series) -> pl.Series:
        present = text.drop_nulls()
        sample = plain_text(present.head(100)).drop_nulls()
        if sample.is_empty():
            sample = plain_text(present.unique(maintain_order=True)).drop_nulls()
        if sample.is_empty():
            return pl.Series(dtype=pl.Int64).clear(len(text))
        first = sample.head(1)
        compact = self.date_order == "ymd" and len(first[0]) == 8 and first[0].isdigit()
        if first.str.contains(_NUMBER)[0] and not (first.str.contains(_DOTTED_DATE)[0] or compact):
            return self._from_numbers(text)
        if first.str.contains(_DURATION)[0]:
            return through_distinct(text, _read_durations)
        regular = _REGULAR.fullmatch(first[0].upper())
        order = "ymd" if regular and len(regular[1]) == 4 else self.date_order
        if regular and not order and len(present) > 2 * _SAMPLE_ROWS:
            with suppress(RowError):  # A sample may show the order; the whole column names faults.
                self._read_dates(present.gather_every(len(present) // _SAMPLE_ROWS))
            order = self.date_order
        for form in _formats(regular, order) if regular and order else ():
            if (clock := _in_format(text, form)) is not None:
                return clock
        return through_distinct(text, self._read_dates)

    def _from_numbers(self, text: pl.Series) -> pl.Series:
        # Integers stay exact: a Float64 would merge neighbouring nanoseconds since 1970.
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
        numbers = self._numbers(text)
        return whole if whole.null_count() == numbers.null_count() else numbers

    def _read_dates(self, text: pl.Series) -> pl.Series:
        plain = plain_text(text)
        spelled = (
            plain.str.replace(r"^([0-9]{4})([0-9]{2})([0-9]{2})($|[t ])", "$1-$2-$3$4")
            .str.replace(r"([t ])([0-9]{2})([0-9]{2})([0-9]{2})($|[z+-])", "$1$2:$3:$4$5")
            .str.replace(r" ([0-9]{1,2}) ?([ap]m)\b", " $1:00 $2")
        )
        time = spelled.str.extract_groups(_TIME_OF_DAY).struct.unnest()
        days = spelled.str.replace(_TIME_OF_DAY, " ").str.replace_all(_FILLER, "$1$2")
        dates = self._settle_order(text, days.str.strip_chars(" ,."))
        if time["hours"].null_count() == len(time):
            return dates
        return _add_time_of_day(text, dates, time)

    def _settle_order(self, text: pl.Series, days: pl.Series) -> pl.Series:
        """The dates in the one order that fits them all."""
        words = days.str.replace_all("[-/., ]+", " ")
        readings = {
            order: through_distinct(words, partial(_dates_in_order, order=order))
            for order in DATE_ORDERS
        }
        unread = {order: days.is_not_null() & dates.is_null() for order, dates in readings.items()}
        refuse_first(text, unread["dmy"] & unread["mdy"] & unread["ymd"], _NOT_A_TIME)
        orders = [self.date_order] if self.date_order else list(DATE_ORDERS)
        fitting = [order for order in orders if not unread[order].any()]
        if not fitting:
            best = max(orders, key=lambda order: unread[order].arg_true()[0])
            problem = (
                f"is not a date in the order {best}. Write all dates one way, or set {_OPTION}."
            )
            refuse_first(text, unread[best], problem)
        dates = readings[fitting[0]]
        likely = _likely_orders(fitting, readings, days)
        for other in likely[1:]:
            refuse_first(
                text,
                readings[other] != dates,
                f"is ambiguous: its order may be {' or '.join(likely)}. Settle it with {_OPTION}.",
            )
        if len(likely) == 1:
            self.date_order = likely[0]
        return dates


def to_clock(series: pl.Series, *, date_order: str | None = None) -> pl.Series:
    """A time column as numbers, `Date`, `Datetime` or `Duration`, with null where it is missing.

    Times with a zone are converted to UTC. To read a column in pieces, call one `ClockReader`
    on each.

    Parameters
    ----------
    date_order
        ``"dmy"``, ``"mdy"`` or ``"ymd"``. Needed only where every date can be read two ways.

    Examples
    --------
    >>> to_clock(pl.Series(["10/14/05 2:51 PM"]))[0]
    datetime.datetime(2005, 10, 14, 14, 51)
    """
    return ClockReader(date_order)(series)


def _kind_of(dtype: pl.DataType) -> str:
    return "number" if dtype.is_numeric() else "duration" if dtype == pl.Duration else "date"


def _from_typed(series: pl.Series) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime):
        return series.dt.convert_time_zone("UTC") if dtype.time_zone else series
    if dtype.is_integer() or dtype in (pl.Date, pl.Duration):
        return series
    if dtype == pl.Time:
        return series.cast(pl.Int64).cast(pl.Duration("ns"))
    if dtype.is_numeric() or dtype == pl.Null:
        return to_numbers(series)
    raise DriftbandError(f"Column {series.name!r} holds {dtype}, not numbers, dates or times.")


def _formats(example: re.Match[str], order: str) -> list[str]:
    """The formats to try for a `_REGULAR` time. Fractions of a fixed width are read much faster."""
    first, mark, last, joint, seconds, fraction, half, zone = example.groups()
    date = mark.join(f"%{field}" for field in order)
    date = date.replace("y", "Y") if 4 in (len(first), len(last)) else date
    if not joint:
        return [date]
    time = f"{joint}{'%I' if half else '%H'}:%M{':%S' if seconds else ''}"
    end = (" %p" if half else "") + {None: "", "Z": "Z"}.get(zone, "%z")
    fixed = {0: [""], 3: [".%3f"], 6: [".%6f"]}.get(len(fraction or ""), [])
    return [date + time + digits + end for digits in (*fixed, "%.f")]


def _in_format(text: pl.Series, form: str) -> pl.Series | None:
    """The column, if this format reads all of it that is not missing."""
    if "%M" in form:
        clock = text.str.to_datetime(form, time_unit="us", strict=False)
        clock = clock.dt.replace_time_zone("UTC") if form.endswith("Z") else clock
    else:
        clock = text.str.to_date(form, strict=False)
    if clock.null_count() > text.null_count():
        unread = plain_text(text.filter(clock.is_null()).unique())
        if unread.null_count() < len(unread):
            return None
    # To Polars, %Y fits the 24 of 24-01-15, and %y makes 69 the year 2069.
    if "%y" in form:
        return clock if clock.gather(clock.arg_max() or 0).dt.year()[0] < 2069 else None
    return clock if clock.gather(clock.arg_min() or 0).dt.year()[0] >= 1000 else None


def _dates_in_order(words: pl.Series, order: str) -> pl.Series:
    """Dates such as ``14 oct 05``. A leading full year or a named month overrules `order`."""
    for fields in ("Ymd", "Ym", "mY", order, "dby", "bdy"):
        pattern = " ".join(_FIELDS[field] for field in fields)
        words = words.str.replace(f"^{pattern}$", "$year-$month-$day")
    iso = words.str.replace("-$", "-1").str.replace(r"^(69|[7-9]\d)-", "19$1-")
    iso = iso.str.replace(r"^\d\d-", "20$0")
    named = iso.str.to_date("%Y-%B-%d", strict=False)
    return iso.str.to_date("%Y-%m-%d", strict=False).fill_null(named)


def _likely_orders(
    fitting: list[str], readings: dict[str, pl.Series], days: pl.Series
) -> list[str]:
    """Drop the orders that fit, but that nobody would have meant."""
    if all(readings[order].equals(readings[fitting[0]]) for order in fitting):
        return fitting
    if fitting[0] == "dmy" and days.str.contains(r"^\w+\.").all():
        return ["dmy"]
    years = {order: readings[order].dt.year().n_unique() for order in fitting}
    named = days.str.contains(r"\d\W+[a-z]").all()
    # With a two-digit year first, 30/01/24 and 31/01/24 would lie a year apart.
    if "ymd" in fitting and (named or years["ymd"] > years[fitting[0]]):
        return fitting[:-1]
    return fitting


def _integer(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64).fill_null(0)


def _duration(hours: pl.Expr) -> pl.Expr:
    """`hours`, and the rest as `_MINUTES` captured it."""
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    minutes, seconds = _integer("minutes"), _integer("seconds")
    return pl.duration(hours=hours, minutes=minutes, seconds=seconds, microseconds=fraction)


def _read_durations(text: pl.Series) -> pl.Series:
    plain = plain_text(text)
    parts = plain.str.extract_groups(_DURATION).struct.unnest()
    problem = "is not a duration like the rows above. Write it as hours:minutes:seconds."
    refuse_first(text, plain.is_not_null() & parts["hours"].is_null(), problem)
    sign = 1 - 2 * plain.str.starts_with("-").cast(pl.Int64)
    return parts.select(_duration(_integer("days") * 24 + _integer("hours")) * sign).to_series()


def _add_time_of_day(text: pl.Series, dates: pl.Series, time: pl.DataFrame) -> pl.Series:
    hours, half = _integer("hours"), pl.col("half")
    sign = pl.col("sign").replace_strict({"+": 1, "-": -1}, default=None)
    named_east = pl.col("zone").replace_strict(_ZONES, default=None, return_dtype=pl.Int64) * 60
    east = pl.coalesce(sign * (_integer("east") * 60 + _integer("east_minutes")), named_east)
    local = _duration(pl.coalesce(hours % 12 + 12 * (half == "p"), hours))
    read = time.select(
        shift=local - pl.duration(minutes=east.fill_null(0)),
        zoned=east.is_not_null(),
        impossible=(local > pl.duration(days=1)) | (half.is_not_null() & (hours > 12)),
    )
    refuse_first(text, read["impossible"], _NOT_A_TIME)
    clock = dates.cast(pl.Datetime("us")) + read["shift"]
    if not read["zoned"].any():
        return clock
    problem = "has no time zone, though other rows have one. Give all rows a zone, or none."
    refuse_first(text, time["hours"].is_not_null() & ~read["zoned"], problem)
    return clock.dt.replace_time_zone("UTC")
