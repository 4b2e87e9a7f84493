"""Where the learner kernels keep each number.

An *event* is one answer on one skill. Its student, its (student, skill) pair, that pair's *belief*
and its (student, item) *repeat* each own a record in `states`. A saved model's weights mean what
these places and the features say, so a change to either needs a new version of its file.
"""

from collections import namedtuple
from typing import Any

from driftband.kernels.runtime.lanes import SLOTS, WIDTH


def _named(**constants: Any) -> Any:
    """A group of constants, which Numba folds into the code that uses them."""
    return namedtuple("Constants", constants)(**constants)


def _numbered(names: str, start: int = 0) -> Any:
    return _named(**{name: place for place, name in enumerate(names.split(), start)})


# Columns of `events`. The first four are offsets into `states`; skill and item 0 are unknown.
# A NaN score only asks. `continues` is 1 where the next event is another skill of the same answer,
# and `same_sitting` where the answer has no order against the student's one before.
EVENT = _numbered(
    "student pair belief repeat skill item ease difficulty score time continues same_sitting bar"
)

# A record begins with right and then wrong traces. A unit of evidence replaces this share of each.
RATES = _named(pair=(1.0, 0.4, 0.12, 0.02), student=(1.0, 0.25, 0.05, 0.01), repeat=(1.0, 0.1))
# A student's and a pair's records go on with a tally, and end with fields of their own.
TALLY = _numbered("answers right_run wrong_run last_time", 8)
STUDENT = _numbered(
    "surprise surprise_before last_skill other_skill first_skill last_item "
    "sittings level_before answers_before",
    12,
)
PAIR = _numbered("turn pattern past_gaps", 12)
REPEAT = _numbered("attempts last_turn last_time", 4)

# A belief has a weight for each regime and each point of a grid of log odds, in single precision.
# `margin` empty slots surround each regime's, so that moved weights can be read as whole vectors.
GRID = _named(lowest=-4.5, step=0.22, points=3 * WIDTH, slots=3 * SLOTS, margin=2)
REGIME = _numbered("still slow fast sudden")
_WEIGHTS_END = GRID.margin + len(REGIME) * (GRID.slots + GRID.margin)
# After the weights come these fields, and the latest scores, newest first.
BELIEF = _numbered(
    "chance usual_chance answers right evidence right_run wrong_run merit "
    "sitting sittings sitting_answers sitting_right verdict mastered_at latest",
    _WEIGHTS_END,
)
LATEST_SCORES = 10

# Where each kind of feature begins, after a constant. The lasting ones come before the passing.
# All answers share the weights of those before the local ones; each context has its own for these.
FEATURE = _named(
    pair_traces=1, student_traces=9, long_run=13, practice=14, gaps=16, passing=19, local=48
)
CONTEXTS = ("skill", "item", "route", "cohort", "pattern", "previous_item")
# The bits at which a context's key holds its kind, and what it joins to the skill.
SHIFT = _named(kind=58, joined=29)

# The lengths of the records, and the numbers of features and contexts.
SIZE = _named(
    student=21,
    pair=15,
    repeat=7,
    weights=_WEIGHTS_END,
    belief=BELIEF.latest + LATEST_SCORES,
    lasting=FEATURE.passing,
    shared=FEATURE.local,
    local=8,
    contexts=len(CONTEXTS),
)
# `states` begins with a blank record, which stands for anything without answers, and then with
# working space: for a curve over the grid, for weights in the making, for an imagined belief, and
# for the belief on a skill without answers.
_SPARE = SIZE.student + GRID.slots
WORK = _named(
    curve=SIZE.student,
    spare=_SPARE,
    trial=_SPARE + SIZE.weights,
    unpractised=_SPARE + SIZE.weights + SIZE.belief,
    end=_SPARE + SIZE.weights + 2 * SIZE.belief,
)

# Rows of `common`, columns of `skills`, and entries of `dynamics` and of `rule`.
COMMON = _numbered("lasting_weights forecast_weights local_means gap_scales gap_means")
SKILL = _numbered("level early_gain late_gain doubt ease start_shift gain_shift")
DYNAMICS = _numbered(
    "spread transfer novices early_gain late_gain slow fast sudden settling leap "
    "longest_gap has_retries"
)
# `day` is the length of a day on the log's clock, or 0 if that is unknown.
RULE = _numbered("tail certainty least_answers day at")

# What `walk` writes for each event. Before its answer: the `forecast`, the chance by the `lasting`
# features alone, or the chance that the belief `expects`. After it: a judgement at the rule's
# time, if it has one, or a `plan`, which adds the questions still needed.
JOB = _numbered("forecast lasting expects judge plan")
OUT = _numbered(
    "chance low high low_alone high_alone above_bar verdict reason right out_of to_settle to_master"
)
VERDICT = _numbered("mastered not_yet stuck declining unsure")
REASON = _numbered("record no_progress slipped few retries misses unpractised unproven unclear")
