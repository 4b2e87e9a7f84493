"""The fastest way to a rolling rate with an interval, which is what users would do instead."""

import polars as pl

GUESS, SLIP = 0.2, 0.1


def pipeline(table, by=None, time=None, guess=GUESS, actions=2, count=None):
    """A window of 100 rows, Wilson's interval and Rogan and Gladen's correction, in input order."""
    per_stream = (lambda column: column.over(by)) if by else (lambda column: column)
    frame = table.lazy()
    if time:
        frame = frame.with_row_index().sort(time)
    signal, z, n = pl.col("signal"), 1.96, pl.col("n")
    hits = [signal] if actions == 2 else [(signal == a).cast(pl.Int32) for a in range(actions)]
    sums = {
        f"sum{a}": per_stream(hit.rolling_sum(100, min_samples=1)) for a, hit in enumerate(hits)
    }
    visits = per_stream(pl.int_range(1, pl.len() + 1)).clip(upper_bound=100)
    if count:
        visits = per_stream(pl.col(count).rolling_sum(100, min_samples=1))
    frame = frame.with_columns(n=visits, **sums)
    results = {}
    for name in sums:
        p = pl.col(name) / n
        centre, scale = p + z * z / (2 * n), 1 + z * z / n
        radius = z * (p * (1 - p) / n + z * z / (4 * n * n)).sqrt()
        for kind, rate in {
            "p": p,
            "low": (centre - radius) / scale,
            "high": (centre + radius) / scale,
        }.items():
            results[f"{kind}_{name}"] = ((rate - guess) / (1 - guess - SLIP)).clip(0, 1)
    frame = frame.select(*(["index"] if time else []), **results)
    return (frame.sort("index") if time and not table[time].is_sorted() else frame).collect()
