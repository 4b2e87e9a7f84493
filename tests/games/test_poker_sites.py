"""Poker sites' own histories."""

import re
import shutil

import pokerkit
import pytest
from polars.testing import assert_frame_equal

from driftband import DriftbandError, SkippedRowsWarning
from driftband.cli import main
from driftband.games import read_poker
from tests.games.hands import AUTOMATIC, as_phhs, counts, random_play, varied_table
from tests.games.site_histories import WORDING, written

ODD_NAMES = ("Ann", "Ann: folds", "Bo calls", 'C & "D" (5)', "Seat 9", "Hélène 李")
VARIED = random_play(40, varied_table, seed=3, all_ins=0.25, names=ODD_NAMES)
PLAIN_RULES = pokerkit.NoLimitTexasHoldem(AUTOMATIC, False, 0, (1, 2), 2)
PLAIN = random_play(12, lambda draw, seats: (PLAIN_RULES, [200] * seats), seed=4, all_ins=0)
CASH = "PokerStars Hand #{}:  Hold'em No Limit ($1/$2 USD) - 2024/03/01 10:00:00 ET"
BLINDS = "Bo: posts small blind $1\nCy: posts big blind $2"
STEAL = "Di: raises $4 to $6\nAnn: folds\nBo: folds\nCy: folds\nDi collected $5 from pot"


@pytest.fixture
def read(tmp_path):
    def read(*texts, encoding="utf-8"):
        (tmp_path / "log.txt").write_text("".join(texts), encoding=encoding, newline="")
        return read_poker(tmp_path / "log.txt")

    return read


def stars(moves=STEAL, *, posts=BLINDS, heading=CASH, number=1, **stacks):
    """Ann has the button, and Di is first to act."""
    stacks = dict.fromkeys(("Ann", "Bo", "Cy", "Di"), "$200 in chips") | stacks
    seats = [f"Seat {n}: {name} ({stack})" for n, (name, stack) in enumerate(stacks.items(), 1)]
    table = "Table 'Omaha NL' 6-max Seat #1 is the button"
    lines = [heading.format(number), table, *seats, posts, "*** HOLE CARDS ***", moves]
    return "\n".join([*lines, "*** SUMMARY ***\n\n\n\n"])


def nets(log):
    return dict(log.winnings().select("player", "net").rows())


@pytest.mark.parametrize("site", WORDING)
def test_a_site_reads_as_the_hands_that_were_played(read, site):
    texts, gains = zip(*(written(site, *hand) for hand in VARIED), strict=True)
    log, played = read(*texts[::-1]), read(as_phhs(history.dumps() for history, _ in VARIED))
    assert (log.hands, log.dated, log.skipped) == (len(VARIED), True, ())
    assert_frame_equal(log.events, played.events)
    assert log.results["net"].to_list() == [net for hand in gains for net in hand]
    assert set(log.results["currency"]) == {"$"}


@pytest.mark.filterwarnings("ignore::UserWarning:pokerkit")
@pytest.mark.parametrize("site", WORDING)
def test_a_site_reads_as_pokerkits_converter_does(read, site):
    # The converters need a showdown to have cards, which these logs leave out.
    text = "".join(written(site, *hand)[0] for hand in PLAIN if hand[1].folded_status)
    converted = [h.dumps() for h in getattr(pokerkit.HandHistory, f"from_{site}")(text)]
    assert len(converted) >= 5
    assert_frame_equal(read(text).events, read(as_phhs(converted)).events)


