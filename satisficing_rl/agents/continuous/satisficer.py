"""The satisficer for continuous observations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from gymnasium import spaces

from satisficing_rl import checks
from satisficing_rl.agents import archive
from satisficing_rl.agents.base import BaseAgent
from satisficing_rl.agents.continuous import settings
from satisficing_rl.agents.continuous.memory import NO_ACTION
from satisficing_rl.agents.continuous.network import LANES, Array
from satisficing_rl.agents.continuous.settings import MAX_NUMBERS
from satisficing_rl.agents.continuous.training import Training
from satisficing_rl.engine.fields import Flag, Parameter, Variable
from satisficing_rl.engine.rules import update_mean_return
from satisficing_rl.engine.streams import Stream, checked_seed, next_words, seed_streams
from satisficing_rl.envs.reader import checked_reward, joined
from satisficing_rl.members.observations import LARGEST, Observations
from satisficing_rl.members.spaces import Numbering
from satisficing_rl.satisfice.holder import Aspirer
from satisficing_rl.satisfice.shortlist import SCREENING, Shortlist, cautious_mean

UNDECIDED, SEARCH, TRIAL, RETEST, REST = range(5)
"""What an episode is for. `REST` is a retest with no search left, and so with no training."""
_SAVED = "_training", "_shortlist", "_episode"


@dataclass
class Episode:
    """The episode under way. Its return counts for a policy only if that chose all its actions."""

    allowed: Array  # The mask under which `chosen` was.
    is_interleaved: bool = False  # Whether steps are coming from several episodes at once.
    purpose: int = UNDECIDED
    steps: int = 0
    chosen: int = NO_ACTION  # The action that `act` gave last, until it is observed.
    strayed: bool = False

    def count_step(self, action: int, follows_on: bool) -> None:
        if self.steps:
            self.is_interleaved = not follows_on
        self.strayed |= self.is_interleaved or action != self.chosen
        self.chosen, self.steps = NO_ACTION, self.steps + 1


class Features(Observations):
    """Rows for the networks, in which each label is one-hot."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        super().__init__(space)
        widths = [len(labels) or 1 for labels in self.categories]
        self.size = sum(widths)
        if not 0 < self.size <= MAX_NUMBERS or any(map(_is_image, self.parts)):
            raise TypeError(
                f"ContinuousSatisficer takes observations of 1 to {MAX_NUMBERS} numbers, with one "
                f"for each value of a Discrete, and no images, but these are {space}. Reduce them "
                "to a few features with gymnasium.wrappers.TransformObservation, or use "
                "srl.Satisficer if they are discrete, or else a Stable-Baselines3 model"
            )
        self._sources = np.repeat(range(len(widths)), widths)
        self._labels = np.concatenate([labels or [np.nan] for labels in self.categories])
        shapes = [part.shape or () for part in self.parts]
        self.description = np.array(
            [*chain(*shapes), *filter(None, map(len, self.categories))], int
        )

    def rows(self, observations: Any, is_batch: bool = False) -> Array:
        rows = super().rows(observations, is_batch)
        if not any(self.categories):
            return rows
        rows = rows.take(self._sources, axis=1)
        is_hot = rows == self._labels
        if is_hot.sum() != len(rows) * sum(map(bool, self.categories)):
            raise ValueError(f"The observation {observations!r} is outside {self.space}")
        return np.where(np.isnan(self._labels), rows, is_hot)


def _is_image(part: Any) -> bool:
    return len(part.shape) > 1 and part.dtype == np.uint8 and np.max(part.high) == 255


