"""Users' labels as text that is safe to draw, and that tells them apart."""

from itertools import takewhile

import polars as pl

# Control characters break SVG, and direction overrides would reorder the text around a label.
_CONTROLS = r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]"
_OVERRIDES = r"[\u202a-\u202e\u2066-\u2069]"
_LONGEST_LABEL, _LONGEST_NAME = 300, 45
_CONTEXT = 8
_NO_NOUNS = {"total", "count", "n", "num", "number", "of", "id", "name", "key", "all", "len"}


def as_label(column: pl.Expr, longest: int = _LONGEST_LABEL) -> pl.Expr:
    """Any values as text that is safe to draw. A long one loses its middle."""
    text = column.cast(pl.String).fill_null("")
    text = text.str.replace_all(_CONTROLS, " ").str.replace_all(_OVERRIDES, "")
    text = pl.when(text.str.contains(r"^[\s\p{Cf}]*$")).then(pl.lit("(blank)")).otherwise(text)
    cut = text.str.head(longest * 2 // 3) + "…" + text.str.tail(longest // 3 - 1)
    return pl.when(text.str.len_chars() > longest).then(cut).otherwise(text)


def label(value: object, longest: int = _LONGEST_LABEL) -> str:
    """`as_label` for one value.

    >>> label("a very long name indeed", 12)
    'a very l…eed'
    """
    return pl.select(as_label(pl.lit(str(value)), longest)).item()


def short_names(keys: pl.Series) -> pl.Series:
    """Labels short enough for a row or a sentence, which differ wherever the keys do.

    >>> short_names(pl.Series(["", " ", "", "a"])).to_list()
    ['(blank)', '(blank) (2)', '(blank)', 'a']
    """
    if keys.dtype.is_numeric() or keys.dtype.is_temporal():
        return keys
    keys = keys.cast(pl.String)
    known = keys.alias("key").unique(maintain_order=True).to_frame()
    known = known.with_columns(name=as_label(pl.col("key"), _LONGEST_NAME))
    if known["name"].equals(known["key"]):
        return keys
    clashes = known.filter(pl.col("name").is_duplicated()).group_by("name").agg("key")
    for_clashes = {
        key: f"{key[:_CONTEXT]}…{key[shared - _CONTEXT :]}"
        for group in clashes["key"].to_list()
        if (shared := _shared_start(group)) > 2 * _CONTEXT
        for key in group
    }
    name = as_label(pl.col("key").replace(for_clashes), _LONGEST_NAME)
    repeat = pl.int_range(1, pl.len() + 1).over("name")
    known = known.with_columns(name=name).with_columns(
        name=pl.when(repeat > 1).then(pl.format("{} ({})", "name", repeat)).otherwise("name")
    )
    return keys.replace_strict(known["key"], known["name"])


def _shared_start(keys: list[str | None]) -> int:
    letters = zip(*(key or "" for key in keys), strict=False)
    return sum(1 for _ in takewhile(lambda each: len(set(each)) == 1, letters))


def plural(column: str | None, otherwise: str) -> str:
    """What a column's name calls its things, if it is one plain word.

    >>> plural("TOTAL_TESTS", "rows"), plural("county", "streams"), plural("id2", "streams")
    ('tests', 'counties', 'streams')
    """
    words = (column or "").lower().replace("_", " ").split()
    words = [word for word in words if word not in _NO_NOUNS]
    if len(words) != 1 or not (words[0].isascii() and words[0].isalpha() and len(words[0]) > 2):
        return otherwise
    if (word := words[0]).endswith(("ss", "us", "x", "ch", "sh")):
        return f"{word}es"
    if word.endswith("y") and word[-2] not in "aeiou":
        return f"{word[:-1]}ies"
    return word if word.endswith("s") else f"{word}s"
