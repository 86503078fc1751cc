"""What `gym.make_vec` and `pettingzoo.make` call for the registered environments."""

from functools import partial
from typing import Any

from gymnasium.vector import SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TimeLimit
from pettingzoo import AECEnv
from pettingzoo.utils import AssertOutOfBoundsWrapper, parallel_to_aec

from satisficing_rl import checks
from satisficing_rl.envs import catalog
from satisficing_rl.envs.base import whole_value
from satisficing_rl.envs.parallel import ParallelCopies, make_parallel
from satisficing_rl.envs.vector import MAX_COPIES, TableVectorEnv, has_one_table


def vector(
    kind: type,
    num_envs: int = 1,
    max_episode_steps: int | None = None,
    autoreset_mode: Any = "NextStep",
    **kwargs: Any,
) -> VectorEnv[Any, Any, Any]:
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
    return partial(vector, getattr(catalog, name.removeprefix("Vector")))


def parallel(env_id: str, max_cycles: int | None = None, **kwargs: Any) -> ParallelCopies:
    # One count of cycles does the work of a TimeLimit for each agent.
    max_cycles = kwargs.pop("max_episode_steps", max_cycles)
    return make_parallel(env_id, max_cycles=max_cycles, max_episode_steps=-1, **kwargs)


def aec(env_id: str, **kwargs: Any) -> AECEnv[str, Any, Any]:
    return _CheckedTurns(parallel_to_aec(parallel(env_id, **kwargs)))


class _CheckedTurns(AssertOutOfBoundsWrapper[str, Any, Any]):
    """Refuses a bad action on its own turn, not when the last agent of the cycle has acted."""

    def step(self, action: Any) -> None:
        number = action if type(action) is int else whole_value(action)
        super().step(action if number is None else number)
