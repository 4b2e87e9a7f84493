"""The first window's band from audits, row by row, written from docs/audits-proof.md."""

import numpy as np

TILTS = 2.0 ** (1 - np.arange(20))


def best_bet(rate, stake):
    """The smaller root of rate − m = stake·m·(1 − m), by bisection."""
    low, high = np.zeros_like(stake), np.ones_like(stake)
    for _ in range(60):
        middle = (low + high) / 2
        is_low = rate - middle > stake * middle * (1 - middle)
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return low


def log_factor(hits, chances, rate):
    """ln F by λ, for one signal's rows in one round. `hits` is NaN where there is no audit."""
    hits, chances = hits[chances > 0], chances[chances > 0]
    if not len(hits):
        return 0 * TILTS
    if (chances == 1).all():
        return TILTS * hits.sum()
    bet, audited = best_bet(rate, TILTS / chances.min()), ~np.isnan(hits)
    gains = 1 + TILTS * (hits[audited, None] - bet) / chances[audited, None]
    return TILTS * bet * len(hits) + np.log(gains).sum(axis=0)


def floors(days, signals, hits, chances, leanings, risk, mirrored=False):
    """After each day, a lower bound on the mean chance of a hit so far. Each day is a block."""
    shares = 1 / (1 + ((np.log2(TILTS) + 7) / 5) ** 4)
    costs, evidence, found = -np.log(risk * shares / shares.sum()), 0 * TILTS, []
    rows, audits, weights, weighted_hits = np.zeros((4, len(leanings)))
    for day in np.unique(days):
        usual, today = audits.sum() / max(rows.sum(), 1), days == day
        kept = np.exp(-max((today & ~np.isnan(hits)).sum(), usual * today.sum()) / 600)
        share = weighted_hits / np.maximum(weights, 1e-300)
        rates = (audits * share + 1.5 * np.asarray(leanings)) / (audits + 1.5)
        guesses = {0.6: rates}
        if not audits.any():
            for share, rate in {0.2: 0.04, 0.12: 0.3, 0.08: 0.9}.items():
                guesses[share] = np.full(len(rates), abs(mirrored - rate))
        gains = np.log(np.array([*guesses]) / sum(guesses))[:, None] + 0 * TILTS
        for memory in (rows, audits, weights, weighted_hits):
            memory *= kept
        for signal in np.unique(signals[today]):
            own = today & (signals == signal)
            audited = own & ~np.isnan(hits)
            guessed = np.full(own.sum(), audited.sum() / own.sum())
            stated = guessed if chances is None else chances[own]
            gains += [log_factor(hits[own], stated, each[signal]) for each in guesses.values()]
            weight = np.ones(audited.sum()) if chances is None else 1 / chances[audited]
            rows[signal] += own.sum()
            audits[signal] += audited.sum()
            weights[signal] += weight.sum()
            weighted_hits[signal] += weight @ hits[audited]
        evidence = evidence + np.logaddexp.reduce(gains)
        bounds = np.expm1((evidence - costs) / (days <= day).sum()) / np.expm1(TILTS)
        found.append(max(bounds.max(), 0))
    return np.array(found)


def band(days, signals, hits, chances, leanings, risk):
    """Lower and upper bounds after each day, each at this risk."""
    upper = 1 - floors(days, signals, 1 - hits, chances, 1 - np.asarray(leanings), risk, True)
    return floors(days, signals, hits, chances, leanings, risk), upper
