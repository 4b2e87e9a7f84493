"""The charts that plots and reports share. Each reads the data set named `points`.

Blue and solid means certified; orange means estimated. The colours are from Okabe and Ito's
palette, darkened for contrast, and every one has a dash or a shape of its own as well.
"""

import math
from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from driftband.learners.verdicts import VERDICTS
from driftband.report.layout import Band, Layout
from driftband.report.thinning import axis_top

Spec = dict[str, Any]
Layers = alt.LayerChart | alt.FacetChart
#: A colour and a dash for each line.
Styles = Mapping[str, tuple[str, list[int]]]

CERTIFIED, ESTIMATED, ALARM, INK, GREEN = "#0072B2", "#C25400", "#9C2A70", "#1B2530", "#007A5A"
ALERT, RAW = "#B3261E", "#4A5561"
BAND_NAMES: dict[Band, str] = {
    "now": "Certified band",
    "recent": "Certified band on the recent average",
    "model": "Likely range (estimated)",
}
_MARKS = [("✓", GREEN), ("×", "#F0B24A"), ("!", "#B3261E"), ("↓", "#43104A"), ("?", "#E9ECEF")]
VERDICT_MARKS = dict(zip(VERDICTS, _MARKS, strict=True))
WINDOW_STYLES: Styles = {
    "The paper's bound": (CERTIFIED, [1, 0]),
    "Its part from noise": ("#56B4E9", [8, 3]),
    "Its part from drift": ("#009E73", [4, 2]),
    "Answering without looking": ("#888888", [8, 3, 2, 3]),
    "No method does better": ("#000000", [2, 2]),
}
_POINTS = alt.NamedData("points")
_ALARM_MARK: Spec = {"color": ALARM, "shape": "triangle-down", "filled": True, "size": 90}
_LINE = "M-1.4,-.14H1.4V.14H-1.4Z"
_CROSS = "M-1,-.7L-.7,-1L0,-.3L.7,-1L1,-.7L.3,0L1,.7L.7,1L0,.3L-.7,1L-1,.7L-.3,0Z"
_DASHED = "M-1.4,-.14h1.1v.28h-1.1ZM.3,-.14h1.1v.28h-1.1Z"
_STRIP = "M-1.4,-.4H1.4V.4H-1.4Z"
_DOTTED = "M-1.4,-.14h.6v.28h-.6ZM-.3,-.14h.6v.28h-.6ZM.8,-.14h.6v.28h-.6Z"


def styled(chart: alt.TopLevelMixin) -> Spec:
    """A finished chart as Vega-Lite."""
    return (
        chart.configure(font="Liberation Sans, Arial, sans-serif", background="white")
        .configure_mark(aria=False)
        .configure_view(stroke=None)
        .configure_legend(orient="bottom", labelFontSize=12, labelLimit=0, title=None)
        .configure_axis(
            gridColor="#E9ECEF",
            domainColor="#9AA4AE",
            tickColor="#9AA4AE",
            labelColor="#4A5561",
            labelFontSize=11,
            titleColor="#4A5561",
            titleFontWeight="normal",
            titleFontSize=12,
        )
        .configure_title(anchor="start", fontSize=14, subtitleColor="#4A5561", offset=10)
        .to_dict(validate=False)
    )


def coded(field: str, styles: Mapping[str, Any], sign: Any, **legend: Any) -> list[Any]:
    """Tell the values of `field` apart by colour and by a `sign`, such as shape, in one legend."""
    colours, signs = zip(*styles.values(), strict=True)
    return [
        channel(f"{field}:N", legend=alt.Legend(**legend)).scale(domain=list(styles), range=values)
        for channel, values in ((alt.Color, colours), (sign, signs))
    ]


