"""The policy that searches: it heads for the observations that have been seen least."""

import numpy as np

from satisficing_rl.agents.archive import Part
from satisficing_rl.agents.continuous.critic import Backup, Critic
from satisficing_rl.agents.continuous.memory import Memory, Steps
from satisficing_rl.agents.continuous.network import Array
from satisficing_rl.engine.compiler import entry_point
from satisficing_rl.engine.streams import Stream, next_words

CELL_WIDTHS = np.geomspace(0.3, 1.2, 8)
"""One grid has cells of each of these widths, in standard deviations."""
GRID_DIMENSIONS = 3
COUNTERS = 2**16
GAMMA = 0.93
BACKUP = Backup(
    GAMMA, trace=0.8, advantage_trace=0.0, correction=0.5, lowest=0.0, highest=1 / (1 - GAMMA)
)
DITHER_CHANCE, LONGEST_DITHER = 0.1, 8
"""How often a search takes a random action, and for up to how many steps it then keeps to it."""


def _find_cells(inputs: Array, axes: Array, offsets: Array, cells: Array) -> None:
    """Hash each row's cell in each grid to a counter."""
    for row in range(len(inputs)):
        for grid in range(len(axes)):
            key = grid
            for at in range(axes.shape[1]):
                place = inputs[row, axes[grid, at]] / CELL_WIDTHS[grid] + offsets[grid, at]
                key = key * 1_000_003 + 7919 * int(place + 100)
            cells[row, grid] = (key ^ (key >> 17)) % COUNTERS


find_cells = entry_point(_find_cells, ())


class Explorer(Part):
    """A critic whose reward is novelty: the mean of 1 / √visits over a few coarse grids.

    Each grid covers up to three of the dimensions that vary, so that visits repeat even when
    there are many.
    """

    saved = ("critic", "priorities", "offsets", "varies", "visits", "counted", "dither", "repeats")

    def __init__(self, size: int, n_actions: int, random: np.random.Generator) -> None:
        self.critic = Critic(size, n_actions, random)
        self.priorities = random.random((len(CELL_WIDTHS), size))
        self.offsets = random.random((len(CELL_WIDTHS), GRID_DIMENSIONS))
        self.varies = np.ones(size, bool)
        self.visits, self.counted = np.zeros(COUNTERS, np.int32), 0
        self.dither, self.repeats = np.zeros((1, n_actions)), 0

    def measure(self, memory: Memory) -> None:
        """Count anew from the oldest row, after the memory's units have changed."""
        self.varies = memory.units.factor > 0
        self.visits[:], self.counted = 0, 0

    def count_visits(self, memory: Memory) -> None:
        uncounted = np.arange(max(self.counted, memory.written - len(memory)), memory.written)
        cells = self._cells(memory.inputs(uncounted % len(memory)))
        np.add.at(self.visits, cells.ravel(), np.int32(1))
        self.counted = memory.written

    def novelty(self, inputs: Array) -> Array:
        visits = np.maximum(self.visits.take(self._cells(inputs)), 1)
        return np.einsum("ij->i", 1 / np.sqrt(visits, dtype=np.float32)) / len(CELL_WIDTHS)

    def lesson(self, steps: Steps, is_real: bool) -> tuple[Array, Array]:
        """The critic's targets for these steps, with the novelty of each outcome as its reward."""
        novelty = self.novelty(steps.inputs).astype(float)
        outcome = np.roll(novelty, -1)
        # An ending counts as staying there for ever. Otherwise the search would avoid every goal.
        # An imagined one is followed by a restart, so the place before it stands in for it.
        rewards = np.where(
            steps.terminated, (outcome if is_real else novelty) / (1 - GAMMA), outcome
        )
        return self.critic.targets(steps._replace(rewards=rewards), BACKUP)

    def dithered(self, liking: Array, stream: Stream) -> Array:
        """These preferences, or now and then random ones that last (Dabney et al., 2021)."""
        if self.repeats <= 0:
            word = next_words(stream)
            if word >= DITHER_CHANCE * 2**64:
                return liking
            random = np.random.default_rng(word)
            self.dither = random.random(liking.shape)
            self.repeats = int(LONGEST_DITHER ** random.random())
        self.repeats -= 1
        return self.dither

    def _cells(self, inputs: Array) -> Array:
        axes = np.argsort(self.priorities - self.varies)[:, :GRID_DIMENSIONS].copy()
        cells = np.empty((len(inputs), len(axes)), np.int64)
        find_cells(inputs, axes, self.offsets, cells)
        return cells
