"""The compiled band against a slow reference that follows the proof and shares no code with it."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import driftband as db
from driftband.kernels.band import bounds
from tests.core import reference, reference_scores
from tests.core.reference_look_back import look_back

# The kernels' outward rounding comes to about 3e-6.
TOLERANCE = 1e-5
LEVELS = 48

# Name: actions, signals, and what is known of the channel.
KINDS = {
    "guess and slip": (2, 2, "exact"),
    "a channel per row": (2, 2, "per row"),
    "intervals": (2, 2, "intervals"),
    "pairs": (2, 2, "pairs"),
    "more signals than actions": (2, 3, "exact"),
    "pairs with more signals than actions": (2, 3, "pairs"),
    "3 direct actions": (3, 3, "direct"),
    "5 direct actions and sums": (5, 5, "direct"),
    "3 noisy actions": (3, 3, "exact"),
    "4 noisy actions and sums": (4, 5, "exact"),
    "3 actions from pairs": (3, 3, "pairs"),
    "4 actions from pairs, and sums": (4, 4, "pairs"),
}
SUMS = {"ends": [0, 3], "all but one": [1, 2, 3]}
EVEN_RATES = [(0, 0), (1e-4, 1e-4), (2e-3, 2e-3)]
UNEVEN_RATES = [(3e-3, 1e-5), (0, 1e-3), (math.inf, 0), (1e-3, math.inf)]


@dataclass
class Case:
    """One log, as `db.track` takes it and as the reference does."""

    log: pl.DataFrame
    options: dict
    visits: reference_scores.Visits
    actions: int
    risk: float  # what is left for the band

    def track(self, drift=None, **options):
        drift = drift and db.Drift(**drift)
        options |= self.options
        return db.track(self.log, "signal", time="time", drift=drift, history=True, **options)

    def band(self, drift=None):
        return reference.Band(self.visits, risk=self.risk, actions=self.actions, **(drift or {}))

    def by_round(self, history, column):
        """A column of a history, by round and target. Of two actions, the second is the target."""
        values = history[column].to_numpy().reshape(history["time"].n_unique(), -1)
        return values[:, -1:] if self.actions == 2 else values

    def floors(self, history, prefix=""):
        lower, upper = (self.by_round(history, prefix + side) for side in ("lower", "upper"))
        return np.stack([lower, 1 - upper], axis=1)


def random_case(kind, seed, rows=300, tie=0.0, jump=False, confidence=0.95):
    actions, signals, known = KINDS[kind]
    random, risk = np.random.default_rng(seed), 1 - confidence
    time = np.cumsum((random.random(rows) >= tie) * random.integers(1, 4, rows))
    usual = np.where(jump & (np.arange(rows) > rows // 2), actions - 1, 0)
    hidden = np.where(random.random(rows) < 0.7, usual, random.integers(actions, size=rows))
    if known == "per row":
        guess, slip = random.uniform(0, 0.3, (2, rows)) + 0.6 * (random.random(rows) < 0.3)
        trials = random.choice([1, 4])  # four give scores between 0 and 1
        signal = random.binomial(trials, np.where(hidden, 1 - slip, guess)) / trials
        log = pl.DataFrame({"time": time, "signal": signal, "guess": guess, "slip": slip})
        visits = reference_scores.from_guess_and_slip(time, signal, guess, slip)
        options = {"guess": "guess", "slip": "slip", "confidence": confidence}
        return Case(log, options, visits, actions, risk)

    matrix = np.eye(signals, actions)
    if known != "direct":
        matrix = 0.75 * matrix + 0.25 * random.dirichlet(np.ones(signals), actions).T
        matrix = random.permutation(matrix)
    signal = random.multinomial(1, matrix.T[hidden]).argmax(axis=1)
    channel, limits = db.Channel(matrix), (matrix, matrix)
    if known == "intervals":
        guess, slip = (np.clip(p + random.uniform(0, 0.08, 2) * [-1, 1], 0, 1) for p in matrix[1])
        slip = 1 - slip[::-1]
        channel = db.Channel.guess_slip(tuple(guess), tuple(slip))
        corners = np.array([[1 - guess, slip], [guess, 1 - slip]])
        matrix, limits = corners.mean(axis=2), (corners.min(axis=2), corners.max(axis=2))
    elif known == "pairs":
        counts = random.multinomial(random.integers(60, 600, actions), matrix.T).T
        channel, matrix = db.Channel.from_confusion(counts.T), counts / counts.sum(axis=0)
        limits, risk = reference_scores.clopper_pearson(counts, risk / 2), risk / 2
    sums = SUMS if actions > 3 else {}
    targets = [[1]] if actions == 2 else [*([action] for action in range(actions)), *sums.values()]
    visits = reference_scores.from_channel(time, signal, matrix, targets, limits)
    options = {"channel": channel, "sums": sums, "confidence": confidence}
    return Case(pl.DataFrame({"time": time, "signal": signal}), options, visits, actions, risk)


def cases(kind):
    return st.builds(
        random_case,
        st.just(kind),
        seed=st.integers(0, 1000),
        tie=st.sampled_from([0.6, 0, 0.97]),
        jump=st.booleans(),
        confidence=st.sampled_from([0.95, 0.6, 0.999]),
    )


def drifts(kind):
    rates = EVEN_RATES + UNEVEN_RATES if KINDS[kind][0] == 2 else EVEN_RATES
    return st.sampled_from(
        [{"rise": r, "fall": f, "exponent": e} for r, f in rates for e in (1, 0.5)]
    )


def assert_same_floors(ours, slow, slack=0.0):
    assert (ours - slow).max() < 1e-9, "the band is narrower than the proof allows"
    assert_allclose(ours, slow, rtol=0, atol=TOLERANCE + slack)


def assert_same_band(case, drift):
    """Compare the band, its alarms and the look back, and return the reference."""
    history, band = case.track(drift), case.band(drift)
    assert_array_equal(case.by_round(history, "drift_exceeded")[:, 0], band.alarms)
    assert_same_floors(case.floors(history), band.floors)
    # The kernels carry only the bound that is best so far. Under a Hölder limit another can
    # overtake it later, which the reference finds.
    slack = 5 * band.finite_loss.max() if band.exponent < 1 else 0.0
    assert_same_floors(case.floors(case.track(drift, look_back=True)), look_back(band), slack)
    return band


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(data=st.data())
def test_the_band_and_the_look_back_are_the_reference(kind, data):
    assert_same_band(data.draw(cases(kind)), data.draw(drifts(kind)))


@pytest.mark.parametrize("kind", ["a channel per row", "pairs"])
@pytest.mark.parametrize(("rise", "fall"), UNEVEN_RATES)
def test_each_side_takes_its_own_rate_and_risk_in_both_directions(kind, rise, fall):
    case = random_case(kind, 0, rows=500, tie=0.6)
    assert_same_band(case, {"rise": rise, "fall": fall})


@pytest.mark.parametrize(
    ("kind", "tie"),
    [("guess and slip", 0), ("a channel per row", 0.9), ("4 noisy actions and sums", 0.9)],
)
def test_they_agree_across_an_alarm_and_once_short_windows_have_retired(kind, tie):
    case = random_case(kind, 5, rows=2600, tie=tie, jump=True)
    assert assert_same_band(case, {"rise": 1e-4, "fall": 1e-4}).alarms.sum() == 1


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(data=st.data())
def test_recent_bounds_are_those_of_one_window_that_ends_now(kind, data):
    case = data.draw(cases(kind))
    history, band = case.track(), case.band()
    lengths = case.by_round(history, "recent_visits")[:, 0]
    for ours, end, length in zip(case.floors(history, "recent_"), band.ends, lengths, strict=True):
        candidates = band.recent(end, length)
        slow = min(candidates, key=lambda slow: np.abs(slow - ours).max())
        # Within a period a long window's bounds follow a tangent, and so are a little wider.
        assert_same_floors(ours, slow, slack=0.04 * (1 - slow.sum(axis=0)).max() * (length > 128))


@pytest.mark.parametrize("rate", [0, 1e-4, 1e-2])
def test_the_windows_together_spend_at_most_the_whole_risk(rate):
    band = random_case("guess and slip", 1, rows=1500).band({"rise": rate, "fall": rate})
    assert 0.45 < sum(band.shares.values()) < 1


def test_the_tilts_of_each_level_spend_exactly_its_risk():
    for level in range(LEVELS):
        assert sum(dict(zip(*bounds.tilts(level), strict=True)).values()) == pytest.approx(1)
