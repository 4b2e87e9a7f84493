"""The verdicts, and their reasons in a teacher's words."""

import numpy as np
import polars as pl

from driftband.errors import counted
from driftband.kernels.learner.arrays import Floats, Integers
from driftband.kernels.learner.layout import OUT, REASON
from driftband.tables.keys import number_rows

VERDICTS = ("mastered", "not yet", "stuck", "declining", "not enough evidence")
#: The verdicts that call for teaching, the most urgent first.
NEEDS_HELP = ("stuck", "declining", "not yet")
#: The columns that count each verdict.
VERDICT_COUNTS = [verdict.replace(" ", "_") for verdict in VERDICTS]
#: For a table that has those columns: how many of its verdicts call for teaching.
NEED = pl.sum_horizontal(verdict.replace(" ", "_") for verdict in NEEDS_HELP)

# Answers cannot tell this chance from a higher one, so an interval that passes it runs on to 1.
_AS_GOOD_AS_CERTAIN = 0.98
_FEW_ANSWERS = 10
_WORDING = {
    REASON.record: "{record}",
    REASON.no_progress: "much practice with no progress: {record}",
    REASON.slipped: "had mastered it, but now {record}",
    REASON.few: "only {answers} so far",
    REASON.retries: "{record}, but mostly retries of the same questions",
    REASON.misses: "was doing well, but only {record}",
    REASON.unpractised: "had mastered it, but has not practised it for a while",
    REASON.unproven: "{record}: promising, but it needs a longer run",
    REASON.unclear: "{record}: {doubt}",
}


def reason_text(reason: int, right: float, out_of: int, is_all: bool) -> str:
    """A kernel's reason, which cites a score out of the latest answers or out of all of them.

    >>> reason_text(REASON.record, 9, 10, False), reason_text(REASON.record, 2.5, 6, True)
    ('9 of the last 10 right', '2.5 of 6 right')
    """
    if not out_of:
        return "no answers yet"
    score = f"{right:,.1f}".removesuffix(".0")
    is_short = is_all and out_of < _FEW_ANSWERS
    return _WORDING[reason].format(
        record=f"{score} of {'' if is_all else 'the last '}{out_of:,} right",
        answers=counted(out_of, "answer"),
        doubt="too few to be sure" if is_short else "not clearly above or below the bar",
    )


def judgements(out: Floats, floor: Floats | float, span: Floats | float) -> dict[str, Floats]:
    """A kernel's judgements as numbers, where a right answer's chance is floor + span × mastery."""
    mastery, low, high, low_alone, high_alone = (
        np.clip((out[:, column] - floor) / span, 0, 1)
        for column in (OUT.chance, OUT.low, OUT.high, OUT.low_alone, OUT.high_alone)
    )
    is_top = (high == 1) | (out[:, OUT.high] > _AS_GOOD_AS_CERTAIN)
    low, high = np.where(is_top, low_alone, low), np.where(low == 0, high_alone, high)
    high[is_top] = 1
    return {
        "mastery": mastery,
        "mastery_low": np.minimum(low, mastery),
        "mastery_high": np.maximum(high, mastery),
        "p_mastered": out[:, OUT.above_bar],
        "p_correct": out[:, OUT.chance],
    }


def verdict_words(out: Floats, answers: int) -> tuple[str, str]:
    """The verdict and the reason in one judgement, which rests on this many answers."""
    reason, right, out_of = out[[OUT.reason, OUT.right, OUT.out_of]].tolist()
    text = reason_text(reason, right, int(out_of), out_of == answers)
    return VERDICTS[int(out[OUT.verdict])], text


def verdict_columns(out: Floats, answers: Integers) -> dict[str, pl.Series]:
    """`verdict_words` of many judgements."""
    cited = pl.DataFrame(
        {
            "reason": out[:, OUT.reason].astype(np.int8),
            "right": out[:, OUT.right],
            "out_of": out[:, OUT.out_of].astype(np.int64),
            "is_all": out[:, OUT.out_of] == answers,
        }
    )
    places, distinct = number_rows(cited)
    texts = [reason_text(*row) for row in distinct.iter_rows()]
    return {
        "verdict": pl.Series(VERDICTS).gather(out[:, OUT.verdict].astype(np.uint32)),
        "reason": pl.Series(texts, dtype=pl.String).gather(places),
    }
