"""Find the rows under a header that give its columns' units, types or descriptions."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from driftband.core.labels import NO_VALUE, TRUTH_WORDS, loose_name

_MOST_ROWS = 3
_UNIT = re.compile(
    r"[(\[{].*([^\W\d]|[%#$€£]).*[)\]}]|<\D.*>|[%#]|\d ?= ?\w.*"
    r"|[(\[]?(0 ?(/|or|-|, ) ?1|1 ?/ ?0)[)\]]?"
    r"|y(es)?/no?|true/false|pass/fail|[ymd]{2,4}[-/.][ymd]{2}\b.*|hh:mm.*|units?|percent"
    r"|string|text|int(eger)?\d*|float\d*|double|numeric|number|bool(ean)?|date(time)?|timestamp"
)
# A number, a date, or what stands in for one: a suppressed count or a spreadsheet's error.
_VALUE = re.compile(r"[<>≤≥~(+\-−$€£ ]*[.,]?\d.*|#\w.*|[?*x–—.]+")


def units_rows(below: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """Those of the first rows `below` a header that describe the columns. Cells are trimmed."""
    rows = [row for row in below if any(row)]
    for count in range(1, _MOST_ROWS + 2):
        data = rows[_MOST_ROWS:] if len(rows) > 2 * _MOST_ROWS else rows[count:]
        if count > _MOST_ROWS or not data or not _describes(rows[count - 1], data, rows[count:]):
            break
    return rows[: count - 1]


def _describes(
    row: Sequence[str], data: Sequence[Sequence[str]], later: Sequence[Sequence[str]]
) -> bool:
    """Whether no cell could be a value of its column, and enough are clearly something else."""
    words = {at: loose_name(cell) for at, cell in enumerate(row) if cell.strip("-:–—")}
    if not words:  # a rule, or a dash for each column that has no unit
        return len(row) > 1 and row not in later
    words = {at: word for at, word in words.items() if word not in NO_VALUE}
    units = {at for at, word in words.items() if _UNIT.fullmatch(word)}
    if not words or any(_is_value(w) for at, w in words.items() if at not in units and w != "n"):
        return False
    if any(row[at] in other[at : at + 1] for other in later for at in words):
        return False
    misfits, rare = set(), set()  # among numbers or dates; and among a few labels, or blank
    for at, column in enumerate(zip_longest(*data, fillvalue="")):
        values = [loose_name(cell) for cell in column if cell]
        if at not in words:
            rare |= {""} if len(values) == len(column) else set()
        elif any(map(_UNIT.fullmatch, values)):
            units.discard(at)
        elif len(values) > 1 and all(map(_is_value, values)):
            misfits.add(words[at])
        elif 0 < 10 * len(set(values)) <= len(values):
            rare.add(words[at])
    odd = misfits | rare
    is_known = len(units) == len(words) or any(words[at] in odd for at in units)
    return is_known or (bool(misfits) and len(odd) > 1)


def _is_value(word: str) -> bool:
    return word in TRUTH_WORDS or word in NO_VALUE or _VALUE.fullmatch(word) is not None
