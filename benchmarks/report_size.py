"""The size of reports on large logs, and how much each one keeps. The limit is 15 MB."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import driftband as db
from benchmarks.timing import print_table, python
from driftband.errors import counted

EVENTS = 10_000_000
DRIFT = 1e-4


def jobs(folder: Path) -> Iterator[tuple[str, list[object]]]:
    """Write each log in turn, and give its description and the command that reads it."""
    log = folder / "log.parquet"
    for streams in (1, 1000, 1_000_000):
        events = db.simulate(EVENTS // streams, streams=streams, drift=db.Drift(DRIFT))
        events.select("stream", "time", "signal").write_parquet(log)
        del events
        options = ["--signal", "signal", "--by", "stream", "--time", "time", "--drift", DRIFT]
        yield f"10M events in {counted(streams, 'stream')}", ["track", log, *options]
    for answers in (10, 40):
        table = db.learners.simulate(students=1000, skills=100, answers=answers).drop("truth")
        table.write_parquet(log)
        job = f"1,000 students by 100 skills, {table.height / 1e6:.0f}M answers"
        del table
        yield job, ["learners", log]


def left_out(page: Path) -> str:
    """The page's own account, without the reasons."""
    section = re.search(r'id="left-out">(.*?)</section>', page.read_text("utf-8"), re.DOTALL)
    notes = re.findall(r"<p>(.*?)[:.]", section[1]) if section else []
    return "; ".join(note for note in notes if "--out" not in note) or "Nothing"


def rows() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as name:
        page = Path(name) / "report.html"
        for job, command in jobs(Path(name)):
            python("-m", "driftband", *command, "--report", page)()
            yield [job, f"{page.stat().st_size / 1e6:.1f} MB", left_out(page)]


if __name__ == "__main__":
    print_table(["Log", "Report", "What it says it left out"], rows())
