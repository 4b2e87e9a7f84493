import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pyspiel
import pytest
from open_spiel.python.algorithms.evaluate_bots import evaluate_bots
from polars.testing import assert_frame_equal

from driftband import Channel, Drift, DriftbandError
from driftband.games import AdaptiveBot, OpponentModel
from driftband.games.base import KIND, VERSION
from driftband.kernels.game.repeated import layout
from driftband.tables import archive

COOPERATE, DEFECT = range(2)


def repeated(stage, rounds, **options):
    if isinstance(stage, tuple):
        stage = pyspiel.create_matrix_game(*(np.array(payoffs).tolist() for payoffs in stage))
    return pyspiel.create_repeated_game(stage, {"num_repetitions": rounds, **options})


def play(game, seat, ours, theirs, after=lambda state: None):
    """Each side is a function of the state, its own moves and the other's."""
    state, own, other = game.new_initial_state(), [], []
    while not state.is_terminal():
        moves = ours(state, own, other), theirs(state, other, own)
        own.append(moves[0])
        other.append(moves[1])
        state.apply_actions(moves[::-1] if seat else moves)
        after(state)
    return state, np.array(own), np.array(other)


def against(game, seat, theirs, **options):
    bot = AdaptiveBot(game, seat, seed=0, **options)
    return play(game, seat, lambda state, *_: bot.step(state), theirs)


def at_random(actions, seed=0):
    rng = np.random.default_rng(seed)
    return lambda *_: int(rng.integers(actions))


def tit_for_tat(state, own, other):
    return other[-1] if other else COOPERATE


def test_it_beats_the_bots_from_either_seat():
    game = repeated("matrix_rps", 1000)
    least = {"rotatebot": 950, "freqbot2": 900, "switchbot": 400, "marble": 300, "greenberg": -100}
    for seat, (name, floor) in enumerate(least.items()):
        seat %= 2
        bots = [pyspiel.make_roshambo_bot(1 - seat, name)]
        bots.insert(seat, AdaptiveBot(game, player=seat, seed=0))
        assert pyspiel.evaluate_bots(game.new_initial_state(), bots, 0)[seat] > floor
        assert bots[seat].model.hands == 999


def test_a_bot_goes_on_learning_from_match_to_match():
    game = repeated("matrix_rps", 20)
    script = np.random.default_rng(0).integers(3, size=20)
    bot, state = AdaptiveBot(game, 0, seed=0), None
    for _ in range(15):
        state = play(game, 0, lambda s, *_: bot.step(s), lambda _, own, other: script[len(own)])[0]
        bot.observe(state)
    assert bot.model.hands == 300
    assert state.returns()[0] > 15
    evaluate_bots(game.new_initial_state(), [bot, AdaptiveBot(game, 1)], np.random.RandomState(0))
    assert bot.model.hands == 319


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(("unit", "recall"), [(1, 1), (1e-9, 3)])
def test_any_payoffs_and_shape(seat, unit, recall):
    """They answer our move of two rounds ago by a rule that has nothing to do with the payoffs."""
    rng = np.random.default_rng(seat)
    payoffs = rng.normal(size=(3, 5)) * unit
    ours = -payoffs.T if seat else payoffs
    rule = rng.integers(ours.shape[1], size=len(ours))
    game = repeated((payoffs, -payoffs), 400, recall=recall)
    _, own, other = against(game, seat, lambda _, own, other: rule[other[-2]] if own[1:] else 0)
    assert (own == ours.argmax(axis=0)[other])[100:].mean() > 0.97


