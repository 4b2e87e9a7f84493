"""Turn wildcards and folders into files, and find the columns that a folder's name holds."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from urllib.parse import unquote

from driftband.errors import DriftbandError
from driftband.tables import FilePath

_PARTITION = re.compile(r"([^=]+)=(.*)")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Hidden files, the marks that Spark and Excel leave, and what describes a table or comes of it.
_NO_TABLE = re.compile(
    r"\..*|_[^=]*|~\$.*|(readme|license)(\.\w+)?|thumbs\.db|desktop\.ini"
    r"|.*\.(md|html|pdf|png|svg|crc|lock|driftband)",
    re.IGNORECASE,
)


def expand(paths: FilePath | Iterable[FilePath]) -> list[FilePath]:
    """The files that some paths stand for. Any other path stays as it is.

    A folder stands for the tables in it, at any depth. A path that does not exist may hold
    wildcards, which Windows leaves to the program. The files of each are in order of their
    names, with ``part-2`` before ``part-10``.
    """
    files: list[FilePath] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        full = os.path.expanduser(path)  # noqa: PTH111, as a Path would make "" a folder
        if os.path.lexists(full) or not re.search(r"[*?[]", full):
            files += _tables_in(Path(full)) if _is_folder(full) else [path]
            continue
        matches = sorted(glob.glob(full, recursive=True), key=_in_order)  # noqa: PTH207
        found = [_tables_in(Path(match)) if _is_folder(match) else [match] for match in matches]
        # "**" matches both a folder and what is in it.
        files += dict.fromkeys(str(Path(file)) for group in found for file in group) or [path]
    return files


def natural(name: object) -> list[str | int]:
    """A sort key that puts part 2 before part 10.

    >>> sorted(["10.csv", "2.csv"], key=natural)
    ['2.csv', '10.csv']
    """
    parts = re.split(r"([0-9]{1,40})", str(name).casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def may_be_table(relative: PurePath) -> bool:
    """Whether a file in a folder or an archive is anything but the usual company of tables."""
    return not any(map(_NO_TABLE.fullmatch, relative.parts))


def partition_values(path: FilePath) -> dict[str, str | None]:
    """The columns of a Hive partition: the folders named ``key=value`` just above a file.

    >>> partition_values("log/year=2024/city=S%C3%A3o Paulo/0.parquet")
    {'year': '2024', 'city': 'São Paulo'}
    """
    pairs = []
    for folder in Path(path).absolute().parents if str(path) != "-" else ():
        if not (match := _PARTITION.fullmatch(folder.name)):
            break
        pairs.append((unquote(match[1]), unquote(match[2])))
    return {key: None if value in ("", _NULL_PARTITION) else value for key, value in pairs[::-1]}


def _is_folder(path: str) -> bool:
    return path != "-" and os.path.isdir(path)  # noqa: PTH112


def _tables_in(folder: Path) -> list[str]:
    if (folder / "_delta_log").is_dir() or any(folder.glob("metadata/*.metadata.json")):
        raise DriftbandError(
            f"{folder} is a Delta or Iceberg table, whose files may hold deleted rows. "
            "Export it as plain Parquet."
        )
    files = [
        Path(parent, name)
        for parent, _, names in os.walk(folder, onerror=_refuse_unreadable, followlinks=True)
        for name in names
    ]
    tables = [str(f) for f in files if may_be_table(f.relative_to(folder)) and not _is_blank(f)]
    if not tables:
        raise DriftbandError(f"The folder {folder} holds no table. Check the path.")
    return sorted(tables, key=_in_order)


def _is_blank(file: Path) -> bool:
    return file.exists() and file.stat().st_size == 0


def _refuse_unreadable(error: OSError) -> None:
    raise DriftbandError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.")


def _in_order(path: str) -> tuple[list[str | int], str]:
    return natural(Path(path).as_posix()), path
