"""What is known of a judge before any audit: its signals, and which action each one names."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from driftband.core.channel import Channel, Matrix
from driftband.core.labels import LabelCodes, SignalCodes
from driftband.errors import DriftbandError

#: A probability is one of the signals between these cuts, the upper one excluded.
CUTS = np.array([0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97], np.float32)
SCORES = Channel.direct()
MAX_AUDITED_LABELS = 64
NOT_A_PROBABILITY = "is not 0, 1 or a probability, as other signals are. Correct or empty it."
_SURENESS = 0.9  # the first guess at how often a label is right


@dataclass(frozen=True)
class Judge:
    """The signals of an audited log. One more, the last, is for any that is missing or unlisted.

    Attributes
    ----------
    labels
        The signals, or None for probabilities, among which are 0 and 1.
    says
        For each signal, the position of the action that it names, or −1.
    is_stated
        Whether each row has its chance of an audit.
    """

    labels: tuple[Any, ...] | None
    says: tuple[int, ...]
    is_stated: bool

    def __post_init__(self) -> None:
        signals = len(CUTS) + 1 if self.labels is None else len(self.labels)
        if len(self.says) != signals + 1 or {*map(type, self.says)} != {int}:
            raise ValueError("the judge's signals do not match what they say")

    @classmethod
    def of(cls, labels: tuple[Any, ...] | None, truths: SignalCodes, *, is_stated: bool) -> Self:
        """A judge whose signals name the actions that they would as truths."""
        shown = (0,) * 4 + (1,) * 4 if labels is None else labels
        codes = [truths.find(label) for label in shown]
        says = [int(code) if code is not None and code % 1 == 0 else -1 for code in codes]
        # With one label against the rest, signals in other words would all seem to deny it.
        is_telling = any(says)
        return cls(labels, (*(s if is_telling else -1 for s in says), -1), is_stated)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The judge whose fields were saved."""
        labels = None if saved["labels"] is None else tuple(saved["labels"])
        return cls(labels, tuple(saved["says"]), bool(saved["is_stated"]))

    def names(self, rows: np.ndarray) -> list[str]:
        """Each signal in words, given the `rows` that have had it, by [stream, signal]."""
        if self.labels is not None:
            return [*map(str, self.labels), "other or missing"]
        names = [*map(" to ".join, pairwise(f"{cut:.2g}" for cut in (0, *CUTS, 1))), "missing"]
        return names if rows[:, 1:-2].any() else ["0", *names[1:-2], "1", names[-1]]

    def leanings(self, actions: int) -> Matrix:
        """A first guess at each action's chance, by [action, signal]."""
        named = np.equal.outer(np.arange(actions), self.says)
        sureness = np.full(len(self.says), _SURENESS)
        if self.labels is None:
            sureness[1:-2] = 0.9, 0.8, 0.6, 0.6, 0.8, 0.9
        guesses = np.where(named, sureness, (1 - sureness) / (actions - 1))
        return np.where(named.any(axis=0), guesses, 1 / actions)


class JudgeCodes(dict[Any, float]):
    """The kernels' code for any of a judge's signals. Every row is a visit, so none is NaN."""

    def __init__(self, judge: Judge) -> None:
        self._other, self._labels = float(len(judge.says) - 1), judge.labels
        self._scores, self._known = SignalCodes(SCORES), LabelCodes(judge.labels or ())
        super().__init__({signal: self.of(signal) for signal in judge.labels or (0, 1)})

    def find(self, signal: Any) -> float | None:
        """The code of a signal, or None for one that should be a probability and is not."""
        code = (self._scores if self._labels is None else self._known).find(signal)
        if self._labels is not None or code != code:
            return code if code is not None and code == code else self._other
        return None if code is None else float(CUTS.searchsorted(np.float32(code), "right"))

    def of(self, signal: Any) -> float:
        """The code of a signal that must have one."""
        if (code := self.find(signal)) is None:
            raise DriftbandError(f"The signal {signal!r} {NOT_A_PROBABILITY}")
        return code
