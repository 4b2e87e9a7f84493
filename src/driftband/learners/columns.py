"""Which column plays each part in a log with a row for each answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError, listing
from driftband.learners.formats import (
    FULL_MARKS,
    LOG_COLUMNS,
    MARKS,
    NUMBERED_SKILLS,
    RULE_COLUMNS,
    found_in,
    plain_name,
)
from driftband.tables.frames import find_column

SKILL_SEPARATOR = "~~"
ITEM_SEPARATOR = " / "
# A name, or several; None to recognise the column; False to do without it.
Choice = str | Sequence[str] | Literal[False] | None

#: A repeated header gets a suffix from whatever read the file.
REPEAT_SUFFIX = r"(?:[.#]\d+|_duplicated_\d+)?"
_SKILL_MODEL = re.compile(rf"\s*kc\s*\((.*?)\){REPEAT_SUFFIX}\s*", re.IGNORECASE)
_GENERATED_MODELS = ("single-kc", "unique-step")


class Naming(TypedDict, total=False):
    """What a caller can say about a log. `fit` describes each."""

    student: str | Literal[False] | None
    skill: Choice
    correct: str | None
    item: Choice
    time: str | Literal[False] | None
    order: str | Literal[False] | None
    skills: Any
    out_of: float | str | None
    sittings: bool | None
    skill_model: str | None
    date_order: str | None
    time_format: str | None
    time_unit: str | None
    sheet: str | int | None
    encoding: str | None


@dataclass(frozen=True)
class Columns:
    """Which column plays each part in a log, and how they are read.

    Attributes
    ----------
    student
        None where the log is one learner's.
    skill
        Each of these columns can name a skill of the answer.
    item
        These columns together name the item.
    skill_fallback
        Names the skill where `skill` is blank.
    attempt
        In a transaction log, the attempt's number; only first attempts are graded.
    original
        It is 0 for a scaffolding question, which is left out.
    sample
        Names DataShop's sample. A row that is in several counts once.
    out_of
        The full marks: a number or a column.
    skill_joint
        Matches what joins numbered skills in one cell.
    sittings
        Whether a student's answers at one time are a sitting, which has no order. None is unknown.
    source, asked
        Where a file was first rearranged into these columns: what it was, and the caller's options.
    """

    student: str | None
    skill: tuple[str, ...]
    correct: str
    item: tuple[str, ...] = ()
    time: str | None = None
    order: str | None = None
    skill_fallback: str | None = None
    attempt: str | None = None
    original: str | None = None
    sample: str | None = None
    out_of: float | str | None = None
    skill_joint: str | None = None
    sittings: bool | None = None
    time_format: str | None = None
    time_unit: str | None = None
    source: str | None = None
    asked: dict[str, Any] | None = None

    @property
    def names(self) -> list[str]:
        """Every column in use, once."""
        rules = (self.skill_fallback, self.attempt, self.original, self.sample, self.out_of)
        used = (self.student, *self.skill, *self.item, self.correct, self.time, self.order, *rules)
        return list(dict.fromkeys(name for name in used if isinstance(name, str)))

    @property
    def order_names_answers(self) -> bool:
        """Whether rows with one value of `order` can be one answer, as in ASSISTments."""
        return plain_name(self.order) == "orderid"

    @property
    def has_retries(self) -> bool:
        """Whether an item met again is a retry. A tutor's problem can have many first attempts."""
        is_stepped = len(self.item) == 1 and "firstattempt" in plain_name(self.correct)
        return not is_stepped and self.item != self.skill

    def __str__(self) -> str:
        parts = {
            "student": as_list(self.student),
            "skill": self.skill[:3],
            "item": self.item,
            "result": [self.correct],
            "out of": [self.out_of] if self.out_of else [],
            "time": as_list(self.time),
            "order": as_list(self.order),
        }
        named = (f"{part}: {listing(names)}" for part, names in parts.items() if names)
        return self.source or "; ".join(named)


@dataclass(frozen=True)
class Rearranged:
    """Another format as a `log` under the usual names.

    `times` are those of the original's rows, `skipped` counts its rows that hold no answer, and
    `used` names its columns for each part.
    """

    log: pl.DataFrame
    times: pl.Series | None
    skipped: dict[str, int]
    used: dict[str, list[str]]


def choose_columns(names: Sequence[str], fitted: Columns | None, naming: Naming) -> Columns:
    """The columns that a model was `fitted` on, unless there are none or `naming` names some."""
    is_named = any(naming.get(part) is not None for part in (*LOG_COLUMNS, "skill_model"))
    if fitted is None or fitted.source or is_named:
        columns = recognise(names, **naming)
    else:
        # Without these, rows keep the table's order, and every row is an answer.
        optional = ("time", "order", "skill_fallback", *RULE_COLUMNS)
        present = set(map(loose_name, names))
        absent: dict[str, Any] = {
            part: None for part in optional if loose_name(getattr(fitted, part)) not in present
        }
        # An export has as many columns for a skill model as its widest answer needs.
        skill = fitted.skill
        if skill and len(_repeats_of(skill, skill[0])) == len(skill):
            skill = tuple(_repeats_of(names, find_column(names, skill[0])))
        columns = replace(fitted, skill=skill, **absent)
    settings = ("out_of", "sittings", "time_format", "time_unit")
    given: dict[str, Any] = {name: naming.get(name) for name in settings}
    return replace(columns, **{name: value for name, value in given.items() if value is not None})


