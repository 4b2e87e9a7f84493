"""CPU time of the learner model, beside pyBKT's C++ build.

python -m benchmarks.learners_speed DATA_FOLDER PYBKT_PYTHON

Without arguments, it times only the gradebooks, which need no data and no peer.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import learners_pybkt as pybkt
from benchmarks.timing import Row, cpu_seconds, print_rows, python
from driftband import learners

SMALL_CLASS = 30
USUAL_GRADEBOOK = 300, 50  # students and questions
PEER = "pyBKT, C++ build"


def compare(name: str, paths: list[Path], interpreter: str, folder: str) -> Iterator[Row]:
    train, test = (pl.read_csv(path, separator="\t") for path in paths)
    theirs = pybkt.run(interpreter, "time", *paths)
    job = f"{name}: fit {len(train):,} answers, predict {len(test):,}"
    ours = cpu_seconds(lambda: learners.fit(train).predict(test))
    yield Row("learners", "table", job, ours, PEER, theirs["batch"])

    model = learners.fit(train)
    answers = test.select("user_id", "skill_id", "correct", "item_id").head(20_000).rows()
    # Like pyBKT's roster, each run's object is built before the clock starts.
    lives = [model.live() for _ in range(4)]

    def stream() -> None:
        update = lives.pop().update
        for student, skill, correct, item in answers:
            update(student, skill, correct, item=item)

    ours = cpu_seconds(stream, repeats=len(lives)) / len(answers)
    yield Row("learners", "single update", f"{name}: one answer", ours, PEER, theirs["live"])

    command = python("-m", "driftband", "learners", paths[0], "--out", Path(folder, "out.csv"))
    script = cpu_seconds(lambda: pybkt.run(interpreter, "script", paths[0]), repeats=2)
    job = f"{name}: {len(train):,} answers, file to mastery"
    yield Row("learners", "command line", job, cpu_seconds(command), f"a script on {PEER}", script)


def gradebook_cost(students: int, questions: int, folder: str) -> float:
    """The CPU seconds that each answer costs, from a CSV file to verdicts."""
    random, path = np.random.default_rng(0), Path(folder, "gradebook.csv")
    level = random.normal(0.5, 1, (students, 1)) - random.normal(size=questions)
    marks = (random.logistic(size=level.shape) < level).astype(int)
    book = pl.DataFrame(marks, [f"Q{n + 1}" for n in range(questions)], orient="row")
    book.with_row_index("Student").write_csv(path)
    return cpu_seconds(lambda: learners.analyse(path)) / marks.size


def gradebook_rows() -> Iterator[Row]:
    """An answer in ten times as large a gradebook may cost 1.3 times as much: a ratio of 0.77."""
    students, questions = USUAL_GRADEBOOK
    with tempfile.TemporaryDirectory() as folder:
        usual = gradebook_cost(students, questions, folder)
        for size in ((10 * students, questions), (students, 10 * questions)):
            job = "an answer in a gradebook of {:,} students and {:,} questions".format(*size)
            beside = f"one of {students} and {questions}"
            yield Row("learners", "file", job, gradebook_cost(*size, folder), beside, usual)


def rows(data: Path, interpreter: str) -> Iterator[Row]:
    """`interpreter` is a Python that has pyBKT; see `learners_pybkt`."""
    with tempfile.TemporaryDirectory() as folder:
        for name in pybkt.DATA_SETS:
            yield from compare(name, pybkt.split_paths(data, name), interpreter, folder)
        small = []
        for path in pybkt.split_paths(data, pybkt.DATA_SETS[0]):
            log = pl.read_csv(path, separator="\t")
            small.append(Path(folder, path.name))
            log = log.filter(pl.col("user_id").rank("dense") <= SMALL_CLASS)
            log.write_csv(small[-1], separator="\t")
        yield from compare(f"{SMALL_CLASS} students", small, interpreter, folder)
    yield from gradebook_rows()


if __name__ == "__main__":
    print_rows(rows(Path(sys.argv[1]), sys.argv[2]) if sys.argv[1:] else gradebook_rows())
