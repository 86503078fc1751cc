"""How long a user waits, in seconds, from starting Python."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"


def waits() -> Iterator[tuple[str, float]]:
    example = re.findall(r"```python\n(.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)[0]
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*arguments: str) -> float:
            env, began = os.environ | {"NUMBA_CACHE_DIR": folder}, time.perf_counter()
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
            return time.perf_counter() - began

        yield "The README's first example, compiling", seconds("-c", example)
        yield "The same, cached", min(seconds("-c", example) for _ in range(3))
        yield "`satisficing-rl --help`", seconds("-m", "satisficing_rl", "--help")
        command = "-m", "satisficing_rl", "reproduce", "social-satisficing", "--out"
        yield "`reproduce social-satisficing`, compiling", seconds(*command, "first")
        yield "The same, cached", seconds(*command, "second")