@pytest.mark.parametrize("stage", ["matrix_rps", "matrix_brps", "matrix_mp"])
def test_an_opponent_who_reads_our_policy_wins_only_the_allowance(stage):
    game, losses = repeated(stage, 1000), {}
    payoffs = np.array(pyspiel.load_matrix_game(stage).row_utilities())
    for fall_back in (True, False):
        bot, state = AdaptiveBot(game, 0, seed=0, fall_back=fall_back), game.new_initial_state()
        losses[fall_back] = 0.0
        while not state.is_terminal():
            policy, action = bot.step_with_policy(state)
            expected = np.array([chance for _, chance in policy]) @ payoffs
            losses[fall_back] -= expected.min() / payoffs.max()
            state.apply_actions([action, expected.argmin()])
    assert losses[True] <= 5 + 0.3 * 1000**0.5 < losses[False] / 5


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("stage", ["matrix_pd", ([[3, 0], [5, 1]], [[3, 5], [0, 1]])], ids=str)
def test_it_looks_ahead_in_the_prisoners_dilemma(stage, seat):
    game = repeated(stage, 200)
    _, own, _ = against(game, seat, tit_for_tat)
    assert (own[:-1] == COOPERATE).mean() > 0.85
    assert (own[-100:-1] == COOPERATE).mean() > 0.97
    assert own[-1] == DEFECT
    for always in (COOPERATE, DEFECT):
        assert (against(game, seat, lambda *_, move=always: move)[1] == DEFECT).mean() > 0.9
    # One who forgives a single defection is best met by taking turns.
    _, own, other = against(game, seat, lambda _, own, other: int(other[-2:] == [DEFECT] * 2))
    assert (own[100:] == DEFECT).mean() == pytest.approx(0.5, abs=0.05)
    assert (other[100:] == COOPERATE).mean() > 0.95


def test_two_bots_do_not_miss_each_other_for_ever():
    game = repeated("matrix_bos", 300)
    bots = [AdaptiveBot(game, seat, seed=seat) for seat in (0, 1)]
    assert min(pyspiel.evaluate_bots(game.new_initial_state(), bots, 0)) / 300 > 1.2


@pytest.mark.parametrize(
    ("memory", "move"),
    [
        ((0, 0), lambda own, other: 0),
        ((0, 1), lambda own, other: other[-1]),
        ((2, 0), lambda own, other: own[-1] + own[-2]),
        ((1, 1), lambda own, other: own[-1] * other[-1] + 1),
    ],
)
def test_it_finds_how_much_history_matters(memory, move):
    game, rng = repeated("matrix_rps", 1000), np.random.default_rng(1)

    def theirs(state, own, other):
        return move(own, other) % 3 if own[1:] and rng.random() < 0.7 else rng.integers(3)

    model = OpponentModel(game, player=1)
    model.observe(play(game, 0, at_random(3), theirs)[0])
    assert model.memory == memory
    rows = model.table().filter(pl.col("visits") > 30)
    assert rows.height == 3 ** (1 + sum(memory))
    truth = pl.when(pl.col("estimate") > 0.5).then(0.8).otherwise(0.1)
    assert rows.select(truth.is_between("recent_lower", "recent_upper").all()).item()
    assert rows.select(truth.is_between("estimate_low", "estimate_high").mean()).item() > 0.6
    assert (rows["recent_upper"] - rows["recent_lower"]).median() < 0.35


def test_the_likely_range_of_a_move_that_is_never_played_is_narrow():
    game = repeated("matrix_rps", 1000)
    model = OpponentModel(game, player=1)
    model.observe(play(game, 0, at_random(3), tit_for_tat)[0])
    rows = model.table().filter(pl.col("visits") > 100)
    assert (rows["estimate_high"] - rows["estimate_low"]).max() < 0.03


def test_bands_hold_while_a_reacting_opponent_drifts_at_full_speed():
    game, rate, misses = repeated("matrix_pd", 1500), 2e-4, 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        model = OpponentModel(game, 0, memory=(0, 1), drift=Drift(rate))

        def theirs(state, own, other, rng=rng):
            punishes = 0.9 - rate * len(own) if other[-1:] == [DEFECT] else 0.1
            return int(rng.random() < punishes)

        def check(state, model=model):
            nonlocal misses, row
            if state.move_number() % 300 == 0:
                model.observe(state)
                rows = model.table(joint=True).filter(information_set="we: Defect", action=DEFECT)
                row = rows.row(0, named=True)
                misses += not row["lower"] <= 0.9 - rate * model.hands <= row["upper"]

        row = {}
        play(game, 1, at_random(2, seed + 100), theirs, check)
        assert row["upper"] - row["lower"] < 0.45
    assert misses == 0


