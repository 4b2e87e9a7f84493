import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import expected_game_score, exploitability
from open_spiel.python.algorithms.best_response import BestResponsePolicy

from driftband import Drift, DriftbandError
from driftband.games import OpponentModel, Solver
from driftband.games.programs import behaviour_limits, behaviour_ranges
from driftband.games.tree import Tree
from tests.games.opponents import KUHN, LEDUC, safe_match, table

SEATS = [(KUHN, 0), (KUHN, 1), (LEDUC, 0), (LEDUC, 1), ("liars_dice(dice_sides=3)", 1)]


def learned(name=KUHN, hands=4000, **options):
    game = table(name)
    model = OpponentModel(game.game, player=1, **options)
    return game.feed(model, game.exploring, game.heavy("call"), hands, np.random.default_rng(0))


@pytest.mark.parametrize(("name", "seat"), SEATS)
def test_values_match_openspiel(name, seat):
    game = table(name, seat)
    solver, root = Solver(game.game, player=seat), game.game.new_initial_state()
    ours = game.our_policy(game.exploring)
    theirs = game.their_policy(game.random(np.random.default_rng(1)))
    best = solver.best_response(theirs)
    assert best.estimated_value == pytest.approx(
        BestResponsePolicy(game.game, seat, theirs).value(root)
    )
    for policy in (ours, best.policy):
        worst = -BestResponsePolicy(game.game, 1 - seat, policy).value(root)
        assert solver.exploitability(policy) == pytest.approx(solver.game_value - worst)
    seated = [ours, theirs] if seat == 0 else [theirs, ours]
    expected = expected_game_score.policy_value(root, seated)[seat]
    assert solver.value(ours, theirs) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "value"), [(KUHN, -1 / 18), (LEDUC, -0.0856064)])
def test_equilibrium_is_one_by_openspiels_measure(name, value):
    game = table(name).game
    solvers = [Solver(game, player=seat) for seat in (0, 1)]
    joint = solvers[0].nash().to_tabular()
    for state, chances in solvers[1].nash().to_dict().items():
        joint.policy_for_key(state)[list(chances)] = list(chances.values())
    assert exploitability.nash_conv(game, joint) == pytest.approx(0, abs=1e-7)
    assert [solver.game_value for solver in solvers] == pytest.approx([value, -value], abs=1e-6)


@pytest.mark.parametrize("kind", ["best", "data_biased", "safe"])
@pytest.mark.parametrize("cap", [0, 0.03])
def test_the_cap_binds_and_holds(kind, cap):
    model = learned(LEDUC, drift=Drift(0), reveal="all")
    respond = getattr(model, f"{kind}_response")
    capped, free = respond(max_exploitability=cap), respond()
    worst = -BestResponsePolicy(model.game, 1, capped.policy).value(model.game.new_initial_state())
    assert capped.game_value - worst == pytest.approx(cap, abs=1e-6)
    assert capped.exploitability == pytest.approx(cap, abs=1e-6)
    assert free.exploitability > 0.05
    assert capped.estimated_value > capped.game_value


@pytest.mark.parametrize("kind", ["best", "data_biased", "safe"])
def test_exploring_keeps_every_action_in_play(kind):
    model = learned(drift=Drift(0))
    policy = getattr(model, f"{kind}_response")(explore=0.1).policy
    assert policy.behaviour.min() == pytest.approx(0.05)
    assert model.unidentified(policy) == []


def test_cheap_exploring_tries_everything_and_costs_little():
    model = learned(LEDUC)
    cheap, best = model.best_response(explore="cheap"), model.best_response()
    assert 0 < cheap.policy.behaviour.min() < 1e-4
    assert 0 < best.estimated_value - cheap.estimated_value < 0.01 * best.estimated_value


def test_caution_moves_from_the_best_response_to_nash():
    model = learned(LEDUC, hands=1000)
    bold, middling, timid = (model.data_biased_response(caution=c) for c in (1e-9, 5, 1e12))
    assert bold.estimated_value == pytest.approx(model.best_response().estimated_value, abs=1e-3)
    assert bold.exploitability > middling.exploitability > timid.exploitability
    assert timid.exploitability < 1e-5


def test_the_certified_value_is_the_worst_case_over_the_joint_bands():
    model, game = learned(drift=Drift(1e-5), reveal="all"), table(KUHN)
    safe, rows = model.safe_response(), model.table(joint=True).filter(action=1)
    values = []
    for corner in np.ndindex((2,) * 6):
        ends = rows.select("lower", "upper").to_numpy()[range(6), corner]
        opponent = {s: {0: 1 - p, 1: p} for s, p in zip(rows["information_set"], ends, strict=True)}
        values.append(model.solver.value(safe.policy, opponent))
    assert safe.certified_value == pytest.approx(min(values))
    assert model.safe_response(hands=2000).certified_value < safe.certified_value - 0.005
    assert game.value(safe.policy.behaviour, game.heavy("call")) > safe.certified_value


@pytest.mark.parametrize("reveal", ["all", "showdown"])
def test_most_of_the_gain_is_certified(reveal):
    model, game = learned(hands=30_000, drift=Drift(0), reveal=reveal), table(KUHN)
    safe = model.safe_response()
    best = model.solver.best_response(game.their_policy(game.heavy("call")))
    share = (safe.certified_value - safe.game_value) / (best.estimated_value - safe.game_value)
    assert 0.85 < share < 1


