"""A choice between two steps that is made while compiling, so that the other is never typed."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable


def choice_by(kind: type) -> Callable[[Any, Any, Any], Any]:
    """A function of (tuple, usual, special), which gives `special` if the tuple is a `kind`."""

    def either(subject: Any, usual: Any, special: Any) -> Any:
        return special if isinstance(subject, kind) else usual

    def place(subject: Any) -> int:
        return 2 if subject.instance_class is kind else 1

    @type_callable(either)
    def result_type(context: Any) -> Any:
        return lambda subject, usual, special: (subject, usual, special)[place(subject)]

    @lower_builtin(either, types.BaseNamedTuple, types.Any, types.Any)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return values[place(signature.args[0])]

    return either
