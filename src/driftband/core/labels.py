"""When two spellings are one label or one key. Tables and single events share these rules."""

import math
import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from driftband.core.channel import Channel, is_null
from driftband.errors import DriftbandError, listing

NULL_SPELLINGS = ("", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")
# These stand for a missing number or date, but may be real labels.
NO_VALUE = (*NULL_SPELLINGS, "-", "none", "nat")
# `NA` may be a name, so only these are missing keys.
BLANK_KEYS = ("", ".")
NO_BREAK_SPACE = "\xa0"
TRUTH_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "correct"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "incorrect", "wrong"), 0.0),
}


def key_text(value: Any) -> str | None:
    """What tells one key from another, or None if it is missing.

    >>> [key_text(value) for value in (7, 7.0, "007", " ann ", ".")]
    ['7', '7', '007', 'ann', None]
    """
    if isinstance(value, str):
        text = value.strip().replace(NO_BREAK_SPACE, " ")
        return None if text in BLANK_KEYS else text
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
        self._loose = {None: math.nan} | {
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
        if self._takes_scores and label in NO_VALUE:
            return math.nan
        if self._takes_scores and isinstance(label, float):
            return abs(self[0] - label) if 0 <= label <= 1 else None
        return self._loose.get(label)


class SignalCodes(LabelCodes):
    """The codes of a channel's signals."""

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel.signals, takes_scores=channel.takes_scores)
        known = listing(channel.signals)
        if channel.takes_scores:
            known = "0, 1, and scores between them"
        remedy = "add it to the channel"
        if channel.is_direct:
            remedy = "list every action at the start, with actions= or --action"
        #: The rest of a sentence about a signal that has no code.
        self.problem = f"is not one of the known signals: {known}. Correct it, or {remedy}."

    def of(self, signal: Any) -> float:
        """The code of a signal that must have one."""
        if (code := self.find(signal)) is None:
            raise DriftbandError(f"The signal {signal!r} {self.problem}")
        return code
