"""Compiled code on disk. It is stale after an edit to any kernel, and has no index to damage.

Each file has the source's digest, the digest of the rest, and the code. Whatever is wrong with a
file, the cost is one recompile.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from satisficing_rl.files import atomic_write

SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).digest()
"""Of the whole package. It is read on import, so that a later edit cannot stamp the older code."""


def read_code(path: Path) -> bytes | None:
    with suppress(OSError):
        content = path.read_bytes()
        if content.startswith(_header(code := content[2 * len(SOURCE_DIGEST) :])):
            return code
    return None


def write_code(path: Path, code: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Numba gives each source folder a cache folder of its own, so all of these are ours.
        for other in path.parent.glob("*.nb[ci]"):
            with suppress(OSError):
                with other.open("rb") as file:
                    stamp = file.read(len(SOURCE_DIGEST))
                if stamp != SOURCE_DIGEST:
                    other.unlink()
        with atomic_write(path) as temporary:
            temporary.write_bytes(_header(code) + code)


def _header(code: bytes) -> bytes:
    return SOURCE_DIGEST + hashlib.sha256(code).digest()
