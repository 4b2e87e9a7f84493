"""Named tuples whose values are compiled into a kernel, instead of being passed to it."""

from functools import lru_cache
from typing import Any, NamedTuple

import numba
from numba import types
from numba.extending import NativeValue, models, overload, register_model, unbox


class _ConstantsType(types.Dummy):
    def __init__(self, values: Any) -> None:
        self.values = values
        super().__init__(f"Constants{tuple(values)}")


class _Constants:
    def __init__(self, values: Any) -> None:
        self._numba_type_ = _ConstantsType(values)


def as_constants(values: NamedTuple) -> Any:
    """An argument that stands for `values`. Kernels are compiled apart for each such argument."""
    return values if numba.config.DISABLE_JIT else _Constants(values)


def opened(token: Any) -> Any:
    """In a kernel: the tuple that an argument is or stands for."""
    return token


register_model(_ConstantsType)(models.OpaqueModel)
unbox(_ConstantsType)(lambda kind, _, c: NativeValue(c.context.get_dummy_value()))


@overload(opened, jit_options={"forceinline": True})
def _opened(token: Any) -> Any:
    if not isinstance(token, _ConstantsType):
        return opened
    values = _marked(token.values)

    def constant(token: Any) -> Any:
        return values

    return constant


@lru_cache(maxsize=None, typed=True)
def _marked(values: Any) -> Any:
    """Each named tuple in a class of its own that has its flags, so that `steps` prunes by them."""
    if not hasattr(values, "_fields"):
        return values
    flags = {name: value for name, value in values._asdict().items() if isinstance(value, bool)}
    return type(type(values).__name__, (type(values),), flags | {"is_constant": True})(
        *map(_marked, values)
    )
