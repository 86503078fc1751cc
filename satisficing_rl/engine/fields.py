"""Declared fields. One line in a class gives a value its checks, its attribute and its place in
the struct that compiled code reads.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from satisficing_rl import checks

Limit = float | Callable[[Any], float]
"""A number, or a function that works it out from the field's owner."""


def last_state(agent: Any) -> int:
    """The upper limit of a field that holds a state."""
    return agent.n_states - 1


@dataclass(eq=False)
class Field:
    """A named part of a struct. Whole-number fields need limits if they are used as indices."""

    default: Any = 0
    low: float = -math.inf
    high: Limit = math.inf
    _: KW_ONLY
    dtype: type = float
    is_parameter = is_scratch = False

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def limits(self, owner: Any) -> tuple[float, float]:
        return self.low, self.high(owner) if callable(self.high) else self.high

    def verify(self, owner: Any, stored: np.ndarray) -> None:
        """Refuse stored values that compiled code could not safely use."""
        low, high = self.limits(owner)
        if not ((stored >= low) & (stored <= high)).all():
            raise ValueError(f"{self.name} must hold numbers from {low} to {high}")


@dataclass(eq=False)
class Variable(Field):
    """One number that a rule keeps up to date. `none` is the number that stands for None."""

    _: KW_ONLY
    none: float | None = None

    def __get__(self, owner: Any, _: type | None = None) -> Any:
        if owner is None:
            return self
        value = owner._values[self.name].item()
        return None if value == self.none else value

    def __set__(self, owner: Any, value: Any) -> None:
        if self.dtype is int and not self.is_parameter:
            raise AttributeError(f"{self.name} is read-only")
        before = owner._values[self.name].item()
        owner._values[self.name] = self.encode(owner, value)
        try:
            owner._check_together()
        except ValueError:
            owner._values[self.name] = before
            raise

    def encode(self, owner: Any, value: Any) -> float:
        if value is None and self.none is not None:
            return self.none
        low, high = self.limits(owner)
        if self.dtype is int:
            return checks.whole_number(self.name, value, low, min(high, 2**63 - 1))
        return checks.number(self.name, value, low, high)

    def verify(self, owner: Any, stored: np.ndarray) -> None:
        super().verify(owner, stored[stored != self.none])


class Flag(Variable):
    """A truth that `read(owner)` works out. The rule keeps it in the struct too, for `record=`."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        super().__init__(0.0, 0, 1)
        self._read = read

    def __get__(self, owner: Any, _: type | None = None) -> Any:
        return self if owner is None else bool(self._read(owner))

    def __set__(self, owner: Any, value: Any) -> None:
        raise AttributeError(f"{self.name} is read-only")


class Parameter(Variable):
    """One number that users give to the constructor, and may set later."""

    is_parameter = True


class Choice(Parameter):
    """A parameter with named options, the first being the default. Rules read its position."""

    def __init__(self, *options: Any) -> None:
        super().__init__(options[0], 0, len(options) - 1, dtype=int)
        self.options = options

    def __get__(self, owner: Any, _: type | None = None) -> Any:
        return self if owner is None else self.options[super().__get__(owner)]

    def encode(self, owner: Any, value: Any) -> float:
        if value not in self.options:
            valid = " or ".join(map(repr, self.options))
            raise ValueError(f"{self.name} must be {valid}, not {value!r}")
        return self.options.index(value)


@dataclass(eq=False)
class Table(Field):
    """A value for each state and action, or for each state, or `slots` of them for each.

    The attribute is a live view. Users may write to tables of floats. A rule writes a table that
    `is_scratch` before it reads it, so that one is not saved.
    """

    _: KW_ONLY
    per_action: bool = True
    slots: int | None = None
    is_parameter: bool = False
    is_scratch: bool = False

    def shape(self, n_actions: int) -> tuple[int, ...]:
        """The shape of this field in one state's row."""
        return (n_actions,) * self.per_action + ((self.slots,) if self.slots else ())

    def __get__(self, owner: Any, _: type | None = None) -> Any:
        if owner is None:
            return self
        view = owner._table[self.name]
        view.flags.writeable = self.dtype is float
        return view

    def __set__(self, owner: Any, value: Any) -> None:
        view, values = self.__get__(owner), np.asarray(value)
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise ValueError(f"{self.name} must hold finite numbers, not {value!r}")
        if values.shape not in ((), view.shape):
            raise ValueError(f"{self.name} must be one number or have shape {view.shape}")
        self.verify(owner, values)
        view[...] = values


