"""Refit the constants of the estimate with audits, on random scenarios and never the named ones.

    python -m benchmarks.audits_fit [STEPS]

It starts from the present constants, and prints new ones for src/driftband/core/audit_dynamics.py.
"""

import sys
from dataclasses import replace

import numpy as np

from benchmarks import audit_logs as logs
from driftband import Channel
from driftband.core.audit_dynamics import CONSTANTS, dynamics
from driftband.core.judge import Judge
from driftband.core.model import Extras
from driftband.core.streams import Streams
from driftband.kernels.rounds import Events

DRAWS = 2  # of each scenario
PROBE, PACE = 0.25, 3.0


def batch(scenarios: int, random: np.random.Generator):
    """Events by stream, and each stream's true rates."""
    counts, truths = [], []
    for _ in range(scenarios):
        chances = logs.random_scenario(random)
        rows, audits = np.exp(random.uniform(np.log([300, 12]), np.log([30_000, 150])))
        rates = min(audits / rows, 0.2) * np.array([(1, 1), (0.6, 3)][random.integers(2)])
        counts += [logs.draw(chances, int(rows), rates, random) for _ in range(DRAWS)]
        truths += [logs.true_rate(chances)] * DRAWS
    run, day, signal, finding = np.nonzero(counts)
    found = np.where(finding < 2, finding, np.nan)
    events = Events(signal, day, np.array(counts)[run, day, signal, finding], truth=found)
    return run, events, np.array(truths)


def loss(constants: dict[str, float], run, events: Events, truth: np.ndarray) -> float:
    """The mean over scenarios of the logarithms of the squared error and the interval score."""
    streams = Streams(
        Channel.direct(), only=1, extras=Extras(judge=Judge((0, 1), (0, 1, -1), False))
    )
    records = streams.model.records.copy()
    records["audits"]["dynamics"] = dynamics(constants)
    model = replace(streams.model, records=records).running(band=False)
    found = streams.emptied(model).update(run, events, history=True)
    estimate, low, high = (
        np.nan_to_num(values, nan=0.5).reshape(truth.shape)
        for values in (found.estimate, found.estimate_low, found.estimate_high)
    )
    score = high - low + 20 * np.maximum(np.maximum(low - truth, truth - high), 0)
    errors = np.stack([(estimate - truth) ** 2, score])[:, :, 7:]
    return np.log(errors.reshape(2, len(truth) // DRAWS, -1).mean(axis=2)).sum(axis=0).mean()


def fit(steps: int) -> dict[str, float]:
    """Spall's simultaneous perturbations of the logarithms, on new scenarios at each step."""
    random, path = np.random.default_rng(0), [np.log(list(CONSTANTS.values()))]

    def named(point):
        found = dict(zip(CONSTANTS, np.exp(point).tolist(), strict=True))
        return found | {"forgotten": min(found["forgotten"], 0.95)}

    for _ in range(steps):
        data, way = batch(40, random), random.choice([-1, 0, 0, 1], len(path[0]))
        way = way / [4 if name == "widening" else 1 for name in CONSTANTS]
        rise = loss(named(path[-1] + PROBE * way), *data) - loss(
            named(path[-1] - PROBE * way), *data
        )
        path.append(path[-1] - PACE * np.clip(rise, -0.06, 0.06) * way)
    return {
        name: float(f"{v:.2g}") for name, v in named(np.mean(path[steps // 2 :], axis=0)).items()
    }


if __name__ == "__main__":
    fitted = fit(int(sys.argv[1]) if sys.argv[1:] else 500)
    unseen = batch(400, np.random.default_rng(1))
    before, after = (loss(constants, *unseen) for constants in (CONSTANTS, fitted))
    print(f"{fitted}\nLoss on unseen scenarios: {before:.3f} before, {after:.3f} after")
