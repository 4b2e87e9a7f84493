"""The errors and warnings that driftband raises, and the wording that they share."""

from collections.abc import Iterable, Mapping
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
        return f"Skipped {total:,} row{'s' * (total != 1)} ({reasons})."


def listing(values: Iterable[object], most: int = 20) -> str:
    """Quote values for a message, cutting a long list short.

    >>> listing(["a", "b", 3], most=2)
    "'a', 'b', ..."
    """
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))
