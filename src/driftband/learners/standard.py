"""What counts as mastery: the threshold, how sure a verdict must be, and guess and slip."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.checks import probability, risk, whole
from driftband.core.drift import Drift
from driftband.core.labels import loose_name
from driftband.core.model import checked_drift
from driftband.errors import DriftbandError, RowError, listing
from driftband.kernels.learner.arrays import Floats
from driftband.tables.frames import column_names, to_polars
from driftband.tables.keys import as_text, tidy
from driftband.tables.values import to_numbers
from driftband.tracking.channels import channels_in

# Below this gap between a master's and a novice's chance, an answer says very little.
NEARLY_UNIDENTIFIABLE = 0.3
UNIDENTIFIABLE = 0.01
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True, kw_only=True)
class Standard:
    """What counts as mastery. Every method that gives a verdict takes these as options.

    Parameters
    ----------
    threshold
        The mastery that a student must be above.
    certainty
        "Mastered" needs at least this chance of being above the threshold. "Not yet" needs the
        same chance of being below it.
    min_answers
        With fewer answers on a skill, the verdict is "not enough evidence".
    interval
        The coverage of the model-based interval.
    guess, slip
        The chance that a novice is right and that a master is wrong. One not given is 0.
    options
        The number of choices in each question, which sets `guess` to its inverse.
    channel
        Guess and slip for each skill: a table with columns ``skill``, ``guess`` and ``slip``, or
        pyBKT's ``params()`` table, whose values count as estimated and certify nothing.
    drift, confidence
        For the certified band, as in `driftband.track`.
    """

    threshold: float = 0.75
    certainty: float = 0.8
    min_answers: int = 3
    interval: float = 0.9
    guess: float | None = None
    slip: float | None = None
    options: int | None = None
    channel: Any = None
    drift: Drift | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        for name, least in (("threshold", 0), ("certainty", 0.5), ("interval", 0)):
            if not least < probability(name, value := getattr(self, name)) < 1:
                raise DriftbandError(f"{name} must be above {least} and below 1, not {value:g}.")
        whole("min_answers", self.min_answers, least=0)
        risk(self.confidence)
        if self.options is not None and self.guess is not None:
            raise DriftbandError("Give either guess or options, which sets guess to 1/options.")
        if isinstance(self.channel, Channel):
            raise DriftbandError("channel is a table by skill here. For all, give guess and slip.")
        checked_drift(self.drift)
        _require_information(*self.common_channel, "")

    @classmethod
    def split(cls, options: dict[str, Any]) -> tuple[Self, Any]:
        """The standard that some of these options set, and the other options."""
        own = {field.name for field in fields(cls)} & options.keys()
        others = {name: value for name, value in options.items() if name not in own}
        return cls(**{name: options[name] for name in own}), others

    @property
    def common_channel(self) -> tuple[float, float]:
        """Guess and slip for the skills that `channel` does not list."""
        guess = 0 if self.guess is None else self.guess
        if self.options is not None:
            guess = 1 / whole("options", self.options, least=2)
        return probability("guess", guess), probability("slip", self.slip or 0)

    def rule(self, clock_kind: str | None, at: float = np.nan) -> Floats:
        """As the kernels take it, for a kind of clock and a time on it."""
        day = _SECONDS_A_DAY if clock_kind == "dates" else 0
        return np.array([(1 - self.interval) / 2, self.certainty, self.min_answers, day, at])

    def channels(self, skills: pl.Series) -> pl.DataFrame:
        """For each skill: ``guess``, ``slip``, their ``source``, and the terms of mastery's scale.

        The chance of a right answer is ``floor + span * mastery``, and ``bar`` is its logit at the
        threshold. Where guess and slip leave no information, mastery is that chance itself.
        ``band_on`` is what certified columns bound: only a declared channel leads to mastery.
        """
        guess, slip = self.common_channel
        declared = any(value is not None for value in (self.guess, self.slip, self.options))
        table = pl.DataFrame({"skill": as_text(skills)}).with_columns(
            guess=guess, slip=slip, source=pl.lit("declared" if declared else "none")
        )
        if self.channel is not None:
            listed = _estimated(self.channel) if _is_bkt(self.channel) else _declared(self.channel)
            table = table.update(listed, on="skill")
            missing = table.filter(pl.col("source") == "none")["skill"]
            if len(missing) and not _is_bkt(self.channel):
                raise DriftbandError(
                    f"The channel table has no row for the skills {listing(missing)}. Add them, "
                    "or give guess and slip for the skills that it does not list."
                )
        gap = 1 - pl.col("guess") - pl.col("slip")
        usable = gap >= UNIDENTIFIABLE
        table = table.with_columns(
            floor=pl.when(usable).then("guess").otherwise(0.0),
            span=pl.when(usable).then(gap).otherwise(1.0),
            band_on=pl.when(source="declared")
            .then(pl.lit("mastery"))
            .otherwise(pl.lit("right answer")),
        )
        chance = pl.col("floor") + pl.col("span") * self.threshold
        return table.with_columns(bar=(chance / (1 - chance)).log())


def _require_information(guess: float, slip: float, where: str) -> None:
    if 1 - guess - slip < UNIDENTIFIABLE:
        raise DriftbandError(
            f"With guess {guess:g} and slip {slip:g}{where}, a master is right no more often than "
            "a novice, so answers carry no information about mastery. Their sum must be below 1."
        )


def _is_bkt(table: Any) -> bool:
    return {"skill", "param", "value"} <= set(map(loose_name, column_names(table)))


def _by_skill(channel: Any, *columns: str) -> pl.DataFrame:
    table = to_polars(channel, ("skill", *columns))
    return table.with_columns(tidy(as_text(table["skill"]))).drop_nulls("skill")


def _declared(channel: Any) -> pl.DataFrame:
    """Each skill's guess, slip and source, from a table of the first two."""
    table = _by_skill(channel, "guess", "slip").unique(maintain_order=True)
    for skill in table.filter(pl.col("skill").is_duplicated())["skill"].head(1):
        raise DriftbandError(f"The channel table lists the skill {skill!r} twice. Keep one row.")
    try:
        found = channels_in(table, ["skill"])
    except RowError as error:
        raise error.at(f"The channel for the skill {table['skill'][error.row]!r}") from None
    rates = [(one.matrix[1, 0], one.matrix[0, 1]) for one in found.channels]
    for skill, (guess, slip) in zip(found.keys["skill"], rates, strict=True):
        _require_information(guess, slip, f" for the skill {skill!r}")
    table = found.keys.hstack(pl.DataFrame(rates, ["guess", "slip"], orient="row"))
    return table.with_columns(source=pl.lit("declared"))


def _estimated(params: Any) -> pl.DataFrame:
    """The same from pyBKT's table. Its guess and slip can add up to 1, as no `Channel`'s can."""
    table = _by_skill(params, "param", "value")
    # A model with a guess and slip for each template gets their means.
    skills = table.with_columns(to_numbers(table["value"])).group_by("skill", maintain_order=True)
    means = skills.agg(
        pl.col("value").filter(param=param).mean().alias(name)
        for name, param in (("guess", "guesses"), ("slip", "slips"))
    ).drop_nulls()
    for skill, guess, slip in means.iter_rows():
        where = f" for the skill {skill!r}"
        probability(f"guess{where}", guess), probability(f"slip{where}", slip)
    return means.with_columns(source=pl.lit("estimated"))
