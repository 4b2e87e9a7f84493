"""Rearrange a quiz export or a gradebook, with a column for each question, into a log."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError
from driftband.learners.columns import Choice, Naming, Rearranged, as_list, unclear
from driftband.learners.formats import (
    NO_QUESTION,
    SHEET_COLUMNS,
    SHEET_ROWS,
    Sheet,
    found_in,
)
from driftband.learners.results import as_shares, read_marks
from driftband.tables.frames import find_column
from driftband.tables.keys import as_text, tidy
from driftband.tables.values import is_text, to_scores

_MOST_RETAKES = 3
_UNNAMED = re.compile(r"|column \d+|unnamed: \d+")


@dataclass(frozen=True)
class Question:
    """A question's name, the column of its marks, and its full marks if its header gives them."""

    name: str
    column: str
    full_marks: str | None = None
    response: str | None = None


def questions_in(sheet: Sheet, headers: Sequence[str]) -> list[Question]:
    """The columns that this format would take for questions, going by the headers alone."""
    if sheet.signs and not found_in(headers, sheet.signs):
        return []
    about = {name for usual in SHEET_COLUMNS.values() for name in found_in(headers, usual)}
    questions = []
    for place, header in enumerate(headers):
        match, loose = sheet.question.fullmatch(header.strip()), loose_name(header)
        if match and sheet.marks_in == "next":
            for marks in headers[place + 1 : place + 2]:
                questions.append(Question(match["name"], marks, marks, header))
        elif match and header not in about:
            is_other = NO_QUESTION.fullmatch(loose.replace("_", " ")) or _UNNAMED.fullmatch(loose)
            questions += [] if is_other else [Question(match["name"], header, match["marks"])]
    return questions


def unpivot(table: pl.DataFrame, sheet: Sheet, naming: Naming) -> Rearranged:
    """A row for each answer, whose ``sitting`` is its row in the sheet.

    It also has its student's ``name`` and ``id``, its ``item``, and its share ``correct``.
    """
    people, used = _people(table, naming)
    time, out_of = naming.get("time"), naming.get("out_of")
    timed = _named(table, time) if time is not None else _usual(table, "time")
    rows = _special_rows(table, [table.columns[0], *used])
    is_student = ~(rows["full marks"] | rows["other"])
    own = table.select(pl.when(is_student).then(pl.all()))
    full_column = _named(table, out_of) if isinstance(out_of, str) else []
    chosen, taken = _named(table, naming.get("item")), {*used, *timed, *full_column}
    questions = [
        question
        for question in questions_in(sheet, table.columns)
        if question.column not in taken
        and (not chosen or {question.column, question.response} & set(chosen))
    ]
    parts, names, is_alike = [], [], Counter(question.name for question in questions)
    for question, in_header in zip(questions, _full_marks(questions, own), strict=True):
        cells = table[question.column]
        stated = (
            in_header,
            *to_scores(cells.filter(rows["full marks"]).cast(pl.String), strict=False),
        )
        full = next((marks for marks in stated if marks is not None), None)
        is_question = sheet.is_bounded or chosen or _holds_marks(own[question.column])
        if is_question and full != 0:
            full = full or (own[full_column[0]] if full_column else out_of)
            name = question.name if is_alike[question.name] == 1 else question.column
            names.append(" ".join(name.split()))
            shares = _shares(own, question, full, is_bounded=sheet.is_bounded)
            part = people.with_columns(item=pl.lit(names[-1]), correct=shares)
            parts.append(part.filter(is_student))
    # One column of marks, or many rows a student, is more likely a log under unusual names.
    is_tall = not timed and len(table) > _MOST_RETAKES * people["name", "id"].n_unique()
    if not parts or (not (sheet.is_bounded or chosen) and (len(parts) < 2 or is_tall)):
        raise unclear("correct", table.columns, ", or name each question's column with --item")
    return Rearranged(
        log=pl.concat(parts).sort("sitting", maintain_order=True),
        times=own[timed[0]] if timed else None,
        skipped={"not a student": int((~is_student).sum())},
        used={"student": used, "questions": names, "time": timed},
    )


