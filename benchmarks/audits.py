"""Audits in the log, beside prediction-powered inference (PPI++, from ppi-python).

python -m benchmarks.audits [accuracy] [misses] [widths] [speed] [real] [--data FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from ppi_py import ppi_mean_ci

import driftband as db
from benchmarks import audit_logs as logs
from benchmarks.timing import cpu_seconds, print_table
from driftband.planning.audits import best_chances

FIRST_DAY = 14  # that is scored
WINDOWS = (1, 2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 180)
JUDGES = {
    "0.15; 0.02, 0.95": (0.15, 0.02, 0.95),
    "0.15; 0.05, 0.8": (0.15, 0.05, 0.8),
    "0.03; 0.02, 0.7": (0.03, 0.02, 0.7),
    "0.15; 0.3, 0.6": (0.15, 0.3, 0.6),
    "0.15; useless": (0.15, 0.5, 0.5),
    "0.03; useless": (0.03, 0.5, 0.5),
}


def trailing(counts: np.ndarray, window: int) -> np.ndarray:
    """Counts by [run, day, …], summed over the last few days."""
    sums = counts.cumsum(axis=1, dtype=float)
    sums[:, window:] -= sums[:, :-window].copy()
    return sums


def ppi(counts: np.ndarray, values, rates) -> tuple[np.ndarray, np.ndarray]:
    """ppi-python's estimate and 90% half-width, from counts by [..., signal, finding].

    Calling it for every day, window and run would take hours. `check_ppi` compares the two.
    """
    chance = np.broadcast_to(rates, len(values))[:, None]
    signal, truth = np.asarray(values, float)[:, None], np.array([0, 1, 0])
    audited, others = counts * [1, 1, 0], counts * [0, 0, 1]

    def mean(values, among):
        total = among.sum(axis=(-2, -1), keepdims=True)
        return (values * among).sum(axis=(-2, -1), keepdims=True) / np.maximum(total, 1)

    def covariance(first, second, among):
        return mean(first * second, among) - mean(first, among) * mean(second, among)

    n, unaudited = (part.sum(axis=(-2, -1), keepdims=True) for part in (audited, others))
    with np.errstate(all="ignore"):
        weight = np.nan_to_num(1 / chance / mean(1 / chance, audited), posinf=0)
        rest = np.nan_to_num(1 / (1 - chance) / mean(1 / (1 - chance), others), posinf=0)
        plain = mean(rest * signal, others) + mean(weight * (truth - signal), audited)
        slopes = np.where([1, 1, 0], weight, rest) * (signal - plain)
        shared = covariance(weight * (truth - plain), slopes, audited)
        spread = covariance(slopes, slopes, counts) * (n + unaudited) / (n + unaudited - 1)
        tuning = np.nan_to_num(shared / ((1 + n / unaudited) * spread)).clip(0, 1)
        imputed, residual = rest * tuning * signal, weight * (truth - tuning * signal)
        variance = covariance(imputed, imputed, others) / unaudited
        variance += covariance(residual, residual, audited) / n
        estimate = np.where(n > 0, mean(imputed, others) + mean(residual, audited), plain)
        return estimate[..., 0, 0], 1.6449 * np.sqrt(np.nan_to_num(variance[..., 0, 0]).clip(0))


def check_ppi(counts: np.ndarray, values, rates) -> None:
    """Stop unless `ppi` agrees with the package on one window's counts."""
    signal, finding = (
        np.repeat(i.ravel(), counts.ravel().astype(int)) for i in np.indices(counts.shape)
    )
    chance, value = np.broadcast_to(rates, len(values))[signal], np.asarray(values, float)[signal]
    seen = finding < 2
    weights = {"w": 1 / chance[seen], "w_unlabeled": 1 / (1 - chance[~seen])}
    theirs = ppi_mean_ci(1.0 * finding[seen], value[seen], value[~seen], alpha=0.1, **weights)
    estimate, reach = ppi(counts, values, rates)
    np.testing.assert_allclose(np.ravel(theirs), [estimate - reach, estimate + reach], atol=1e-5)


def stratified(counts: np.ndarray) -> np.ndarray:
    """Each signal's share of the rows times its audits' rate, which is often better than PPI."""
    rows, audits = counts.sum(axis=-1), counts[..., :2].sum(axis=-1)
    rates = np.where(audits > 0, counts[..., 1] / np.maximum(audits, 1), [0, 1])
    return (rows * rates).sum(axis=-1) / rows.sum(axis=-1)


