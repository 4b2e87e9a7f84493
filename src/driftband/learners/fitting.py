"""Fit the learner model's weights: first the lasting ones, and from there the forecast's."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftband.kernels.learner.arrays import Codes, Floats, Integers, Singles
from driftband.kernels.learner.layout import COMMON, CONTEXTS, EVENT, FEATURE, SHIFT, SIZE, SKILL
from driftband.kernels.learner.walk import describe
from driftband.learners.answers import Answers
from driftband.learners.events import Piece, pieces
from driftband.learners.parameters import Parameters, typical_dynamics
from driftband.learners.regression import Context, Regression, Shared
from driftband.tables.keys import as_text, number_rows

# A mean's parent (the log's for a skill, the skill's for an item) counts as this many answers.
_SMOOTHING = 7.0
_GAP_QUANTILES = (0.5, 0.9, 0.99)
_LASTING_SWEEPS, _FORECAST_SWEEPS = 3, 3

# What a small log starts from: the lasting weights on typical tutoring data, and their precision.
_PAIR_PRIOR, _STUDENT_PRIOR = (0.25, 0.2, 0.15, 0.15), (0.2, 0.2)
_PRIOR = np.array([0.5, *_PAIR_PRIOR * 2, *_STUDENT_PRIOR * 2, 0.5, 0.2, 0.1, 0.05, 0.1, 0.1])
_PRIOR_PRECISION = np.array([0.5, *[40.0] * 12, 20, 5, 5, 10, 10, 10])
_FORECAST_PRECISION = 50.0
# Whatever the log, each answer counts for something.
_LEAST_WEIGHT = 0.002

# Starting precisions, on the local features: 1, the last surprise, the same skill as last time,
# ability, novelty, form, an item seen before, and the surprise before last.
_PRECISIONS = {
    "skill": (2, 40, 20, 50, 6, 30, 20, 60),
    "item": (2, 20, 15, 25, 6, 25, 8, 30),
    "route": (20, 40, 15),
    "cohort": (25, 60, 25),
    "pattern": (25,),
    "previous_item": (30, 25, 50),
}
_LASTING_PRECISIONS = {"skill": (2, 6, 3), "item": (2,)}


@dataclass(frozen=True)
class _Features:
    """What the kernel saw before each answer of a piece.

    A context that is a skill or an item is `numbered` already. Any other is `keyed`: it has each
    answer's place among its distinct keys, and those keys.
    """

    scores: Floats
    shared: Singles
    local: Singles
    practice: Singles
    numbered: dict[str, Codes]
    keyed: dict[str, tuple[Codes, Integers]]


def fit_parameters(answers: Answers) -> Parameters:
    """Fit graded answers.

    The first piece of students sets all weights. Each further piece refines those of skills,
    items and contexts by one Bayesian update, so memory does not grow with the log.
    """
    means = _Means(answers)
    common = np.zeros((len(COMMON), SIZE.shared))
    remaining = pieces(answers, "shuffled")
    first = next(remaining)
    common[COMMON.gap_scales, :3], common[COMMON.gap_means, :3], longest_gap = _gap_scales(first)
    features = _describe(first, means, common)
    local_means = common[COMMON.local_means, : SIZE.local]
    local_means[1:] = features.local[::7, 1:].mean(axis=0, dtype=float)
    features.local[:] -= local_means.astype(np.float32)

    weights = _Weights(features, means)
    del first, features
    for piece in remaining:
        weights.refine(_describe(piece, means, common))

    common[COMMON.lasting_weights, : SIZE.lasting] = weights.lasting.weights
    common[COMMON.forecast_weights] = weights.forecast.weights
    skills, difficulty = weights.skills(means)
    keys, context_weights = weights.by_key()
    seen = np.bincount(answers.student, minlength=len(answers.students)) > 0
    return Parameters(
        students=pl.DataFrame({"student": as_text(answers.students.filter(seen))}),
        skill_table=pl.DataFrame(
            {"skill": as_text(answers.skills), "answers": means.skill_counts[1:]}
        ),
        item_table=pl.DataFrame(
            {
                "skill": means.owner[1:],
                "item": as_text(answers.items["item"]),
                "answers": means.item_counts[1:],
                "ease": means.item_ease[1:],
                "difficulty": difficulty[1:],
                "doubt": _variances(weights.lasting_contexts["item"])[1:] ** 0.5,
            }
        ),
        common=common,
        skills=skills,
        dynamics=typical_dynamics(longest_gap, has_retries=answers.columns.has_retries),
        keys=keys,
        weights=context_weights,
    )


def typical_parameters() -> Parameters:
    """What a model has before any answer: typical weights, and no skill or item."""
    common, skills = np.zeros((len(COMMON), SIZE.shared)), np.zeros((1, len(SKILL)))
    common[[COMMON.lasting_weights, COMMON.forecast_weights], : SIZE.lasting] = _PRIOR
    skills[0, SKILL.level], skills[0, SKILL.ease] = _PRIOR[0], 1 / (1 + np.exp(-_PRIOR[0]))
    skills[0, [SKILL.early_gain, SKILL.late_gain]] = _PRIOR[FEATURE.practice : FEATURE.gaps]
    skills[0, SKILL.doubt] = 1 / _LASTING_PRECISIONS["skill"][0]
    counted = {"answers": pl.Int64}
    measures = dict.fromkeys(("ease", "difficulty", "doubt"), pl.Float64)
    return Parameters(
        students=pl.DataFrame(schema={"student": pl.String}),
        skill_table=pl.DataFrame(schema={"skill": pl.String, **counted}),
        item_table=pl.DataFrame(
            schema={"skill": pl.Int64, "item": pl.String, **counted, **measures}
        ),
        common=common,
        skills=skills,
        dynamics=typical_dynamics(0.0),
        keys=np.array([-1]),
        weights=np.zeros((1, SIZE.local), np.float32),
    )


class _Means:
    """Smoothed shares of right answers for skills and items, each numbered from 1."""

    def __init__(self, answers: Answers) -> None:
        self.owner = np.append(0, answers.items["skill"].to_numpy() + 1)
        self.overall = (answers.score.sum() + 1) / (len(answers) + 2)
        self.skill_counts, sums = _totals(answers.skill, answers.score, len(answers.skills))
        self.skill_ease = (sums + _SMOOTHING * self.overall) / (self.skill_counts + _SMOOTHING)
        self.item_counts, self.item_sums = _totals(answers.item, answers.score, len(answers.items))
        self.item_counts[0] = self.item_sums[0] = 0
        self.item_ease = (self.item_sums + _SMOOTHING * self.skill_ease[self.owner]) / (
            self.item_counts + _SMOOTHING
        )
        items = len(self.item_ease)
        self.sizes = {"skill": len(self.skill_ease), "item": items, "previous_item": items}

    def ease_for_others(self, piece: Piece) -> Floats:
        """Each item's ease without this student's answers, as it will be for a new student."""
        answers, repeat = piece.answers, piece.offsets(EVENT.repeat) // 2
        item, known = answers.item + 1, answers.item >= 0
        sums = self.item_sums[item] - np.bincount(repeat, answers.score)[repeat] * known
        counts = self.item_counts[item] - np.bincount(repeat)[repeat] * known
        return (sums + _SMOOTHING * self.skill_ease[answers.skill + 1]) / (counts + _SMOOTHING)


def _totals(codes: Codes, scores: Floats, size: int) -> tuple[Integers, Floats]:
    """The count and the sum of scores for each code, with -1 first."""
    counts, sums = np.zeros(size + 1, np.int64), np.zeros(size + 1)
    np.add.at(counts, codes, 1)
    np.add.at(sums, codes, scores)
    return np.roll(counts, 1), np.roll(sums, 1)


def _gap_scales(piece: Piece) -> tuple[Floats, Floats, float]:
    """Three lengths of gap between a pair's answers, the usual fade, and the longest usual gap."""
    if piece.answers.ticks is not None:
        timed = piece.events[:100_000][np.isfinite(piece.answers.ticks[:100_000])]
        pair, time = timed[:, EVENT.pair], timed[:, EVENT.time]
        by_pair = np.argsort(pair, kind="stable")
        gaps = np.diff(time[by_pair])[np.diff(pair[by_pair]) == 0]
        if gaps.any():
            scales = np.quantile(gaps[gaps > 0], _GAP_QUANTILES)
            fades = (gaps / (gaps + scales[:, None])).mean(axis=1)
            return scales, fades, float(np.quantile(gaps[gaps > 0], 0.999))
    return np.zeros(3), np.zeros(3), 0.0


