"""The lock on a saved state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from driftband.tables import FilePath


@contextmanager
def locked(path: FilePath, on_wait: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Keep other processes from a state file between loading and saving it.

    The lock is the system's own, so a process that is killed gives it up.
    """
    import filelock

    lock = filelock.FileLock(f"{Path(path).expanduser().resolve()}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
