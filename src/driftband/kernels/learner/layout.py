"""Where the learner kernels keep each number.

An *event* is one answer on one skill. Its student, its (student, skill) pair and its (student,
item) pair each own a stretch of `states`. A saved model's weights mean what these constants and
the features say, so a change to either needs a new version of its file.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]

# Columns of `events`. The first three are offsets into `states`; skill and item 0 are unknown.
# A NaN score only asks. MORE is 1 where the next event is another skill of the same answer.
STUDENT, PAIR, REPEAT, SKILL, ITEM, EASE, SCORE, TIME, MORE, BAR = range(10)
EVENT_SIZE = 10

# The share of a trace that one unit of evidence replaces.
PAIR_RATES = (1.0, 0.4, 0.12, 0.02)
STUDENT_RATES = (1.0, 0.25, 0.05, 0.01)
REPEAT_RATES = (1.0, 0.1)
# Fields after the traces: of both a student and a pair, of a student, and of a pair.
COUNT, RIGHT_RUN, WRONG_RUN, LAST_TIME = range(8, 12)
SURPRISE, SURPRISE_BEFORE, LAST_SKILL, OTHER_SKILL, FIRST_SKILL, LAST_ITEM = range(12, 18)
TURN, PATTERN, PEAK, PAST_GAPS = range(12, 16)
STUDENT_SIZE, PAIR_SIZE, REPEAT_SIZE = 18, 16, 4

# Features: a constant, pair traces, slow student traces, a long run, practice and gaps, which
# last; then the passing ones.
STUDENT_TRACES, LONG_RUN, PRACTICE, GAPS, LASTING, FEATURES = 9, 13, 14, 16, 19, 48
SCRATCH_END = STUDENT_SIZE + LASTING
# Each of an event's contexts has weights of its own on a few local features.
CONTEXTS = ("skill", "item", "route", "cohort", "pattern", "previous_item")
N_CONTEXTS, LOCAL = len(CONTEXTS), 8
CONTEXT_SHIFT, SKILL_SHIFT = 58, 29

# Rows of `common`, columns of `skills`, and entries of `rule`.
MASTERY_WEIGHTS, FORECAST_WEIGHTS, LOCAL_MEANS, GAP_SCALES, GAP_MEANS = range(5)
LEVEL, EARLY_GAIN, LATE_GAIN, DOUBT, SKILL_EASE = range(5)
INTERVAL_SCORE, MASTERED_SCORE, NOT_YET_SCORE, LEAST_ANSWERS = range(4)

# What `walk` writes for each event: one number, or the columns below.
NOTHING, FORECAST, JUDGE, PLAN = range(4)
CHANCE, LOW, HIGH, ABOVE_BAR, VERDICT, TO_SETTLE, TO_MASTER = range(7)
MASTERED, NOT_YET, DECLINING, UNSURE = range(4)
