"""Large arrays whose memory is used again.

The system clears every fresh page, which can take a third of a batch's time. So the blocks of
arrays that have gone are kept for the next batch, marked as free for the system to take back.
"""

import math
import mmap
import weakref
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

MOST_IDLE_BYTES = 1 << 30
_HUGE_PAGE = 2 << 20
_idle: list[mmap.mmap] = []


def empty(shape: int | tuple[int, ...], dtype: DTypeLike = float) -> np.ndarray:
    """`numpy.empty`, in a block that an earlier array may have had."""
    count = shape if isinstance(shape, int) else math.prod(shape)
    size = -(-count * np.dtype(dtype).itemsize // _HUGE_PAGE) * _HUGE_PAGE
    if not (_HUGE_PAGE < size <= MOST_IDLE_BYTES and hasattr(mmap, "MADV_FREE")):
        return np.empty(shape, dtype)
    block = _block(size)
    owner = np.frombuffer(block, dtype, count)
    weakref.finalize(owner, _release, block).atexit = False
    return owner.reshape(shape)


def _block(size: int) -> mmap.mmap:
    for block in _idle.copy():
        if len(block) == size:
            with suppress(ValueError):  # another thread has just taken it
                _idle.remove(block)
                return block
    block = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


def _release(block: mmap.mmap) -> None:
    with suppress(OSError, IndexError):
        block.madvise(mmap.MADV_FREE)
        _idle.append(block)
        while sum(map(len, _idle.copy())) > MOST_IDLE_BYTES:
            _idle.pop(0)
