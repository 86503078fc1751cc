"""Compiled code on disk."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np

from satisficing_rl.files import atomic_write

SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).digest()
"""Of the whole package. It is read on import, so that a later edit cannot stamp the older code."""


class CodeCache:
    """One function's code. It is stale after an edit to any kernel, and has no index to damage.

    Each signature has one file: the source's digest, the digest of the rest, and the code. Whatever
    is wrong with a file, the cost is one recompile.
    """

    folder: Path

    def __init__(self, function: Callable[..., Any]) -> None:
        self._stem = function.__qualname__

    def read(self, signature: Any, machine: Any) -> bytes | None:
        try:
            content = self._file(signature, machine).read_bytes()
        except OSError:
            return None
        code = content[2 * len(SOURCE_DIGEST) :]
        return code if content.startswith(_header(code)) else None

    def write(self, signature: Any, machine: Any, code: bytes) -> None:
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._remove_stale_files()
            with atomic_write(self._file(signature, machine)) as temporary:
                temporary.write_bytes(_header(code) + code)

    def _file(self, signature: Any, machine: Any) -> Path:
        tools = sys.implementation.cache_tag, sys.version, numba.__version__, np.__version__
        key = repr((list(map(str, signature)), machine, tools))
        return self.folder / f"{self._stem}-{hashlib.sha256(key.encode()).hexdigest()[:20]}.nbc"

    def _remove_stale_files(self) -> None:
        # Numba gives each source folder a cache folder of its own, so all of these are ours.
        for path in self.folder.glob("*.nb[ci]"):
            with suppress(OSError):
                with path.open("rb") as file:
                    stamp = file.read(len(SOURCE_DIGEST))
                if stamp != SOURCE_DIGEST:
                    path.unlink()


def _header(code: bytes) -> bytes:
    return SOURCE_DIGEST + hashlib.sha256(code).digest()
