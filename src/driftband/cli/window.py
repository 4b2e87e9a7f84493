"""`driftband track --window`: the paper's estimator."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter

from driftband.cli import console
from driftband.cli.options import DriftOptions
from driftband.errors import DriftbandError

if TYPE_CHECKING:
    from driftband.report.track_report import TrackReport
    from driftband.theory import WindowChoice
    from driftband.tracking.windowed import Window


@Parameter(name="*", group=Group("The paper's estimator", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class WindowOptions:
    """A sliding window, in place of the default method.

    Parameters
    ----------
    window
        Use a sliding window of this many rounds (500) or this duration (7d), with no band. With
        "paper", Theorem 1 gives the window and a band, from --lipschitz, --horizon and
        --visit-rate.
    visit_rate
        For --window paper: the least chance that a round is a visit, the paper's δ.
    """

    window: str | None = None
    visit_rate: float | None = None

    def build(self, drift: DriftOptions) -> Window | None:
        """The window as `track` takes it, if any."""
        if (self.window or "").strip().lower() != "paper":
            if self.visit_rate is not None:
                raise DriftbandError("--visit-rate is only for --window paper. Leave it out.")
            try:
                return None if self.window is None else float(self.window)
            except ValueError:
                return self.window
        from driftband.theory import Assumptions

        if self.visit_rate is None or drift.lipschitz is None or drift.horizon is None:
            raise DriftbandError("--window paper needs --lipschitz, --horizon and --visit-rate.")
        return Assumptions(
            visit_rate=self.visit_rate,
            lipschitz=drift.lipschitz,
            horizon=drift.horizon,  # type: ignore[arg-type]
            exponent=drift.exponent,
        )


def track_window(
    files: Sequence[str],
    options: dict[str, Any],
    window: Window,
    *,
    history: bool,
    out: str | None,
    page: TrackReport | None = None,
) -> None:
    """Read the files whole, run the paper's estimator with `track`'s `options`, and deliver."""
    from driftband.tables.reading import read_table
    from driftband.tables.writing import write_table
    from driftband.theory import Assumptions
    from driftband.tracking.settings import settings_of
    from driftband.tracking.windowed import track_windowed

    settings = settings_of(**{name: options[name] for name in options.keys() - {"date_order"}})
    if isinstance(window, Assumptions):
        settings = replace(settings, drift=None)  # It was given by --lipschitz and --horizon.
    source = read_table(files, columns=settings.columns.names)
    with console.compile_notice(), source.locating():
        result = track_windowed(
            source.frame, settings, window, history=history, date_order=options["date_order"]
        )
    skipped = Counter(source.skipped) + Counter(result.skipped)
    console.report_skipped(skipped)
    if out is None:
        console.print_table(result.table, round_up=["radius"])
    else:
        write_table(result.table, out)
    meaning = _meaning(result.choices, settings.confidence)
    if page:
        rounds = result.table
        if not history:
            order = options["date_order"]
            rounds = track_windowed(
                source.frame, settings, window, history=True, date_order=order
            ).table
        page.write_history(settings, rounds, skipped, meaning.splitlines())
    (console.say if out is None else console.notice)(meaning)


def _meaning(choices: Sequence[WindowChoice], confidence: float) -> str:
    from driftband.errors import percent

    if not choices:
        return "Nothing here is certified: the estimate is the paper's, over the window you gave."
    choice = choices[0]
    if len(choices) > 1:
        regimes = Counter(each.regime for each in choices).items()
        found = "Theorem 1's regimes, by channel: " + ", ".join(f"{n:,} {r}" for r, n in regimes)
    elif choice.radius is None:
        return (
            "Nothing here is certified. Theorem 1's regime is inadmissible: it needs "
            f"{choice.min_window:,} rounds, more than the horizon. The default method has no "
            "such limit."
        )
    else:
        found = (
            f"Theorem 1's regime is {choice.regime}: a window of {choice.window:,} rounds, with "
            f"l2 radius {math.ceil(choice.radius * 1000) / 1000}"
        )
    return (
        f"{found}.\nCertified ({percent(confidence)} per stream, at all rounds at once): the "
        "probability is between lower and upper, if the drift and channel hold. A window with "
        "under half its expected visits has no radius, and the band [0, 1]."
    )
