"""Audited streams, as NumPy sees them: their model, their states, and what these can refute."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from driftband.core.audit_dynamics import dynamics
from driftband.core.channel import Matrix
from driftband.core.judge import MAX_AUDITED_LABELS, Judge
from driftband.errors import DriftbandError
from driftband.kernels.audit.evidence import DOUBT

#: The log likelihood ratio at which stated chances are refused.
_REFUTED = 25.0
_LATE_SHARE = 1 / 3  # of a stream, at its end, whose audits may not be in yet
ZERO_CHANCE = (
    "is the chance of an audit on a row that has a truth. Give the chance that the row had of "
    "being audited; or if it was picked by hand, leave its truth blank."
)
NO_CHANCE = (
    "is no chance of an audit. Every row needs its chance, audited or not. Fill it in, or leave "
    "out audit_rate."
)


class ContradictedChancesError(DriftbandError):
    """The audits cannot have been drawn with their stated chances, in one `stream` or in all."""

    def __init__(self, problem: str, stream: int | None = None) -> None:
        super().__init__(problem)
        self.stream = stream


def refuse_large(judge: Judge, actions: int) -> None:
    """Every signal is counted against every action."""
    if (most := max(len(judge.says) - 1, actions)) > MAX_AUDITED_LABELS:
        raise DriftbandError(
            f"With audits, the limit is {MAX_AUDITED_LABELS} signals and as many actions, and "
            f"there are {most:,}. Merge the rare ones, or scale a score to lie between 0 and 1."
        )


def pack(model: np.void, judge: Judge, members: Matrix) -> None:
    """Fill in the model. `members` marks the actions in each action and sum."""
    actions = members.shape[1]
    model["is_stated"], model["dynamics"] = judge.is_stated, dynamics()
    model["members"], model["leanings"] = members, members @ judge.leanings(actions)
    model["names"] = members @ np.equal.outer(np.arange(actions), judge.says)


def checks(states: np.ndarray, segments: np.ndarray) -> Iterator[tuple[str, Any]]:
    """What every state satisfies, besides having no huge number."""
    own, latest = states["audits"], states["rounds"]["open"]
    for cells in (latest["cells"], *(own[name] for name in ("block", "bets", "pending", "recent"))):
        is_sound = (cells["audits"] <= cells["rows"] * (1 + 1e-9)).all()
        yield (
            "audits",
            is_sound and all((cells[name] >= 0).all() for name in cells.dtype.names or ()),
        )
    yield "visits", (latest["cells"]["rows"].sum(axis=1) == latest["visits"]).all()
    yield "visits", (own["block"]["rows"].sum(axis=1) <= own["held"]["count"]).all()
    yield "visits", not latest["weighed"]["count"].any()
    for sums in (own["held"], states["band"]["whole"], states["band"]["newest"], segments["sums"]):
        yield "evidence", all(np.isfinite(sums[name]).all() for name in sums.dtype.names or ())
        yield "variances", (sums["variances"] >= 0).all() and (sums["weights"] >= 0).all()
    yield "scales", (np.abs(states["band"]["scales"]) < 2000).all()
    yield "flags", np.isin(own["flagging"], (0, 1)).all()
    yield "weights", (own["banks"]["regimes"]["weight"] >= 0).all()


def refuse_contradictions(
    judge: Judge, tallies: np.ndarray, open_cells: list[np.ndarray], *, may_be_late: bool
) -> None:
    """Raise a `ContradictedChancesError` if some streams' audits belie their stated chances.

    `tallies` and the cells that they do not count yet are by [stream, signal].
    """
    recent = [sum(cells[name] for cells in open_cells) for name in ("expected", "audits")]
    in_all = tallies["expected"] + recent[0], tallies["found"] + recent[1]
    is_short = recent[1] < recent[0]
    late = (
        tallies[name] + is_short * own
        for name, own in zip(("short_expected", "short_found"), recent, strict=True)
    )
    rest = [whole - part for whole, part in zip(in_all, late, strict=True)]
    has_audits = in_all[1].any(axis=1, keepdims=True)
    is_excused = (rest[0] >= (1 - _LATE_SHARE) * in_all[0]) | ~has_audits | may_be_late
    names = judge.names(tallies["rows"] + sum(cells["rows"] for cells in open_cells))
    has_recovered = tallies["shortfall"] < tallies["most_shortfall"] - DOUBT
    faults = {
        "": _excess(*in_all) + _lack(*np.where(is_excused, rest, in_all)),
        ", and in one stretch far more": tallies["most_excess"],
        ", and in one stretch far fewer": tallies["most_shortfall"] * has_recovered,
    }
    for how, evidence in faults.items():
        if evidence.max(initial=0) > _REFUTED:
            place, signal = np.unravel_index(evidence.argmax(), evidence.shape)
            due, seen = (each[place, signal] for each in in_all)
            raise ContradictedChancesError(_fault(names[signal], due, seen, how), int(place))
    # Streams that are too short to show a fault may show it together.
    is_pooled = has_audits | (in_all[0].sum(axis=1, keepdims=True) < DOUBT)
    expected, found = (each.sum(axis=0, where=is_pooled) for each in in_all)
    is_due = bool(found.any()) and not may_be_late
    evidence = _excess(expected, found) + is_due * _lack((1 - _LATE_SHARE) * expected, found)
    if evidence[signal := evidence.argmax()] > _REFUTED:
        raise ContradictedChancesError(_fault(names[signal], expected[signal], found[signal], ""))


def _excess(expected: Any, found: Any) -> Matrix:
    return _deviance(expected, np.maximum(found, expected))


def _lack(expected: Any, found: Any) -> Matrix:
    return _deviance(expected, np.minimum(found, expected))


def _deviance(expected: Any, found: Any) -> Matrix:
    """Chernoff's exponent for a count of independent draws."""
    expected, found = np.maximum(expected, 1e-9), np.maximum(found, 1e-9)
    return found * np.log(found / expected) - found + expected


def _fault(signal: str, expected: float, found: float, how: str) -> str:
    return (
        f"The log contradicts audit_rate. Of the rows whose signal is {signal}, the "
        f"stated chances would audit about {expected:,.0f}, but {found:,.0f} have a truth"
        f"{how and f'{how} than stated'}. Give each row's real chance as a column, with 0 where no "
        "audit could happen; or leave out audit_rate, to use each signal's own share."
    )
