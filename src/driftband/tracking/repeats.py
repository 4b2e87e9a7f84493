"""Know the files that a saved run has had: by their bytes, or else by what their rows say."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftband.errors import DriftbandError, counted
from driftband.tables import FilePath
from driftband.tables.folders import partition_values
from driftband.tables.source import Source
from driftband.tables.unpacking import open_input
from driftband.tracking.digests import row_hashes
from driftband.tracking.events import Rows

#: A file's name, unpacked `bytes` and `sha256`; and its `rows`, their `digest` and the `first`.
Record = dict[str, Any]
# With less than these, one file could be the start of another by chance.
_TELLING_BYTES, _TELLING_BITS = 1000, 20


class NeedsWholeFileError(Exception):
    """A piece ends before it can tell whether its file repeats another."""


class Arrivals:
    """The `paths` that are not among the `known` files by their bytes, with their `records`.

    `has_more_columns` says whether a file has columns that are not read.
    """

    def __init__(
        self,
        known: list[Record],
        paths: Sequence[FilePath],
        has_more_columns: Callable[[FilePath], bool],
        tell: Callable[[str], object],
    ) -> None:
        self._known, self._has_more_columns, self._tell = known, has_more_columns, tell
        self.paths: list[FilePath] = []
        self.records: list[Record] = []
        self._extends: list[Record | None] = []
        by_digest = {record["sha256"]: record for record in known}
        sizes = {record["bytes"] for record in known}
        for path in paths:
            name, (*starts, (size, whole)) = Path(path).name, _digests(path, sizes)
            if whole in by_digest:
                tell(f"Skipping {path}: it was already taken in.")
                continue
            begun = (by_digest[digest] for _, digest in reversed(starts) if digest in by_digest)
            telling = (r for r in begun if r["bytes"] >= _TELLING_BYTES or r["name"] == name != "-")
            self._extends.append(next(telling, None))
            by_digest[whole] = {"name": name, "bytes": size, "sha256": whole}
            sizes.add(size)
            self.paths.append(path)
            self.records.append(by_digest[whole])

    def begin(self) -> None:
        """Before each pass over the files."""
        self._by_first: dict[int, list[Record]] = defaultdict(list)
        for record in (record for record in self._known if record.get("rows")):
            self._by_first[record["first"]].append(record)
        for record in self.records:
            record.update(rows=0, digest=0, first=0)

    def sift(self, source: Source, rows: Rows) -> Rows:
        """`rows`, less those with which a file repeats an earlier one. The rest of it `adds`."""
        given = {name: v for name, v in rows.events._asdict().items() if v is not None}
        given |= {} if rows.ids is None else {"stream": rows.ids}
        hashes = row_hashes(pl.DataFrame(given)).view(np.uint64)
        files = source.files() if rows.kept is None else source.files()[rows.kept]
        is_new, adds = np.ones(len(hashes), bool), np.zeros(len(hashes), bool)
        numbers, starts, sizes = np.unique(files, return_index=True, return_counts=True)
        for number, start, size in zip(numbers.tolist(), starts, sizes.tolist(), strict=True):
            record, own = self.records[number], slice(start, start + size)
            places = np.arange(record["rows"] + 1, record["rows"] + size + 1, dtype=np.uint64)
            running = np.cumsum(hashes[own] * places**3) + np.uint64(record["digest"])
            if not record["rows"]:
                record["first"] = int(hashes[start])
                may_go_on = not source.is_last and own.stop == len(files)
                times = None if rows.events.time is None else rows.events.time[own]
                repeated = self._repeated(number, hashes[own], running, times, may_go_on)
                is_new[start : start + repeated], adds[own] = False, repeated > 0
                self._by_first[record["first"]].append(record)
            record.update(rows=record["rows"] + size, digest=int(running[-1]))
        return rows if is_new.all() else replace(rows, adds=adds).only(is_new)

    def _repeated(
        self, number: int, hashes: np.ndarray, running: np.ndarray, times: Any, may_go_on: bool
    ) -> int:
        """How many of a file's first rows are all the rows of an earlier file."""
        path, extends = self.paths[number], self._extends[number]
        for known in sorted(self._by_first[int(hashes[0])], key=lambda known: -known["rows"]):
            size = known["rows"]
            if size > len(hashes) and may_go_on:
                raise NeedsWholeFileError
            if size > len(hashes) or int(running[size - 1]) != known["digest"]:
                continue
            if (
                known is extends
                or (times is not None and np.ptp(times[:size]) > 0)
                or _bits(hashes[:size]) >= _TELLING_BITS
                or (size == len(hashes) and path != "-" and not self._has_more_columns(path))
            ):
                self._tell(
                    f"Skipping {counted(size, 'row')} of {path}: they are those of "
                    f"{known['name']}, which was already taken in."
                )
                return size
        if extends is not None and extends.get("rows") != 0:
            raise DriftbandError(
                f"{path} begins with all of {extends['name']}, which was already taken in, so "
                "those rows would count twice. Give only the new rows, or start a new state "
                "file. The saved state is untouched."
            )
        return 0


def _bits(hashes: np.ndarray) -> float:
    """About how much it would take to guess these rows in order."""
    counts = np.unique(hashes[:100_000], return_counts=True)[1]
    return float(counts @ np.log2(counts.sum() / counts))


def _digests(path: FilePath, lengths: set[int]) -> list[tuple[int, str]]:
    """The SHA-256 of a file's unpacked bytes up to each of `lengths` within it, and to its end."""
    place = partition_values(path)
    digest, found, size = hashlib.sha256(repr(place).encode() if place else b""), [], 0
    with open_input(path) as file:
        for stop in [*sorted(lengths), 2**62]:
            while size < stop and (data := file.read(min(stop - size, 1 << 20))):
                digest.update(data)
                size += len(data)
            found.append((size, digest.hexdigest()))
            if size < stop:
                break
    return found
