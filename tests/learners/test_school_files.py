"""Gradebooks, quiz exports, xAPI statements and flashcards, and logs with parts missing."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from driftband import DriftbandError, learners
from driftband.cli import main
from tests.learners.logs import classroom, plain

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")

MOODLE = """\
Surname,First name,Email address,State,Started on,Grade/10.00,Q. 1 /2.00,Q. 2 /8.00,Q. 3 /0.00
Lee,Ann,a@x.org,Finished,1 March 2024  1:03 PM,6.00,2.00,4.00,0.00
Lee,Ann,b@x.org,Finished,2 March 2024  1:03 PM,0.00,-0.50,-,0.00
Roy,Bo,c@x.org,Finished,2 March 2024  1:05 PM,2.00,2.00,Requires grading,0.00
Roy,Cy,d@x.org,In progress,3 March 2024  2:00 PM,-,-,-,-
Overall average,,,,,2.67,1.17,4.00,0.00
"""
CANVAS = """\
name,id,section,submitted,attempt,700: Add,1,701: Take away,1,702: Explain,4,\
n correct,n incorrect,score
Ann,100,A,2024-03-01 10:00:00 UTC,1,B,1.0,C,0.0,"two
lines",1.0,1,2,2.0
Bo,101,A,2024-03-02 10:01:00 UTC,1,B,1.0,,0.0,,,1,0,1.0
"""
GRADEBOOK = """\
Name,Class,Q1,Q2,Q3,Total,Comment
Out of,,2,5,10,17,
Ann,7A,2,4,abs,6,good
Max,7B,0,5,5,10,
Average,,1,4.5,5,8,
"""


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def answers(log, **options):
    return (
        learners.analyse(log, **options).history.select("student", "skill", "item", "score").rows()
    )


@pytest.mark.parametrize("read", [str, pl.read_csv, pd.read_csv])
def test_moodle(tmp_path, read):
    found = answers(read(written(tmp_path, "quiz.csv", MOODLE)))
    assert [(who, item, score) for who, _, item, score in found] == [
        ("Ann Lee (a@x.org)", "Q. 1", 1),
        ("Ann Lee (a@x.org)", "Q. 2", 0.5),
        ("Ann Lee (b@x.org)", "Q. 1", 0),
        ("Bo Roy", "Q. 1", 1),
    ]


@pytest.mark.parametrize("read", [str, pl.read_csv, pd.read_csv])
def test_canvas(tmp_path, read):
    skills = {"700": "sums", "Take away": "sums", "702: Explain": "words"}
    assert answers(read(written(tmp_path, "quiz.csv", CANVAS)), skills=skills) == [
        ("Ann", "sums", "700: Add", 1),
        ("Ann", "sums", "701: Take away", 0),
        ("Ann", "words", "702: Explain", 0.25),
        ("Bo", "sums", "700: Add", 1),
    ]


@pytest.mark.parametrize("mark", ["\t", "; "])
def test_another_separator_in_a_question(tmp_path, mark):
    path = written(tmp_path, "quiz.csv", CANVAS.replace("Take away", f"Take{mark}away"))
    assert [row[3] for row in answers(path)] == [1, 0, 0.25, 1]


def test_a_gradebook_with_a_row_of_full_marks(tmp_path):
    assert answers(written(tmp_path, "marks.csv", GRADEBOOK)) == [
        ("Ann", "marks", "Q1", 1),
        ("Ann", "marks", "Q2", 0.8),
        ("Max", "marks", "Q1", 0),
        ("Max", "marks", "Q2", 1),
        ("Max", "marks", "Q3", 0.5),
    ]


@pytest.mark.parametrize("header", ["Q1 /4", "Q1/4", "Q1 (4 marks)", "Q1 (out of 4)", "Q1 [4 pts]"])
def test_full_marks_in_a_header(header):
    book = pl.DataFrame({"student": ["a"], header: [3], "1/2": [1], "score": [4]})
    assert [row[2:] for row in answers(book.with_columns(Q2=0))] == [
        ("1/2", 1),
        ("Q1", 0.75),
        ("Q2", 0),
    ]


def test_marks_need_their_maximum(tmp_path):
    path = written(tmp_path, "marks.csv", "student,Q1,Q2\na,1,0\nb,4,2\n")
    with pytest.raises(DriftbandError, match=r"marks.csv, line 3: '4' in column 'Q1'.*--out-of"):
        learners.fit(path)
    with pytest.raises(DriftbandError, match=r"line 3.*above the full marks"):
        learners.fit(path, out_of=3)
    assert [row[3] for row in answers(path, out_of=4)] == [0.25, 0, 1, 0.5]
    log = plain(("a", "x", 3, 4), ("a", "x", 1, 2), columns=("student", "skill", "points", "of"))
    for table, options in ((log, {"out_of": "of"}), (log.rename({"of": "Max points"}), {})):
        assert learners.analyse(table, **options).history["score"].to_list() == [0.75, 0.5]


def test_questions_that_are_read_together_keep_their_own_marks_and_faults():
    book = pl.DataFrame(
        {
            "student": ["a", "b", "c"],
            "Q1 /4": ["2", "abs", "4"],
            "Q2": [True, False, None],
            "remark": ["ill", "1", "late"],
            "Q3 /4": ["25%", "3", "0"],
        }
    )
    assert [(who, item, score) for who, _, item, score in answers(book)] == [
        ("a", "Q1", 0.5), ("a", "Q2", 1), ("a", "Q3", 0.25), ("b", "Q2", 0), ("b", "Q3", 0.75),
        ("c", "Q1", 1), ("c", "Q3", 0),
    ]  # fmt: skip
    with pytest.raises(DriftbandError, match=r"Row 1 .*'3x' in column 'Q3 /4'"):
        learners.fit(book.with_columns(pl.col("Q3 /4").replace("3", "3x")))


def test_several_quizzes_in_one_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, "week 1.csv", MOODLE)
    written(tmp_path, "week 2.csv", "Student,Date,Q. 1,Q. 2\nBo Roy,2024-03-09,0,1\n")
    written(tmp_path, "map.csv", "quiz,question,skill\nweek 1,Q1,a\nweek 2,Q1,b\nweek 2,Q2,a\n")
    main(["learners", "week 1.csv", "week 2.csv", "--skills", "map.csv", "--history-out", "h.csv"])
    assert pl.read_csv("h.csv").filter(student="Bo Roy")["skill", "item", "score"].rows() == [
        ("a", "week 1 / Q. 1", 1),
        ("b", "week 2 / Q. 1", 0),
        ("a", "week 2 / Q. 2", 1),
    ]
    tables = {name: pl.read_csv(f"{name}.csv") for name in ("week 1", "week 2")}
    assert learners.analyse(tables).skills["skill", "answers"].rows() == [
        ("week 1", 4),
        ("week 2", 2),
    ]


def quiz(students=60, questions=16):
    random = np.random.default_rng(0)
    level = random.normal(1, 1.2, (students, 1)) + np.linspace(1.5, -1.5, questions)
    marks = (random.logistic(size=level.shape) < level).astype(int)
    book = pl.DataFrame(marks, [f"E{n}" for n in range(questions)]).with_row_index("student")
    matrix = pl.DataFrame({"": book.columns[1:]}).with_columns(
        a=(pl.int_range(pl.len()) % 3 != 0).cast(int), b=(pl.int_range(pl.len()) % 3 != 1).cast(int)
    )
    return book, matrix


def as_list(matrix):
    listed = matrix.rename({"": "item"}).unpivot(index="item", variable_name="skill")
    return listed.filter(value=1).drop("value")


def test_one_sitting_has_no_order_however_it_is_laid_out():
    book, matrix = quiz()
    expected = learners.analyse(book, skills=matrix)
    assert set(expected.mastery["verdict"]) == {"mastered", "not yet", "not enough evidence"}
    assert set(expected.history["verdict"]) == set(expected.mastery["verdict"])
    long = book[:, ::-1].unpivot(index="student", variable_name="item", value_name="correct")
    joined = long.join(as_list(matrix), on="item").sample(fraction=1, shuffle=True, seed=0)
    across = matrix.transpose(include_header=True, header_name="name", column_names="")
    for log, skills in (
        (book[:, ::-1], as_list(matrix)),
        (long, matrix.to_pandas().set_index("").rename_axis(None)),
        (long.with_columns(date=pl.lit("2024-05-01")), across),
        (book, matrix[:, ::-1].with_columns(note=pl.lit("checked"))),
        (joined, None),
    ):
        found = learners.analyse(log, skills=skills)
        assert found.answers == expected.answers == 60 * 16
        assert_frame_equal(found.mastery[:, :9], expected.mastery[:, :9], check_exact=True)
    assert "declining" in learners.analyse(long.reverse(), sittings=False).history["verdict"]


def test_a_sitting_is_found_where_students_skip_questions_and_not_in_a_tutors_log():
    long = quiz()[0].unpivot(index="student", variable_name="item", value_name="correct")
    assert learners.fit(long.sample(fraction=0.88, seed=0)).columns.sittings
    for log in (classroom().drop("time"), classroom().with_columns(pl.col("time") // 7)):
        assert not learners.fit(log).columns.sittings


def test_a_saved_model_keeps_its_table_of_skills(tmp_path):
    book, matrix = quiz()
    model = learners.fit(book, skills=matrix)
    model.save(tmp_path / "model")
    assert_frame_equal(learners.load(tmp_path / "model").mastery(book), model.mastery(book))
    assert model.predict(book)["p_correct"].count() == 60 * 16
    with pytest.raises(DriftbandError, match=r"lists the questions 'Z'.*the log's are 'E0'"):
        learners.fit(book, skills={"Z": "a"})


@pytest.mark.parametrize("clock", [[], ["time"]])
def test_a_row_for_each_skill_leaks_no_answer(clock):
    log = learners.simulate(students=40, skills=1, answers=40, items=30).drop("skill", "truth")
    log = log.with_columns(correct=np.random.default_rng(0).integers(2, size=len(log)))
    skills = pl.DataFrame({"item": np.arange(1, 31).repeat(3), "skill": np.arange(90) % 7})
    joined = log.join(skills, on="item", maintain_order="left")
    result = learners.backtest(
        joined.select("student", "skill", "item", "correct", *clock), folds=2
    )
    assert result.answers == len(log) and result.auc == pytest.approx(0.5, abs=0.04)


def statement(verb, question, result=None, **more):
    return {
        "actor": {"mbox": "mailto:ann@x.org"},
        "verb": {"id": f"http://adlnet.gov/expapi/verbs/{verb}"},
        "object": {"id": question},
        "context": {"contextActivities": {"parent": [{"id": "sums"}]}},
        "timestamp": "2024-03-01T10:00:00Z",
        **({"result": result} if result else {}),
        **more,
    }


def test_xapi(tmp_path):
    statements = [
        statement("launched", "q1"),
        statement("answered", "q1", {"success": True}, id="1"),
        statement("answered", "q1", {"success": True}, id="1"),
        statement("answered", "q2", {"score": {"raw": 3, "min": 1, "max": 5}}),
        statement("answered", "q3", {"success": False}, id="3"),
        statement("voided", "3"),
        statement("passed", "quiz", {"success": True}),
        statement("answered", "q1", {"score": {"scaled": 0.25}}, actor={"account": {"name": "bo"}}),
    ]
    path = written(tmp_path, "xapi.json", json.dumps({"statements": statements}))
    expected = [
        ("ann@x.org", "sums", "q1", 1),
        ("ann@x.org", "sums", "q2", 0.5),
        ("bo", "sums", "q1", 0.25),
    ]
    assert answers(path) == answers(pl.DataFrame(statements)) == expected
    assert learners.analyse(path).skipped == {
        "voided": 1, "repeats another row": 1, "sums up other answers": 1, "not graded": 2
    }  # fmt: skip


@pytest.mark.parametrize(
    "columns", [("card_id", "review_rating", "review_time"), ("cid", "ease", "id")]
)
def test_flashcards(columns):
    rows = [
        (7, rating, 1_700_000_000_000 + n * 86_400_000) for n, rating in enumerate([1, 2, 0, 3, 4])
    ]
    analysis = learners.analyse(plain(*rows, columns=columns), at="2030-01-01")
    assert analysis.mastery["student", "skill", "answers", "right"].rows() == [("learner", 7, 4, 3)]
    with pytest.raises(DriftbandError, match=r"Row 0 .*5 in column.*not a rating"):
        learners.fit(plain((7, 5, 1), columns=columns))


def test_a_log_without_a_skill_or_a_student():
    log = classroom().filter(pl.col("student") < 4)
    unskilled = learners.analyse(log.drop("skill"))
    assert (
        unskilled.skills["skill"].to_list() == ["all questions"]
        and "--skills" in unskilled.notices[0]
    )
    assert set(learners.analyse(log.drop("student")).mastery["student"]) == {"learner"}
    with pytest.raises(DriftbandError, match=r"holds the student.*'who'"):
        learners.fit(log.rename({"student": "who"}))
    assert len(learners.analyse(log.rename({"student": "who"}), student=False).students) == 1


@pytest.mark.parametrize("more", [{}, {"hinted": pl.lit(0)}])
def test_a_log_under_unusual_names_is_not_taken_for_a_gradebook(more):
    log = plain(*[(who, "sums", 1) for who in "ab" * 5], columns=("who", "what", "ok"))
    with pytest.raises(DriftbandError, match=r"holds the result.*--correct"):
        learners.fit(log.with_columns(**more))


def test_the_sheet_and_the_clock_can_be_given(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    log = classroom().head(40).with_columns(time=(pl.col("time") * 86400 + 1.7e9).cast(int))
    with pd.ExcelWriter("log.xlsx", engine="xlsxwriter") as book:
        log.to_pandas().to_excel(book, sheet_name="all", index=False)
        log.head(7).to_pandas().to_excel(book, sheet_name="few", index=False)
    for spelling in ("--time-unit s", "--time-format %s"):
        main(["learners", "log.xlsx", "--sheet", "few", "--at", "2024-05-01", *spelling.split()])
        printed = capsys.readouterr().out
        assert "7 answers" in printed and "as of 1 May 2024" in printed