def _key(band: Band, points: pl.DataFrame, marks: Mapping[str, tuple[str, str]]) -> alt.Chart:
    """A layer that draws nothing but the legend for `points`. `marks` add to it, or restyle it."""
    drawn = drawn_in(points)
    entries = {"Estimate": (ESTIMATED, _LINE)}
    if "low" in drawn:
        entries[BAND_NAMES["model"]] = ("#EDC29F", "square")
    if band != "none":
        entries[BAND_NAMES[band]] = ("#F5DFCC" if band == "model" else "#9CC8E1", "square")
    if band == "model":
        entries |= {"Right": (GREEN, "circle"), "Wrong": (INK, _CROSS)}
    optional = {
        "Raw rate": ({"raw"}, RAW, "circle"),
        "Truth": ({"truth"}, INK, _DOTTED),
        "Limit": ({"above", "below"}, ALERT, _DASHED),
        "Alert": ({"until"}, ALERT, _STRIP),
        "Alarm": ({"alarms"}, ALARM, _ALARM_MARK["shape"]),
    }
    absent = {name for name, (fields, *_) in optional.items() if not fields & drawn}
    entries |= {name: (colour, shape) for name, (_, colour, shape) in optional.items()}
    entries = {name: sign for name, sign in {**entries, **marks}.items() if name not in absent}
    look = {"symbolOpacity": 1, "symbolSize": 160, "symbolStrokeWidth": 0}
    signs = coded("key", entries, alt.Shape, columns=4 if len(entries) > 5 else 0, **look)
    return alt.Chart().transform_filter("false").mark_point(filled=True).encode(*signs)


def drawn_in(points: pl.DataFrame) -> set[str]:
    """The columns of `points` that have anything to draw."""
    filled = {column.name for column in points if column.null_count() < len(column)}
    return filled if points["alarms"].sum() else filled - {"alarms"}


def _percent(field: str, rounding: str = "round") -> str:
    """In Vega: a share as a percentage, with more decimals if it is small."""
    nudge = {"round": "", "floor": " + 1e-6", "ceil": " - 1e-6"}[rounding]
    scale = f"(datum.{field} < 0.001 ? 1e6 : datum.{field} < 0.1 ? 1e4 : 1e3)"
    return f"format({rounding}(datum.{field} * {scale}{nudge}) / {scale}, '.4~%')"


def history_chart(
    layout: Layout,
    *,
    is_whole: bool = False,
    threshold: float | None = None,
    points: pl.DataFrame | None = None,
) -> Layers:
    """The estimate and its band over time, from `Thinner.points`.

    Parameters
    ----------
    is_whole
        Whether the clock has only whole numbers.
    points
        Those to be drawn, if they are known yet. The chart then has a legend, and an axis to fit.
    """
    x, moment = _clock(layout, is_whole)
    is_model = layout.band == "model"
    axis = alt.Axis(format="~%", tickCount=5, title="Mastery" if is_model else "Rate")
    top = 1.0
    if points is not None and not is_model:
        top = max(points.group_by("owner").agg(axis_top())["top"])
    # The padding keeps answers, and an estimate of 0, clear of the axis.
    scale = alt.Scale(domain=[0, top], nice=False, padding=5)

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", axis=axis, scale=scale)

    base = alt.Chart().encode(x=x)
    rounds = base.transform_filter("isValid(datum.run)")
    runs = rounds.encode(detail="run:N")
    sized = rounds.transform_joinaggregate(size="count()", groupby=["run"])
    lone = sized.transform_filter("datum.size == 1")

    def line(field: str, colour: str, width: float, **style: Any) -> alt.Chart:
        return runs.mark_line(color=colour, strokeWidth=width, clip=True, **style).encode(y(field))

    def between(low: str, high: str, colour: str, opacity: float) -> list[alt.Chart]:
        fill: Spec = {"color": colour, "clip": True, "opacity": opacity}
        marks = runs.mark_area(**fill), lone.mark_rule(strokeWidth=8, **fill)
        return [mark.encode(y=y(low), y2=f"{high}:Q") for mark in marks]

    def telling(chart: alt.Chart, tips: Mapping[str, str]) -> alt.Chart:
        told = {"When": moment, **tips}
        chart = chart.transform_calculate(**{f"tip{i}": tip for i, tip in enumerate(told.values())})
        return chart.encode(tooltip=[alt.Tooltip(f"tip{i}:N", title=t) for i, t in enumerate(told)])

    layers, tips = [], {"Estimate": f"isValid(datum.estimate) ? {_percent('estimate')} : '–'"}
    if not is_model:
        likely = f"{_percent('low')} + ' to ' + {_percent('high')}"
        tips[BAND_NAMES["model"]] = f"isValid(datum.low) ? {likely} : '–'"
    if layout.band != "none":
        colour = ESTIMATED if is_model else CERTIFIED
        edge: Spec = {"strokeDash": [3, 3]} if is_model else {}
        layers += between("lower", "upper", colour, 0.12 if is_model else 0.2)
        layers += [line(end, colour, 0.8, opacity=0.7, **edge) for end in ("lower", "upper")]
        ends = _percent("lower", "floor"), _percent("upper", "ceil")
        tips[BAND_NAMES[layout.band]] = " + ' to ' + ".join(ends)
    if threshold is not None:
        bar = alt.Chart().transform_aggregate(n="count()").transform_calculate(bar=repr(threshold))
        layers.append(bar.mark_rule(color=GREEN, strokeDash=[6, 4]).encode(y=y("bar")))
    dots = base.transform_filter("isValid(datum.raw)").encode(y=y("raw"))
    limit = rounds.mark_line(color=ALERT, strokeWidth=1.5, strokeDash=[7, 4], clip=True)
    if not is_model:
        layers += [
            *between("low", "high", "#F08A34", 0.4),
            dots.mark_circle(color=RAW, size=11, opacity=0.55, clip=True),
            *(limit.encode(y=y(side)) for side in ("above", "below")),
        ]
    alarms = base.transform_filter("datum.alarms > 0")
    alarms = telling(alarms, {"Alarms": "datum.alarms"})
    layers += [
        line("estimate", ESTIMATED, 1.6, strokeJoin="round"),
        lone.mark_circle(color=ESTIMATED, size=45, opacity=1, clip=True).encode(y=y("estimate")),
        line("truth", INK, 1.5, strokeDash=[3, 2]),
        telling(rounds, tips).mark_rule(strokeWidth=8, opacity=0),
    ]
    if not is_model:
        raw = f"{_percent('raw')} + ' of ' + format(datum.tries, ',') + ' {layout.events}'"
        alerts = base.transform_filter("isValid(datum.until)")
        alerts = telling(alerts, {"In alert until": moment.replace("datum.x", "datum.until")})
        layers += [
            telling(dots, {"Raw rate": raw}).mark_circle(size=30, opacity=0, clip=True),
            alerts.mark_rule(color=ALERT, strokeWidth=5, strokeCap="square").encode(
                x2="until", y=alt.value(-4)
            ),
        ]
    layers += [
        alarms.mark_rule(color=ALARM, strokeWidth=1, opacity=0.6),
        alarms.mark_point(opacity=1, **_ALARM_MARK).encode(y=alt.value(6)),
    ]
    if is_model:
        answers = base.mark_point(filled=True, opacity=1, size=80).encode(y=y("score"))
        for test, ink, shape in ((">= 0.5", GREEN, "circle"), ("< 0.5", INK, _CROSS)):
            marked = answers.encode(color=alt.value(ink), shape=alt.value(shape))
            layers.append(marked.transform_filter(f"datum.score {test}"))
    if points is not None:
        bars = {} if threshold is None else {"The bar for mastery": (GREEN, _DOTTED)}
        layers.append(_key(layout.band, points, bars))
    return alt.layer(*layers, data=_POINTS)


