"""Read dates, datetimes and durations from text: as people spell them, or in a given format."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import polars as pl

from driftband.errors import DriftbandError, RowError
from driftband.tables.source import first_line
from driftband.tables.values import plain_text, refuse_first, through_distinct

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
_ISO_WEEK = r"^([0-9]{4})[-/ ]?w([0-9]{1,2}?)(?:-([1-7]))?$|^([0-9]{4})w([0-9]{2})([1-7])$"
_TIME_FIELDS = set("HIklMSTRXrcs+")
_DATE_FIELDS = set("YyGgmbBhdejUWVDFxvcs+")
ORDER_OPTION = "--date-order (date_order= in Python)"
FORMAT_OPTION = "--time-format (time_format= in Python)"
NO_ZONE = "has no time zone, though other rows have one. Give all rows a zone, or none."
_NOT_A_TIME = (
    "is not a time. Use a number, or a date such as 2024-01-31 or 2024-01-31 14:30+01:00, "
    f"or describe its spelling with {FORMAT_OPTION}."
)


@dataclass
class DateReader:
    """Reads text whose format is not given. `date_order` is set once a date has shown it."""

    date_order: str | None = None

    def __call__(self, text: pl.Series, first: pl.Series) -> pl.Series:
        """`first` holds the first value that is not missing, as `plain_text`."""
        if first.str.contains(_DURATION)[0]:
            return through_distinct(text, _read_durations)
        present = text.drop_nulls()
        regular = _REGULAR.fullmatch(first[0].upper())
        order = "ymd" if regular and len(regular[1]) == 4 else self.date_order
        if regular and not order and len(present) > 2 * _SAMPLE_ROWS:
            with suppress(RowError):  # A sample may show the order; the whole column names faults.
                self._read_dates(present.gather_every(len(present) // _SAMPLE_ROWS))
            order = self.date_order
        for form in _formats(regular, order) if regular and order else ():
            if (clock := _all_in_format(text, form)) is not None:
                return clock
        return through_distinct(text, self._read_dates)

    def _read_dates(self, text: pl.Series) -> pl.Series:
        plain = _weeks_as_dates(plain_text(text))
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
            remedy = f"Write all dates one way, or set {ORDER_OPTION}."
            refuse_first(text, unread[best], f"is not a date in the order {best}. {remedy}")
        dates = readings[fitting[0]]
        likely = _likely_orders(fitting, readings, days)
        for other in likely[1:]:
            refuse_first(
                text,
                readings[other] != dates,
                f"is ambiguous: its order may be {' or '.join(likely)}. "
                f"Settle it with {ORDER_OPTION}.",
            )
        if len(likely) == 1:
            self.date_order = likely[0]
        return dates


def read_in_format(text: pl.Series, form: str) -> pl.Series:
    """Text in a strftime format, with null where it does not fit. A week is its first day."""
    form = form.replace(".%f", "%.f")  # as Python writes a fraction of a second
    fields = set(re.findall(r"%[-_:#.0-9]*(.)", form))
    if "Z" in fields or "%f" in form:  # Polars would ignore the zone, and count nanoseconds.
        raise DriftbandError(
            f"The time format {form!r} cannot be used. In place of %Z, write %z for an offset or "
            "leave the format out; in place of %f, write %.f, %3f or %6f."
        )
    # Polars wants a day of the week, and minutes after an hour.
    whole, text = form, text.str.strip_chars()
    if "V" in fields:
        whole = whole.replace("%Y", "%G").replace("%y", "%g")
    if fields & set("UVW") and not fields & set("uwaAdej"):
        whole, text = f"{whole}|%u", text + ("|7" if "U" in fields else "|1")
    if fields & set("HIkl") and "M" not in fields:
        whole, text = f"{whole}|%M", text + "|00"
    try:
        if not fields & _TIME_FIELDS:
            clock = text.str.to_date(whole, strict=False)
        elif not fields & _DATE_FIELDS:
            return text.str.to_time(whole, strict=False)
        else:
            clock = text.str.to_datetime(whole, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        reason = first_line(error)
        raise DriftbandError(f"The time format {form!r} cannot be used. {reason}") from None
    if clock.dtype == pl.Datetime and (form.endswith(("Z", "UTC", "GMT")) or "s" in fields):
        clock = clock.dt.replace_time_zone("UTC")
    return clock.set(clock.dt.year() < 1000, None)  # To Polars, %Y fits the 24 of 24-01-15.


def _weeks_as_dates(plain: pl.Series) -> pl.Series:
    """ISO weeks such as ``2020-w53`` spelled as their Monday, or as the day that they name."""
    if not plain.str.contains(_ISO_WEEK).any():
        return plain
    spelled = plain.str.replace(_ISO_WEEK, "$1$4 $2$5 $3$6").str.replace(" $", " 1")
    return read_in_format(spelled, "%G %V %u").cast(pl.String).fill_null(plain).alias(plain.name)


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


def _all_in_format(text: pl.Series, form: str) -> pl.Series | None:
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
    refuse_first(text, time["hours"].is_not_null() & ~read["zoned"], NO_ZONE)
    return clock.dt.replace_time_zone("UTC")
