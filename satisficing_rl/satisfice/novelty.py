"""How new an observation is: the mean of 1 / √visits over a few coarse, shifted grids.

So that visits repeat among many dimensions, a grid covers only three: the first, in an order of
its own, that are not at their median. That skips constants, and counts one-hot states exactly.
"""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from satisficing_rl.engine.compiler import entry_point
from satisficing_rl.envs.episodes import Transition, Watcher
from satisficing_rl.members.observations import Observations, units_of

CELL_WIDTHS = np.geomspace(0.3, 1.2, 8)
"""One grid has cells of each of these widths, in standard deviations."""
GRID_DIMENSIONS = 3
COUNTERS = 2**16
MEASURED_NUMBERS = 2**19
"""`Novelty` takes its units from the first observations that hold this many numbers in all."""
LARGEST_BONUS = 10
BONUS_MEMORY = 2000
"""About how many steps the usual novelty is a mean of."""

Array = np.ndarray


def _tally(scores: Array, grids: Any, visits: Array, added: int, novelty: Array) -> None:
    """Hash each row's cell in each grid to a counter, add to it, and read it."""
    orders, offsets = grids
    for row in range(len(scores)):
        for grid in range(len(orders)):
            key, covered = grid, 0
            for axis in orders[grid]:
                if scores[row, axis]:
                    cell = math.floor(scores[row, axis] / CELL_WIDTHS[grid] + offsets[grid, axis])
                    key, covered = (key * 1_000_003 + axis + 1) * 998_244_353 + cell, covered + 1
                    if covered == GRID_DIMENSIONS:
                        break
            counter = (key * 0x2545F4914F6CDD1D >> 40) % COUNTERS
            visits[counter] += added
            novelty[row] += 1 / math.sqrt(max(visits[counter], 1)) / len(orders)


tally = entry_point(_tally, ())


class Grids:
    """Counts the visits to rows of `size` standard scores, which are float32."""

    def __init__(self, size: int) -> None:
        priorities, offsets = np.random.default_rng(0).random((2, len(CELL_WIDTHS), size))
        self._grids, self.visits = (priorities.argsort(), offsets), np.zeros(COUNTERS, np.int32)

    def novelty(self, scores: Array, *, visit: bool = False) -> Array:
        """Each row's novelty, from 0 to 1. With `visit`, the row is counted first."""
        novelty = np.zeros(len(scores))
        tally(scores, self._grids, self.visits, int(visit), novelty)
        return novelty


class Novelty:
    """The novelty of a stream of observations, in units that it finds as they come."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self._observations = Observations(space)
        self._is_label = np.array([len(labels) > 0 for labels in self._observations.categories])
        self._grids, self._measured = Grids(len(self._is_label)), np.zeros((0, len(self._is_label)))
        self._since: list[Array] = []
        self._count = 0

    def visit(self, observations: Any, is_batch: bool = True) -> Array:
        """Count a batch of observations, or just one, and give the novelty of each."""
        rows = self._observations.rows(observations, is_batch)
        if self._measured.size < MEASURED_NUMBERS:
            self._since.append(rows)
            self._count += len(rows)
            if self._count >= 2 * len(self._measured):
                self._measure(earlier=self._count - len(rows))
        return self._grids.novelty(self._scores(rows), visit=True)

    def _measure(self, earlier: int) -> None:
        """Take new units, and count the earlier visits again in them."""
        self._measured, self._since = np.concatenate([self._measured, *self._since]), []
        self._centre, spread = units_of(self._measured)
        self._spread = np.where(self._is_label, 0.5 / CELL_WIDTHS.max(), spread)  # A cell for each.
        self._grids.visits[:] = 0
        self._grids.novelty(self._scores(self._measured[:earlier]), visit=True)

    def _scores(self, rows: Array) -> Array:
        scores = (rows - self._centre) / self._spread
        return np.minimum(np.maximum(scores, -1e9), 1e9).astype(np.float32)


class Bonus:
    """Pays r + w min(novelty / usual novelty − 1, 10), where w is the shortfall for each step.

    An ending with a return that is `ruled_out` costs 10 w and earns nothing, or a learner that
    discounts would always go back to the lesser goal. While nothing is, the rewards are left alone.
    """

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.weight, self.ruled_out = 0.0, -math.inf
        self._novelty, self._usual, self._count = Novelty(space), 1.0, 0

    @property
    def is_paid(self) -> bool:
        return self.ruled_out > -math.inf

    def pay(self, observations: Any, rewards: Any, final_returns: Any) -> Any:
        """The rewards for a step, or a batch. One that ends no episode has a final return of ∞."""
        if not self.is_paid:
            return rewards
        novelty = self._novelty.visit(observations, isinstance(rewards, np.ndarray))
        self._count = min(self._count, BONUS_MEMORY) + len(novelty)
        self._usual += (novelty.sum() - len(novelty) * self._usual) / self._count
        paid = rewards + self.weight * np.minimum(novelty / self._usual - 1, LARGEST_BONUS)
        fined = np.minimum(rewards, 0) - self.weight * LARGEST_BONUS
        return np.where(final_returns <= self.ruled_out, fined, paid)

    def paying(self, observe: Watcher) -> Watcher:
        """Shows a learner's `observe` one episode, with those rewards."""
        total = 0.0

        def show(transition: Transition, mask: Any) -> None:
            nonlocal total
            seen, action, reward, after, terminated, truncated = transition
            total += reward
            paid = self.pay(after, reward, total if terminated else math.inf)
            observe((seen, action, paid.item(), after, terminated, truncated), mask)

        return show
