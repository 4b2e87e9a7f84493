"""Replace a file all at once, so that a crash leaves the old one or the new one."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from driftband.errors import DriftbandError
from driftband.tables import FilePath


def check_writable(path: FilePath) -> Path:
    """Refuse a path at which `atomic` would fail. Gives the file that it would replace."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise DriftbandError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if target.exists() and not target.is_file():
        raise DriftbandError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    for needed in (target.parent, target):
        if needed.exists() and not os.access(needed, os.W_OK):
            raise DriftbandError(f"Cannot write {path}: {needed} is read-only.")
    return target


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """Give a temporary path to write, which replaces `path` if the block ends without error.

    A link is followed, and a replaced file keeps its permissions. The temporary files of
    killed writers of the same path are removed.
    """
    target = check_writable(path)
    prefix = f".{target.name[:50]}."
    _remove_abandoned(target.parent, prefix)
    temporary = target.with_name(f"{prefix}{os.urandom(6).hex()}.partial")
    try:
        with temporary.open("xb") as held:
            with suppress(OSError):  # Some network drives have no locks.
                _claim(held)
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            os.fsync(held.fileno())
            if sys.platform == "win32":
                held.close()
            temporary.replace(target)
        _sync_folder(target.parent)
    finally:
        temporary.unlink(missing_ok=True)


def _claim(file: BinaryIO) -> None:
    """Mark a file as in use until it is closed. On Windows, being open does that."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    ours = re.compile(re.escape(prefix) + r"[0-9a-f]{12}\.partial")
    for leftover in folder.glob(".*.partial"):
        if ours.fullmatch(leftover.name):
            with suppress(OSError):
                with leftover.open("rb") as file:
                    _claim(file)
                leftover.unlink()


def _sync_folder(folder: Path) -> None:
    """Make the rename survive a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
