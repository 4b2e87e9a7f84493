import gzip
import shutil
import tarfile
import tomllib
import zipfile
from decimal import Decimal

import pokerkit
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from driftband import DriftbandError, SkippedRowsWarning
from driftband.cli import main
from driftband.games import read_poker
from driftband.games.poker.betting import plain_decisions, replayed_decisions
from tests.games.hands import as_phhs, random_hands, three_handed

HANDS = random_hands(120, seed=0)
WALK = ("p3 f", "p1 f")
OPEN = ("p3 cbr 6", "p1 f", "p2 f")


def fields(text):
    return tomllib.loads(text, parse_float=Decimal)


@pytest.fixture
def read(tmp_path):
    def read(*hands):
        (tmp_path / "log.phhs").write_text(as_phhs(hands))
        return read_poker(tmp_path / "log.phhs")

    return read


def counts(log):
    rows = log.summary().select("player", "situation", "statistic", "count", "visits").rows()
    return {row[:3]: row[3:] for row in rows}


def test_statistics_worked_by_hand(read):
    three_bet = ("p3 cbr 6", "p1 cbr 18", "p2 f", "p3 cc", "d db 2c3c4c", "p1 cc", "p3 cbr 20")
    limp = ("p3 cc", "p1 f", "p2 cc")
    all_in = ("p3 cbr 200", "p1 f", "p2 cc # a comment")
    found = counts(read(*(three_handed(*m) for m in (WALK, (*three_bet, "p1 f"), limp, all_in))))
    assert {key[::2]: value for key, value in found.items() if key[1] == "preflop"} == {
        ("Ann", "VPIP"): (1, 4),
        ("Ann", "PFR"): (1, 4),
        ("Ann", "3-bet"): (1, 2),
        ("Bo", "VPIP"): (1, 3),  # a walk is no chance, and a check puts in nothing
        ("Bo", "PFR"): (0, 3),
        ("Bo", "3-bet"): (0, 1),
        ("Cy", "VPIP"): (3, 4),
        ("Cy", "PFR"): (2, 4),
    }
    assert found["Cy", "preflop, unopened", "raise"] == (2, 4)
    assert found["Cy", "preflop, facing a re-raise", "call"] == (1, 1)
    assert found["Ann", "preflop, limped", "fold"] == (1, 1)
    assert found["Bo", "preflop, nothing to call", "check"] == (1, 1)
    assert (
        found["Cy", "flop, no bet", "bet"] == found["Ann", "flop, facing a bet", "fold"] == (1, 1)
    )


def test_the_fast_reading_takes_most_hands_and_agrees_with_pokerkit():
    pairs = [(plain_decisions(fields(hand)), replayed_decisions(fields(hand))) for hand in HANDS]
    assert all(fast == slow for fast, slow in pairs if fast is not None)
    assert sum(fast is not None for fast, _ in pairs) > 0.8 * len(pairs)


MOVES = st.builds(
    "p{} {}".format,
    st.integers(1, 7),
    st.sampled_from(
        ["f", "cc", "cbr 3", "cbr 4", "cbr 9.5", "cbr 999", "cbr", "sm", "sm AsKs", "x"]
    ),
) | st.sampled_from(["d db As", "d db 2c3c4c", "d db 1x", "d dh p1 AsAs", ""])


@settings(max_examples=500)
@given(st.sampled_from(HANDS), st.integers(0, 99), st.integers(0, 2), st.lists(MOVES, max_size=1))
def test_the_fast_reading_accepts_nothing_that_pokerkit_refuses(text, place, cut, added):
    hand = fields(text)
    place %= len(hand["actions"])
    hand["actions"][place : place + cut] = added
    if (fast := plain_decisions(hand)) is not None:
        assert fast == replayed_decisions(hand)


def test_cards_known_only_at_the_showdown_stay_on_the_fast_path():
    checks = [
        move for board in ("2c3c4c", "5d", "9h") for move in (f"d db {board}", "p1 cc", "p2 cc")
    ]
    hand = fields(three_handed("p3 f", "p1 cc", "p2 cc", *checks, "p1 sm AcAd", "p2 sm KsKh"))
    assert plain_decisions(hand) == replayed_decisions(hand)


