"""The paper's group against a C program for the same job, both compiled for one processor."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from engine import GROUP, WORLD
from numpy_loop import engine_job
from timing import Comparison, speed

ZEN_3 = {"NUMBA_CPU_NAME": "znver3", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt"}


def comparison(source: Path, avx2: bool) -> Comparison:
    """The output of `source` starts with its steps per second.

    Numba chooses its processor on import, so the timing has a process of its own.
    """
    with tempfile.TemporaryDirectory() as folder:
        program, march = Path(folder, "peer"), ZEN_3["NUMBA_CPU_NAME"] if avx2 else "native"
        subprocess.run(["cc", "-O3", f"-march={march}", source, "-o", program], check=True)
        env = os.environ | (ZEN_3 if avx2 else {})
        speeds = subprocess.check_output([sys.executable, __file__, program], env=env).split()
    return Comparison(f"GRC × 4{', AVX2 only' * avx2}", "C loop", *map(float, speeds))


if __name__ == "__main__":
    ours, pairs = engine_job(WORLD, GROUP, episodes=4000, runs=1000), []
    ours()
    for _ in range(5):
        pairs.append((speed(ours), float(subprocess.check_output(sys.argv[1]).split()[0])))
    print(*map(max, zip(*pairs, strict=True)))
