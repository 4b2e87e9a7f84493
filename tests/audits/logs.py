"""Judges' logs, a row for each event."""

import numpy as np
import polars as pl


def judged(rates, rows=300, errors=(0.05, 0.8), chances=(0.05, 0.2), seed=0):
    """A day for each true rate. `errors` are the false-positive rate and the recall."""
    random, day = np.random.default_rng(seed), np.arange(len(rates)).repeat(rows)
    truth = random.random(len(day)) < np.asarray(rates)[day]
    wrong, right = (np.broadcast_to(rate, len(rates))[day] for rate in errors)
    signal = (random.random(len(day)) < np.where(truth, right, wrong)).astype(int)
    chance = np.asarray(chances)[signal]
    human = pl.Series(truth.astype(int)).set(pl.Series(random.random(len(day)) >= chance), None)
    return pl.DataFrame({"day": day, "judge": signal, "human": human, "chance": chance})


def three_classes(size=6000, seed=0):
    """The true shares are 0.6, 0.3 and 0.1, and the judge overuses "c"."""
    random, labels = np.random.default_rng(seed), pl.Series(["a", "b", "c"])
    truth = random.choice(3, size, p=[0.6, 0.3, 0.1])
    signal = np.where(random.random(size) < 0.8, truth, 2)
    human = labels[truth].set(pl.Series(random.random(size) >= 0.1), None)
    return pl.DataFrame({"day": np.arange(size) // 300, "judge": labels[signal], "human": human})
