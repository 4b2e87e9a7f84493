"""Named tuples whose numbers are compiled into a kernel, instead of being passed to it."""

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


def opened(token: Any) -> tuple[Any, bool]:
    """In a kernel: the tuple that an argument is or stands for, and whether it is constant.

    Steps take the tuple, so Numba types each of them only once, and LLVM folds the constants in.
    """
    return token, False


register_model(_ConstantsType)(models.OpaqueModel)
unbox(_ConstantsType)(lambda kind, _, c: NativeValue(c.context.get_dummy_value()))


@overload(opened, jit_options={"forceinline": True})
def _opened(token: Any) -> Any:
    values = getattr(token, "values", None)

    def constant(token: Any) -> Any:
        return values, True

    return opened if values is None else constant