def test_other_variants_are_kept_apart(read):
    every = tuple(pokerkit.Automation)
    games = [
        pokerkit.FixedLimitSevenCardStud(every, True, 1, 1, 2, 4),
        pokerkit.FixedLimitBadugi(every, True, 0, (1, 2), 2, 4),
        pokerkit.PotLimitOmahaHoldem(every, True, 0, (1, 2), 2),
    ]
    log = read(*(hand for game in games for hand in random_hands(8, seed=1, game=game)))
    headline = log.summary().filter(statistic="VPIP")["situation"]
    assert (log.hands, set(headline)) == (24, {"F7S round 1", "FB round 1", "PO preflop"})


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("variant = 'NT\n", "not valid TOML"),
        ("variant = 'NT'\n", "field actions"),
        (three_handed(*WALK, variant="XX"), "variant 'XX'"),
        (three_handed("p1 cbr 6", "p2 f"), "action 4, 'p1 cbr 6'"),
        (three_handed("p3 cbr 3"), "'p3 cbr 3'"),
        (three_handed("p3 cbr 900"), "'p3 cbr 900'"),
        (three_handed("p3 dance"), "'p3 dance'"),
        (three_handed(*WALK, "p2 cc"), "'p2 cc'"),
        (three_handed("p3 f", "p1 cc", "p2 cc", "d db AcKdKh"), "dealt twice"),
        (three_handed(*WALK, players=["A", "B"]), "3 names"),
        (three_handed(*WALK, players=["A", "B", "A"]), "same name"),
        (three_handed(*WALK, starting_stacks=["a", 1, 2]), "stakes or stacks"),
        (three_handed(*WALK, year=2024, month=13, day=1), "date"),
        (three_handed(*WALK, hand=1), "repeats"),
    ],
)
def test_a_malformed_hand_is_reported_and_skipped(read, text, problem):
    good = three_handed(*WALK, hand=1), three_handed(*OPEN)
    with pytest.warns(SkippedRowsWarning) as caught:
        log = read(good[0], text, good[1])
    assert len(caught) == len(log.skipped) == 1
    assert problem in log.skipped[0].problem
    assert log.skipped[0].place.endswith("log.phhs, hand at line 12")
    assert_frame_equal(log.events, read(*good).events)


def test_files_folders_and_archives_agree(tmp_path, read):
    expected, folder = read(*HANDS[:12]).events, tmp_path / "hands[1]"
    folder.mkdir()
    for number, hand in enumerate(HANDS[:12]):
        (folder / f"{number}.PHH").write_text(hand, encoding="utf-8-sig", newline="\r\n")
    (folder / "._0.phh").write_bytes(b"\0\5")
    (folder / "notes.txt").write_text("not a hand")
    (tmp_path / "log.phhs.gz").write_bytes(gzip.compress((tmp_path / "log.phhs").read_bytes()))
    kinds = ("zip", "tar", "gztar", "bztar", "xztar")
    archives = [shutil.make_archive(tmp_path / "all", kind, folder) for kind in kinds]
    as_a_shell_lists = sorted(folder.glob("*.PHH"), key=str)
    twice = [folder, folder / "3.PHH"]
    for paths in (folder, twice, as_a_shell_lists, tmp_path / "log.phhs.gz", *archives):
        assert_frame_equal(read_poker(paths).events, expected)


def test_dates_set_the_order(read):
    log = read(*(three_handed(*m, year=2024, month=5, day=d) for m, d in ((OPEN, 9), (WALK, 2))))
    assert log.dated
    assert log.events.filter(player="Cy", statistic="PFR")["signal"].to_list() == [0, 1]


def test_an_archive_that_swells_or_is_damaged_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("driftband.tables.unpacking.FREE_UNPACKED_BYTES", 10**5)
    (tmp_path / "a.phh").write_text(" " * 10**6)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "a.phh", "a.phh")
    with tarfile.open(tmp_path / "a.tar.xz", "w:xz") as archive:
        archive.add(tmp_path / "a.phh", "not a hand")
    (tmp_path / "b.phh.gz").write_bytes(gzip.compress(HANDS[0].encode())[:-9])
    (tmp_path / "b.zip").write_text("nonsense")
    messages = {"a.zip": "unpacks", "a.tar.xz": "unpacks", "b.phh.gz": "Cannot", "b.zip": "Cannot"}
    for name, message in (messages | {"a.phh": "No usable", "absent": "no such"}).items():
        with pytest.raises(DriftbandError, match=message):
            read_poker(tmp_path / name)


@pytest.mark.filterwarnings("error::driftband.SkippedRowsWarning")
def test_the_command_tells_drift_from_none(tmp_path, capsys):
    path, names = tmp_path / "log.phhs", ["\x1b[2JAnn", "007", "Cy"]
    tight, loose = (three_handed(*moves, players=names) for moves in (WALK, OPEN))
    text = as_phhs([tight, loose] * 150 + ["broken"]).replace("'\\x1b[2JAnn'", '"\\u001b[2JAnn"')
    path.write_text(text)
    main(["poker", str(path)])
    steady = capsys.readouterr()
    assert "VPIP, PFR and 3-bet: no drift detected." in steady.out
    assert "\x1b" not in steady.out
    assert "Skipped" in steady.err
    path.write_text(as_phhs([three_handed(*WALK)] * 150 + [three_handed(*OPEN)] * 150))
    main(["poker", str(path), "--player", "Cy"])
    assert "  Cy: preflop: VPIP" in capsys.readouterr().out
    main(["poker", str(path), "--drift", "0.01", "--out", str(tmp_path / "out.csv")])
    row = pl.read_csv(tmp_path / "out.csv").filter(player="Cy", statistic="PFR").row(0, named=True)
    assert (row["count"], row["visits"], row["change"]) == (150, 300, "drift detected")
    assert 0.4 < row["lower"] < row["estimate"]
    with pytest.raises(SystemExit):
        main(["poker", str(path), "--player", "Zed"])
    assert "They are 'Ann', 'Bo', 'Cy'" in capsys.readouterr().err
