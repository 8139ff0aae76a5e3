"""Compiling each step once, and leaving its optimisation to the kernel that calls it.

numba optimises each function and turns it into machine code, then does both again inside every
caller. Steps run only inside kernels, so that work would be wasted at each level of calls.
This uses numba's internals, which is why pyproject.toml bounds numba's version.
"""

from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _StepLibrary(JITCodeLibrary):
    """Holds a step's LLVM code, for kernels to link. It never reaches the execution engine."""

    @property
    def codegen(self) -> Any:
        # numba would store the step's Python environment in the engine. A step has no use for one.
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class StepCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def ignore_constants(dispatcher: Any) -> None:
    """Keep numba from compiling a step again for each constant that it is called with.

    The kernel still gains from such a constant, once the step is inlined.
    """
    resolve = dispatcher.get_call_template

    def resolve_plainly(arguments: Any, keywords: Any) -> Any:
        return resolve(tuple(map(types.unliteral, arguments)), keywords)

    dispatcher.get_call_template = resolve_plainly
