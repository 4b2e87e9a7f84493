"""Take the caller's table into Polars, give results back in its kind, and find its columns."""

import sys
from collections.abc import Hashable, Iterable, Mapping
from importlib.util import find_spec
from typing import Any

import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError, listing
from driftband.tables.foreign_types import allowing_any_zone, plain

# What pandas calls an object column whose values share a type that Polars has.
_UNIFORM_OBJECTS = {"string", "integer", "boolean", "date", "timedelta", "decimal", "empty"}


def find_column(names: Iterable[str], wanted: Hashable) -> str:
    """The one of `names` that is `wanted`: exactly, or else ignoring case and stray spaces.

    >>> find_column(["Student ", "Correct"], "student")
    'Student '
    """
    names = list(names)
    matches = [name for name in names if name == str(wanted)]
    matches = matches or [name for name in names if loose_name(name) == loose_name(wanted)]
    if not matches:
        known = listing((str(name)[:60] for name in names), most=50) or "none"
        raise DriftbandError(f"There is no column {wanted!r}. The columns are {known}.")
    if len(matches) > 1:
        raise DriftbandError(
            f"The column {wanted!r} could be any of {listing(matches)}. "
            "Spell it exactly, or rename the others."
        )
    return matches[0]


def match_columns(names: Iterable[str], wanted: Iterable[Hashable] | None) -> dict[str, str]:
    """Map each wanted column, as the caller spells it, to the table's own name for it."""
    names = list(names)
    if wanted is None:
        return {name: name for name in names}
    return {str(column): find_column(names, column) for column in wanted}


def column_names(table: Any) -> list[str]:
    """A table's column names as text, without converting its data.

    The named levels of a pandas index count as columns.
    """
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.collect_schema().names()
    if _is_pandas(table):
        names = [str(name) for name in table.columns]
        levels = [str(name) for name in table.index.names if name is not None]
        return names + [level for level in levels if level not in names]
    if isinstance(table, Mapping):
        return [str(name) for name in table]
    return list(_through_narwhals(table).columns)


def to_polars(table: Any, columns: Iterable[Hashable] | None = None) -> pl.DataFrame:
    """Convert a Polars, pandas or Arrow table, or a dict of columns. The table is not changed.

    Parameters
    ----------
    table
        The caller's table. In pandas, NaN is null and an object column of mixed types is text.
    columns
        The columns to convert, found by `find_column` and named as they are spelled here.
        All of them by default.
    """
    names = column_names(table)
    if columns is None:
        if isinstance(table, pl.DataFrame):
            return table
        if len(set(names)) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise DriftbandError(f"The table has two columns named {repeated!r}. Rename one.")
    found = match_columns(names, columns)
    needed = list(dict.fromkeys(found.values()))
    if isinstance(table, pl.DataFrame):
        frame = table
    elif isinstance(table, pl.LazyFrame):
        frame = table.select(pl.nth([names.index(name) for name in needed])).collect()
    elif _is_pandas(table):
        frame = pl.DataFrame({name: _from_pandas(_pandas_column(table, name)) for name in needed})
    elif isinstance(table, Mapping):
        frame = _from_mapping({str(name): table[name] for name in table if str(name) in needed})
    else:
        with allowing_any_zone():
            frame = _through_narwhals(table).select(needed).to_polars()
    return pl.DataFrame([plain(frame[name]).alias(asked) for asked, name in found.items()])


def like(result: pl.DataFrame, table: Any) -> Any:
    """`result` as the same kind of table as `table`. A dict of columns gets Polars."""
    if isinstance(table, pl.DataFrame | Mapping):
        return result
    if isinstance(table, pl.LazyFrame):
        return result.lazy()
    if _is_pandas(table):
        converted = result.to_pandas() if find_spec("pyarrow") else _to_pandas_by_numpy(result)
        labels = {str(label): label for label in table.columns}
        converted.columns = [labels.get(name, name) for name in result.columns]
        return converted
    import narwhals

    backend = _through_narwhals(table).implementation
    return narwhals.from_arrow(result.to_arrow(), backend=backend).to_native()


def _is_pandas(table: Any) -> bool:
    return "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)


def _through_narwhals(table: Any) -> Any:
    import narwhals

    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(table, arrow.RecordBatch):
        table = arrow.Table.from_batches([table])
    try:
        return narwhals.from_native(table, eager_only=True)
    except TypeError:
        raise DriftbandError(
            f"Expected a Polars, pandas or Arrow table, not {type(table).__name__}. "
            "Read a file into a table first, for example with polars.read_csv."
        ) from None
    except narwhals.exceptions.DuplicateError as error:
        raise DriftbandError(f"The table repeats a column name. {error}") from None


def _from_mapping(columns: dict[str, Any]) -> pl.DataFrame:
    try:
        return pl.DataFrame(columns, strict=False, nan_to_null=True)
    except pl.exceptions.ShapeError as error:
        raise DriftbandError(f"The columns differ in length: {error}") from None


def _pandas_column(table: Any, name: str) -> Any:
    if name in (names := list(map(str, table.columns))):
        return table.iloc[:, names.index(name)]
    return table.index.get_level_values(list(map(str, table.index.names)).index(name)).to_series()


def _from_pandas(column: Any) -> pl.Series:
    """Convert one column. Polars alone refuses mixed objects, and needs pyarrow for most types."""
    dtype = column.dtype
    if dtype == "category":
        labels = _from_pandas(dtype.categories.to_series())
        if labels.dtype == pl.String:
            labels = labels.cast(pl.Enum(labels.unique(maintain_order=True)))
        return labels.gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))
    if getattr(dtype, "storage", None) == "pyarrow":
        with allowing_any_zone():
            series = plain(pl.Series(column))
        return series.fill_nan(None) if series.dtype.is_float() else series
    if dtype.name.startswith("period"):
        return _from_pandas(column.dt.to_timestamp())
    if zone := getattr(dtype, "tz", None):
        instants = _from_pandas(column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        # Only a named zone has a key. Polars has no fixed offsets, so those stay in UTC.
        return instants.dt.convert_time_zone(getattr(zone, "key", "UTC"))
    if dtype.kind in "mM" and column.dt.unit == "s":  # Polars has no unit of seconds.
        column = column.dt.as_unit("us")
    if hasattr(dtype, "numpy_dtype"):
        filled = pl.Series(column.to_numpy(dtype.numpy_dtype, na_value=0), nan_to_null=True)
        return filled.set(pl.Series(column.isna().to_numpy()), None)
    if dtype.kind in "biufmM":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    return _from_objects(column)


def _from_objects(column: Any) -> pl.Series:
    pandas = sys.modules["pandas"]
    values = column.to_numpy(object, na_value=None, copy=True)
    kind = pandas.api.types.infer_dtype(values, skipna=True)
    if kind in ("floating", "mixed-integer-float"):
        return pl.Series(values.astype(float), nan_to_null=True)
    if kind in ("datetime", "datetime64"):
        zoned = getattr(column.dropna().iloc[0], "tzinfo", None) is not None
        return _from_pandas(pandas.to_datetime(column, utc=zoned))
    if kind == "bytes":
        return pl.Series(values.tolist(), dtype=pl.Binary)
    if kind in _UNIFORM_OBJECTS:
        return pl.Series(values.tolist(), strict=False)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _to_pandas_by_numpy(result: pl.DataFrame) -> Any:
    table = sys.modules["pandas"].DataFrame({series.name: series.to_numpy() for series in result})
    for name, dtype in result.schema.items():
        if zone := getattr(dtype, "time_zone", None):
            table[name] = table[name].dt.tz_localize("UTC").dt.tz_convert(zone)
    return table
