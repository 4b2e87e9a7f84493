"""The sizes and records that the blocks of a tracking kernel share.

Events are gathered into *rounds*. Each block takes rounds into its own *state*, under its own
*model*, and fills in its own part of a *reading*. NumPy sees all of these as records with named
fields; kernels see flat arrays of float64 *slots*, so one compiled kernel serves every size.
"""

from typing import NamedTuple

import numpy as np

from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.memory import tail

MAX_VISITS = 2**48
MAX_TIME = 1e100
AUDIT_TILTS = 20


class _Sizes(NamedTuple):
    binary: bool  # two signals and two actions
    per_row: bool  # binary, and each event has its own guess and slip
    has_cycle: bool
    has_limits: bool  # there are alerts
    signals: int
    actions: int
    scores: int
    targets: int  # what is bounded: the second of two actions, or every action and sum
    columns: int  # what is read: every action and sum
    rates: int  # the signals that are counted: the second of a binary channel's, or all
    sums_size: int  # the slots in the band's sums over some visits
    round_size: int
    reading_size: int


class Sizes(_Sizes):
    """What the channel, the declared sums and the options fix."""

    is_audited = False  # on the class, so that it is a constant in every kernel


class AuditedSizes(Sizes):
    """With audits, the signals are the judge's, and there is a score for each target."""

    is_audited = True


def sizes_of(
    *,
    signals: int,
    actions: int,
    sums: int,
    scores: int,
    per_row: bool,
    has_cycle: bool = False,
    has_limits: bool = False,
    is_audited: bool = False,
) -> Sizes:
    """The sizes that follow from these."""
    binary = signals == actions == 2 and not is_audited
    targets = 1 if actions == 2 else actions + sums
    counts = signals, actions, scores, targets, actions + sums, 1 if binary else signals
    sizes = (AuditedSizes if is_audited else Sizes)(
        binary, per_row, has_cycle, has_limits, *counts, 0, 0, 0
    )
    return sizes._replace(
        sums_size=slots(sums_type(sizes)),
        round_size=slots(round_type(sizes)),
        reading_size=slots(reading_type(sizes)),
    )


@inlined
def period(visits: int) -> int:
    """A block does its slow work only when the visit count crosses a multiple of this."""
    return 16 if visits < 1024 else 32


def record(**fields: object) -> np.dtype:
    """A record of these fields, each a type or else the shape of an array of float64."""
    return np.dtype([(n, f if isinstance(f, np.dtype) else (float, f)) for n, f in fields.items()])


def slots(kind: np.dtype) -> int:
    """A record's size."""
    return kind.itemsize // 8


def offsets(kind: np.dtype) -> list[int]:
    """The slot at which each of a record's fields begins."""
    return [field[1] // 8 for field in (kind.fields or {}).values()]


def channel_sums(sizes: Sizes) -> dict[str, tuple[()]]:
    """With a channel per row, the mean score is g + ρθ. These fields hold Σg, Σρ and max ρ."""
    return {"bases": (), "gaps": (), "max_gap": ()} if sizes.per_row else {}


def cell_type(actions: int) -> np.dtype:
    """The rows with one signal, and their audits' weights and squared weights by true action.

    `eligible` rows had some chance of an audit, and `expected` is the sum of the stated chances.
    """
    scalars = dict.fromkeys(("max_weight", "rows", "eligible", "expected", "audits"), ())
    return record(**scalars, weights=actions, squares=actions)


def round_type(sizes: Sizes) -> np.dtype:
    """A round. Its time counts from the stream's first, and its totals are by signal.

    `slack` visits may have been changed, added or left out. `limits` are the greatest `above`
    and 1 − `below` among its visits. With audits it has cells, and room for the `weighed` sums of
    a block that it ends.
    """
    limits = {"limits": 2} if sizes.has_limits else {}
    scalars = dict.fromkeys(("time", "visits_before", "visits", "slack"), ())
    if sizes.is_audited:
        cells = np.dtype((cell_type(sizes.actions), sizes.signals))
        return record(**scalars, cells=cells, weighed=sums_type(sizes), **limits)
    return record(**scalars, totals=sizes.rates, **channel_sums(sizes), **limits)


def sums_type(sizes: Sizes) -> np.dtype:
    """The sums over some visits, and the time of the first, or −1 if that is not known.

    Times are weighted by ρ where that varies. Totals are by score.
    """
    scalars = dict.fromkeys(("since", "count", "times", "slack"), ())
    if sizes.is_audited:
        weighed = {
            "variances": sizes.scores,
            "weights": (),
            "evidence": (sizes.scores, 2, AUDIT_TILTS),
        }
        return record(**scalars, totals=sizes.scores, **weighed)
    return record(**scalars, totals=sizes.scores, **channel_sums(sizes))


#: What a reading has for each action and sum, in order.
BY_COLUMN = ("estimate", "estimate_low", "estimate_high", "lower", "upper")
ESTIMATE, ESTIMATE_LOW, ESTIMATE_HIGH, LOWER, UPPER = range(len(BY_COLUMN))
#: The same with audits.
AUDITED_BY_COLUMN = (*BY_COLUMN, "sensitivity", "specificity", "audits", "blind_visits")
SENSITIVITY, SPECIFICITY, AUDITS, BLIND_VISITS = range(len(BY_COLUMN), len(AUDITED_BY_COLUMN))


def kinds_of(sizes: Sizes) -> tuple[str, ...]:
    """What a reading has for each action and sum."""
    return AUDITED_BY_COLUMN if sizes.is_audited else BY_COLUMN


def reading_type(sizes: Sizes) -> np.dtype:
    """A reading. Its times count from the stream's first, and are negative or NaN for none.

    `alarm_visits` are the visits when the data last contradicted the assumptions, or 0.
    """
    band = ("recent_visits", "recent_since", "alarm_visits", "alarm_time")
    scalars = dict.fromkeys(("visits", *band, "alert_since", "above", "below"), ())
    return record(**scalars, **dict.fromkeys(kinds_of(sizes), sizes.columns))


@pasted
def part_of(sizes: Sizes, reading: np.ndarray, kind: int) -> np.ndarray:
    """A reading's values of one kind in `BY_COLUMN`."""
    return tail(reading, READ_COLUMNS + kind * sizes.columns)


@pasted
def weighed_of(sizes: Sizes, round: np.ndarray) -> np.ndarray:
    """With audits: the sums over the block that a round ends. Their count is 0 if it ends none."""
    return tail(round, sizes.round_size - 2 * sizes.has_limits - sizes.sums_size)


PLAIN = sizes_of(signals=2, actions=2, sums=0, scores=1, per_row=False)
PER_ROW = sizes_of(signals=2, actions=2, sums=0, scores=1, per_row=True)
TIME, VISITS_BEFORE, VISITS, SLACK, TOTALS, BASES, GAPS, MAX_GAP = offsets(round_type(PER_ROW))
(
    READ_VISITS, READ_RECENT_VISITS, READ_RECENT_SINCE, READ_ALARM_VISITS, READ_ALARM_TIME,
    READ_ALERT_SINCE, READ_ABOVE, READ_BELOW, READ_COLUMNS, *_,
) = offsets(reading_type(PLAIN))  # fmt: skip
