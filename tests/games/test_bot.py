import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms.evaluate_bots import evaluate_bots

from driftband import Drift, DriftbandError
from driftband.games import AdaptiveBot, OpponentModel, Solver
from tests.games.opponents import KUHN, LEDUC, table


def in_python(state, bots, seed):
    return evaluate_bots(state, bots, np.random.RandomState(seed))


def by_hand(state, bots, seed, *, inform=False, observe=True):
    rng = np.random.default_rng(seed)
    (ours,) = (bot for bot in bots if isinstance(bot, AdaptiveBot))
    while not state.is_terminal():
        mover = state.current_player()
        action = bots[mover].step(state) if mover >= 0 else rng.choice(state.legal_actions())
        if inform:
            ours.inform_action(state, mover, action)
        state.apply_action(action)
    if observe:
        ours.observe(state)
    return state.returns()


def told_twice(state, bots, seed):
    return by_hand(state, bots, seed, inform=True)


@pytest.mark.parametrize("referee", [pyspiel.evaluate_bots, in_python, by_hand, told_twice])
@pytest.mark.parametrize("seat", [0, 1])
def test_it_learns_each_hand_once_and_beats_a_random_player(referee, seat):
    game = table(KUHN).game
    bot = AdaptiveBot(game, seat, seed=0)
    bots = [pyspiel.make_uniform_random_bot(1 - seat, 1)]
    bots.insert(seat, bot)
    winnings = [referee(game.new_initial_state(), bots, seed)[seat] for seed in range(1500)]
    assert bot.model.hands == 1500
    assert np.mean(winnings) > 0.3


def test_it_learns_nothing_rather_than_only_the_hands_that_it_ends():
    game = table(KUHN).game
    bots = [AdaptiveBot(game, 0, seed=0), pyspiel.make_uniform_random_bot(1, 0)]
    for seed in range(50):
        by_hand(game.new_initial_state(), bots, seed, observe=False)
    assert bots[0].model.hands == 0


@pytest.mark.parametrize(("name", "least"), [(KUHN, 0.85), (LEDUC, 0.75)])
def test_it_captures_the_gain_from_a_flipping_opponent(name, least):
    game, rng = table(name), np.random.default_rng(0)
    bot, gains = AdaptiveBot(game.game, 0), np.zeros(2)
    for move in ("call", "fold", "call"):
        truth = game.heavy(move)
        best = bot.solver.best_response(game.their_policy(truth))
        for _ in range(80):
            ours = bot.response.policy.behaviour
            gains += np.array([game.value(ours, truth), best.estimated_value]) - best.game_value
            for ending in game.deal(ours, truth, bot.resolve_every, rng):
                bot.observe(game.states[ending])
    assert gains[0] / gains[1] > least


@pytest.mark.parametrize(
    ("name", "seat", "stake"),
    [("turn_based_simultaneous_game(game=matrix_rps())", 1, 1), (KUHN, 0, 2.06)],
)
def test_an_opponent_who_reads_our_policy_wins_only_the_allowance(name, seat, stake):
    game, hands, losses = table(name, seat), 1000, {}
    adversary, rng = Solver(game.game, player=1 - seat), np.random.default_rng(0)
    for fall_back in (True, False):
        bot, answered = AdaptiveBot(game.game, seat, fall_back=fall_back, seed=0), None
        losses[fall_back] = 0.0
        for _ in range(hands):
            if bot.response is not answered:
                answered, reply = bot.response, adversary.best_response(bot.response.policy).policy
            losses[fall_back] += answered.exploitability
            state = game.game.new_initial_state()
            while not state.is_terminal():
                if state.current_player() == seat:
                    state.apply_action(bot.step(state))
                    continue
                chances = dict(
                    state.chance_outcomes()
                    if state.is_chance_node()
                    else reply.action_probabilities(state)
                )
                state.apply_action(rng.choice(list(chances), p=list(chances.values())))
            bot.observe(state)
    allowance = stake * (5 + 0.3 * hands**0.5)
    # The bound is on the mean, and one run scatters about it.
    assert losses[True] < 2 * allowance < losses[False] / 2


def test_it_returns_to_its_response_when_the_opponent_stops_exploiting_it():
    game = table("turn_based_simultaneous_game(game=matrix_rps())")
    bot, root, kinds = AdaptiveBot(game.game, 0, seed=0), game.game.new_initial_state(), []
    for hand in range(1500):
        favourite = max(bot.get_policy(root), key=lambda pair: pair[1])[0]
        bot.observe(ending := root.child(bot.step(root)).child((favourite + 1) % 3 * (hand < 500)))
        kinds.append((bot.response.kind, ending.returns()[0]))
    assert [kind for kind, _ in kinds[:500]].count("nash") > 300
    assert np.mean([payoff for _, payoff in kinds[-300:]]) > 0.95


def test_a_safe_bot_goes_on_from_a_model():
    game = table(KUHN)
    model = OpponentModel(game.game, player=1, drift=Drift(1e-6))
    game.feed(model, game.exploring, game.heavy("call"), 5000, np.random.default_rng(0))
    bot = AdaptiveBot(game.game, 0, model=model, response="safe", max_exploitability=0.1)
    assert bot.response.certified_value > bot.response.game_value + 0.03
    assert bot.response.exploitability <= 0.1 + 1e-6
    for seat, options in [(1, {}), (0, {"reveal": "all"}), (0, {"response": "good"})]:
        with pytest.raises(DriftbandError):
            AdaptiveBot(game.game, seat, model=model, **options)


def test_a_model_of_a_repeated_game_is_refused():
    repeated = pyspiel.load_game("repeated_game(stage_game=matrix_rps(),num_repetitions=5)")
    with pytest.raises(DriftbandError, match="model must be of player 1"):
        AdaptiveBot(pyspiel.load_game("kuhn_poker"), 0, model=OpponentModel(repeated, 1))