@pytest.mark.parametrize("reveal", ["all", "showdown", "none"])
@pytest.mark.parametrize("seat", [0, 1])
def test_the_certified_value_holds_against_a_fleeing_opponent(reveal, seat):
    options = {"reveal": reveal, "rate": 5e-5, "opponent": "flees", "hands": 5000, "every": 500}
    assert min(safe_match(table(KUHN, seat), seed=s, **options)[0] for s in range(5)) > -1e-7


def test_that_check_fails_when_the_drift_is_understated():
    options = {"reveal": "all", "rate": 1e-3, "opponent": "flees", "hands": 5000, "every": 500}
    assert safe_match(table(KUHN), seed=0, declared=0, **options)[0] < -0.01


@pytest.mark.parametrize("reveal", ["all", "showdown"])
def test_an_empty_confidence_set_falls_back_to_nash(reveal):
    model, game, rng = learned(drift=Drift(0), reveal=reveal), table(KUHN), np.random.default_rng(1)
    game.feed(model, game.exploring, game.heavy("fold"), 4000, rng)
    response = model.safe_response()
    assert response.kind == "nash"
    assert "contradicted" in response.note
    assert response.exploitability == pytest.approx(0, abs=1e-9)
    assert response.certified_value == pytest.approx(-1 / 18)
    assert model.table()["drift_exceeded"].any()
    model.restart_bands()
    game.feed(model, game.exploring, game.heavy("fold"), 4000, rng)
    assert model.safe_response().certified_value > 0


def test_limits_that_no_plan_meets_are_noticed():
    game = table(KUHN)
    limits = behaviour_limits(game.theirs, np.full(game.theirs.sequences, 0.6))
    solver = Solver(game.game, player=0)
    assert solver.robust_response("safe", limits, game.their_policy(game.nash)).kind == "nash"
    assert behaviour_ranges(game.theirs, limits) is None


def test_ranges_recover_the_intervals_that_made_the_limits():
    game = table(KUHN, 1)
    truth = 0.5 * game.nash + 0.5 / game.theirs.arrays.size
    lower, upper = behaviour_ranges(game.theirs, behaviour_limits(game.theirs, truth - 0.1))
    np.testing.assert_allclose([lower[1:], upper[1:]], [truth[1:] - 0.1, truth[1:] + 0.1])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("matrix_rps", "convert_to_turn_based"),
        ("kuhn_poker(players=3)", "two-player zero-sum"),
        ("tiny_hanabi", "two-player zero-sum"),
        ("chess", "too many to list"),
        ("dark_hex_ir(board_size=2)", "perfect recall"),
        ("gin_rummy", "information sets"),
    ],
)
def test_unsolvable_games_are_refused(name, message):
    with pytest.raises(DriftbandError, match=message):
        Solver(pyspiel.load_game(name), player=0)


@pytest.mark.parametrize("name", ["tic_tac_toe", "nim(pile_sizes=2;3;5)"])
def test_a_game_just_too_large_is_refused_without_listing_it(name, monkeypatch):
    endings, walk = [], Tree._walk
    monkeypatch.setattr(Tree, "_walk", lambda tree: (endings.append(1) or e for e in walk(tree)))
    monkeypatch.setattr("driftband.games.responses.MOST_SEQUENCES", 500)
    game = pyspiel.load_game(name)
    with pytest.raises(DriftbandError, match=r"too many to list|too large to solve"):
        Solver(game, player=0)
    if name == "tic_tac_toe":
        with pytest.raises(DriftbandError, match="too many to list"):
            OpponentModel(game, player=1).best_response()
    assert len(endings) < 500


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e-30, 0), (1e12, 0), (1, 1e9)])
def test_the_payoffs_unit_changes_nothing(unit, offset):
    payoffs = np.array([[3.0, -1], [-2, 1]]) * unit
    matrix = pyspiel.create_matrix_game((offset + payoffs).tolist(), (offset - payoffs).tolist())
    game = pyspiel.convert_to_turn_based(matrix)
    model = OpponentModel(game, player=1, drift=Drift(0))
    assert (model.solver.game_value - offset) / unit == pytest.approx(1 / 7, abs=1e-6)
    (nash,) = model.solver.nash().to_dict().values()
    assert nash[0] == pytest.approx(3 / 7)
    for _ in range(500):
        model.observe(game.new_initial_state().child(0).child(0), own_policy=model.solver.nash())
    safe = model.safe_response(max_exploitability=0.5 * unit)
    assert safe.exploitability / unit == pytest.approx(0.5, abs=1e-5)
    assert 1.2 < (safe.certified_value - offset) / unit < 39 / 28  # what it earns


def test_bad_options_are_refused():
    model = learned(hands=10)
    unnormalised = {state: {0: 0.7, 1: 0.7} for state in model.policy().to_dict()}
    for call, message in [
        (model.safe_response, "drift="),
        (lambda: model.best_response(explore=2), "between 0 and 1"),
        (lambda: model.best_response(explore=0.5, max_exploitability=0), "explore less"),
        (lambda: model.data_biased_response(caution=-1), "positive"),
        (lambda: model.solver.best_response(unnormalised), "sum to 1"),
        (lambda: model.solver.exploitability(model.policy()), "Check the seats"),
    ]:
        with pytest.raises(DriftbandError, match=message):
            call()
