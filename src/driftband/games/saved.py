"""What the files of both kinds of opponent model have in common."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pyspiel

from driftband.core.drift import Drift
from driftband.errors import DriftbandError
from driftband.games.infosets import full_name
from driftband.games.noise import Noise
from driftband.tables import archive

KIND, VERSION = "opponent model", 2


def header_of(model: Any, noise: Noise, settings: Iterable[str]) -> dict[str, Any]:
    """A model's game, its hands so far, and its settings."""
    return {
        "game": full_name(model.game),
        "settings": {name: getattr(model, name) for name in settings},
        "drift": model.drift and [model.drift.rise, model.drift.exponent],
        "channels": noise.to_json(),
        "hands": model.hands,
    }


def settings_in(header: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that make the model again."""
    drift = header["drift"] and Drift(header["drift"][0], exponent=header["drift"][1])
    return {**header["settings"], "drift": drift, "channel": Noise.from_json(header["channels"])}


def save(path: str | os.PathLike[str], header: Any, arrays: Any, tables: Any) -> None:
    """Write a model's parts atomically."""
    archive.save(path, kind=KIND, version=VERSION, header=header, arrays=arrays, tables=tables)


def load(path: str | os.PathLike[str], game: pyspiel.Game) -> Any:
    """The parts of a saved model of `game`."""
    saved = archive.load(path, kind=KIND, version=VERSION)
    if not isinstance(game, pyspiel.Game) or full_name(game) != saved.header["game"]:
        raise DriftbandError(f"{path} holds a model of {saved.header['game']!r}, not of {game}.")
    return saved
