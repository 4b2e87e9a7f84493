"""Named tuples whose numbers are compiled into a kernel, instead of being passed to it."""

from typing import Any, NamedTuple

import numba
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)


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


register_model(_ConstantsType)(models.OpaqueModel)
unbox(_ConstantsType)(lambda kind, _, c: NativeValue(c.context.get_dummy_value()))


@infer_getattr
class _Fields(AttributeTemplate):
    key = _ConstantsType

    def generic_resolve(self, kind: _ConstantsType, name: str) -> types.Type:
        value = getattr(kind.values, name)
        return _ConstantsType(value) if isinstance(value, tuple) else numba.typeof(value)


@lower_getattr_generic(_ConstantsType)
def _lower_field(context: Any, builder: Any, kind: _ConstantsType, _: Any, name: str) -> Any:
    value = getattr(kind.values, name)
    if isinstance(value, tuple):
        return context.get_dummy_value()
    return context.get_constant(numba.typeof(value), value)
