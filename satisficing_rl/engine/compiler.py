"""How rules become machine code. It is the only module that uses Numba's private parts."""

import gc
import hashlib
import multiprocessing
import pickle
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import cgutils as cgutils
from numba.core import typed_passes, untyped_passes
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.core.targetconfig import ConfigStack
from numba.extending import register_jitable

from satisficing_rl.engine.cache import read_code, write_code

Struct: TypeAlias = Any
"""One element of a structured array, whose fields compiled code reads as attributes."""
Structs: TypeAlias = Any
"""A structured array."""

helperlib = import_module("numba._helperlib")
"""The only way to read and restore the state of the generators that compiled code draws from."""

Function = TypeVar("Function", bound=Callable[..., Any])
_MARK = "_kernel_registration"
_OURS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
"""The library's own code allocates nothing, so it skips reference counting."""


def kernel(function: Function) -> Function:
    """Let compiled code call `function`, inlined. From Python it is still the plain function.

    Users' kernels may use all of Numba and allocate, and have their indices checked.
    """
    if _is_ours(function):
        return register_jitable(**_OURS, forceinline=True, pipeline_class=_Part)(function)
    vars(function)[_MARK] = _Registration(function)
    options = {"forceinline": True, "error_model": "numpy", "_nrt": True, "boundscheck": True}
    return register_jitable(**options)(function)


def subroutine(function: Function) -> Function:
    """A long kernel that is called. The time to compile grows faster than a function's length."""
    return register_jitable(**_OURS, forceinline=False, pipeline_class=_Part)(function)


def is_users_kernel(value: Any) -> bool:
    return isinstance(value, FunctionType) and _MARK in vars(value)


def entry_point(
    function: Function, calls: Iterable[Any], *layout: object, nogil: bool = False
) -> Function:
    """Compile `function` for Python to call, and keep the code on disk if it is all ours.

    `calls` are the rules that it closes over, and `layout` is all else that shapes its code.
    They go into its name, since Numba tells cached files and linked symbols apart by name.
    """
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RuntimeError("The engine runs only as machine code, so unset NUMBA_DISABLE_JIT")
    calls = list(filter(None, calls))
    cacheable = all(map(_is_ours, calls))
    digest = _digest([f"{call.__module__}.{call.__qualname__}" for call in calls], layout)
    function.__qualname__ = f"{function.__name__}_{digest if cacheable else uuid4().hex}"
    compiled: Any = numba.njit(**_OURS, nogil=nogil, pipeline_class=_Whole)(function)
    if cacheable:
        with suppress(RuntimeError):  # Numba found no folder that it can write to.
            compiled._cache = _Cache(function)
    return compiled


def direct_call(compiled: Any, *like: Any) -> Callable[..., Any]:
    """An entry point for arguments of exactly these types, which it then never checks.

    Numba takes longer to work out the type of an array of structs than a learning step takes.
    """
    return compiled.compile(tuple(map(numba.typeof, like)))


class _Registration:
    """Numba knows a kernel only in the process that registered it.

    A kernel from a script or a notebook is sent to a worker as a copy. This attribute travels
    with it, and registers the copy as it is unpickled.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self._function,)


def _registered(function: Callable[..., Any]) -> _Registration:
    return vars(kernel(function))[_MARK]


def _is_ours(function: Callable[..., Any]) -> bool:
    return str(function.__module__).startswith("satisficing_rl.")


def _digest(*parts: object) -> str:
    tools = sys.version, numba.__version__, np.__version__, llvm.get_host_cpu_name()
    return hashlib.sha256(repr((parts, tools)).encode()).hexdigest()[:20]


class _Cache(NullCache):
    """One function's code, in a file for each signature and processor."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._packer, self._stem = CompileResultCacheImpl(function), function.__qualname__

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba's own cache would also import its whole compiler.
        code = read_code(self._file(signature, context.codegen()))
        return code and self._packer.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._packer.check_cachable(result):
            write_code(self._file(signature, result.codegen), dumps(self._packer.reduce(result)))

    def _file(self, signature: Any, codegen: Any) -> Path:
        digest = _digest(list(map(str, signature)), codegen.magic_tuple())
        return Path(self._packer.locator.get_cache_path(), f"{self._stem}-{digest}.nbc")


