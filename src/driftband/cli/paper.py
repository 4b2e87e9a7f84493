"""`driftband paper`."""

from itertools import count
from pathlib import Path
from typing import Literal

from driftband.cli import console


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
    from driftband.report import paper
    from driftband.tables.writing import write_table
    from driftband.theory import fit_exponents, worked_examples
    from driftband.theory.reproduction import EXPONENTS, SWEEPS

    examples, done, total = worked_examples(), count(1), len(EXPONENTS) * len(SWEEPS)
    with console.compile_notice(), console.progress("Simulating") as advance:
        sweeps = fit_exponents(runs=runs, seed=seed, on_sweep=lambda: advance(next(done) / total))
    console.print_table(
        paper.examples_table(examples),
        title="Section 7.1 (T = 1000, L = 1, 95% confidence)",
        caption="Vacuous: answering 1/2 without looking errs by at most 0.707, which is better.\n"
        "Inadmissible: Theorem 1 covers no window that fits in the horizon.",
    )
    console.print_table(
        paper.exponents_table(sweeps),
        title="\nExponents of the l2 error at the last round",
        caption=f"Simulated: fitted to the mean error of {runs:,} runs a point, on the fastest "
        "allowed drift,\nwith the paper's window. Best window: the same, with the best of ten in "
        "hindsight.",
    )
    out.mkdir(parents=True, exist_ok=True)
    names = f"section_7_1.{format}", f"exponents.{format}", "exponents.csv"
    paper.examples_chart(examples).save(out / names[0])
    paper.exponents_chart(sweeps).save(out / names[1])
    write_table(paper.errors_table(sweeps), out / names[2])
    console.notice(f"\nWrote {', '.join(names)} in {out}.")
