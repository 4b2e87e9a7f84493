"""Read any log that a school has, from tables or from files, as numbered answers."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError, counted, listing
from driftband.learners import records, sheets
from driftband.learners.answers import Answers, read_answers
from driftband.learners.columns import (
    ITEM_SEPARATOR,
    Columns,
    Naming,
    Rearranged,
    as_list,
    choose_columns,
    recognise,
    skill_models,
    unclear,
)
from driftband.learners.formats import (
    GRADEBOOK,
    LOG_COLUMNS,
    RECORDS,
    SHEET_COLUMNS,
    SHEETS,
    Records,
    Sheet,
    found_in,
)
from driftband.learners.saved import SavedModel
from driftband.learners.skill_names import ONLY_SKILL, question_skills
from driftband.tables.clocks import to_clock
from driftband.tables.folders import expand
from driftband.tables.frames import column_names, to_polars
from driftband.tables.keys import as_text
from driftband.tables.reading import read_header, read_table
from driftband.tables.source import Source

_USUAL = [name for usual in (*LOG_COLUMNS.values(), *SHEET_COLUMNS.values()) for name in usual]
_SIGNS = [name for known in RECORDS for signs in known.signs for name in signs]
_HINTS = [spelled for name in _USUAL + _SIGNS for spelled in (name, name.replace(" ", "_"))]
_NOT_SAVED = ("skills", "sheet", "encoding", "date_order")


@dataclass(frozen=True)
class _Part:
    """One of a log's tables or files, with its name as a quiz, and its headers."""

    name: str
    origin: Any
    headers: list[str]

    def error(self, error: DriftbandError) -> DriftbandError:
        """The same error, which names the file if there is one."""
        is_placed = not _is_path(self.origin) or str(self.origin) in str(error)
        return error if is_placed else DriftbandError(f"{self.origin}: {error}")


def read_log(
    log: Any, model: SavedModel | None, naming: Naming, *, needs_results: bool = True
) -> Answers:
    """Find the format and the columns of a table, a file, or several, and read their answers."""
    for option in naming.keys() - Naming.__optional_keys__:
        raise TypeError(f"There is no option {option!r}.")
    given: Any = {option: value for option, value in naming.items() if value is not None}
    parts, skills = _parts(log, given), _question_skills(given)
    if model:
        if not given.keys() & {"skill", "skill_model", "skills"}:
            skills = model.question_skills
        kept = {"date_order": model.date_order, "skills": skills}
        given = {option: value for option, value in kept.items() if value is not None} | given
    fitted = model.columns if model else None
    is_as_fitted = (
        fitted is not None
        and not (fitted.source or given.keys() & LOG_COLUMNS.keys())
        and found_in(parts[0].headers, fitted.names[:1])
    )
    formats = [None if is_as_fitted else _format_of(part.headers, given) for part in parts]
    is_timed = bool(model and model.clock_kind)
    if not any(formats):
        return _read_rows(parts, fitted, given, skills, needs_results, is_timed)
    for part, known in zip(parts, formats, strict=True):
        if known is None:
            raise DriftbandError(
                f"{part.name} has a row for each answer, unlike the other files, so they cannot be "
                "read together. Run it on its own."
            )
    given = {**(fitted.asked or {}), **given} if fitted else given
    return _read_rearranged(list(zip(parts, formats, strict=True)), given, skills, is_timed)


def is_table(log: Any) -> bool:
    """Whether a log is one table, and not a file or several of either."""
    return not (_is_path(log) or isinstance(log, list | tuple) or _is_named_tables(log))


def _is_named_tables(log: Any) -> bool:
    return isinstance(log, Mapping) and any(hasattr(table, "columns") for table in log.values())


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _reading(naming: Naming) -> dict[str, Any]:
    return {"sheet": naming.get("sheet"), "encoding": naming.get("encoding")}


def _parts(log: Any, naming: Naming) -> list[_Part]:
    several = list(log) if isinstance(log, list | tuple) else [log]
    if not several:
        raise DriftbandError("The list of logs is empty. Give at least one table or file.")
    if all(map(_is_path, several)):
        named = (naming.get(part) for part in ("student", "skill", "correct"))
        hints = [*(name for choice in named for name in as_list(choice)), *_HINTS]  # type: ignore[arg-type]
        paths = expand(several)
        stems = [Path(path).name.removesuffix(".gz").rsplit(".", 1)[0] for path in paths]
        names = stems if len(set(stems)) == len(stems) else list(map(str, paths))
        headers = (read_header(path, columns=hints, **_reading(naming)) for path in paths)
        return list(map(_Part, names, paths, headers))
    tables = {f"quiz {number}": table for number, table in enumerate(several, 1)}
    if _is_named_tables(log):
        tables = {str(name): table for name, table in log.items()}
    elif len(several) == 1:
        tables = {ONLY_SKILL: several[0]}
    parts = []
    for name, table in tables.items():
        if isinstance(table, pl.DataFrame) and isinstance(table.schema.get("verb"), pl.Struct):
            table = records.flattened(table)
        parts.append(_Part(name, table, column_names(table)))
    return parts


