"""Tables and charts of the paper's results."""

from collections.abc import Sequence
from operator import le

import altair as alt
import polars as pl

from driftband.report.charts import Layers, Styles, log_lines, styled
from driftband.report.picture import Picture
from driftband.report.window_chart import window_chart
from driftband.theory import Sweep, WorkedExample, radius_curve, risk_floor, width_floor

_SWEEP_SERIES = ("upper", "simulated", "best_simulated", "lower")
_SWEEP_STYLES: Styles = {
    "Theorem 1's radius": ("#D55E00", [8, 3]),
    "Simulated, paper's window": ("#0072B2", [1, 0]),
    "Simulated, best window": ("#56B4E9", [4, 2]),
    "Floor for any estimator": ("#000000", [2, 2]),
}
_PARAMETERS = {"T": "Horizon T", "δ": "Visit rate δ", "L": "Drift L", "κ°": "Noise gain κ°"}


def examples_table(examples: Sequence[WorkedExample]) -> pl.DataFrame:
    """Section 7.1, with a column for each skill."""
    rows = pl.DataFrame(map(_example_figures, examples))
    return rows.transpose(include_header=True, header_name="", column_names="")


def _example_figures(example: WorkedExample) -> dict[str, str]:
    choice, design = example.choice, (example.channel, example.assumptions)
    return {
        "": example.name,
        "Visit rate δ": f"{example.assumptions.visit_rate:g}",
        "Noise gain κ°": f"{example.channel.noise_gain:g}",
        "Formula's w*, rounds": f"{choice.formula_window:.0f}",
        "After truncation": f"{choice.window}",
        "Expected visits": f"{choice.visits:.0f}",
        "Shortest admissible window": f"{choice.min_window}",
        "Theorem 1's l2 radius": f"{choice.radius:.3f}" if choice.radius else "none",
        "Regime": choice.regime,
        "Any estimator's l2 error, at least": f"{risk_floor(*design).l2:.4f}",
        "Any honest interval's width, at least": f"{width_floor(*design):.2f}",
    }


def exponents_table(sweeps: Sequence[Sweep]) -> pl.DataFrame:
    """The paper's exponents beside those that were fitted."""
    return pl.DataFrame(
        {
            "α": f"{sweep.exponent:g}",
            "in": sweep.parameter,
            "paper": sweep.predicted,
            "simulated": sweep.fitted("simulated"),
            "best window": sweep.fitted("best_simulated"),
            "Theorem 1": sweep.fitted("upper"),
            "Le Cam": sweep.fitted("lower"),
            "between bounds": all(map(le, sweep.lower, sweep.best_simulated))
            and all(map(le, sweep.simulated, sweep.upper)),
        }
        for sweep in sweeps
    )


def errors_table(sweeps: Sequence[Sweep]) -> pl.DataFrame:
    """Every simulated error, with its bounds."""
    series = ("value", *reversed(_SWEEP_SERIES))
    points = pl.DataFrame(map(vars, sweeps)).rename({"values": "value"})
    return points.select("exponent", "parameter", *series).explode(series)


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
    series = (getattr(sweep, name) for name in _SWEEP_SERIES)
    errors = {value: row for value, *row in zip(sweep.values, *series, strict=True)}
    ticks = alt.Axis(values=sweep.values, format="~s" if sweep.parameter == "T" else "~g")
    x = alt.X("x:Q", title=_PARAMETERS[sweep.parameter], axis=ticks).scale(type="log", nice=False)
    lines = log_lines(x, "ℓ₂ error at the last round", _SWEEP_STYLES, errors)
    dots = [
        alt.Chart(lines.data)
        .transform_filter(alt.datum.line == label)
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
