"""A result's rows under the names that pictures use."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Self

import polars as pl

from driftband.core.clock import Span
from driftband.core.meaning import BOUNDS, Band, Meaning
from driftband.errors import DriftbandError, listing
from driftband.report.labels import as_label, label, plural
from driftband.tables.frames import to_polars
from driftband.tables.keys import number_rows

_UTC = " (UTC)"
# No user's column can have such a name.
_RAW = "\0raw "


def as_number(name: str, dtype: Any) -> pl.Expr:
    """Times as numbers: dates in milliseconds since 1970, as browsers count; durations in s."""
    column = pl.col(name)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    return column.dt.epoch("us") / 1e3 if dtype.is_temporal() else column.cast(pl.Float64)


@dataclass(frozen=True)
class Layout:
    """How a result is drawn. A *series* is one action of one stream.

    Attributes
    ----------
    keys
        The columns that tell series apart. They include ``action`` where there are several.
    streams
        What streams are called, in the plural.
    """

    meaning: Meaning
    keys: tuple[str, ...]
    axis_title: str = ""
    has_dates: bool = False
    streams: str = "groups"

    @classmethod
    def of(cls, result: pl.DataFrame, meaning: Meaning) -> Self:
        """The layout of a result that has this meaning."""
        keys, time = meaning.keys, meaning.time
        if "action" in result.columns and not meaning.subject:
            is_binary = result["action"].unique().cast(pl.String).eq("1").all()
            keys += () if is_binary else ("action",)
        streams = plural(meaning.keys[0] if len(meaning.keys) == 1 else None, "groups")
        layout = cls(meaning, keys, streams=streams)
        if time is None:
            return replace(layout, axis_title=layout.events.capitalize())
        if meaning.band == "model":
            return replace(layout, axis_title="Answer number")
        dtype = result.schema[time]
        unit = _UTC if getattr(dtype, "time_zone", None) else ""
        unit = " (seconds)" if dtype == pl.Duration else unit
        has_dates = dtype in (pl.Date, pl.Datetime)
        return replace(layout, axis_title=label(time, 60) + unit, has_dates=has_dates)

    @property
    def band(self) -> Band:
        """What the bounds are on."""
        return self.meaning.band

    @property
    def clock(self) -> str:
        """The column that a series is drawn against: its time, or else its visits."""
        return self.meaning.time or self.meaning.visits

    @property
    def stream_keys(self) -> tuple[str, ...]:
        """The keys that a stream's actions share."""
        return tuple(key for key in self.keys if key != "action")

    @property
    def is_utc(self) -> bool:
        """Whether the times had a zone, and so are shown in UTC."""
        return self.axis_title.endswith(_UTC)

    @property
    def events(self) -> str:
        """What visits are called, in the plural: by the log's own word, where it has one."""
        meaning = self.meaning
        if meaning.count is not None:
            is_noun = meaning.count.lower().endswith("s")
            return plural(meaning.count if is_noun else None, "observations")
        if meaning.step is not None or meaning.has_lasting_alarms:
            return "chances"
        return "observations" if meaning.signal is None else "rows"

    def length(self, span: Span) -> float:
        """A duration in the units of `x`."""
        if not isinstance(span, timedelta):
            return span
        return span.total_seconds() * (1e3 if self.has_dates else 1)

    def counted(self, visits: float) -> str:
        """So many visits, in words."""
        return f"1 {self.events[:-1]}" if visits == 1 else f"{visits:,.0f} {self.events}"

    def series(self) -> pl.Expr:
        """A number for each series, the same in every piece of a result."""
        parts = [pl.col(key).cast(pl.String).fill_null("") for key in self.keys]
        text = pl.concat_str(parts or [pl.lit("")], separator="\x1f")
        # Ids that are whole numbers tend to lie close together, and so are looked up much faster.
        is_number = text.str.contains(r"^[1-9][0-9]{0,17}$|^0$")
        number = text.cast(pl.UInt64, strict=False)
        return pl.when(is_number).then(number).otherwise(text.hash()).alias("series")

    def rows(self, result: pl.DataFrame) -> pl.DataFrame:
        """`series`, `x`, `visits`, `alarm`, and whichever of `buckets.BLANK` the result has."""
        clock, meaning = self.clock, self.meaning
        own = set(result.columns) - {*self.keys, clock}
        sources = {
            "estimate": meaning.estimate,
            "low": "estimate_low",
            "high": "estimate_high",
            **dict(zip(("lower", "upper"), BOUNDS.get(self.band, ()), strict=False)),
            **{name: name for name in ("truth", "score", "alert", "sensitivity", "specificity")},
            **{name: _RAW + name for name in ("hits", "tries", "above", "below")},
        }
        columns = {
            name: pl.lit(limit, pl.Float64)
            for name, limit in zip(("above", "below"), meaning.limits, strict=True)
            if isinstance(limit, float | int)
        }
        columns |= {n: pl.col(c).cast(pl.Float64) for n, c in sources.items() if c in own}
        alarm = pl.repeat(False, pl.len())
        if "drift_exceeded" in own:
            alarm = pl.col("drift_exceeded").cast(pl.Boolean).fill_null(False)
        if meaning.has_lasting_alarms:
            alarm = (alarm & ~alarm.shift(fill_value=False)).over(self.keys, order_by=clock)
        series = self.series()
        if self.keys and result.height:
            numbers, keys = number_rows(result.select(self.keys))
            series = pl.lit(keys.select(series).to_series().gather(numbers))
        return result.select(
            series=series,
            x=as_number(clock, result.schema[clock]),
            visits=pl.col(meaning.visits).cast(pl.Float64),
            alarm=alarm,
            **columns,
        )

    def name(self, longest: int = 60) -> pl.Expr:
        """Each row's series in words. Each label is isolated, so that it reads its own way."""
        parts = []
        for key in self.keys:
            text = "\u2068" + as_label(pl.col(key), longest) + "\u2069"
            # A bare number says nothing without its column's name.
            is_number = pl.col(key).cast(pl.String).str.contains(r"^-?[\d.]+$")
            named = pl.lit(f"\u2068{label(key, 20)}\u2069 ") + text
            parts.append(pl.when(is_number).then(named).otherwise(text))
        return pl.concat_str(parts, separator=" · ").alias("name")

    def moment(self, x: float) -> str:
        """A place on the clock, in words."""
        if not self.has_dates:
            clock = f"\u2068{self.axis_title}\u2069" if self.meaning.time else self.events[:-1]
            return f"{clock} {x:,.15g}"
        time = datetime(1970, 1, 1) + timedelta(milliseconds=x)
        hour = f", {time:%H:%M}" if x % 86_400_000 else ""
        return f"{time.day} {time:%b %Y}{hour}{' UTC' if self.is_utc else ''}"


