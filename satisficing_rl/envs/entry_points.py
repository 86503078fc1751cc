"""What `gym.make_vec` and `pettingzoo.make` call for the registered environments."""

from functools import partial
from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils import AssertOutOfBoundsWrapper, parallel_to_aec

from satisficing_rl.envs import catalog
from satisficing_rl.envs.copies import make_parallel
from satisficing_rl.envs.parallel import ParallelCopies
from satisficing_rl.envs.vector import TableVectorEnv


def vector(
    kind: type,
    num_envs: int = 1,
    max_episode_steps: int | None = None,
    autoreset_mode: Any = "NextStep",
    **kwargs: Any,
) -> TableVectorEnv:
    return TableVectorEnv(kind(**kwargs), num_envs, max_episode_steps, autoreset_mode)


# Gymnasium does not tell an entry point which id it serves, so each class has its own.
VectorSuboptimaWorld = partial(vector, catalog.SuboptimaWorld)
VectorWindyGridworld = partial(vector, catalog.WindyGridworld)
VectorGridWorld = partial(vector, catalog.GridWorld)
VectorBernoulliBandit = partial(vector, catalog.BernoulliBandit)


def parallel(env_id: str, max_cycles: int | None = None, **kwargs: Any) -> ParallelCopies:
    # One count of cycles does the work of a TimeLimit for each agent.
    max_cycles = kwargs.pop("max_episode_steps", max_cycles)
    return make_parallel(env_id, max_cycles=max_cycles, max_episode_steps=-1, **kwargs)


def aec(env_id: str, **kwargs: Any) -> AECEnv[str, Any, Any]:
    # A bad action is refused on its own turn, not when the last agent of the cycle has acted.
    return AssertOutOfBoundsWrapper(parallel_to_aec(parallel(env_id, **kwargs)))
