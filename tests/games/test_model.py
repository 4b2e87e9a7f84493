import pickle
import random
from pathlib import Path

import numpy as np
import polars as pl
import pyspiel
import pytest
from open_spiel.python.policy import Policy, TabularPolicy, UniformRandomPolicy
from polars.testing import assert_frame_equal

from driftband import Channel, Drift, DriftbandError
from driftband.games import OpponentModel
from driftband.games.policies import behaviour_of
from tests.games.opponents import KUHN, LEDUC, table

SAVED = Path(__file__).with_name("opponent_v1.driftband")
NOISY_PAIR = Channel.guess_slip(guess=0.2, slip=0.1)


def fed(game, truth, hands, seed=0, ours=None, **options):
    model = OpponentModel(game.game, 1 - game.seat, **options)
    ours = game.exploring if ours is None else ours
    return game.feed(model, ours, truth, hands, np.random.default_rng(seed))


def with_truth(model, game, truth, **options):
    rows, policy = model.table(**options), game.their_policy(truth).to_dict()
    keys = rows.select("information_set", "action").rows()
    return rows.with_columns(truth=pl.Series([policy[name][action] for name, action in keys]))


def covers(rows, prefix=""):
    lower, upper = rows[f"{prefix}lower"], rows[f"{prefix}upper"]
    return ((lower - 1e-7 <= rows["truth"]) & (rows["truth"] <= upper + 1e-7)).all()


def queen_calls(game, rate):
    truth = game.nash.copy()
    truth[game.theirs.span(game.theirs.numbers[1, "1b"])] = 1 - rate, rate
    return truth


def random_hands(game, count, choose=None):
    draw = random.Random(0)
    for _ in range(count):
        state = game.new_initial_state()
        while not state.is_terminal():
            action = choose and not state.is_chance_node() and choose(state)
            state.apply_action(action[0] if action else draw.choice(state.legal_actions()))
        yield state


@pytest.mark.parametrize("reveal", ["showdown", "none", "all"])
@pytest.mark.parametrize("rate", [0.1, 0.7])
def test_folds_do_not_bias_the_queens_call_rate(rate, reveal):
    game = table(KUHN)
    model = fed(game, queen_calls(game, rate), 20_000, reveal=reveal)
    assert model.policy().to_dict()["1b"][1] == pytest.approx(rate, abs=0.05)


@pytest.mark.parametrize(("name", "seat"), [(KUHN, 0), (KUHN, 1), (LEDUC, 0)])
@pytest.mark.parametrize("drift", [None, Drift(0)])
def test_our_changing_policy_biases_neither_estimate_nor_band(name, seat, drift):
    game, rng = table(name, seat), np.random.default_rng(2)
    truth, model = game.random(rng), OpponentModel(game.game, 1 - seat, drift=drift)
    for _ in range(300):
        ours = game.ours.arrays.behaviour(rng.gamma(0.5, size=game.ours.sequences))
        game.feed(model, ours, truth, 97, rng)
    rows = with_truth(model, game, truth)
    assert np.average((rows["estimate"] - rows["truth"]).abs(), weights=rows["visits"]) < 0.03
    assert covers(rows, "" if drift else "recent_")
    if drift:
        widest = 0.5 if name == LEDUC else 0.15
        assert np.average(rows["upper"] - rows["lower"], weights=rows["visits"]) < widest


@pytest.mark.parametrize(
    ("name", "hand", "twin", "same"),
    [
        (KUHN, (2, 0, 1, 0), (2, 1, 1, 0), {"showdown", "none"}),  # they fold
        (KUHN, (0, 1, 0, 1, 0), (0, 2, 0, 1, 0), {"showdown", "none"}),  # we fold
        (KUHN, (2, 0, 1, 1), (2, 1, 1, 1), {"none"}),
        (KUHN, (2, 0, 0, 0), (2, 1, 0, 0), {"none"}),
        (LEDUC, (0, 1, 1, 1, 2, 2, 0), (0, 2, 1, 1, 2, 2, 0), {"showdown", "none"}),
        (LEDUC, (0, 1, 1, 1, 0, 2, 1), (0, 2, 1, 1, 0, 2, 1), {"none"}),
    ],
)
def test_only_what_we_could_see_is_used(name, hand, twin, same):
    game = table(name)
    for reveal in ("showdown", "none", "all"):
        models = [OpponentModel(game.game, player=1, reveal=reveal) for _ in range(2)]
        for model, history in zip(models, (hand, twin), strict=True):
            model.observe(game.replay(history))
        assert (models[0].policy().to_dict() == models[1].policy().to_dict()) == (reveal in same)


