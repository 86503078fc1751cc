"""Cut continuous observations into bins, so that tabular agents can learn from them."""

import math
from bisect import bisect
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cache, partial
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.utils import RecordConstructorArgs
from gymnasium.wrappers import TransformObservation
from numpy.typing import NDArray
from pettingzoo import AECEnv
from pettingzoo.utils import BaseParallelWrapper, BaseWrapper

from satisficing_rl import checks
from satisficing_rl.envs.copying import copy_of
from satisficing_rl.envs.episodes import Transition, play_alone, play_game
from satisficing_rl.envs.reader import is_game, players_of, spaces_of

MAX_CELLS = 10_000_000
_UNBOUNDED = 1e30  # Some environments write the largest float32 for "no bound".
_INFINITE = (-np.inf, np.inf)
_DEFAULT_BINS, _DEFAULT_CELLS = 6, 100_000
_RANDOM_STEPS = 2000
_ARGUMENTS = ("bins", "low", "high")

Axis = tuple[Any, float, float]
"""Those three for one dimension, whose bins are a count or a list of edges."""


class Bins:
    """Numbers the cells of a `Box`. `BinObservations` describes the arguments."""

    def __init__(
        self, space: gym.Space[Any], bins: Any, low: Any, high: Any, integer: type = int
    ) -> None:
        box = box_in(space)
        if box is None:
            raise TypeError(f"bins need Box observations, not {space}")
        axes = _axes(box, bins, low, high)
        cells = math.prod(cut if isinstance(cut, int) else len(cut) + 1 for cut, _, _ in axes)
        if cells > MAX_CELLS:
            raise ValueError(
                f"These bins give more than {MAX_CELLS:,} cells, which is the limit. Use fewer, "
                "or give 1 bin to each dimension that does not matter"
            )
        self._edges = [_inner_edges(dimension, *each) for dimension, each in enumerate(axes)]
        self.space: gym.Space[Any] = Discrete(cells)
        self._key, self._integer = _key_in(space), integer
        if isinstance(space, Dict):
            self.space = Dict({**space.spaces, self._key: self.space})

    def __call__(self, observation: Any) -> Any:
        if self._key:
            return {**observation, self._key: self._cell(observation[self._key])}
        return self._cell(observation)

    def _cell(self, observation: NDArray[Any]) -> Any:
        cell = 0
        for value, edges in zip(np.ravel(observation).tolist(), self._edges, strict=True):
            if math.isnan(value):
                raise ValueError(f"Cannot bin an observation that holds NaN: {observation}")
            cell = cell * (len(edges) + 1) + bisect(edges, value)
        return self._integer(cell)


class BinObservations(TransformObservation[Any, Any, Any]):
    """Cut a `Box` observation space into cells, and observe the number of the cell.

    Cells are numbered with the last dimension changing fastest. A value outside the range falls
    in the nearest bin. Each argument is one value for all dimensions, or a list of one for each.

    Args:
        env: An environment whose observations are a `Box`.
        bins: How many equal bins a dimension has. With 1, the dimension is ignored. In the list,
            a dimension may have the rising edges between its bins instead: n edges make n + 1.
        low: Where the first of the equal bins begins. None means the bound of the space.
        high: Where the last of the equal bins ends. None means the bound of the space.
    """

    def __init__(
        self, env: gym.Env[Any, Any], bins: Any, low: Any = None, high: Any = None
    ) -> None:
        RecordConstructorArgs.__init__(self, bins=bins, low=low, high=high)
        cells = Bins(env.observation_space, bins, low, high)
        super().__init__(env, cells, cells.space)


class _BinnedPlayers:
    """What the two PettingZoo wrappers share. A player with no bins observes as before."""

    env: Any

    def __init__(self, env: Any, settings: Mapping[Any, Any]) -> None:
        super().__init__(env)  # type: ignore[call-arg]
        self._bins = {
            player: Bins(env.observation_space(player), **each, integer=np.int64)
            for player, each in settings.items()
        }

    def observation_space(self, agent: Any) -> gym.Space[Any]:
        return self._bins[agent].space if agent in self._bins else self.env.observation_space(agent)

    def _binned(self, agent: Any, seen: Any) -> Any:
        return self._bins[agent](seen) if agent in self._bins and seen is not None else seen


class BinnedAEC(_BinnedPlayers, BaseWrapper[Any, Any, Any]):
    """A turn-based PettingZoo environment whose players observe the number of a cell."""

    def observe(self, agent: Any) -> Any:
        return self._binned(agent, self.env.observe(agent))