@cache
class _Typing:
    """Numba's typing context, but it works out each call's type once, not on every pass."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._known: dict[Any, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if (key := (function, *arguments, *dict(keywords).items())) not in self._known:
            self._known[key] = self._context.resolve_function_type(function, arguments, keywords)
        return self._known[key]


class _Pipeline(Compiler):
    """Only the passes that our code needs: it has no inner functions, and no references to free."""

    passes = (
        untyped_passes.TranslateByteCode,
        untyped_passes.FixupArgs,
        untyped_passes.IRProcessing,
        untyped_passes.DeadBranchPrune,
        untyped_passes.GenericRewrites,
        untyped_passes.ReconstructSSA,
        typed_passes.NopythonTypeInference,
        typed_passes.PreLowerStripPhis,
        typed_passes.InlineOverloads,
        typed_passes.NativeLowering,
        typed_passes.NoPythonBackend,
    )

    def _run_into(self, library: type[JITCodeLibrary]) -> Any:
        state = self.state
        state.typingctx = _Typing(state.typingctx)
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        with ConfigStack().enter(state.flags.copy()):
            for each in self.passes:
                step = each()
                step.analysis = {each: None}  # One pass looks itself up here.
                step.run_pass(state)
        return state.cr


class _Whole(_Pipeline):
    """For an entry point. Its kernels are compiled while it is."""

    def _compile_core(self) -> Any:
        _explain_the_wait()
        collects = gc.isenabled()
        gc.disable()  # Numba makes so many objects that looking for garbage would take a seventh.
        try:
            return self._run_into(_Library)
        finally:
            if collects:
                gc.enable()


class _Part(_Pipeline):
    """For a kernel, which Python never calls, and which so needs no machine code of its own."""

    def _compile_core(self) -> Any:
        self.state.flags.no_compile = True
        result = self._run_into(_Unlinked)
        # Callers find the code by its entry point, which has to be some unique built-in function.
        token = object().__sizeof__
        self.state.targetctx.insert_user_function(token, result.fndesc, [result.library])
        return result._replace(entry_point=token)


class _Library(JITCodeLibrary):
    """A function in LLVM's form. It is optimised just once, together with all that it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout, passes = self._codegen._data_layout, llvm.ModulePassManager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._optimiser())

    def _optimize_final_module(self) -> None:
        optimiser = self._optimiser()
        optimiser.getModulePassManager().run(self._final_module, optimiser)

    def _optimiser(self) -> Any:
        options = llvm.PipelineTuningOptions(speed_level=2)
        options.loop_interleaving = options.slp_vectorization = False
        return llvm.PassBuilder(_untuned_machine(self._codegen._tm_features), options)


class _Unlinked(_Library):
    """A kernel's own code. Numba would copy all its callees into it, and so at every level."""

    def finalize(self) -> None:
        below = [it for each in self._linking_libraries for it in getattr(each, "parts", [each])]
        # The linker takes only what is already called for, so each must follow all its callers.
        self.parts, self._finalized = [self, *reversed(dict.fromkeys(reversed(below)))], True

    def _get_module_for_linking(self) -> Any:
        own, *below = map(JITCodeLibrary._get_module_for_linking, self.parts)
        whole = own.clone()
        for module in below:
            whole.link_in(module, preserve=True)
        return whole


@cache
def _untuned_machine(features: str) -> Any:
    """Tuned for AMD's Zen, LLVM unrolls every loop, which doubles the code for no gain."""
    return llvm.Target.from_default_triple().create_target_machine(features=features)


@cache
def _explain_the_wait() -> None:
    if sys.stderr is not None and sys.stderr.isatty() and not multiprocessing.parent_process():
        print("Compiling to machine code. This takes a few seconds.", file=sys.stderr, flush=True)
