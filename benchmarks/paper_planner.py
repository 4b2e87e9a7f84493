"""The planner's predicted width beside the width of a full, event-by-event simulation.

python -m benchmarks.paper_planner
"""

import math
from collections.abc import Iterator

import numpy as np

import driftband as db
from benchmarks.timing import print_table
from driftband.core.streams import Streams
from driftband.kernels.rounds import Events
from driftband.planning.band_width import swing
from driftband.planning.planner import Plan

CHANNELS = {
    "direct": db.Channel.direct(),
    "guess 0.2, slip 0.1": db.Channel.guess_slip(0.2, 0.1),
    "guess 0.5, slip 0.3": db.Channel.guess_slip(0.5, 0.3),
    "from 100 pairs a class": db.Channel.from_confusion([[85, 15], [10, 90]]),
    "2 actions, 3 signals": db.Channel([[0.8, 0.1], [0.2, 0.3], [0, 0.6]]),
    "3 noisy actions": db.Channel([[0.7, 0.2, 0.1], [0.2, 0.6, 0.3], [0.1, 0.2, 0.6]]),
    "5 direct actions": db.Channel.direct(range(5)),
    "10 randomized responses": db.Channel.randomized_response(0.6, actions=range(10)),
}
STUDIES = [
    {"horizon": 100, "visit_rate": 1, "lipschitz": 0.5},
    {"horizon": 1000, "visit_rate": 0.2, "lipschitz": 1},
    {"horizon": 10**4, "visit_rate": 1, "lipschitz": 1},
    {"horizon": 10**4, "visit_rate": 0.5, "lipschitz": 0},
    {"horizon": 10**5, "visit_rate": 0.2, "lipschitz": 1, "confidence": 0.999},
    {"horizon": 10**5, "visit_rate": 1, "lipschitz": 50},
    {"horizon": 10**6, "visit_rate": 0.1, "lipschitz": 1, "exponent": 0.5},
    {"horizon": 10**9, "visit_rate": 1e-4, "lipschitz": 2},
]
SPECIAL = [
    ("direct", {"horizon": 10**5, "visit_rate": 1, "lipschitz": 0.1, "baseline": 0.01}),
    ("direct", {"horizon": 10**6, "visit_rate": 1, "lipschitz": 2000}),
    ("direct", {"horizon": 10**6, "visit_rate": 1, "lipschitz": 5, "exponent": 0.3}),
    ("direct", {"horizon": 10**4, "visit_rate": 1, "drift": db.Drift(rise=1e-3, fall=1e-5)}),
    ("direct", {"horizon": 10**4, "visit_rate": 1, "drift": db.Drift(rise=math.inf, fall=0)}),
    ("guess 0.2, slip 0.1", {"horizon": 10**9, "visit_rate": 2e-3, "lipschitz": 1}),
]


def simulated_width(plan: Plan, *, runs: int, moving: bool = False, seed: int = 1) -> float:
    """The mean width at the last round, with every visit drawn and fed as a round of its own.

    The truth is constant or, with `moving`, on the path that `Plan.moving_width` assumes.
    """
    random, channel = np.random.default_rng(seed), plan.channel
    place, baseline = channel.actions.index(plan.action), np.array(plan.baseline)
    streams = Streams(channel, drift=plan.drift, confidence=plan.confidence)
    streams.enrol(runs)
    for run in range(runs):
        expected = plan.visit_rate * plan.horizon
        times = random.geometric(plan.visit_rate, int(expected + 8 * expected**0.5 + 8)).cumsum()
        times = times[times <= plan.horizon]
        truth = swing(baseline, place, plan.drift, plan.horizon - times) if moving else baseline
        thresholds = truth @ channel.matrix.cumsum(axis=0)[:-1].T
        signals = (random.random((len(times), 1)) > thresholds).sum(axis=1)
        streams.update(np.full(len(times), run), Events(signals, times))
    reading = streams.read(time=plan.horizon)
    return float((reading.upper - reading.lower)[:, place].mean())


def rows() -> Iterator[tuple[str, ...]]:
    cases = [(name, study) for name in CHANNELS for study in STUDIES] + SPECIAL
    for name, study in cases:
        plan = db.plan(CHANNELS[name], **study)
        runs = int(np.clip(4e6 / (plan.visit_rate * plan.horizon), 30, 200))
        still, moving = (simulated_width(plan, runs=runs, moving=each) for each in (False, True))
        yield (
            name,
            ", ".join(f"{key} {value}" for key, value in study.items()),
            f"{plan.width_floor:.3f}",
            f"{plan.width:.3f}",
            f"{plan.width / still - 1:+.1%}",
            f"{plan.moving_width:.3f}",
            f"{plan.moving_width / moving - 1:+.1%}",
        )


def long_rows(visit_rate: float = 0.1, horizon: int = 10**9) -> Iterator[tuple[str, ...]]:
    """One stream of 10⁸ visits, too long to repeat, so its width is averaged over its last 5%."""
    channel, random = CHANNELS["guess 0.2, slip 0.1"], np.random.default_rng(1)
    for lipschitz, exponent in ((100, 1), (10**4, 1), (10**5, 1), (1, 0.5), (30, 0.5)):
        drift = db.Drift.lipschitz(lipschitz, horizon=horizon, exponent=exponent)
        streams, now, widths = Streams(channel, drift=drift), 0, []
        while now < horizon:
            times = now + random.geometric(visit_rate, 20_000).cumsum()
            signals = random.random(len(times)) < channel.matrix[1].mean()
            streams.update(None, Events(signals, times))
            if (now := times[-1]) > 0.95 * horizon:
                reading = streams.read()
                widths.append((reading.upper - reading.lower)[0, 1])
        width = db.plan(channel, visit_rate=visit_rate, horizon=horizon, drift=drift).width
        yield str(lipschitz), str(exponent), f"{width:.3f}", f"{width / np.mean(widths) - 1:+.1%}"


if __name__ == "__main__":
    print_table(["Channel", "Study", "Floor", "Still", "Off by", "Moving", "Off by"], rows())
    print_table(["L", "α", "Still", "Off by"], long_rows())
