"""A result's rows under the names that pictures use."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

import polars as pl

from driftband.core.meaning import BOUNDS, Band, Meaning
from driftband.errors import DriftbandError, listing
from driftband.tables.frames import to_polars

# Control characters break SVG, and direction overrides would reorder the text around a label.
_CONTROLS = r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]"
_OVERRIDES = r"[\u202a-\u202e\u2066-\u2069]"
_LONGEST_LABEL = 300
_UTC = " (UTC)"


def as_label(column: pl.Expr, longest: int = _LONGEST_LABEL) -> pl.Expr:
    """Any values as text that is safe to draw. A long one loses its middle."""
    text = column.cast(pl.String).fill_null("")
    text = text.str.replace_all(_CONTROLS, " ").str.replace_all(_OVERRIDES, "")
    cut = text.str.head(longest * 2 // 3) + "…" + text.str.tail(longest // 3 - 1)
    return pl.when(text.str.len_chars() > longest).then(cut).otherwise(text)


def label(value: object, longest: int = _LONGEST_LABEL) -> str:
    """`as_label` for one value.

    >>> label("a very long name indeed", 12)
    'a very l…eed'
    """
    return pl.select(as_label(pl.lit(str(value)), longest)).item()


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
    """

    meaning: Meaning
    keys: tuple[str, ...]
    axis_title: str = "Visits"
    has_dates: bool = False

    @classmethod
    def of(cls, result: pl.DataFrame, meaning: Meaning) -> Self:
        """The layout of a result that has this meaning."""
        keys, time = meaning.keys, meaning.time
        if "action" in result.columns and not result["action"].cast(pl.String).eq("1").all():
            keys += ("action",)
        if time is None or meaning.band == "model":
            return cls(meaning, keys, "Visits" if time is None else "Answer number")
        dtype = result.schema[time]
        unit = _UTC if getattr(dtype, "time_zone", None) else ""
        unit = " (seconds)" if dtype == pl.Duration else unit
        return cls(meaning, keys, label(time, 60) + unit, dtype in (pl.Date, pl.Datetime))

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

    def series(self) -> pl.Expr:
        """A number for each series, the same in every piece of a result."""
        parts = [pl.col(key).cast(pl.String).fill_null("") for key in self.keys]
        return pl.concat_str(*parts, pl.lit(""), separator="\x1f").hash().alias("series")

    def rows(self, result: pl.DataFrame) -> pl.DataFrame:
        """`series`, `x`, `estimate`, `lower`, `upper`, `visits`, `alarm`, `truth` and `score`."""
        own = set(result.columns) - {*self.keys, self.clock}

        def optional(name: str | None) -> pl.Expr:
            return (pl.col(name) if name in own else pl.lit(None)).cast(pl.Float64).fill_nan(None)

        clock, (lower, upper) = self.clock, BOUNDS.get(self.band, (None, None))
        alarm = optional("drift_exceeded").fill_null(0) > 0
        if self.meaning.has_lasting_alarms:
            alarm = (alarm & ~alarm.shift(fill_value=False)).over(self.keys, order_by=clock)
        return result.select(
            self.series(),
            x=as_number(clock, result.schema[clock]),
            estimate=optional(self.meaning.estimate),
            lower=optional(lower),
            upper=optional(upper),
            visits=pl.col(self.meaning.visits).cast(pl.Float64),
            alarm=alarm,
            truth=optional("truth"),
            score=optional("score"),
        )

    def name(self, longest: int = 40) -> pl.Expr:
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
            clock = "visit" if self.meaning.time is None else f"\u2068{self.axis_title}\u2069"
            return f"{clock} {x:,.15g}"
        time = datetime(1970, 1, 1) + timedelta(milliseconds=x)
        hour = f", {time:%H:%M}" if x % 86_400_000 else ""
        return f"{time.day} {time:%b %Y}{hour}{' UTC' if self.is_utc else ''}"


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
