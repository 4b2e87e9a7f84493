"""Numba's compiler, cut down for steps that only kernels call. Most of a first run goes on those.

A step needs no machine code of its own, since each kernel links it in. And a flag that is set on
the class of a named tuple, in a step's arguments, is a constant. The branches that it rules out are
never typed, so they may call steps that would not suit those arguments.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import codegen, compiler, ir, ir_utils, untyped_passes
from numba.core.compiler_machinery import FunctionPass, register_pass


class _KernelLibrary(codegen.JITCodeLibrary):
    def add_linking_library(self, library: Any) -> None:
        """Link in each step that is reached, once, however many others call it."""
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            for callee in getattr(library, "callees", ()):
                self.add_linking_library(callee)

    def _optimize_final_module(self) -> None:
        """Numba would first run some passes for reference counts, which only cost time here."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _StepLibrary(codegen.JITCodeLibrary):
    codegen = SimpleNamespace(set_env=lambda *_: None)
    callees: list[Any]

    def _optimize_functions(self, module: Any) -> None:
        """Only put variables into registers, so that there is less to copy into each caller."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            passes = llvm.create_new_function_pass_manager()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.add_dead_code_elimination_pass()
            passes.run(function, self._codegen._pass_builder())

    def finalize(self) -> None:
        self.callees, self._finalized = self._linking_libraries, True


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


class KernelCompiler(compiler.Compiler):
    """For a kernel, which optimises all its steps together."""

    library: type = _KernelLibrary

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        (passes,) = super().define_pipelines()
        passes.add_pass_after(_FoldFlags, untyped_passes.InlineInlinables)  # pruning comes next
        passes.finalize()
        return [passes]


class StepCompiler(KernelCompiler):
    """For a step."""

    library = _StepLibrary