def _question_skills(naming: Naming) -> pl.DataFrame | None:
    table = naming.get("skills")
    if not _is_path(table):
        return None if table is None else question_skills(table)
    source = read_table(table, encoding=naming.get("encoding"))  # type: ignore[arg-type]
    with source.locating():
        return question_skills(source.frame)


def _format_of(headers: Sequence[str], naming: Naming) -> Records | Sheet | None:
    """None is a log with a row for each answer."""
    results = as_list(naming.get("correct")) or found_in(headers, LOG_COLUMNS["correct"])
    for known in RECORDS:
        if any(len(found_in(headers, signs)) == len(signs) for signs in known.signs):
            return known if not results or found_in(results, known.parts["correct"]) else None
    if naming.keys() & {"correct", "skill", "skill_model", "order"}:
        return None
    for sheet in SHEETS[:-1]:
        if sheets.questions_in(sheet, headers):
            return sheet
    if found_in(headers, LOG_COLUMNS["skill"] + LOG_COLUMNS["item"]) or skill_models(headers):
        return None
    questions = [q.name for q in sheets.questions_in(GRADEBOOK, headers) if q.column not in results]
    if results:  # A gradebook's "score" is the total of its numbered questions.
        questions = [name for name in questions if any(map(str.isdigit, name))]
    return GRADEBOOK if len(questions) >= 2 else None


def _load(parts: list[_Part], names: list[str] | None, naming: Naming) -> Source:
    if _is_path(parts[0].origin):
        paths = [part.origin for part in parts]
        return read_table(paths, columns=names, **_reading(naming))
    frames = [to_polars(part.origin, names) for part in parts]
    return Source(pl.concat(frames, how="diagonal_relaxed") if frames[1:] else frames[0], ())


def _locating(source: Source) -> AbstractContextManager[None]:
    return source.locating() if source.spans else nullcontext()


def _read_rows(
    parts: list[_Part],
    fitted: Columns | None,
    naming: Naming,
    skills: pl.DataFrame | None,
    needs_results: bool,
    is_timed: bool,
) -> Answers:
    headers, notices = parts[0].headers, []
    try:
        columns = choose_columns(headers, fitted, naming)
        unused = [name for name in headers if name not in columns.names]
        is_new = not fitted or fitted.source
        if columns.student is None and "student" not in naming and is_new and unused:
            _require_one_learner(_load(parts[:1], unused, naming).frame, headers)
    except DriftbandError as error:
        raise parts[0].error(error) from None
    if not columns.skill and skills is None and "skill" not in naming:
        notices.append(
            f"No column names the skill, so there is one: {ONLY_SKILL!r}. Name a column with "
            "--skill, or give a table of questions and their skills with --skills."
        )
    if others := [n for n, own in skill_models(headers).items() if own[0] not in columns.skill]:
        notices.append(f"Other skill models, for --skill-model: {', '.join(others)}.")
    has_results = needs_results or loose_name(columns.correct) in map(loose_name, headers)
    unread = () if has_results else (columns.correct, columns.out_of)
    source = _load(parts, [name for name in columns.names if name not in unread], naming)
    with _locating(source):
        answers = read_answers(
            source.frame, columns, naming.get("date_order"), skills, is_timed=is_timed
        )
    return replace(
        answers, skipped=source.skipped | answers.skipped, notices=(*source.notices, *notices)
    )


def _require_one_learner(unused: pl.DataFrame, headers: Sequence[str]) -> None:
    """Refuse to pool a class into one learner, where some column could name its students."""
    for column in unused:
        values = as_text(column).drop_nulls() if not column.dtype.is_nested() else column.clear()
        is_measure = len(values) and values.str.contains(r"^-?\d*[.,]\d+$").any()
        if not is_measure and 1 < values.n_unique() < len(values):
            otherwise = f', or give "" (False) if {column.name!r} does not and there is one learner'
            raise unclear("student", headers, otherwise)