def judge_chart(layout: Layout, *, is_whole: bool) -> Layers:
    """How often a judge misses a true case, and how often it flags a false one, over time."""
    x, _ = _clock(layout, is_whole)
    axis = alt.Axis(format="~%", tickCount=3, title="Judge's errors")
    rounds = alt.Chart().transform_filter("isValid(datum.run)").encode(x=x, detail="run:N")
    lines = (
        rounds.transform_calculate(error=f"isValid(datum.{field}) ? 1 - datum.{field} : null")
        .mark_line(color=colour, strokeDash=dash, strokeWidth=1.6)
        .encode(y=alt.Y("error:Q", axis=axis))
        for field, colour, dash in (("sensitivity", INK, [1, 0]), ("specificity", GREEN, [6, 4]))
    )
    return alt.layer(*lines, data=_POINTS)


def _clock(layout: Layout, is_whole: bool) -> tuple[alt.X, str]:
    """The axis, and a point's time in words, in Vega."""
    ticks: Spec = {"grid": False, "title": layout.axis_title, "labelSeparation": 8}
    ticks |= {"labelOverlap": True, "labelFlush": True, "tickCount": 6}
    if layout.has_dates:
        forms = {"hours": "%H:%M", "minutes": "%H:%M", "date": "%-d %b", "week": "%-d %b"}
        ticks["title"] = layout.axis_title if layout.is_utc else None
        forms |= dict.fromkeys(("month", "quarter", "year"), "%b %Y")
        axis = alt.Axis(format=forms, **ticks)
        when = "utcFormat(datum.x, +datum.x % 864e5 ? '%-d %b %Y, %H:%M' : '%-d %b %Y')"
        return alt.X("x:T", axis=axis).scale(type="utc", padding=6), when
    if is_whole:
        ticks |= {"tickMinStep": 1, "labelExpr": "datum.value % 1 ? '' : format(datum.value, ',')"}
    x = alt.X("x:Q", axis=alt.Axis(**ticks)).scale(zero=False, nice=False, padding=6)
    return x, "format(datum.x, ',')"


