"""The one compile policy: how rules become machine code, and when that code is reused."""

import hashlib
import multiprocessing
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core import event
from numba.extending import register_jitable

from satisficing_rl.engine.cache import CodeCache, InlinedOnly

Struct: TypeAlias = Any
"""One element of a structured array, whose fields compiled code reads as attributes."""
Structs: TypeAlias = Any
"""A structured array."""

Function = TypeVar("Function", bound=Callable[..., Any])
_MARK = "_kernel_registration"


def kernel(function: Function) -> Function:
    """Let compiled code call `function`, inlined. From Python it is still the plain function.

    The library's kernels allocate nothing, so they skip reference counting. Users' kernels may
    allocate, and have their indices checked.
    """
    users = not _is_ours(function)
    options = {"forceinline": True, "error_model": "numpy", "_nrt": users, "boundscheck": users}
    if users:
        vars(function)[_MARK] = _Registration(function)
    else:
        options["pipeline_class"] = InlinedOnly
    return register_jitable(**options)(function)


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
    identity = [f"{call.__module__}.{call.__qualname__}" for call in calls], layout
    digest = hashlib.sha256(repr((identity, get_host_cpu_name())).encode()).hexdigest()
    function.__qualname__ = f"{function.__name__}_{digest[:20] if cacheable else uuid4().hex}"
    options: dict[str, Any] = {"nogil": nogil, "error_model": "numpy", "_nrt": False}
    compiled: Any = numba.njit(**options)(function)
    if cacheable:
        with suppress(RuntimeError):  # Numba found no folder that it can write to.
            compiled._cache = CodeCache(function)
    return compiled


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


class _Notice(event.Listener):
    """Numba reports each real compilation, and nothing that it loads from the cache."""

    def on_start(self, started: Any) -> None:
        if _is_ours(started.data["dispatcher"].py_func):
            _explain_the_wait()

    def on_end(self, ended: Any) -> None:
        pass


@cache
def _explain_the_wait() -> None:
    if sys.stderr is not None and sys.stderr.isatty() and not multiprocessing.parent_process():
        print("Compiling to machine code. This takes a few seconds.", file=sys.stderr, flush=True)


def _is_ours(function: Callable[..., Any]) -> bool:
    return str(function.__module__).startswith("satisficing_rl.")


event.register("numba:compile", _Notice())


def subroutine(function: Function) -> Function:
    """A kernel that is linked once and called. Each inlined copy would take seconds to compile."""
    return register_jitable(error_model="numpy", _nrt=False, pipeline_class=InlinedOnly)(function)
