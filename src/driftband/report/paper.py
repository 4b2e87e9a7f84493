"""Charts of the paper's results."""

from collections.abc import Sequence

import altair as alt

from driftband.report.charts import Layers, Styles, log_lines, styled
from driftband.report.picture import Picture
from driftband.report.window_chart import window_chart
from driftband.theory import Sweep, WorkedExample, radius_curve, risk_floor

_SWEEP_SERIES = ("upper", "simulated", "best_simulated", "lower")
_SWEEP_STYLES: Styles = {
    "Theorem 1's radius": ("#D55E00", [8, 3]),
    "Simulated, paper's window": ("#0072B2", [1, 0]),
    "Simulated, best window": ("#56B4E9", [4, 2]),
    "Floor for any estimator": ("#000000", [2, 2]),
}
_PARAMETERS = {"T": "Horizon T", "δ": "Visit rate δ", "L": "Drift L", "κ°": "Noise gain κ°"}


def exponents_chart(sweeps: Sequence[Sweep]) -> Picture:
    """Simulated error between its two bounds: a row for each α, a panel for each parameter."""
    rows = [
        alt.hconcat(
            *(_sweep_panel(sweep) for sweep in sweeps if sweep.exponent == exponent),
            title=f"{'Lipschitz' if exponent == 1 else 'Hölder'} drift, α = {exponent:g}",
        ).resolve_scale(y="shared")
        for exponent in dict.fromkeys(sweep.exponent for sweep in sweeps)
    ]
    return Picture(styled(alt.vconcat(*rows, spacing=30)), "Simulated error and its bounds")


def examples_chart(examples: Sequence[WorkedExample]) -> Picture:
    """Section 7.1: Theorem 1's radius against the window, for each skill."""
    panels = alt.hconcat(*map(_example_panel, examples)).resolve_scale(y="shared")
    return Picture(styled(panels), "Error against the window")


def _sweep_panel(sweep: Sweep) -> Layers:
    points = [
        {"x": value, "error": error, "line": label}
        for series, label in zip(_SWEEP_SERIES, _SWEEP_STYLES, strict=True)
        for value, error in zip(sweep.values, getattr(sweep, series), strict=True)
    ]
    ticks = alt.Axis(values=sweep.values, format="~s" if sweep.parameter == "T" else "~g")
    x = alt.X("x:Q", title=_PARAMETERS[sweep.parameter], axis=ticks).scale(type="log", nice=False)
    lines = log_lines(x, "ℓ₂ error at the last round", _SWEEP_STYLES, alt.Data(values=points))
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


def _example_panel(example: WorkedExample) -> Layers:
    channel, assumptions, choice = example.channel, example.assumptions, example.choice
    curve, floor = radius_curve(channel, assumptions), risk_floor(channel, assumptions).l2
    title = alt.Title(
        f"{example.name}: {choice.regime}",
        subtitle=f"w* = {choice.formula_window:,.0f}. Windows under {choice.min_window:,} rounds "
        "(shaded) are inadmissible.",
    )
    chart = window_chart(curve, choice, floor, len(channel.actions))
    return chart.properties(width=380, height=280, title=title)
