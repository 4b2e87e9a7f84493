"""What games in turns and repeated games have in common: of a model, and of a bot."""

from collections.abc import Iterable
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import polars as pl
import pyspiel

from driftband.core import checks
from driftband.core.drift import Drift
from driftband.core.meaning import Meaning, band_for
from driftband.core.model import checked_drift
from driftband.core.streams import Readings
from driftband.errors import DriftbandError, listing
from driftband.games.bands import HiddenBands, NoBands, ShownBands
from driftband.games.estimator import Estimator
from driftband.games.infosets import InfoSets, full_name
from driftband.games.noise import Channels, Noise, RecentChoiceBands, channels_from_json
from driftband.games.views import Sight
from driftband.tables import FilePath, archive
from driftband.tracking.results import reading_columns

KIND, VERSION = "opponent model", 2
_ROW = ("information_set", "action")
_DEVIATIONS = NormalDist().inv_cdf(0.95)  # to each end of a 90% range


class BaseModel:
    """An opponent model's settings, its tables, and its file."""

    def __init__(
        self,
        game: pyspiel.Game,
        player: int,
        drift: Drift | None,
        confidence: float,
        channel: Channels,
        record_every: int | None,
    ) -> None:
        self.game, self.player, self.drift = game, int(player), _per_hand(drift)
        self.confidence = 1 - checks.risk(confidence)
        self.record_every = record_every and checks.whole("record_every", record_every)
        self.hands = 0
        self._noise = Noise(channel)
        self._records: list[pl.DataFrame] = []

    def table(self, *, joint: bool = False) -> pl.DataFrame:
        """A row for each action of each set that has been visited."""
        raise NotImplementedError

    @property
    def meaning(self) -> Meaning:
        """What this model's tables mean."""
        return Meaning(
            keys=("information_set",),
            time="hand",
            band=band_for(self.drift),
            has_lasting_alarms=True,
            confidence=self.confidence,
            drift=self.drift,
            step="hand",
        )

    def history(self) -> pl.DataFrame:
        """The tables kept by `record_every`, one below another."""
        if not self.record_every:
            raise DriftbandError("No history is kept. Make the model with record_every=500, say.")
        # Format 1 kept no likely range and no names, so the columns are those of a table made now.
        now = self.table()
        history = pl.concat([now.clear(), *self._records], how="diagonal")
        history = history.update(now[*_ROW, "action_name"], on=_ROW)
        return self.meaning.attach(history)

    def _tabulate(
        self,
        sets: InfoSets,
        estimator: Estimator,
        tracked: ShownBands | HiddenBands | NoBands,
        *,
        action_names: pl.Series | None,
        joint: bool,
        identified: np.ndarray | bool | None = True,
        hidden: Sight | None = None,
    ) -> pl.DataFrame:
        """`table`. `hidden` is what we see, if that is not everything."""
        player, noise, drift, hands = self.player, self._noise, self.drift, self.hands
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
        names = pl.Series(["", *(name for _, name in sets.keys)])
        table = pl.DataFrame(
            {
                "hand": np.full(len(played), hands),
                "information_set": names[arrays.set_of + 1],
                "action": arrays.action,
                **reading_columns(readings),
            }
        ).with_columns(identified=pl.lit(identified, pl.Boolean))
        if drift:
            table = table.with_columns(drift_exceeded=bands.alarms)
        table = table.with_columns(action_name=pl.lit(action_names, pl.String))
        is_shown = sets.belong_to(player) & (visits > 0) & (arrays.size > 1)
        return self.meaning.attach(table.filter(is_shown))

    def _count_hand(self) -> None:
        self.hands += 1
        if self.record_every and self.hands % self.record_every == 0:
            self._records.append(self.table())

    def _write(
        self,
        path: FilePath,
        settings: dict[str, Any],
        arrays: dict[str, np.ndarray],
        tables: dict[str, pl.DataFrame],
        **header: Any,
    ) -> None:
        """Save what every model has, with the `settings` and the parts of this kind of model."""
        common = {name: getattr(self, name) for name in ("player", "confidence", "record_every")}
        header |= {
            "game": full_name(self.game),
            "settings": common | settings,
            "drift": self.drift and [self.drift.rise, self.drift.exponent],
            "channels": self._noise.to_json(),
            "hands": self.hands,
        }
        tables = tables | ({"history": self.history()} if self._records else {})
        archive.save(path, kind=KIND, version=VERSION, header=header, arrays=arrays, tables=tables)

    @classmethod
    def _as_saved(cls, saved: archive.Archive, game: pyspiel.Game, **options: Any) -> Self:
        """A model with the saved settings and history, which has learned nothing yet."""
        header = saved.header
        drift = header["drift"] and Drift(header["drift"][0], exponent=header["drift"][1])
        channel = channels_from_json(header["channels"])
        model = cls(game, drift=drift, channel=channel, **header["settings"], **options)
        model._records = [saved.tables["history"]] if "history" in saved.tables else []
        return model


def read_saved(path: FilePath, game: pyspiel.Game) -> archive.Archive:
    """The parts of a saved model of `game`."""
    saved = archive.load(path, kind=KIND, version=VERSION)
    if not isinstance(game, pyspiel.Game) or full_name(game) != saved.header["game"]:
        raise DriftbandError(f"{path} holds a model of {saved.header['game']!r}, not of {game}.")
    return saved


def _per_hand(drift: Drift | None) -> Drift | None:
    drift = checked_drift(drift)
    if drift and (drift.per is not None or drift.rise != drift.fall or drift.rise == np.inf):
        raise DriftbandError(
            f"A game's drift is one finite rate per hand, such as Drift(1e-5). This one {drift}."
        )
    return drift


class BaseBot(pyspiel.Bot):
    """The part of OpenSpiel's interface that does not depend on how a bot plays."""

    player: int

    def player_id(self) -> int:
        """The bot's seat."""
        return self.player

    def restart_at(self, state: pyspiel.State) -> None:
        """As `restart`."""
        self.restart()

    def provides_policy(self) -> bool:
        """True: `get_policy` and `step_with_policy` work."""
        return True


def unfit_model(
    model: object, game: pyspiel.Game, player: int, settings: Iterable[str]
) -> DriftbandError:
    """The error for a model that the bot in seat `player` cannot go on from."""
    return DriftbandError(
        f"model must be of player {1 - player} in {game}, and brings its own settings. "
        f"This is {model!r}" + (f", given with {listing(settings)}." if settings else ".")
    )
