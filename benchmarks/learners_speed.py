"""CPU time of the learner model, beside pyBKT's C++ build.

python -m benchmarks.learners_speed DATA_FOLDER PYBKT_PYTHON
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks import learners_pybkt as pybkt
from benchmarks.timing import Row, cpu_seconds, print_rows, python
from driftband import learners

SMALL_CLASS = 30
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


if __name__ == "__main__":
    print_rows(rows(Path(sys.argv[1]), sys.argv[2]))
