"""Coverage and width of the certified band, by simulation.

Run as ``python -m benchmarks.bands``.
"""

import math

import numpy as np
import polars as pl
from scipy.stats import beta

import driftband as db
from benchmarks.timing import print_table

NOISY = db.Channel.guess_slip(guess=0.2, slip=0.1)
DIRECT = db.Channel.direct()
FIVE = db.Channel.randomized_response(0.8, actions=range(5))
RISK = 0.05

# Name, horizon T, visit rate δ, channel, L, and the probability if it is constant.
WIDTH_CASES = [
    ("T = 10⁴, direct, L = 1", 10**4, 1.0, DIRECT, 1, None),
    ("T = 10⁴, δ = 0.2, noisy, L = 1", 10**4, 0.2, NOISY, 1, None),
    ("T = 10⁵, δ = 0.2, noisy, L = 1", 10**5, 0.2, NOISY, 1, None),
    ("T = 10⁶, noisy, L = 1", 10**6, 1.0, NOISY, 1, None),
    ("T = 10⁵, direct, p = 0.01, L = 0.1", 10**5, 1.0, DIRECT, 0.1, 0.01),
    ("T = 10⁵, noisy, L = 8", 10**5, 1.0, NOISY, 8, None),
]
COVERAGE_CASES = {
    "Constant, Drift(0)": {"path": "constant", "drift": db.Drift(0)},
    "Constant, Drift(1e-4)": {"path": "constant", "drift": db.Drift(1e-4)},
    "Fastest allowed, one way": {"path": "ramp", "drift": db.Drift(2.5e-5)},
    "Fastest allowed, back and forth": {"path": "ramp", "drift": db.Drift(5e-4), "channel": NOISY},
    "Rare: 0.002 to 0.01": {"path": "ramp", "drift": db.Drift(4e-7), "start": 0.002, "end": 0.01},
    "5 actions, noisy, fastest allowed": {
        "path": "ramp",
        "drift": db.Drift(2.5e-5),
        "channel": FIVE,
    },
    "Visits and drift react to signals": {
        "path": "reactive",
        "drift": db.Drift(1e-4),
        "channel": NOISY,
        "visits": "adaptive",
        "visit_rate": 0.5,
    },
}


def tracked(log, channel, drift, **options):
    """The history of a simulated log, with the truth beside each row."""
    history = db.track(
        log,
        "signal",
        by="stream",
        time="time",
        channel=channel,
        drift=drift,
        history=True,
        **options,
    )
    return history.with_columns(truth=log.select(pl.col("^truth.*$")).to_numpy().ravel())


def missed(history):
    """Whether each run's band ever misses."""
    outside = (pl.col("truth") < pl.col("lower")) | (pl.col("truth") > pl.col("upper"))
    return history.group_by("stream").agg(outside.any().alias("missed"))["missed"].to_numpy()


