"""The law of the signal given the hidden action."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftband.core import binomial
from driftband.core.checks import number, probability
from driftband.errors import DriftbandError, listing

MAX_LABELS = 1000
RANK_TOLERANCE = 1e-9
# Thirds written to three decimals still sum to 1.
_SUM_TOLERANCE = 2e-3
# Pairs with no more different scores than this have them as labels.
_MOST_GRADES = 12

Matrix = NDArray[np.float64]
Rate = float | tuple[float, float]


class NoInformationError(DriftbandError):
    """A channel that cannot tell any actions apart."""

    def __init__(self, problem: str, signals: Iterable[Any], actions: Iterable[Any]) -> None:
        super().__init__(problem)
        self.labels = signals, actions

    def __reduce__(self) -> tuple[Any, ...]:
        return DriftbandError, self.args


class Channel:
    """A known, noisy channel from hidden actions to observed signals.

    Parameters
    ----------
    matrix
        ``matrix[signal, action]`` is the chance of that signal given that action, so each column
        sums to 1. This is the paper's B.
    signals, actions
        The labels of its rows and columns; 0, 1, ... by default.

    Examples
    --------
    >>> channel = Channel([[0.9, 0.2], [0.1, 0.8]], signals=["-", "+"], actions=["well", "ill"])
    >>> channel.rank, round(channel.noise_gain, 3)
    (2, 1.429)
    """

    def __init__(
        self,
        matrix: ArrayLike,
        signals: Iterable[Any] | None = None,
        actions: Iterable[Any] | None = None,
    ) -> None:
        self.matrix = _stochastic(_as_matrix(matrix))
        self.matrix.flags.writeable = False
        self.signals = _labels("signals", signals, self.matrix.shape[0])
        self.actions = _labels("actions", actions, self.matrix.shape[1])
        self.pair_counts: Matrix | None = None
        self.entry_limits: Matrix | None = None
        self.is_from_scores = False  # the pairs' signals were probabilities, not verdicts
        if np.ptp(self.matrix, axis=1).max() <= RANK_TOLERANCE:
            raise NoInformationError(
                "This channel carries no information: every action gives the same signal rates "
                "(its rank is 1, as when guess + slip = 1). No amount of data can tell the "
                "actions apart; check its numbers, or observe through another channel.",
                self.signals,
                self.actions,
            )

    @classmethod
    def blind(cls, signals: Iterable[Any], actions: Iterable[Any]) -> Self:
        """A channel that says nothing, for one key among others."""
        signals, actions = tuple(signals), tuple(actions)
        rows = np.arange(len(signals))[:, None]
        channel = cls(rows == np.arange(len(actions)) % 2, signals, actions)
        channel.matrix = np.full(channel.matrix.shape, 1 / len(signals))
        return channel

    @classmethod
    def direct(cls, actions: Iterable[Any] = (0, 1)) -> Self:
        """Actions that are seen without noise."""
        labels = _labels("actions", actions)
        return cls(np.eye(len(labels)), labels, labels)

    @classmethod
    def guess_slip(cls, guess: Rate, slip: Rate) -> Self:
        """A 0/1 channel: `guess` is the chance of a 1 given 0, and `slip` of a 0 given 1.

        Either may be an interval ``(low, high)``. Bands then hold for every value inside it, even
        one that changes from event to event, and the estimate uses its midpoint.

        >>> Channel.guess_slip(guess=0.25, slip=0.25).noise_gain
        2.0
        """
        guesses, slips = _interval("guess", guess), _interval("slip", slip)
        corners = np.array([[1 - guesses, slips], [guesses, 1 - slips]])
        channel = cls(corners.mean(axis=2))
        if np.ptp(corners, axis=2).any():
            channel.entry_limits = np.array([corners.min(axis=2), corners.max(axis=2)])
        return channel

    @classmethod
    def sensitivity_specificity(cls, sensitivity: Rate, specificity: Rate) -> Self:
        """A 0/1 test: the chances that it is right on a true 1 and on a true 0, or intervals."""
        guess_high, guess_low = 1 - _interval("specificity", specificity)
        slip_high, slip_low = 1 - _interval("sensitivity", sensitivity)
        return cls.guess_slip((guess_low, guess_high), (slip_low, slip_high))

    @classmethod
    def randomized_response(
        cls,
        truthful: float | None = None,
        *,
        epsilon: float | None = None,
        actions: Iterable[Any] = (0, 1),
    ) -> Self:
        """Answers that are the truth with chance `truthful`, and otherwise drawn uniformly.

        Alternatively, `epsilon` gives the channel that is ε-differentially private.

        >>> Channel.randomized_response(0.5).matrix.tolist()
        [[0.75, 0.25], [0.25, 0.75]]
        """
        labels = _labels("actions", actions)
        size = len(labels)
        if (truthful is None) == (epsilon is None):
            raise DriftbandError("Give randomized_response either truthful or epsilon.")
        if epsilon is not None:
            if number("epsilon", epsilon) < 0:
                raise DriftbandError(f"epsilon cannot be negative, and is {epsilon:g}.")
            truthful = -math.expm1(-epsilon) / (1 + (size - 1) * math.exp(-epsilon))
        share = probability("truthful", truthful)
        return cls(share * np.eye(size) + (1 - share) / size, labels, labels)

    @classmethod
    def from_confusion(
        cls,
        counts: ArrayLike,
        *,
        actions: Iterable[Any] | None = None,
        signals: Iterable[Any] | None = None,
    ) -> Self:
        """A channel measured by ``counts[true action, signal]``, as scikit-learn lays them out.

        Bands carry the uncertainty of the counts, within their one stated confidence. The counted
        cases must be separate from the tracked events, and not selected by their signal.
        `signals` default to `actions` when the counts are square.
        """
        table = _as_matrix(counts).T
        if (table != np.round(table)).any():
            raise DriftbandError(
                f"Confusion counts must be whole numbers, not {table[table % 1 > 0][0]:g}. Pass "
                "the raw counts, or give known rates to Channel(matrix)."
            )
        actions = _labels("actions", actions, table.shape[1])
        totals = table.sum(axis=0)
        signals = actions if signals is None and len(table) == len(actions) else signals
        if not totals.all():
            raise NoInformationError(
                f"No labelled case has the action {actions[totals.argmin()]!r}, so its signal "
                "rates are unknown. Label some, or leave that action out.",
                _labels("signals", signals, len(table)),
                actions,
            )
        channel = cls(table / totals, signals, actions)
        channel.pair_counts = table
        return channel

    @classmethod
    def from_pairs(cls, *, signals: Iterable[Any], actions: Iterable[Any]) -> Self:
        """A channel measured on labelled cases: one signal and one true action for each.

        With two actions, the signals may be a classifier's probabilities. See `from_confusion`
        for what bands then assume.

        >>> channel = Channel.from_pairs(signals=[0, 0, 0, 1, 1], actions=[0, 0, 1, 1, 1])
        >>> channel.pair_counts.tolist()
        [[2.0, 1.0], [0.0, 2.0]]
        """
        seen, true = _plain("signals", signals), _plain("actions", actions)
        if len(seen) != len(true):
            raise DriftbandError(
                f"There are {len(seen):,} signals and {len(true):,} actions; give one of each "
                "for every labelled case."
            )
        pairs = Counter(zip(true, seen, strict=True))
        for pair in pairs:
            if any(map(is_null, pair)):
                raise DriftbandError(
                    f"A labelled case has the action {pair[0]!r} and the signal {pair[1]!r}. "
                    "Leave out the cases where either is missing."
                )
        known = _labels("actions", in_order({action for action, _ in pairs}))
        emitted = {signal for _, signal in pairs}
        are_scores = all(isinstance(s, int | float) and 0 <= s <= 1 for s in emitted)
        if are_scores and len(known) == 2 and len(emitted) > _MOST_GRADES:
            return cls.from_scores(np.array(seen), np.array(true) == known[1], known)
        # A classifier may later give a class that it never gave here.
        possible = _labels("signals", known if emitted <= set(known) else in_order(emitted))
        counts = [[pairs[action, signal] for signal in possible] for action in known]
        return cls.from_confusion(counts, actions=known, signals=possible)

    @classmethod
    def from_scores(cls, scores: Matrix, is_second: np.ndarray, actions: Iterable[Any]) -> Self:
        """`from_pairs`, for scores from 0 to 1 and whether each case has the second action."""
        cases = np.bincount(is_second, minlength=2)
        totals = np.bincount(is_second, scores, 2)
        table = np.array([cases - totals, totals])
        if not cases.all():
            return cls.from_confusion(table.T.round(), actions=actions, signals=(0, 1))
        channel = cls(table / cases, (0, 1), actions)
        channel.pair_counts, channel.is_from_scores = table, True
        return channel

    def ending_with(self, action: Any) -> Self:
        """This channel of two actions, with `action` as the second."""
        if self.actions[1] == action:
            return self
        fields = {
            name: np.flip(values, -1).tolist()
            for name, values in self.to_dict().items()
            if name in ("matrix", "pair_counts", "entry_limits")
        }
        if self.is_direct:
            fields = {"signals": self.signals[::-1]}
        return self.from_dict(self.to_dict() | fields | {"actions": self.actions[::-1]})

    def needs_verdicts(self, score: float) -> str:
        """What is wrong with giving this score to a channel that was measured on verdicts."""
        return (
            f"The signal {score:.4g} is a probability, but the channel was measured on 0/1 "
            "verdicts, whose errors differ. Measure it on pairs that have the probabilities, or "
            "round the log's signals as the pairs' were rounded."
        )

    @cached_property
    def is_direct(self) -> bool:
        """Whether each signal is its action."""
        return self.is_exact and np.array_equal(self.matrix, np.eye(len(self.actions)))

    @property
    def is_exact(self) -> bool:
        """Whether the matrix is known, rather than measured or known within intervals."""
        return self.pair_counts is None and self.entry_limits is None

    @cached_property
    def takes_scores(self) -> bool:
        """Whether this is a 0/1 channel, which also takes scores between 0 and 1."""
        return len(self.actions) == 2 and set(self.signals) == {0, 1}

    @cached_property
    def is_flipped(self) -> bool:
        """Whether, of two signals and two actions, the second action favours the first signal."""
        return self.matrix.shape == (2, 2) and bool(self.matrix[1, 1] < self.matrix[1, 0])

    @cached_property
    def rank(self) -> int:
        """The matrix's rank. Every action is identified when it equals their number."""
        return int(np.linalg.matrix_rank(self.matrix, tol=RANK_TOLERANCE))

    @cached_property
    def noise_gain(self) -> float:
        """The factor by which undoing the channel magnifies sampling error: the paper's κ°.

        It is 1 for direct observation, and infinite when the rank is deficient.
        """
        if self.rank < len(self.actions):
            return math.inf
        inverse = np.linalg.pinv(self.matrix)
        return round(float(np.linalg.norm(inverse - inverse.mean(axis=1, keepdims=True), 2)), 12)

    def identifies(self, actions: Iterable[Any]) -> bool:
        """Whether signal rates always determine the total probability of these actions.

        >>> channel = Channel([[1, 0, 0], [0, 1, 1]], actions=["fold", "bet", "raise"])
        >>> channel.identifies(["bet"]), channel.identifies(["bet", "raise"])
        (False, True)
        """
        return bool(self.determines(self.indicator(actions)))

    def determines(self, indicators: Matrix) -> Any:
        """`identifies`, for each row of indicator vectors."""
        return (
            np.abs(indicators @ self.pseudoinverse @ self.matrix - indicators).max(axis=-1) < 1e-7
        )

    @cached_property
    def pseudoinverse(self) -> Matrix:
        """The matrix's Moore–Penrose inverse, of shape (actions, signals)."""
        return np.linalg.pinv(self.matrix, rtol=RANK_TOLERANCE).astype(float)

    def indicator(self, actions: Iterable[Any]) -> Matrix:
        """A vector with 1 at each of `actions`, in the channel's order."""
        members = np.zeros(len(self.actions))
        for action in _plain("A sum of actions", actions):
            if action not in self.actions:
                raise DriftbandError(
                    f"{action!r} is not an action of the channel: {listing(self.actions)}."
                )
            members[self.actions.index(action)] = 1
        return members

    def limits(self, risk: float) -> tuple[Matrix, Matrix]:
        """Lower and upper limits on all entries, wrong together with chance at most `risk`."""
        if self.entry_limits is not None:
            return self.entry_limits[0], self.entry_limits[1]
        if self.pair_counts is None:
            return self.matrix, self.matrix
        # With two signals, the limits on one row restate those on the other.
        each = risk / (self.matrix.size * (1 if len(self.signals) == 2 else 2))
        if self.is_from_scores:
            cases = self.pair_counts.sum(axis=0).round()
            low = np.vectorize(binomial.mean_lower_limit)(self.pair_counts, cases, each)
            return low, 1 - low[::-1]
        counts = self.pair_counts.astype(int)
        low, high = (
            np.vectorize(limit, otypes=[float])(counts, counts.sum(axis=0), each)
            for limit in (binomial.lower_limit, binomial.upper_limit)
        )
        return low, high

    def within_limits(self, risk: float) -> Self:
        """This channel with its pairs, if any, replaced by the `limits` that they give."""
        if self.pair_counts is None:
            return self
        channel = type(self)(self.matrix, self.signals, self.actions)
        channel.entry_limits = np.array(self.limits(risk))
        return channel

    def to_dict(self) -> dict[str, Any]:
        """Plain lists that `from_dict` turns back into this channel."""
        arrays = {name: getattr(self, name) for name in ("matrix", "pair_counts", "entry_limits")}
        lists = {name: array.tolist() for name, array in arrays.items() if array is not None}
        lists |= {"is_from_scores": True} if self.is_from_scores else {}
        return {"signals": list(self.signals), "actions": list(self.actions), **lists}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """The channel that `to_dict` described."""
        try:
            channel = cls(fields["matrix"], fields["signals"], fields["actions"])
        except NoInformationError as error:
            channel = cls.blind(*error.labels)
        channel.is_from_scores = "is_from_scores" in fields
        for name in fields.keys() & {"pair_counts", "entry_limits"}:
            setattr(channel, name, np.array(fields[name], dtype=float))
        return channel

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Channel) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.signals, self.actions, self.matrix.tobytes()))

    def __repr__(self) -> str:
        matrix = np.array2string(self.matrix, precision=4, separator=", ", threshold=100)
        note = "" if self.is_exact else " within intervals"
        if self.pair_counts is not None:
            note = f" from {self.pair_counts.sum():,.0f} pairs"
        return (
            f"Channel({' '.join(matrix.split())}{note}, "
            f"signals=[{listing(self.signals)}], actions=[{listing(self.actions)}])"
        )


