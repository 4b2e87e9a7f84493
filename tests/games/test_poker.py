import gzip
import math
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pokerkit
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from driftband import DriftbandError, SkippedRowsWarning
from driftband.cli import main
from driftband.games import read_poker
from driftband.games.poker.winnings import total_winnings
from tests.games.hands import as_phhs, counts, random_hands, three_handed

HANDS = random_hands(12, seed=0)
WALK = ("p3 f", "p1 f")
OPEN = ("p3 cbr 6", "p1 f", "p2 f")


@pytest.fixture
def read(tmp_path):
    def read(*hands):
        (tmp_path / "log.phhs").write_text(as_phhs(hands))
        return read_poker(tmp_path / "log.phhs")

    return read


def test_statistics_worked_by_hand(read):
    three_bet = ("p3 cbr 6", "p1 cbr 18", "p2 f", "p3 cc", "d db 2c3c4c", "p1 cc", "p3 cbr 20")
    limp = ("p3 cc", "p1 f", "p2 cc")
    all_in = ("p3 cbr 200", "p1 f", "p2 cc # a comment")
    found = counts(read(*(three_handed(*m) for m in (WALK, (*three_bet, "p1 f"), limp, all_in))))
    assert {key[::2]: value for key, value in found.items() if key[1] == "preflop"} == {
        ("Ann", "VPIP"): (1, 4),
        ("Ann", "PFR"): (1, 4),
        ("Ann", "3-bet"): (1, 1),  # nobody can raise an all-in for their whole stack
        ("Bo", "VPIP"): (1, 3),  # a walk is no chance, and a check puts in nothing
        ("Bo", "PFR"): (0, 3),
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


def test_continuation_bets(read):
    called = ("p3 cbr 6", "p1 cc", "p2 cc", "d db 2c3c4c")
    barrels = ("p1 cc", "p2 cc", "p3 cbr 9", "p1 f", "p2 cc", "d db 9d", "p2 cc", "p3 cbr 20")
    gives_up = ("p2 cc", "d db Td", "p2 cc", "p3 cc")
    led_into = ("p1 cbr 9", "p2 f", "p3 cc", "d db 9d", "p1 cc", "p3 cbr 20", "p1 f")
    raised = ("p1 cc", "p2 cc", "p3 cbr 9", "p1 cbr 30", "p2 f", "p3 cc", "d db 9d", "p1 cc")
    delayed = ("p1 cc", "p2 cc", "p3 cc", "d db 9d", "p1 cc", "p2 cc", "p3 cbr 9", "p1 f", "p2 f")
    lines = (*barrels, *gives_up), led_into, (*raised, "p3 cbr 9"), delayed
    limped = three_handed("p3 cc", "p1 f", "p2 cc", "d db 2c3c4c", "p2 cc", "p3 cbr 2", "p2 f")
    found = counts(read(limped, *(three_handed(*called, *line) for line in lines)))
    assert {key: value for key, value in found.items() if "c-bet" in key[2]} == {
        ("Cy", "flop", "c-bet"): (2, 3),
        ("Cy", "turn", "c-bet"): (1, 1),
        ("Cy", "river", "c-bet"): (0, 1),
        ("Ann", "flop", "fold to c-bet"): (1, 2),
        ("Bo", "flop", "fold to c-bet"): (0, 1),  # a fold to the check-raise is not one
        ("Bo", "turn", "fold to c-bet"): (0, 1),
    }


def test_showdowns_and_winnings(read):
    shove, board = ("p3 cbr 200", "p1 cc", "p2 f"), ("d db 2c3c9s", "d db 9d", "d db Kh")
    folds = ("p3 cc", "p1 cc", "p2 cc", "d db 2c3c4c", "p1 cbr 4", "p2 f", "p3 f")
    unseen = ("p3 cbr 200", "p1 f", "p2 cc", *board)
    log = read(*(three_handed(*moves) for moves in (WALK, (*shove, *board), folds, unseen)))
    assert {key[::2]: value for key, value in counts(log).items() if key[1] == "showdown"} == {
        ("Ann", "WTSD"): (1, 2),
        ("Ann", "W$SD"): (1, 1),
        ("Bo", "WTSD"): (1, 2),
        ("Cy", "WTSD"): (2, 3),
        ("Cy", "W$SD"): (0, 1),
    }
    totals = log.winnings().select("player", "hands", "unsettled", "net", "bb_per_100")
    assert totals.rows() == [
        ("Ann", 4, 0, 204, 2550),
        ("Bo", 4, 1, -3, -50),
        ("Cy", 4, 1, -202, pytest.approx(-10100 / 3)),
    ]


@pytest.mark.parametrize(
    ("stated", "net"),
    [
        ({}, 3),
        ({"finishing_stacks": [199, 198, 202.5]}, 2.5),
        ({"winnings": [0, 0, 4.5]}, 2.5),
        ({"winnings": [0, 0, 8.5]}, 2.5),  # with the uncalled bet
        ({"winnings": [0, 0, 0]}, 3),
        ({"winnings": "lots", "finishing_stacks": [1]}, 3),
    ],
)
def test_stated_results_bring_in_the_rake(read, stated, net):
    assert read(three_handed(*OPEN, **stated)).results["net"].to_list() == [-1, -2, net]


def test_the_range_on_winnings_covers_and_is_no_wider_than_it_needs():
    draw, players, hands = np.random.default_rng(0), 2000, 100
    sizes = draw.choice([0, 1, 5, 25, 100], (players, hands), p=[0.5, 0.3, 0.15, 0.04, 0.01])
    won = (sizes * draw.choice([-1.0, 1.0], sizes.shape)).ravel()
    results = pl.DataFrame({"player": np.arange(won.size) // hands, "net": won, "big_blinds": won})
    totals = total_winnings(results, ["player"])
    assert 0.85 < ((totals["bb_per_100_low"] < 0) & (totals["bb_per_100_high"] > 0)).mean() < 0.94
    assert total_winnings(results.head(hands - 1), ["player"])["bb_per_100_low"][0] is None


@pytest.mark.parametrize(
    ("blinds", "expected"),
    [
        ([1, 2], "big blind, button"),
        ([1, 2, 4, 0], "small blind, big blind, cutoff, button"),
        ([2, 0, 0, 0], "big blind, hijack, cutoff, button"),
        ([1, 2, 0, 0, -2, 0, 0], "small blind, big blind, early, early, hijack, cutoff, button"),
    ],
)
def test_positions(read, blinds, expected):
    seats = len(blinds)
    table = {"blinds_or_straddles": blinds, "antes": 0, "starting_stacks": [200] * seats}
    log = read(three_handed(actions=["p2 f"], players=(), **table))
    assert ", ".join(log.results["position"]) == expected


def test_rates_and_winnings_split_by_position(read):
    log = read(three_handed(*OPEN), three_handed(*OPEN, players=["Cy", "Ann", "Bo"]))
    rates = log.summary(by_position=True).filter(player="Cy", statistic="PFR")
    assert rates.select("position", "count").rows() == [("button", 1), ("small blind", 0)]
    assert log.winnings(by_position=True).filter(player="Cy")["net"].to_list() == [3, -1]


def test_moves_that_pokerkit_supplies_are_not_chances(read):
    board = ("d db 2c3c9d", "d db Kd", "d db Qh")
    all_in = three_handed("p3 cbr 6", "p1 f", "p2 cc", *board, starting_stacks=[math.inf] * 3)
    found = counts(read(all_in))
    assert found["Bo", "preflop", "VPIP"] == (1, 1)
    assert all(situation.startswith("preflop") for _, situation, _ in found)
    moves = (board[0], "p1 cbr 10", "p2 cc", "p3 f")
    found = counts(read(three_handed(*moves, antes=[5] * 3, blinds_or_straddles=[0] * 3)))
    assert found["Ann", "flop, no bet", "bet"] == (1, 1)
    assert all(situation.startswith("flop") for _, situation, _ in found)


@pytest.mark.parametrize("stacks", [[20, 20, 200], [300, 300, 200]])
@pytest.mark.parametrize("answer", ["f", "cc"])
def test_a_player_who_cannot_raise_has_no_chance_to(read, stacks, answer):
    found = counts(read(three_handed("p3 cbr 200", "p1 f", f"p2 {answer}", starting_stacks=stacks)))
    assert {key[2] for key in found if key[0] == "Bo"} - {"WTSD"} == {"VPIP", "PFR", "fold", "call"}
    assert (("Ann", "preflop", "3-bet") in found) == (stacks[0] > 200)


def test_odd_names_and_dates_lose_no_hand(read):
    odd = {"players": ["A", "B"]}, {"players": ["A", "B", "A"]}, {"year": 1, "month": 13, "day": 1}
    log = read(*(three_handed(*WALK, **fields) for fields in odd))
    assert (log.hands, log.dated) == (3, False)
    assert log.results["player"][:6].to_list() == ["p1", "p2", "p3", "A (p1)", "B", "A (p3)"]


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
        (three_handed("p3 cbr 3"), "action 4, 'p3 cbr 3'"),
        (three_handed("p3 cbr 900"), "'p3 cbr 900'"),
        (three_handed("p3 dance"), "'p3 dance'"),
        (three_handed(*WALK, "p2 cc"), "'p2 cc'"),
        (three_handed(*WALK, starting_stacks=["a", 1, 2]), "stakes or stacks"),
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
    expected, folder = read(*HANDS).events, tmp_path / "hands[1]"
    folder.mkdir()
    for number, hand in enumerate(HANDS):
        (folder / f"{number}.PHH").write_text(hand, encoding="utf-8-sig", newline="\r\n")
    (folder / "._0.phh").write_bytes(b"\0\5")
    (folder / "notes.txt").write_text("not a hand")
    (tmp_path / "log.phhs.gz").write_bytes(gzip.compress((tmp_path / "log.phhs").read_bytes()))
    kinds = ("zip", "tar", "gztar", "bztar", "xztar")
    archives = [shutil.make_archive(tmp_path / "all", kind, folder) for kind in kinds]
    as_a_shell_lists = sorted(folder.glob("*.PHH"), key=str)
    twice = [folder, folder / "3.PHH"]
    for paths in (
        folder,
        tmp_path / "hands*" / "*.PHH",
        twice,
        as_a_shell_lists,
        tmp_path / "log.phhs.gz",
        *archives,
    ):
        assert_frame_equal(read_poker(paths).events, expected)


def test_the_layout_of_the_toml_changes_nothing(read):
    hand = three_handed(*OPEN)
    note = '_note = """\nactions = [\'p3 f\']\n"""\n'
    for text in (hand.replace("'", '"'), hand.replace("', '", "',\n'"), note + hand):
        assert_frame_equal(read(text).events, read(hand).events)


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
    messages = {"a.zip": "unpacks", "a.tar.xz": "unpacks", "b.phh.gz": "damage", "b.zip": "Cannot"}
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
    assert "estimate_low  estimate_high" in steady.out
    path.write_text(as_phhs([three_handed(*WALK)] * 150 + [three_handed(*OPEN)] * 150))
    main(["poker", str(path), "--player", "Cy"])
    assert "  Cy: preflop: VPIP" in capsys.readouterr().out
    main(["poker", str(path), "--drift", "0.01", "--out", str(tmp_path / "out.csv")])
    row = pl.read_csv(tmp_path / "out.csv").filter(player="Cy", statistic="PFR").row(0, named=True)
    assert (row["count"], row["visits"], row["change"]) == (150, 300, "drift detected")
    assert 0.4 < row["lower"] < row["estimate"]
    assert 0.8 < row["estimate_low"] < row["estimate_high"] <= 1
    with pytest.raises(SystemExit):
        main(["poker", str(path), "--player", "Zed"])
    assert "They are 'Ann', 'Bo', 'Cy'" in capsys.readouterr().err


def test_the_command_writes_winnings_skipped_hands_and_positions(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("log.phhs").write_text(as_phhs([three_handed(*OPEN, hand=1)] * 3 + ["broken"] * 25))
    main("poker log.phhs --by-position --winnings w.csv --skipped s.csv --report r.html".split())
    printed = capsys.readouterr()
    assert "Skipped 25 in all" in printed.err
    assert "Skipped 2 repeated hands" in printed.err
    assert "button: preflop: VPIP" in printed.out
    assert pl.read_csv("s.csv").height == 27
    assert pl.read_csv("w.csv").select("position", "net").row(2) == ("button", 3)


def test_the_command_shows_logs_with_no_positions_or_no_first_round(tmp_path, capsys):
    stud = pokerkit.FixedLimitSevenCardStud(tuple(pokerkit.Automation), True, 1, 1, 2, 4)
    stud_hands = random_hands(2, seed=0, game=stud)
    bomb_pot = three_handed("d db 2c3c4c", "p1 cc", antes=5, blinds_or_straddles=0)
    for hands, shown in (
        (stud_hands, "round 1: PFR"),
        ([bomb_pot, *stud_hands], "F7S"),
        ([bomb_pot], "unsettled"),
    ):
        (tmp_path / "log.phhs").write_text(as_phhs(hands))
        main(["poker", str(tmp_path / "log.phhs")])
        assert shown in capsys.readouterr().out
