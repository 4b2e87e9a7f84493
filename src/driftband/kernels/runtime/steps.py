"""Numba's compiler, cut down for steps that only kernels call. Most of a first run goes on those.

A step needs no machine code of its own, since each kernel links it in. And a flag that is set on
the class of a named tuple, in a step's arguments, is a constant. The branches that it rules out are
never typed, so they may call steps that would not suit those arguments.
"""

from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core import codegen, compiler, ir, ir_utils, untyped_passes
from numba.core.compiler_machinery import FunctionPass, register_pass


class _Library(codegen.JITCodeLibrary):
    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _UnoptimisedLibrary(_Library):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass


def _known(state: Any, value: Any) -> Any:
    """The type of an argument or of a tuple's part, or the value of a constant flag."""
    if isinstance(value, ir.Var):
        return _known(state, ir_utils.guard(ir_utils.get_definition, state.func_ir, value))
    if isinstance(value, ir.Arg):
        return state.args[value.index]
    if not isinstance(value, ir.Expr):
        return None
    if value.op == "exhaust_iter":
        return _known(state, value.value)
    if value.op not in ("getattr", "static_getitem"):
        return None
    whole = _known(state, value.value)
    if not isinstance(whole, types.BaseNamedTuple):
        return None
    if value.op == "static_getitem":
        return whole[value.index]
    flag = getattr(whole.instance_class, value.attr)
    return flag if isinstance(flag, bool) else whole[whole.fields.index(value.attr)]


@register_pass(mutates_CFG=False, analysis_only=False)
class _FoldFlags(FunctionPass):
    _name = "driftband_fold_flags"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        for line in (each for block in blocks.values() for each in block.find_insts(ir.Assign)):
            if isinstance(flag := _known(state, line.value), bool):
                line.value = ir.Const(flag, line.loc, use_literal_type=False)
        state.func_ir._definitions = ir_utils.build_definitions(blocks)
        return True


class SubroutineCompiler(compiler.Compiler):
    """For a step that is optimised once, for all its callers."""

    library: type = _Library

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        (passes,) = super().define_pipelines()
        passes.add_pass_after(_FoldFlags, untyped_passes.InlineInlinables)  # pruning comes next
        passes.finalize()
        return [passes]


class StepCompiler(SubroutineCompiler):
    """For a step that is left unoptimised until it is in a kernel, where sizes may be constants."""

    library = _UnoptimisedLibrary
