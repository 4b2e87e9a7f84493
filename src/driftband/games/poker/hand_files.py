"""Find hand histories in files, folders and archives, without unpacking to disk."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from driftband.errors import DriftbandError
from driftband.tables import FilePath
from driftband.tables.folders import expand, natural
from driftband.tables.unpacking import check_unpacked_size, locate, open_input

LARGEST_FILE = 250_000_000

_WANTED = re.compile(
    r"(?!\._).*\.(zip|tgz|(phhs?|txt|xml|tar)(\.gz|\.bz2|\.xz|\.zst)?)", re.IGNORECASE | re.DOTALL
)
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError)


def is_packed(name: str) -> bool:
    """Whether the name of a file that we look at is that of an archive or a compressed file."""
    return PurePath(name).suffix.lower() not in (".phh", ".phhs", ".txt", ".xml")


def find_files(paths: Iterable[FilePath]) -> list[Path]:
    """The files to read, each once.

    Paths keep their order, except that those which differ only in a number go by that number,
    since a shell lists 10 before 2.
    """
    named = [Path(path).expanduser() for path in paths]
    # Windows leaves wildcards to the program.
    named = [Path(match) for path in named for match in ([path] if path.exists() else expand(path))]
    families: dict[tuple[str | int, ...], list[Path]] = {}
    for path in named:
        families.setdefault(tuple(natural(path)[::2]), []).append(path)
    files: dict[Path, Path] = {}
    for path in (path for family in families.values() for path in sorted(family, key=natural)):
        if path.is_dir():
            inside = (p for p in path.rglob("*") if _WANTED.fullmatch(p.name) and p.is_file())
            found = sorted(inside, key=natural)
        elif path.exists() or str(path) == "-":
            found = [path]
        else:
            raise DriftbandError(f"Cannot read {path}: there is no such file or folder.")
        for file in found:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def documents(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of a file, or of each hand file in an archive, in the archive's order."""
    try:
        for name, content in _members(path, locate(path)):
            data = bytearray()
            while piece := content.read(1 << 16):
                data += piece
                if len(data) > LARGEST_FILE:
                    raise DriftbandError(
                        f"{name} is over the limit of {LARGEST_FILE // 10**6} MB. "
                        "Split it into several."
                    )
            yield name, bytes(data)
    except (*_DAMAGE, RuntimeError) as error:  # zipfile's error for a password or an odd method
        raise DriftbandError(f"Cannot read {path}: {error}. Check it, or copy it again.") from None


def _members(path: Path, source: Path) -> Iterator[tuple[str, Any]]:
    """Each document's name, and a stream of it that is open until the next is asked for."""
    suffixes, size = [suffix.lower() for suffix in ["", *path.suffixes]], source.stat().st_size
    if suffixes[-1] == ".zip":
        with zipfile.ZipFile(source) as zipped:
            entries = [e for e in zipped.infolist() if _WANTED.fullmatch(PurePath(e.filename).name)]
            check_unpacked_size(str(path), packed=size, unpacked=sum(e.file_size for e in entries))
            for entry in entries:
                with zipped.open(entry) as content:
                    yield f"{path}/{entry.filename}", content
        return
    file: Any
    with open_input(path) as file:
        if not {".tar", ".tgz"} & {*suffixes[-2:]}:
            yield str(path), file
            return
        with tarfile.open(fileobj=file, mode="r|") as archive:
            unpacked = 0
            for member in archive:
                if member.isreg() and _WANTED.fullmatch(PurePath(member.name).name):
                    unpacked += member.size  # a sparse one is larger than the bytes read for it
                    check_unpacked_size(str(path), packed=size, unpacked=unpacked)
                    yield f"{path}/{member.name}", archive.extractfile(member)
        while file.read(1 << 20):  # the checksum comes last
            pass
