"""Seeded logs whose truth is known."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from driftband.core import checks
from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.model import checked_drift
from driftband.errors import DriftbandError, listing
from driftband.kernels.simulation import play

PATHS = ("walk", "constant", "ramp", "sine", "jump", "reactive")
VISITS = ("random", "bursts", "adaptive")
MAX_CELLS = 500_000_000
_BURST = 50


def simulate(
    rounds: int = 1000,
    *,
    streams: int = 1,
    path: str | ArrayLike = "walk",
    drift: Drift | None = None,
    start: float | Iterable[float] | None = None,
    end: float | Iterable[float] | None = None,
    channel: Channel | None = None,
    visit_rate: float = 1.0,
    visits: str = "random",
    seed: int = 0,
) -> pl.DataFrame:
    """Simulate a log, with the truth beside every signal.

    Parameters
    ----------
    path
        How the distribution moves between `start` and `end`. These obey `drift`: ``"constant"``;
        ``"ramp"``, back and forth at full speed; ``"sine"``; ``"walk"``, which changes speed at
        random; and ``"reactive"``, which runs at full speed away from what recent signals suggest.
        ``"jump"`` breaks it, halfway. Or give the truth itself, a row for each round.
    drift
        Per round. By default the path can cover the distance twice.
    start, end
        Distributions over the actions, or with two actions the second one's probability.
    visit_rate
        The share of rounds with a visit.
    visits
        ``"random"``; ``"bursts"``; or ``"adaptive"``, which visits more after the first signal.

    Returns
    -------
    polars.DataFrame
        A row per visit, in time order: `stream`, `time` (the round), `signal`, `hidden` (the action
        drawn), and the truth: `truth` for a 0/1 channel, otherwise `truth_<action>` for each.

    Examples
    --------
    >>> simulate(3, path="ramp", drift=Drift(0.125))["truth"].to_list()
    [0.25, 0.375, 0.5]
    """
    channel = Channel.direct() if channel is None else channel
    size = len(channel.actions)
    _check(rounds, streams, size, seed, visits)
    rate = checks.probability("visit_rate", visit_rate)
    random = np.random.default_rng(seed)
    shares = np.zeros((streams, rounds))
    if isinstance(path, str):
        leaning = 0.5 * np.eye(size)[[0, -1]] + 0.5 / size
        first = _distributions("start", leaning[0] if start is None else start, size)
        last = _distributions("end", leaning[1] if end is None else end, size)
        starts, moves = np.broadcast_to(first, (rounds, size)), (last - first)[0]
        speeds = _speeds(checked_drift(drift), moves, rounds)
        shares += _shares(path, shares.shape, *speeds, random)
    else:
        starts, moves, speeds = _distributions("path", path, size, rounds), np.zeros(size), (0, 0)

    chances = np.full((streams, rounds), rate)
    if visits == "bursts":
        spells = random.random((streams, rounds // _BURST + 1)) < rate
        chances[:] = np.repeat(spells, _BURST, axis=1)[:, :rounds]
    hidden, signals = np.empty((2, streams, rounds), np.int16)
    play(
        np.array(starts),
        moves,
        shares,
        np.cumsum(channel.matrix.T, axis=1),
        chances,
        min(rate, 1 - rate) * 0.9 if visits == "adaptive" else 0.0,
        np.array(speeds if isinstance(path, str) and path == "reactive" else (0, 0), float),
        random.random((streams, rounds, 3)),
        hidden,
        signals,
    )
    time, stream = np.nonzero(hidden.T >= 0)
    truth = starts[time] + shares[stream, time, None] * moves
    names = {f"truth_{action}": i for i, action in enumerate(channel.actions)}
    if set(channel.actions) == {0, 1}:
        names = {"truth": channel.actions.index(1)}
    return pl.DataFrame(
        {
            "stream": stream,
            "time": time + 1,
            "signal": pl.Series(channel.signals, strict=False).gather(signals[stream, time]),
            "hidden": pl.Series(channel.actions, strict=False).gather(hidden[stream, time]),
            **{name: truth[:, column] for name, column in names.items()},
        }
    )


def _check(rounds: int, streams: int, actions: int, seed: int, visits: str) -> None:
    for name, value, least in (("rounds", rounds, 1), ("streams", streams, 1), ("seed", seed, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise DriftbandError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    if int(rounds) * int(streams) * (actions + 3) > MAX_CELLS:
        raise DriftbandError(
            f"{rounds:,} rounds of {streams:,} streams are past the limit of "
            f"{MAX_CELLS // (actions + 3):,} in all. Simulate in parts, with different seeds."
        )
    if visits not in VISITS:
        raise DriftbandError(f"visits must be one of {listing(VISITS)}, not {visits!r}.")


def _distributions(name: str, values: Any, size: int, rows: int = 1) -> np.ndarray:
    array = np.asarray(values, float)
    if size == 2 and array.shape in ((rows,), ()):
        array = np.stack([1 - array, array], axis=-1)
    array = np.atleast_2d(array)
    if array.shape != (rows, size) or not ((array >= 0).all() and np.allclose(array.sum(1), 1)):
        each = f" in each of {rows:,} rows" if rows > 1 else ""
        raise DriftbandError(f"{name} must give {size} probabilities that sum to 1{each}.")
    return array


def _speeds(drift: Drift | None, moves: np.ndarray, rounds: int) -> tuple[float, float]:
    """The greatest steps toward the end and back, as shares of the whole distance."""
    distance = np.abs(moves).sum() / 2
    if drift is None or distance == 0:
        return 2 / rounds, 2 / rounds
    if drift.per is not None:
        raise DriftbandError("A simulation's clock counts rounds. Give the drift without `per`.")
    onward, back = (drift.rise, drift.fall) if moves[-1] >= 0 else (drift.fall, drift.rise)
    # Under a Hölder limit, this is the steady speed that is just allowed over the whole distance.
    return tuple(min(rate / distance, 1) ** (1 / drift.exponent) for rate in (onward, back))  # type: ignore[return-value]


def _shares(
    path: str, shape: tuple[int, ...], onward: float, back: float, random: np.random.Generator
) -> np.ndarray | float:
    """How far each round is along the way from the start to the end."""
    streams, rounds = shape
    time = np.arange(rounds)
    slower = min(onward, back)
    if path in ("constant", "reactive"):
        return 0.0
    if path == "jump":
        return 1.0 * (time >= rounds // 2)
    if path == "sine":
        return (1 - np.cos(2 * slower * time)) / 2
    if path == "ramp":
        if slower == 0:
            return np.minimum(onward * time, 1)
        phase = time % (1 / onward + 1 / back)
        return np.minimum(onward * phase, 1 - back * (phase - 1 / onward))
    if path != "walk":
        raise DriftbandError(f"path must be one of {listing(PATHS)} or an array, not {path!r}.")
    leg = math.ceil(min(rounds / 8, 0.5 / max(slower, 1 / rounds)))
    paces = np.repeat(random.uniform(-1, 1, (streams, rounds // leg + 1)), leg, axis=1)[:, :rounds]
    if slower == 0:
        return np.minimum(np.cumsum(np.abs(paces), axis=1) * onward, 1)
    wandering = random.random((streams, 1)) + np.cumsum(paces, axis=1) * slower
    return np.abs((wandering + 1) % 2 - 1)
