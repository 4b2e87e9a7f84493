"""A hierarchical logistic regression: shared weights, plus shrunken ones for each context."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from driftband.kernels.learner.arrays import Codes, Floats, Singles
from driftband.kernels.learner.fit import local_step, residuals, shared_move, shared_slopes

# The shared Hessian only sets the size of a step, so a sample of this many rows serves.
_HESSIAN_ROWS = 15_000
_SPARSEST_SAMPLE = 16
# A context's starting precision counts as this many levels of evidence.
_PRECISION_EVIDENCE = 20.0
# Features and contexts overlap, so a Hessian's diagonal overstates what is known of each weight.
_OVERLAP = 1.35


class Context:
    """The weights of each level of one context, around 0, with precisions learned across levels.

    There are 1, 3 or 8 weights a level, on the leading columns of `x`. Level 0 stays at 0.
    """

    def __init__(self, size: int, precisions: ArrayLike) -> None:
        self.start = np.array(precisions, np.float32)
        self.precisions = self.start.copy()
        width = len(self.start)
        self.weights = np.zeros((size, width), np.float32)
        self.hessians = np.zeros((size, width * (width + 1) // 2), np.float32)
        self.floors = np.full(width, -np.inf, np.float32)

    @property
    def information(self) -> Singles:
        """What the answers tell about each weight: the diagonals of the Hessians."""
        return self.hessians[:, [i * (i + 3) // 2 for i in range(len(self.start))]]

    def effect(self, levels: Codes, x: Singles) -> Singles:
        """What these weights add to each answer's logit."""
        return np.einsum("ij,ij->i", self.weights[levels], x[:, : len(self.start)])

    def learn_precisions(self) -> None:
        """MacKay's update: the number of well-determined weights over their sum of squares."""
        information, weights = self.information[1:].T.copy(), self.weights[1:].T.copy()
        determined = (information / (information + self.precisions[:, None])).sum(axis=1)
        overlap = _OVERLAP if len(self.start) > 1 else 1.0
        squares = overlap * (weights * weights).sum(axis=1) + _PRECISION_EVIDENCE / self.start
        self.precisions = (determined + _PRECISION_EVIDENCE) / squares


@dataclass
class Shared:
    """Weights on the leading shared features, with a normal prior and a floor under each."""

    weights: Floats
    means: Floats
    precisions: Floats
    floors: Floats


class Regression:
    """Some answers' scores and current logits, which each step moves toward the best fit."""

    def __init__(self, shared: Singles, scores: ArrayLike, logits: ArrayLike) -> None:
        self.shared = shared
        self.scores = np.array(scores, np.float32)
        self.logits = np.array(logits, np.float32)
        self._errors, self._curvatures = np.empty_like(self.scores), np.empty_like(self.scores)

    def add(self, weights: Floats) -> None:
        """Add the effect of shared weights to the logits."""
        shared_move(self.shared, weights.astype(np.float32), self.logits)

    def step_shared(self, shared: Shared) -> None:
        """One Newton step."""
        self._refresh()
        width = len(shared.weights)
        gradient, hessian = np.zeros(width), np.zeros((width, width))
        every = min(max(len(self.scores) // _HESSIAN_ROWS, 1), _SPARSEST_SAMPLE)
        shared_slopes(self.shared, self._errors, self._curvatures, every, gradient, hessian)
        step = _bounded_step(
            hessian + np.diag(shared.precisions),
            gradient - shared.precisions * (shared.weights - shared.means),
            shared.floors - shared.weights,
        )
        shared.weights = np.maximum(shared.weights + step, shared.floors)
        self.add(step)

    def step_context(
        self,
        context: Context,
        levels: Codes,
        x: Singles,
        *,
        measure: bool = True,
        further: bool = False,
    ) -> None:
        """One Newton step for every level.

        Without `measure`, the last Hessians serve again. With `further`, these are new answers,
        and the weights and Hessians so far stand for the earlier ones.
        """
        self._refresh()
        if measure and not further:
            context.hessians[:] = 0
        local_step(
            levels,
            x,
            self._errors,
            self._curvatures,
            context.precisions,
            context.floors,
            measure,
            0.0 if further else 1.0,
            context.hessians,
            context.weights,
            self.logits,
        )

    def _refresh(self) -> None:
        residuals(self.logits, self.scores, self._errors, self._curvatures)


def _bounded_step(hessian: Floats, gradient: Floats, floors: Floats) -> Floats:
    """The top of a quadratic with ``step >= floors``, by Murty's least-index pivoting."""
    held = np.zeros(len(gradient), bool)
    for _ in range(20 * len(gradient)):
        step = np.where(held, floors, 0.0)
        step[~held] = np.linalg.solve(hessian[~held][:, ~held], (gradient - hessian @ step)[~held])
        wrong = np.where(held, gradient - hessian @ step > 1e-9, step < floors - 1e-12)
        if not wrong.any():
            break
        held[wrong.argmax()] ^= True
    return np.maximum(step, floors)