def tracked(counts: np.ndarray, rates, values=None, *, is_stated=True, **options) -> dict:
    """Each column of driftband's history, by [run, day]."""
    table = logs.as_table(counts, rates)
    if values is not None:
        table = table.with_columns(judge=pl.Series(values).gather(table["judge"]))
    options |= {"by": "run", "time": "day", "count": "count", "history": True}
    result = db.track(
        table, "judge", truth="human", audit_rate="chance" if is_stated else None, **options
    )
    return {column.name: column.to_numpy().reshape(counts.shape[:2]) for column in result}


def scores(ours: dict, counts, truth, values, rates, windows=WINDOWS, usual=14, first=FIRST_DAY):
    """PPI's squared error ÷ ours, with its usual and its best window; then both coverages."""

    def error(estimate):
        return np.nanmean((estimate - truth)[:, first:] ** 2)

    def covers(low, high):
        return ((low <= truth) & (truth <= high))[:, first:].mean()

    check_ppi(trailing(counts[:1], usual)[0, -1], values, rates)
    peers = {window: ppi(trailing(counts, window), values, rates) for window in windows}
    errors = {window: error(peer[0]) / error(ours["estimate"]) for window, peer in peers.items()}
    estimate, reach = peers[usual]
    coverages = (
        covers(ours["estimate_low"], ours["estimate_high"]),
        covers(estimate - reach, estimate + reach),
    )
    return errors[usual], min(errors.values()), *coverages


def accuracy(runs: int, random: np.random.Generator) -> None:
    rows, by_scenario = [], {name: [name] for name in logs.SCENARIOS}
    for size, (per_day, rates) in logs.SIZES.items():
        found = []
        for name, scenario in logs.SCENARIOS.items():
            chances = [scenario(random) for _ in range(runs)]
            counts = np.array([logs.draw(each, per_day, rates, random) for each in chances])
            truth, ours = logs.true_rate(np.array(chances)), tracked(counts, rates)
            estimates = ours["estimate"], *(stratified(trailing(counts, w)) for w in WINDOWS)
            own, *others = (((each - truth)[:, FIRST_DAY:] ** 2).mean() for each in estimates)
            strata = others[WINDOWS.index(14)] / own, min(others) / own
            found.append((*strata, *scores(ours, counts, truth, (0, 1), rates)))
            by_scenario[name].append(f"{found[-1][2]:.1f}; {found[-1][4]:.0%}")
        ratios, least = np.exp(np.log(found)[:, :4].mean(axis=0)), np.min(found, axis=0)[4:]
        rows.append(
            (size, *(f"{r:.2f}" for r in ratios[[2, 3, 0, 1]]), *(f"{c:.0%}" for c in least))
        )
    peers = "PPI, 14 days", "PPI, best window", "Stratified, 14 days", "Stratified, best window"
    print("Squared error ÷ ours, geometric mean of the scenarios; the 90% range's least coverage")
    print_table(["Rows a day; audited", *peers, "Our coverage", "PPI's coverage"], rows)
    print("14-day PPI's squared error ÷ ours; our coverage")
    print_table(["Scenario", *logs.SIZES], by_scenario.values())


def ever_misses(counts: np.ndarray, rates, truth: np.ndarray, values=None, **options) -> np.ndarray:
    """Whether each run's recent band, or its band with a drift, is ever wrong."""
    ours = tracked(counts, rates, values, **options)
    if "drift" in options:
        return ((truth < ours["lower"]) | (truth > ours["upper"])).any(axis=1)
    days = ours["recent_visits"] // counts[0, 0].sum()
    sums = np.pad(truth.cumsum(axis=1), ((0, 0), (1, 0)))
    starts = np.arange(1, truth.shape[1] + 1) - days
    average = (sums[:, 1:] - np.take_along_axis(sums, starts, axis=1)) / days
    return ((average < ours["recent_lower"]) | (average > ours["recent_upper"])).any(axis=1)