def test_the_counts_and_repeats_match_a_slow_reference():
    game = repeated(([[1, -1, 0], [0, 2, -1]], [[0, 1, 2], [1, 0, 1]]), 120)
    state, ours, theirs = play(game, 0, at_random(2), at_random(3, 1))
    model, moves = OpponentModel(game, player=1), np.array([theirs, ours])
    model.observe(state)
    now = model.forecaster._patterns.now
    for context, (*depths, is_relative) in enumerate(layout.CONTEXTS):
        bases = [moves[0 if depths[0] else 1, t - 1] * is_relative if t else 0 for t in range(121)]
        seen = [
            [
                ((moves[side, max(t - d, 0) : t] - bases[t]) % 3).tolist()
                for side, d in enumerate(depths)
            ]
            for t in range(121)
        ]
        for fading, keep in enumerate(layout.KEEPS):
            counts = np.zeros((2, 3))
            for t in (t for t in range(120) if seen[t] == seen[120]):
                counts *= keep
                counts[[0, 1], (moves[:, t] - bases[t] + bases[120]) % 3] += 1
            np.testing.assert_allclose(now[..., 3 * context + fading], counts, 1e-4, 1e-5)
    for repeat, rows in enumerate((moves[:1], moves[1:], moves)):
        _, end = max(
            (length, end)
            for end in range(1, 120)
            for length in range(1, end + 1)
            if np.array_equal(rows[:, end - length : end], rows[:, -length:])
        )
        assert now[..., layout.FIRST_REPEAT + repeat].argmax(axis=1).tolist() == [*moves[:, end]]


@pytest.mark.parametrize("seat", [0, 1])
def test_feeding_reading_and_resuming_change_nothing(seat, tmp_path):
    game = pyspiel.load_game("repeated_game(stage_game=matrix_pd(),num_repetitions=150,recall=2)")
    options = {"record_every": 100, "channel": Channel.guess_slip(0.05, 0.05)}
    whole, pieces = (OpponentModel(game, 1 - seat, **options) for _ in range(2))

    def after(state):
        nonlocal pieces
        pieces.observe(state)
        if state.move_number() % 50 == 0:
            pieces.table()
            pickle.loads(pickle.dumps(pieces)).save(tmp_path / "model")
            pieces = OpponentModel.load(tmp_path / "model", game)

    for _ in range(2):  # the same moves again are a new match
        whole.observe(state := play(game, seat, at_random(2), tit_for_tat, after)[0])
    assert whole.hands == pieces.hands == 300
    assert whole.forecast() == pieces.forecast()
    assert_frame_equal(whole.table(), pieces.table())
    assert_frame_equal(whole.history(), pieces.history())
    assert whole.table().filter(information_set="we: (start)")["visits"].to_list() == [2, 2]
    last = state.history()[-2 + seat]
    assert whole.forecast()[last] > 0.95
    assert whole.policy().action_probabilities(state, 1 - seat)[last] > 0.95


@pytest.mark.parametrize(
    "harm",
    [lambda log: log + 1, lambda log: log[:1], lambda log: log[:, 2:], lambda log: log - 0.5],
)
def test_a_damaged_log_is_refused(harm, tmp_path):
    game = repeated("matrix_rps", 20)
    model = OpponentModel(game, 1)
    model.observe(play(game, 0, at_random(3), at_random(3))[0])
    model.save(path := tmp_path / "model")
    saved = archive.load(path, kind=KIND, version=VERSION)
    harmed = replace(saved, arrays=saved.arrays | {"log": harm(saved.arrays["log"])})
    archive.save(path, kind=KIND, **vars(harmed))
    with pytest.raises(DriftbandError, match="is damaged"):
        OpponentModel.load(path, game)


def test_bad_input_is_refused(tmp_path):
    game, other = (repeated((payoffs, payoffs), 9) for payoffs in (np.eye(2), np.eye(2)[::-1]))
    model = OpponentModel(game, 1)
    model.save(tmp_path / "model")
    for call, message in [
        (lambda: OpponentModel(game, 2), "players 0 to 1"),
        (lambda: AdaptiveBot(game, 2), "no player 2"),
        (lambda: OpponentModel(game, 1, drift=Drift(0)), "memory=1"),
        (lambda: OpponentModel(game, 1, memory=5), "from 0 to 4"),
        (lambda: OpponentModel(game, 1, channel=Channel.direct([0, 1, 2])), "No channel"),
        (lambda: AdaptiveBot(game, 0, response="safe"), "'response'"),
        (lambda: AdaptiveBot(game, 1, model=model), "player 0"),
        (lambda: OpponentModel(repeated((np.eye(65), np.eye(65)), 2), 1), "limit"),
        (lambda: model.observe(other.new_initial_state()), "This match is from"),
        (lambda: model.observe([0, 1]), "state of the match"),
        (lambda: OpponentModel.load(tmp_path / "model", other), "other payoffs"),
    ]:
        with pytest.raises(DriftbandError, match=message):
            call()