class Declared:
    """An object whose numbers are declared fields, kept in one struct for compiled code."""

    _fields: ClassVar[dict[str, Field]] = {}
    _streams: ClassVar[tuple[str, ...]] = ()
    _unsaved: ClassVar[np.dtype] = np.dtype([])
    _dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        names = dict.fromkeys(name for base in reversed(cls.__mro__) for name in vars(base))
        cls._fields = {n: f for n in names if isinstance(f := getattr(cls, n, None), Field)}
        numbers = [(n, f.dtype) for n, f in cls._fields.items() if isinstance(f, Variable)]
        cls._dtype = struct_dtype(
            [(name, (np.uint64, (1,))) for name in cls._streams], numbers, cls._unsaved
        )
        _, *own = inspect.signature(cls.__init__).parameters.values()
        passes_on = any(each.kind is each.VAR_KEYWORD for each in own)
        cls.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [each for each in own if each.kind is not each.VAR_KEYWORD]
            + [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
                for name, field in cls._fields.items()
                if passes_on and field.is_parameter and all(name != each.name for each in own)
            ]
        )

    def _assign(self, parameters: Mapping[str, Any]) -> None:
        """Start every field at its default, or at the user's value."""
        declared = [name for name, field in self._fields.items() if field.is_parameter]
        for name in parameters.keys() - declared:
            valid = dict.fromkeys([*inspect.signature(type(self)).parameters, *declared])
            checks.one_of(f"{type(self).__name__} parameter", name, valid)
        self._values = np.zeros(1, self._dtype)
        for name, field in self._fields.items():
            if field.is_parameter:
                setattr(self, name, parameters.get(name, field.default))
            elif isinstance(field, Variable):
                self._values[name] = field.none if field.default is None else field.default

    def _check_together(self) -> None:
        # Raises a ValueError if its parameters do not go together. Those not yet set are 0.
        pass

    def __repr__(self) -> str:
        settings = (
            f"{name}={getattr(self, name)!r}"
            for name, field in self._fields.items()
            if isinstance(field, Parameter)
        )
        return f"{type(self).__name__}({', '.join(settings)})"


def struct_dtype(*parts: np.dtype | Iterable[tuple[str, Any]]) -> np.dtype:
    """A struct with every field of the parts. Raises TypeError if two disagree about one."""
    merged: dict[str, np.dtype] = {}
    for part in parts:
        pairs = [(n, part[n]) for n in part.names or ()] if isinstance(part, np.dtype) else part
        for name, kind in pairs:
            if merged.setdefault(name, np.dtype(kind)) != np.dtype(kind):
                raise TypeError(f"The field {name!r} is declared with two different types")
    return np.dtype(list(merged.items()), align=True)


def copy_fields(source: np.ndarray, target: np.ndarray) -> None:
    """Copy the fields that two arrays of structs have in common."""
    names = [name for name in source.dtype.names or () if name in (target.dtype.names or ())]
    if names:
        target[names] = source[names]


def register(cls: type, registry: dict[str, Any]) -> None:
    """Enter a class under the `name` that it declares, if it declares one."""
    if name := vars(cls).get("name"):
        # A class may be defined again, as in a notebook, but not take another's name.
        if registry.get(name, cls).__qualname__ != cls.__qualname__ or (
            name in registry and registry[name].__module__.startswith("satisficing_rl.")
        ):
            raise ValueError(f"The name {name!r} is taken by {registry[name]}")
        registry[name] = cls
