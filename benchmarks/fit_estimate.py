"""Fit the estimate's constants again, on simulated streams of the families kept for fitting.

Run as ``python -m benchmarks.fit_estimate [STEPS] [STREAMS] [SEED]``. It starts from the constants
in ``kernels/forecast/fitted.py``, and rewrites that file. The loss is the mean over streams of
the logarithms of squared error and interval score.
Each step is one of Gauss and Newton's, on fresh streams.
"""

import json
import math
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import driftband as db
from benchmarks import paths
from benchmarks.paths import log_uniform
from driftband.core import forecasts
from driftband.kernels import layout as shared
from driftband.kernels.forecast import block, fitted, layout, tuning
from driftband.kernels.forecast.reading import read
from driftband.kernels.runtime.constants import as_constants, opened
from driftband.kernels.runtime.jit import kernel
from driftband.kernels.runtime.memory import copy, local, tail

NUDGE = 0.02  # of a constant, for a derivative
RANGE_WEIGHT = 0.8
# The interval score of a 90% range prices a miss at 20. A stream that is covered less often than
# `WELL_COVERED` pays more for each point that it lacks, so that the hardest paths are not given up.
MISS_PRICE, WELL_COVERED, PRICE_OF_A_POINT = 22, 0.87, 4
_UNMOVED = defaultdict(set)  # by constant, the groups that it has no bearing on


class Stream(NamedTuple):
    """Rounds as rows of time, visits and totals; and the readings that are scored."""

    kind: str
    channel: db.Channel
    cycle: float
    rounds: np.ndarray
    probes: np.ndarray  # after which round, at what time, and which action
    truth: np.ndarray
    weights: np.ndarray  # of each probe's squared error, and of its interval score
    floor: float  # the squared error of the best sliding window


@kernel(_nrt=False)
def _run(token, tunings, models, states, rounds, round_edges, probes, probe_edges, work, out):
    sizes = opened(token)
    for stream in range(len(models)):
        state, round, reading = tail(states[stream], 0), tail(work, 0), tail(work, sizes.round_size)
        if sizes.binary and not sizes.has_cycle:
            state, round, reading = local(), local(), local()
            copy(states[stream], state, PLAIN_SLOTS)
        mixture = block.tuned(sizes, tunings[0], tail(models[stream], 0), state)
        row, visits = round_edges[stream], 0.0
        for probe in range(probe_edges[stream], probe_edges[stream + 1]):
            while row <= round_edges[stream] + probes[probe, 0]:
                round[shared.TIME], round[shared.VISITS] = rounds[row, 0], rounds[row, 1]
                round[shared.VISITS_BEFORE] = visits
                for signal in range(sizes.rates):
                    round[shared.TOTALS + signal] = rounds[row, 2 + signal]
                block.take_round(mixture, round, 0.0, False, True)
                row, visits = row + 1, visits + rounds[row, 1]
            read(mixture, probes[probe, 1], reading)
            action = 1 if sizes.binary else int(probes[probe, 2])
            for kind in range(3):
                out[kind, probe] = shared.part_of(sizes, reading, kind)[action]


PLAIN_SLOTS = shared.slots(layout.state_type(shared.PLAIN))


def _rate_path(size, random):
    shape = paths.shape_of(random.choice(paths.FITTING), size, random)
    if np.ptp(shape) == 0:  # a steady rate may be anywhere, not just in the middle
        shape = np.full(size, random.random())
    if random.random() < 0.25:
        path = log_uniform(random, 0.01, 0.15) * (random.uniform(0.03, 0.4) + shape) / 1.2
        return "rare", path
    width = random.triangular(0.1, 0.8, 0.9)
    return "common", 0.02 + random.beta(2, 2) * (0.96 - width) + width * shape