class ContinuousSatisficer(Aspirer, BaseAgent):
    """A satisficer for continuous observations and discrete actions, which needs no tuning.

    It learns a model of the environment, and improves a policy on steps that it imagines there.
    Each new policy must beat the best one so far in real episodes. Until the best one seems
    to meet the aspiration, some episodes search for the observations that have been seen least.
    After that it only follows the best policy, for as long as its returns hold up.

    Args:
        env: Gives the spaces, and is where `learn` plays.
        seed: Seeds the agent's choices, and the environment during `learn`.
        player: In a PettingZoo environment, the name of the agent whose spaces it takes.

    Attributes:
        aspiration: The mean return that satisfies it. With None, it never stops improving.
        gamma: The discount factor that it plans with, of which it uses at most 0.999. Policies
            are judged by their undiscounted returns.
        hidden_units: The width of both hidden layers of its networks. It is fixed once made.
        satisfied: Whether the returns of its best policy prove that it meets the aspiration.
        searching: Whether it still trains and tries other policies. It stops before it has proof.
        record: A cautious estimate of its best policy's mean return, or None until it has one.
        model_loss: The mean squared error of the model's latest batch, in standard units.
        critic_loss: The same for the critic, and `explorer_loss` for the explorer.
    """

    name = "continuous-satisficer"
    _training: Training
    _shortlist: Shortlist
    _episode: Episode

    gamma = Parameter(0.99, 0, 1)
    hidden_units = Parameter(LANES, LANES, 1024, dtype=int)
    satisfied = Flag(lambda agent: agent._shortlist.is_satisfied(agent._level))
    searching = Flag(lambda agent: not agent._shortlist.is_settled(agent._goal))
    model_loss, critic_loss, explorer_loss = Variable(0.0), Variable(0.0), Variable(0.0)

    def __init__(
        self, env: Any, *, seed: int | None = None, player: Any = None, **parameters: Any
    ) -> None:
        observations, actions = self._take_env(env, player)
        self._observations, self._actions = Features(observations), _numbered(actions)
        self._assign(parameters)
        seed_streams(self._values, checked_seed(seed))
        self._make_parts(self._values["stream"])

    @property
    def n_actions(self) -> int:
        return self._actions.count

    def act(self, observation: Any, mask: Any = None) -> Any:
        """Choose an action. `mask` has a 1 for each action that is allowed."""
        rows, masks = self._observations.rows(observation), self._masks(mask, 1)
        episode, shortlist = self._episode, self._shortlist
        if episode.purpose == UNDECIDED:
            episode.purpose = self._next_purpose()
            if episode.purpose == TRIAL and not shortlist.rival:
                shortlist.rival.policy = self._training.latest_policy()
        if episode.purpose == SEARCH:
            liking = self._training.search(rows, episode.steps, self._values["stream"])
        else:
            candidate = shortlist.rival if episode.purpose == TRIAL else shortlist.best
            liking = candidate.policy.preferences(rows)
        episode.chosen = _first_best(liking, masks).item()
        episode.allowed[:] = True if masks is None else masks[0]
        return self._actions.element(episode.chosen)

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: Any,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        next_mask: Any = None,
    ) -> None:
        """Learn from one transition. Either flag ends the episode; termination wins over both.

        `next_mask` is the mask of `next_observation`, whose masked actions then add no value.
        """
        before, index, reward, after, terminated = self._checked_step(
            observation, action, reward, next_observation, terminated
        )
        ended = bool(terminated or truncated)
        # An episode's last state may allow nothing.
        is_blank = next_mask is None or (ended and not joined(next_mask).any())
        masks = self._masks(None if is_blank else next_mask, 1)
        if self._restarts and self._restarts.is_restart(before.tobytes(), after.tobytes(), ended):
            return  # A vector environment has only restarted one of its copies.

        episode, memory = self._episode, self._training.memory
        if not (follows := memory.is_at(before)):
            memory.add_observation(before)
        if index == episode.chosen:
            memory.restrict(episode.allowed)
        memory.add_step(index, reward, terminated)
        memory.add_observation(after)
        if masks is not None:
            memory.restrict(masks[0])
        episode.count_step(index, follows)
        self._values["episode_return"] += reward
        if episode.purpose != REST:
            self._training.after_step(self.gamma, episode.purpose == SEARCH, self._values["stream"])
        if ended:
            self._finish_episode()

    def _checked_step(
        self, observation: Any, action: Any, reward: Any, next_observation: Any, terminated: bool
    ) -> tuple[Array, int, float, Array, bool]:
        """A transition as it is remembered, or an error that says what is wrong with it."""
        before, after = map(self._observations.rows, (observation, next_observation))
        if abs(reward := checked_reward(reward)) > LARGEST:
            raise ValueError(f"The reward must be at most {LARGEST} in size, not {reward}")
        return before[0], self._actions.index(action), reward, after[0], bool(terminated)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        mask: Any = None,
    ) -> tuple[Any, None]:
        """An action for an observation or a batch of them, with Stable-Baselines3's signature.

        It never affects learning. A deterministic prediction is that of the best policy so far.
        Otherwise a tenth of the actions are random, for as long as the agent is searching.
        """
        is_batch = self._observations.is_batch(observation)
        rows = self._observations.rows(observation, is_batch)
        masks = self._masks(mask, len(rows))
        best = self._shortlist.best
        liking = (best.policy if best else self._training.latest_policy()).preferences(rows)
        if not deterministic and self.searching:
            random = np.random.default_rng(next_words(self._values["predict_stream"]))
            is_random = random.random((len(liking), 1)) < settings.EPSILON
            liking = np.where(is_random, random.random(liking.shape), liking)
        indices = _first_best(liking, masks)
        if is_batch:
            return self._actions.elements(indices), None
        return self._actions.element(indices.item()), None

    def abandon_episode(self) -> None:
        super().abandon_episode()
        self._episode = Episode(self._episode.allowed, self._episode.is_interleaved)

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            "observations": self._observations.description,
            "actions": self._actions.description(),
            "values": self._values,
            **archive.state_of(self, _SAVED),
        }

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        for what in ("observations", "actions"):
            archive.check_space(what, arrays[what], self._arrays()[what])
        archive.restore(self._values, arrays["values"], self)
        self._make_parts(self._values["stream"].copy())  # Of the saved width.
        archive.fill(self, arrays, _SAVED)
        self._training.memory.check()

    def _leave_world(self) -> None:
        if self.env is not None:
            self._shortlist.forget(kept=len(self._shortlist.best))

    def _check_together(self) -> None:
        if "_training" in vars(self) and self.hidden_units != len(self._training.steady_weights.T):
            raise ValueError("hidden_units can only be given when the agent is made")

    def _next_purpose(self) -> int:
        shortlist = self._shortlist
        if not self.searching:
            return REST
        if hopeful := shortlist.hopeful(self._level):
            return RETEST if hopeful is shortlist.best else TRIAL
        pace = settings.IDLE_PACE if self._goal == math.inf else settings.SHORT_PACE
        if self._training.is_search_due(pace):
            return SEARCH
        return RETEST if shortlist.is_retest_due and self._training.has_signal else TRIAL

    def _finish_episode(self) -> None:
        episode, shortlist, training = self._episode, self._shortlist, self._training
        values = self._values
        training.episodes += episode.purpose not in (REST, UNDECIDED)
        if episode.purpose == TRIAL and episode.strayed:
            shortlist.drop_rival()
        elif episode.purpose == TRIAL:
            shortlist.count_trial(self.episode_return, enough=self._goal)
        elif episode.purpose in (RETEST, REST) and not episode.strayed:
            shortlist.count_retest(self.episode_return, worth_proving=self._level)
        if shortlist.best.has_collapsed():  # What it remembers is of another world.
            self._training = self._new_training(values["stream"])
            shortlist.forget(kept=SCREENING)
        record = self._record()
        update_mean_return(values.view(np.recarray)[0])
        self.record, self.episode_return = record, 0.0
        self._episode = Episode(episode.allowed, episode.is_interleaved)
        values["satisfied"], values["searching"] = self.satisfied, self.searching
        values["model_loss"] = training.model.network.loss
        values["critic_loss"] = training.critic.network.loss
        values["explorer_loss"] = training.explorer.critic.network.loss

    def _record(self) -> float | None:
        """What the best policy earns. Until it has been retested, luck may not raise that."""
        if (best := self._shortlist.best).retests >= SCREENING:
            return cautious_mean(best.returns[: best.retests])
        earlier = math.inf if self.record is None else self.record
        return min(cautious_mean(best.returns), earlier) if best else None

    def _make_parts(self, stream: Stream) -> None:
        self._training = self._new_training(stream)
        self._shortlist = Shortlist(self._training.latest_policy())
        self._episode = Episode(np.ones(self.n_actions, bool))

    def _new_training(self, stream: Stream) -> Training:
        return Training(self._observations.size, self.n_actions, self.hidden_units, stream)

    def _masks(self, masks: Any, count: int) -> Array | None:
        return None if masks is None else self._actions.allowed(masks, count)


def _first_best(liking: Array, masks: Array | None) -> Array:
    return (liking if masks is None else np.where(masks, liking, -np.inf)).argmax(axis=1)


def _numbered(actions: Any) -> Numbering:
    if isinstance(actions, spaces.Box) and actions.low.dtype.kind == "f":
        raise TypeError(
            f"ContinuousSatisficer needs discrete actions, not {actions}. Wrap the environment in "
            "gymnasium.wrappers.DiscretizeAction"
        )
    numbering = Numbering("action", actions)
    checks.whole_number("The number of actions", numbering.count, 1, settings.MAX_ACTIONS)
    return numbering
