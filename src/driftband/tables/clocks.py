"""Read a time column: numbers, dates, datetimes or durations, as people spell them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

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

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
# Hours east of UTC. CST, IST and BST are left out: each names several zones.
_ZONES = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
    "edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8,
    "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13,
}  # fmt: skip

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
_NUMERIC_DATE = re.compile(r"(\d+)([-/.])\d+\2(\d+)( \d+:\d\d(:\d\d)?( [AP]M)?)?")
_SAMPLE_ROWS = 500
_NUMBER = r"^[(+-]?[0-9.,' ]+(?:e[+-]?[0-9]+)?[)%-]?$"
_DOTTED_DATE = r"^[0-9]{1,4}\. ?[0-9]{1,2}\. ?[0-9]{1,4}\.?$"
_SECONDS = r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?"
_DURATION = (
    rf"^(?<sign>-)?(?:(?<day>[0-9]{{1,6}}) days?,? )?"
    rf"(?<hour>[0-9]{{1,7}}):(?<minute>[0-5][0-9]){_SECONDS}$"
)
_TIME_OF_DAY = (
    rf"(?:t|\bat |[ ,_:]+)(?<hour>[0-9]{{1,2}}):(?<minute>[0-5][0-9]){_SECONDS}"
    rf" ?(?:(?<half>[ap])\.?m\b\.?)? ?(?<zone>{'|'.join(_ZONES)})?"
    r" ?(?:(?<sign>[+-])(?<east>[01]?[0-9]):?(?<east_minute>[0-5][0-9])?)?"
    r"(?: ?\(.*\)|\[.*\]| utc)?(?: |$)"
)
_FILLER = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|\bof\b|\bat\b"
_DATE = (
    r"^[ ,.]*(?<a>[0-9]{1,4}|[a-z]+)(?:st|nd|rd|th)?(?<mark>[-/., ]+)"
    r"(?<b>[0-9]{1,4}|[a-z]+)(?:st|nd|rd|th)?(?:[-/., ]+(?<c>[0-9]{4}|[0-9]{1,2}))?[ ,.]*$"
)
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
        attempts = (_in_format(text, form) for form in _iso_formats(sample[0].upper()))
        clock = next((clock for clock in attempts if clock is not None), None)
        if clock is None and len(present) > 2 * _SAMPLE_ROWS:
            clock = self._like_sample(text, present.gather_every(len(present) // _SAMPLE_ROWS))
        return through_distinct(text, self._read_dates) if clock is None else clock

    def _like_sample(self, text: pl.Series, sample: pl.Series) -> pl.Series | None:
        """Read a long column far quicker, by a fixed format that gives a sample's dates."""
        trial = ClockReader(self.date_order)
        try:
            expected = trial._read_dates(sample)
        except RowError:
            return None
        if trial.date_order is None or expected.null_count() == len(expected):
            return None
        form = _numeric_format(sample[expected.is_not_null().arg_true()[0]], trial.date_order)
        quick = _in_format(sample, form)
        clock = _in_format(text, form) if quick is not None and quick.equals(expected) else None
        if clock is not None:
            self.date_order = trial.date_order
        return clock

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
        day_text = spelled.str.replace(_TIME_OF_DAY, " ").str.replace_all(_FILLER, "")
        parts = day_text.str.extract_groups(_DATE).struct.unnest()
        dates = self._settle_order(text, parts, plain.is_not_null())
        if time["hour"].null_count() == len(time):
            return dates
        return _add_time_of_day(text, dates, time)

    def _settle_order(self, text: pl.Series, parts: pl.DataFrame, given: pl.Series) -> pl.Series:
        """The dates in the one order that fits them all."""
        readings = {order: _dates_in_order(parts, order) for order in DATE_ORDERS}
        unread = {order: given & dates.is_null() for order, dates in readings.items()}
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
        likely = _likely_orders(fitting, readings, parts)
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


def _iso_formats(example: str) -> Iterator[str]:
    """The formats of an ISO 8601 time. Polars reads fractions of a fixed width much faster."""
    if match := _ISO.fullmatch(example):
        joint, seconds, fraction, zone = match.groups()
        fixed = {4: [".%3f"], 7: [".%6f"]}.get(len(fraction or ""), [])
        for part in [*fixed, "%.f"] if fraction else [""]:
            time = f"{joint}%H:%M{':%S' if seconds else ''}{part}" if joint else ""
            yield "%Y-%m-%d" + time + ("" if not zone else "Z" if zone == "Z" else "%z")


def _numeric_format(example: str, order: str) -> str | None:
    if not (match := _NUMERIC_DATE.fullmatch(example)):
        return None
    first, mark, last, time, seconds, half = match.groups()
    year = "%Y" if 4 in (len(first), len(last)) else "%y"
    date = mark.join({"d": "%d", "m": "%m", "y": year}[part] for part in order)
    if not time:
        return date
    return f"{date} {'%I' if half else '%H'}:%M{':%S' if seconds else ''}{' %p' if half else ''}"


