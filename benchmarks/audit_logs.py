"""Judges' logs whose true rate is known: named scenarios, random ones, and audits of them."""

from collections.abc import Callable

import numpy as np
import polars as pl

DAYS = 180
#: Rows a day, and the chance of an audit for an unflagged and for a flagged row.
SIZES = {
    "3,000; 2%": (3000, (0.02, 0.02)),
    "3,000; 6% if flagged, else 1.2%": (3000, (0.012, 0.06)),
    "300; 5%": (300, (0.05, 0.05)),
    "30,000; 0.1%": (30_000, (0.001, 0.001)),
}
_SO_FAR = np.arange(DAYS) / DAYS
_IS_LATE = _SO_FAR >= 0.5
_WAVE = np.sin(4 * np.pi * _SO_FAR)


def joint(rate=0.15, false_positives=0.05, recall=0.8) -> np.ndarray:
    """The chance of each [day, signal, truth]."""
    rate, wrong, right, _ = np.broadcast_arrays(rate, false_positives, recall, _SO_FAR)
    cells = [(1 - rate) * (1 - wrong), rate * (1 - right), (1 - rate) * wrong, rate * right]
    return np.stack(cells, axis=-1).reshape(DAYS, 2, 2)


def mixed(flags, if_flagged, if_not) -> np.ndarray:
    """The same, from the flag rate and the true rate given each signal."""
    return joint(flags, if_not, if_flagged).transpose(0, 2, 1)


def moved(start, shift):
    """A probability, shifted in log odds."""
    return 1 / (1 + (1 / start - 1) * np.exp(-shift))


def _walks(random: np.random.Generator) -> np.ndarray:
    steps = random.normal(size=(3, DAYS)).cumsum(axis=1) * [[0.05], [0.03], [0.03]]
    return joint(*moved(np.array([[0.15], [0.05], [0.8]]), steps))


SCENARIOS: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "steady": lambda _: joint(),
    "ramp": lambda _: joint(0.05 + 0.2 * _SO_FAR),
    "wave": lambda _: joint(0.15 + 0.08 * _WAVE),
    "release": lambda _: joint(0.08 + 0.1 * _IS_LATE),
    "release, recall falls": lambda _: joint(0.08 + 0.1 * _IS_LATE, 0.05, 0.8 - 0.25 * _IS_LATE),
    "new judge": lambda _: joint(0.15, 0.05 + 0.07 * _IS_LATE, 0.8 + 0.1 * _IS_LATE),
    "recall decays": lambda _: joint(recall=0.9 - 0.4 * _SO_FAR),
    "all three walk": _walks,
    "rare": lambda _: joint(0.01 + 0.03 * _SO_FAR**2, 0.02, 0.7),
    "change of mix": lambda _: mixed(0.2 + 0.1 * _WAVE, 0.7, 0.04),
}


def _random_shift(random: np.random.Generator) -> np.ndarray:
    """A path in log odds: a walk, a smooth wander, a ramp that starts and ends, or steps."""
    noise, kind = random.normal(size=DAYS), random.integers(4)
    if kind == 0:
        shape = noise.cumsum()
    elif kind == 1:
        shape = np.sin(random.uniform(1, 20, (3, 1)) * _SO_FAR + 6 * noise[:3, None]).sum(axis=0)
    elif kind == 2:
        shape = _SO_FAR.clip(random.uniform(-0.5, 0.45), random.uniform(0.55, 1.5))
    else:
        shape = (random.uniform(0.1, 0.9, (random.integers(1, 4), 1)) < _SO_FAR).T
        shape = shape @ noise[: shape.shape[1]]
    return (shape - shape.mean()) / np.ptp(shape) * random.choice([-1, 1]) * random.uniform(0.4, 2)


def random_scenario(random: np.random.Generator) -> np.ndarray:
    """A random judge and rate, of which any part may move."""
    starts = np.exp(random.uniform(np.log([0.02, 0.01, 0.55]), np.log([0.45, 0.2, 0.95])))
    if random.random() < 0.12:
        flags = moved(starts[0], _random_shift(random))
        return mixed(flags, starts[2], starts[0] * random.uniform(0.05, 0.5))
    shifts = [_random_shift(random) * (random.random() < chance) for chance in (0.65, 0.2, 0.25)]
    if random.random() < 0.12:  # a release that the judge partly misses
        shifts[2] = -shifts[0] * random.uniform(0.5, 1.5)
    return joint(*map(moved, starts, shifts))


def true_rate(chances: np.ndarray) -> np.ndarray:
    """Each day's."""
    return chances[..., 1].sum(axis=-1)


def draw(chances: np.ndarray, rows: int, audit_rates, random: np.random.Generator) -> np.ndarray:
    """Counts by [day, signal, finding]: an audit found 0, found 1, or there was none."""
    cells = random.multinomial(rows, chances.reshape(len(chances), -1)).reshape(chances.shape)
    audited = random.binomial(cells, np.asarray(audit_rates)[..., None])
    return np.concatenate([audited, (cells - audited).sum(axis=-1, keepdims=True)], axis=-1)


def as_table(counts: np.ndarray, audit_rates) -> pl.DataFrame:
    """Counts by [run, day, signal, finding], as a log with a `count` column."""
    run, day, signal, finding = np.indices(counts.shape).reshape(4, -1)
    chance = np.broadcast_to(np.asarray(audit_rates)[..., None], counts.shape).ravel()
    columns = {"run": run, "day": day, "judge": signal, "human": finding, "chance": chance}
    table = pl.DataFrame(columns | {"count": counts.ravel()}).filter(pl.col("count") > 0)
    return table.with_columns(pl.col("human").replace(counts.shape[-1] - 1, None))


def draw_by_the_past(chances: np.ndarray, rows: int, random: np.random.Generator):
    """Counts, and the audit rates: high on the day after audits found more than usual, else low."""
    counts, rates, found = [], [], np.ones(2)
    is_worried = False
    for day in chances:
        rates.append((0.03, 0.1) if is_worried else (0.004, 0.01))
        counts.append(draw(day[None], rows, rates[-1], random)[0])
        today = counts[-1][:, :2].sum(axis=0)
        is_worried, found = today[1] * found.sum() > found[1] * today.sum(), found + today
    return np.array(counts), np.array(rates)
