"""`driftband paper`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from driftband.cli import console

if TYPE_CHECKING:
    from driftband.theory import Sweep, WorkedExample


def paper(
    *,
    out: Path = Path("driftband-paper"),
    format: Literal["png", "svg", "pdf"] = "png",
    runs: int = 200,
    seed: int = 0,
) -> None:
    """Reproduce the paper: section 7.1's table, and the error's exponents by simulation.

    The paper is Michael Mannen's "Minimax Tracking of Drifting Behavioural Strategies under
    Identifiable Partial Observation".

    Parameters
    ----------
    out
        The folder for the two plots, and for the simulated errors as CSV.
    format
        The plots' file type.
    runs
        Simulated runs for each point.
    seed
        The simulation's seed.
    """
    import polars as pl

    from driftband.report.paper import examples_chart, exponents_chart
    from driftband.tables.writing import write_table
    from driftband.theory import fit_exponents, worked_examples
    from driftband.theory.reproduction import EXPONENTS, SWEEPS

    examples, done, total = worked_examples(), count(1), len(EXPONENTS) * len(SWEEPS)
    with console.compile_notice(), console.progress("Simulating") as advance:
        sweeps = fit_exponents(runs=runs, seed=seed, on_sweep=lambda: advance(next(done) / total))
    _print_examples(examples)
    console.say()
    _print_exponents(sweeps, runs)

    out.mkdir(parents=True, exist_ok=True)
    names = f"section_7_1.{format}", f"exponents.{format}", "exponents.csv"
    examples_chart(examples).save(out / names[0])
    exponents_chart(sweeps).save(out / names[1])
    series = ("value", "lower", "best_simulated", "simulated", "upper")
    points = pl.DataFrame(map(vars, sweeps)).rename({"values": "value"})
    write_table(points.select("exponent", "parameter", *series).explode(series), out / names[2])
    console.notice(f"\nWrote {', '.join(names)} in {out}.")


def _print_examples(examples: Sequence[WorkedExample]) -> None:
    import polars as pl

    from driftband.theory import risk_floor, width_floor

    rows = [
        {
            "": example.name,
            "Visit rate δ": f"{example.assumptions.visit_rate:g}",
            "Noise gain κ°": f"{example.channel.noise_gain:g}",
            "Formula's w*, rounds": f"{example.choice.formula_window:.0f}",
            "After truncation": f"{example.choice.window}",
            "Expected visits": f"{example.choice.visits:.0f}",
            "Shortest admissible window": f"{example.choice.min_window}",
            "Theorem 1's l2 radius": f"{radius:.3f}"
            if (radius := example.choice.radius)
            else "none",
            "Regime": example.choice.regime,
            "Any estimator's l2 error, at least": (
                f"{risk_floor(example.channel, example.assumptions).l2:.4f}"
            ),
            "Any honest interval's width, at least": (
                f"{width_floor(example.channel, example.assumptions):.2f}"
            ),
        }
        for example in examples
    ]
    console.print_table(
        pl.DataFrame(rows).transpose(include_header=True, header_name="", column_names=""),
        title="Section 7.1 (T = 1000, L = 1, 95% confidence)",
        caption="Vacuous: answering 1/2 without looking errs by at most 0.707, which is better.\n"
        "Inadmissible: Theorem 1 covers no window that fits in the horizon.",
    )


def _print_exponents(sweeps: Sequence[Sweep], runs: int) -> None:
    import polars as pl

    rows = [
        {
            "α": f"{sweep.exponent:g}",
            "in": sweep.parameter,
            "paper": sweep.predicted,
            "simulated": sweep.fitted("simulated"),
            "best window": sweep.fitted("best_simulated"),
            "Theorem 1": sweep.fitted("upper"),
            "Le Cam": sweep.fitted("lower"),
            "between bounds": all(
                low <= best and error <= high
                for low, best, error, high in zip(
                    sweep.lower, sweep.best_simulated, sweep.simulated, sweep.upper, strict=True
                )
            ),
        }
        for sweep in sweeps
    ]
    console.print_table(
        pl.DataFrame(rows),
        title="Exponents of the l2 error at the last round",
        caption=f"Simulated: fitted to the mean error of {runs:,} runs a point, on the fastest "
        "allowed drift,\nwith the paper's window. Best window: the same, with the best of ten in "
        "hindsight.",
    )
