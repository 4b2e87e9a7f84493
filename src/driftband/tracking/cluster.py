"""Track files on a Dask cluster, whose workers can all read them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from driftband.errors import DriftbandError
from driftband.tables.folders import expand
from driftband.tables.frames import to_polars
from driftband.tables.reading import read_header, read_table
from driftband.tables.source import Source
from driftband.tracking.files import Job
from driftband.tracking.results import Result

try:
    import dask.dataframe
    import distributed
except ImportError:
    raise DriftbandError(
        'A scheduler needs the dask extra. In a clone of driftband, run: pip install ".[dask]"'
    ) from None

from driftband.tracking.partitions import PartitionError, Spread

_PATIENCE_SECONDS = 10


def track_on_cluster(job: Job, address: str) -> Result:
    """`Job.run`, with each file as one partition."""
    if "-" in job.files:
        raise DriftbandError("Workers cannot read standard input. Give files that they can reach.")
    read: Callable[[Any], Source] = partial(
        read_table, columns=job.settings.columns.names, **job.reading
    )
    files = expand(job.files)
    paths = [str(Path(file).expanduser().resolve()) for file in files]
    for path in paths:
        read_header(path, columns=job.settings.columns.names, **job.reading)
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
        outlines = client.gather(client.map(partial(_outline, read), paths))
        common = pl.concat([source.frame for source in outlines], how="vertical_relaxed")
        parts = [dask.delayed(_cast)(read, path, common.schema) for path in paths]
        try:
            spread = Spread(
                dask.dataframe.from_delayed(parts, meta=_to_pandas(common)), job.settings
            )
        except PartitionError as fault:
            raise fault.error.at(read(files[fault.partition]).place(fault.error.row)) from None
        for source in outlines:
            spread.run.skipped.update(source.skipped)
            for line in source.notices:
                job.on_notice(line)
        if job.on_history:
            history = spread.track(history=True, look_back=job.look_back).persist()
            job.on_history(
                Result(to_polars(p.compute()), spread.run.meaning) for p in history.partitions
            )
        return Result(to_polars(spread.track().compute()), spread.run.meaning)


def _outline(read: Callable[[str], Source], path: str) -> Source:
    source = read(path)
    return replace(source, frame=source.frame.clear(), spans=())


def _cast(read: Callable[[str], Source], path: str, schema: pl.Schema) -> Any:
    return _to_pandas(read(path).frame.cast(schema))


def _to_pandas(frame: pl.DataFrame) -> Any:
    """Arrow's types keep integers with nulls exact."""
    return frame.to_pandas(use_pyarrow_extension_array=True)
