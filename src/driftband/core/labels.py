"""When two spellings are one label or one key. Tables and single events share these rules."""

import math
import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from driftband.core.channel import Channel, is_null
from driftband.errors import DriftbandError, listing

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
NULL_SPELLINGS = ("", ".", "na", "n/a", "<na>", "nan", "null", "\\n", *_SPREADSHEET_ERRORS)
# These stand for a missing number or date, but may be real labels.
NO_VALUE = (*NULL_SPELLINGS, "-", "--", "–", "—", "?", "none", "nat", "missing")
# `NA` may be a name, so only these are missing keys.
BLANK_KEYS = ("", ".")
NO_BREAK_SPACE = "\xa0"
TRUTH_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "correct"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "incorrect", "wrong"), 0.0),
}
# With a 0/1 channel, the first of each pair is 1. Without one, they are labels like any other.
OUTCOMES = (
    ("pass", "fail"), ("passed", "failed"), ("success", "failure"),
    ("positive", "negative"), ("pos", "neg"), ("detected", "not detected"),
)  # fmt: skip
_OUTCOME_VALUES = {word: 1 - place for pair in OUTCOMES for place, word in enumerate(pair)}
#: How pandas writes a whole number once its column has a gap.
WHOLE_AS_FLOAT = r"^(-?[0-9]+)\.0$"


def key_text(value: Any) -> str | None:
    """What tells one key from another, or None if it is missing.

    >>> [key_text(value) for value in (7, 7.0, "7.0", "007", " ann ", ".")]
    ['7', '7', '7', '007', 'ann', None]
    """
    if isinstance(value, str):
        text = value.strip().replace(NO_BREAK_SPACE, " ")
        if text in BLANK_KEYS:
            return None
        return re.sub(WHOLE_AS_FLOAT, r"\1", text) if "." in text else text
    if is_null(value):
        return None
    return str(int(value) if isinstance(value, float | np.floating) and value % 1 == 0 else value)


def loose_name(name: object) -> str:
    """A name without its letter case and stray spaces.

    >>> loose_name(" Anon  Student Id ")
    'anon student id'
    """
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def canonical_label(value: object) -> str | int | float | None:
    """A key that is equal for all spellings of one signal or action, and None for a null.

    It is for labels that have no exact match, and never for ids: it merges ``007`` and ``7``.

    >>> [canonical_label(value) for value in ("1.0", 1, True, " YES ", " Rock", "n/a")]
    [1, 1, 1, 1, 'rock', None]
    """
    text = loose_name(value).replace("−", "-")
    if value is None or text in NULL_SPELLINGS:
        return None
    if text in TRUTH_WORDS:
        return int(TRUTH_WORDS[text])
    if re.fullmatch(r"[+-]?[0-9]{1,40}", text):
        return int(text)
    if not re.fullmatch(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[+-]?[0-9]+)?( ?%)?", text):
        return text
    number = float(text.rstrip("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    return int(number) if number.is_integer() else number


class LabelCodes(dict[Any, float]):
    """The kernels' code for a value: its label's position, or NaN for a null.

    A value is found exactly, or else as another spelling of just one label. A 0/1 channel also
    takes scores, whose codes lie between its two labels'.
    """

    def __init__(self, labels: tuple[Any, ...], *, takes_scores: bool = False) -> None:
        super().__init__({None: math.nan} | {label: float(i) for i, label in enumerate(labels)})
        self._takes_scores = takes_scores
        spellings = [canonical_label(label) for label in labels]
        times = Counter(spellings)
        self._loose = dict.fromkeys((None, *NO_VALUE), math.nan) | {
            spelling: float(i) for i, spelling in enumerate(spellings) if times[spelling] == 1
        }

    def find(self, value: Any) -> float | None:
        """The code of any value, or None if it has none."""
        if self._takes_scores and isinstance(value, float) and 0 <= value <= 1:
            return abs(self[0] - value)
        if np.ndim(value):
            return None
        for exact in (value, str(value).strip()):
            if exact in self:
                return self[exact]
        label = None if is_null(value) else canonical_label(value)
        if self._takes_scores and isinstance(label, str):
            label = _OUTCOME_VALUES.get(label, label)
        if self._takes_scores and isinstance(label, float):
            return abs(self[0] - label) if 0 <= label <= 1 else None
        return self._loose.get(label)


class SignalCodes(LabelCodes):
    """The codes of a channel's signals. For a 0/1 channel, `one` may be a label that counts as 1.

    Every other label then counts as 0.
    """

    def __init__(self, channel: Channel, one: Any = None) -> None:
        super().__init__(channel.signals, takes_scores=channel.takes_scores)
        self._one = None if one is None else LabelCodes((one,))
        self._are_scores_plain = (
            channel.takes_scores and one is None and channel.pair_counts is None
        )
        self._ends = [self[0], self[1]] if self._one else []
        if self._one:
            self.clear()
        known = listing(channel.signals)
        if channel.takes_scores:
            known = "0, 1, and scores between them"
        remedy = "add it to the channel"
        if channel.is_direct:
            remedy = "list every action at the start, with actions= or --action"
        if channel.takes_scores:
            remedy += ". For counts, percentages or labels, see --positives, --out-of and --rate-of"
        #: The rest of a sentence about a signal that has no code.
        self.problem = f"is not one of the known signals: {known}. Correct it, or {remedy}."

    def __missing__(self, value: Any) -> float:
        if self._are_scores_plain and type(value) is float and 0 <= value <= 1:
            return abs(self[0] - value)
        raise KeyError(value)

    def find(self, value: Any) -> float | None:
        """The code of any value, or None if it has none."""
        if self._one is None:
            return super().find(value)
        if (code := self._one.find(value)) is not None:
            return code + self._ends[1]
        label, of_zero, of_one = canonical_label(value), self._one.find(0), self._one.find(1)
        if isinstance(label, float) and 0 < label < 1 and (of_zero == 0 or of_one == 0):
            return abs(self._ends[0] - (label if of_one == 0 else 1 - label))
        return None if np.ndim(value) else self._ends[0]

    def of(self, signal: Any) -> float:
        """The code of a signal that must have one."""
        if (code := self.find(signal)) is None:
            raise DriftbandError(f"The signal {signal!r} {self.problem}")
        return code