def _log(kind, random):
    """A name for the report, rounds, and a cycle's length or 0."""
    if kind == "single":
        size = round(log_uniform(random, 150, 50_000 if random.random() < 0.6 else 8000))
        name, path = _rate_path(size, random)
        return name, paths.Log(np.arange(size), np.ones(size, int), path, path), 0
    period = random.choice([7, 7, 7, 7, 7, 12, 24, 52, 168, 400]) * (kind == "cycle")
    rounds = round(log_uniform(random, 20 + 4 * period, 800 + 10 * period))
    size, is_real = log_uniform(random, 2, 3000), random.random() < (0.7 if period else 0.5)
    path = _rate_path(rounds, random)[1]
    if is_real:
        size = log_uniform(random, 30, random.choice([3000, 100_000]))
        slower = max(period / 7, 1) if period in (24, 168) else 1
        days = paths.epidemic(int(rounds / slower) + 2, random)
        path = expit(np.interp(np.arange(rounds) / slower, np.arange(len(days)), days))
    if period == 400:  # about an event a round
        size, is_real, path = log_uniform(random, 0.3, 3), False, _rate_path(rounds, random)[1]
    scatter = log_uniform(random, 0.02, 0.3) * (random.random() < (0.8 if is_real else 0.25))
    options = {"scatter": scatter, "period": period, "has_gaps": random.random() < 0.2}
    return kind + " real" * is_real, paths.counted(path, size, random, **options), period


def _stream(kind, actions, random):
    name, log, period = _log(kind, random)
    is_noisy, ends = random.random() < (0.15 if "real" in name else 0.35), np.eye(2)
    if actions > 2:
        name, log = f"many {kind}", paths.Log(*(column[:4000] for column in log))
        ends = random.dirichlet(np.full(actions, log_uniform(random, 0.3, 3)), 2)
        truthful = random.uniform(0.5, 0.9) if is_noisy else 1
        channel = db.Channel.randomized_response(truthful, actions=range(actions))
    else:
        errors = random.uniform(0, 0.25, 2) * is_noisy * random.choice([0.2, 0.2, 1, 1, 1, 1.7])
        channel = db.Channel.guess_slip(*errors)
    rates, truth = (ends[0] + p[:, None] * (ends[1] - ends[0]) for p in (log.rates, log.truth))
    seen = np.flatnonzero(log.counts)
    chances = (rates[seen] @ channel.matrix.T).clip(1e-9)
    totals = random.multinomial(log.counts[seen], chances / chances.sum(axis=1, keepdims=True))
    if actions == 2:
        totals = totals[:, 1:]
        if kind == "single" and random.random() < 0.05:
            name, parts = "scores", random.choice([2, 4, 10])
            totals = random.binomial(parts, chances[:, 1:].clip(max=1)) / parts
    rounds = np.column_stack([log.times[seen], log.counts[seen], totals]).astype(np.float32)
    probes, weights = _probes(seen, len(truth), actions, random)
    truth = truth[probes[:, 1], probes[:, 2]]
    if "real" in name:  # judged in log odds, where the first cycles count for less
        weights *= np.minimum((probes[:, 0] + 1) / (3 * period + 1), 1) ** 2
        weights /= (truth * (1 - truth) + 0.003) ** np.array([[2], [1]])
    weights /= weights.sum(axis=1, keepdims=True)
    floor = _window_error(channel, rounds, probes, truth, weights[0])
    return Stream(name, channel, period, rounds, probes, truth, weights, floor)


def _window_error(channel, rounds, probes, truth, weights):
    sums = np.cumsum(np.vstack([0 * rounds[0], rounds]), axis=0, dtype=float)[:, 1:]
    ends, windows = probes[:, 0] + 1, 2 ** np.arange(len(rounds).bit_length() + 1)[:, None]
    recent = sums[ends] - sums[np.maximum(ends - windows, 0)]
    rates = recent[..., 1:] / recent[..., :1]
    rates = np.concatenate([1 - rates, rates], axis=2) if rates.shape[2] == 1 else rates
    estimates = (rates * channel.pseudoinverse[probes[:, 2]]).sum(axis=2).clip(0, 1)
    return ((estimates - truth) ** 2 @ weights).min()


