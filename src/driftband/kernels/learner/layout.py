"""Where the learner kernels keep each number.

An *event* is one answer on one skill. Its student, its (student, skill) pair and its (student,
item) *repeat* each own a record in `states`. A saved model's weights mean what these places and
the features say, so a change to either needs a new version of its file.
"""

from collections import namedtuple
from typing import Any


def _named(**constants: Any) -> Any:
    """A group of constants, which Numba folds into the code that uses them."""
    return namedtuple("Constants", constants)(**constants)


def _numbered(names: str, start: int = 0) -> Any:
    return _named(**{name: place for place, name in enumerate(names.split(), start)})


# Columns of `events`. The first three are offsets into `states`; skill and item 0 are unknown.
# A NaN score only asks. `continues` is 1 where the next event is another skill of the same answer.
EVENT = _numbered("student pair repeat skill item ease score time continues bar")

# A record begins with right and then wrong traces. A unit of evidence replaces this share of each.
RATES = _named(pair=(1.0, 0.4, 0.12, 0.02), student=(1.0, 0.25, 0.05, 0.01), repeat=(1.0, 0.1))
# A student's and a pair's records go on with a tally, and end with fields of their own.
TALLY = _numbered("answers right_run wrong_run last_time", 8)
STUDENT = _numbered("surprise surprise_before last_skill other_skill first_skill last_item", 12)
PAIR = _numbered("turn pattern peak past_gaps", 12)

# Where each kind of feature begins, after a constant. Mastery uses those before the passing ones.
# All answers share the weights of those before the local ones; each context has its own for these.
FEATURE = _named(
    pair_traces=1, student_traces=9, long_run=13, practice=14, gaps=16, passing=19, local=48
)
CONTEXTS = ("skill", "item", "route", "cohort", "pattern", "previous_item")
# The bits at which a context's key holds its kind, and what it joins to the skill.
SHIFT = _named(kind=58, joined=29)

# The lengths of the records, and the numbers of features and contexts.
SIZE = _named(
    student=18,
    pair=16,
    repeat=4,
    lasting=FEATURE.passing,
    shared=FEATURE.local,
    local=8,
    contexts=len(CONTEXTS),
)

# Rows of `common`, columns of `skills`, and entries of `rule`.
COMMON = _numbered("mastery_weights forecast_weights local_means gap_scales gap_means")
SKILL = _numbered("level early_gain late_gain doubt ease")
RULE = _numbered("interval_score mastered_score not_yet_score least_answers")

# What `walk` does beyond taking answers in, and the columns that it writes for each event.
JOB = _numbered("nothing forecast judge plan")
OUT = _numbered("chance low high above_bar verdict to_settle to_master")
VERDICT = _numbered("mastered not_yet declining unsure")
