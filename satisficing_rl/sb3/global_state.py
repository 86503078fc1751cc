"""SB3 draws from the process's global generators. Here each model gets a set to itself."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

_one_model_at_a_time = threading.RLock()


class GlobalState:
    """Python's, NumPy's and PyTorch's generators, and the number of threads that PyTorch uses."""

    def __init__(self, threads: int | None) -> None:
        self._threads = threads
        self._generators = _read()

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Stand in for the real state, which is as it was afterwards."""
        with _one_model_at_a_time:
            generators, threads = _read(), torch.get_num_threads()
            repin = self._threads not in (None, threads)
            try:
                _write(*self._generators)
                if repin and self._threads:
                    torch.set_num_threads(self._threads)
                yield
            finally:
                self._generators = _read()
                _write(*generators)
                if repin:
                    torch.set_num_threads(threads)


def _read() -> tuple[Any, Any, torch.Tensor]:
    return random.getstate(), np.random.get_state(legacy=False), torch.get_rng_state()


def _write(python: Any, numpy: Any, pytorch: torch.Tensor) -> None:
    random.setstate(python)
    np.random.set_state(numpy)
    torch.set_rng_state(pytorch)
