"""`track` past one machine, with the `dask` extra."""

from functools import wraps
from typing import Any

from driftband.tables.track import track as track_locally


@wraps(track_locally)
def track(table: Any, *arguments: Any, **options: Any) -> Any:
    if type(table).__module__.startswith("dask"):
        from driftband.scaleout.partitions import track_partitions

        return track_partitions(table, *arguments, **options)
    return track_locally(table, *arguments, **options)
