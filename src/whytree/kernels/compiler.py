"""Compiling kernels with Numba. This is imported only when a table is large enough to need it."""

# mypy: allow-untyped-calls

import functools
import gc
import hashlib
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types import unliteral
from numba.extending import intrinsic

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _jit(function: Any, **options: Any) -> Any:
    return numba.njit(pipeline_class=_Compiler, **_OPTIONS, **options)(function)


@functools.cache
def compile_entry(function: Any) -> Callable[..., Any]:
    """A kernel for Python to call, kept on disk."""
    linked = _linked(function)
    # Numba misses edits to a callee in another file, so the cache's key covers every kernel's source.
    linked.__qualname__ = f"{function.__name__}_{_digest()}"
    try:
        return _jit(linked, cache=True)  # type: ignore[no-any-return]
    except RuntimeError:  # There is nowhere to write a cache.
        return _jit(linked)  # type: ignore[no-any-return]


def _linked(function: Any) -> types.FunctionType:
    """A copy of a kernel that sees the kernels that it calls as Numba's own functions."""
    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if hasattr(names.get(name), "is_inline"):
            names[name] = _compile_callee(names[name].__wrapped__, names[name].is_inline)
    names |= {"prefetch": _prefetch, "int": numba.int64}  # Numba would compile ``int`` for each type.
    return types.FunctionType(function.__code__, names, function.__name__, function.__defaults__)


@functools.cache
def _compile_callee(function: Any, is_inline: bool) -> Any:
    callee = _jit(_linked(function), no_cpython_wrapper=True, forceinline=is_inline)
    template_for = callee.get_call_template
    # Otherwise it is compiled again for each constant that it is given.
    callee.get_call_template = lambda arguments, named: template_for(
        [unliteral(each) for each in arguments], named
    )
    return callee


def _type_prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        held = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(held.strides, 0))
        address = cgutils.pointer_add(builder, held.data, offset, cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # To read, into every level, as data.
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *flags]
        )

    return numba.void(array, numba.intp), generate


_prefetch = cast(Any, intrinsic)(_type_prefetch)


class _Library(JITCodeLibrary):
    """Numba's machine code, optimised in half the time.

    Numba optimises a callee, and generates its code, once more for every caller above it; optimises everything
    twice for the sake of reference counts; and unrolls loops, most of which here run over just a few classes.
    """

    is_entry = False

    def _builder(self) -> Any:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling, options.loop_vectorization = False, True
        return llvm.create_pass_builder(self.codegen._tm, options)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._builder())

    def _optimize_final_module(self) -> None:
        if self.is_entry:
            builder = self._builder()
            builder.getModulePassManager().run(self._final_module, builder)
            return
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _Compiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        _announce()
        library = self.state.library = _Library(self.state.targetctx.codegen(), function.__name__)
        library.is_entry = not self.state.flags.no_cpython_wrapper
        if library.is_entry:
            library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # It would take a tenth of the time.
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("whytree: compiling for this machine, which happens only once...", file=sys.stderr)


@functools.cache
def _digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
