"""Get at an input's bytes, whether it is a file, a pipe or compressed, and tell its format."""

import atexit
import bz2
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

from isal import igzip, isal_zlib

from driftband.errors import DriftbandError, listing
from driftband.tables import FilePath
from driftband.tables.folders import may_be_table

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FREE_UNPACKED_BYTES = 100_000_000
MOST_UNPACKED_RATIO = 200

_FORMATS = {
    "Parquet": rb"PAR1",
    "Arrow": rb"ARROW1\0",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_PACKINGS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "ZIP": rb"PK\x03\x04|PK\x05\x06",
}
_OPENERS: dict[str, Any] = {
    "gzip": igzip.open,
    "zstd": zstd.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_DAMAGE: Any = (
    EOFError,
    OSError,
    isal_zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)


def check_unpacked_size(name: str, *, packed: int, unpacked: int) -> None:
    """Refuse a small file that swells beyond what any real log does."""
    if unpacked > max(FREE_UNPACKED_BYTES, MOST_UNPACKED_RATIO * packed):
        raise DriftbandError(
            f"{name} unpacks to over {FREE_UNPACKED_BYTES // 10**6} MB and over "
            f"{MOST_UNPACKED_RATIO} times its size, which is the limit. "
            "If that is right, unpack it yourself."
        )


class Input:
    """One open input. `read` gives its bytes, unpacked; `name` is for messages."""

    def __init__(self, name: str, file: io.BufferedReader, encoding: str | None) -> None:
        self.name = name
        self.encoding = encoding
        self.guessed_encodings: dict[str, str] = {}  # filled in as text is decoded
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self._packing = _told_by(file.peek(10), _PACKINGS)
        self._content: IO[bytes] = file
        with self._refusing_damage():
            if self._packing == "ZIP":
                self._open_member(zipfile.ZipFile(file))
            elif self._packing:
                self._content = _OPENERS[self._packing](file)
            self._content.seek(0)
            self.format = _told_by(self.read(8), _FORMATS) or "text"
            self._content.seek(0)

    def _open_member(self, archive: zipfile.ZipFile) -> None:
        """Go to the one table in a ZIP file, unless the file itself is a workbook."""
        if _WORKBOOK_PARTS & set(archive.namelist()):
            self._packing = None
            return
        tables = [
            part.filename
            for part in archive.infolist()
            if not part.is_dir() and may_be_table(PurePosixPath(part.filename))
        ]
        if len(tables) != 1:
            raise DriftbandError(
                f"{self.name} should hold one table, but holds {listing(tables, 5) or 'none'}. "
                "Unpack it, and name the files or their folder."
            )
        try:
            self._content = archive.open(tables[0])
        except RuntimeError:
            raise DriftbandError(
                f"{self.name} has a password or a rare compression. Unpack it yourself."
            ) from None

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            if not self._packing:
                raise
            kind = "workbook or ZIP" if self._packing == "ZIP" else self._packing
            raise DriftbandError(
                f"{self.name} is a damaged or incomplete {kind} file ({error}). Copy it again."
            ) from None

    @property
    def done(self) -> float:
        """The share of the file that has been read."""
        return self._file.tell() / max(self._size, 1)

    def read(self, size: int) -> bytes:
        with self._refusing_damage():
            data = self._content.read(size)
        check_unpacked_size(self.name, packed=self._size, unpacked=self._content.tell())
        return data

    @contextmanager
    def unpacked_path(self) -> Iterator[str]:
        """A path to the unpacked bytes, for formats that are read out of order."""
        if not self._packing:
            yield self._file.name
            return
        with tempfile.TemporaryDirectory(prefix="driftband-") as folder:
            path = Path(folder, "unpacked")
            with path.open("wb") as copy:
                while data := self.read(1 << 20):
                    copy.write(data)
            yield str(path)


def _told_by(start: bytes, signatures: dict[str, bytes]) -> str | None:
    return next((kind for kind, mark in signatures.items() if re.match(mark, start)), None)


@contextmanager
def open_input(path: FilePath, encoding: str | None = None) -> Iterator[Input]:
    """Open a file, a named pipe, or ``-`` for standard input. Each can be opened again."""
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError):
        raise DriftbandError(
            f"There is no text encoding {encoding!r}. Give --encoding (encoding= in Python) "
            "a name such as utf-8, utf-16, windows-1252 or cp932."
        ) from None
    name = "standard input" if str(path) == "-" else str(path)
    try:
        file = locate(path).open("rb")
    except OSError as error:
        raise DriftbandError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    with file:
        yield Input(name, file, encoding)


def locate(path: FilePath) -> Path:
    """The ordinary file that holds an input's bytes."""
    if str(path) == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DriftbandError(
                "Nothing is piped to standard input. Pipe a table, or name a file."
            )
        return _kept_copy(sys.stdin.buffer)
    file = Path(path).expanduser()
    return _kept_pipe(file, file.stat().st_ino) if file.is_fifo() else file.absolute()


@cache
def _kept_pipe(path: Path, inode: int) -> Path:
    with path.open("rb") as pipe:
        return _kept_copy(pipe)


@cache
def _kept_copy(pipe: IO[bytes]) -> Path:
    """A pipe gives its bytes once, but its header, checksum and rows each need them."""
    with tempfile.NamedTemporaryFile(prefix="driftband-", delete=False) as copy:
        path = Path(copy.name)
        atexit.register(path.unlink, missing_ok=True)
        shutil.copyfileobj(pipe, copy)
    return path