def _probes(times, end, actions, random):
    """Some rounds, more densely at first. A few are read later, and scored on the range alone."""
    size = len(times)
    chances = np.minimum(4 / np.sqrt(size) + 8 / np.arange(1, size + 1), 1)
    chosen = np.flatnonzero(random.random(size) < chances)
    waits = np.ceil(((times[chosen] + 1) / 2) ** random.random(len(chosen))).astype(int)
    waits *= (random.random(len(chosen)) < 0.08) & (times[chosen] + waits < end) & (chosen > 0)
    action = random.integers(actions, size=len(chosen)) if actions > 2 else np.ones_like(chosen)
    weights = np.array([waits == 0, np.where(waits, 0.3, 1)]) / chances[chosen]
    return np.column_stack([chosen, times[chosen] + waits, action]), weights


class Group:
    """Streams that share their sizes, packed for the kernel."""

    def __init__(self, streams):
        actions, self.streams = len(streams[0].channel.actions), streams
        counts = {"signals": actions, "actions": actions, "sums": 0, "scores": 1}
        self.sizes = shared.sizes_of(**counts, per_row=False, has_cycle=bool(streams[0].cycle))
        self.token = as_constants(self.sizes) if self.sizes == shared.PLAIN else self.sizes
        self.models = np.zeros(len(streams), layout.model_type(self.sizes))
        for model, stream in zip(self.models, streams, strict=True):
            forecasts.pack(model, stream.channel, np.eye(actions), self.sizes, stream.cycle)
        self.data = []
        for parts in ([s.rounds for s in streams], [s.probes.astype(float) for s in streams]):
            self.data += [np.concatenate(parts), np.cumsum([0, *map(len, parts)])]

    def readings(self, constants, record):
        states = np.zeros(len(self.models), layout.state_type(self.sizes))
        tuning.begin(states, self.sizes, self.models["ranges"], constants)
        flat = (array.view(float).reshape(len(array), -1) for array in (self.models, states))
        out = np.empty((3, len(self.data[2])))
        _run(self.token, record, *flat, *self.data, np.zeros(1000), out)
        return out


#: Kinds of stream: the actions, and how many in a hundred.
KINDS = [
    [("single", 2, 60)],
    [("counts", 2, 22)],
    [("cycle", 2, 8)],
    *([("single", n, 2.2), ("counts", n, 1.1)] for n in (3, 5, 10)),
]


class Sample:
    """Fresh streams, and the loss on them."""

    def __init__(self, count, random):
        def drawn(kind, actions, share):
            return [_stream(kind, actions, random) for _ in range(math.ceil(share * count / 100))]

        self.groups = [Group([s for kind in kinds for s in drawn(*kind)]) for kinds in KINDS]
        self.streams = [stream for group in self.groups for stream in group.streams]
        self.owners = np.repeat(np.arange(len(self.streams)), [len(s.truth) for s in self.streams])
        self.truth = np.concatenate([s.truth for s in self.streams])
        self.weights = np.hstack([s.weights for s in self.streams])
        # With these added, luck on one stream earns little.
        self.floors = np.array([[0.4 * s.floor, 2 * np.sqrt(s.floor), 0] for s in self.streams]).T
        self.prices = MISS_PRICE

    def readings(self, constants):
        record = tuning.tuning_of(constants)
        return np.hstack([group.readings(constants, record) for group in self.groups])

    def changes(self, constants, readings, unmoved):
        """From these readings. Groups that do not change join the set `unmoved`, and are spared."""
        record, found = tuning.tuning_of(constants), np.zeros_like(readings)
        edges = np.cumsum([0, *(len(group.data[2]) for group in self.groups)])
        for number in set(range(len(self.groups))) - unmoved:
            own = slice(*edges[number : number + 2])
            found[:, own] = self.groups[number].readings(constants, record) - readings[:, own]
            if not found[:, own].any():
                unmoved.add(number)
        return found

    def scores(self, readings):
        """Each stream's squared error, interval score and coverage."""
        estimate, low, high = readings
        miss = np.maximum(low - self.truth, 0) + np.maximum(self.truth - high, 0)
        values = (estimate - self.truth) ** 2, high - low + self.prices * miss, miss == 0
        pairs = zip(values, self.weights[[0, 1, 1]], strict=True)
        return np.array([np.bincount(self.owners, value * weight) for value, weight in pairs])

    def set_prices(self, readings):
        lacking = np.maximum(WELL_COVERED - self.scores(readings)[2], 0) * 100
        self.prices = (MISS_PRICE + PRICE_OF_A_POINT * lacking)[self.owners]

    def loss(self, readings):
        error, score, _ = self.scores(readings) + self.floors
        return np.mean(np.log(error) + RANGE_WEIGHT * np.log(score))

    def slopes(self, readings):
        """The loss's first derivative by each reading, and about its second."""
        estimate, low, high = readings
        error, score, _ = (self.scores(readings) + self.floors)[:, self.owners]
        by_error, by_score = 2 * self.weights[0] / error, RANGE_WEIGHT * self.weights[1] / score
        first = [
            by_error * (estimate - self.truth),
            by_score * (self.prices * (self.truth < low) - 1),
            by_score * (1 - self.prices * (self.truth > high)),
        ]
        curved = by_score * 7 / (high - low + 1e-6)  # the price times a normal density at an end
        return (np.ravel(d) / len(self.streams) for d in (first, [by_error, curved, curved]))


