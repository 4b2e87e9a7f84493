"""Read numbers, scores and labels as people spell them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from driftband.core.labels import NO_VALUE, TRUTH_WORDS
from driftband.errors import DriftbandError, RowError

_MARK_NAMES = {".": "point", ",": "comma"}
# One mark before three digits may be a decimal mark or a thousands separator.
_EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def is_text(series: pl.Series) -> bool:
    """Whether a column holds strings, plain or as categories."""
    return series.dtype in (pl.String, pl.Categorical, pl.Enum)


def plain_text(text: pl.Series) -> pl.Series:
    """Text in lower case, with ASCII digits and signs, no outer spaces, and null for `NA`."""
    plain = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    plain = plain.str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    return plain.set(plain.is_in(NO_VALUE), None)


def through_distinct(text: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply `read` once to each distinct value, and restate its errors at the value's first row."""
    text = text.cast(pl.String)
    distinct = text.drop_nulls().unique(maintain_order=True)
    try:
        values = read(distinct)
    except RowError as error:
        raise RowError((text == distinct[error.row]).arg_true()[0], error.problem) from None
    if distinct.is_empty():
        return values.clear(len(text)).alias(text.name)
    return text.replace_strict(distinct, values, return_dtype=values.dtype)


def refuse_first(series: pl.Series, faulty: pl.Series, problem: str) -> None:
    """Raise a `RowError` that quotes the first value of `series` at which `faulty` is true."""
    if faulty.any():
        row = faulty.arg_true()[0]
        value = series[row]
        quoted = "the cell" if value is None else repr(value[:80] if is_text(series) else value)
        column = f" in column {series.name!r}" if series.name else ""
        raise RowError(row, f"{quoted}{column} {problem}")


@dataclass
class NumberReader:
    """Reads one column as `Float64`, holding every piece of it to the same decimal mark.

    Attributes
    ----------
    whole
        The column holds counts, so ``1,234`` is 1234.
    decimal_mark
        ``"."`` or ``","``, once a value has shown which.
    """

    whole: bool = False
    decimal_mark: str | None = None

    def __call__(self, series: pl.Series) -> pl.Series:
        if is_text(series):
            numbers = self._cast(series.cast(pl.String))
            if numbers is None:
                numbers = through_distinct(series, self._read)
        elif series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
            numbers = series.cast(pl.Float64)
        else:
            raise DriftbandError(f"Column {series.name!r} holds {series.dtype}, not numbers.")
        if series.dtype.is_integer() or math.isfinite(numbers.sum()):
            return numbers
        refuse_first(series, numbers.is_infinite(), "is infinite. Correct it, or leave it blank.")
        return numbers.fill_nan(None)

    def _cast(self, text: pl.Series) -> pl.Series | None:
        """The numbers, if all are spelled as a program writes them and mean just that."""
        if self.decimal_mark == "," or text.head(100).str.contains(",", literal=True).any():
            return None
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count():
            return None
        if self.decimal_mark is None:
            pointed = text.filter(text.str.contains(".", literal=True))
            if len(pointed) and pointed.head(100).str.contains(_EITHER_WAY).all():
                return None
            self.decimal_mark = "." if len(pointed) else None
        return numbers

    def _read(self, text: pl.Series) -> pl.Series:
        body, scale = _split_scale(plain_text(text))
        readings = {mark: _with_decimal_mark(body, mark) for mark in ".,"}
        unread = {mark: body.is_not_null() & read.is_null() for mark, read in readings.items()}
        refuse_first(
            text, unread["."] & unread[","], "is not a number. Correct it, or leave it blank."
        )
        if self.decimal_mark is None:
            shown = {",": unread["."].arg_true(), ".": unread[","].arg_true()}
            firsts = [(rows[0], mark) for mark, rows in shown.items() if len(rows)]
            self.decimal_mark = min(firsts)[1] if firsts else self._likely_mark(text, body)
        mark = self.decimal_mark or "."
        refuse_first(
            text,
            unread[mark],
            f"does not fit the decimal {_MARK_NAMES[mark]} of the rows above. "
            "Write the whole column one way.",
        )
        return readings[mark] / scale

    def _likely_mark(self, text: pl.Series, body: pl.Series) -> str | None:
        """The decimal mark of a column in which every value can be read either way."""
        commas, points = (body.str.contains(mark, literal=True) for mark in ",.")
        if not (commas.any() or points.any()):
            return None
        if self.whole and commas.any() != points.any():
            # Counts written as 1.000 and 12.000 alone may be padded with zeros.
            if not body.str.contains(r"[.,]000$").all():
                return "." if commas.any() else ","
            if commas.any():
                return "."
        # A program that writes 12 without decimals would not pad 1.25 to 1.250.
        padded = points & body.str.ends_with("0") & (~points).any()
        refuse_first(
            text,
            commas | padded,
            "is ambiguous: its mark may be a decimal mark or a thousands separator. "
            "Save the column with a decimal point and no thousands separators.",
        )
        return "."


def _split_scale(plain: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Move signs to the front and take off percent signs. Gives the rest, and its divisor."""
    percent = plain.str.ends_with("%")
    body = plain.str.replace(r"\s*%$", "").str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    return body, percent.cast(pl.Float64) * 99 + 1


def _with_decimal_mark(body: pl.Series, mark: str) -> pl.Series:
    """Each value as a number, or null where it is not one with this decimal mark."""
    separator = "[, ']" if mark == "." else "[. ']"
    # Groups of two digits are the Indian lakh and crore.
    grouped = rf"[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{2,3}})*{separator}[0-9]{{3}}"
    fits = body.str.contains(rf"^[+-]?(?:{grouped}|[0-9]*)(?:[{mark}][0-9]*)?(?:e[+-]?[0-9]+)?$")
    digits = body.str.replace_all(separator, "").str.replace(",", ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~fits, None)


def to_numbers(series: pl.Series, *, whole: bool = False) -> pl.Series:
    """A column as finite `Float64`, with null for NaN, blanks and spellings such as ``NA``.

    `whole` says that the column holds counts, which settles ``1,234``. To read a column in
    pieces, call one `NumberReader` on each.

    >>> to_numbers(pl.Series(["1.234,5", "12,5 %", "NA"])).to_list()
    [1234.5, 0.125, None]
    """
    return NumberReader(whole=whole)(series)


def to_scores(series: pl.Series, *, strict: bool = True) -> pl.Series:
    """A column of numbers, booleans or words such as ``yes`` and ``INCORRECT``, as `Float64`.

    Scores have no thousands, so a comma is a decimal mark and pieces need no shared reader.
    The caller checks the range. Other text is an error or, without `strict`, null.

    >>> to_scores(pl.Series(["Correct", "no", "0,9", "."])).to_list()
    [1.0, 0.0, 0.9, None]
    """

    def read(text: pl.Series) -> pl.Series:
        plain = plain_text(text)
        body, scale = _split_scale(plain)
        scores = body.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False) / scale
        words = plain.replace_strict(TRUTH_WORDS, default=None, return_dtype=pl.Float64)
        scores = scores.fill_null(words)
        if strict:
            refuse_first(
                text,
                plain.is_not_null() & scores.is_null(),
                "is not a score. Use a number, true/false, yes/no or correct/incorrect.",
            )
        return scores

    if is_text(series):
        text = series.cast(pl.String)
        series = text.cast(pl.Float64, strict=False)
        if series.null_count() > text.null_count():
            series = through_distinct(text, read)
    return to_numbers(series)