def recognise(names: Sequence[str], **naming: Any) -> Columns:
    """Find each part's column among `names`, where the caller has not named it.

    >>> print(recognise(["order_id", "user_id", "skill_name", "correct"]))
    student: 'user_id'; skill: 'skill_name'; result: 'correct'; order: 'order_id'
    """
    asked = {part: choice for part, choice in naming.items() if choice is not None}
    found = {
        part: [find_column(names, name) for name in as_list(asked[part])]
        for part in LOG_COLUMNS
        if part in asked
    }
    free = [name for name in names if not any(name in columns for columns in found.values())]

    def first(usual: Sequence[str]) -> str | None:
        return next(iter(found_in(free, usual)), None)

    if len(given := {"skill", "skill_model", "skills"} & asked.keys()) > 1:
        raise DriftbandError(f"Give only one of {listing(sorted(given))}: each says the skills.")
    if "skills" in asked:
        found["skill"] = []
    elif "skill" not in asked and (model := _skill_model(names, asked.get("skill_model"))):
        found["skill"] = model
    if "item" not in asked and len(step := found_in(free, ("problem name", "step name"))) == 2:
        found["item"] = step
    for part in LOG_COLUMNS.keys() - found.keys():
        found[part] = as_list(first(LOG_COLUMNS[part]))
    if not found["correct"]:
        raise unclear("correct" if found["student"] or "student" in asked else "student", names)
    is_datashop = bool(found_in(found["student"], ["anon student id"]))
    if is_datashop and "order" not in asked and not found["time"] + found["order"]:
        found["order"] = as_list(first(["row"]))
    if len(found["skill"]) == 1:
        found["skill"] = _repeats_of(names, found["skill"][0])
    by_name = "skill" not in asked and found_in(found["skill"], ["skill name"])
    fallback = first(["skill id"]) if by_name else None
    numbered = [*found["skill"], *as_list(fallback)]
    is_ordered = is_datashop or found_in(found["order"], ["order id"])
    return Columns(
        student=next(iter(found["student"]), None),
        skill=tuple(found["skill"]),
        correct=found["correct"][0],
        item=tuple(found["item"]),
        time=next(iter(found["time"]), None),
        order=next(iter(found["order"]), None),
        skill_fallback=fallback,
        attempt=first(RULE_COLUMNS["attempt"]),
        original=first(RULE_COLUMNS["original"]),
        sample=first(RULE_COLUMNS["sample"]) if is_datashop else None,
        out_of=first(FULL_MARKS) if found_in(found["correct"], MARKS) else None,
        skill_joint=joint_in(numbered),
        sittings=False if is_ordered else bool(found_in(found["order"], ["sitting"])) or None,
    )


def joint_in(headers: Sequence[str]) -> str | None:
    """What joins numbered skills under one of these headers."""
    return next((j for name, j in NUMBERED_SKILLS.items() if found_in(headers, [name])), None)


def unclear(part: str, names: Sequence[str], otherwise: str = "") -> DriftbandError:
    """The error for a part whose column was not recognised."""
    return DriftbandError(
        f"Cannot tell which column holds the {part.replace('correct', 'result')}. Name it with "
        f"--{part} ({part}= in Python){otherwise}. The columns are "
        f"{listing((name[:60] for name in names), most=50) or 'none'}."
    )


def _repeats_of(names: Sequence[str], header: str) -> list[str]:
    """The columns that had this header in the file."""
    return [name for name in names if re.fullmatch(re.escape(header) + REPEAT_SUFFIX, name)]


def skill_models(names: Sequence[str]) -> dict[str, list[str]]:
    """The skill models of a DataShop export, each with its columns.

    >>> skill_models(["KC (Default)", "KC Category (Default)", "KC (Default).1"])
    {'Default': ['KC (Default)', 'KC (Default).1']}
    """
    models: dict[str, list[str]] = {}
    for name in names:
        if match := _SKILL_MODEL.fullmatch(name):
            models.setdefault(match[1].strip(), []).append(name)
    return models


def _skill_model(names: Sequence[str], wanted: str | None) -> list[str]:
    models = skill_models(names)
    if wanted is None:
        ranked = sorted(
            models, key=lambda name: (name.lower() != "default", name.lower() in _GENERATED_MODELS)
        )
        return models[ranked[0]] if ranked else []
    for model in sorted(models, key=lambda model: model != wanted):
        if loose_name(model) == loose_name(wanted):
            return models[model]
    known = f"The models are {listing(models)}." if models else "No column is named 'KC (...)'."
    raise DriftbandError(f"There is no skill model {wanted!r}. {known}")


def as_list(choice: Choice) -> list[str]:
    """The columns in a choice."""
    if choice is False or choice is None:
        return []
    return list(choice) if isinstance(choice, list | tuple) else [str(choice)]
