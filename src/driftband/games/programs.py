"""Linear programs over realisation plans, in the sequence form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import highspy
import numpy as np

from driftband.errors import DriftbandError
from driftband.games.infosets import EMPTY, InfoSets, spans

MOST_SEQUENCES = 25_000

_Status = highspy.HighsModelStatus


@dataclass(frozen=True)
class Sparse:
    """A matrix of `height` rows, as the places and values of its entries. Repeats add up."""

    height: int
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def stack(cls, *parts: "Sparse") -> Self:
        """One above the other."""
        tops = np.cumsum([0, *(part.height for part in parts)])
        return cls(
            int(tops[-1]),
            np.concatenate([part.rows + top for part, top in zip(parts, tops, strict=False)]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    @classmethod
    def picking(cls, columns: Sequence[int] | np.ndarray) -> Self:
        """The matrix that picks these entries from a vector."""
        count = len(columns)
        return cls(count, np.arange(count), np.asarray(columns, np.int64), np.ones(count))

    def __add__(self, other: "Sparse") -> "Sparse":
        return Sparse(
            self.height,
            np.append(self.rows, other.rows),
            np.append(self.columns, other.columns),
            np.append(self.values, other.values),
        )

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows, self.values * vector[self.columns], self.height)

    def scaled(self, factors: float | np.ndarray) -> "Sparse":
        """Each row multiplied by its factor."""
        by_entry = np.broadcast_to(factors, self.height)[self.rows]
        return Sparse(self.height, self.rows, self.columns, self.values * by_entry)

    def only(self, wanted: np.ndarray) -> "Sparse":
        """The rows where `wanted` is true."""
        kept = wanted[self.rows]
        rows = (wanted.cumsum() - 1)[self.rows[kept]]
        return Sparse(int(wanted.sum()), rows, self.columns[kept], self.values[kept])

    def transposed(self, width: int, *, offset: int = 0) -> "Sparse":
        """The transpose of a matrix `width` wide, moved `offset` columns to the right."""
        return Sparse(width, self.columns, self.rows + offset, self.values)

    def merged(self, width: int) -> "Sparse":
        """The same matrix, `width` wide, with its entries in order and no repeats."""
        places, entry = np.unique(self.rows * width + self.columns, return_inverse=True)
        return Sparse(self.height, *np.divmod(places, width), np.bincount(entry, self.values))

    def gram(self, width: int) -> np.ndarray:
        """The transpose times the matrix, in full."""
        matrix = self.merged(width)
        starts = np.searchsorted(matrix.rows, np.arange(self.height + 1))
        right, left = spans(starts[matrix.rows], starts[matrix.rows + 1])
        places = matrix.columns[left] * width + matrix.columns[right]
        products = matrix.values[left] * matrix.values[right]
        return np.bincount(places, products, width**2).reshape(width, width)


def ratio_limits(top: Sparse, bottom: Sparse, lower: np.ndarray, upper: np.ndarray) -> Sparse:
    """Rows C such that C·y ≥ 0 says: lower ≤ (top·y) / (bottom·y) ≤ upper."""
    return Sparse.stack(
        (top + bottom.scaled(-lower)).only(lower > 0),
        (bottom.scaled(upper) + top.scaled(-1.0)).only(upper < 1),
    )


def behaviour_limits(sets: InfoSets, lower: np.ndarray, upper: np.ndarray | None = None) -> Sparse:
    """Limits on a plan that hold each action's probability in an interval."""
    top, bottom = Sparse.picking(np.arange(sets.sequences)), Sparse.picking(sets.arrays.parent)
    return ratio_limits(top, bottom, lower, np.ones_like(lower) if upper is None else upper)


def flow(sets: InfoSets) -> Sparse:
    """F, with F·y = (1, 0, 0, ...) for every plan y: a set's sequences add up to its parent."""
    count = sets.sequences
    children = Sparse(len(sets) + 1, sets.arrays.set_of + 1, np.arange(count), np.ones(count))
    parents = Sparse.picking([EMPTY, *sets.parent]).scaled(np.append(0, -np.ones(len(sets))))
    return children + parents


