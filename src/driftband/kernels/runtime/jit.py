"""How kernels are compiled and cached."""

import gc
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import numba

from driftband.kernels.runtime.steps import KernelCompiler, StepCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_INTERNAL = {
    "error_model": "numpy",
    "fastmath": False,  # or else a step would inherit it from the first kernel to call it
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_KERNELS = Path(__file__).parents[1]
_IMPORTS = re.compile(r"^from driftband\.kernels([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _digest(path: Path) -> int:
    """A checksum of a source file and of the kernel modules that it imports.

    It goes into cache names, because Numba's cache misses edits to a callee in another file.
    """
    source = path.read_text(encoding="utf-8")
    imported = [
        _KERNELS.joinpath(*home.split("."), name).with_suffix(".py")
        for home, names in _IMPORTS.findall(source)
        for name in ["", *re.findall(r"\w+", names)]
    ]
    return zlib.crc32(f"{source}{[_digest(p) for p in imported if p.exists()]}".encode())


def kernel(function: Function | None = None, **options: Any) -> Any:
    """Compile an entry point: serial, free of the GIL, and cached where a folder is writable."""
    if function is None:
        return lambda function: kernel(function, **options)
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename)):08x}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | options
    compiled = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):
            compiled.enable_caching()
        compiled.compile = partial(_compile, compiled, compiled.compile)
    return compiled


def _compile(compiled: Any, attempt: Callable[[Any], Any], signature: Any) -> Any:
    was_collecting = gc.isenabled()
    gc.disable()  # or a tenth of the time goes on searching the compiler's objects for cycles
    try:
        return attempt(signature)
    except (EOFError, UnpicklingError):
        # A crash can leave a file of the cache cut short, and Numba would fail on it for ever.
        compiled.recompile()  # which empties the cache's index
        return attempt(signature)
    finally:
        if was_collecting:
            gc.enable()


def inlined(function: Function) -> Function:
    """Compile a step that only kernels call. It cannot allocate, so it counts no references."""
    return _step(function, forceinline=True)


def subroutine(function: Function) -> Function:
    """`inlined` for a large step, which its callers share instead of each having a copy."""
    return _step(function)


def _step(function: Function, **options: Any) -> Any:
    compiled = numba.njit(pipeline_class=StepCompiler, **_INTERNAL, **options)(function)
    if not numba.config.DISABLE_JIT:
        # Or else each constant that a caller passes would have the step typed again.
        compiled.get_call_template = partial(_without_literals, compiled.get_call_template)
    return compiled


def _without_literals(template_of: Callable[..., Any], kinds: Any, named: Any) -> Any:
    return template_of(tuple(map(numba.types.unliteral, kinds)), named)


def pasted(function: Function) -> Function:
    """A step that Numba inlines itself, and so never compiles alone.

    That suits one that returns part of an array, or that only joins large steps together.
    """
    return numba.njit(inline="always", **_INTERNAL)(function)


def bound_to(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel's code for arguments of exactly these types, without the cost of checking them."""
    if numba.config.DISABLE_JIT:
        return compiled
    return compiled.compile(tuple(map(numba.typeof, arguments)))