def test_it_says_what_our_play_leaves_unidentified():
    game = table(KUHN)
    never_bets = np.append(1.0, np.tile([1.0, 0.0], 6))
    model = fed(game, game.nash, 2000, ours=never_bets, drift=Drift(0))
    assert sorted(model.unidentified()) == ["0b", "1b", "2b"]
    assert model.unidentified(UniformRandomPolicy(game.game)) == []
    # Betting only with the king, unseen at showdown, mixes the jack's calls with the queen's.
    king_bets = never_bets.copy()
    king_bets[game.ours.span(game.ours.numbers[0, "2"])] = 0.5
    for reveal, unknown in {"none": ["0b", "1b", "2b"], "showdown": ["2b"], "all": ["2b"]}.items():
        model = fed(game, game.nash, 2000, ours=king_bets, reveal=reveal)
        assert sorted(model.unidentified()) == unknown
        assert set(model.table().filter(identified=False)["information_set"]) == {*unknown} - {"2b"}
    assert fed(table(LEDUC), table(LEDUC).nash, 5, ours=table(LEDUC).exploring).unidentified() == []


@pytest.mark.parametrize("reveal", ["all", "showdown"])
def test_bands_hold_throughout_the_fastest_drift(reveal):
    game, rate, misses = table(KUHN, 1), 4e-5, 0
    ours = game.our_policy(game.exploring)
    for seed in range(10):
        rng, now = np.random.default_rng(seed), game.heavy("fold")
        model = OpponentModel(game.game, 0, drift=Drift(rate), reveal=reveal)
        for _ in range(8):
            path = game.toward(now, game.heavy("raise"), rate, 1001)
            for ending in game.deal_along(game.exploring, path[:, :-1], rng)[0]:
                model.observe(game.states[ending], own_policy=ours)
            now, rows = path[:, -2], with_truth(model, game, path[:, -1], joint=True)
            misses += not covers(rows)
    assert misses == 0
    assert (rows["upper"] - rows["lower"]).min() < 0.35


@pytest.mark.parametrize(
    ("options", "widest"),
    [({"reveal": "all"}, 0.2), ({"reveal": "none"}, 0.4), ({"channel": NOISY_PAIR}, 0.3)],
    ids=["shown", "hidden", "noisy"],
)
def test_the_likely_range_covers_about_nine_times_in_ten(options, widest):
    game, rng, found = table(KUHN), np.random.default_rng(0), []
    matrix = options.get("channel", Channel.direct()).matrix
    for _ in range(12):
        path, model = game.path("wander", rng), OpponentModel(game.game, 1, **options)
        for step in range(1, 41):
            played = np.append(1, path(step / 200)[1:].reshape(-1, 2) @ matrix.T)
            game.feed(model, game.exploring, played, 100, rng)
            if step % 10 == 0:
                found.append(with_truth(model, game, path(step / 200)))
    rows = pl.concat(found)
    low, high = rows["estimate_low"], rows["estimate_high"]
    assert rows["estimate"].is_between(low, high).all()
    assert 0.8 < rows["truth"].is_between(low, high).mean() < 0.98
    assert (high - low).mean() < widest


def test_the_likely_range_stays_wide_where_sets_cannot_be_told_apart():
    game = table(KUHN)
    king_bets = np.append(1.0, np.tile([1.0, 0.0], 6))
    king_bets[game.ours.span(game.ours.numbers[0, "2"])] = 0.5
    widths = {}
    for reveal in ("none", "showdown"):
        model = fed(game, game.heavy("call"), 10_000, ours=king_bets, reveal=reveal)
        row = model.table().filter(information_set="1b").row(0, named=True)
        widths[reveal] = row["estimate_high"] - row["estimate_low"]
    assert widths["none"] > 2 * widths["showdown"]


