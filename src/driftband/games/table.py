"""An opponent model's table: a row for each action of each visited set."""

from statistics import NormalDist

import numpy as np
import polars as pl

from driftband.core.drift import Drift
from driftband.core.streams import Readings
from driftband.games.bands import HiddenBands, NoBands, ShownBands
from driftband.games.estimator import Estimator
from driftband.games.infosets import InfoSets
from driftband.games.noise import Noise, RecentChoiceBands
from driftband.games.views import Sight
from driftband.tracking.results import reading_columns

_DEVIATIONS = NormalDist().inv_cdf(0.95)


def tabulate(
    sets: InfoSets,
    estimator: Estimator,
    tracked: ShownBands | HiddenBands | NoBands,
    *,
    player: int,
    noise: Noise,
    drift: Drift | None,
    hands: int,
    joint: bool,
    identified: np.ndarray | bool | None = True,
    hidden: Sight | None = None,
) -> pl.DataFrame:
    """The table after `hands` hands. `hidden` is what we see, if that is not everything."""
    arrays, bands = sets.arrays, tracked.behaviour(hands + 1, joint=joint)
    if not isinstance(tracked, RecentChoiceBands):
        bands = noise.chosen_bands(sets, player, bands)
    played, variance, per_visit = estimator.behaviour_and_spread(hidden)
    estimate = noise.chosen(sets, player, played)
    reach = _DEVIATIONS * np.sqrt(noise.chosen_variance(sets, player, played, variance))
    # As in Wilson's interval, a rare action's range reaches further up than down.
    skew = (0.5 - played) * (1 - 1 / (1 + _DEVIATIONS**2 * per_visit))
    visits = estimator.visits()
    readings = Readings(
        estimate[:, None],
        visits if hidden else visits.round().astype(int),
        bands.lower,
        bands.upper,
        recent_visits=None if drift else visits if hidden else bands.window.astype(int),
        estimate_low=(estimate - reach + np.minimum(skew, 0)).clip(0, 1),
        estimate_high=(estimate + reach + np.maximum(skew, 0)).clip(0, 1),
    )
    table = pl.DataFrame(
        {
            "hand": np.full(len(played), hands),
            "information_set": pl.Series(["", *(name for _, name in sets.keys)])[arrays.set_of + 1],
            "action": arrays.action,
            **reading_columns(readings),
        }
    ).with_columns(identified=pl.lit(identified, pl.Boolean))
    if drift:
        table = table.with_columns(drift_exceeded=bands.alarms)
    return table.filter(sets.belong_to(player) & (visits > 0) & (arrays.size > 1))
