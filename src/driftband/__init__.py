"""Track a hidden, drifting probability distribution through a known noisy channel."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftband.core.channel import Channel as Channel
    from driftband.core.drift import Drift as Drift
    from driftband.core.tracker import Tracker as Tracker
    from driftband.errors import DriftbandError as DriftbandError
    from driftband.errors import SkippedRowsWarning as SkippedRowsWarning
    from driftband.report.plots import plot as plot
    from driftband.report.reports import write_report as write_report
    from driftband.tables.checking import check as check
    from driftband.tables.keyed import KeyedTracker as KeyedTracker
    from driftband.tables.simulate import simulate as simulate
    from driftband.tables.track import track as track
    from driftband.theory.planner import plan as plan

# Names load on first use, so that `driftband --help` imports neither Numba nor Polars.
_HOMES = {
    "Channel": "core.channel",
    "Drift": "core.drift",
    "Tracker": "core.tracker",
    "KeyedTracker": "tables.keyed",
    "track": "scaleout",
    "check": "tables.checking",
    "simulate": "tables.simulate",
    "DriftbandError": "errors",
    "SkippedRowsWarning": "errors",
    "plan": "theory.planner",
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
