"""Track a hidden, drifting probability distribution through a known noisy channel."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftband.checking.check import check as check
    from driftband.core.channel import Channel as Channel
    from driftband.core.drift import Drift as Drift
    from driftband.core.tracker import Tracker as Tracker
    from driftband.errors import DriftbandError as DriftbandError
    from driftband.errors import NoAuditsWarning as NoAuditsWarning
    from driftband.errors import SkippedRowsWarning as SkippedRowsWarning
    from driftband.planning.audits import what_to_audit as what_to_audit
    from driftband.planning.planner import plan as plan
    from driftband.report.plots import plot as plot
    from driftband.report.reports import write_report as write_report
    from driftband.simulation.logs import simulate as simulate
    from driftband.tracking.keyed import KeyedTracker as KeyedTracker
    from driftband.tracking.track import track as track

# Names load on first use, so that `driftband --help` imports neither Numba nor Polars.
_HOMES = {
    "Channel": "core.channel",
    "Drift": "core.drift",
    "Tracker": "core.tracker",
    "KeyedTracker": "tracking.keyed",
    "track": "tracking.track",
    "check": "checking.check",
    "simulate": "simulation.logs",
    "DriftbandError": "errors",
    "SkippedRowsWarning": "errors",
    "NoAuditsWarning": "errors",
    "what_to_audit": "planning.audits",
    "plan": "planning.planner",
    "plot": "report.plots",
    "write_report": "report.reports",
}
_SUBPACKAGES = ("games", "learners", "theory")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*_HOMES, *_SUBPACKAGES})
