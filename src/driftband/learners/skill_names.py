"""Each row's skills: from its own cells, or from a table of questions and their skills."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftband.errors import DriftbandError, listing
from driftband.kernels.learner.arrays import Codes
from driftband.learners.columns import ITEM_SEPARATOR, SKILL_SEPARATOR, Columns, joint_in
from driftband.learners.formats import LOG_COLUMNS, found_in, plain_name
from driftband.tables.frames import to_polars
from driftband.tables.keys import as_text, sorted_names, tidy
from driftband.tables.values import is_text, plain_text, refuse_first, to_scores

#: The one skill of a log that names none.
ONLY_SKILL = "all questions"


def skill_cells(log: pl.DataFrame, columns: Columns) -> pl.Series:
    """Each row's skill, or its several joined by ``~~``."""
    if not columns.skill:
        return pl.repeat(ONLY_SKILL, len(log), eager=True)
    cells = [_joined(log[name], columns.skill_joint) for name in columns.skill]
    if columns.skill_fallback:
        cells[0] = _by_name(cells[0], _joined(log[columns.skill_fallback], columns.skill_joint))
    if len(cells) == 1:
        return cells[0]
    joined = pl.concat_str(map(as_text, cells), separator=SKILL_SEPARATOR, ignore_nulls=True)
    return pl.select(joined).to_series()


def split_skills(cells: pl.Series) -> tuple[pl.Series, NDArray[np.uint32], Codes]:
    """The skills' names, and a row and a skill's index for each skill of each row."""
    names, codes = sorted_names(cells)
    if not is_text(names) or not names.str.contains(f"{SKILL_SEPARATOR}|^nan$|^NaN$").any():
        rows = np.arange(len(cells), dtype=np.uint32)
        named = slice(None) if (codes >= 0).all() else codes >= 0
        return names, rows[named], codes[named]

    parts = pl.DataFrame({"name": names.str.split(SKILL_SEPARATOR)}).with_row_index("cell")
    parts = parts.explode("name")
    # Text written from a float column spells its blanks "nan".
    names, skill = sorted_names(parts["name"].replace(["nan", "NaN"], None))
    parts = parts.select(pl.col("cell").cast(pl.Int32), skill=skill).filter(pl.col("skill") >= 0)
    entries = pl.DataFrame({"cell": codes}).with_row_index("row")
    entries = entries.join(parts.unique().sort("skill"), on="cell", maintain_order="left_right")
    return names, entries["row"].to_numpy(), entries["skill"].to_numpy()


def _joined(cells: pl.Series, joint: str | None) -> pl.Series:
    """Lists of skills, and numbers with a `joint` between, as text joined by ``~~``."""
    if isinstance(cells.dtype, pl.List):
        return cells.cast(pl.List(pl.String)).list.join(SKILL_SEPARATOR)
    if joint is None or not is_text(cells):
        return cells
    text = cells.cast(pl.String)
    is_numbers = text.str.contains(rf"^\s*\d+(?:{joint} ?\d+)+\s*$").fill_null(False)
    if not is_numbers.any():
        return cells
    return text.str.replace_all(joint, SKILL_SEPARATOR).zip_with(is_numbers, text)


def _by_name(names: pl.Series, ids: pl.Series) -> pl.Series:
    """Names, with ids for those that are missing. A row with several ids names only its first."""
    is_blank, ids = pl.Series(sorted_names(names)[1] < 0), as_text(ids)
    is_several = ids.str.contains(SKILL_SEPARATOR, literal=True).fill_null(False)
    if not (is_blank | is_several).any():
        return names
    cells = ids.zip_with(is_blank, as_text(names))
    if not is_several.any():
        return cells
    known = pl.DataFrame({"id": ids, "name": cells}).filter(~is_several & ~is_blank)
    known = known.drop_nulls().unique("id", keep="first")
    each = ids.str.split(SKILL_SEPARATOR).list.eval(pl.element().replace(*known))
    return each.list.join(SKILL_SEPARATOR).zip_with(is_several, cells)


def question_skills(table: Any) -> pl.DataFrame:
    """A list or a matrix of questions and skills, as a row for each ``item`` and ``skill``."""
    if hasattr(table, "reset_index") and table.index.inferred_type != "integer":
        table = table.reset_index()
    elif isinstance(table, dict) and all(isinstance(skill, str) for skill in table.values()):
        table = {"item": list(table), "skill": list(table.values())}
    table = to_polars(table)
    if table.width < 2:
        raise DriftbandError(
            "The table of skills needs a column of questions, and then either a column of skills "
            f"or a column of 0s and 1s for each skill. It has only {listing(table.columns)}."
        )
    quiz = found_in(table.columns, ["quiz"])
    others = [name for name in table.columns if name not in quiz]
    named = found_in(others, LOG_COLUMNS["skill"])[:1]
    flags = {name: _flags(table[name]) for name in others if name not in named}
    # Most of a matrix's column is 0 or 1. Other columns name or describe the questions.
    flags = {
        name: flag for name, flag in flags.items() if 2 * flag.is_between(0, 1).sum() > len(flag)
    }
    rest = [name for name in others if name not in named and name not in flags]
    item = (found_in(others, LOG_COLUMNS["item"]) + rest + others)[0]
    parts = (tidy(as_text(table[name])) for name in (*quiz, item))
    items = pl.select(item=pl.concat_str(parts, separator=ITEM_SEPARATOR))
    flags.pop(item, None)
    if named or not flags:
        column = (named or [name for name in others if name != item] or others)[0]
        skills = as_text(_joined(table[column], joint_in(named)))
        return items.with_columns(skill=tidy(skills)).drop_nulls()
    for name, flag in flags.items():
        is_unread = ~flag.is_between(0, 1).fill_null(False)
        refuse_first(table[name], is_unread, "is not 0 or 1. Correct it, or leave it blank.")
    marked = (items.filter(flag > 0).with_columns(skill=pl.lit(n)) for n, flag in flags.items())
    return pl.concat(marked).drop_nulls()


def _flags(cells: pl.Series) -> pl.Series:
    """A column of a matrix, with 1 for a cross or a tick, 0 for a blank, and null for a word."""
    text = plain_text(as_text(_joined(cells, None)))
    return to_scores(text.replace(["x", "✓"], "1").fill_null("0"), strict=False)


def skills_of(items: pl.Series, table: pl.DataFrame) -> pl.Series:
    """The skills that a table from `question_skills` gives each item, joined by ``~~``."""
    names = as_text(items).to_list()
    # A matrix may have its questions across, and its skills down.
    for question, skill in (("item", "skill"), ("skill", "item")):
        joined = table.group_by(question).agg(pl.col(skill).str.join(SKILL_SEPARATOR))
        exact = dict(joined.iter_rows())
        plain = {plain_name(name): skills for name, skills in exact.items()}
        known = exact | plain if len(plain) == len(exact) else exact
        found = [next((known[s] for s in _spellings(name) if s in known), None) for name in names]
        if any(found):
            return pl.Series(found, dtype=pl.String)
    raise DriftbandError(
        f"The table of skills lists the questions {listing(table['item'].unique().sort(), 5)}, "
        f"but the log's are {listing(names, 5) or 'not named; give their column with --item'}. "
        "Spell them alike."
    )


def _spellings(item: str) -> Iterator[str]:
    """An item in full, without its quiz or step, and as Canvas's number or text alone."""
    first, _, rest = item.partition(ITEM_SEPARATOR)
    number, _, text = item.partition(": ")
    for name in filter(None, (item, rest, first, number, text)):
        yield from (name, plain_name(name))
