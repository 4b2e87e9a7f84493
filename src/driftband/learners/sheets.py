"""Rearrange a quiz export or a gradebook, with a column for each question, into a log."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress

import numpy as np
import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError, RowError
from driftband.kernels.learner.arrays import Floats
from driftband.learners.columns import Choice, Naming, Rearranged, as_list, unclear
from driftband.learners.formats import NO_QUESTION, SHEET_COLUMNS, SHEET_ROWS, Sheet, found_in
from driftband.learners.results import as_shares, read_marks
from driftband.tables.frames import find_column
from driftband.tables.keys import as_text, tidy
from driftband.tables.values import is_text, to_scores

_MOST_RETAKES = 3
_UNNAMED = re.compile(r"|column \d+|unnamed: \d+")


@dataclass(frozen=True)
class Question:
    """A question of a sheet.

    Attributes
    ----------
    column, response
        The columns of its marks and, in a Canvas quiz, of what the students wrote.
    stated_marks
        The full marks as its header spells them, if it does.
    out_of
        The full marks once they are known: a number or a column.
    """

    name: str
    column: str
    stated_marks: str | None = None
    response: str | None = None
    out_of: float | str | None = None


def questions_in(sheet: Sheet, headers: Sequence[str]) -> list[Question]:
    """The columns that this format would take for questions, going by the headers alone."""
    if sheet.signs and not found_in(headers, sheet.signs):
        return []
    about = set(found_in(headers, chain(*SHEET_COLUMNS.values())))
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
    chosen, taken = set(_named(table, naming.get("item"))), {*used, *timed, *full_column}
    questions = [
        question
        for question in questions_in(sheet, table.columns)
        if question.column not in taken
        and (not chosen or {question.column, question.response} & chosen)
    ]
    uses = Counter(question.name for question in questions)
    full_marks = _full_marks(questions, own, table.filter(rows["full marks"]))
    usual_marks = full_column[0] if full_column else out_of
    questions = [
        replace(question, out_of=full or usual_marks)
        for question, full in zip(questions, full_marks, strict=True)
        if full != 0
    ]
    is_guessed = not (sheet.is_bounded or chosen)
    if is_guessed:
        questions = list(compress(questions, _hold_marks(own, questions)))
    shares = _read_together(own, questions, partial(_shares, own, sheet))
    # One column of marks, or many rows a student, is more likely a log under unusual names.
    is_tall = not timed and len(table) > _MOST_RETAKES * people["name", "id"].n_unique()
    if not questions or (is_guessed and (len(questions) < 2 or is_tall)):
        raise unclear("correct", table.columns, ", or name each question's column with --item")
    names = [" ".join((q.name if uses[q.name] == 1 else q.column).split()) for q in questions]
    log = people.filter(is_student).join(
        pl.DataFrame({"item": names}), how="cross", maintain_order="left_right"
    )
    correct = pl.Series(shares.T[is_student.to_numpy()].ravel(), nan_to_null=True)
    return Rearranged(
        log=log.with_columns(correct=correct),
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
        first = table.columns[0]
        (holds_marks,) = _hold_marks(table, [Question(first, first)])
        # pandas and R leave the column of row names without a header.
        if holds_marks and not _UNNAMED.fullmatch(loose_name(first)):
            raise unclear("student", table.columns, ', or give "" (False) to number the rows')
        ids = [first]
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


def _read_together(
    table: pl.DataFrame,
    questions: list[Question],
    read: Callable[[pl.Series, list[Question]], pl.Series],
) -> Floats:
    """A row for each question, with the number that `read` gives each of its cells, or NaN.

    A call costs as much as thousands of cells, so `read` gets the columns of questions with one
    type and one `out_of` end to end.
    """
    alike = defaultdict(list)
    for place, question in enumerate(questions):
        alike[table[question.column].dtype, question.out_of].append(place)
    numbers = np.empty((len(questions), len(table)))
    for places in alike.values():
        batch = [questions[place] for place in places]
        try:
            found = read(pl.concat([table[q.column] for q in batch], rechunk=True), batch)
        except RowError as error:
            faulty = batch[error.row // len(table)]
            read(table[faulty.column], [faulty])  # raises it with its own row and column
            raise
        numbers[places] = found.cast(pl.Float64).to_numpy().reshape(len(batch), len(table))
    return numbers


def _hold_marks(table: pl.DataFrame, questions: list[Question]) -> list[bool]:
    """Whether most of each one's filled cells are marks, so that a slip of the keys hides none."""

    def are_marks(cells: pl.Series, _: object) -> pl.Series:
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean or is_text(cells):
            return read_marks(cells, strict=False).is_not_nan()
        return pl.repeat(False, len(cells), eager=True)

    found = _read_together(table, questions, are_marks)
    return list((found == 1).sum(axis=1) > (found == 0).sum(axis=1))


def _shares(
    table: pl.DataFrame, sheet: Sheet, cells: pl.Series, questions: list[Question]
) -> pl.Series:
    marks, out_of = read_marks(cells), questions[0].out_of
    if responses := [tidy(table[q.response]).is_null() for q in questions if q.response]:
        # An uploaded file leaves no response, for anyone.
        is_unanswered = pl.concat([is_blank & (not is_blank.all()) for is_blank in responses])
        marks = marks.set((is_unanswered & (marks == 0)).fill_null(False), None)
    full = pl.concat([table[out_of]] * len(questions)) if isinstance(out_of, str) else out_of
    return as_shares(cells, marks.clip(0, full) if sheet.is_bounded else marks, full)


def _full_marks(
    questions: list[Question], students: pl.DataFrame, marks_rows: pl.DataFrame
) -> list[float | None]:
    """Each question's full marks: from its header, or else from the first row that gives them."""
    texts = pl.Series(_stated_marks(questions, students), dtype=pl.String)
    in_rows = _read_together(
        marks_rows, questions, lambda cells, _: to_scores(cells.cast(pl.String), strict=False)
    )
    found = []
    for question, full, below in zip(
        questions, to_scores(texts, strict=False), in_rows, strict=True
    ):
        if question.stated_marks is not None and full is None:
            raise DriftbandError(
                f"The column after {question.name[:60]!r} should be headed by its points, not by "
                f"{question.stated_marks[:60]!r}. Export the quiz's student analysis again."
            )
        found.append(next(iter(below[~np.isnan(below)].tolist()), None) if full is None else full)
    return found


def _stated_marks(questions: list[Question], table: pl.DataFrame) -> list[str | None]:
    """The full marks in each header, without the suffix that a repeated header is given."""
    texts: list[str | None] = []
    met: Counter[str | None] = Counter()
    for question in questions:
        text = question.stated_marks
        if text and question.response:
            text = re.sub(r"#\d+$|_duplicated_\d+$", "", text.strip())
            # pandas renames the second column headed 1 to 1.1.
            before, _, count = text.rpartition(".")
            if count == str(met[before] or None):
                is_above = read_marks(table[question.column]) > float(before.replace(",", "."))
                text = text if is_above.any() else before
        met[text] += 1
        texts.append(text)
    return texts