def _describe(piece: Piece, means: _Means, common: Floats) -> _Features:
    events, size = piece.events, len(piece.events)
    events[:, EVENT.skill], events[:, EVENT.item] = piece.answers.skill + 1, piece.answers.item + 1
    events[:, EVENT.ease] = means.ease_for_others(piece)
    shared = np.empty((size, SIZE.shared), np.float32)
    local = np.empty((size, SIZE.local), np.float32)
    contexts = np.empty((SIZE.contexts, size), np.int64)
    describe(events, piece.states, common, shared, local, contexts)
    practice = np.take(shared, [0, FEATURE.practice, FEATURE.practice + 1], axis=1)
    numbered, keyed = {}, {}
    for name, keys in zip(CONTEXTS, contexts, strict=True):
        if name in means.sizes:
            numbered[name] = keys.astype(np.int32)  # drops the kind's bits
        else:
            places, distinct = number_rows(pl.DataFrame({"key": keys}))
            keyed[name] = places, distinct["key"].to_numpy()
    return _Features(piece.answers.score, shared, local, practice, numbered, keyed)


class _Weights:
    """Both regressions' weights, fitted to one piece and refined by others.

    `lasting` and `forecast` hold those that all answers share, and each has its contexts' own.
    """

    def __init__(self, features: _Features, means: _Means) -> None:
        self.keys = {
            name: (kind << SHIFT.kind) + np.arange(1, means.sizes[name])
            if name in means.sizes
            else np.sort(features.keyed[name][1])
            for kind, name in enumerate(CONTEXTS)
        }
        levels = self._levels(features)
        regression = self._fit_lasting(features, levels, means)
        self._fit_forecast(features, levels, regression)

    def _fit_lasting(
        self, features: _Features, levels: dict[str, Codes], means: _Means
    ) -> Regression:
        skill, item = (self._context(name, _LASTING_PRECISIONS) for name in ("skill", "item"))
        self.lasting_contexts = {"skill": skill, "item": item}
        floors = np.array([-np.inf, *[_LEAST_WEIGHT] * 12, 0, 0, 0, 0, 0, 0])
        self.lasting = Shared(np.maximum(floors, 0), _PRIOR, _PRIOR_PRECISION, floors)
        self.lasting.weights[0] = _logit(means.overall)
        skill.weights[1:, 0] = _logit(means.skill_ease[1:]) - _logit(means.overall)
        item.weights[1:, 0] = (_logit(means.item_ease) - _logit(means.skill_ease)[means.owner])[1:]

        start = skill.weights[:, 0][levels["skill"]] + item.weights[:, 0][levels["item"]]
        regression = Regression(features.shared, features.scores, start)
        regression.add(self.lasting.weights)
        for sweep in range(_LASTING_SWEEPS):
            regression.step_shared(self.lasting)
            # No skill's own learning curve may slope down.
            skill.floors[1:] = -self.lasting.weights[FEATURE.practice : FEATURE.gaps]
            for name, context in self.lasting_contexts.items():
                regression.step_context(context, levels[name], features.practice)
                if 0 < sweep < _LASTING_SWEEPS - 1:
                    context.learn_precisions()
        return regression

    def _fit_forecast(
        self, features: _Features, levels: dict[str, Codes], regression: Regression
    ) -> None:
        """Go on from the lasting fit, with every feature and context, and no floors."""
        start = np.pad(self.lasting.weights, (0, SIZE.shared - SIZE.lasting))
        precisions = np.array([0.5, *[_FORECAST_PRECISION] * (SIZE.shared - 1)])
        self.forecast = Shared(start, start, precisions, np.full(SIZE.shared, -np.inf))
        self.forecast_contexts = {name: self._context(name, _PRECISIONS) for name in CONTEXTS}
        for name, context in self.lasting_contexts.items():
            self.forecast_contexts[name].precisions[0] = context.precisions[0]
        # The forecast has no late learning curve for each skill, so take its mean instead.
        skill, level = self.lasting_contexts["skill"], levels["skill"]
        counts = np.maximum(np.bincount(level, minlength=len(skill.weights)), 1)
        own = skill.effect(level, features.practice)
        mean = (np.bincount(level, own, len(counts)) / counts).astype(np.float32)
        regression.logits += mean[level] - own
        self.forecast_contexts["skill"].weights[:, 0] = mean
        self.forecast_contexts["item"].weights[:, 0] = self.lasting_contexts["item"].weights[:, 0]

        for sweep in range(_FORECAST_SWEEPS):
            regression.step_shared(self.forecast)
            for name, context in self.forecast_contexts.items():
                if len(context.weights) > 1:
                    regression.step_context(
                        context, levels[name], features.local, measure=sweep < 2
                    )
                    if sweep < _FORECAST_SWEEPS - 1:
                        context.learn_precisions()

    def refine(self, features: _Features) -> None:
        """Update the contexts' weights with further students' answers."""
        levels = self._levels(features)
        for shared, contexts, x in (
            (self.lasting, self.lasting_contexts, features.practice),
            (self.forecast, self.forecast_contexts, features.local),
        ):
            regression = Regression(features.shared, features.scores, np.zeros(len(x)))
            regression.add(shared.weights)
            for name, context in contexts.items():
                regression.logits += context.effect(levels[name], x)
            for name, context in contexts.items():
                regression.step_context(context, levels[name], x, further=True)

    def skills(self, means: _Means) -> tuple[Floats, Floats]:
        """The kernels' `skills`, and each item's difficulty relative to its skill's average."""
        skill, effects = (
            self.lasting_contexts["skill"],
            self.lasting_contexts["item"].weights[:, 0].astype(float),
        )
        size, weights = len(skill.weights), self.lasting.weights
        totals = np.bincount(means.owner, effects * means.item_counts, size)
        average = totals / np.maximum(means.skill_counts, 1)
        skills = np.zeros((size, len(SKILL)))
        skills[:, SKILL.level] = weights[0] + skill.weights[:, 0] + average
        gains = weights[FEATURE.practice : FEATURE.gaps] + skill.weights[:, 1:]
        skills[:, [SKILL.early_gain, SKILL.late_gain]] = np.maximum(gains, 0)
        skills[:, SKILL.doubt] = _variances(skill)
        skills[0, SKILL.doubt] = 1 / skill.precisions[0]
        skills[:, SKILL.ease] = means.skill_ease
        return skills, average[means.owner] - effects

    def by_key(self) -> tuple[Integers, Singles]:
        """The forecast's context weights in one table, under sorted keys, after a row of zeros."""
        keys = np.concatenate([[-1], *self.keys.values()])
        weights, row = np.zeros((len(keys), SIZE.local), np.float32), 1
        for context in self.forecast_contexts.values():
            own = context.weights[1:]
            weights[row : row + len(own), : own.shape[1]] = own
            row += len(own)
        return keys, weights

    def _context(self, name: str, precisions: dict[str, tuple[int, ...]]) -> Context:
        return Context(len(self.keys[name]) + 1, precisions[name])

    def _levels(self, features: _Features) -> dict[str, Codes]:
        """Each answer's level of each context: its key's place from 1, or 0 for an unknown key."""
        levels = dict(features.numbered)
        for name, (numbers, found) in features.keyed.items():
            keys = self.keys[name]
            place = np.minimum(np.searchsorted(keys, found), len(keys) - 1)
            levels[name] = ((place + 1) * (keys[place] == found)).astype(np.int32)[numbers]
        return levels


def _variances(context: Context) -> Floats:
    return 1 / (context.information[:, 0] + context.precisions[0]).astype(float)


def _logit(chance: Floats) -> Floats:
    return np.log(chance / (1 - chance))
