"""Whether verdicts settle and can be defended: on steady students, and on held-out real ones.

python -m benchmarks.learners_verdicts DATA_FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import learners_pybkt as pybkt
from benchmarks.timing import print_table
from driftband import learners

STUDENTS = 2000
PAIR = ("student", "skill")
MASTERED, UNDECIDED = (pl.col("verdict") == name for name in ("mastered", "not enough evidence"))
SHORT = pl.col("verdict").is_in(["not yet", "stuck"])
# A wait counts only where this many more answers follow, so that few are cut short.
FOLLOWING = 20


def steady(levels: list[float], answers: int, seed: int) -> pl.DataFrame:
    student = np.arange(len(levels)).repeat(answers)
    right = np.random.default_rng(seed).random(len(student)) < np.repeat(levels, answers)
    return pl.DataFrame({"student": student, "skill": "skill 1", "correct": right})


def as_fitted(log: pl.DataFrame, model: learners.LearnerModel) -> pl.DataFrame:
    names = {"student": model.columns.student, "skill": model.columns.skill[0]}
    return log.rename(names).with_columns(**dict.fromkeys(model.columns.item))


def share(table: pl.DataFrame, condition: pl.Expr) -> float:
    return table.select(condition.mean()).item()


def steady_rows(real: dict[str, learners.LearnerModel]) -> Iterator[tuple[str, ...]]:
    weak, strong = steady([0.6] * STUDENTS, 500, 101), steady([0.9] * STUDENTS, 100, 102)
    others = {
        "Half at 60%, half at 90%": learners.fit(steady([0.6, 0.9] * 100, 100, 103)),
        "Steady, from 30% to 95%": learners.fit(steady(list(np.linspace(0.3, 0.95, 200)), 60, 104)),
        "All learning fast": learners.fit(learners.simulate(students=200, seed=105)),
        **real,
    }
    models = {"The students themselves": (learners.fit(weak), learners.fit(strong))}
    for name, pair in (models | {name: (model, model) for name, model in others.items()}).items():
        low, high = (
            model.history(as_fitted(log, model))
            for log, model in zip((weak, strong), pair, strict=True)
        )
        ever = low.filter(MASTERED, pl.col("attempt") <= 30)["student"].n_unique() / STUDENTS
        first = high.group_by("student").agg(pl.col("attempt").filter(MASTERED).min())["attempt"]
        shares = (
            *(share(low.filter(attempt=n), SHORT) for n in (100, 500)),
            ever,
            share(high.filter(attempt=100), MASTERED),
        )
        yield name, *(f"{value:.1%}" for value in shares), f"{first.fill_null(101).median():g}"


def real_column(model: learners.LearnerModel, test: pl.DataFrame) -> dict[str, str]:
    score, attempt = pl.col("score"), pl.col("attempt")
    history = model.history(test).with_columns(
        following=score.shift(-1).over(PAIR),
        three=score.rolling_sum(3).over(PAIR),
        is_last=(attempt == pl.len()).over(PAIR),
        none_right=score.cum_sum().over(PAIR) == 0,
    )
    followed, ends = history.drop_nulls("following"), history.filter("is_last")
    wrong = 1 - pl.col("following")
    ratio = share(followed.filter(MASTERED), wrong) / share(followed.filter(three=3), wrong)
    missed = followed.filter("none_right", attempt >= 5)
    slipped = [share(table.filter(MASTERED), pl.col("three") <= 1) for table in (history, ends)]
    return {
        "Undecided at the end, with 30 or more answers": (
            f"{share(ends.filter(attempt >= 30), UNDECIDED):.1%}"
        ),
        "Undecided at the end, with any number": f"{share(ends, UNDECIDED):.1%}",
        '"Mastered" with at most one of the last three right: at any time; at the end': "; ".join(
            f"{value:.2%}" for value in slipped
        ),
        '"Mastered", as a share of all answers': f"{share(followed, MASTERED):.1%}",
        'Next answer wrong after "mastered" ÷ after three in a row': f"{ratio:.2f}",
        "Five or more opening misses: mastery; next answer right": (
            f"{missed['mastery'].mean():.2f}; {missed['following'].mean():.2f}"
        ),
        **waits(model, test),
    }


def waits(model: learners.LearnerModel, test: pl.DataFrame) -> dict[str, str]:
    live, settle, pair = model.live(), [], ("user_id", "skill_id")
    test = test.filter(pl.len().over(pair) > FOLLOWING)
    for student, skill, item, correct in test.select(*pair, "item_id", "correct").iter_rows():
        live.update(student, skill, correct, item=item)
        settle.append(live.mastery(student, skill).questions_to_settle)
    turn = pl.int_range(pl.len())
    settled_at = pl.when(pl.col("settle") == 0).then(turn).backward_fill().fill_null(999)
    test = test.with_columns(settle=pl.Series(settle)).with_columns(
        wait=(settled_at - turn).over(pair), left=(pl.len() - turn).over(pair)
    )
    found = {}
    for least, most in ((1, 2), (3, 7), (8, 40)):
        group = test.filter(pl.col("settle").is_between(least, most), pl.col("left") > FOLLOWING)
        medians = "; ".join(f"{group[name].median():g}" for name in ("settle", "wait"))
        found[f"`questions_to_settle` of {least} to {most}: its median; the true one"] = medians
    return found


if __name__ == "__main__":
    models, columns = {}, []
    for name in pybkt.DATA_SETS:
        paths = pybkt.split_paths(Path(sys.argv[1]), name)
        train, test = (pl.read_csv(path, separator="\t") for path in paths)
        models[name] = learners.fit(train)
        columns.append(real_column(models[name], test))
    print_table(["", *models], [(name, *(c[name] for c in columns)) for name in columns[0]])
    headings = (
        "The model was fitted on",
        '60%: "not yet" or "stuck" after 100',
        "After 500",
        'Ever "mastered" within 30',
        '90%: "mastered" after 100',
        "Median answers to get there",
    )
    print_table(headings, steady_rows(models))