def with_raw_rates(history: pl.DataFrame, meaning: Meaning | None) -> pl.DataFrame:
    """A history with what each round itself showed, if its meaning has that."""
    if meaning is None or meaning.raw_rates is None or "estimate" not in history.columns:
        return history
    raw = meaning.raw_rates()
    # A table can be sorted or cut in place.
    if not raw["estimate"].equals(history["estimate"].fill_null(float("nan"))):
        return history
    # A round with no limit has one that no rate can pass.
    raw = raw.drop("estimate").with_columns(
        pl.when(pl.col(side) != none).then(side)
        for side, none in (("above", 1), ("below", 0))
        if side in raw
    )
    return history.hstack(raw.select(pl.all().name.prefix(_RAW)))


def with_truth(result: pl.DataFrame, layout: Layout, truth: Any) -> pl.DataFrame:
    """The result with a `truth` column, from a log such as `simulate` gives."""
    log = to_polars(truth)
    keys = [key for key in layout.keys if key != "action" or key in log.columns]
    names = {c: c.removeprefix("truth_") for c in log.columns if c.startswith("truth_")}
    if "truth" not in log.columns and not names:
        raise DriftbandError(
            "truth needs a column named truth, or truth_<action> for each action, as simulate "
            f"gives. Its columns are {listing(log.columns, 12)}."
        )
    clock = layout.clock
    if layout.meaning.time is None or (layout.band == "model" and clock not in log.columns):
        counted = pl.int_range(1, pl.len() + 1)
        log = log.with_columns((counted.over(keys) if keys else counted).alias(clock))
    if missing := [name for name in (*keys, clock) if name not in log.columns]:
        raise DriftbandError(f"truth lacks the result's columns {listing(missing)}.")
    if "truth" not in log.columns:
        log = log.unpivot(
            [*names], index=[*keys, clock], variable_name="action", value_name="truth"
        )
        log, keys = log.with_columns(pl.col("action").replace(names)), [*keys, "action"]

    def place(frame: pl.DataFrame) -> pl.Expr:
        at = as_number(clock, frame.schema[clock]).alias(clock)
        return pl.struct(*(pl.col(key).cast(pl.String) for key in keys), at).alias("\0place")

    known = log.select(place(log), "truth").unique("\0place", keep="last")
    placed = result.drop("truth", strict=False).with_columns(place(result))
    return placed.join(known, on="\0place", how="left", maintain_order="left").drop("\0place")
