"""The generators that a whole process shares, which users' environments and agents may use."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from satisficing_rl.engine.compiler import helperlib

_in_use = threading.RLock()
_NUMBAS_GENERATORS = helperlib.rnd_get_py_state_ptr, helperlib.rnd_get_np_state_ptr


def state() -> tuple[Any, ...]:
    """Where Python's, NumPy's, Numba's and any loaded PyTorch's generators stand."""
    torch = _torchs_generator()
    numpy = np.random.get_state(legacy=False)
    return random.getstate(), numpy, compiled_position(), torch and torch.get_state()


@contextmanager
def set_aside(replacement: tuple[Any, ...] | None = None) -> Iterator[None]:
    """Put the generators back afterwards. Meanwhile they may stand at an earlier `state`."""
    with _in_use:
        before = state()
        try:
            if replacement:
                _restore(*replacement)
            yield
        finally:
            _restore(*before)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the generators, and afterwards put them back."""
    with set_aside():
        for offset, generator in enumerate(_NUMBAS_GENERATORS):
            helperlib.rnd_seed(generator(), (2 * seed + offset) % 2**32)
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))
        if torch := _torchs_generator():
            torch.manual_seed(seed)
        yield


def position() -> Any:
    """A value that changes whenever Python's or NumPy's generator is drawn from."""
    _, key, *rest = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), rest


def compiled_position() -> list[Any]:
    """A value that changes whenever compiled code on this thread uses `random` or `np.random`."""
    return [helperlib.rnd_get_state(generator()) for generator in _NUMBAS_GENERATORS]


def _torchs_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _restore(python: Any, numpy: Any, compiled: list[Any], pytorch: Any) -> None:
    random.setstate(python)
    np.random.set_state(numpy)
    for generator, position in zip(_NUMBAS_GENERATORS, compiled, strict=True):
        helperlib.rnd_set_state(generator(), position)
    if pytorch is not None:
        _torchs_generator().set_state(pytorch)
