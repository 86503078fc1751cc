"""A world with a map: the rules of movement, and the table that they give."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from satisficing_rl import checks
from satisficing_rl.envs.base import listed
from satisficing_rl.envs.maps import MAX_SIDE, place_of
from satisficing_rl.envs.rendering import Map
from satisficing_rl.envs.table_env import TableEnv
from satisficing_rl.envs.world import World, check_size

MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])
"""Each action's (row, column) step: up, right, down, left, then the diagonals from up-right."""

_CLOCKWISE = {4: [0, 1, 2, 3], 8: [0, 4, 1, 5, 2, 6, 3, 7]}


class GridEnv(TableEnv):
    """An observation is `row * width + column`. `GridWorld` describes each rule."""

    def __init__(
        self,
        map: Map,
        render_mode: str | None = None,
        moves: int = 4,
        wind: Sequence[int] | None = None,
        gusts: float = 0.0,
        slip: float = 0.0,
        step_cost: float = 0.0,
        edge_cost: float = 0.0,
        reward_noise: float = 0.0,
    ) -> None:
        if checks.whole_number("moves", moves) not in _CLOCKWISE:
            raise ValueError(f"moves must be 4 or 8, not {moves}")
        if wind is not None:
            winds = listed("wind", wind, map.walls.shape[1], "column")
            wind = tuple(checks.whole_number("wind", each, -MAX_SIDE, MAX_SIDE) for each in winds)
        self.map = self.picture = replace(map, wind=wind) if wind and any(wind) else map
        self.probe, self.moves, self.wind = map.probe, moves, wind
        self.gusts = checks.number("gusts", gusts, 0, 1)
        self.slip = checks.number("slip", slip, 0, 1)
        self.step_cost = checks.number("step_cost", step_cost)
        self.edge_cost = checks.number("edge_cost", edge_cost)
        self.reward_noise = checks.number("reward_noise", reward_noise, 0)
        if gusts and not self.map.wind:
            raise ValueError("gusts vary the wind, but this world has no wind")
        super().__init__(self._table(), render_mode)

    def _table(self) -> World:
        """Work out every outcome, and check that the best goal can be reached."""
        n_states = self.map.walls.size
        chances = list(product(_spread(self.slip), _spread(self.gusts)))
        shape = (n_states, self.moves, len(chances))
        check_size(*shape)

        next_state, off_edge = np.empty(shape, np.int64), np.empty(shape, np.bool_)
        ring = _CLOCKWISE[self.moves]
        for outcome, ((turn, _), (gust, _)) in enumerate(chances):
            taken = [ring[(ring.index(action) + turn) % self.moves] for action in range(self.moves)]
            next_state[..., outcome], off_edge[..., outcome] = self._land(MOVES[taken], gust)

        is_goal, prize = np.zeros(n_states, np.bool_), np.zeros(n_states)
        is_goal[list(self.map.goals)] = True
        prize[list(self.map.goals)] = list(self.map.goals.values())
        terminated = is_goal[next_state]
        reward = prize[next_state] - self.step_cost - self.edge_cost * off_edge
        noise = np.where(terminated, self.reward_noise, 0.0)

        # No step starts from a goal or a wall. As in Gymnasium's toy text, they absorb.
        ends = np.flatnonzero(is_goal | self.map.walls.ravel())
        next_state[ends] = ends[:, None, None]
        terminated[ends], reward[ends], noise[ends] = True, 0, 0

        self._check_best_goal_in_reach(next_state)
        start = np.zeros(n_states)
        start[self.map.starts] = 1 / len(self.map.starts)
        probability = np.broadcast_to([slip * gust for (_, slip), (_, gust) in chances], shape)
        return World(probability, next_state, reward, noise, terminated, start)

    def _land(
        self, steps: NDArray[np.int64], gust: int
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Where each step from each state ends, and whether it ended off the grid."""
        walls = self.map.walls
        height, width = walls.shape

        def nearest_cell(row: NDArray[np.int64], column: NDArray[np.int64]) -> NDArray[np.int64]:
            return row.clip(0, height - 1) * width + column.clip(0, width - 1)

        row, column = np.divmod(np.arange(walls.size)[:, None], width)
        push = np.array(self.wind or [0] * width)[column]
        push += gust * np.sign(push)
        free = ~walls.take(nearest_cell(row + steps[:, 0], column + steps[:, 1]))
        row, column = row + free * steps[:, 0], column + free * steps[:, 1]

        # The wind carries the agent as far as the next wall in its column.
        rows, far = np.arange(height)[:, None], 3 * MAX_SIDE
        ceiling = np.maximum.accumulate(np.where(walls, rows + 1, -far))
        floor = np.minimum.accumulate(np.where(walls, rows - 1, far)[::-1])[::-1]
        cell = nearest_cell(row, column)
        row = (row + push).clip(ceiling.take(cell), floor.take(cell))
        off_edge = (row < 0) | (row >= height) | (column < 0) | (column >= width)
        return nearest_cell(row, column), off_edge

    def _check_best_goal_in_reach(self, next_state: NDArray[np.int64]) -> None:
        """A best goal that is cut off is a slip in the map. A hazard or a lesser goal may be."""
        prizes = {
            state: pay for state, pay in self.map.goals.items() if state not in self.map.holes
        }
        if (best := max(prizes.values())) < 0:
            return
        reached, frontier = set(), set(self.map.starts)
        while frontier:
            if best in map(prizes.get, frontier):
                return
            reached |= frontier
            frontier = set(next_state[list(frontier)].ravel().tolist()) - reached
        place = place_of(max(prizes, key=prizes.__getitem__), self.map.walls.shape[1])
        raise ValueError(f"The best goal {best:g} at {place} is unreachable from the start")


def _spread(chance: float) -> list[tuple[int, float]]:
    """(offset, probability) of a quantity that is off by one, either way, with this chance."""
    offsets = [(0, 1 - chance), (-1, chance / 2), (1, chance / 2)]
    return [(offset, probability) for offset, probability in offsets if probability > 0]