def test_joint_bands_are_wider():
    model = fed(table(KUHN), table(KUHN).heavy("call"), 3000, drift=Drift(0), reveal="all")
    each, joint = (model.table(joint=j).select(pl.col("upper") - pl.col("lower")) for j in (0, 1))
    assert (joint["upper"] / each["upper"]).is_between(1.01, 1.5).all()
    assert each["upper"].max() < 0.25


@pytest.mark.parametrize(("name", "limit"), [(KUHN, 0.03), (LEDUC, 0.06)])
@pytest.mark.parametrize("reveal", ["all", "showdown"])
def test_the_estimate_follows_a_jump(name, limit, reveal):
    game = table(name)
    model = fed(game, game.heavy("call"), 10_000, reveal=reveal)
    game.feed(model, game.exploring, game.heavy("fold"), 1500, np.random.default_rng(1))
    visits = model._estimator.visits()
    errors = np.abs(model.policy().behaviour - game.heavy("fold"))[1:]
    assert np.average(errors, weights=visits[1:]) < 1.5 * limit


def test_hidden_cards_cost_little_more_than_plain_em_over_all_hands():
    """The reference works on whole endings, and knows that the opponent never changes."""
    game, rng, errors = table(KUHN, 1), np.random.default_rng(0), []
    moves = np.zeros((len(game.states), game.theirs.sequences))
    for ending, last in enumerate(game.tree.their_last[:, 0]):
        moves[ending, game.theirs.path(last)] = 1
    looks = [(state.information_state_string(1), state.returns()[1]) for state in game.states]
    alike = np.array([[look == other for other in looks] for look in looks], float)
    for _ in range(8):
        truth, model = game.random(rng), OpponentModel(game.game, 0, reveal="none")
        endings = game.deal(game.exploring, truth, 15_000, rng)
        for ending in endings:
            model.observe(game.states[ending])
        seen, guess = np.bincount(endings, minlength=len(looks)), 1 / game.theirs.arrays.size
        for _ in range(500):
            odds = game.odds(game.exploring, guess)
            guess = game.theirs.arrays.behaviour(
                odds * (alike @ (seen / (alike @ odds))) @ moves + 1
            )
        errors.append([np.abs(b - truth).mean() for b in (model.policy().behaviour, guess)])
    ours, reference = np.mean(errors, axis=0)
    assert ours < 1.5 * reference


def test_priors():
    game = table(KUHN)
    caller, folder = (game.their_policy(game.heavy(move)) for move in ("call", "fold"))

    def king_calls(prior):
        return OpponentModel(game.game, player=1, prior=prior).policy().to_dict()["2b"][1]

    assert king_calls(None) == king_calls("nash") > 0.97
    assert king_calls("uniform") == king_calls({"0b": {0: 1}}) == pytest.approx(0.5)
    assert king_calls(folder.to_tabular()) == pytest.approx(0.5, abs=0.01)
    assert king_calls([caller, folder]) == pytest.approx(0.75, abs=0.02)
    # Hands in which we bet tell the members apart, and so what to expect after a check.
    bluffer = game.their_policy(game.heavy("raise"))
    always_bets = np.append(1.0, np.tile([0.0, 1.0], 6))
    for truth, bets in (("raise", 0.5), ("fold", 0.0)):
        model = fed(game, game.heavy(truth), 200, ours=always_bets, prior=[bluffer, folder])
        assert model.policy().to_dict()["1p"][1] == pytest.approx(bets, abs=0.05)
    assert king_calls([model]) == pytest.approx(model.policy().to_dict()["2b"][1], abs=0.02)


