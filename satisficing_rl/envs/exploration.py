"""The standard tests of exploration in tabular worlds."""

import numpy as np

from satisficing_rl import checks
from satisficing_rl.envs.maps import MAX_SIDE
from satisficing_rl.envs.rendering import Map
from satisficing_rl.envs.table_env import TableEnv
from satisficing_rl.envs.world import World, check_size


class RiverSwim(TableEnv):
    """A chain of states, with a small reward at the start and a large one far upstream.

    Action 0 drifts downstream, and pays 0.005 in the first state. Action 1 swims against the
    current, and pays 1 in the last state. Only the step limit ends an episode. The chances are
    those of Osband, Russo and Van Roy, "(More) efficient reinforcement learning via posterior
    sampling".

    Args:
        size: The number of states. Give a longer river a longer `max_episode_steps` too.
        render_mode: "ansi", "rgb_array" or "human".
    """

    def __init__(self, size: int = 6, render_mode: str | None = None) -> None:
        self.size = size = checks.whole_number("size", size, 2, MAX_SIDE)
        # The outcomes are one state downstream, the same state, and one state upstream.
        probability = np.tile([[1.0, 0.0, 0.0], [0.05, 0.6, 0.35]], (size, 1, 1))
        probability[0, 1], probability[-1, 1] = (0.0, 0.4, 0.6), (0.4, 0.6, 0.0)
        next_state = (np.arange(size)[:, None, None] + [-1, 0, 1]).clip(0, size - 1)
        reward = np.zeros((size, 2, 1))
        reward[0, 0], reward[-1, 1] = 0.005, 1.0
        world = World(probability, next_state, reward, 0.0, False, np.arange(size) == 0)
        super().__init__(world, render_mode)
        self.picture = Map(np.zeros((1, size), np.bool_), {size - 1: 1.0}, starts=[0])


class DeepSea(TableEnv):
    """A diver sinks one row a step, and finds treasure only by going right at every step.

    This is the task of Osband and others, "Behaviour suite for reinforcement learning" (bsuite).
    An observation is `row * size + column`, and `size * size` once the diver is at the bottom.

    Args:
        size: The number of rows and of columns, which is also the length of an episode.
        world_seed: The seed that decides which action goes right in each cell.
        deterministic: If false, going right fails with the chance 1 / size, and the last reward
            has standard normal noise in the two corners.
        move_cost: What it costs to go right at every step of an episode.
        render_mode: "ansi", "rgb_array" or "human".
    """

    def __init__(
        self,
        size: int = 10,
        world_seed: int = 0,
        deterministic: bool = True,
        move_cost: float = 0.01,
        render_mode: str | None = None,
    ) -> None:
        self.size = size = checks.whole_number("size", size, 1, MAX_SIDE)
        self.world_seed = checks.whole_number("world_seed", world_seed)
        self.move_cost = checks.number("move_cost", move_cost)
        if not isinstance(deterministic, bool | np.bool_):
            raise TypeError(f"deterministic must be True or False, not {deterministic!r}")
        self.deterministic = deterministic

        bottom = size * size
        row, column = np.divmod(np.arange(bottom + 1)[:, None, None], size)
        # The legacy generator gives the layout that bsuite has for the same mapping_seed.
        random = np.random.RandomState(self.world_seed % 2**32)
        right = random.binomial(1, 0.5, row.shape) == np.arange(2)[:, None]
        chances, strokes = ([1.0], [1]) if deterministic else ([1 - 1 / size, 1 / size], [1, 0])
        next_column = (column + np.where(right, strokes, -1)).clip(0, size - 1)
        next_state = np.minimum((row + 1) * size + next_column, bottom)
        reward = np.where(right & (row < size), (column == size - 1) - self.move_cost / size, 0.0)
        noisy = (row == size - 1) & np.isin(column, (0, size - 1)) & (not deterministic)
        probability = np.broadcast_to(chances, next_state.shape)
        start = np.arange(bottom + 1) == 0
        world = World(probability, next_state, reward, noisy, next_state == bottom, start)
        super().__init__(world, render_mode)

        # The cells that the diver cannot reach are drawn as walls. The last row holds the bottom.
        walls = ~np.tri(size + 1, size, dtype=np.bool_)
        walls[-1, 1:] = True
        self.picture = Map(walls, {bottom - 1: 1.0}, starts=[0])


class RandomMDP(TableEnv):
    """A Markov decision process drawn at random, in which a few actions pay much more than most.

    Each action leads to `branching` different states, with chances drawn uniformly from the
    simplex. Its reward is the fourth power of a number drawn uniformly from 0 to 1. An episode
    starts in state 0, and only the step limit ends it.

    Args:
        n_states: The number of states.
        n_actions: The number of actions.
        branching: How many states an action can lead to.
        world_seed: The seed from which the world is drawn.
        render_mode: "ansi", "rgb_array" or "human".
    """

    def __init__(
        self,
        n_states: int = 30,
        n_actions: int = 4,
        branching: int = 3,
        world_seed: int = 0,
        render_mode: str | None = None,
    ) -> None:
        self.n_states = checks.whole_number("n_states", n_states, 1)
        self.n_actions = checks.whole_number("n_actions", n_actions, 1)
        self.branching = checks.whole_number("branching", branching, 1, self.n_states)
        self.world_seed = checks.whole_number("world_seed", world_seed)
        shape = (self.n_states, self.n_actions, self.branching)
        check_size(*shape)

        random, flat = np.random.default_rng(self.world_seed), np.ones(branching)
        probability, next_state = np.empty(shape), np.empty(shape, np.int64)
        for pair in np.ndindex(shape[:2]):
            probability[pair] = random.dirichlet(flat)
            next_state[pair] = random.choice(n_states, branching, replace=False)
        reward = random.random((*shape[:2], 1)) ** 4
        world = World(probability, next_state, reward, 0.0, False, np.arange(n_states) == 0)
        super().__init__(world, render_mode)
