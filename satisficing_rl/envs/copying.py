"""Copy an environment as it is now.

`deepcopy` would start an `EzPickle` environment afresh, and leave a wrapper's lambda reading the
original. So the copy is made by cloudpickle.
"""

import copyreg
import io
import pickle
from copy import deepcopy
from types import ModuleType
from typing import Any, TypeVar
from weakref import ref

import cloudpickle
import gymnasium as gym
from gymnasium.utils import EzPickle

Env = TypeVar("Env")

_UNCOPYABLE = (TypeError, ValueError, RuntimeError, AttributeError, pickle.PickleError)
_DRAWING_TOOLS = ("Surface", "Clock", "Font", "Sound")


def copy_of(env: Env, advice: str = "Give an id or a function that makes it") -> Env:
    """An independent copy of a Gymnasium or PettingZoo environment, as it is now.

    A native simulator, such as Box2D's, cannot be copied. The copy then has the original's
    settings and random state and a new simulator, and must be reset before it is stepped.
    """
    copier = _Copier(file := io.BytesIO())
    try:
        copier.dump(env)
    except _UNCOPYABLE as error:
        raise TypeError(
            f"Cannot copy {env}: {error}. {advice}, or give its class a __deepcopy__ method"
        ) from error
    file.seek(0)
    reader: Any = pickle.Unpickler(file)
    reader.persistent_load = copier.ready.__getitem__
    copy = reader.load()
    if copier.has_new_simulator and isinstance(copy, gym.Wrapper):
        copy.set_wrapper_attr("_has_reset", False, force=False)
    return copy


class _Copier(cloudpickle.Pickler):
    """`ready` has what stands for each part that is not pickled. The `owner` stands for itself."""

    has_new_simulator = False

    def __init__(self, file: io.BytesIO, owner: Any = ...) -> None:
        super().__init__(file)
        self.ready: list[Any] = []
        self._memo: dict[int, Any] = {}
        self._owner = owner

    def persistent_id(self, part: Any) -> int | None:
        kind = type(part)
        if isinstance(part, type | ModuleType | ref) or part is self._owner:
            twin = part
        elif hasattr(kind, "__deepcopy__"):
            twin = deepcopy(part, self._memo)
        elif kind.__name__ in _DRAWING_TOOLS and kind.__module__.startswith("pygame"):
            twin = self._memo.setdefault(id(part), _drawing_tool(part))
        else:
            return None
        self.ready.append(twin)
        return len(self.ready) - 1

    def reducer_override(self, part: Any) -> Any:
        if getattr(type(part), "__getstate__", None) is not EzPickle.__getstate__:
            return super().reducer_override(part)
        state = {name: value for name, value in vars(part).items() if _copies(value, part)}
        is_whole = len(state) == len(vars(part))
        self.has_new_simulator |= not is_whole
        return copyreg.__newobj__, (type(part),), (state, is_whole), None, None, _fill  # type: ignore[attr-defined]


def _copies(value: Any, owner: Any) -> bool:
    try:
        _Copier(io.BytesIO(), owner).dump(value)
    except _UNCOPYABLE:
        return False
    return True


def _fill(twin: Any, copied: tuple[dict[str, Any], bool]) -> None:
    state, is_whole = copied
    if not is_whole:
        twin.__init__(*state["_ezpickle_args"], **state["_ezpickle_kwargs"])
    vars(twin).update(state)


def _drawing_tool(part: Any) -> Any:
    """A surface is drawn on, so each copy needs its own. The other tools can be shared."""
    try:
        return part.copy() if type(part).__name__ == "Surface" else part
    except RuntimeError:  # It was a window, which has been closed.
        return None
