"""Send a chunk to another process, with what only this one knows: its code, ids and values."""

import io
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from functools import cache, lru_cache, partial
from hashlib import sha256
from inspect import ismodule
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import cloudpickle
import numpy as np

from satisficing_rl import __version__
from satisficing_rl.engine.compiler import is_users_kernel
from satisficing_rl.experiments import identity, registry
from satisficing_rl.experiments.point import CACHED_SAMPLES
from satisficing_rl.experiments.runs import Chunk, Outcome
from satisficing_rl.experiments.spec import Settings

_THIS_PROCESS = uuid4()
# After `from random import choice`, a copy of the generator would not be seeded for each run.
_GENERATORS = {id(getattr(*it)): it for it in [(random, "_inst"), (np.random.mtrand, "_rand")]}
_LARGEST_CACHE = 2**24
_values_set = ExitStack()


class Packer:
    """Packs the chunks of one experiment. `fresh` is a new process, to show what imports give."""

    def __init__(self, given: list[Settings], fresh: Executor) -> None:
        # That is the script's name in a child of multiprocessing, and no worker can import it.
        if (script := sys.modules["__main__"]).__name__ == "__mp_main__":
            cloudpickle.register_pickle_by_value(script)
        self._homes = dict[int, Any](_GENERATORS)
        self._point = lru_cache(CACHED_SAMPLES)(lambda point: self._dumps(point, point.where))
        values = self._dumps([*self._changed_values(given, fresh)], "A module")
        self._known = __version__, _THIS_PROCESS, (*self._specs(),), values, uuid4()

    def pack(self, chunk: Chunk) -> Callable[[], Outcome]:
        return partial(_compute, self._known, self._point(chunk.point), chunk.runs, chunk.threads)

    def _specs(self) -> Iterator[bytes]:
        """Every registered id, since users' code may make any of them."""
        for kind, specs in enumerate(registry.ENV_SPECS.maps):
            for spec in list(specs.values()):
                with suppress(Exception):  # An id that cannot be sent may well not be needed.
                    is_loaded = str(spec.entry_point).partition(":")[0] in sys.modules
                    yield self._dumps((kind, registry.loaded(spec) if is_loaded else spec), spec.id)

    def _changed_values(self, given: list[Settings], fresh: Executor) -> Iterator[Any]:
        """What runs read from a module or its classes, and is not what an import would give."""
        reaches, changed = [identity.Reach(settings, may_import=False) for settings in given], []
        places = [*{place for reach in reaches for place in reach.places()}]
        imported = fresh.submit(_hashes, places).result() if places else []
        for (owner, name), here, there in zip(places, _hashes(places), imported, strict=True):
            if here != there:
                changed.append((owner, name, vars(owner)[name]))
            elif not (callable(value := vars(owner)[name]) or ismodule(value) or name[:2] == "__"):
                self._homes[id(value)] = owner, name  # A copy of `WALL = object()` is another.
        for owner, name, value in changed:
            is_cache = any(name in it.assigned for it in reaches)  # A worker can fill its own.
            with suppress(*[ValueError] * is_cache):
                size = len(self._dumps(value, f"{owner.__name__}.{name}"))
                yield from [] if is_cache and size > _LARGEST_CACHE else [(owner, name, value)]

    def _dumps(self, value: Any, what: str) -> bytes:
        (pickler := _Pickler(file := io.BytesIO())).homes = self._homes
        try:
            pickler.dump(value)
        except Exception as error:
            raise ValueError(
                f"{what} holds something that cannot be sent to another process ({error}). "
                "Run it with workers=1"
            ) from error
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    homes: dict[int, Any] = _GENERATORS
    """By id, the objects of which a worker has its own, and where it finds them."""

    def reducer_override(self, part: Any) -> Any:
        if is_users_kernel(part):  # Each new copy of a kernel would be compiled anew.
            return _unpacked_kernel, (cloudpickle.dumps(part),)
        home = self.homes.get(id(part))
        return (getattr, home) if home else super().reducer_override(part)


def _hashes(places: list[tuple[Any, str]]) -> list[bytes]:
    """They are equal in two processes that have equal values in these places."""

    class Hasher(_Pickler):
        def reducer_override(self, part: Any) -> Any:
            if type(part) is object:  # Only its names tell `WALL = object()` from another.
                return str, ([name for owner, name in places if vars(owner).get(name) is part],)
            if callable(part) and hasattr(part, "py_func"):  # Numba's pickle has a random id.
                return str, (part.py_func,)
            with suppress(Exception):
                if callable(part) or ismodule(part) or part.__reduce_ex__(4):
                    return super().reducer_override(part)
            return str, ()  # A lock, say, must not hide what lies beside it.

    files = [io.BytesIO() for _ in places]
    for file, (owner, name) in zip(files, places, strict=True):
        with suppress(Exception):
            Hasher(file).dump(vars(owner)[name])
    return [sha256(file.getbuffer()).digest() for file in files]


def _compute(known: tuple[Any, ...], point: bytes, runs: range, threads: int) -> Outcome:
    _take_over(*known)
    chunk = Chunk(_unpacked_point(point), runs, threads)
    with ExitStack() as stack:
        opened = identity.opened_files(stack)
        return chunk.compute()._replace(opened=opened)


@lru_cache(1)
def _take_over(release: str, sender: Any, specs: Any, values: Any, experiment: Any) -> None:
    """Make this worker know what the sender does, in place of any earlier experiment's."""
    if release != __version__:
        raise ValueError(
            f"A worker has satisficing-rl {__version__}, but the experiment was started with "
            f"{release}. Install the same release on every machine"
        )
    for forget in (_values_set.close, _unpacked_point.cache_clear, _unpacked_kernel.cache_clear):
        forget()
    if sender != _THIS_PROCESS:
        unpacked = []
        for packed in specs:  # All of them first, since importing a module may register ids too.
            with suppress(Exception):  # A worker need not have every package that the sender has.
                unpacked.append(pickle.loads(packed))
        for change in pickle.loads(values):
            _values_set.enter_context(patch.object(*change, create=True))
        for kind, spec in unpacked:
            registry.ENV_SPECS.maps[kind][spec.id] = spec


@cache
def _unpacked_kernel(packed: bytes) -> Any:
    return pickle.loads(packed)


_unpacked_point = lru_cache(CACHED_SAMPLES)(pickle.loads)
