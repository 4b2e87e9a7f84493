"""Track files on a Dask cluster, whose workers can all read them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from driftband.errors import DriftbandError, collect_skipped
from driftband.tables.frames import to_polars
from driftband.tables.reading import read_header, read_table
from driftband.tracking.keyed import KeyedTracker

try:
    import dask.dataframe
    import distributed
except ImportError:
    raise DriftbandError(
        'A scheduler needs the dask extra. In a clone of driftband, run: pip install ".[dask]"'
    ) from None

from driftband.tracking.partitions import PartitionError, track_partitions

_PATIENCE_SECONDS = 10


def track_on_cluster(
    address: str,
    files: Sequence[str],
    on_result: Callable[[Iterator[pl.DataFrame]], object],
    *,
    history: bool = False,
    look_back: bool = False,
    **options: Any,
) -> Counter[str]:
    """Track files, each as one partition, and hand over the result a table at a time.

    Returns the number of skipped rows for each reason.
    """
    if "-" in files:
        raise DriftbandError("Workers cannot read standard input. Give files that they can reach.")
    names = KeyedTracker(**options).settings.columns.names
    paths = [str(Path(file).expanduser().resolve()) for file in files]
    for path in paths:
        read_header(path, columns=names)
    if len(set(paths)) < len(paths):
        raise DriftbandError("A file is named twice, which would count its rows twice.")
    try:
        client = distributed.Client(address, timeout=_PATIENCE_SECONDS)
    except (OSError, ValueError) as error:
        raise DriftbandError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None
    with client:
        outlines = client.gather(client.map(_outline, paths, names=names))
        skipped = sum((Counter(counts) for _, counts in outlines), Counter[str]())
        common = pl.concat([empty for empty, _ in outlines], how="vertical_relaxed")
        parts = [dask.delayed(_read)(path, common.schema) for path in paths]
        table = dask.dataframe.from_delayed(parts, meta=_to_pandas(common))
        try:
            with collect_skipped(skipped):
                result = track_partitions(table, history=history, look_back=look_back, **options)
        except PartitionError as fault:
            source = read_table(files[fault.partition], columns=names)
            raise fault.error.at(source.place(fault.error.row)) from None
        on_result(to_polars(part.compute()) for part in result.persist().partitions)
    return skipped


def _outline(path: str, names: list[str]) -> tuple[pl.DataFrame, dict[str, int]]:
    source = read_table(path, columns=names)
    return source.frame.clear(), source.skipped


def _read(path: str, schema: pl.Schema) -> Any:
    return _to_pandas(read_table(path, columns=schema.names()).frame.cast(schema))


def _to_pandas(frame: pl.DataFrame) -> Any:
    """Arrow's types keep integers with nulls exact."""
    return frame.to_pandas(use_pyarrow_extension_array=True)