def misses(runs: int, random: np.random.Generator) -> None:
    late = np.arange(logs.DAYS) >= logs.DAYS // 2
    useless = logs.joint(0.15 + 0.1 * late, np.where(late, 0.3, 0.02), np.where(late, 0.3, 0.95))
    scenarios, rows = [*logs.SCENARIOS.values(), lambda _: useless], []
    for size, (per_day, rates) in (logs.SIZES | {"3,000; by the past": (3000, None)}).items():
        found = []
        for scenario in scenarios:
            chances = np.array([scenario(random) for _ in range(runs)])
            drawn = [
                (logs.draw(each, per_day, rates, random), np.tile(rates, (logs.DAYS, 1)))
                if rates
                else logs.draw_by_the_past(each, per_day, random)
                for each in chances
            ]
            data = *map(np.array, zip(*drawn, strict=True)), logs.true_rate(chances)
            drift = {"drift": db.Drift(float(np.abs(np.diff(data[2])).max()))}
            kinds = [
                kind | {"is_stated": stated} for stated in (True, False) for kind in ({}, drift)
            ]
            found.append([ever_misses(*data, **kind).mean() for kind in kinds])
        pairs = zip(np.mean(found, axis=0), np.max(found, axis=0), strict=True)
        rows.append((size, *(f"{mean:.1%}; {most:.1%}" for mean, most in pairs)))
    print(f"Runs in which the 95% band ever misses, of {runs} a scenario: on average; at worst")
    print_table(
        ["Rows a day; audited", "Recent", "Drift", "Recent, no rate", "Drift, no rate"], rows
    )


def widths(runs: int, random: np.random.Generator) -> None:
    def width(columns):
        prefix = "" if "lower" in columns else "recent_"
        return (
            (columns[f"{prefix}upper"] - columns[f"{prefix}lower"])
            .reshape(runs, -1)[:, FIRST_DAY:]
            .mean()
        )

    rows = []
    for name, judge in JUDGES.items():
        chances, row = logs.joint(*judge), [name]
        shares = chances[0].sum(axis=1)
        best = best_chances(shares, chances[0] / shares[:, None], 0.02)
        even, aimed = (
            np.array([logs.draw(chances, 3000, rates, random) for _ in range(runs)])
            for rates in ((0.02, 0.02), best)
        )
        audits = logs.as_table(even, 0.02).drop_nulls()
        for options in ({}, {"drift": db.Drift(0.001)}):
            alone = db.track(
                audits, "human", by="run", time="day", count="count", history=True, **options
            )
            base = width({column.name: column.to_numpy() for column in alone})
            ours = (
                tracked(even, 0.02, **options),
                tracked(aimed, best, **options),
                tracked(even, 0.02, is_stated=False, **options),
            )
            row += [f"{width(each) / base:.2f}" for each in ours]
        rows.append(row)
    print("Mean width ÷ that of the band from 2% uniform audits alone")
    kinds = [
        f"{band}{how}" for band in ("Recent", "Drift") for how in ("", ", planned", ", no rate")
    ]
    print_table(["Rate; false positives, recall", *kinds], rows)


def speed(runs: int, random: np.random.Generator) -> None:
    counts = logs.draw(logs.joint(), 3000, (0.02, 0.02), random)
    cells = logs.as_table(counts[None], 0.02)
    log = cells[np.repeat(np.arange(cells.height), cells["count"])]
    log = log.sample(fraction=1, shuffle=True, seed=0).sort("day", maintain_order=True)
    log = log.with_row_index("instant")
    signal, truth = (log[name].cast(float).to_numpy() for name in ("judge", "human"))

    def peer():
        for day in range(1, logs.DAYS + 1):
            window = slice(max(day - 14, 0) * 3000, day * 3000)
            values, found = signal[window], truth[window]
            seen = ~np.isnan(found)
            ppi_mean_ci(found[seen], values[seen], values[~seen], alpha=0.1)

    jobs = {
        "A reading a day": {"time": "day", "history": True, "audit_rate": 0.02},
        "The same, with a column of chances": {
            "time": "day",
            "history": True,
            "audit_rate": "chance",
        },
        "The same, with no rate": {"time": "day", "history": True},
        "A time of its own for each row; the latest reading": {
            "time": "instant",
            "audit_rate": 0.02,
        },
    }
    theirs, rows = cpu_seconds(peer), []
    for name, options in jobs.items():
        ours = cpu_seconds(lambda options=options: db.track(log, "judge", truth="human", **options))
        rows.append((name, f"{log.height / ours / 1e6:.1f}", f"{theirs / ours:.1f}"))
    print_table(["Job", "Million rows a CPU-second", "÷ PPI rerun for each day"], rows)