def latest_chart(band: Band, points: pl.DataFrame) -> Layers:
    """Bars and a dot for each series, by its `name`."""
    highest = points.select(pl.max_horizontal("upper", "high", "truth", "above").max()).item() or 1
    scale = alt.Scale(domain=[0, 1 if highest > 0.25 else 1.2 * highest], nice=False)
    axis = alt.Axis(format="~%", title="Rate", tickCount=5)
    base = alt.Chart().encode(y=_named_axis(alt.Y, "name"))

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", scale=scale, axis=axis)

    alarms = base.transform_filter("datum.alarms > 0")
    alerts = base.transform_filter("isValid(datum.until)").encode(x=alt.value(492))
    return alt.layer(
        base.mark_bar(color=CERTIFIED, opacity=0.39, height=12).encode(x=x("lower"), x2="upper:Q"),
        base.mark_bar(color="#F08A34", opacity=0.7, height=6).encode(x=x("low"), x2="high:Q"),
        *(
            base.mark_tick(color=ALERT, size=16, thickness=2).encode(x=x(side))
            for side in ("above", "below")
        ),
        alerts.mark_point(color=ALERT, shape=_STRIP, filled=True, size=160, opacity=1),
        base.mark_circle(color=ESTIMATED, size=70, opacity=1).encode(x=x("estimate")),
        base.mark_point(color=INK, shape="diamond", filled=True, opacity=1).encode(x=x("truth")),
        alarms.mark_point(opacity=1, **_ALARM_MARK).encode(x=alt.value(472)),
        _key(band, points, {"Estimate": (ESTIMATED, "circle"), "Truth": (INK, "diamond")}),
        data=_POINTS,
    ).properties(width=460, height=alt.Step(22))


def grid_chart() -> Layers:
    """Students by skills, with a colour and a sign for each `verdict`."""
    colours = [colour for _, colour in VERDICT_MARKS.values()]
    base = alt.Chart().encode(
        x=_named_axis(alt.X, "skill", orient="top", labelAngle=-45),
        y=_named_axis(alt.Y, "student"),
    )
    is_dark = "indexof(['mastered', 'stuck', 'declining'], datum.verdict) >= 0"
    return alt.layer(
        base.mark_rect(stroke="white").encode(
            color=alt.Color("verdict:N").scale(domain=VERDICTS, range=colours)
        ),
        base.mark_text(color=alt.expr(f"{is_dark} ? 'white' : '{INK}'")).encode(text="sign:N"),
        data=_POINTS,
    ).properties(width=alt.Step(20), height=alt.Step(20))


def _named_axis(channel: Any, field: str, **axis: Any) -> Any:
    return channel(f"{field}:N", sort=None, title=None).axis(
        labelLimit=260, ticks=False, domain=False, labelPadding=6, **axis
    )


def of_rows(rows: list[dict[str, Any]]) -> alt.Chart:
    """A chart that carries its own few rows."""
    return alt.Chart(alt.Data(values=rows))


def log_lines(x: alt.X, title: str, styles: Styles, errors: Mapping[Any, Any]) -> alt.Chart:
    """Lines on a logarithmic axis. At each place along `x`, `errors` has one for each `line`."""
    points = [
        {"x": place, "error": error, "line": line}
        for place, values in errors.items()
        for line, error in zip(styles, values, strict=True)
        if 0 < error < math.inf
    ]
    ticks = alt.Axis(values=log_ticks(1e-6, 1e3), format="~g")
    y = alt.Y("error:Q", title=title, axis=ticks).scale(type="log", nice=False, padding=10)
    dashes = coded("line", styles, alt.StrokeDash, symbolSize=700, symbolType="stroke")
    return of_rows(points).mark_line(strokeWidth=2).encode(*dashes, x=x, y=y)


def log_ticks(low: float, high: float) -> list[float]:
    """1, 3, 10 and so on, within a range.

    >>> log_ticks(2, 100)
    [3.0, 10.0, 30.0, 100.0]
    """
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return [tick for p in powers for d in (1, 3) if low <= (tick := float(f"{d}e{p}")) <= high]
