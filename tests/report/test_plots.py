import random
from datetime import date
from xml.etree import ElementTree

import polars as pl
import pytest

import driftband as db
from driftband.core.meaning import meaning_of
from driftband.report.inference import infer
from tests.report.pages import AWKWARD, words

DRIFT = db.Drift(1e-4)


def points(picture):
    return pl.DataFrame(picture.spec["datasets"]["points"], infer_schema_length=None)


def svg(picture, folder):
    picture.save(folder / "picture.svg")
    return ElementTree.parse(folder / "picture.svg").getroot()


def texts(picture, folder):
    return [text for text in svg(picture, folder).itertext() if text.strip()]


@pytest.fixture(scope="module")
def jump():
    log = db.simulate(20_000, path="jump")
    return log, db.track(log, "signal", time="time", drift=DRIFT, history=True)


def test_a_history_has_its_alarms_and_the_truth(jump, tmp_path):
    log, history = jump
    picture = db.plot(history, truth=log)
    drawn = points(picture)
    assert drawn.height < 4300
    alarms = history.filter("drift_exceeded")["time"].to_list()
    assert alarms and drawn.drop_nulls("alarms")["x"].to_list() == alarms
    assert drawn.drop_nulls("truth")["truth"].unique(maintain_order=True).to_list() == [0.25, 0.75]
    assert {"Estimate", "Certified band", "Truth", "Alarm"} <= set(texts(picture, tmp_path))


@pytest.mark.parametrize("labels", [(0, 1), ("a", "b", "c")])
def test_raw_rates_are_each_rounds_own(labels):
    dice = random.Random(0)
    rows = [(dice.choice("xy"), dice.randrange(9), dice.choice(labels)) for _ in range(2000)]
    log = pl.DataFrame(rows, ["key", "day", "signal"], orient="row")
    history = db.track(log.to_pandas(), "signal", by="key", time="day", history=True)
    drawn = points(db.plot(history, where={"key": "y", "action": labels[1]})).drop_nulls("raw")
    own = log.filter(key="y").group_by("day").agg((pl.col("signal") == labels[1]).mean(), pl.len())
    assert drawn["raw"].to_list() == pytest.approx(own.sort("day")["signal"].to_list(), abs=1e-4)
    assert drawn["tries"].to_list() == own.sort("day")["len"].to_list()
    history["estimate"] = history["estimate"].to_numpy()[::-1]
    assert "raw" not in points(db.plot(history))


def test_it_saves_and_shows_itself(jump, tmp_path):
    picture = db.plot(jump[1])
    for name, start in (("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.html", b"<!doctype")):
        picture.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    image, shown = picture._repr_png_()
    assert image.startswith(b"\x89PNG") and 640 < shown["width"] < 800
    with pytest.raises(db.DriftbandError, match=r"Use \.png, \.svg"):
        picture.save(tmp_path / "a.jpg")