def _in_format(text: pl.Series, form: str | None) -> pl.Series | None:
    """The column, if this format reads all of it that is not missing."""
    if form is None:
        return None
    if "%M" in form:
        clock = text.str.to_datetime(form, time_unit="us", strict=False)
        clock = clock.dt.replace_time_zone("UTC") if form.endswith("Z") else clock
    else:
        clock = text.str.to_date(form, strict=False)
    if clock.null_count() > text.null_count():
        unread = plain_text(text.filter(clock.is_null()).unique())
        if unread.null_count() < len(unread):
            return None
    # %Y also accepts the 24 of 24-01-15.
    return clock if clock.gather(clock.arg_min() or 0).dt.year()[0] >= 1000 else None


def _integer(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _dates_in_order(parts: pl.DataFrame, order: str) -> pl.Series:
    """Dates from their parts a, b and c. A named month or a leading year overrules `order`."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    first = pl.lit("1")

    def date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        return pl.struct(year=year, month=month, day=day)

    by_order = {"dmy": date(c, b, a), "mdy": date(c, a, b), "ymd": date(a, b, c)}
    arranged = parts.select(
        pl.when(a.str.contains("^[0-9]{4}$"))
        .then(date(a, b, c.fill_null(first)))
        .when(c.is_null() & b.str.contains("^[0-9]{4}$"))
        .then(date(b, a, first))
        .when(a.is_in(list(_MONTHS)))
        .then(by_order["mdy"])
        .when(b.is_in(list(_MONTHS)) & ((c.str.len_bytes() == 4) | (order != "ymd")))
        .then(by_order["dmy"])
        .otherwise(by_order[order])
        .struct.unnest()
    )
    year = _integer("year")
    digits = pl.col("year").str.len_bytes()
    full_year = pl.when(digits == 4).then(year).when(digits == 2).then((year + 31) % 100 + 1969)
    month = pl.col("month").replace_strict(_MONTHS, default=_integer("month"))
    iso = pl.concat_str(full_year, month, _integer("day"), separator="-")
    return arranged.select(iso.str.to_date("%Y-%m-%d", strict=False)).to_series()


def _likely_orders(
    fitting: list[str], readings: dict[str, pl.Series], parts: pl.DataFrame
) -> list[str]:
    """Drop the orders that fit, but that nobody would have meant."""
    if len(fitting) == 1 or all(readings[order].equals(readings[fitting[0]]) for order in fitting):
        return fitting
    if fitting[0] == "dmy" and parts["mark"].str.starts_with(".").all():
        return ["dmy"]
    years = {order: readings[order].dt.year().n_unique() for order in fitting}
    named = parts["b"].is_in(list(_MONTHS)).all()
    # With a two-digit year first, 30/01/24 and 31/01/24 would lie a year apart.
    if "ymd" in fitting and (named or years["ymd"] > years[fitting[0]]):
        return fitting[:-1]
    return fitting


def _microseconds(hour: pl.Expr) -> pl.Expr:
    seconds = (hour * 60 + _integer("minute")) * 60 + _integer("second").fill_null(0)
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64)
    return seconds * 1_000_000 + fraction.fill_null(0)


def _sign() -> pl.Expr:
    return pl.when(pl.col("sign") == "-").then(-1).otherwise(1)


def _read_durations(text: pl.Series) -> pl.Series:
    plain = plain_text(text)
    parts = plain.str.extract_groups(_DURATION).struct.unnest()
    problem = "is not a duration like the rows above. Write it as hours:minutes:seconds."
    refuse_first(text, plain.is_not_null() & parts["hour"].is_null(), problem)
    length = _sign() * _microseconds(_integer("day").fill_null(0) * 24 + _integer("hour"))
    return parts.select(length.cast(pl.Duration("us"))).to_series()


def _add_time_of_day(text: pl.Series, dates: pl.Series, time: pl.DataFrame) -> pl.Series:
    hour, half = _integer("hour"), pl.col("half")
    east = _integer("east") * 60 + _integer("east_minute").fill_null(0)
    named_east = pl.col("zone").replace_strict(_ZONES, default=None, return_dtype=pl.Int64) * 60
    read = time.select(
        local=_microseconds(
            pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
        ),
        east=pl.coalesce(_sign() * east, named_east) * 60_000_000,
        impossible=hour > pl.when(half.is_null()).then(24).otherwise(12),
    )
    refuse_first(text, read["impossible"] | (read["local"] > 86_400_000_000), _NOT_A_TIME)
    zoned = read["east"].is_not_null()
    if zoned.any():
        problem = "has no time zone, though other rows have one. Give all rows a zone, or none."
        refuse_first(text, read["local"].is_not_null() & ~zoned, problem)
    shift = (read["local"].fill_null(0) - read["east"].fill_null(0)).cast(pl.Duration("us"))
    clock = dates.cast(pl.Datetime("us")) + shift
    return clock.dt.replace_time_zone("UTC") if zoned.any() else clock
