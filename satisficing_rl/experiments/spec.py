"""The keys of an experiment, reading them from a dict or a file, and describing their values."""

import hashlib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ValidationError, model_validator

from satisficing_rl import checks
from satisficing_rl.envs.world import World

MAX_GROUP_SIZE = 1_000_000
_LARGEST = 2**63 - 1  # NetCDF's largest integer

Source = Mapping[str, Any] | str | os.PathLike[str]


def _checked(check: Callable[..., Any], *limits: int) -> BeforeValidator:
    def validate(value: Any) -> Any:
        # TOML reads 1e6 as a float.
        exact = int(value) if isinstance(value, float) and value.is_integer() else value
        try:
            check("it", exact, *limits[:1])
            return check("it", exact, *limits)
        except TypeError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(validate)


def _function(value: Any) -> Any:
    if not (value is None or callable(value)):
        raise ValueError(f"it must be a function, so only a dict can give it, not {value!r}")
    return value


Whole = Annotated[int, _checked(checks.whole_number, 0, _LARGEST)]
Count = Annotated[int, _checked(checks.whole_number, 1, _LARGEST)]
Size = Annotated[int, _checked(checks.whole_number, 1, MAX_GROUP_SIZE)]
_ONE_OR_MORE = BeforeValidator(lambda one: [one] if isinstance(one, str | int) else one)
_TRUE_IS_EMPTY = BeforeValidator(lambda table: {} if table is True else table)