def batches(runs, rounds=20_000, **settings):
    for seed in range(runs // 100):
        yield db.simulate(rounds, streams=100, seed=seed, **settings)


def coverage_rows(runs=1000):
    for name, case in COVERAGE_CASES.items():
        shares = []
        for log in batches(runs, **case):
            settings = case.get("channel", DIRECT), case["drift"]
            shares.append(
                [missed(tracked(log, *settings, look_back=b)).mean() for b in (False, True)]
            )
        yield name, *(f"{share:.1%}" for share in np.mean(shares, axis=0))


def pairs_rows(runs=400):
    random, drift = np.random.default_rng(0), db.Drift(2.5e-5)
    for pairs in (30, 100, 1000):
        misses, widths = [], []
        for log in batches(runs, path="ramp", drift=drift, channel=NOISY):
            counts = [random.multinomial(pairs, NOISY.matrix.T) for _ in range(100)]
            measured = dict(enumerate(map(db.Channel.from_confusion, counts)))
            as_exact = {key: db.Channel(channel.matrix) for key, channel in measured.items()}
            histories = [tracked(log, channels, drift) for channels in (measured, as_exact)]
            misses.append([missed(history).mean() for history in histories])
            widths.append(second_half_width(histories[0], 20_000))
        yield (
            pairs,
            *(f"{share:.1%}" for share in np.mean(misses, axis=0)),
            f"{np.mean(widths):.3f}",
        )


def jump_rows(runs=1000):
    for start, end, channel in ((0.2, 0.6, DIRECT), (0.2, 0.6, NOISY), (0.4, 0.6, DIRECT)):
        drift, delays, misses = db.Drift(1e-5), [], 0
        for log in batches(runs, path="jump", start=start, end=end, channel=channel):
            history = tracked(log, channel, drift)
            after_jump = pl.col("drift_exceeded") & (pl.col("time") > 10_000)
            alarms = history.filter(after_jump).group_by("stream").agg(alarm=pl.min("time"))
            delays += (alarms["alarm"] - 10_000).to_list()
            later = history.join(alarms, on="stream").filter(pl.col("time") >= pl.col("alarm"))
            misses += missed(later).sum()
        name = f"{start} to {end}, {'direct' if channel is DIRECT else 'noisy'}"
        middle, late = np.percentile(delays, [50, 95])
        yield (
            name,
            f"{len(delays) / runs:.1%}",
            f"{middle:.0f}",
            f"{late:.0f}",
            f"{misses / runs:.1%}",
        )


def second_half_width(history, horizon):
    late = history.filter(pl.col("time") > horizon // 2)
    return (late["upper"] - late["lower"]).mean()


def theorem_width(horizon, visit_rate, channel, lipschitz):
    """Twice Theorem 1's radius at its best window, as a width in p rather than in l2."""
    windows = np.arange(math.ceil(8 * math.log(2 * horizon / RISK) / visit_rate), horizon + 1)
    noise = channel.noise_gain * math.sqrt(2 * math.log(8 * horizon / RISK) / visit_rate)
    radii = lipschitz * (windows - 1) / horizon / math.sqrt(2) + noise / np.sqrt(windows)
    return math.sqrt(2) * radii.min()


def clopper_pearson_width(log, horizon, channel, rate):
    """A sliding window, with a union over visits and a drift allowance, at its best length."""
    time, signals = log["time"].to_numpy(), np.r_[0, log["signal"].cum_sum()]
    clock = np.r_[0, np.cumsum(time)]
    ends = np.unique(
        np.linspace(np.searchsorted(time, horizon // 2) + 1, len(time), 200).astype(int)
    )
    guess, gap = channel.matrix[1, 0], 1 / channel.noise_gain
    widths = []
    for window in np.geomspace(50, horizon / 2, 40):
        starts = np.searchsorted(time, time[ends - 1] - window, side="right")
        n, ones = ends - starts, signals[ends] - signals[starts]
        low = np.nan_to_num(beta.ppf(RISK / 2 / len(time), ones, n - ones + 1))
        high = np.nan_to_num(beta.isf(RISK / 2 / len(time), ones + 1, n - ones), nan=1)
        allowance = rate * (time[ends - 1] - (clock[ends] - clock[starts]) / n)
        lower, upper = (low - guess) / gap - allowance, (high - guess) / gap + allowance
        widths.append(np.mean(upper.clip(0, 1) - lower.clip(0, 1)))
    return min(widths)


def width_case(horizon, visit_rate, channel, lipschitz, constant, visits=4_000_000):
    drift = db.Drift.lipschitz(lipschitz, horizon=horizon)
    path = {"path": "ramp"} if constant is None else {"path": "constant", "start": constant}
    runs = min(max(visits // horizon, 4), 200)
    log = db.simulate(
        horizon, streams=runs, drift=drift, channel=channel, visit_rate=visit_rate, **path
    )
    some = log.filter(pl.col("stream") < 4).partition_by("stream")
    return (
        second_half_width(tracked(log, channel, drift), horizon),
        theorem_width(horizon, visit_rate, channel, lipschitz),
        np.mean([clopper_pearson_width(run, horizon, channel, drift.rise) for run in some]),
        second_half_width(tracked(log, channel, drift, look_back=True), horizon),
    )


def width_rows():
    ratios = []
    for name, *case in WIDTH_CASES:
        ours, theorem, exact, back = width_case(*case)
        ratios.append([theorem / ours, exact / ours, ours / back])
        yield name, f"{ours:.3f}", *(f"{ratio:.2f}" for ratio in ratios[-1])
    yield "Geometric mean", "", *(f"{mean:.2f}" for mean in np.exp(np.log(ratios).mean(axis=0)))


if __name__ == "__main__":
    print_table(
        ["Case", "Width", "Theorem 1's ÷ ours", "Clopper–Pearson's ÷ ours", "Ours ÷ look back's"],
        width_rows(),
    )
    print_table(["Case", "Runs that ever miss", "With a look back"], coverage_rows())
    print_table(
        ["Jump", "Alarm raised", "Median delay", "95th percentile", "Runs that miss after it"],
        jump_rows(),
    )
    print_table(
        ["Pairs a class", "Runs that ever miss", "If taken as exact", "Width"], pairs_rows()
    )
