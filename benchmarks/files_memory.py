"""Peak memory of writing and reading a long log in pieces: ``files_memory [MILLIONS_OF_ROWS]``."""

import sys
import tempfile
from itertools import repeat
from pathlib import Path

from benchmarks.files_speed import FORMATS, make_log
from benchmarks.timing import print_table, python
from driftband.tables.reading import read_pieces
from driftband.tables.writing import write_pieces


def work(job: str, path: str, millions: int) -> None:
    """Do one job, in a process of its own, and print its peak resident memory in kB (Linux)."""
    if job == "write":
        write_pieces(repeat(make_log(1_000_000), millions), path)
    else:
        assert sum(piece.frame.height for piece in read_pieces(path)) == millions * 10**6
    print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def measure(extension: str, millions: int) -> list[str]:
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for job in ("write", "read"):
            call = f"work({job!r}, {f'{folder}/log.{extension}'!r}, {millions})"
            result = python("-c", f"from benchmarks.files_memory import work; {call}")()
            peaks.append(f"{int(result.stdout) / 1000:.0f} MB")
    return [f".{extension}", f"{millions}M", *peaks]


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 200
    print_table(
        ["Format", "Rows", "Writing", "Reading"],
        (measure(extension, millions) for extension in FORMATS for millions in (most // 10, most)),
    )