class BinnedParallel(_BinnedPlayers, BaseParallelWrapper[Any, Any, Any]):
    """A parallel PettingZoo environment whose players observe the number of a cell."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        seen, infos = self.env.reset(seed=seed, options=options)
        return {agent: self._binned(agent, each) for agent, each in seen.items()}, infos

    def step(self, actions: dict[Any, Any]) -> Any:
        seen, *rest = self.env.step(actions)
        return {agent: self._binned(agent, each) for agent, each in seen.items()}, *rest


def binned(env: Any, bins: Any = None) -> Any:
    """Wrap a Gymnasium or PettingZoo environment so that its `Box` observations are cells.

    A bound that neither `bins` nor the space gives is the 1st or 99th percentile of what seeded
    random play sees on a copy of `env`, so the cells are the same every time.

    Args:
        env: A Gymnasium environment, or a parallel or AEC PettingZoo one.
        bins: The `bins` of `BinObservations`, or a dict of its `bins`, `low` and `high`. For
            PettingZoo, it may be a dict of either by player. By default, each dimension has up to
            6 bins, and there are at most 100,000 cells.
    """
    settings = bin_settings(env, bins)
    if isinstance(env, gym.Env):
        return BinObservations(env, **settings)
    return BinnedAEC(env, settings) if isinstance(env, AECEnv) else BinnedParallel(env, settings)


def bin_settings(env: Any, bins: Any = None) -> dict[Any, Any]:
    """`bins` with every count and bound filled in, so that `binned` has no need to play."""
    if not (isinstance(env, gym.Env) or is_game(env)):
        raise TypeError(f"bins need a Gymnasium or PettingZoo environment, not {env!r}")
    spaces = {who: spaces_of(env, who)[0] for who in (players_of(env) if is_game(env) else [None])}
    boxes = {player: box for player, space in spaces.items() if (box := box_in(space)) is not None}
    if not boxes:
        raise TypeError(f"bins need Box observations, not {next(iter(spaces.values()))}")
    by_player = isinstance(bins, Mapping) and bins and set(bins) <= set(boxes)
    given = bins if by_player else dict.fromkeys(boxes, bins)
    play = cache(partial(_seen_in_random_play, env, spaces))
    settings = {who: _filled_in(each, boxes[who], who, play) for who, each in given.items()}
    return settings[None] if isinstance(env, gym.Env) else settings


def bins_that_fit(box: Box, most: int, cells: int) -> int:
    """The most bins for each dimension, up to `most`, that make no more than `cells` cells."""
    dimensions = math.prod(box.shape)
    fitting = [bins for bins in range(2, most + 1) if bins**dimensions <= cells]
    if not fitting:
        raise ValueError(f"a Box of {dimensions:,} numbers is too large to cut into bins")
    return fitting[-1]


def _seen_in_random_play(env: Any, spaces: dict[Any, Any]) -> dict[Any, list[Any]]:
    """What each player sees in seeded random play on a copy. A lone player's name is None."""
    env, sightings = copy_of(env, "Give bins a low and a high"), []
    if getattr(env.unwrapped, "render_mode", None) == "human":
        env.unwrapped.render_mode = None
    # A space may belong to the class, and so be the original's too.
    actions = deepcopy({player: spaces_of(env, player)[1] for player in spaces})
    for seed, space in enumerate(actions.values()):
        space.seed(seed)

    def act(player: Any, observation: Any, mask: Any) -> Any:
        if isinstance(env, AECEnv):
            sightings.append((player, observation))
        space = actions[player]
        if isinstance(mask, tuple):
            return space.sample(tuple(np.asarray(part, np.int8) for part in mask))
        return space.sample() if mask is None else space.sample(np.asarray(mask, np.int8))

    def observe(player: Any, transition: Transition, _: Any) -> None:
        if transition[3] is not None and (any(transition[4:]) or not isinstance(env, AECEnv)):
            sightings.append((player, transition[3]))

    players = {name: (partial(act, name), [partial(observe, name)]) for name in actions}
    while len(sightings) < (wanted := _RANDOM_STEPS * len(actions)):
        start = env.reset(seed=None if sightings else 0)
        if is_game(env):
            play_game(env, start, wanted, players)
        else:
            play_alone(env, start, wanted, *players[None])
    seen: dict[Any, list[Any]] = {name: [] for name in actions}
    for name, each in sightings[:wanted]:
        seen[name].append(np.ravel(each[key] if (key := _key_in(spaces[name])) else each))
    return seen


def box_in(space: gym.Space[Any]) -> Box | None:
    """The space itself, or what it has beside an action mask."""
    inner = space.spaces.get(_key_in(space)) if isinstance(space, Dict) else space
    return inner if isinstance(inner, Box) else None


