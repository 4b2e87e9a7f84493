import numpy as np
import polars as pl
import pytest

import driftband as db

ROWS = 6000
STEPS = np.arange(ROWS)


def audits(signal, chosen, *, round_size=1, keys=1, totals=False, **options):
    """The finding on audits, at a false-alarm rate of 10% for this test alone."""
    log = pl.DataFrame({"signal": signal, "time": STEPS // round_size, "key": STEPS * keys // ROWS})
    log = log.with_columns(truth=pl.when(pl.Series(chosen)).then("signal"))
    if totals:
        log, options["count"] = log.group_by(pl.all()).len(), "len"
    options |= {"by": "key", "time": "time", "truth": "truth", "false_alarm_rate": 0.5}
    return next(f for f in db.check(log, "signal", **options).findings if f.name == "audits")


def test_equal_numbers_of_flagged_and_unflagged_rows_are_flagged():
    random = np.random.default_rng(0)
    truth = random.random(4000) < 0.16
    flag = random.random(4000) < np.where(truth, 0.8, 0.05)
    chosen = np.concatenate([random.permutation(np.flatnonzero(flag == f))[:400] for f in (0, 1)])
    known = pl.Series(np.isin(np.arange(4000), chosen))
    log = pl.DataFrame({"flag": flag * 1, "human": truth * 1})
    log = log.with_columns(human=pl.when(known).then("human"))
    # Error rates from these same audits agree with them, so only their choice can be faulted.
    rates = db.Channel.from_pairs(signals=flag[chosen] * 1, actions=truth[chosen] * 1).matrix
    result = db.check(log, "flag", truth="human", channel=db.Channel(rates))
    assert [f.name for f in result.findings if f.flagged] == ["audits"]
    assert "The signal 1 has a rate of 0.5 on audited rows" in result.findings[2].detail


@pytest.mark.parametrize("chances", [(0.05, 0.25), (0.3, 0.02), (0.8, 1)])
@pytest.mark.parametrize("layout", [{}, {"round_size": 3}, {"round_size": 500, "totals": True}])
@pytest.mark.parametrize("classes", [2, 4])
def test_audits_that_depend_on_the_signal_are_flagged(chances, layout, classes):
    random = np.random.default_rng(0)
    signal = random.integers(classes, size=ROWS)
    chosen = random.random(ROWS) < np.take(chances, signal == 1)
    assert audits(signal, chosen, actions=range(classes), **layout).flagged


@pytest.mark.parametrize(
    ("rate", "chance", "options"),
    [
        (STEPS % 2, 0.3, {}),  # random audits of a rate that is as rough as can be
        (STEPS % 3 / 2, 0.5, {"keys": ROWS // 3}),  # short streams that all rise
        (STEPS / ROWS, STEPS / ROWS, {}),  # audits that grow with the rate
        (STEPS // 200 % 2 * 0.8, STEPS // 200 % 2 * 0.8, {}),
        (STEPS // 20 % 2 * 0.8, STEPS // 20 % 2 * 0.5 + 0.1, {"round_size": 20}),
        (STEPS // 60 % 2 * 0.8, STEPS // 60 % 2 * 0.5 + 0.1, {"keys": 100}),
        (abs(STEPS % 10 - 5) / 5, STEPS % 10 < 5, {"drift": db.Drift(0.2)}),  # only as it falls
    ],
)
def test_audits_that_follow_only_the_time_or_the_key_are_not_flagged(rate, chance, options):
    random = np.random.default_rng(0)
    for _ in range(10):
        signal, chosen = random.random(ROWS) < rate, random.random(ROWS) < chance
        assert audits(signal * 1, chosen, **options).flagged is False


def test_audits_that_follow_earlier_signals_are_not_flagged():
    signal = np.random.default_rng(0).random(ROWS) < 0.3
    assert audits(signal * 1, np.roll(signal, 1)).flagged is False


def test_audits_of_whole_rounds_are_not_tested():
    signal = STEPS % 2
    assert audits(signal, STEPS // 50 % 2 == 0, round_size=50).flagged is None
    assert audits(signal, STEPS >= 0).flagged is None
