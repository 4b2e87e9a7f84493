"""What the files of each school system look like. The code that reads them is elsewhere.

Names are in order of preference, and match whatever their case, spaces and punctuation.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from driftband.core.labels import loose_name

Names = tuple[str, ...]


def plain_name(name: object) -> str:
    """A header as it is matched.

    >>> plain_name("start_time") == plain_name("startTime") == plain_name("Start time")
    True
    """
    return re.sub(r"[ _.-]", "", loose_name(name))


def found_in(headers: Iterable[str], names: Iterable[str]) -> list[str]:
    """The headers that have these names, in the order of the names."""
    by_name = {plain_name(header): header for header in reversed(list(headers))}
    return list(dict.fromkeys(by_name[n] for n in map(plain_name, names) if n in by_name))


# Logs with a row for each answer: DataShop, ASSISTments, pyBKT, EdNet and plain names.
# fmt: off
LOG_COLUMNS: dict[str, Names] = {
    "student": (
        "anon student id", "user id", "student id", "student", "learner id", "learner", "user",
        "student name", "pupil", "pupil id", "username", "email", "email address",
    ),
    "skill": (
        "skill name", "skill id", "skill", "skills", "kc", "knowledge component", "concept",
        "topic", "tags", "standard", "objective",
    ),
    "correct": (
        "correct first attempt", "first attempt", "correct", "is correct", "answered correctly",
        "outcome", "score", "points", "marks", "mark",
    ),
    "item": (
        "item id", "problem id", "question id", "item", "problem", "question", "problem name",
        "content id",
    ),
    "time": (
        "first transaction time", "step start time", "timestamp", "time", "start time", "datetime",
        "date",
    ),
    "order": ("order id", "order", "sitting"),
}
FULL_MARKS = (
    "out of", "max", "maximum", "max score", "max points", "max marks", "max mark", "full marks",
    "points possible", "possible points", "marks available",
)
#: Results that are marks, and so are divided by a column of full marks.
MARKS = ("score", "points", "marks", "mark")
#: Columns with a rule of their own; `Columns` says which.
RULE_COLUMNS: dict[str, Names] = {
    "attempt": ("attempt at step",), "original": ("original",), "sample": ("sample", "sample name"),
}
#: By a column's name: what joins several numbered skills in one of its cells.
NUMBERED_SKILLS = {"skill id": "[_,]", "tags": "[;, ]"}
HINTS = ("hint", "initial_hint", "hint_level_change", "hint_request")
#: Results beyond the usual words for right and wrong. An empty one is not graded.
OUTCOMES = {
    **dict.fromkeys(("ok", "right", "✓", "✔"), "1"),
    **dict.fromkeys(("error", "bug", "✗", "✘", *HINTS), "0"),
    **dict.fromkeys(
        (
            "study", "unknown", "ungraded", "not yet graded", "requires grading", "absent", "abs",
            "ex", "excused",
        ),
        "",
    ),
}
# fmt: on


@dataclass(frozen=True, kw_only=True)
class Records:
    """A format with a row for each event, whose parts need translating.

    Attributes
    ----------
    signs
        It is this format if it has every header in one of these groups.
    parts
        For each part of an answer, its columns. In each row, the first that is filled counts.
    results
        The score that each result stands for, if it is not a score itself.
    time_unit
        What times count since 1970, if they are numbers.
    """

    name: str
    signs: tuple[Names, ...]
    parts: Mapping[str, Names]
    results: Mapping[str, float | None] = field(default_factory=dict)
    time_unit: str | None = None


_CONTEXT = "context.contextActivities"
# fmt: off
XAPI = Records(
    name="xAPI statements",
    signs=(("verb.id", "object.id"),),
    parts={
        "student": (
            "actor.mbox", "actor.account.name", "actor.mbox_sha1sum", "actor.openid", "actor.name",
        ),
        "skill": tuple(f"{_CONTEXT}.{k}{n}.id" for k in ("parent", "grouping") for n in (".0", "")),
        "item": ("object.id",),
        "correct": ("result.success", "result.score.scaled"),
        "time": ("timestamp", "stored"),
    },
)
FLASHCARDS = Records(
    name="flashcard reviews",
    signs=(
        ("card id", "review rating"), ("card id", "rating"), ("card", "rating"), ("cid", "ease"),
    ),
    parts={
        "student": LOG_COLUMNS["student"],
        "skill": ("card id", "card", "cid"),
        "correct": ("review rating", "rating", "ease"),
        "time": ("review time", "review datetime", "reviewed at", *LOG_COLUMNS["time"], "id"),
    },
    # Anki's buttons. It writes 0 where a card was only rescheduled.
    results={
        "0": None, "1": 0, "2": 1, "3": 1, "4": 1, "again": 0, "hard": 1, "good": 1, "easy": 1,
    },
    time_unit="ms",
)
# fmt: on
RECORDS = (XAPI, FLASHCARDS)


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """A format with a row for each sitting of a student, and a column for each question.

    Attributes
    ----------
    signs
        It is this format if it has one of these headers, or there are none, and has a `question`.
    question
        Matches a question's header, and may give its full `marks`.
    marks_in
        Whether the marks are in the question's own column, or in the next, headed by full marks.
    is_bounded
        Whether penalties and bonuses occur, which are cut to the range from 0 to full marks.
    """

    name: str
    signs: Names = ()
    question: re.Pattern[str]
    marks_in: Literal["own", "next"] = "own"
    is_bounded: bool = False


_NUMBER = r"(?P<marks>\d+(?:[.,]\d+)?)"
CANVAS = Sheet(
    name="Canvas quiz",
    signs=("n correct", "n incorrect", "submitted"),
    question=re.compile(r"(?P<name>\d+:.*)", re.DOTALL),
    marks_in="next",
    is_bounded=True,
)
MOODLE = Sheet(
    name="Moodle quiz",
    question=re.compile(rf"(?P<name>[^\W\d]{{1,2}}\.? \d+) ?/ ?(?=\d+[.,]\d){_NUMBER}"),
    is_bounded=True,
)
GRADEBOOK = Sheet(
    name="gradebook",
    question=re.compile(
        r"(?P<name>.+?)(?:\s*[(\[]?\s*(?:(?<!\d)/|(?<=[a-z]\d)/|(?<=[a-z]\d\d)/|out of|max\.?|"
        rf"(?<=[(\[])(?=[\d.,]+ ?(?:marks?|points?|pts?)))\s*{_NUMBER}(?: ?[a-z]+)?[)\]]?)?",
        re.DOTALL | re.IGNORECASE,
    ),
)
SHEETS = (CANVAS, MOODLE, GRADEBOOK)
# fmt: off
#: A sheet's columns that are no questions. The `id` tells apart students with one name.
SHEET_COLUMNS: dict[str, Names] = {
    "name": ("student name", "name", "full name", "student", "pupil", "learner", "user"),
    "first name": ("first name", "given name", "forename", "vorname", "prénom", "nombre"),
    "last name": (
        "last name", "surname", "family name", "nachname", "nom", "nom de famille", "apellido(s)",
    ),
    "id": (
        "student id", "user id", "learner id", "pupil id", "id", "email address", "email",
        "username", "id number", "student number", "e-mail-adresse", "adresse de courriel",
    ),
    "time": ("submitted", "started on", "started", "completed", *LOG_COLUMNS["time"]),
}
#: Headers that describe a student or sum up their marks.
NO_QUESTION = re.compile(
    r"(.*\b)?(total|totals|sum|average|mean|percent|percentage|overall|rank|id)(\b.*)?|%|#|no\.?"
    r"|((unposted )?(current|final) )?(score|grade|points|marks?|result)( ?[/(%].*)?"
    r"|class|section|group|set|form|year|period|school|teacher|age|gender|sex|attempt|row"
    r"|state|status|duration|time taken|passed|pass|notes?|comments?"
)
#: The labels of a sheet's rows that are no students.
SHEET_ROWS = {
    # Max alone is a name, as is Marks.
    "full marks": "|".join(name for name in (*FULL_MARKS, "points") if name != "max"),
    "other": "((overall|class|group) )?(average|mean|median|totals?|sum)( (score|mark|grade))?"
    "|student, test|test student|skills?|topics?",
}
# fmt: on
