"""Certified bounds on the averages over stretches of a log, at every length at once."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from driftband.checking.log import Log, Visits
from driftband.core import threads
from driftband.core.model import model_of
from driftband.kernels.checking import stretches as kernel
from driftband.kernels.checking.stretches import HIGH, LOW, NOTE, SPEED, Targets
from driftband.kernels.checking.visits import new_room
from driftband.kernels.layout import slots

#: A target's position, and the notes on one or two stretches that tell against the assumptions.
Evidence = tuple[int, Any]


@dataclass(frozen=True)
class Stretches:
    """What a scan kept: `notes` by piece, kind, target and side, and the rest by run."""

    notes: np.ndarray
    speeds: np.ndarray
    visits: np.ndarray

    @property
    def breach(self) -> Evidence | None:
        """The stretch that is furthest outside a target's allowed range, in visits."""
        notes = self.notes[:, kernel.BREACH, :, LOW]
        return _best(notes, notes["merit"])

    @property
    def change(self) -> Evidence | None:
        """The two stretches of one run that are furthest apart, if any certainly differ."""
        return _furthest_apart(self.notes[:, kernel.CHANGE])

    @property
    def difference(self) -> Evidence | None:
        """The two whole runs that are furthest apart, if any certainly differ."""
        notes = self.notes[:, kernel.WHOLES]
        return _furthest_apart(np.take_along_axis(notes, notes["merit"].argmax(0)[None], 0))


def _best(notes: np.ndarray, merits: np.ndarray) -> Evidence | None:
    piece, target = np.unravel_index(merits.argmax(), merits.shape)
    return (int(target), notes[piece, target]) if merits[piece, target] > 0 else None


def _furthest_apart(pairs: np.ndarray) -> Evidence | None:
    return _best(pairs, pairs["merit"][..., LOW] + pairs["merit"][..., HIGH] - 1)


def _share(index: Any) -> Any:
    """Shares for the indices 0, 1, 2, ..., which sum to 1."""
    return 6 / ((index + 6) * (index + 7))


def cost_each(tests: Any, risk: float) -> Any:
    """−log of the risk for each of so many tests, whose number may depend on the signals."""
    octave = np.ceil(np.log2(tests))
    return octave * math.log(2) - np.log(risk * _share(octave))


def scan(visits: Visits, targets: Targets, risk: float, exponent: float | None = None) -> Stretches:
    """Bound the targets over every stretch. All bounds hold together with chance 1 − `risk`.

    With a Hölder `exponent`, this finds each run's speeds instead of changes and differences.
    """
    events, runs = visits.events, len(visits.runs.streams)
    (_, signals, scores), bounded = targets.values.shape, targets.allowed.shape[1]
    costs = _costs(visits, risk / (2 * scores))
    pieces, levels = visits.pieces(), len(costs)
    notes = np.zeros((len(pieces), len(kernel.KINDS), bounded, 2, slots(NOTE)))
    speeds, counts = np.zeros((0 if exponent is None else runs, 2, slots(SPEED))), np.zeros(runs)
    targets = Targets(*(np.ascontiguousarray(array, float) for array in targets))

    def scan_piece(number: int, piece: slice) -> None:
        state = kernel.Scan(
            costs=costs,
            exponent=exponent or 1.0,
            room=new_room(),
            signals=np.zeros(signals + 1),
            sums=np.zeros((levels, kernel.TOTALS + scores)),
            bounds=np.zeros((levels, kernel.LAGS, 2, bounded)),
            spans=np.zeros((levels, kernel.LAGS, 2)),
            notes=notes[number],
            speeds=speeds[piece],
            visits=counts[piece],
        )
        kernel.scan_runs(events, visits.part(piece), targets, state)

    threads.each(scan_piece, pieces)
    return Stretches(notes.view(NOTE)[..., 0], speeds.view(SPEED)[..., 0], counts)


def _costs(visits: Visits, risk: float) -> np.ndarray:
    """For each level, the cost of one stretch, from the most that the runs can have."""
    rows = np.diff(visits.runs.edges)
    shortest = rows if len(visits.events.count) else -(-rows // kernel.SHORTEST)
    lengths, runs = np.unique_counts(shortest)
    levels = np.arange((int(lengths[-1]) - 1).bit_length() + 1)
    stretches = (((lengths - 1) >> levels[:, None]) + 1) @ runs
    return cost_each(stretches, risk) - np.log(_share(levels))


def action_targets(log: Log) -> Targets:
    """The actions and the sums. Of two actions, the second stands for both."""
    model = log.run.streams.model
    if any(channel.pair_counts is not None for channel in model.channels):
        model = model_of(log.channels, None, model.confidence, dict(model.sums))
    lines = model.scores[["target", "low_base", "low_gap", "high_base", "high_gap"]]
    anywhere = np.tile([0.0, 1.0], (1, model.sizes.targets, 1))
    values = model.scores["values"].transpose(0, 2, 1)
    return Targets(values, structured_to_unstructured(lines), anywhere)


def mean_targets(values: np.ndarray, allowed: np.ndarray) -> Targets:
    """The plain means of scores, whose `values` have the shape (channel, signal, score)."""
    lines = np.tile([0.0, 0.0, 1.0, 0.0, 1.0], (1, values.shape[2], 1))
    lines[0, :, 0] = np.arange(values.shape[2])
    return Targets(values, lines, allowed)


def telling_signals(log: Log) -> slice:
    """The signals whose rates are worth testing. Of two, the second stands for both."""
    size = len(log.channels[0].signals)
    return slice(1 if size == 2 else 0, size)