@pytest.mark.parametrize("site", WORDING)
def test_a_cut_off_hand_is_named_and_a_whole_copy_is_used(read, site):
    first, second = (written(site, *hand)[0] for hand in PLAIN[:2])
    with pytest.warns(SkippedRowsWarning):
        log = read(first, second[: len(second) // 2], "\n\n\n", second, first)
    assert [hand.problem for hand in log.skipped] == [
        "it is cut off before its end",
        "it repeats an earlier hand",
    ]
    line = int(re.search(r"log.txt, hand \S*1 at line (\d+)$", log.skipped[0].place)[1])
    assert re.search("Hand |hand |#1|gamecode", (first + second).splitlines()[line - 1])
    assert_frame_equal(log.events, read(first, second).events)


def test_two_hands_worked_by_hand(read):
    steal = STEAL.replace("Di: raises $4 to $6\nAnn: folds", "Di: folds\nAnn: raises $4 to $6")
    log = read(stars(), stars(steal.replace("Di coll", "Ann coll"), number=2))
    found = counts(log)
    assert [found[name, "preflop", "PFR"] for name in ("Ann", "Di", "Cy")] == [
        (1, 2),
        (1, 2),
        (0, 2),
    ]
    assert nets(log) == {"Ann": 3, "Bo": -2, "Cy": -4, "Di": 3}


def test_chat_blank_lines_and_players_who_sit_out_change_nothing(read):
    chat = 'Bo said, "Ann: raises $50 to $52"\nBo said, "*** FLOP *** [2c 3c 4c]"\nEd: sits out'
    noisy = stars(f"Dealt to Di [Ac Kd]\n{chat}\nAnn has timed out\n{STEAL}", Ed="$0 in chips")
    noisy = noisy.replace("\nSeat 1", "\n\nSeat 1")
    assert_frame_equal(read(noisy).events, read(stars()).events)
    text = written("full_tilt_poker", *PLAIN[0])[0]
    chat = "CARDS ***\nAnn: he folds a lot\nRail (Observer): Bo raises to $9\n"
    assert_frame_equal(read(text.replace("CARDS ***\n", chat)).events, read(text).events)


@pytest.mark.parametrize(
    ("post", "first", "paid"),
    [
        ("posts small & big blinds $3", "Di: checks\nAnn: raises $4 to $6", 3),
        ("posts big blind $2", "Di: checks\nAnn: raises $4 to $6", 2),
        ("posts small blind $1", "Di: calls $2\nAnn: raises $4 to $6", 3),
        ("posts straddle $4", "Ann: raises $4 to $8", 4),
    ],
)
def test_dead_blinds_and_straddles(read, post, first, paid):
    moves = f"{first}\nBo: folds\nCy: folds\nDi: folds"
    log = read(stars(moves, posts=f"{BLINDS}\nDi: {post}"))
    assert nets(log) == {"Ann": 3 + paid, "Bo": -1, "Cy": -2, "Di": -paid}
    assert counts(log)["Di", "preflop", "VPIP"] == (int("calls" in first), 1)


def test_a_dead_blind_does_not_count_towards_a_raise_at_partypoker(read):
    log = read(
        "***** Hand History for Game 7 *****\n"
        "NL Texas Hold'em $5 USD Buy-in Trny:1 Level:9 Blinds(1.000/2.000) - Friday, March 01, "
        "10:00:00 EST 2024\nTable Vega (Real Money)\nSeat 1 is the button\n"
        "Seat 1: Ann ( 90,000 )\nSeat 2: Bo ( 90,000 )\nSeat 3: Cy ( 90,000 )\n"
        "Bo posts small blind [1,000].\nCy posts big blind [2,000].\n"
        "Ann posts big blind + dead [3,000].\n** Dealing down cards **\n"
        "Ann raises [2,000]\nBo folds\nCy calls [2,000]\n** Dealing Flop ** [ 2c, 3c, Td ]\n"
        "Cy bets [5,000]\nAnn folds\nCy wins 15,000 chips"
    )
    assert nets(log) == {"Ann": -5000, "Bo": -1000, "Cy": 6000}
    assert log.results["currency"][0] == "chips"


@pytest.mark.parametrize("left", [0, 30, 150])
def test_a_tournament_big_blind_who_is_short(read, left):
    heading = (
        "PokerStars Hand #1: Tournament #9, $1+$0.10 USD Hold'em No Limit - Level V (100/200) - "
        "2024/03/01 16:00:00 CET [2024/03/01 10:00:00 ET]"
    )
    posts = [f"{name}: posts the ante 25" for name in ("Ann", "Bo", "Cy", "Di")]
    posts += ["Bo: posts small blind 100", *([f"Cy: posts big blind {left}"] if left else [])]
    main_pot = 100 + 3 * left
    moves = (
        "Di: calls 200\nAnn: folds\nBo: calls 100\n*** FLOP *** [2c 3c Td]\n"
        "Bo: bets 775 and is all-in\nDi: calls 775\n*** TURN *** [2c 3c Td] [9s]\n"
        f"*** RIVER *** [2c 3c Td 9s] [Ks]\nDi collected {1950 - 2 * left} from side pot\n"
        f"Cy collected {main_pot} from main pot"
    )
    stacks = {"Ann": 5000, "Bo": 1000, "Cy": 25 + left, "Di": 5000}
    stacks = {name: f"{stack} in chips, $2 bounty" for name, stack in stacks.items()}
    log = read(stars(moves, posts="\n".join(posts), heading=heading, **stacks))
    assert nets(log) == {"Ann": -25, "Bo": -1000, "Cy": 75 + 2 * left, "Di": 950 - 2 * left}
    assert log.results.filter(player="Bo")["big_blinds"][0] == -5
    assert [counts(log)[name, "showdown", "W$SD"][0] for name in ("Bo", "Cy", "Di")] == [0, 1, 1]


ALL_IN = "Di: raises $198 to $200 and is all-in\nAnn: calls $200\nBo: folds\nCy: folds\n"
BOARD = (
    "*** {0}FLOP *** [2c 3c {1}]\n*** {0}TURN *** [2c 3c {1}] [9s]\n*** {0}RIVER *** [2c] [Ks]\n"
)


def test_running_it_twice_and_cashing_out(read):
    boards = BOARD.format("FIRST ", "Td") + BOARD.format("SECOND ", "Jd")
    log = read(stars(f"{ALL_IN}{boards}Di collected $200 from pot\nAnn collected $200 from pot"))
    assert nets(log) == {"Ann": 0, "Bo": -1, "Cy": -2, "Di": 0}
    assert counts(log)["Di", "showdown", "W$SD"] == (1, 1)
    paid = "Di collected $400 from pot\nAnn cashed out the hand for $150 | Cash Out Fee $1.50"
    assert nets(read(stars(ALL_IN + BOARD.format("", "Td") + paid)))["Ann"] == -50


def test_a_cap_and_a_bomb_pot(read):
    moves = "Di: raises $28 to $30\nAnn: raises $10 to $40 and has reached the $40 cap\nBo: folds\n"
    moves += f"Cy: folds\nDi: calls $10\n{BOARD.format('', 'Td')}Di collected $80 from pot"
    assert nets(read(stars(moves, heading=CASH.replace("USD", "- $40 Cap -  USD"))))["Di"] == 40
    antes = "\n".join(f"{name}: posts the ante $5" for name in ("Ann", "Bo", "Cy"))
    moves = "*** FLOP *** [2c 3c Td]\nBo: bets $2\nCy: folds\nAnn: folds\nBo collected $15 from pot"
    assert read(stars(moves, posts=antes)).results["big_blinds"].to_list() == [5, -2.5, -2.5]


@pytest.mark.parametrize(
    ("game", "variant"),
    [("Omaha Pot Limit", "PO"), ("Hold'em Limit", "FT"), ("Omaha Hi/Lo Limit", "FO/8")],
)
def test_other_games(read, game, variant):
    moves = STEAL.replace("$4 to $6", "$2 to $4")
    log = read(stars(moves, heading=CASH.replace("Hold'em No Limit", game)))
    assert (log.results["variant"][0], nets(log)["Di"]) == (variant, 3)


@pytest.mark.parametrize(("money", "currency"), [(r"€\1", "€"), (r"\1,00€", "€"), (r"R$\1", "R$")])
def test_currencies_are_kept_apart(read, money, currency):
    totals = read(stars(), re.sub(r"\$(\d+)", money, stars(number=2))).winnings()
    assert dict(totals.filter(player="Di")["currency", "net"].rows()) == {"$": 3, currency: 3}


def test_ipoker_in_any_order_and_on_one_line(read):
    def session(game, number, extra=""):
        actions = [(3, "Ann", 23, 6), (5, "Ann", 7, 4), (4, "Bo", 23, 20)]
        rounds = [[(1, "Ann", 1, 1), (2, "Bo", 2, 2)], actions]
        body = "".join(
            f'<round no="{n}">'
            + "".join(
                f'<action sum="{s}€" type="{t}" no="{no}" player="{p}"/>' for no, p, t, s in r
            )
            + "</round>"
            for n, r in enumerate(rounds)
        )
        return (
            f"<session><general>{extra}<gametype>{game} 1€/2€</gametype></general>"
            f'<game gamecode="{number}"><general><startdate>13-03-2024 10:00:00</startdate>'
            '<players><player name="Ann" win="0€" dealer="1" chips="10,00€" seat="3"/>'
            '<player name="Bo" win="19,50€" dealer="0" chips="1 000€" seat="8"/>'
            f"</players></general>{body}</game></session>"
        )

    returned = "<uncalled_bet_enabled>true</uncalled_bet_enabled>"
    with pytest.warns(SkippedRowsWarning):
        log = read(session("Holdem NL", 1, returned), session("7 Card Stud L", 2))
    assert (log.hands, log.dated, nets(log)) == (1, True, {"Ann": -10, "Bo": 9.5})


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (stars().replace("$4 to $6", "$1 to $3"), "'Di: raises $1 to $3' not legal"),
        (stars().replace("$4 to $6", "a lot"), "'Di: raises a lot' is not worded"),
        (stars().replace("Ann: folds", "Zed: folds"), "'Zed: folds' is by a player who has no"),
        (stars().replace("$200", "$2.0.0"), "not an amount"),
        (stars().replace("Hold'em No", "5 Card Omaha Pot"), "5 Card Omaha Pot Limit"),
        (stars().replace("Hold'em No", "Razz"), "its game"),
        (stars("Hand cancelled"), "cancelled"),
        (stars().replace("PokerStars", "Elsewhere"), "is not PHH, or"),
    ],
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_hand_that_cannot_be_read_is_named(read, text, problem, place):
    texts = [stars(number=2), stars(number=3)]
    with pytest.warns(SkippedRowsWarning):
        log = read(*texts[:place], text, *texts[place:])
    assert len(log.skipped) == 1
    assert problem in log.skipped[0].problem
    assert log.skipped[0].place.endswith(f"line {1 + place * texts[0].count(chr(10))}")
    assert_frame_equal(log.events, read(*texts).events)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_files_as_sites_save_them(read, encoding):
    texts = [stars(number=n).replace("Di", "Jürgen").replace("$", "€") for n in (1, 2)]
    emailed = "".join(f"*** # 1 ***\n {text.strip()}\n".replace("\n", "\r\n ") for text in texts)
    log = read(emailed, encoding=encoding)
    assert_frame_equal(log.results, read(*texts).results)
    assert bool(log.guessed_encodings) == (encoding == "cp1252")


def test_a_folder_of_sites_with_copies_and_other_files(tmp_path, capsys):
    folder = tmp_path / "histories"
    (folder / "friend").mkdir(parents=True)
    own = stars(f"Dealt to Di [Ac Kd]\n{STEAL}")
    (folder / "a.TXT").write_text(own.replace("Di", "Дима"), encoding="cp1251")
    friends = stars(heading=CASH.replace("10:00:00 ET", "16:00:00 CET")).replace("Di", "Дима")
    (folder / "friend" / "b.txt").write_text(friends, encoding="cp1251")
    (folder / "c.xml").write_text(written("ipoker_network", *PLAIN[0])[0])
    (folder / "summary.txt").write_text("PokerStars Tournament #9, No Limit Hold'em\n1: Ann, $5")
    (folder / "other.txt").write_text(stars().replace("PokerStars", "Elsewhere"))
    for path in (folder, shutil.make_archive(tmp_path / "all", "zip", folder)):
        main(["poker", str(path), "--encoding", "cp1251"])
        printed = capsys.readouterr()
        assert printed.out.startswith("2 hands, in order of date")
        assert "Дима" in printed.out
        assert re.fullmatch(
            r"Skipped \S*other.txt: it is not PHH.*\nSkipped 1 repeated hand.*\n(Compiling.*\n)?",
            printed.err,
        )
    with pytest.raises(DriftbandError, match="is not PHH, or the English"):
        read_poker(folder / "summary.txt")
    shutil.move(tmp_path / "all.zip", folder)
    with pytest.warns(SkippedRowsWarning):
        log = read_poker(shutil.make_archive(tmp_path / "nested", "tar", folder), encoding="cp1251")
    assert "it is packed inside an archive; unpack it first" in dict(log.skipped).values()