def maximin(
    payoffs: Sparse,
    ours: InfoSets,
    theirs: InfoSets,
    *,
    our_limits: Sparse,
    their_limits: Sparse,
    floor: float | None = None,
) -> tuple[np.ndarray, float] | None:
    """Our plan x with the highest worst payoff over the plans y within `their_limits`.

    `payoffs` is M, with y·M·x our payoff. The inner minimum is replaced by its dual: the largest
    v[0] with Fᵀv + Cᵀu ≤ M·x and u ≥ 0. `floor` asks the same of a second v, without C, so that
    x earns at least that much against any plan at all.

    Returns x and its worst payoff, or None if the limits leave no plan.
    """
    their_flow, our_flow, height = flow(theirs), flow(ours), theirs.sequences
    values = ours.sequences
    prices = values + their_flow.height
    guards = prices + their_limits.height
    width = guards if floor is None else guards + their_flow.height
    at_least_zero = [
        our_limits,
        payoffs
        + their_flow.scaled(-1.0).transposed(height, offset=values)
        + their_limits.scaled(-1.0).transposed(height, offset=prices),
    ]
    lower = np.full(width, -np.inf)
    lower[:values] = lower[prices:guards] = 0
    if floor is not None:
        at_least_zero.append(payoffs + their_flow.scaled(-1.0).transposed(height, offset=guards))
        lower[guards] = floor
    program = _program(our_flow, Sparse.stack(*at_least_zero), lower)
    program.changeColCost(values, -1.0)
    solution = _solve(program)
    return None if solution is None else (solution[:values], float(solution[values]))


def behaviour_ranges(sets: InfoSets, limits: Sparse) -> tuple[np.ndarray, np.ndarray] | None:
    """The least and greatest probability of each action, over the plans within `limits`.

    Each is a ratio y(action) / y(parent). The limits are homogeneous, so the plan is rescaled
    until y(parent) = 1 (Charnes and Cooper, 1962). Returns None if the limits leave no plan.
    """
    count, arrays = sets.sequences, sets.arrays
    program = _program(flow(sets), limits, np.zeros(count))
    if _solve(program) is None:
        return None
    program.changeRowBounds(0, 0, np.inf)
    lower, upper = np.where(arrays.size == 1, 1.0, 0.0), np.ones(count)
    # Each solution shows, for free, other actions whose range runs to 0 or to 1.
    settled = np.tile(arrays.size == 1, (2, 1))
    for number, parent in enumerate(sets.parent):
        program.changeColBounds(parent, 1, 1)
        span = sets.span(number)
        for sequence in range(span.start, span.stop):
            for side, (sign, ends) in enumerate(((1.0, lower), (-1.0, upper))):
                if settled[side, sequence]:
                    continue
                program.changeColCost(sequence, sign)
                if (plan := _solve(program)) is not None:
                    ends[sequence] = plan[sequence]
                    reach = plan[arrays.parent]
                    settled |= (reach > 1e-6) & np.array([plan <= 0, plan >= reach])
                program.changeColCost(sequence, 0.0)
        program.changeColBounds(parent, 0, np.inf)
    return lower.clip(0, 1), upper.clip(lower.clip(0, 1), 1)


def _program(flows: Sparse, limits: Sparse, lower: np.ndarray) -> highspy.Highs:
    """A program with no objective yet: flows·z = (1, 0, ...), limits·z ≥ 0 and z ≥ lower."""
    width = len(lower)
    matrix: Any = Sparse.stack(flows, limits).merged(width)
    least = np.zeros(matrix.height)
    least[0] = 1
    most = np.where(np.arange(matrix.height) < flows.height, least, np.inf)
    starts = np.searchsorted(matrix.rows, np.arange(matrix.height))
    program = highspy.Highs()
    program.silent()
    program.addVars(width, lower, np.full(width, np.inf))
    entries = len(matrix.values), starts, matrix.columns, matrix.values
    program.addRows(matrix.height, least, most, *entries)
    return program


def _solve(program: highspy.Highs) -> np.ndarray | None:
    """The solution, or None for a program that is infeasible or unbounded."""
    for _ in range(2):
        program.run()
        status = program.getModelStatus()
        if status == _Status.kOptimal:
            return np.array(program.getSolution().col_value)
        if status in (_Status.kInfeasible, _Status.kUnbounded, _Status.kUnboundedOrInfeasible):
            return None
        # A warm start can stall where a cold one does not.
        program.clearSolver()
    raise DriftbandError(f"HiGHS could not solve this game: {program.modelStatusToString(status)}.")
