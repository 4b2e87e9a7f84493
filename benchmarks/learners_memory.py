"""Peak memory on a large simulated log, in a fresh process that also holds the log.

python -m benchmarks.learners_memory [ANSWERS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.timing import print_table
from driftband import learners
from driftband.tables.writing import write_pieces

STUDENTS, SKILLS, ANSWERS = 2_000, 50, 10  # one million answers a school
LOAD = "import polars as pl; from driftband import learners; log = pl.read_parquet('log.parquet'); "
JOBS = {
    "Loading the log alone": LOAD,
    "`fit`, `predict`": LOAD + "learners.fit(log).predict(log); ",
    "`fit`, `mastery`": LOAD + "learners.fit(log).mastery(log); ",
    "`driftband learners log.parquet --out mastery.parquet`": "from driftband.cli import main; "
    "main(['learners', 'log.parquet', '--out', 'mastery.parquet']); ",
}
# Unlike ru_maxrss, this does not count the parent process.
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def school(number: int) -> pl.DataFrame:
    log = learners.simulate(
        students=STUDENTS, skills=SKILLS, answers=ANSWERS, items=400, seed=number
    )
    skill = pl.col("skill").str.strip_prefix("skill ").cast(pl.Int64)
    return log.drop("truth").with_columns(pl.col("student") + number * STUDENTS, skill)


def peak_gigabytes(code: str, folder: str) -> str:
    done = subprocess.run(
        [sys.executable, "-c", code + PEAK], cwd=folder, check=True, capture_output=True
    )
    return f"{int(done.stdout) * 1024 / 1e9:.2f} GB"


if __name__ == "__main__":
    schools = round(float([*sys.argv, 30e6][1]) / (STUDENTS * SKILLS * ANSWERS))
    with tempfile.TemporaryDirectory() as folder:
        write_pieces(map(school, range(schools)), Path(folder, "log.parquet"))
        print_table(
            [f"Job, on {schools}M answers", "Peak memory"],
            ((name, peak_gigabytes(code, folder)) for name, code in JOBS.items()),
        )