def _read_rearranged(
    parts: list[tuple[_Part, Any]], naming: Naming, skills: pl.DataFrame | None, is_timed: bool
) -> Answers:
    """Each file is rearranged on its own, as each quiz has its own questions."""
    logs, notices, sources, rows = [], [], [], 0
    skipped: Counter[str] = Counter()
    for part, known in parts:
        source = _load([part], None, naming)
        try:
            with _locating(source):
                found = _rearranged(source.frame, known, naming)
        except DriftbandError as error:
            raise part.error(error) from None
        log = found.log
        if isinstance(known, Sheet):
            log = log.with_columns(pl.col("sitting") + rows, skill=pl.lit(part.name))
            # Canvas numbers its questions apart. Elsewhere every quiz has a question 1.
            if len(parts) > 1 and known.marks_in == "own":
                log = log.with_columns(item=part.name + ITEM_SEPARATOR + pl.col("item"))
        else:  # Its skipped rows stay in the log without a result, and must not count twice.
            skipped["not graded"] -= sum(found.skipped.values())
        logs.append(log)
        rows += len(source.frame)
        skipped.update(Counter(source.skipped) + Counter(found.skipped))
        notices += source.notices
        sources.append(_source(known, found))
    log = _joined(logs)
    is_sheet = "sitting" in log
    if is_sheet and skills is None:
        notices.append("Each quiz counts as one skill. To tell skills apart, give --skills FILE.")
    others = f"; and {counted(len(parts) - 1, 'more file')}" if parts[1:] else ""
    columns = replace(
        recognise(log.columns),
        sittings=naming.get("sittings", is_sheet or None),
        time_format="number" if "time" in log and log["time"].dtype.is_numeric() else None,
        source=sources[0] + others,
        asked={option: value for option, value in naming.items() if option not in _NOT_SAVED},
    )
    date_order = naming.get("date_order")
    answers = read_answers(log, columns, date_order, skills, is_timed=is_timed or is_sheet)
    skipped.update(answers.skipped)
    return replace(
        answers,
        skipped=dict(+skipped),
        notices=tuple(notices),
        rearranged=log if is_sheet else None,
    )


def _source(known: Records | Sheet, found: Rearranged) -> str:
    """A file's format and the columns that were used, as `Columns.source`."""
    used = {part.replace("correct", "result"): names for part, names in found.used.items() if names}
    words = (f"{part}: {listing(names, 3)}" for part, names in used.items())
    return "; ".join([f"format: {known.name}", *words]).replace(", ...", " and more")


def _rearranged(table: pl.DataFrame, known: Records | Sheet, naming: Naming) -> Rearranged:
    """One table as a log, with its times read."""
    if isinstance(known, Sheet):
        found, unit = sheets.unpivot(table, known, naming), None
    else:
        found, unit = records.translate(table, known, naming), known.time_unit
    if found.times is None:
        return found
    times = _clock(found.times, naming, unit)
    times = times.gather(found.log["sitting"]) if isinstance(known, Sheet) else times
    return replace(found, log=found.log.with_columns(time=times))


def _clock(times: pl.Series, naming: Naming, usual_unit: str | None) -> pl.Series:
    reading: dict[str, Any] = {n: naming.get(n) for n in ("date_order", "time_format", "time_unit")}
    if usual_unit and not (reading["time_format"] or reading["time_unit"]):
        numbers = as_text(times.head(100)).cast(pl.Float64, strict=False)
        # Smaller numbers are not this century's milliseconds, and stay a clock of numbers.
        reading["time_unit"] = usual_unit if numbers.is_between(1e11, 1e13).any() else None
    return to_clock(times, **reading)


def _joined(logs: list[pl.DataFrame]) -> pl.DataFrame:
    """One log of several, in which a student has a name, with an id where others share it."""
    if len({log.schema["time"] for log in logs if "time" in log}) > 1:
        dates = pl.selectors.date() | pl.selectors.datetime()
        logs = [log.with_columns(dates.cast(pl.Datetime("us"))) for log in logs]
    if len({("sitting" in log) for log in logs}) > 1:
        raise DriftbandError("Quizzes cannot be read together with events. Run each on its own.")
    log = pl.concat(logs, how="diagonal_relaxed")
    if "name" not in log:
        return log
    student = pl.col("id")
    if log["name"].count():
        log = log.with_columns(as_text(log["id"]))
        usual = pl.col("name").drop_nulls().first().over("id")
        log = log.with_columns(name=pl.when(student.is_null()).then("name").otherwise(usual))
        is_shared = student.drop_nulls().n_unique().over("name") > 1
        both = pl.when(is_shared).then(pl.format("{} ({})", "name", "id"))
        student = pl.coalesce(both, "name", "id")
    return log.select(student.alias("student"), pl.exclude("name", "id"))
