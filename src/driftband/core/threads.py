"""Share kernels out over the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numba

_LEAST_WORK = 50_000


def parts(size: int, least: int = _LEAST_WORK) -> list[slice]:
    """Cut ``range(size)`` into a part per core, each of at least `least`."""
    count = max(1, min(numba.config.NUMBA_NUM_THREADS, size // max(least, _LEAST_WORK)))
    return [slice(a, b) for a, b in pairwise(size * i // count for i in range(count + 1))]


def each(job: Callable[[int, slice], object], pieces: list[slice]) -> None:
    """Run ``job(number, piece)`` for every piece at once. No thread outlives the call."""
    if len(pieces) == 1:
        job(0, pieces[0])
        return
    with ThreadPoolExecutor(len(pieces)) as pool:
        list(pool.map(job, range(len(pieces)), pieces))
