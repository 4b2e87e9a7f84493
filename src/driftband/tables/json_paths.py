"""Name the values inside JSON records with dots, and pick them out as columns of text."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import polars as pl

from driftband.core.labels import loose_name
from driftband.tables.layout import MOST_COLUMNS, columns_in

Record = dict[str, Any]
Steps = tuple[str | int, ...]
#: The ways to each column. It has two where one record has "a.b" and another has "b" in "a".
Paths = dict[str, list[Steps]]

_SURE_RECORDS = 1000
_LISTED_ITEMS = 10  # later objects of a list are columns only if they are asked for
_DEEPEST = 30


def find_paths(records: Iterable[Record | None], wanted: Sequence[str] | None) -> Paths:
    """The columns of these records. After the first ones, it stops once all `wanted` are found.

    A column is a plain value or a list, in objects and lists of objects at any depth. An object,
    or one item of any list, is a column if it is wanted.
    """
    asked = set(map(loose_name, wanted or ()))
    on_the_way = {name[:at] for name in asked for at, mark in enumerate(f"{name}.") if mark == "."}
    names: dict[Steps, str] = {}
    filled: set[Steps] = set()
    opened: set[Steps] = set()

    def visit(inner: Iterable[tuple[Any, Any]], above: Steps) -> None:
        for step, value in inner:
            steps = (*above, step)
            if steps not in names:
                names[steps] = ".".join(map(str, steps))
                opened.add(above)
            if isinstance(value, dict) and len(steps) < _DEEPEST:
                visit(value.items(), steps)
            elif value is not None:
                filled.add(steps)
                if isinstance(value, list) and len(steps) < _DEEPEST:
                    visit(items(value, names[steps]), steps)

    def items(values: list[Any], name: str) -> Iterator[tuple[int, Any]]:
        loose = loose_name(name) if asked else None
        searched = loose in on_the_way
        for at, value in enumerate(values if searched else values[:_LISTED_ITEMS]):
            listed = at < _LISTED_ITEMS and isinstance(value, dict)
            if listed or (searched and f"{loose}.{at}" in on_the_way):
                yield at, value

    for number, record in enumerate(records, 1):
        visit((record or {}).items(), ())
        if number % _SURE_RECORDS == 0 and (
            len(names) > 2 * MOST_COLUMNS or (asked and asked <= {*map(loose_name, names.values())})
        ):
            break
    paths: Paths = {}
    for steps, name in names.items():
        if steps in filled or steps not in opened or loose_name(name) in asked:
            paths.setdefault(name, []).append(steps)
    return paths


def select_paths(file: str, paths: Paths, wanted: Sequence[str] | None) -> Paths:
    """The wanted columns, by the caller's spelling."""
    return {asked: paths[name] for asked, name in columns_in(file, list(paths), wanted).items()}


def pick_from_lines(text: bytes, paths: Paths) -> pl.DataFrame | None:
    """The columns of JSON Lines, or None if they need `pick_from_records`, which is slower."""
    schema = _type_at([steps for ways in paths.values() for steps in ways])
    if not isinstance(schema, pl.Struct):
        return None
    try:
        cells = pl.read_ndjson(text, schema={field.name: field.dtype for field in schema.fields})
    except pl.exceptions.PolarsError:
        return None

    def column_at(steps: Steps) -> pl.Series:
        column = cells[str(steps[0])]
        for step in steps[1:]:
            if isinstance(step, str):
                column = column.struct[step]
            else:
                column = column.list.get(step, null_on_oob=True)
        return column

    return _table(paths, column_at)


def _type_at(ways: list[Steps]) -> Any:
    """The type with text at the end of each way, or None if one value would need two types."""
    kinds = {type(steps[0]) if steps else None for steps in ways}
    if kinds == {None}:
        return pl.String
    if kinds == {int}:
        inner = _type_at([steps[1:] for steps in ways])
        return inner and pl.List(inner)
    if kinds != {str}:
        return None
    below: dict[Any, list[Steps]] = {}
    for steps in ways:
        below.setdefault(steps[0], []).append(steps[1:])
    fields = {key: _type_at(rest) for key, rest in below.items()}
    return None if any(kind is None for kind in fields.values()) else pl.Struct(fields)


def pick_from_records(records: Sequence[Record], paths: Paths) -> pl.DataFrame:
    """The columns of parsed records, spelled as Polars spells those of JSON Lines."""

    def column_at(steps: Steps) -> pl.Series:
        values: Sequence[Any] = records
        for step in steps:
            values = [_inside(value, step) for value in values]
        return pl.Series(list(map(_as_text, values)), dtype=pl.String)

    return _table(paths, column_at)


def _table(paths: Paths, column_at: Callable[[Steps], pl.Series]) -> pl.DataFrame:
    return pl.DataFrame(
        {name: reduce(pl.Series.fill_null, map(column_at, ways)) for name, ways in paths.items()}
    )


def _inside(value: Any, step: str | int) -> Any:
    if isinstance(step, str):
        return value.get(step) if isinstance(value, dict) else None
    return value[step] if isinstance(value, list) and step < len(value) else None


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False)