@pytest.mark.parametrize("reveal", ["all", "showdown"])
def test_a_noisy_channel_is_undone(reveal):
    game, channel = table(KUHN), Channel.guess_slip(guess=0.2, slip=0.1)
    truth = game.heavy("call")
    played = np.append(1, truth[1:].reshape(-1, 2) @ channel.matrix.T)
    model = fed(game, played, 30_000, channel=channel, drift=Drift(0), reveal=reveal)
    rows = with_truth(model, game, truth)
    assert covers(rows)
    assert (rows["estimate"] - rows["truth"]).abs().max() < 0.06
    assert (rows["upper"] - rows["lower"]).max() < 0.3
    np.testing.assert_allclose(model.policy().behaviour, truth, atol=0.06)
    safe = model.safe_response()
    assert safe.certified_value <= game.value(safe.policy.behaviour, played)


NOISY = Channel([[0.6, 0.05, 0.0], [0.0, 0.9, 0.05], [0.4, 0.05, 0.95]])


def test_noisy_recent_bands_cover_their_own_windows_after_a_change(tmp_path):
    game = pyspiel.convert_to_turn_based(pyspiel.load_game("matrix_rps"))
    hands = [game.new_initial_state().child(0).child(action) for action in range(3)]
    # The third action is played equally often throughout, so its own window would be the longest.
    chosen = np.repeat([[0.9, 0.05, 0.05], [0.0, 0.6, 0.4]], [2000, 1000], axis=0)
    misses = 0
    for seed in range(20):
        model = OpponentModel(game, 1, reveal="all", channel=NOISY, record_every=1000)
        draws = np.random.default_rng(seed).random((len(chosen), 1))
        for action in (draws > (chosen @ NOISY.matrix.T).cumsum(axis=1)).sum(axis=1):
            model.observe(hands[action])
        rows = model.history()
        windows = rows.select("hand", "recent_visits", "action").rows()
        truth = pl.Series([chosen[hand - n : hand, a].mean() for hand, n, a in windows])
        misses += not covers(rows.with_columns(truth=truth), "recent_")
        assert (rows["recent_upper"] - rows["recent_lower"]).max() < 0.5
    assert misses <= 1
    model.save(tmp_path / "model")
    assert_frame_equal(model.table(), OpponentModel.load(tmp_path / "model", game).table())


def test_noisy_recent_bands_of_the_first_format_go_on_from_its_counts():
    game = pyspiel.convert_to_turn_based(pyspiel.load_game("matrix_rps"))
    model = OpponentModel.load(SAVED.with_name("noisy_opponent_v1.driftband"), game)
    rows = model.table().with_columns(truth=pl.Series([0.8, 0.1, 0.1]))
    assert rows["recent_visits"].to_list() == [1000] * 3
    assert covers(rows, "recent_")
    assert (rows["recent_upper"] - rows["recent_lower"]).max() < 0.3
    model.observe(game.new_initial_state().child(0).child(0))
    assert model.table()["visits"].to_list() == [1001] * 3
    assert model.history()["hand"].unique().to_list() == [500, 1000]
    assert model.history().columns == model.table().columns


class Custom(Policy):
    def __init__(self, source):
        self.source, self.calls = source, 0

    def action_probabilities(self, state, player_id=None):
        self.calls += 1
        return self.source.action_probabilities(state)


def test_every_form_of_our_policy_gives_the_same_bands():
    game, results = table(KUHN), []
    fixed = game.our_policy(game.exploring)
    listed = {name: list(row.items()) for name, row in fixed.to_dict().items()}
    custom = Custom(fixed)
    for ours in (fixed, fixed.to_tabular(), fixed.to_dict(), pyspiel.TabularPolicy(listed), custom):
        model = OpponentModel(game.game, player=1, drift=Drift(1e-5))
        for ending in game.deal(game.exploring, game.nash, 1000, np.random.default_rng(0)):
            model.observe(game.states[ending], own_policy=ours)
        results.append(model.table())
        assert_frame_equal(results[0], results[-1])
    assert custom.calls < 2000


