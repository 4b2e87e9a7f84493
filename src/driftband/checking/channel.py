"""Whether the channel holds on the rows that carry the true action."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftband.checking.log import POOLED, Log, Visits
from driftband.checking.stretches import (
    Evidence,
    action_targets,
    cost_each,
    mean_targets,
    scan,
    telling_signals,
)
from driftband.checking.verdicts import Finding
from driftband.core import threads
from driftband.kernels.checking import wandering
from driftband.kernels.checking.stretches import Targets

_DECLARED, _OVER_TIME, _BY_KEY = "declared channel", "channel over time", "channel by key"
_PASSED = {
    _DECLARED: "Where the true action is known, no stretch contradicts it.",
    _OVER_TIME: "No change over time shows.",
    _BY_KEY: "No difference between keys shows.",
}


@dataclass(frozen=True, order=True)
class _Fault:
    """Evidence for a finding. The one with the most `merit` is shown."""

    merit: float
    name: str
    detail: str


def channel_findings(log: Log, risk: float) -> Iterator[Finding]:
    """Among the rows of one true action, each signal's rate should be the channel's constant."""
    is_shared = len(log.channels) == 1 and len(log.visits.runs.streams) > 1
    # A channel declared within intervals may vary.
    is_fixed = not log.is_per_row and all(c.entry_limits is None for c in log.run.channels.channels)
    tests = {_DECLARED: log.is_declared, _OVER_TIME: is_fixed, _BY_KEY: is_fixed and is_shared}
    groupings = [log.visits, log.pooled()] if is_shared else [log.visits]
    risk /= 2 * len(groupings) * len(log.actions)
    faults: list[_Fault] = []
    for action, targets in enumerate(_targets(log)):
        for grouping in groupings:
            visits = grouping.where_truth_is(action)
            if len(visits.runs.rows):
                faults += _faults(visits, targets, log, action, risk)
                if is_fixed and not visits.has_slack:
                    faults += _wandering(visits, log, action, risk)
    for name in filter(tests.get, tests):
        worst = max((fault for fault in faults if fault.name == name), default=None)
        yield Finding(name, worst is not None, worst.detail if worst else _PASSED[name])


def _targets(log: Log) -> Iterable[Targets]:
    """For each true action, what is bounded on its rows, and the range that the channel allows."""
    if log.is_per_row:  # the probability of the second action is then known to be 0 or 1
        return [action_targets(log)._replace(allowed=np.full((1, 1, 2), known)) for known in (0, 1)]
    telling = telling_signals(log)
    values = np.eye(telling.stop)[None, :, telling]
    if not log.is_declared:
        return [mean_targets(values, np.tile([0, 1], (1, values.shape[2], 1)))] * len(log.actions)
    return (mean_targets(values, each) for each in np.moveaxis(log.entry_limits[:, telling], 2, 0))


def _faults(
    visits: Visits, targets: Targets, log: Log, action: int, risk: float
) -> Iterator[_Fault]:
    stretches = scan(visits, targets, risk)
    if breach := stretches.breach:
        target, note = breach
        if log.is_per_row:
            detail = f"Signals do not follow guess and slip {_place(note, log)}."
        else:
            allowed = targets.allowed[int(note["channel"]), target]
            declared = " to ".join(dict.fromkeys(f"{limit:.3g}" for limit in allowed))
            rate = f"{_subject(log, action, target)} {_rate(note, log)}"
            detail = f"{rate}, but the channel says {declared}."
        yield _Fault(note["merit"], _DECLARED, detail)
    for name, pair in ((_OVER_TIME, stretches.change), (_BY_KEY, stretches.difference)):
        if pair:
            yield _disagreement(name, pair, log, action)


def _disagreement(name: str, pair: Evidence, log: Log, action: int) -> _Fault:
    target, (low, high) = pair
    detail = f"{_subject(log, action, target)} {_rate(low, log)}, but {_rate(high, log)}."
    return _Fault(high["lower"] - low["upper"], name, detail)


def _subject(log: Log, action: int, target: int) -> str:
    signal = log.channels[0].signals[telling_signals(log)][target]
    return f"When the action is {log.actions[action]!r}, the rate of the signal {signal!r} is"


def _place(note: Any, log: Log) -> str:
    return log.place(note["stream"], note["first"], note["last"])


def _rate(note: Any, log: Log) -> str:
    low, high = math.floor(note["lower"] * 1000), math.ceil(note["upper"] * 1000)
    return f"{low / 1000:g} to {high / 1000:g} {_place(note, log)}"


def _wandering(visits: Visits, log: Log, action: int, risk: float) -> Iterator[_Fault]:
    """Many small changes, none of which shows alone, make recent signals a good forecast."""
    streams, forecasts = visits.runs.streams, len(wandering.MEMORIES)
    if streams[0] == POOLED and log.run.settings.columns.time is None:
        return  # a single round has nothing before it
    gains, size = np.empty(len(streams)), len(log.channels[0].signals) + 1

    def forecast(_: int, piece: slice) -> None:
        states = np.empty((forecasts, wandering.RECENT + size))
        runs = visits.part(piece)
        wandering.forecast_runs(visits.events, runs, np.empty(size), states, gains[piece])

    threads.each(forecast, visits.pieces())
    if (gain := gains.max()) > cost_each(len(gains), risk / forecasts):
        detail = (
            f"When the action is {log.actions[action]!r}, signal rates wander"
            f"{log.whose(streams[gains.argmax()])}: recent rows predict the next signal better "
            f"than any fixed channel can (likelihood ratio 10^{gain / math.log(10):.0f}). "
            "Corrected rates are then biased."
        )
        yield _Fault(-1 / gain, _OVER_TIME, detail)  # two stretches that differ say more
