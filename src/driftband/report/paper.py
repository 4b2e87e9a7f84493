"""Charts of the paper's results."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import altair as alt

from driftband.tables.atomic import atomic
from driftband.theory import Sweep, WorkedExample, radius_curve, risk_floor

Chart = TypeVar("Chart", alt.HConcatChart, alt.VConcatChart)
# Each line has a colour from Okabe and Ito's palette and a dash of its own, for print.
Styles = Mapping[str, tuple[str, list[int]]]
_SWEEP_SERIES = {
    "upper": "Theorem 1's radius",
    "simulated": "Simulated, paper's window",
    "best_simulated": "Simulated, best window",
    "lower": "Floor for any estimator",
}
_SWEEP_STYLES: Styles = dict(
    zip(
        _SWEEP_SERIES.values(),
        [("#D55E00", [8, 3]), ("#0072B2", [1, 0]), ("#56B4E9", [4, 2]), ("#000000", [2, 2])],
        strict=True,
    )
)
_WINDOW_STYLES: Styles = {
    "Theorem 1's radius": ("#D55E00", [1, 0]),
    "Its noise term": ("#0072B2", [8, 3]),
    "Its bias term": ("#009E73", [4, 2]),
    "Answering 1/2 without looking": ("#888888", [8, 3, 2, 3]),
    "Floor for any estimator": ("#000000", [2, 2]),
}
_PARAMETERS = {"T": "Horizon T", "δ": "Visit rate δ", "L": "Drift L", "κ°": "Noise gain κ°"}


def exponents_chart(sweeps: Sequence[Sweep]) -> alt.VConcatChart:
    """Simulated error between its two bounds: a row for each α, a panel for each parameter."""
    rows = [
        alt.hconcat(
            *(_sweep_panel(sweep) for sweep in sweeps if sweep.exponent == exponent),
            title=f"{'Lipschitz' if exponent == 1 else 'Hölder'} drift, α = {exponent:g}",
        ).resolve_scale(y="shared")
        for exponent in dict.fromkeys(sweep.exponent for sweep in sweeps)
    ]
    return _styled(alt.vconcat(*rows, spacing=30))


def examples_chart(examples: Sequence[WorkedExample]) -> alt.HConcatChart:
    """Section 7.1: Theorem 1's radius against the window, for each skill."""
    return _styled(alt.hconcat(*map(_example_panel, examples)).resolve_scale(y="shared"))


def save_chart(chart: alt.TopLevelMixin, path: Path) -> None:
    """Write a chart as PNG, SVG or PDF, by the path's extension, without the network."""
    with atomic(path) as temporary:
        form = path.suffix[1:]
        chart.save(temporary, format=form, scale_factor=2 if form == "png" else 1)  # type: ignore[arg-type]


def _sweep_panel(sweep: Sweep) -> alt.LayerChart:
    points = [
        {"x": value, "error": error, "line": label}
        for series, label in _SWEEP_SERIES.items()
        for value, error in zip(sweep.values, getattr(sweep, series), strict=True)
    ]
    ticks = alt.Axis(values=sweep.values, format="~s" if sweep.parameter == "T" else "~g")
    x = alt.X("x:Q", title=_PARAMETERS[sweep.parameter], axis=ticks).scale(type="log", nice=False)
    lines = _lines(points, x, "ℓ₂ error at the last round", _SWEEP_STYLES)
    dots = [
        alt.Chart(alt.Data(values=[point for point in points if point["line"] == label]))
        .mark_circle(color=colour, opacity=1)
        .encode(x=x, y=lines.encoding.y)
        for label, (colour, _) in _SWEEP_STYLES.items()
        if label.startswith("Simulated")
    ]
    slopes = f"Slope {sweep.fitted():.3f}; the paper's is {sweep.predicted:.3f}".replace("-", "−")
    title = alt.Title(slopes, fontSize=11, fontWeight="normal", anchor="middle")
    return alt.LayerChart(layer=[lines, *dots], width=200, height=230, title=title)


def _example_panel(example: WorkedExample) -> alt.LayerChart:
    channel, assumptions, choice = example.channel, example.assumptions, example.choice
    curve, floor = radius_curve(channel, assumptions), risk_floor(channel, assumptions).l2
    points = [
        {"x": radius.window, "error": error, "line": label}
        for radius in curve
        for label, error in zip(
            _WINDOW_STYLES,
            (radius.total, radius.noise, radius.bias, math.sqrt(0.5), floor),
            strict=True,
        )
    ]
    span = [curve[0].window, curve[-1].window]
    x = alt.X("x:Q", title="Window, in rounds", axis=alt.Axis(values=[30, 100, 300, 1000]))
    x = x.scale(type="log", domain=span, nice=False)
    too_short = alt.Data(values=[{"x": span[0], "end": min(choice.min_window, span[1])}])
    shade = alt.Chart(too_short).mark_rect(color="#000", opacity=0.06).encode(x=x, x2="end:Q")
    title = alt.Title(
        f"{example.name}: {choice.regime}",
        subtitle=f"w* = {choice.formula_window:,.0f}. Windows under {choice.min_window:,} rounds "
        "(shaded) are inadmissible.",
    )
    lines = _lines(points, x, "ℓ₂ error", _WINDOW_STYLES)
    return (shade + lines).properties(width=380, height=280, title=title)


def _lines(points: list[dict], x: alt.X, error: str, styles: Styles) -> alt.Chart:
    colours, dashes = zip(*styles.values(), strict=True)
    ticks = alt.Axis(values=[digit * 10.0**power for power in range(-3, 2) for digit in (1, 3)])
    return (
        alt.Chart(alt.Data(values=points))
        .mark_line(strokeWidth=2)
        .encode(
            x=x,
            y=alt.Y("error:Q", title=error, axis=ticks).scale(type="log", nice=False, padding=10),
            color=alt.Color("line:N", title=None).scale(domain=list(styles), range=colours),
            strokeDash=alt.StrokeDash("line:N", title=None).scale(
                domain=list(styles), range=dashes
            ),
        )
    )


def _styled(chart: Chart) -> Chart:
    return (
        chart.configure_legend(orient="bottom", labelFontSize=12, labelLimit=0, symbolSize=700)
        .configure_axis(gridColor="#eee", titleFontWeight="normal", titleFontSize=12)
        .configure_title(anchor="start", fontSize=14)
    )