def _named(table: pl.DataFrame, choice: Choice) -> list[str]:
    return [find_column(table.columns, name) for name in as_list(choice)]


def _usual(table: pl.DataFrame, part: str) -> list[str]:
    return found_in(table.columns, SHEET_COLUMNS[part])[:1]


def _people(table: pl.DataFrame, naming: Naming) -> tuple[pl.DataFrame, list[str]]:
    """Each row's ``sitting``, ``name`` and ``id``, and the columns that gave them."""
    first_name, last_name = _usual(table, "first name"), _usual(table, "last name")
    names = first_name + last_name if first_name and last_name else _usual(table, "name")
    names, ids = list(dict.fromkeys(first_name + names + last_name)), _usual(table, "id")
    if (asked := naming.get("student")) is not None:
        names, ids = [], _named(table, asked)
    elif len(names) == 1 and not ids:
        names, ids = [], names
    elif not names + ids:
        first = table.to_series()
        # pandas and R leave the column of row names without a header.
        if _holds_marks(first) and not _UNNAMED.fullmatch(loose_name(first.name)):
            raise unclear("student", table.columns, ', or give "" (False) to number the rows')
        ids = [first.name]
    parts = [tidy(as_text(table[name])) for name in names]
    name = pl.concat_str(parts, separator=" ", ignore_nulls=True) if parts else pl.lit(None)
    sitting = pl.int_range(len(table), dtype=pl.UInt32)
    people = table.with_columns(
        sitting=sitting,
        name=name.cast(pl.String).replace("", None),
        id=tidy(table[ids[0]]) if ids else pl.lit(None) if names else sitting + 1,
    )
    return people["sitting", "name", "id"], names + ids


def _special_rows(table: pl.DataFrame, labels: list[str]) -> dict[str, pl.Series]:
    """For each kind in `SHEET_ROWS`, the rows that one of these columns labels so."""
    texts = table.select(pl.col(dict.fromkeys(labels)).cast(pl.String).str.strip_chars(" :"))
    kinds = {kind: pl.all().str.contains(f"(?i)^({label})$") for kind, label in SHEET_ROWS.items()}
    found = texts.select(
        **{k: pl.any_horizontal(is_it).fill_null(False) for k, is_it in kinds.items()}
    )
    return found.to_dict()


def _holds_marks(cells: pl.Series) -> bool:
    """Whether most filled cells are marks, so that one slip of the keys hides no question."""
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean or is_text(cells)):
        return False
    marks, filled = (read_marks(cells, strict=False, unread=other).count() for other in (None, 0))
    return 2 * marks > filled


def _shares(table: pl.DataFrame, question: Question, full: Any, *, is_bounded: bool) -> pl.Series:
    cells = table[question.column]
    marks = read_marks(cells)
    # An uploaded file leaves no response, for anyone.
    if question.response and tidy(table[question.response]).count():
        marks = marks.set(
            (tidy(table[question.response]).is_null() & (marks == 0)).fill_null(False), None
        )
    return as_shares(cells, marks.clip(0, full) if is_bounded else marks, full)


def _full_marks(questions: list[Question], table: pl.DataFrame) -> Iterator[float | None]:
    """The full marks in each header, without the suffix that a repeated header is given."""
    met: Counter[str] = Counter()
    for question in questions:
        if question.full_marks is None:
            yield None
            continue
        text = re.sub(r"#\d+$|_duplicated_\d+$", "", question.full_marks.strip())
        # pandas renames the second column headed 1 to 1.1.
        before, _, count = text.rpartition(".")
        if question.response and count == str(met[before] or None):
            is_within = not (
                read_marks(table[question.column]) > float(before.replace(",", "."))
            ).any()
            text = before if is_within else text
        met[text] += 1
        full = to_scores(pl.Series([text]), strict=False)[0]
        if full is None:
            raise DriftbandError(
                f"The column after {question.name[:60]!r} should be headed by its points, not by "
                f"{question.full_marks[:60]!r}. Export the quiz's student analysis again."
            )
        yield full
