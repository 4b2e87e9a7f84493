"""The container for everything that driftband saves: a ZIP of JSON, NumPy and Parquet files."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from driftband.errors import DriftbandError
from driftband.tables import FilePath
from driftband.tables.atomic import atomic

CONTAINER_VERSION = 1
_MANIFEST = "driftband.json"
_FIRST_NAME_OFFSET = 30  # where a ZIP file names its first member


@dataclass(frozen=True)
class Archive:
    """What `save` was given. `version` is the file's own, which may be an older one."""

    version: int
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]
    tables: dict[str, pl.DataFrame]


def save(
    path: FilePath,
    *,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray] | None = None,
    tables: Mapping[str, pl.DataFrame] | None = None,
) -> None:
    """Write a saved object atomically. The same contents always give the same bytes.

    Parameters
    ----------
    kind
        What is saved, in words that can stand in a message, such as ``"learner model"``.
    version
        The version of this kind's layout.
    header
        Anything that JSON holds, and also infinities and NumPy values.
    """
    arrays, tables = arrays or {}, tables or {}
    manifest = {
        "container": CONTAINER_VERSION,
        "kind": kind,
        "version": version,
        "header": dict(header),
        "arrays": list(arrays),
        "tables": list(tables),
    }
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, default=_plain))
        for name, array in arrays.items():
            with _new_member(archive, f"arrays/{name}.npy") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
        for name, table in tables.items():
            table.write_parquet(buffer := io.BytesIO(), compression="lz4")
            with _new_member(archive, f"tables/{name}.parquet") as member:
                member.write(buffer.getbuffer())


def load(path: FilePath, *, kind: str, version: int) -> Archive:
    """Read what `save` wrote, checking every checksum. The arrays are writable.

    Raises
    ------
    DriftbandError
        If the file is missing, damaged, foreign, of another `kind`, or newer than `version`.
    """
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise DriftbandError(f"Cannot read the {kind} {path}: {error.strerror}.") from None
    with file:
        if not file.read(100).startswith(_MANIFEST.encode(), _FIRST_NAME_OFFSET):
            raise DriftbandError(
                f"{path} is not a {kind} saved by driftband, or its start is damaged. "
                "Check the path."
            )
        try:
            return _read(zipfile.ZipFile(file), path, kind, version)
        except (DriftbandError, MemoryError):
            raise
        except Exception as error:  # A changed byte surfaces as almost any type of error.
            raise DriftbandError(
                f"{path} is damaged ({error}). Restore it from a backup, "
                "or remove it and start again from the data."
            ) from None


def _read(archive: zipfile.ZipFile, path: object, kind: str, version: int) -> Archive:
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("a part is compressed")
    manifest = json.loads(archive.read(_MANIFEST))
    newer = f"{path} was saved by a newer driftband. Upgrade driftband to open it."
    if manifest["container"] > CONTAINER_VERSION:
        raise DriftbandError(newer)
    if manifest["kind"] != kind:
        raise DriftbandError(
            f"{path} holds a saved {manifest['kind']!r}, not a {kind!r}. Check the path."
        )
    if manifest["version"] > version:
        raise DriftbandError(newer)
    arrays = {}
    for name in manifest["arrays"]:
        with archive.open(f"arrays/{name}.npy") as member:
            arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
            # The checksum is verified only at a member's end.
            if member.read(1):
                raise ValueError(f"the array {name!r} is too long")
    tables = {
        name: pl.read_parquet(archive.read(f"tables/{name}.parquet")) for name in manifest["tables"]
    }
    return Archive(manifest["version"], manifest["header"], arrays, tables)


def _new_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    return archive.open(zipfile.ZipInfo(name), "w", force_zip64=True)


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise DriftbandError(f"Cannot save {value!r}: use text, numbers or booleans.")