def to_vector(constants):
    return np.hstack([value if np.ndim(value) else np.log(value) for value in constants.values()])


def to_constants(vector):
    sizes = [np.size(value) for value in fitted.CONSTANTS.values()]
    parts = zip(fitted.CONSTANTS.items(), np.split(vector, np.cumsum(sizes)[:-1]), strict=True)
    return {name: part if np.ndim(old) else np.exp(part[0]) for (name, old), part in parts}


def improved(vector, sample, damping):
    """The vector after one damped step, if that lowers the loss."""
    readings = sample.readings(to_constants(vector))
    sample.set_prices(readings)
    first, second = sample.slopes(readings)
    root, changes = np.sqrt(second) + 1e-30, np.empty((len(vector), readings.size), np.float32)
    signs = np.random.default_rng(len(root)).choice([-1, 1], len(vector))
    for place, nudge in enumerate(NUDGE * signs):
        nudged = to_constants(vector + nudge * (np.arange(len(vector)) == place))
        changes[place] = sample.changes(nudged, readings, _UNMOVED[place]).ravel() * (root / nudge)
    curvature = (changes @ changes.T).astype(float)
    curvature += np.diag(damping + 0.005 * np.diag(curvature))
    step = -np.linalg.solve(curvature, changes @ (first / root).astype(np.float32))
    tried = [vector + length * step for length in (0, 0.5, 1)]
    losses = [sample.loss(sample.readings(to_constants(each))) for each in tried]
    print("Loss by length of step:", np.round(np.array(losses) - losses[0], 4), flush=True)
    return tried[np.nanargmin(losses)]


def write(vector):
    constants = {
        n: np.round(v, 3).tolist() if np.ndim(v) else float(f"{v:.4g}")
        for n, v in to_constants(vector).items()
    }
    rows = "".join(f"    {json.dumps(n)}: {json.dumps(value)},\n" for n, value in constants.items())
    path = Path(fitted.__file__)
    opening = path.read_text(encoding="utf-8").partition("{\n")[0]
    path.write_text(f"{opening}{{\n{rows}}}\n", encoding="utf-8")


def report(sample, before, after):
    old, new = (sample.scores(sample.readings(to_constants(v))) for v in (before, after))
    kinds = np.array([stream.kind for stream in sample.streams])
    for kind in np.unique(kinds):
        error, score = np.exp(np.log(new / old)[:2, kinds == kind].mean(axis=1))
        covered = new[2, kinds == kind].mean()
        print(f"{kind}: error × {error:.3f}, interval score × {score:.3f}, covers {covered:.1%}")


def fit(steps=12, streams=2000, seed=0):
    random, visited = np.random.default_rng(seed), [to_vector(fitted.CONSTANTS)]
    for _ in range(steps):
        visited.append(improved(visited[-1], Sample(streams, random), damping=5e-4))
        # The later steps differ mostly by chance, so their mean is better than any of them.
        write(best := np.mean(visited[-1 - len(visited) // 2 :], axis=0))
    report(Sample(streams, random), visited[0], best)


if __name__ == "__main__":
    fit(*map(int, sys.argv[1:]))
