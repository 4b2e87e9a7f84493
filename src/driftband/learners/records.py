"""Translate xAPI statements and flashcard reviews into a log, row for row."""

from collections.abc import Iterator

import polars as pl

from driftband.errors import listing
from driftband.learners.columns import Naming, Rearranged, as_list
from driftband.learners.formats import FLASHCARDS, XAPI, Records, found_in
from driftband.learners.results import as_shares, read_marks
from driftband.tables.frames import find_column
from driftband.tables.keys import as_text
from driftband.tables.values import plain_text, refuse_first


def flattened(table: pl.DataFrame) -> pl.DataFrame:
    """Nested values under dotted names, as files give them. Of a list, only the first is kept."""

    def leaves(column: pl.Series) -> Iterator[pl.Series]:
        if isinstance(column.dtype, pl.Struct):
            for inner in column.struct.unnest():
                yield from leaves(inner.alias(f"{column.name}.{inner.name}"))
        elif isinstance(column.dtype, pl.List) and isinstance(column.dtype.inner, pl.Struct):
            yield from leaves(column.list.first().alias(f"{column.name}.0"))
        else:
            yield column

    return pl.DataFrame([leaf for column in table for leaf in leaves(column)])


def translate(table: pl.DataFrame, records: Records, naming: Naming) -> Rearranged:
    """The parts of each row's answer. A row that holds none is left without a result."""
    used = {part: found_in(table.columns, usual) for part, usual in records.parts.items()}
    if records is FLASHCARDS and (naming.get("skill") or naming.get("skills") is not None):
        used["item"] = used["skill"]
    for part in ("student", "skill", "item", "correct", "time"):
        if (asked := naming.get(part)) is not None:
            used[part] = [find_column(table.columns, name) for name in as_list(asked)]  # type: ignore[arg-type]
    used = {part: names[: None if records is XAPI else 1] for part, names in used.items() if names}
    log = table.select(**{
        part: pl.coalesce(as_text(table[name]) for name in names) if names[1:] else names[0]
        for part, names in used.items()
        if part not in ("correct", "time")
    })  # fmt: skip
    scores = [_scores(table[name], records) for name in used.get("correct", ())]
    scores += [_raw_scores(table)] if records is XAPI else []
    log = log.with_columns(correct=pl.coalesce(*scores, pl.lit(None, pl.Float64)))
    skipped: dict[str, int] = {}
    if records is XAPI:
        if "student" in log:
            log = log.with_columns(as_text(log["student"]).str.strip_prefix("mailto:"))
        for reason, is_out in _no_answers(table, log["correct"]):
            skipped[reason] = int((is_out & log["correct"].is_not_null()).sum())
            log = log.with_columns(pl.when(~is_out).then("correct"))
    times = [
        as_text(table[name]) if used["time"][1:] else table[name] for name in used.get("time", ())
    ]
    time = pl.select(pl.coalesce(times)).to_series() if times else None
    return Rearranged(log, time, skipped, used)


def _scores(cells: pl.Series, records: Records) -> pl.Series:
    if not records.results:
        # xAPI's scaled scores go down to −1.
        return as_shares(cells, read_marks(cells).clip(0), None)
    words = plain_text(as_text(cells))
    words = as_text(words.cast(pl.Float64, strict=False)).fill_null(words)
    problem = f"is not a rating. The ratings are {listing(records.results)}."
    refuse_first(cells, ~words.is_in(list(records.results)), problem)
    return words.replace_strict(records.results, default=None, return_dtype=pl.Float64)


def _column(table: pl.DataFrame, name: str) -> pl.Series:
    found = found_in(table.columns, [name])
    return as_text(table[found[0]]) if found else pl.Series(name, dtype=pl.String).clear(len(table))


def _raw_scores(table: pl.DataFrame) -> pl.Series:
    raw, least, most = (
        read_marks(_column(table, f"result.score.{n}")) for n in ("raw", "min", "max")
    )
    least = least.fill_null(0)
    return ((raw - least) / (most - least)).fill_nan(None).clip(0, 1)


def _no_answers(table: pl.DataFrame, scores: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """Statements with a result that is no answer of its own, by reason."""
    verb, name = _column(table, "verb.id").fill_null(""), _column(table, "id")
    voided = _column(table, "object.id").filter(verb.str.ends_with("/voided"))
    yield "voided", name.is_in(voided.implode()).fill_null(False)
    yield "repeats another row", name.is_not_null() & ~name.is_first_distinct()
    is_answer = verb.str.ends_with("/answered")
    if (is_answer & scores.is_not_null()).any():
        yield "sums up other answers", ~is_answer