def _key_in(space: Any) -> Any:
    """PettingZoo keeps it under "observation", and RLlib under "observations"."""
    return isinstance(space, Dict) and "observation" + "s" * ("observations" in space.spaces)


def _axes(box: Box, bins: Any, low: Any = None, high: Any = None) -> list[Axis]:
    cuts = map(_count_or_edges, _for_each("bins", bins, box.shape))
    return list(zip(cuts, _bounds("low", low, box), _bounds("high", high, box), strict=True))


def _filled_in(bins: Any, box: Box, player: Any, play: Callable[[], Any]) -> dict[str, Any]:
    """The three arguments, each with a value for every dimension, nested like the space."""
    given = dict(bins) if isinstance(bins, Mapping) else {"bins": bins}
    checks.some_of("key of bins", given, _ARGUMENTS)
    if given.get("bins") is None:
        given["bins"] = bins_that_fit(box, _DEFAULT_BINS, _DEFAULT_CELLS)
    axes = _axes(box, **given)
    for at, (cut, low, high) in enumerate(axes):
        if box.low.flat[at] == box.high.flat[at]:
            axes[at] = 1, low, high
        elif isinstance(cut, int) and cut > 1 and max(abs(low), abs(high)) >= _UNBOUNDED:
            axes[at] = _closed(at, axes[at], play()[player])
    columns = (np.fromiter(each, object).reshape(box.shape) for each in zip(*axes, strict=True))
    return {name: column.tolist() for name, column in zip(_ARGUMENTS, columns, strict=True)}


def _closed(dimension: int, axis: Axis, seen: list[Any]) -> Axis:
    """Take the missing bounds from observations. A dimension that never varies gets one bin."""
    column = [float(each[dimension]) for each in seen if math.isfinite(each[dimension])]
    if not column:
        raise ValueError(f"Random play shows no range for dimension {dimension}: give bounds")
    count, given = axis[0], np.array(axis[1:], float)
    # A value that seldom varies has equal percentiles, and then its extremes serve.
    for shares in ([0.01, 0.99], [0, 1]):
        low, high = np.where(abs(given) < _UNBOUNDED, given, np.quantile(column, shares)).tolist()
        if low < high:
            return count, low, high
    return 1, low, high


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or np.ndim(value) > 0


def _for_each(name: str, values: Any, shape: tuple[int, ...]) -> list[Any]:
    """One entry for each dimension, from one for all or from lists nested like the space."""
    if not _is_list(values):
        return [values.item() if isinstance(values, np.ndarray) else values] * math.prod(shape)
    entries = [values]
    for length in shape:
        if not all(_is_list(each) and len(each) == length for each in entries):
            raise ValueError(f"{name} must be one value or have the shape {shape}, not {values!r}")
        entries = [entry for each in entries for entry in each]
    return entries


def _count_or_edges(cut: Any) -> int | list[float]:
    if not _is_list(cut):
        return checks.whole_number("bins", cut, 1)
    # An infinite edge at either end adds no bin.
    edges = [checks.number("An edge in bins", each) for each in cut if each not in _INFINITE]
    if any(left >= right for left, right in pairwise(edges)):
        raise ValueError(f"The edges in bins must rise, but they are {edges}")
    return edges


def _bounds(name: str, given: Any, box: Box) -> list[float]:
    # A Box of integers holds an infinite bound as the end of its type's range.
    ends, is_bounded = getattr(box, name), box.bounded_below if name == "low" else box.bounded_above
    if ends.dtype.kind in "iu" and ends.itemsize >= 4:
        is_bounded = is_bounded & (abs(ends * 1.0) < np.iinfo(ends.dtype).max)
    ends = np.where(is_bounded, ends, -np.inf if name == "low" else np.inf)
    pairs = zip(_for_each(name, given, box.shape), ends.flat, strict=True)
    bounds = [float(own) if value is None else value for value, own in pairs]
    return [float(each) if each in _INFINITE else checks.number(name, each) for each in bounds]


def _inner_edges(dimension: int, cut: int | list[float], low: float, high: float) -> list[float]:
    if not isinstance(cut, int):
        return cut
    if cut == 1:
        return []
    if not -_UNBOUNDED < low < high < _UNBOUNDED:
        raise ValueError(
            f"Dimension {dimension} runs from {low:g} to {high:g}, which cannot be cut into bins: "
            "give finite low and high, with low below high"
        )
    return np.linspace(low, high, cut + 1)[1:-1].tolist()
