"""The errors and warnings that driftband raises, and the wording that they share."""

import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice


class DriftbandError(ValueError):
    """Input that driftband cannot use. The message gives the value, the place and the remedy."""


class RowError(DriftbandError):
    """A fault in one row of a table.

    Code that knows which file and line the row came from restates it with `at`.
    """

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row = row
        self.problem = problem

    def __str__(self) -> str:
        return f"Row {self.row} (counting from 0): {self.problem}"

    def at(self, place: str) -> DriftbandError:
        """The same fault, at a place such as ``log.csv, line 12``."""
        return DriftbandError(f"{place}: {self.problem}")


class SkippedRowsWarning(UserWarning):
    """Some rows were left out. `counts` maps each reason to its number of rows."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        super().__init__(dict(counts))
        self.counts = dict(counts)

    def __str__(self) -> str:
        total = sum(self.counts.values())
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.counts.items())
        return f"Skipped {counted(total, 'row')} ({reasons})."


class NoAuditsWarning(UserWarning):
    """Some streams have no audit, and so no estimate."""


def warn_skipped(counts: Mapping[str, int]) -> None:
    """Warn, at the line of the user's own code, if any rows were skipped."""
    if counts:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__name__", "").startswith("driftband."):
            frame, level = frame.f_back, level + 1
        warnings.warn(SkippedRowsWarning(counts), stacklevel=level)


@contextmanager
def refusing_damage(path: object) -> Iterator[None]:
    """Restate any fault in the parts of a saved file that the block puts together."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise DriftbandError(
            f"{path} is damaged: its parts do not fit together ({error}). Restore it from a backup."
        ) from None


def listing(values: Iterable[object], most: int = 20) -> str:
    """Quote values for a message, cutting a long list short.

    >>> listing(["a", "b", 3], most=2)
    "'a', 'b', ..."
    """
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])


def counted(number: float, noun: str) -> str:
    """A number of things.

    >>> counted(1, "stream"), counted(1200, "visit")
    ('1 stream', '1,200 visits')
    """
    return f"1 {noun}" if number == 1 else f"{number:,.0f} {noun}s"


def percent(share: float) -> str:
    """A confidence as people say it.

    >>> percent(0.999)
    '99.9%'
    """
    return f"{100 * share:.10g}%"