class _Table(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if cls is _Experiment and key in Settings.model_fields.keys() - cls.model_fields:
                raise ValueError(f"{key} belongs in a condition: put it under [conditions.NAME]")
            checks.one_of("key", key, cls.model_fields)
        return given


class MemberSettings(_Table):
    agent: Any = None
    count: Size = 1
    params: dict[str, Any] = {}
    env_kwargs: dict[str, Any] = {}


class EventSettings(_Table):
    episode: Whole = 0
    leave: Any = None
    join: Annotated[MemberSettings | None, _TRUE_IS_EMPTY] = None
    env_kwargs: dict[str, Any] = {}
    members: Annotated[list[Any], _ONE_OR_MORE] | None = None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        keys = {key for key in self.model_fields_set if getattr(self, key) is not None}
        if "episode" not in keys or len(keys & {"leave", "join", "env_kwargs"}) != 1:
            raise ValueError("an event needs an episode, and either leave or join or env_kwargs")
        if "members" in keys and "env_kwargs" not in keys:
            raise ValueError("members says whose env_kwargs change, so it needs env_kwargs")
        return self


class _Shared(_Table):
    env: Any = None
    env_kwargs: dict[str, Any] = {}
    bins: Any = None
    action_bins: Count | None = None
    reset_options: dict[str, Any] | None = None
    episodes: Count | None = 1000
    steps: Count | None = None
    evaluate_every: Count | None = None
    evaluate_episodes: Count = 10
    callback: Annotated[Any, BeforeValidator(_function)] = None
    callback_every: Count = 1
    aspiration: Annotated[float, _checked(checks.number)] | None = None
    runs: Count = 100
    seed: Whole = 0
    max_episode_steps: Count | None = None
    summaries_only: bool = False
    record: Annotated[list[str], _ONE_OR_MORE] | None = None
    sweep: dict[str, Any] = {}


class Settings(_Shared):
    """A condition's own keys, over the experiment's shared ones, over the defaults."""

    agent: Any = None
    params: dict[str, Any] = {}
    size: Size = 1
    members: list[MemberSettings] = []
    exchange: Any = "none"
    exchange_params: dict[str, Any] = {}
    schedule: list[EventSettings] = []

    def as_table(self) -> dict[str, Any]:
        """Every key. Members and events have just the keys that they were given."""
        return {key: _as_given(value) for key, value in self}


class _Experiment(_Shared):
    conditions: dict[str, Settings] = {}


_EXPECTED = {"dict": "a table", "model": "a table", "list": "a list", "string": "text"}
_EXPECTED["bool"] = "true or false"


def read_experiment(source: Source) -> tuple[dict[str, Settings], Path | None]:
    """Check an experiment's keys, and hand the shared settings down to each condition.

    Gives the conditions, and the file if there is one.
    """
    if not isinstance(source, Mapping | str | os.PathLike):
        raise TypeError(f"An experiment is a dict or the path of a TOML file, not {source!r}")
    file = None if isinstance(source, Mapping) else Path(source)
    given = validated(_Experiment, _read_toml(file) if file else source)
    if not (conditions := given.conditions):
        raise ValueError('The experiment has no conditions. Add [conditions.NAME] agent = "grc"')
    for name in conditions:
        if not name.strip() or any(unicodedata.category(each) in ("Cc", "Cs") for each in name):
            raise ValueError(f"A condition's name must be one line of text, not {name!r}")
    return {name: _inherit(given, own) for name, own in conditions.items()}, file


def validated(schema: type[BaseModel], given: Any, *table: str) -> Any:
    """Check the keys of this `table` of the experiment, and name the first mistake."""
    try:
        return schema.model_validate(given)
    except ValidationError as errors:
        error = errors.errors()[0]
    place, problem = (*table, *error["loc"]), error["msg"].removeprefix("Value error, ")
    if "[key]" in place[-1:]:
        place, problem = place[:-2], f"a key must be text, not {error['input']!r}"
    elif expected := _EXPECTED.get(error["type"].partition("_")[0]):
        problem = f"it must be {expected}, not {error['input']!r}"
    raise ValueError(f"{key_path(*place) or 'At the top of the experiment'}: {problem}")


def key_path(*parts: str | int) -> str:
    """A place in the experiment, as TOML's dotted keys spell it."""
    return ".".join(it if re.fullmatch(r"[\w-]+", it) else f'"{it}"' for it in map(str, parts))


@contextmanager
def located(where: str) -> Iterator[None]:
    """Begin the message of any error with the place in the experiment that caused it."""
    try:
        yield
    except Exception as error:
        kind = next((it for it in (MemoryError, ImportError) if isinstance(error, it)), ValueError)
        name = "" if isinstance(error, kind | TypeError | OSError) else f"{type(error).__name__}: "
        raise kind(f"{where}: {name}{error}") from error


def plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Describe a setting with JSON's types alone, in the same way in every process."""
    if id(value) in within:
        return "..."
    describe = partial(plain, within=(*within, id(value)))
    if isinstance(value, np.ndarray | np.generic):
        return describe(value.tolist())
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(key): describe(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [describe(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(describe, value), key=str)
    if isinstance(value, partial):
        return describe([value.func, *value.args, value.keywords])
    if hasattr(value, "__qualname__"):
        module = str(getattr(value, "__module__", None)).replace("__mp_main__", "__main__")
        return f"{module}.{value.__qualname__}"
    if isinstance(value, World):
        hashed = hashlib.sha256(b"".join(getattr(value, each.name) for each in fields(value)))
        return f"World {hashed.hexdigest()[:16]}"
    if type(value).__repr__ is object.__repr__:  # which holds an address
        return describe([type(value), getattr(value, "__dict__", {})])
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def digest(value: Any) -> str:
    """A short hash of a setting, in which 1 and 1.0 are the same."""
    text = re.sub(r"\.0(?=[],}])", "", json.dumps([plain(value)], sort_keys=True))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{file} is not valid TOML: {error}") from None


def _as_given(value: Any) -> Any:
    """Pydantic's own dump would also take apart a user's dataclass among the `params`."""
    if isinstance(value, _Table):
        return {key: _as_given(it) for key, it in value if key in value.model_fields_set}
    return list(map(_as_given, value)) if type(value) is list else value


def _inherit(shared: _Shared, own: Settings) -> Settings:
    tables = _as_given(own), _as_given(shared), dict(_Shared())
    given = {key: getattr(own if key in tables[0] else shared, key) for key in _Shared.model_fields}
    # The nearest table that gives a budget decides its kind.
    budgets = ({key: table.get(key) for key in ("episodes", "steps")} for table in tables)
    given |= next(budget for budget in budgets if any(budget.values()))
    inherited = shared.env_kwargs if shared.env in (None, given["env"]) else {}
    given["env_kwargs"] = inherited | own.env_kwargs
    return own.model_copy(update=given | {"sweep": _dotted(shared.sweep) | _dotted(own.sweep)})


def _dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten a sweep, because TOML reads an unquoted `params.alpha` as a nested table."""
    flat: dict[str, Any] = {}
    for key, values in table.items():
        if isinstance(values, Mapping):
            flat |= _dotted(values, f"{prefix}{key}.")
        else:
            values = values.tolist() if isinstance(values, np.ndarray) else values
            flat[f"{prefix}{key}"] = list(values) if isinstance(values, tuple | range) else values
    return flat