def is_null(value: Any) -> bool:
    """Whether a label is missing: None, NaN, or pandas' NA."""
    return value is None or ((value == value) is not True and (value == value) is not np.True_)


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Labels sorted, with numbers before text."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def _plain(name: str, values: Iterable[Any]) -> list[Any]:
    """A list of Python's own values, from a list, an array or a table's column."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise DriftbandError(f"{name} must be a list of labels, not {values!r}.")
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            values = getattr(values, method)()
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _check_size(name: str, size: int) -> None:
    if not 2 <= size <= MAX_LABELS:
        remedy = "List every possible one." if size < 2 else "Merge the rare ones."
        raise DriftbandError(f"A channel takes 2 to {MAX_LABELS:,} {name}, not {size:,}. {remedy}")


def _labels(name: str, values: Iterable[Any] | None, size: int | None = None) -> tuple[Any, ...]:
    labels = tuple(range(size or 0) if values is None else _plain(name, values))
    if size is not None and len(labels) != size:
        raise DriftbandError(
            f"The matrix has {size} {name}, but {len(labels)} labels were given: {listing(labels)}."
        )
    _check_size(name, len(labels))
    for label in labels:
        if not isinstance(label, str | int | float) or is_null(label):
            raise DriftbandError(f"{name} must be text or numbers, not {label!r}.")
    label, times = Counter(labels).most_common(1)[0]
    if times > 1:
        raise DriftbandError(f"{name} lists {label!r} {times} times; give each label once.")
    return labels


def _interval(name: str, value: Rate) -> Matrix:
    if isinstance(value, str):
        raise DriftbandError(
            f"{name} must be a number, not {value!r}. For a column, use track({name}={value!r})."
        )
    ends = list(value) if isinstance(value, tuple | list) else [value, value]
    limits = np.array([probability(name, end) for end in ends])
    if len(limits) != 2 or limits[0] > limits[1]:
        raise DriftbandError(f"An interval on {name} is a pair (low, high), not {value!r}.")
    return limits


def _as_matrix(values: ArrayLike) -> Matrix:
    try:
        matrix = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise DriftbandError(f"A channel's matrix is a rectangle of numbers: {error}") from None
    if matrix.ndim != 2:
        raise DriftbandError(f"A channel's matrix has rows and columns, not shape {matrix.shape}.")
    _check_size("signals", matrix.shape[0])
    _check_size("actions", matrix.shape[1])
    for row, column in np.argwhere(~(np.isfinite(matrix) & (matrix >= 0))):
        raise DriftbandError(
            f"The channel's entry [{row}, {column}] is {matrix[row, column]:g}; "
            "each must be a finite number, 0 or more."
        )
    return matrix


def _stochastic(matrix: Matrix) -> Matrix:
    sums = matrix.sum(axis=0)
    worst = int(np.abs(sums - 1).argmax())
    if abs(sums[worst] - 1) <= _SUM_TOLERANCE:
        return matrix if abs(sums[worst] - 1) < 1e-12 else matrix / sums
    if np.abs(matrix.sum(axis=1) - 1).max() <= _SUM_TOLERANCE:
        remedy = "The rows sum to 1: pass the transpose, matrix.T."
    elif (matrix == np.round(matrix)).all():
        remedy = "For counts, as from scikit-learn's confusion_matrix, use Channel.from_confusion."
    else:
        remedy = "matrix[signal, action] is the chance of that signal given that action."
    raise DriftbandError(f"Channel column {worst} sums to {sums[worst]:g}, not 1. {remedy}")
