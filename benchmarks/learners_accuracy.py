"""The learner model on held-out students, beside pyBKT and three in a row.

python -m benchmarks.learners_accuracy DATA_FOLDER [PYBKT_PYTHON]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks import learners_pybkt as pybkt
from benchmarks.timing import print_table
from driftband import learners
from driftband.learners.backtesting import forecast_figures
from driftband.tables.reading import read_table

CROSS_VALIDATED = (
    "learners/cognitive_tutor.csv",
    "datashop/ds1_student_step.txt",
    "datashop/ds96_student_step.txt",
)
PYBKT_MASTERED = 0.95


def forecast_row(name: str, model: str, figures: dict, three_wrong: float) -> tuple[str, ...]:
    values = (f"{figures[figure]:.4f}" for figure in ("auc", "log_loss", "calibration_error"))
    return name, model, *values, f"{three_wrong:.2%}"


def verdict_row(name: str, rule: str, share: float, wrong: float, ours: learners.Backtest) -> tuple:
    own = ours.wrong_next(share)
    return name, rule, f"{share:.1%}", f"{wrong:.1%}", f"{own:.1%}", f"{own / wrong:.2f}"


def own_rows(name: str, ours: learners.Backtest) -> tuple[tuple, tuple]:
    rule = ours.rules.row(1)
    forecast = forecast_row(name, "driftband", vars(ours), ours.mastered_after_three_wrong)
    return forecast, verdict_row(name, *rule, ours)


def pybkt_rows(
    name: str, model: str, test: pl.DataFrame, ours: learners.Backtest
) -> tuple[tuple, tuple]:
    """pyBKT's state before an answer is its verdict after the pair's answer before."""
    pair, correct = ("user_id", "skill_id"), pl.col("correct")
    followed = test.with_columns(
        mastered=pl.col("p_known") >= PYBKT_MASTERED,
        three_wrong=(correct.rolling_sum(3).shift() == 0).over(pair),
    ).filter((pl.int_range(pl.len()) > 0).over(pair))
    figures = forecast_figures(test["correct"], test["p_correct"].fill_nan(0.5))
    share, wrong = followed["mastered"].mean(), 1 - followed.filter("mastered")["correct"].mean()
    forecast = forecast_row(name, model, figures, followed.filter("three_wrong")["mastered"].mean())
    return forecast, verdict_row(name, model, share, wrong, ours)


def rows(data: Path, interpreter: str | None) -> Iterator[tuple[tuple, tuple]]:
    for name in pybkt.DATA_SETS:
        paths = pybkt.split_paths(data, name)
        train, test = (pl.read_csv(path, separator="\t") for path in paths)
        ours = learners.backtest(train, test=test)
        yield own_rows(name, ours)
        theirs = pybkt.run(interpreter, "predict", *paths) if interpreter else {}
        for model, columns in theirs.items():
            yield pybkt_rows(name, model, test.hstack(pl.DataFrame(columns)), ours)
    for path in CROSS_VALIDATED:
        yield own_rows(
            f"{Path(path).stem}, 5 folds", learners.backtest(read_table(data / path).frame)
        )


if __name__ == "__main__":
    forecasts, verdicts = zip(*rows(Path(sys.argv[1]), [*sys.argv, None][2]), strict=True)
    three_wrong = '"Mastered" after three wrong'
    print_table(["Data", "Model", "AUC", "Log loss", "Calibration error", three_wrong], forecasts)
    print_table(
        ["Data", "Rule", 'Share "mastered"', "Next wrong", "driftband at that share", "Ratio"],
        verdicts,
    )
