"""Recognise the columns of a tutoring log: DataShop, ASSISTments, pyBKT, or plain names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict, Unpack

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError, listing
from driftband.tables.frames import find_column

# A name, or several; None to recognise the column; False to do without it.
Choice = str | Sequence[str] | Literal[False] | None

# In order of preference, ignoring case and treating "_", "-" and " " alike.
_USUAL = {
    "student": (
        "anon student id", "user id", "student id", "student", "learner id", "learner", "user",
        "student name", "studentid", "userid",
    ),
    "skill": (
        "skill name", "skill id", "skill", "skills", "kc", "knowledge component", "concept",
        "topic",
    ),
    "correct": (
        "correct first attempt", "first attempt", "correct", "is correct", "outcome", "score",
    ),
    "item": (
        "item id", "problem id", "question id", "item", "problem", "question", "problem name",
        "problemid",
    ),
    "time": (
        "first transaction time", "step start time", "timestamp", "time", "start time", "datetime",
        "date",
    ),
    "order": ("order id", "order"),
}  # fmt: skip
# A repeated header gets a suffix from whatever read the file.
_SUFFIX = r"(?:[.#]\d+|_duplicated_\d+)?"
_SKILL_MODEL = re.compile(rf"\s*kc\s*\((.*?)\){_SUFFIX}\s*", re.IGNORECASE)
USUAL_NAMES = [
    spelled
    for names in _USUAL.values()
    for name in names
    for spelled in (name, name.replace(" ", "_"))
]
_GENERATED_MODELS = ("single-kc", "unique-step")


class Naming(TypedDict, total=False):
    """What a caller can say about a log's columns. `fit` describes each."""

    student: str | None
    skill: Choice
    correct: str | None
    item: Choice
    time: str | Literal[False] | None
    order: str | Literal[False] | None
    skill_model: str | None
    date_order: str | None


@dataclass(frozen=True)
class Columns:
    """Which column plays each part in a log.

    Attributes
    ----------
    skill
        Each of these columns can name a skill of the answer.
    item
        These columns together name the item.
    skill_fallback
        Names the skill where `skill` is blank.
    attempt
        In a transaction log, the attempt's number; only first attempts are graded.
    """

    student: str
    skill: tuple[str, ...]
    correct: str
    item: tuple[str, ...] = ()
    time: str | None = None
    order: str | None = None
    skill_fallback: str | None = None
    attempt: str | None = None

    @property
    def names(self) -> list[str]:
        """Every column in use, once."""
        single = (self.correct, self.time, self.order, self.skill_fallback, self.attempt)
        return list(dict.fromkeys((self.student, *self.skill, *self.item, *filter(None, single))))

    @property
    def order_names_answers(self) -> bool:
        """Whether rows with one value of `order` can be one answer, as in ASSISTments."""
        return self.order is not None and _plain(self.order) == "order id"

    def __str__(self) -> str:
        parts = {
            "student": [self.student],
            "skill": self.skill[:3],
            "item": self.item,
            "result": [self.correct],
            "time": _as_list(self.time),
            "order": _as_list(self.order),
        }
        return "; ".join(f"{part}: {listing(names)}" for part, names in parts.items() if names)


def choose_columns(names: Sequence[str], fitted: Columns | None, naming: Naming) -> Columns:
    """The columns that a model was `fitted` on, unless there are none or `naming` names some."""
    for option in naming.keys() - Naming.__optional_keys__:
        raise TypeError(f"There is no option {option!r}.")
    if fitted is None or any(naming.get(part) is not None for part in (*_USUAL, "skill_model")):
        return recognise(names, **naming)
    # Without these, rows keep the table's order, and every row is an answer.
    optional, present = ("time", "order", "attempt", "skill_fallback"), set(map(loose_name, names))
    absent: dict[str, Any] = {
        part: None for part in optional if loose_name(getattr(fitted, part)) not in present
    }
    # An export has as many columns for a skill model as its widest answer needs.
    skill = fitted.skill
    if len(_repeats_of(skill, skill[0])) == len(skill):
        skill = tuple(_repeats_of(names, find_column(names, skill[0])))
    return replace(fitted, skill=skill, **absent)


def recognise(names: Sequence[str], **naming: Unpack[Naming]) -> Columns:
    """Find each part's column among `names`, where the caller has not named it.

    >>> print(recognise(["order_id", "user_id", "skill_name", "correct"]))
    student: 'user_id'; skill: 'skill_name'; result: 'correct'; order: 'order_id'
    """
    asked: dict[str, Any] = {part: choice for part, choice in naming.items() if choice is not None}
    found = {
        part: [find_column(names, name) for name in _as_list(asked[part])]
        for part in _USUAL
        if part in asked
    }
    taken = {name for columns in found.values() for name in columns}
    free = {_plain(name): name for name in reversed(names) if name not in taken}

    if {"skill", "skill_model"} <= asked.keys():
        raise DriftbandError("Give either a skill column or a skill model, not both.")
    if "skill" not in asked and (model := _skill_model(names, asked.get("skill_model"))):
        found["skill"] = model
    if "item" not in asked and {"problem name", "step name"} <= free.keys():
        found["item"] = [free["problem name"], free["step name"]]
    for part in _USUAL.keys() - found.keys():
        found[part] = [free[name] for name in _USUAL[part] if name in free][:1]
    for part in ("student", "skill", "correct"):
        if not found[part]:
            raise DriftbandError(
                f"Cannot tell which column holds the {part.replace('correct', 'result')}. Name it "
                f"with --{part} ({part}= in Python). The columns are "
                f"{listing((name[:60] for name in names), most=50) or 'none'}."
            )
    numbers_rows = _plain(found["student"][0]) == "anon student id" and "row" in free
    if numbers_rows and "order" not in asked and not found["time"] + found["order"]:
        found["order"] = [free["row"]]
    if len(found["skill"]) == 1:
        found["skill"] = _repeats_of(names, found["skill"][0])
    by_name = "skill" not in asked and _plain(found["skill"][0]) == "skill name"
    return Columns(
        student=found["student"][0],
        skill=tuple(found["skill"]),
        correct=found["correct"][0],
        item=tuple(found["item"]),
        time=next(iter(found["time"]), None),
        order=next(iter(found["order"]), None),
        skill_fallback=free.get("skill id") if by_name else None,
        attempt=free.get("attempt at step"),
    )


def _repeats_of(names: Sequence[str], header: str) -> list[str]:
    """The columns that had this header in the file."""
    return [name for name in names if re.fullmatch(re.escape(header) + _SUFFIX, name)]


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


def _plain(name: str) -> str:
    return loose_name(re.sub("[_-]", " ", name))


def _as_list(choice: Choice) -> list[str]:
    if choice is False or choice is None:
        return []
    return list(choice) if isinstance(choice, list | tuple) else [str(choice)]
