import dataclasses
import math

import pytest
from pytest import approx

import driftband as db
from benchmarks.paper_planner import simulated_width
from driftband.cli import main
from tests.theory.cases import DEFICIENT, TALL, THREE, flips

SKILL_A = {"visit_rate": 0.2, "lipschitz": 1, "horizon": 1000}
LONG = {"visit_rate": 0.2, "lipschitz": 1, "horizon": 100_000}


def words(text):
    return " ".join(str(text).split())


@pytest.mark.parametrize(
    ("channel", "study"),
    [
        (flips(0.25), SKILL_A),
        (flips(0.1), LONG | {"horizon": 10**9, "visit_rate": 2e-5}),
        (flips(0), LONG | {"lipschitz": 0}),
        (flips(0), LONG | {"lipschitz": 100}),
        (flips(0), LONG | {"baseline": 0.02, "confidence": 0.999}),
        (TALL, LONG | {"exponent": 0.5}),
        (THREE, LONG),
        (DEFICIENT, LONG),
        (db.Channel.from_confusion([[85, 15], [10, 90]]), LONG),
        (flips(0.1), LONG | {"lipschitz": None, "drift": db.Drift(rise=math.inf, fall=0)}),
    ],
)
def test_predicted_width_matches_a_full_simulation_and_respects_the_floor(channel, study):
    plan = db.plan(channel, **study)
    simulated = simulated_width(plan, runs=60)
    assert plan.width == approx(simulated, rel=0.15)
    assert plan.width_floor < simulated
    assert plan.moving_width == approx(simulated_width(plan, runs=60, moving=True), rel=0.15)


@pytest.mark.parametrize("channel", [db.Channel.guess_slip(0.25, 0.1), flips(0.8), THREE])
@pytest.mark.parametrize("target", [0.09, 0.2])
def test_the_backward_answers_just_reach_the_target(channel, target):
    study = LONG | {"horizon": 10**6, "visit_rate": 0.02, "target": target}
    plan = db.plan(channel, **study)
    often = db.plan(channel, **study | {"visit_rate": plan.visit_rate_needed})
    clean = db.plan(plan.channel_needed, **study)
    for answer in (often, clean):
        assert answer.verdict == "reached"
        assert simulated_width(answer, runs=30) == approx(2 * target, rel=0.15)


def test_a_cleaner_item_scales_guess_and_slip_alike():
    for target in (0.09, 0.2):
        needed = db.plan(db.Channel.guess_slip(0.3, 0.1), **LONG, target=target).channel_needed
        assert needed.matrix[1, 0] == approx(3 * needed.matrix[0, 1])
        assert (needed.matrix[1, 0] < 0.3) == (target == 0.09)


def test_skill_a_in_words():
    plan = db.plan(flips(0.25), **SKILL_A)
    assert (plan.visit_rate_needed, plan.channel_needed) == (None, None)
    for phrase in ("751 rounds, about 150 visits", "vacuous", "±0.1: impossible", "0.38 wide"):
        assert phrase in words(plan)
    assert min(radius.total for radius in plan.curve) == approx(plan.paper.best_radius, rel=0.01)
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.width = 0


def test_verdicts_follow_the_floor_and_the_width():
    plan = db.plan(flips(0.1), **LONG)
    targets = (plan.width_floor / 2.1, plan.width / 2.1, plan.width / 1.9)
    verdicts = [db.plan(flips(0.1), **LONG, target=target).verdict for target in targets]
    assert verdicts == ["impossible", "not reached", "reached"]


def test_formats_improve_as_guessing_falls():
    formats = dict(db.plan(db.Channel.guess_slip(0.2, 0.1), **LONG).formats)
    assert list(formats) == ["true or false", "four options", "open answer"]
    for name in ("width", "width_floor"):
        first, second, third = (getattr(each, name) for each in formats.values())
        assert first > second > third
    assert "true or false" not in dict(db.plan(db.Channel.guess_slip(0, 0.5), **LONG).formats)
    assert db.plan(THREE, **LONG).formats == ()


def test_a_drift_per_round_is_the_same_as_the_papers_l():
    by_rate = db.plan(visit_rate=0.2, horizon=1000, drift=db.Drift(5e-4, per="1d"))
    assert words(by_rate).replace(" one per day,", "") == words(db.plan(**SKILL_A))


@pytest.mark.parametrize(
    "study",
    [
        {"horizon": 1},
        {"horizon": 10**9, "visit_rate": 1},
        {"horizon": 10**9, "lipschitz": 0},
        {"visit_rate": 1e-12},
        {"lipschitz": 1e9},
        {"lipschitz": 1e-300},
        {"exponent": 0.01},
        {"target": 0.499},
        {"target": 1e-9},
    ],
)
def test_extreme_studies_get_an_answer(study):
    plan = db.plan(flips(0.1), **SKILL_A | study)
    assert 0 < plan.width_floor < plan.width <= 1
    assert "nan" not in str(plan)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("visit_rate", 0),
        ("lipschitz", -1),
        ("lipschitz", None),
        ("confidence", 95),
        ("horizon", 0),
        ("horizon", 10**15),
        ("exponent", 0),
        ("target", 10),
        ("baseline", 1),
        ("drift", db.Drift(0)),
    ],
)
def test_impossible_parameters_are_named(name, value):
    with pytest.raises(db.DriftbandError, match=name):
        db.plan(**SKILL_A | {name: value})


def test_an_analyst_is_told_what_a_round_is_and_nothing_of_exams(capsys):
    main("plan --horizon 90 --drift 0.002/1d --sensitivity 0.9 --specificity 0.97")
    printed = words(capsys.readouterr().out)
    assert "90 rounds, one per day, 100% of them observed" in printed
    assert "Assessment" not in printed and "students" not in printed
    with pytest.raises(db.DriftbandError, match="multiply the horizon by 300"):
        db.plan(horizon=90, visit_rate=300, drift=db.Drift(0.002))


def test_the_command_shows_skill_b(capsys):
    main("plan --guess 0.375 --slip 0.375 --visit-rate 0.05 --lipschitz 1 --horizon 1e3")
    printed = words(capsys.readouterr().out)
    for phrase in ("1,893 rounds", "1,000 rounds, about 50 visits", "inadmissible", "four options"):
        assert phrase in printed


def test_the_command_takes_a_horizon_with_any_drift(capsys):
    main("plan --actions 3 --visit-rate 0.2 --drift 5e-4 --horizon 1000")
    assert capsys.readouterr().out == f"{db.plan(db.Channel.direct(range(3)), **SKILL_A)}\n"


def test_the_command_takes_an_exponent_with_lipschitz(capsys):
    main("plan --visit-rate 0.2 --lipschitz 1 --exponent 0.5 --horizon 1000")
    assert capsys.readouterr().out == f"{db.plan(**SKILL_A, exponent=0.5)}\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--lipschitz -1 --horizon 1000", "lipschitz cannot be negative"),
        ("--lipschitz 1", "--horizon"),
        ("--horizon 1000", "either lipschitz"),
        ("--lipschitz 1 --horizon 1000 --guess 0.2", "both a guess and a slip"),
        ("--lipschitz 1 --horizon 1000 --guess g --slip 0", "must be numbers"),
        ("--lipschitz 1 --horizon 1000 --guess 0.2 --slip 0 --actions 3", "just one of"),
        ("--lipschitz 1 --horizon 1000 --actions 1", "from 2 to"),
    ],
)
def test_the_command_names_an_impossible_option(options, message, capsys):
    with pytest.raises(SystemExit):
        main(f"plan --visit-rate 0.2 {options}")
    assert message in capsys.readouterr().err
