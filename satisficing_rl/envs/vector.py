"""Many copies of one world, stepped together by NumPy."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers import TimeLimit
from numpy.typing import ArrayLike, NDArray

from satisficing_rl import checks
from satisficing_rl.envs import catalog, rendering
from satisficing_rl.envs.sampling import Lookup, Streams, gaussian, thresholds
from satisficing_rl.envs.table_env import TableEnv

MAX_COPIES = 1_000_000
_NEVER = 2**62

States = NDArray[np.int64]
Flags = NDArray[np.bool_]


def has_one_table(env: object) -> bool:
    """Whether `TableVectorEnv` can step copies of this unwrapped environment together."""
    return isinstance(env, TableEnv) and not env.changes_every and not env.world.has_masks


class TableVectorEnv(catalog.FixedSettings, VectorEnv[States, Any, Any]):
    """What `gym.make_vec` returns. From the same seeds it matches `SyncVectorEnv` step for step.

    Args:
        env: The environment whose world each copy has.
        num_envs: The number of copies.
        max_episode_steps: The step limit. None and -1 mean that there is none.
        autoreset_mode: One of Gymnasium's `AutoresetMode`s, or its value.
    """

    def __init__(
        self,
        env: TableEnv,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        if not has_one_table(env):
            raise ValueError(f"{env} changes or has action masks, so it needs a SyncVectorEnv")
        self.num_envs = checks.whole_number("num_envs", num_envs, 1, MAX_COPIES)
        self._limit = _NEVER
        if max_episode_steps not in (None, -1):
            self._limit = checks.whole_number("max_episode_steps", max_episode_steps, 1, _NEVER)
        name = getattr(autoreset_mode, "value", autoreset_mode)
        mode = checks.one_of("autoreset_mode", name, [each.value for each in AutoresetMode])
        self.autoreset_mode = AutoresetMode(mode)
        self.metadata = env.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = env.render_mode
        self.single_observation_space = env.observation_space
        self.single_action_space = env.action_space
        self.observation_space = batch_space(env.observation_space, self.num_envs)
        self.action_space = batch_space(env.action_space, self.num_envs)
        self._env, self._table = env, _Table(Lookup(env.world))
        self._streams = Streams(self.num_envs if self._table.draws else 1)

        # A state is kept as the index of its first row in the table.
        self._rows: Any = None
        self._ended = np.zeros(self.num_envs, np.bool_)
        self._clock = 0
        self._deadlines = np.zeros(self.num_envs, np.int64)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[States, dict[str, Any]]:
        """Reset every copy, or those in `options["reset_mask"]`. Copy i gets `seed + i`."""
        seeds, copies = self._seeds(seed), self._chosen(options or {})
        super().reset(seed=seeds[0])
        if self._table.draws and (seed is not None or self._rows is None):
            for copy in copies.tolist():
                self._streams.seed(copy, seeds[copy])
        states = np.empty(self.num_envs, np.int64) if self._rows is None else self._states()
        self._restart(states, copies)
        self._rows = states * self._table.n_actions
        if self.render_mode == "human":
            self.render()
        return states, {}

    def step(
        self, actions: ArrayLike
    ) -> tuple[States, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        table, mode = self._table, self.autoreset_mode
        outcomes = self._checked(actions) + self._rows
        if mode is AutoresetMode.DISABLED and np.count_nonzero(self._ended):
            raise ResetNeeded(
                f"Copy {self._ended.argmax()} has ended: reset it with the option reset_mask"
            )
        self._clock += 1
        restarting = self._ended.nonzero()[0]
        outcomes[restarting] = table.restart_row
        self._deadlines[restarting] = self._clock + self._limit
        if table.random:
            uniform = self._streams.draw()
            outcomes = table.outcomes(outcomes, uniform)

        states, rewards = table.next_state.take(outcomes), table.reward.take(outcomes)
        if table.random_start:
            states[restarting] = table.starts(uniform[restarting])
        if table.noisy:
            noisy = table.has_noise.take(outcomes).nonzero()[0]
            normals = list(map(gaussian, self._streams.draw(noisy).tolist()))
            rewards[noisy] += table.reward_noise.take(outcomes[noisy]) * normals
        terminated, truncated = table.terminated.take(outcomes), self._deadlines == self._clock
        self._ended = terminated | truncated

        infos = self._restart_now(states) if mode is AutoresetMode.SAME_STEP else {}
        self._rows = states * table.n_actions
        if self.render_mode == "human":
            self.render()
        return states, rewards, terminated, truncated, infos

    def render(self) -> Any:
        if self._rows is None:
            raise ResetNeeded("Call reset before render")
        frames = tuple(map(self._env.frame, self._states().tolist()))
        if self.render_mode == "human":
            return rendering.show(rendering.tile(frames), self.metadata)
        return frames

    def close_extras(self, **kwargs: Any) -> None:
        self._env.close()

    def _states(self) -> States:
        return self._rows // self._table.n_actions

    def _restart(self, states: States, copies: NDArray[np.intp]) -> None:
        table = self._table
        states[copies] = table.starts(self._streams.draw(copies) if table.random else 0.0)
        self._deadlines[copies] = self._clock + self._limit
        self._ended[copies] = False

    def _restart_now(self, states: States) -> dict[str, Any]:
        """Restart the copies that have just ended, and return where they ended as infos."""
        ended, copies = self._ended.copy(), self._ended.nonzero()[0]
        if not copies.size:
            return {}
        final = np.empty(self.num_envs, object)
        final[copies] = states[copies]
        self._restart(states, copies)
        return {
            "final_obs": final,
            "_final_obs": ended,
            "final_info": {},
            "_final_info": ended.copy(),
        }

    def _checked(self, actions: ArrayLike) -> States:
        if self._rows is None:
            raise ResetNeeded("Call reset before step")
        given = np.asarray(actions)
        if given.shape != self._rows.shape or given.dtype.kind not in "iu":
            # A column is taken too, and so are whole values held as floats or booleans.
            fits = given.shape in ((self.num_envs,), (self.num_envs, 1))
            with np.errstate(invalid="ignore"):
                if not (fits and given.dtype.kind in "biuf" and (given.astype(int) == given).all()):
                    raise ValueError(
                        f"actions must be {self.num_envs} whole numbers, "
                        f"not {given.dtype} values with the shape {given.shape}"
                    )
            given = given.ravel()
        whole = given.astype(np.int64, copy=False)
        # Read as unsigned, a negative action is the largest. argmax is quicker than max.
        worst, last = whole.view(np.uint64).argmax(), self._table.last_action
        if not 0 <= whole.item(worst) <= last:
            raise ValueError(f"actions[{worst}] must be from 0 to {last}, not {given[worst]}")
        return whole

    def _seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not np.iterable(seed):
            first = checks.whole_number("seed", seed)
            return range(first, first + self.num_envs)
        seeds = [None if each is None else checks.whole_number("seed", each) for each in seed]
        if len(seeds) != self.num_envs:
            raise ValueError(f"seed must list {self.num_envs} seeds, not {len(seeds)}")
        return seeds

    def _chosen(self, options: dict[str, Any]) -> NDArray[np.intp]:
        mask = np.asarray(options.get("reset_mask", np.ones(self.num_envs, np.bool_)))
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, not {mask!r}")
        if self._rows is None and not mask.all():
            raise ResetNeeded("The first reset must be of every copy, with no reset_mask")
        return mask.nonzero()[0]


class _Table:
    """A world as flat arrays, with a row for each state and action and one more that restarts."""

    def __init__(self, lookup: Lookup) -> None:
        world = lookup.world
        # Numbers are kept as 0-d arrays, which NumPy need not convert at every step.
        self.n_actions, self._n_outcomes = np.array(world.n_actions), np.array(world.n_outcomes)
        self.random, self.noisy = lookup.random, lookup.noisy
        self.draws, self.random_start = self.random or self.noisy, len(lookup.starts) > 1
        self.last_action, self.restart_row = world.n_actions - 1, world.n_states * world.n_actions
        self._starts = np.array(lookup.starts)
        self._start_thresholds = np.array(lookup.start_thresholds)

        def with_restart(array: NDArray[Any], value: object) -> NDArray[Any]:
            return np.append(array, np.full(world.n_outcomes, value, array.dtype))

        self.next_state = with_restart(world.next_state, lookup.starts[0])
        self.reward = with_restart(world.reward, 0)
        self.reward_noise = with_restart(world.reward_noise, 0)
        self.has_noise = self.reward_noise > 0
        self.terminated = with_restart(world.terminated, False)
        sums = with_restart(thresholds(world.probability), 1).reshape(-1, world.n_outcomes)
        # On a grid every row has the same chances, which then need no look-up.
        self._shared = bool((sums[:-1] == sums[0]).all())
        self._thresholds = [np.array(each) for each in (sums[0] if self._shared else sums.T)[:-1]]

    def outcomes(self, rows: States, uniform: NDArray[np.float64]) -> States:
        outcomes = rows * self._n_outcomes
        for threshold in self._thresholds:
            outcomes += uniform >= (threshold if self._shared else threshold.take(rows))
        return outcomes

    def starts(self, uniform: NDArray[np.float64] | float) -> Any:
        return self._starts[self._start_thresholds.searchsorted(uniform, side="right")]


def make_vector(
    kind: type,
    num_envs: int = 1,
    max_episode_steps: int | None = None,
    autoreset_mode: Any = "NextStep",
    **kwargs: Any,
) -> VectorEnv[Any, Any, Any]:
    """What `gym.make_vec` calls for the registered environments."""
    if has_one_table(env := kind(**kwargs)):
        return TableVectorEnv(env, num_envs, max_episode_steps, autoreset_mode)

    def make() -> Any:
        env = kind(**kwargs)
        return env if max_episode_steps in (None, -1) else TimeLimit(env, max_episode_steps)

    count = checks.whole_number("num_envs", num_envs, 1, MAX_COPIES)
    return SyncVectorEnv([make] * count, autoreset_mode=autoreset_mode)


def __getattr__(name: str) -> Any:
    """`VectorRiverSwim` and so on, as Gymnasium does not tell an entry point which id it serves."""
    if not name.startswith("Vector"):
        raise AttributeError(name)
    return partial(make_vector, getattr(catalog, name.removeprefix("Vector")))