@pytest.mark.parametrize("convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_every_kind_of_table_gives_the_same_picture(jump, convert):
    assert db.plot(convert(jump[1])).spec == db.plot(jump[1].clone()).spec


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("time", [None, "time"])
@pytest.mark.parametrize("by", [[], ["stream"], ["group", "stream"]])
def test_keys_are_told_from_the_clock(by, time, history):
    log = db.simulate(60, streams=12, visit_rate=0.5).with_columns(group=pl.col("stream") % 2)
    result = db.track(log, "signal", by=by, time=time, history=history)
    for meaning in [meaning_of(result), *([infer(result.clone(), None)] if history else [])]:
        assert (list(meaning.keys), meaning.time) == (by, time)


@pytest.mark.parametrize("time", [None, "time"])
def test_each_action_meets_its_own_truth(time):
    channel = db.Channel.direct(["a", "b", "c"])
    log = db.simulate(50, streams=2, channel=channel, path="constant", start=[0.2, 0.3, 0.5])
    history = db.track(log, "signal", by="stream", time=time, history=True)
    drawn = points(db.plot(history, truth=log, where={"stream": 1}))
    assert sorted(drawn.select("name", "truth").drop_nulls().unique().rows()) == [
        ("stream 1 · a", 0.2),
        ("stream 1 · b", 0.3),
        ("stream 1 · c", 0.5),
    ]


def test_panels_have_height_and_favour_alarms(tmp_path):
    calm = db.simulate(3000, streams=5, path="constant")
    log = pl.concat([calm, db.simulate(3000, path="jump").with_columns(pl.col("stream") + 9)])
    picture = db.plot(db.track(log, "signal", by="stream", drift=DRIFT, history=True), most=2)
    shown = texts(picture, tmp_path)
    assert "stream 9" in shown and any(text.startswith("2 of 6 shown") for text in shown)
    places = {
        node.text: float(node.get("transform").rstrip(")").split(",")[1])
        for node in svg(picture, tmp_path).iter("{http://www.w3.org/2000/svg}text")
        if node.text in ("0%", "100%")
    }
    assert places["0%"] - places["100%"] > 100


@pytest.mark.parametrize("history", [False, True])
def test_awkward_labels_stay_text(history, tmp_path, visit):
    log = pl.DataFrame({"key": AWKWARD * 4, 'a.b["\\': range(20), "signal": [0, 1] * 10})
    picture = db.plot(db.track(log, "signal", by="key", time='a.b["\\', history=history))
    assert AWKWARD[0] in texts(picture, tmp_path)
    assert float(svg(picture, tmp_path).get("width")) < 1100
    picture.save(tmp_path / "picture.html")
    page = visit(tmp_path / "picture.html")
    assert AWKWARD[0] in page.locator("svg text").all_text_contents()
    assert page.locator("img").count() == 0


def test_no_rows_and_one_row(tmp_path):
    log = pl.DataFrame({"day": [date(2024, 1, 2)], "signal": [1]})
    one = db.track(log, "signal", time="day", history=True)
    assert points(db.plot(one))["upper"].to_list() == [1]
    assert "Estimate" in texts(db.plot(one), tmp_path)
    assert "There are no rows to draw." in texts(db.plot(one.clear()), tmp_path)


def test_a_window_has_a_band_on_its_average(jump, tmp_path):
    shown = texts(db.plot(db.track(jump[0], "signal", window=100, history=True)), tmp_path)
    assert {"Likely range (estimated)", "Certified band on the recent average"} <= set(shown)


@pytest.mark.parametrize(
    ("drift", "expected"),
    [
        (db.Drift(1e-4), "Its part from drift"),
        (db.Drift(0), "No method does better"),
        (db.Drift(rise=float("inf"), fall=0), "Best possible (proved)"),
    ],
)
def test_plans(drift, expected, tmp_path):
    plan = db.plan(visit_rate=0.5, horizon=300, drift=drift)
    assert expected in texts(db.plot(plan), tmp_path)


def test_learners(tmp_path):
    log = db.learners.simulate(students=12, skills=2)
    analysis = db.learners.analyse(log)
    assert {"skill 1", "skill 2"} <= set(texts(db.plot(analysis), tmp_path))
    student = db.plot(analysis, where={"student": 3, "skill": "skill 2"}, truth=log)
    own = log.filter(student=3, skill="skill 2")
    assert points(student)["score"].to_list() == own["correct"].to_list()
    assert points(student)["truth"].to_list() == own["truth"].round_sig_figs(4).to_list()
    assert not any("Certified" in text for text in texts(student, tmp_path))
    grid = db.plot(analysis.mastery)
    assert points(grid)["verdict"].equals(analysis.mastery["verdict"])
    assert "not enough evidence" in texts(grid, tmp_path)


def test_an_opponent_who_switches_raises_one_alarm_in_each_panel():
    pyspiel = pytest.importorskip("pyspiel")
    game, dice = pyspiel.load_game("kuhn_poker"), random.Random(0)
    model = db.games.OpponentModel(game, 1, drift=db.Drift(0), reveal="all", record_every=100)
    for hand in range(1550):
        state = game.new_initial_state()
        while not state.is_terminal():
            is_theirs = state.current_player() == 1
            state.apply_action(int(hand > 700) if is_theirs else dice.choice(state.legal_actions()))
        model.observe(state)
    drawn = points(db.plot(model))
    assert drawn["x"].max() == 1550
    assert drawn.group_by("name").agg(pl.sum("alarms"))["alarms"].to_list() == [1] * 12


def test_the_model_of_a_repeated_game(tmp_path):
    pyspiel = pytest.importorskip("pyspiel")
    game = pyspiel.load_game("repeated_game(stage_game=matrix_pd(),num_repetitions=50)")
    model = db.games.OpponentModel(game, player=1, memory=0)
    match = game.new_initial_state()
    for _ in range(50):
        match.apply_actions([0, 1])
    model.observe(match)
    drawn = points(db.plot(model)).sort("estimate")
    assert drawn["estimate"].to_list() == sorted(model.table()["estimate"])
    assert [name.split(" · ")[-1] for name in drawn["name"]] == ["Cooperate", "Defect"]
    db.write_report(model, tmp_path / "a.html")
    assert "Defect: about 9" in words(tmp_path / "a.html")


def test_mistakes_are_explained(jump):
    log, history = jump
    with pytest.raises(db.DriftbandError, match="call track on it first"):
        db.plot(log)
    with pytest.raises(db.DriftbandError, match="No row has action 'x'"):
        db.plot(history, where={"action": "x"})
    with pytest.raises(db.DriftbandError, match="needs a column named truth"):
        db.plot(history, truth=log.drop("truth"))
