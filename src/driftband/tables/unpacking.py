"""Get at an input's bytes, whether it is a file, a pipe or gzipped, and tell its format."""

import atexit
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO

from isal import igzip, isal_zlib

from driftband.errors import DriftbandError
from driftband.tables import FilePath

FREE_UNPACKED_BYTES = 100_000_000
MOST_UNPACKED_RATIO = 200

_SIGNATURES = {
    b"PAR1": "Parquet",
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
}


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
        self._packed = file.peek(2).startswith(b"\x1f\x8b")
        self._content = igzip.IGzipFile(fileobj=file) if self._packed else file
        self.format = _SIGNATURES.get(self.read(4), "text")
        self._content.seek(0)

    @property
    def done(self) -> float:
        """The share of the file that has been read."""
        return self._file.tell() / max(self._size, 1)

    def read(self, size: int) -> bytes:
        try:
            data = self._content.read(size)
        except (EOFError, isal_zlib.error, igzip.BadGzipFile) as error:  # type: ignore[misc]
            raise DriftbandError(
                f"{self.name} is a damaged or incomplete gzip file ({error}). Copy it again."
            ) from None
        check_unpacked_size(self.name, packed=self._file.tell(), unpacked=self._content.tell())
        return data

    @contextmanager
    def unpacked_path(self) -> Iterator[str]:
        """A path to the unpacked bytes, for formats that are read out of order."""
        if not self._packed:
            yield self._file.name
            return
        with tempfile.TemporaryDirectory(prefix="driftband-") as folder:
            path = Path(folder, "unpacked")
            with path.open("wb") as copy:
                while data := self.read(1 << 20):
                    copy.write(data)
            yield str(path)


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
