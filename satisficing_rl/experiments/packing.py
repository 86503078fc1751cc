"""Send a chunk to another process, with what only this process knows: its code and its ids."""

import io
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any
from uuid import uuid4

import cloudpickle
import gymnasium as gym
import pettingzoo

from satisficing_rl.engine.compiler import is_users_kernel
from satisficing_rl.experiments import identity, registry
from satisficing_rl.experiments.point import CACHED_SAMPLES, Point
from satisficing_rl.experiments.runs import Chunk, Outcome

_THIS_PROCESS = uuid4()
_REGISTRIES: tuple[Any, ...] = gym.registry, pettingzoo.parallel_registry, pettingzoo.aec_registry


class Packer:
    """Packs the chunks of one experiment. A worker unpacks a point once, and not for each chunk."""

    def __init__(self) -> None:
        # That is the script's name in a child of multiprocessing, and no worker can import it.
        if (script := sys.modules["__main__"]).__name__ == "__mp_main__":
            cloudpickle.register_pickle_by_value(script)
        self._point = lru_cache(CACHED_SAMPLES)(self._packed_point)
        self._kernel, self._specs = cache(_packed_kernel), cache(self._packed_specs)

    def pack(self, chunk: Chunk) -> Callable[[], Outcome]:
        packed, specs = self._point(chunk.point), self._specs()
        return partial(_compute, packed, chunk.runs, chunk.threads, specs, _THIS_PROCESS)

    def _packed_point(self, point: Point) -> bytes:
        try:
            return self._dumps(point)
        except Exception as error:
            raise ValueError(
                f"{point.where} holds something that cannot be sent to another process ({error}). "
                "Run it with workers=1"
            ) from error

    def _packed_specs(self) -> tuple[bytes, ...]:
        """Every registered id, since users' code may make any of them."""
        packed = []
        for kind, specs in enumerate(_REGISTRIES):
            for spec in list(specs.values()):
                with suppress(Exception):  # An id that cannot be sent may well not be needed.
                    is_loaded = str(spec.entry_point).partition(":")[0] in sys.modules
                    entry = registry.env_class(spec) if is_loaded else spec.entry_point
                    packed.append(self._dumps((kind, replace(spec, entry_point=entry))))
        return tuple(packed)

    def _dumps(self, value: Any) -> bytes:
        packed_kernel = self._kernel

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, part: Any) -> Any:
                # Each new copy of a kernel would be compiled anew.
                if is_users_kernel(part):
                    return _unpacked_kernel, packed_kernel(part)
                return super().reducer_override(part)

        Pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()


def _compute(point: bytes, runs: range, threads: int, specs: Any, sender: Any) -> Outcome:
    if sender != _THIS_PROCESS:
        _register(specs)
    chunk = Chunk(_unpacked_point(point), runs, threads)
    with identity.opened_files() as opened:
        return chunk.compute()._replace(opened=opened)


def _packed_kernel(kernel: Any) -> tuple[bytes, Any]:
    return cloudpickle.dumps(kernel), uuid4()


@cache
def _unpacked_kernel(packed: bytes, token: Any) -> Any:
    return pickle.loads(packed)


_unpacked_point = lru_cache(CACHED_SAMPLES)(pickle.loads)


@lru_cache(1)
def _register(specs: tuple[bytes, ...]) -> None:
    unpacked = []
    for packed in specs:  # All of them first, since importing a module may register ids too.
        with suppress(Exception):  # Nor need a worker have every package that this process has.
            unpacked.append(pickle.loads(packed))
    for kind, spec in unpacked:
        _REGISTRIES[kind][spec.id] = spec
