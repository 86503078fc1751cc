"""Compiled code on disk, and kernels that are only inlined: the uses of Numba's private parts."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.serialize import dumps

from satisficing_rl.files import atomic_write

SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).digest()
"""Of the whole package. It is read on import, so that a later edit cannot stamp the older code."""


class CodeCache(FunctionCache):
    """Numba's cache, but stale after an edit to any kernel, and with no index to fall out of step.

    Each signature has one file: the source's digest, the digest of the rest, and the code. Whatever
    is wrong with a file, the cost is one recompile.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._stem = function.__qualname__

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            content = self._file(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        code = content[2 * len(SOURCE_DIGEST) :]
        if not content.startswith(_header(code)):
            return None
        return self._impl.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        code = dumps(self._impl.reduce(compiled))
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            self._remove_stale_files()
            with atomic_write(self._file(signature, compiled.codegen)) as temporary:
                temporary.write_bytes(_header(code) + code)

    def _file(self, signature: Any, codegen: Any) -> Path:
        tools = sys.implementation.cache_tag, sys.version, numba.__version__, np.__version__
        key = repr((list(map(str, signature)), codegen.magic_tuple(), tools))
        name = f"{self._stem}-{hashlib.sha256(key.encode()).hexdigest()[:20]}.nbc"
        return Path(self.cache_path, name)

    def _remove_stale_files(self) -> None:
        # Numba gives each source folder a cache folder of its own, so all of these are ours.
        for path in Path(self.cache_path).glob("*.nb[ci]"):
            with suppress(OSError):
                with path.open("rb") as file:
                    stamp = file.read(len(SOURCE_DIGEST))
                if stamp != SOURCE_DIGEST:
                    path.unlink()


def _header(code: bytes) -> bytes:
    return SOURCE_DIGEST + hashlib.sha256(code).digest()


class InlinedOnly(Compiler):
    """A `pipeline_class` for functions that Python never calls.

    Numba would optimise each kernel and turn it into machine code by itself, and then again inside
    every kernel that calls it, which is most of the time that compiling takes. Here a kernel stays
    as LLVM's text until it reaches an entry point.
    """

    def compile_extra(self, func: Any) -> Any:
        state = self.state
        state.library = _Unfinished(state.targetctx.codegen(), func.__qualname__)
        state.flags.no_compile = state.flags.no_cfunc_wrapper = True
        result = super().compile_extra(func)
        # Callers find the code by its entry point, which has to be some unique built-in function.
        token = object().__sizeof__
        state.targetctx.insert_user_function(token, result.fndesc, [result.library])
        return result._replace(entry_point=token)


class _Unfinished(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
