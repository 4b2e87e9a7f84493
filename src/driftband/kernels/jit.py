"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's cache misses edits to a callee in another file, so cache names carry all the sources.
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function | None = None, **options: Any) -> Any:
    """Compile an entry point: serial, free of the GIL, and cached where a folder is writable."""
    if function is None:
        return lambda function: kernel(function, **options)
    function.__qualname__ += f"_{_SOURCES:08x}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | options
    compiled = numba.njit(**options)(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):
            compiled.enable_caching()
    return compiled


def inlined(function: Function) -> Function:
    """Compile a step that only kernels call. It cannot allocate, so it counts no references."""
    return numba.njit(
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )(function)


def bound_to(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel's code for arguments of exactly these types, without the cost of checking them."""
    if numba.config.DISABLE_JIT:
        return compiled
    return compiled.compile(tuple(map(numba.typeof, arguments)))
