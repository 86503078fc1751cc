"""The policy that searches: it heads for the observations that have been seen least."""

import numpy as np

from satisficing_rl.agents.continuous import settings
from satisficing_rl.agents.continuous.critic import Backup, Critic
from satisficing_rl.agents.continuous.memory import Memory, Steps
from satisficing_rl.agents.continuous.network import Array
from satisficing_rl.agents.continuous.settings import EXPLORER_GAMMA as GAMMA
from satisficing_rl.engine.streams import Stream, next_words
from satisficing_rl.satisfice.novelty import Grids

BACKUP = Backup(GAMMA, settings.EXPLORER_TRACE, 0.0, settings.REAL_CORRECTION, 0.0, 1 / (1 - GAMMA))


class Explorer(Grids):
    """A critic whose reward is the novelty of the remembered observations."""

    def __init__(self, size: int, n_actions: int, width: int, random: np.random.Generator) -> None:
        super().__init__(size)
        self.critic, self.counted = Critic(size, n_actions, width, random), 0
        self.dither, self.repeats = np.zeros((1, n_actions)), 0

    def forget_visits(self) -> None:
        """Count anew from the oldest row, after the memory's units have changed."""
        self.visits[:], self.counted = 0, 0

    def count_visits(self, memory: Memory) -> None:
        uncounted = np.arange(max(self.counted, memory.written - len(memory)), memory.written)
        self.novelty(memory.inputs(uncounted % len(memory)), visit=True)
        self.counted = memory.written

    def lesson(self, steps: Steps, is_real: bool) -> tuple[Array, Array]:
        """The critic's targets for these steps, with the novelty of each outcome as its reward."""
        novelty = self.novelty(steps.inputs)
        outcome = np.roll(novelty, -1)
        # An ending counts as staying there for ever. Otherwise the search would avoid every goal.
        # An imagined one is followed by a restart, so the place before it stands in for it.
        rewards = np.where(
            steps.terminated, (outcome if is_real else novelty) / (1 - GAMMA), outcome
        )
        return self.critic.targets(steps._replace(rewards=rewards), BACKUP)

    def dithered(self, liking: Array, episodes_per_step: float, stream: Stream) -> Array:
        """These preferences, or now and then random ones that last (Dabney et al., 2021).

        Novelty does not tell actions apart, so even the shortest episodes get about one such run.
        """
        if self.repeats <= 0:
            word = next_words(stream)
            if word >= max(settings.DITHER_CHANCE, episodes_per_step) * 2**64:
                return liking
            random = np.random.default_rng(word)
            self.dither = random.random(liking.shape)
            self.repeats = int(settings.LONGEST_DITHER ** random.random())
        self.repeats -= 1
        return self.dither
