"""How fast the probabilities certainly move."""

import numpy as np

from driftband.checking.log import Log
from driftband.checking.stretches import Stretches
from driftband.checking.verdicts import Finding, rounded_down
from driftband.kernels.checking.stretches import RISE


def rates_of(stretches: Stretches, log: Log) -> np.ndarray:
    """For each stream, lower bounds on its fastest rise and fall, per unit of the log's clock."""
    return stretches.speeds["rate"] / log.pace.per_tick()[0]


def drift_finding(stretches: Stretches, log: Log) -> Finding:
    """Whether some action or sum, in some stream, moves faster than declared."""
    drift = log.run.settings.drift
    if drift is None:
        return Finding("drift", None, "No drift was declared.")
    declared = f"the declared drift ({drift.describe(log.unit)})"
    rates = rates_of(stretches, log)
    broken = rates > (drift.rise, drift.fall)
    if not broken.any():
        return Finding("drift", False, f"Nothing contradicts {declared}.")
    run, side = divmod(int((rates * broken).argmax()), 2)
    speed, model = stretches.speeds[run, side], log.run.streams.model
    target = int(speed["target"]) + (model.sizes.actions == 2)
    subject = f"the {'action' if target < model.sizes.actions else 'sum'} {model.labels[target]!r}"
    place = log.place(log.visits.runs.streams[run], speed["since"], speed["until"])
    among = f" in {broken.any(axis=1).sum():,} of {len(rates):,} streams" if len(rates) > 1 else ""
    return Finding(
        "drift",
        True,
        f"The probability moves faster than {declared}{among}. That of {subject} "
        f"{'rose' if side == RISE else 'fell'} by at least {rounded_down(rates[run, side]):g} per "
        f"{log.unit} {place}.",
    )