@pytest.mark.parametrize("kind", [TabularPolicy, Custom])
def test_a_policy_edited_in_place_is_noticed(kind):
    game, rng = table(KUHN), np.random.default_rng(0)
    source, truth = TabularPolicy(game.game), game.heavy("call")
    ours = source if kind is TabularPolicy else Custom(source)
    model = OpponentModel(game.game, player=1, drift=Drift(0))
    for bet in (0.1, 0.9, 0.2):
        source.action_probability_array[:] = 1 - bet, bet
        for ending in game.deal(np.append(1, np.tile([1 - bet, bet], 6)), truth, 3000, rng):
            model.observe(game.states[ending], own_policy=ours)
    rows = with_truth(model, game, truth)
    assert covers(rows)
    assert not rows["drift_exceeded"].any()
    assert (rows["upper"] - rows["lower"]).max() < 0.4


@pytest.mark.parametrize("drift", [None, Drift(0)])
def test_the_hand_that_shows_an_edit_feeds_no_band(drift):
    """The twin is told our policy only after that hand, which was picked by how it went."""
    game, rng = table(KUHN), np.random.default_rng(0)
    truth, source = game.heavy("raise"), TabularPolicy(game.game)
    ours, is_shown = Custom(source), False
    model, twin = (OpponentModel(game.game, player=1, drift=drift) for _ in range(2))
    model.observe(game.states[0], own_policy=ours)
    twin.observe(game.states[0])
    source.policy_for_key("2pb")[:] = 0.1, 0.9
    for ending in game.deal(behaviour_of(source, game.ours), truth, 1500, rng):
        model.observe(state := game.states[ending], own_policy=ours)
        twin.observe(state, own_policy=source if is_shown else None)
        is_shown |= state.history()[0] == 2 and len(state.history()) == 5
    assert_frame_equal(model.table(), twin.table(), rel_tol=1e-9)
    assert covers(with_truth(model, game, truth), "" if drift else "recent_")


@pytest.mark.parametrize("reveal", ["all", "showdown"])
@pytest.mark.parametrize("drift", [None, Drift(1e-4, exponent=0.5)])
def test_reading_and_resuming_change_nothing(reveal, drift, tmp_path):
    game = table(KUHN, 1)
    options = {"reveal": reveal, "drift": drift, "channel": {"1": Channel.guess_slip(0.1, 0.05)}}
    options |= {"prior": ["nash", "uniform"], "record_every": 1000}
    whole, pieces = (OpponentModel(game.game, 0, **options) for _ in range(2))
    ours, rng = game.our_policy(game.exploring), np.random.default_rng(0)
    for hand, ending in enumerate(game.deal(game.exploring, game.heavy("call"), 2500, rng)):
        for model in (whole, pieces):
            model.observe(game.states[ending], own_policy=ours)
        if hand % 7 == 0:
            pieces.policy()
        if hand % 613 == 0:
            pieces.table()
            pieces = pickle.loads(pickle.dumps(pieces))
            pieces.save(tmp_path / "model")
            pieces = OpponentModel.load(tmp_path / "model", pyspiel.load_game(KUHN, {"players": 2}))
    assert_frame_equal(whole.table(joint=True), pieces.table(joint=True))
    assert_frame_equal(whole.history(), pieces.history())
    assert whole.history()["hand"].unique().to_list() == [1000, 2000]


def test_the_first_saved_format_still_opens():
    game = table(KUHN)
    model = OpponentModel.load(SAVED, game.game)
    assert (model.hands, model.drift) == (3000, Drift(1e-5))
    game.feed(model, game.exploring, game.heavy("call"), 100, np.random.default_rng(1))
    rows = with_truth(model, game, game.heavy("call"))
    assert covers(rows)
    assert (rows["upper"] - rows["lower"]).max() < 0.5
    assert (rows["estimate"] - rows["truth"]).abs().max() < 0.1
    with pytest.raises(DriftbandError, match="kuhn_poker"):
        OpponentModel.load(SAVED, table(LEDUC).game)


