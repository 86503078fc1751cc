"""The best that any policy can do, by backward induction on the table."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve

from satisficing_rl import checks
from satisficing_rl.envs.continuous import ContinuousSuboptimaWorld
from satisficing_rl.envs.reader import plain_env, table_of
from satisficing_rl.envs.world import World

MAX_SWEEPS = 100_000
_SWEEPS_PER_LEAP = 2000
_ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False)
class Solution:
    """The expected returns of the best play, with the whole step limit still to use.

    Attributes:
        best_return: From the start.
        values: From each state.
        q: From each state and action. It is −∞ for an action that the world forbids.
        policy: A best action in each state. Of equally good ones, it is the one that earns its
            return soonest. Where the step limit binds, as on FrozenLake, the best action changes
            as time runs out, and keeping to `policy` earns a little less than `best_return`.
    """

    best_return: float
    values: NDArray[np.float64]
    q: NDArray[np.float64]
    policy: NDArray[np.int64]


def best_return(env: gym.Env[Any, Any]) -> float:
    """The best expected undiscounted return that can be had within the step limit of `env`."""
    if (plain := plain_env(env)) and isinstance(plain[0], ContinuousSuboptimaWorld):
        return plain[0].best_return(plain[1])
    world, limit = _table(env)
    _, values = deque(_sweeps(world, limit), maxlen=1).pop()
    return float(world.start @ values)


def solve(env: gym.Env[Any, Any], gamma: float = 1.0) -> Solution:
    """The best return of `env`, with the values and a policy behind it.

    Args:
        env: An environment whose table of outcomes is known.
        gamma: The discount. Below 1, the result is the textbook V* and Q*, to which Q-learning
            converges: the step limit is then ignored, and `best_return` is discounted too.
    """
    gamma = checks.number("gamma", gamma, 0, 1)
    world, limit = _table(env)
    states, policy = np.arange(world.n_states), np.zeros(world.n_states, np.int64)
    for q, values in _sweeps(world, limit if gamma == 1 else None, gamma):
        # Without a discount, dawdling ties with progress. So an action is kept until it is beaten.
        beaten = np.flatnonzero(values - q[policy, states] > 16 * _ROUNDING * abs(values))
        policy[beaten] = q[:, beaten].argmax(axis=0)
    return Solution(float(world.start @ values), values, q.T.copy(), policy)


def _table(env: gym.Env[Any, Any]) -> tuple[World, int | None]:
    if (table := table_of(env)) is None:
        raise ValueError(
            f"Cannot solve {env}, because its table of outcomes is not known. The solver takes "
            "this library's environments, FrozenLake, CliffWalking and Taxi as gym.make returns "
            'them: without further wrappers, subclasses, a fickle passenger or render_mode="human"'
        )
    return table


def _sweeps(
    world: World, limit: int | None, gamma: float = 1.0
) -> Iterator[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """Yield Q[action, state] and V with 1, 2, ... steps left, up to the limit or until V settles.

    Q_k(s,a) = Σ p (r + γ V_k−1(s')), with V_0 = 0, V_k = max Q_k, and V(s') = 0 on termination.
    """
    expected_reward = np.where(world.action_mask, world.mean_reward, -np.inf).T.copy()
    goes_on = (gamma * world.probability * ~world.terminated).swapaxes(0, 1).ravel()
    row_starts = np.arange(0, goes_on.size + 1, world.n_outcomes)
    transitions = csr_array(
        (goes_on, world.next_state.swapaxes(0, 1).flatten(), row_starts),
        shape=(expected_reward.size, world.n_states),
    )
    values, exact, settled = np.zeros(world.n_states), np.zeros(world.n_states), False
    for steps_left in range(1, MAX_SWEEPS + 1):
        q = (transitions @ values).reshape(expected_reward.shape)
        q += expected_reward
        previous, values = values, q.max(axis=0)
        yield q, values
        settled = settled or (abs(values - previous) <= _ROUNDING * abs(values)).all()
        if settled or steps_left == limit:
            return
        # Sweeps converge slowly for a gamma near 1, so leap to the values of the greedy policy.
        if gamma < 1 and steps_left % _SWEEPS_PER_LEAP == 0:
            rows = q.argmax(axis=0) * world.n_states + np.arange(world.n_states)
            system = eye_array(world.n_states, format="csr") - transitions[rows]
            values = spsolve(system, expected_reward.take(rows))
            settled, exact = np.allclose(values, exact, rtol=1e-9, atol=0), values
    raise ValueError(
        f"The best return still changes after {MAX_SWEEPS:,} steps, and may be unbounded. "
        f"Make the environment with max_episode_steps of at most {MAX_SWEEPS:,}, or give solve a "
        "gamma below 1"
    )
