"""When it searches, when the three networks are trained, and on what."""

import math

import numpy as np

from satisficing_rl.agents.continuous import settings
from satisficing_rl.agents.continuous.critic import Backup, Critic, Policy
from satisficing_rl.agents.continuous.explorer import Explorer
from satisficing_rl.agents.continuous.imagination import imagine
from satisficing_rl.agents.continuous.memory import Memory
from satisficing_rl.agents.continuous.model import LOW, Model, Sample
from satisficing_rl.agents.continuous.network import Array
from satisficing_rl.agents.continuous.settings import BATCH, HORIZON, ROUND
from satisficing_rl.engine.streams import Stream, next_words

ROWS = ROUND * BATCH


class Training:
    """The memory, and the model, the critic and the explorer that learn from it.

    Attributes:
        steady_weights: A slow average of the critic's weights, whose own policy wavers.
        imagined_ends: Where the critic's latest imagined stretches stopped, or zeros.
        due: The updates that have been earned since the last round.
        measured_at: How many rows had been written when the units were last measured.
        measured_widths: The widths of the rewards' two ranges at that time.
        steps: Those that it has trained in, of which `search_steps` searched, in `episodes`.
    """

    def __init__(self, size: int, n_actions: int, width: int, stream: Stream) -> None:
        random = np.random.default_rng(next_words(stream))
        self.memory = Memory(size, n_actions)
        self.model = Model(size, n_actions, width, random)
        self.critic = Critic(size, n_actions, width, random)
        self.explorer = Explorer(size, n_actions, width, random)
        self.steady_weights = self.critic.network.weights.copy()
        self.imagined_ends = np.zeros((ROWS // HORIZON, size + 1), np.float32)
        self.due, self.measured_at, self.measured_widths = 0.0, 0, np.full(2, -np.inf)
        self.steps = self.search_steps = self.episodes = 0

    @property
    def has_signal(self) -> bool:
        """Whether the rewards so far give any reason to prefer one policy to another."""
        return bool(np.less(*self.memory.value_range(settings.MAX_GAMMA)))

    def latest_policy(self) -> Policy:
        return Policy(self.steady_weights.copy(), self.memory.units)

    def is_search_due(self, pace: float) -> bool:
        """Searching has a share of the steps, which is at most `pace` / √episodes."""
        if not self.has_signal:
            return (self.episodes + 1) % settings.BLIND_TRIAL_EVERY > 0
        share = min(settings.SEARCH_SHARE, pace / math.sqrt(self.episodes + 1))
        return self.search_steps < share * self.steps

    def search(self, observations: Array, episode_steps: int, stream: Stream) -> Array:
        """The preferences for a step of a search. Dense rewards are a better guide than novelty."""
        is_explorers_leg = episode_steps // settings.LEG % settings.LEGS == 0 or not self.has_signal
        critic = (
            self.explorer.critic if is_explorers_leg and not self.memory.is_dense else self.critic
        )
        liking = Policy(critic.network.weights, self.memory.units).preferences(observations)
        return self.explorer.dithered(liking, self.episodes / (self.steps + 1), stream)

    def after_step(self, gamma: float, searching: bool, stream: Stream) -> None:
        self.steps, self.search_steps = self.steps + 1, self.search_steps + searching
        self.due += min(max(settings.EAGER_STEPS / self.memory.written, settings.SLOWEST), 1.0)
        if self.due < ROUND:
            return
        self.due = 0.0
        random = np.random.default_rng(next_words(stream))
        self._measure_if_due()
        self.explorer.count_visits(self.memory)
        # The model could not tell which actions an imagined state allows, and it would blur jumps.
        sample = (
            None if self.memory.has_masks or self.memory.has_jumps else self._train_model(random)
        )
        for _ in range(2 if searching and not self.memory.is_dense else 0):
            self._train_explorer(sample, random)
        if self.has_signal:
            self._train_critic(min(gamma, settings.MAX_GAMMA), sample, random)

    def _measure_if_due(self) -> None:
        """Measure the units when a fifth of the memory is new, or a range of rewards doubles."""
        memory = self.memory
        widths = np.diff(memory.reward_range).ravel()
        has_grown = memory.written - self.measured_at > min(self.measured_at, settings.CAPACITY) / 5
        if has_grown or (widths > 2 * self.measured_widths).any():
            self.measured_at, self.measured_widths = memory.written, widths
            memory.measure()
            self.model.measure(memory)
            self.explorer.forget_visits()

    def _train_model(self, random: np.random.Generator) -> Sample:
        """Rarely seen places are drawn more often, so that a well-worn path does not drown them."""
        rows = self.memory.acted_rows(2 * ROWS, random)
        if self.memory.is_dense:
            return self.model.fit(self.memory, random.choice(rows, ROWS))
        novelty = self.explorer.novelty(self.memory.inputs(rows))
        return self.model.fit(self.memory, random.choice(rows, ROWS, p=novelty / novelty.sum()))

    def _train_explorer(self, sample: Sample | None, random: np.random.Generator) -> None:
        explorer, count = self.explorer, ROUND if sample is None else 2 * settings.REAL_STRETCHES
        lessons = [explorer.lesson(self.memory.stretches(count, BATCH, random), is_real=True)]
        if sample is not None:
            world = self.model.world(self.memory.reward_range, frontier_reward=0.0)
            policy = explorer.critic.network.weights
            steps = imagine(world, policy, self.memory.n_actions, sample, random)
            lessons.append(explorer.lesson(steps, is_real=False))
        explorer.critic.fit(lessons, ROWS, settings.CRITIC_DECAY, random)

    def _train_critic(
        self, gamma: float, sample: Sample | None, random: np.random.Generator
    ) -> None:
        memory, critic, network = self.memory, self.critic, self.critic.network
        backup = Backup(
            gamma, settings.TRACE, settings.ADVANTAGE_TRACE, 1.0, *memory.value_range(gamma)
        )
        real = memory.stretches(ROUND if sample is None else settings.REAL_STRETCHES, BATCH, random)
        lessons = [critic.targets(real, backup._replace(correction=settings.REAL_CORRECTION))]
        if sample is not None:
            world = self.model.world(memory.reward_range, self._failure_reward())
            sample = sample._replace(inputs=self._carried_on(sample.inputs, random))
            steps = imagine(world, network.weights, memory.n_actions, sample, random)
            self.imagined_ends = steps.inputs[HORIZON - 1 :: HORIZON].copy()
            lessons.append(critic.targets(steps, backup))
        decay = settings.REPLAY_DECAY if sample is None else settings.CRITIC_DECAY
        critic.fit(lessons, ROWS, decay, random)
        pace = max(settings.STEADYING, BATCH / (network.updates + BATCH))
        self.steady_weights += pace * (network.weights - self.steady_weights)

    def _failure_reward(self) -> float | None:
        """The worst ending's reward, if endings can be failures. The unknown then counts as one.

        Otherwise a policy would learn to escape to where the model has never seen it fail, unless
        dense rewards hold it back.
        """
        worst = self.memory.reward_range[1, LOW]
        return worst if worst < self.critic.value_centre and not self.memory.is_dense else None

    def _carried_on(self, inputs: Array, random: np.random.Generator) -> Array:
        goes_on = (
            random.random(len(self.imagined_ends)) < settings.CARRY_ON * self.imagined_ends.any()
        )
        starts = inputs.copy()
        starts[::HORIZON][goes_on] = self.imagined_ends[goes_on]
        return starts