def test_a_game_too_large_to_list_gains_sets_as_they_are_visited(tmp_path):
    game = pyspiel.load_game("connect_four")
    hands = list(random_hands(game, 60, lambda state: state.move_number() == 0 and [3]))
    prior = UniformRandomPolicy(game)
    whole, resumed = (OpponentModel(game, 0, drift=Drift(0), prior=prior) for _ in range(2))
    assert whole.table().is_empty()
    for number, hand in enumerate(hands):
        whole.observe(hand)
        resumed.observe(hand)
        if number == 30:
            resumed.save(tmp_path / "model")
            with pytest.raises(DriftbandError, match="prior="):
                OpponentModel.load(tmp_path / "model", game)
            resumed = OpponentModel.load(tmp_path / "model", game, prior=prior)
    assert_frame_equal(whole.table(), resumed.table())
    opening = whole.table().filter(visits=60, action=3).row(0, named=True)
    assert 0.7 < opening["lower"] < opening["estimate"]
    unseen = game.new_initial_state().child(0).child(0)
    assert whole.policy().action_probabilities(unseen) == pytest.approx(
        dict.fromkeys(range(7), 1 / 7)
    )


@pytest.mark.parametrize("options", [{"observer": 0}, {"reveal": "all"}])
def test_three_players(options):
    game = pyspiel.load_game("kuhn_poker(players=3)")
    model = OpponentModel(game, player=1, **options)

    def lowest_card_passes(state):
        return state.current_player() == 1 and state.history()[1] == 0 and [0]

    for hand in random_hands(game, 8000, lowest_card_passes):
        model.observe(hand)
    estimate = model.policy().to_dict()
    assert [estimate[name][1] for name in ("0b", "3b")] == pytest.approx([0, 0.5], abs=0.08)
    assert set(model.table()["information_set"]) == set(estimate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"player": 2}, "players 0 to 1"),
        ({"reveal": "yes"}, "'showdown'"),
        ({"drift": 0.1}, r"Write Drift\(0.1\)"),
        ({"drift": Drift(0.1, per="1d")}, "per hand"),
        ({"confidence": 95}, "0.95"),
        ({"prior": "gto"}, "'nash'"),
        ({"prior": {"Qb": {0: 1}}}, "'Qb'"),
        ({"prior": {"1b": {0: 0.3}}}, "sum to 1"),
        ({"channel": Channel.direct([0, 1, 2])}, "No channel has the actions"),
        ({"channel": {"Qb": Channel.direct()}}, "'Qb'"),
        ({"observer": 1}, "observer"),
        ({"record_every": -1}, "whole number"),
        ({"game": "kuhn_poker"}, "load_game"),
        ({"game": pyspiel.load_game("dark_hex")}, "reveal='all'"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(DriftbandError, match=message):
        OpponentModel(**{"game": table(KUHN).game, "player": 1} | options)


def test_a_refused_hand_changes_nothing():
    game = table(KUHN)
    model = fed(game, game.nash, 50)
    before, bet = model.table(), game.replay((2, 0, 1, 0))
    never_bets = game.our_policy(np.append(1.0, np.tile([1.0, 0.0], 6)))
    unnormalised = TabularPolicy(game.game)
    unnormalised.action_probability_array[:] = 1
    for state, ours, message in [
        (game.replay((2, 0, 1)), None, "is_terminal"),
        (table(LEDUC).states[0], None, "leduc"),
        (bet, never_bets, "never makes"),
        (bet, unnormalised, "sum to 1"),
        (bet, model.policy(), "seats"),
        (bet, TabularPolicy(game.game, players=[1]), "no entry"),
        (bet, 0.5, "OpenSpiel Policy"),
    ]:
        with pytest.raises(DriftbandError, match=message):
            model.observe(state, own_policy=ours)
    assert_frame_equal(before, model.table())


def test_a_table_names_the_actions():
    kuhn = pyspiel.load_game("kuhn_poker")
    rps = pyspiel.load_game("repeated_game(stage_game=matrix_rps(),num_repetitions=1)")
    hand, match = kuhn.new_initial_state(), rps.new_initial_state()
    for action in (2, 1, 1, 1):
        hand.apply_action(action)
    match.apply_actions([0, 2])
    for ending, names in ((hand, ["Pass", "Bet"]), (match, ["Rock", "Paper", "Scissors"])):
        model = OpponentModel(ending.get_game(), player=1, record_every=1)
        model.observe(ending)
        for rows in (model.table(), model.history()):
            assert rows["action", "action_name"].rows() == list(enumerate(names))
