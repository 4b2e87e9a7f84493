"""Options that several commands share, and how their text is read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from driftband.cli import console
from driftband.errors import DriftbandError

if TYPE_CHECKING:
    from driftband.core.channel import Channel
    from driftband.core.drift import Drift
    from driftband.tables.source import Source

_FORMATS = "CSV, xlsx, JSON Lines or Parquet, plain or gzipped; - is standard input."
_PAGE = "Also write a web page with the findings and pictures, to this .html file."

Files = Annotated[str, Parameter(allow_leading_hyphen=False, name="FILE", help=_FORMATS)]
Report = Annotated[Path | None, Parameter(help=_PAGE)]
Flag = Annotated[bool, Parameter(negative="", show_default=False)]
Repeated = Annotated[tuple[str, ...], Parameter(negative="", show_default=False)]


@Parameter(name="*", group=Group("Columns", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """Which column is which.

    Parameters
    ----------
    signal
        The column of observed signals.
    positives
        Instead of --signal: the column that says how many of each row's --count were positive.
    by
        A column that tells streams apart. May be repeated.
    time
        The column of numbers, dates or times. Without it, rows are in true order.
    count
        For totals: the column that says how many events each row stands for.
    out_of
        The signal is a percentage or a mark, out of this number or column.
    rate_of
        The label whose rate you want. It counts as 1, and every other label as 0.
    cumulative
        Whether the counts are running totals.
    repeats
        For totals that share a stream, a time and a signal: add them, or keep the last.
    blank_counts
        What a blank count beside others means: a limit such as '<5', 0, or skip.
    date_order
        For dates such as 01/02/2024, which could be read two ways.
    time_format
        The strftime format of the times, such as %G%V for ISO weeks.
    time_unit
        The times are numbers of these since 1970.
    """

    signal: str | None = None
    positives: str | None = None
    by: Repeated = ()
    time: str | None = None
    count: str | None = None
    out_of: str | None = None
    rate_of: str | None = None
    cumulative: bool | None = None
    repeats: Literal["sum", "last"] | None = None
    blank_counts: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_format: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None

    def keywords(self) -> dict[str, Any]:
        """These options as `track` takes them."""
        return asdict(self) | {"out_of": rate_from(self.out_of), "rate_of": _label(self.rate_of)}


@Parameter(name="*", group=Group("Audits", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    """For a judge's log in which some rows were audited. It needs no channel.

    Parameters
    ----------
    truth
        The column of true labels, blank where a row was not audited.
    audit_rate
        Each row's chance of an audit: a number or a column. Without it, the audited rows are
        taken for a random sample within each round and signal.
    """

    truth: str | None = None
    audit_rate: str | None = None

    def keywords(self) -> dict[str, Any]:
        """These options as `track` takes them."""
        return {"truth": self.truth, "audit_rate": rate_from(self.audit_rate)}


@Parameter(name="*", group=Group("Files", sort_key=5))
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How to read the files.

    Parameters
    ----------
    encoding
        The encoding of text, such as cp1252, where it would be guessed wrongly.
    sheet
        The sheet of a workbook: its name, or its number from 1.
    """

    encoding: str | None = None
    sheet: str | None = None

    def read(self, paths: Any, columns: Sequence[str] | None = None) -> Source:
        """One file or several as a table. The user is told of any guess that this took."""
        from driftband.tables.reading import read_table

        source = read_table(paths, columns=columns, **asdict(self))
        for line in source.notices:
            console.notice_once(line)
        return source


