"""What all of this library's environments share: fixed arguments, actions and render modes."""

import inspect
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from satisficing_rl import checks
from satisficing_rl.envs import rendering


def _set_once(name: str) -> property:
    def write(env: object, value: Any) -> None:
        if not hasattr(env, name):
            setattr(env, f"_fixed_{name}", value)
        elif not np.array_equal(getattr(env, name), value):
            refuse_change(name, env, value)

    return property(attrgetter(f"_fixed_{name}"), write)


def refuse_change(name: str, env: object, value: object) -> NoReturn:
    raise AttributeError(
        f"{name} is fixed when the environment is made. Make another environment, and assign it "
        "to agent.env to go on learning there"
    )


def listed(name: str, values: object, count: int | None, each: str) -> list[Any]:
    """Return `values` as a list, if it is a sequence with one value for each of `count` things."""
    items = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(items, Sequence) or isinstance(items, str | bytes):
        raise TypeError(f"{name} must be a list with one value for each {each}, not {values!r}")
    if not items or count not in (None, len(items)):
        raise ValueError(
            f"{name} must have one value for each {each}: {count or 'one or more'}, "
            f"not {len(items)}"
        )
    return list(items)


def goal_rewards(rewards: object, world_seed: int | None) -> tuple[float, ...]:
    """SuboptimaWorld's eight rewards, in the order given or in one drawn from `world_seed`."""
    prizes = [checks.number("rewards", each) for each in listed("rewards", rewards, 8, "goal")]
    if world_seed is None:
        return tuple(prizes)
    random = np.random.default_rng(checks.whole_number("world_seed", world_seed))
    return tuple(prizes[goal] for goal in random.permutation(8))


def whole_value(value: Any) -> int | None:
    """The whole number held by a NumPy bool, a float or an array of one element, or else None."""
    array = np.asarray(value)
    if array.size == 1 and array.dtype.kind in "biuf" and float(array.item()).is_integer():
        return int(array.item())
    return None


def action_number(action: Any, n_actions: int) -> int:
    """Return the action as an int, if it is a whole number below `n_actions` in any type."""
    number = action if type(action) is int else whole_value(action)
    if number is None or not 0 <= number < n_actions:
        raise bad_action(action, n_actions)
    return number


def bad_action(action: Any, n_actions: int) -> ValueError:
    return ValueError(f"action must be a whole number from 0 to {n_actions - 1}, not {action!r}")


class DrawnEnv(gym.Env[Any, Any]):
    """An environment whose `picture` draws its `state` as text, as an image or in a window."""

    metadata = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 8}  # noqa: RUF012
    picture: Any
    """An object with the methods `text(state)` and `image(state)`."""

    def __init_subclass__(cls) -> None:
        """Refuse a new value for our arguments and read-only properties: it would do nothing."""
        super().__init_subclass__()
        if not cls.__module__.startswith("satisficing_rl."):
            return
        for name, view in vars(cls).items():
            if isinstance(view, property) and view.fset is None:
                setattr(cls, name, view.setter(partial(refuse_change, name)))
        for name in inspect.signature(cls).parameters.keys() - {"render_mode", *dir(cls)}:
            setattr(cls, name, _set_once(name))

    def __init__(self, render_mode: str | None) -> None:
        if render_mode is not None:
            checks.one_of("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.state: Any = None

    def render(self) -> Any:
        frame = self.frame(self.state)
        return rendering.show(frame, self.metadata) if self.render_mode == "human" else frame

    def frame(self, state: Any) -> Any:
        """The text or image, as `render_mode` asks, of the world with the agent in `state`."""
        if self.render_mode is None:
            gym.logger.warn('Nothing to render: make the environment with render_mode="rgb_array"')
            return None
        if state is None:
            raise ResetNeeded("Call reset before render")
        return self.picture.text(state) if self.render_mode == "ansi" else self.picture.image(state)

    def close(self) -> None:
        if self.render_mode == "human":
            rendering.close_window()
