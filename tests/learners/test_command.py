"""`driftband learners`, as a user runs it."""

import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from driftband import learners
from driftband.cli import main
from tests.learners.logs import classroom, classroom_model


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    classroom().write_parquet("log.parquet")

    def run(line, fails=False):
        if fails:
            with pytest.raises(SystemExit, match="1"):
                main(["learners", *line.split()])
        else:
            main(["learners", *line.split()])
        return capsys.readouterr()

    return run


def test_the_first_tables_are_the_teachers(run):
    printed = run("log.parquet --items-out items.csv").out
    analysis = learners.analyse(classroom())
    headings = ("Who needs help with what", "Weakest skills", "Hardest questions")
    _, needy, skills, questions = (
        part.splitlines() for part in re.split("|".join(headings), printed)
    )
    assert needy[3].split() == " ".join(map(str, analysis.needs_help.row(0)[:4])).split()
    assert skills[3].startswith(analysis.skills.sort("not_yet")["skill"][-1])
    shares = classroom().group_by("item").agg(pl.col("correct").mean()).sort("correct")
    assert int(questions[3].split()[0]) in shares["item"][:2]
    assert analysis.summary in printed and not re.search("paper|recent_|Certified", printed)
    assert_frame_equal(pl.read_csv("items.csv"), analysis.items, check_dtypes=False)
    assert "lower" in run("log.parquet --rise inf --fall 0").out


def test_it_writes_each_table_and_a_model_to_use_again(run):
    options = "--options 4 --slip 0.1 --threshold 0.6 --rise inf --fall 0"
    outputs = "--out a.parquet --skills-out s.csv --class-out c.csv --history-out h.csv"
    assert not run(f"log.parquet {options} {outputs} --save-model m").out
    run(f"log.parquet {options} --model m --out b.parquet")
    found = pl.read_parquet("a.parquet")
    assert_frame_equal(found, pl.read_parquet("b.parquet"))
    expected = classroom_model().mastery(classroom(), guess=0.25, slip=0.1, threshold=0.6)
    assert_frame_equal(found[:, :10], expected[:, :10])
    assert found["lower"].max() > 0
    assert (len(pl.read_csv("s.csv")), len(pl.read_csv("h.csv"))) == (4, len(classroom()))
    assert "recent_lower" in pl.read_csv("c.csv")


def test_a_transaction_file_with_a_title_and_a_repeated_header(run, tmp_path):
    lines = [
        "Export of Unit 2",
        "Anon Student Id\tAttempt At Step\tOutcome\tKC (Default)\tKC (Default)\tKC (Other)",
        "s1\t1\tHINT\tadd\tcarry\tsums",
        "s1\t2\tCORRECT\tadd\tcarry\tsums",
        "s1\t1\tCORRECT\tadd\t\tsums",
    ]
    (tmp_path / "tx.txt").write_text("\r\n".join(lines))
    told = run("tx.txt --out out.csv").err
    assert pl.read_csv("out.csv").select("skill", "answers").rows() == [("add", 2), ("carry", 1)]
    for line in ("not a first attempt: 1", "counted as wrong: 1", "--skill-model: Other"):
        assert line in told
    assert "sums" in run("tx.txt --skill-model Other").out


@pytest.mark.parametrize("command", ["", "backtest"])
def test_the_encoding_can_be_given(run, tmp_path, command):
    rows = "ученик,skill,correct\nЯн,дроби,1\nЮля,дроби,0\n"
    (tmp_path / "old.csv").write_bytes(rows.encode("koi8-r"))
    run(f"{command} old.csv --student ученик --encoding koi8-r --out out.parquet")
    assert set(pl.read_parquet("out.parquet")["student"]) == {"Ян", "Юля"}


def test_pybkts_table_as_a_file(run, tmp_path):
    rows = "skill,param,class,value\nskill 1,guesses,default,0.45\nskill 1,slips,default,0.35\n"
    (tmp_path / "params.csv").write_text(rows)
    assert "Warning: Nearly unidentifiable" in run("log.parquet --channel params.csv").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bad.csv", "bad.csv, line 3: '5' in column 'correct'"),
        ("backtest log.parquet --test bad.csv", "bad.csv, line 3"),
        ("log.parquet --student pupil", "no column 'pupil'"),
        ("log.parquet --out log.parquet", "would overwrite"),
        ("log.parquet --out a.csv --skills-out a.csv", "would overwrite"),
        ("log.parquet --model log.parquet", "not a learner model"),
        ("log.parquet --threshold 80", "write 0.8"),
    ],
)
def test_bad_input_gets_a_message(run, tmp_path, line, message):
    (tmp_path / "bad.csv").write_text("student,skill,correct\na,x,1\na,x,5\n")
    assert message in run(line, fails=True).err


def test_the_backtest(run):
    printed, result = (
        run("backtest log.parquet --folds 3").out,
        learners.backtest(classroom(), folds=3),
    )
    assert f"AUC {result.auc:.4f}; log loss {result.log_loss:.4f}" in printed
    assert "three in a row" in printed