@Parameter(name="*", group=Group("Channel", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ChannelOptions:
    """How signals depend on actions.

    Parameters
    ----------
    guess
        The chance of a 1 when the truth is 0: a number, an interval (0.1..0.3) or a column.
    slip
        The chance of a 0 when the truth is 1, likewise.
    sensitivity
        Instead of --slip: the chance of a 1 when the truth is 1, as a number or an interval.
    specificity
        Instead of --guess: the chance of a 0 when the truth is 0, likewise.
    channel
        A table of guess and slip, of a matrix, or of labelled pairs; with key columns, one
        channel per key. With no channel, actions are seen directly.
    action
        With no channel: an action, repeated to list them all. By default, those in the file.
    """

    guess: str | None = None
    slip: str | None = None
    sensitivity: str | None = None
    specificity: str | None = None
    channel: str | None = None
    action: Repeated = ()

    def keywords(self, reading: FileOptions, by: tuple[str, ...] = ()) -> dict[str, Any]:
        """These options as `track` takes them."""
        from driftband.tracking.channels import channels_in

        channels = None
        if self.channel is not None:
            source = replace(reading, sheet=None).read(self.channel)
            with source.locating():
                channels = channels_in(source.frame, by)
        guess, slip = rate_from(self.guess), rate_from(self.slip)
        if not self.sensitivity is self.specificity is None:
            if None in (self.sensitivity, self.specificity) or not guess is slip is None:
                raise DriftbandError("Give --sensitivity with --specificity, and no guess or slip.")
            slip, guess = (_error_rate(n, getattr(self, n)) for n in ("sensitivity", "specificity"))
        actions = list(map(_label, self.action)) or None
        return {"guess": guess, "slip": slip, "channel": channels, "actions": actions}

    def build(self, reading: FileOptions) -> Channel | None:
        """The one channel, if any, for a command that has no log to take rates from."""
        from driftband.tracking.settings import settings_of

        settings = settings_of(signal="signal", **self.keywords(reading))
        if settings.columns.guess is not None:
            raise DriftbandError(
                f"--guess and --slip must be numbers, not {self.guess!r} and {self.slip!r}."
            )
        return settings.channels.channels[0] if settings.channels else None


@Parameter(name="*", group=Group("Drift", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class DriftOptions:
    """How fast probabilities can move.

    Parameters
    ----------
    drift
        The most that any probability moves per row or unit of time (1e-4), or per duration
        (0.02/1d).
    rise
        Instead of --drift, with two actions: the most that the second can gain; inf for no limit.
    fall
        The most that it can lose.
    lipschitz
        Instead of --drift: the paper's L, with --horizon.
    horizon
        The paper's T, in units of the time column.
    exponent
        The Hölder exponent: the limit over a span d is the rate times d to this power.
    """

    drift: str | None = None
    rise: str | None = None
    fall: str | None = None
    lipschitz: float | None = None
    horizon: float | None = None
    exponent: float = 1.0

    def build(self) -> Drift | None:
        """The declared drift, if any."""
        from driftband.core.drift import Drift, as_duration

        texts = {"drift": self.drift, "rise": self.rise, "fall": self.fall}
        given = {name: text.partition("/") for name, text in texts.items() if text is not None}
        if self.lipschitz is not None or self.horizon is not None:
            if given or self.lipschitz is None or self.horizon is None:
                raise DriftbandError("Give --lipschitz with --horizon, and no other drift.")
            return Drift.lipschitz(self.lipschitz, horizon=self.horizon, exponent=self.exponent)
        if not given:
            if self.exponent != 1:
                raise DriftbandError("--exponent belongs to a drift. Give --drift too.")
            return None
        rates, units = {}, set()
        for name, (rate, _, unit) in given.items():
            if (value := _number(rate)) is None or unit.strip().isdigit():
                raise DriftbandError(
                    f"--{name} takes a rate such as 1e-4 or 0.02/1d, not {texts[name]!r}."
                )
            rates["rate" if name == "drift" else name] = value
            if value not in (0, float("inf")):
                units.add(as_duration(unit) if unit else None)
        if len(units) > 1:
            raise DriftbandError("Give --rise and --fall per the same duration.")
        return Drift(**rates, per=next(iter(units), None), exponent=self.exponent)


def _number(text: str) -> float | None:
    try:
        return float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        return None


def rate_from(text: str | None) -> Any:
    """A number, an interval, or else the name of a column."""
    ends = [_number(end) for end in (text or "").split("..")]
    return text if None in ends else ends[0] if len(ends) == 1 else tuple(ends)


def _error_rate(name: str, text: str) -> Any:
    """1 less a chance of being right, or less each end of an interval."""
    ends = [_number(end) for end in text.split("..")]
    if not all(end is not None and 0 <= end <= 1 for end in ends):
        raise DriftbandError(
            f"--{name} takes a probability such as 0.9 or 90%, or an interval such as 0.85..0.95, "
            f"not {text!r}. For a rate on each row, use --guess and --slip."
        )
    rates = tuple(round(1 - end, 12) for end in reversed(ends))  # type: ignore[operator]
    return rates[0] if len(rates) == 1 else rates


def _label(text: str | None) -> Any:
    from driftband.tracking.signals import labels_in

    return next(iter(labels_in([text])), text)


def sums_from(texts: tuple[str, ...]) -> dict[str, list[Any]] | None:
    """``--sum aggressive=bet+raise``, or without the name, as `track` takes it."""
    from driftband.tracking.signals import labels_in

    split = (text.rpartition("=") for text in texts)
    return {name or group: labels_in(group.split("+")) for name, _, group in split} or None
