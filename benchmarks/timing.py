"""Clocks and the table that every speed benchmark prints."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One job, timed in seconds for driftband and for a peer or baseline in the same run."""

    feature: str
    interface: str
    job: str
    ours: float
    peer: str
    theirs: float


def _cpu_with_children() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _best(job: Callable[[], object], clock: Callable[[], float], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def cpu_seconds(job: Callable[[], object], repeats: int = 4) -> float:
    """Least CPU time of several runs, over all threads and child processes."""
    return _best(job, _cpu_with_children, repeats)


def wall_seconds(job: Callable[[], object], repeats: int = 4) -> float:
    """Least elapsed time of several runs."""
    return _best(job, time.perf_counter, repeats)


def python(*arguments: object, **options) -> Callable[[], object]:
    """A job that runs a fresh interpreter, such as ``python("-m", "driftband", "--help")``."""
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True, **options)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row at a time."""
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def _duration(seconds: float) -> str:
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
    size, unit = next((pair for pair in units if seconds >= pair[0]), units[-1])
    return f"{seconds / size:.3g} {unit}"


def print_rows(rows: Iterable[Row]) -> None:
    """Print timed jobs. A ratio above 1 means that driftband is the faster."""
    print_table(
        ["Feature", "Interface", "Job", "driftband", "Beside", "Theirs ÷ ours"],
        (
            (r.feature, r.interface, r.job, _duration(r.ours), r.peer, f"{r.theirs / r.ours:.2f}")
            for r in rows
        ),
    )