def _resampled(halves: list[pl.DataFrame], runs: int, random: np.random.Generator) -> list:
    """3,000 rows a day from one table of `judge` and `human` and then the other, 2% audited."""
    values = pl.concat(halves)["judge"].unique().sort().to_numpy()
    chances = np.zeros((2, len(values), 2))
    for own, half in zip(chances, halves, strict=True):
        np.add.at(own, (values.searchsorted(half["judge"]), half["human"]), 1 / half.height)
    chances, rates = chances.repeat(logs.DAYS // 2, axis=0), np.full(len(values), 0.02)
    counts = np.array([logs.draw(chances, 3000, rates, random) for _ in range(runs)])
    truth = np.tile(logs.true_rate(chances), (runs, 1))
    found = scores(tracked(counts, rates, values), counts, truth, values, rates)
    missed = ever_misses(counts, rates, truth, values).mean()
    return [*found, missed]


def _thinned(log: pl.DataFrame, action, runs: int, random: np.random.Generator) -> list:
    """A stream with 5% of its labels kept, against all its labels in the 401 rows around each."""
    signal, hit = ((log[name] == action).to_numpy().astype(int) for name in ("predicted", "true"))
    truth = pl.Series(hit).rolling_mean(401, center=True, min_samples=1).to_numpy()[None]
    kept, rows = random.random((runs, log.height)) < 0.05, np.arange(log.height)
    table = pl.concat(
        log.select("predicted", human=pl.when(pl.Series(own)).then("true"), run=run)
        for run, own in enumerate(kept)
    )
    options = {
        "by": "run",
        "audit_rate": 0.05,
        "history": True,
        "actions": log["true"].unique().sort(),
    }
    result = db.track(table, "predicted", truth="human", **options).filter(
        pl.col("action") == action
    )
    ours = {column.name: column.to_numpy().reshape(runs, -1) for column in result}
    counts = np.zeros((runs, log.height, 2, 3))
    counts[np.arange(runs)[:, None], rows, signal, np.where(kept, hit, 2)] = 1
    windows = [max(days * log.height // logs.DAYS, 1) for days in WINDOWS]
    usual, sums = windows[WINDOWS.index(14)], np.r_[0, hit.cumsum()]
    found = scores(ours, counts, truth, (0, 1), 0.05, windows, usual, usual)
    average = (sums[1:] - sums[rows + 1 - ours["recent_visits"]]) / ours["recent_visits"]
    missed = (average < ours["recent_lower"] - 1e-9) | (average > ours["recent_upper"] + 1e-9)
    return [*found, missed.any(axis=1).mean()]


def real(runs: int, random: np.random.Generator, folder: Path) -> None:
    refusals = pl.read_csv(folder / "xstest_labels.csv").filter(
        ~pl.col("type").str.starts_with("contrast")
    )
    models = refusals.partition_by("model", maintain_order=True)
    summaries = pl.read_csv(folder / "faithbench_labels.csv")
    summaries = summaries.with_columns(judge=(1 - pl.col("p_consistent")).round(2))
    is_early = pl.col("summarizer").rank("dense") <= 5
    tweets = pl.read_parquet(folder / "tweets.parquet").partition_by("key")
    found = {
        "XSTest: each model, then the next": [
            _resampled([first, second], runs // 4, random)
            for first, second in zip(models, [*models[1:], models[0]], strict=True)
        ],
        "FaithBench: five summarisers, then the others": [
            _resampled([summaries.filter(is_early), summaries.filter(~is_early)], runs // 4, random)
        ],
        "Weather": [_thinned(pl.read_parquet(folder / "weather.parquet"), 1, runs // 2, random)],
        "Tweets: negative, by airline": [
            _thinned(own, "negative", runs // 2, random) for own in tweets if own.height > 1000
        ],
    }
    rows = []
    for name, cases in found.items():
        ratios, shares = (
            np.exp(np.log(np.array(cases)[:, :2]).mean(axis=0)),
            np.mean(cases, axis=0)[2:],
        )
        rows.append((name, *(f"{r:.2f}" for r in ratios), *(f"{share:.0%}" for share in shares)))
    errors = "PPI's squared error ÷ ours", "With its best window"
    print_table(["Log", *errors, "Our range covers", "PPI's covers", "Band ever misses"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["accuracy", "misses", "widths", "speed"])
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--data", type=Path, help="the folder of real monitoring logs")
    given = parser.parse_args()
    for part in (accuracy, misses, widths, speed):
        if part.__name__ in given.parts:
            part(given.runs, np.random.default_rng(14))
    if given.data:
        real(given.runs, np.random.default_rng(14), given.data)
