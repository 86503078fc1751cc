"""An aspiration for any learner: it is tested as it learns, searches if it stalls, and stops."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from satisficing_rl.agents import archive
from satisficing_rl.agents.base import BaseAgent, as_member, seed_from
from satisficing_rl.engine.fields import Flag, Parameter
from satisficing_rl.engine.streams import checked_seed, next_words, seed_streams
from satisficing_rl.envs.episodes import Transition, Watcher, play_alone
from satisficing_rl.envs.reader import reset
from satisficing_rl.members.calls import compiled_accounts
from satisficing_rl.members.member import Member
from satisficing_rl.satisfice.holder import Aspirer
from satisficing_rl.satisfice.novelty import Novelty
from satisficing_rl.satisfice.shortlist import Candidate, Shortlist

TRIAL_SHARE = 0.15
"""The steps that policies which fall short may be tried for, for each step of training."""
BLOCKS = 5
"""Progress is judged so many times within the learner's patience."""
PROGRESS = 0.05
"""The least gain that counts: this share of the shortfall, or of the range of returns if less."""
LARGEST_BONUS = 10
NOVELTY_MEMORY = 2000
"""About how many steps the usual novelty is a mean of."""


class Round(archive.Part):
    """One learner's training, until it stalls. Its progress is judged in blocks of steps.

    A search is a round that pays r + w min(novelty / usual novelty − 1, 10), where the weight w is
    the shortfall for each step. An ending with a return that is `ruled_out` costs 10 w and earns
    nothing, or a learner that discounts would always go back to the lesser goal.
    """

    saved = (
        *("aim", "ruled_out", "weight", "blocks", "idle_blocks", "has_won", "mark", "worst_trial"),
        *("steps", "episodes", "total", "peak"),
    )

    def __init__(self, space: Any, aim: float = math.inf, ruled_out: float = -math.inf) -> None:
        self.aim, self.ruled_out, self.weight = aim, ruled_out, 0.0  # `aim` stands in for no ℵ.
        self.blocks, self.idle_blocks, self.has_won = 0, 0, False  # It wins by giving the best.
        self.mark, self.worst_trial = -math.inf, math.inf  # The mark is the mean return to beat.
        self.steps, self.episodes, self.total, self.peak = 0, 0, 0.0, -math.inf  # Of the block.
        self._space, self._novelty, self._usual, self._count = space, Novelty(space), 1.0, 0

    def end_block(self, least_gain: float) -> None:
        """Below its worst greedy return, a learner that gains is only exploring less."""
        level, self.blocks = self.total / self.episodes, self.blocks + 1
        is_progress = level > self.mark + least_gain
        self.idle_blocks = 0 if is_progress and level > self.worst_trial else self.idle_blocks + 1
        self.mark = level if is_progress else self.mark
        self.steps, self.episodes, self.total, self.peak = 0, 0, 0.0, -math.inf

    def pay(self, observations: Any, rewards: Any, final_returns: Any) -> Any:
        """The rewards for a batch of steps. A step that ends no episode has a final return of ∞."""
        if self.ruled_out == -math.inf:  # The search is over.
            return rewards
        novelty = self._novelty.visit(observations)
        self._count = min(self._count, NOVELTY_MEMORY) + len(novelty)
        self._usual += (novelty.sum() - len(novelty) * self._usual) / self._count
        paid = rewards + self.weight * np.minimum(novelty / self._usual - 1, LARGEST_BONUS)
        fined = np.minimum(rewards, 0) - self.weight * LARGEST_BONUS
        return np.where(final_returns <= self.ruled_out, fined, paid)

    def paying(self, observe: Watcher) -> Watcher:
        """Shows a learner's `observe` one episode, with those rewards."""
        total = 0.0
        batch: Any = create_empty_array(self._space)

        def show(transition: Transition, mask: Any) -> None:
            nonlocal total
            seen, action, reward, after, terminated, truncated = transition
            total += reward
            final = total if terminated else math.inf
            paid = self.pay(concatenate(self._space, [after], batch), reward, final)
            observe((seen, action, paid.item(), after, terminated, truncated), mask)

        return show


class Aspiring(BaseAgent, Aspirer, archive.Part):
    """Any learner, with an aspiration: it searches if it stalls short of that, and stops there.

    Args:
        learner: A Stable-Baselines3 model, one of our agents, or a plain agent with `predict`.
        aspiration: ℵ, the mean return that is good enough. With None it looks for ever better.
        patience: After how many steps without progress the learner has stalled, at the least.
        seed: Seeds its trials and fresh starts. By default it follows from the learner's.
        env: For a plain agent that has no `env` of its own.

    Attributes:
        satisfied: Whether `best` is proven to meet the aspiration.
        searching: Whether it is still training.
        record: The greatest mean return that is proven of one of its policies, or None.
    """

    saved = (
        *("_round", "_searches", "_lowest", "_highest"),
        *("_credit", "_is_trial_due", "_is_replay_due", "_length"),
    )
    patience = Parameter(10_000, BLOCKS, dtype=int)
    satisfied = Flag(lambda self: (best := self._list.best) and best.is_proven(self.aspiration))
    searching = Flag(lambda self: not self._is_promising(self._list.best))

    def __init__(
        self,
        learner: Any,
        aspiration: float | None = None,
        *,
        patience: int = 10_000,
        seed: int | None = None,
        env: Any = None,
    ) -> None:
        self._assign({"aspiration": aspiration, "patience": patience})
        seed_streams(self._values, seed_from([learner]) if seed is None else checked_seed(seed))
        self._main = self._training = as_member(learner, env)
        self._main.check_env()
        self._main.check_predicts()
        try:
            self._untrained = self._main.frozen()
        except Exception as error:
            raise TypeError(
                f"Aspiring copies its learner, to keep the best policy and to start afresh, but "
                f"this {type(learner).__name__} cannot be copied: {error}"
            ) from error
        self._resets, self._spaces = self._main.resets, self._main.learner._spaces
        self._list, self._round = Shortlist(), self._new_round()
        self._unreported: deque[tuple[float, int]] = deque()
        self._searches, self._credit, self._lowest, self._highest = 0, 0.0, math.inf, -math.inf
        self._is_trial_due, self._is_replay_due, self._length = True, False, 0

    @property
    def learner(self) -> Any:
        """The learner in training: the one given, or a fresh start of it."""
        return self._training.agent

    @property
    def best(self) -> Any:
        """A copy of the learner, as it was when its greedy policy earned most."""
        return self._policy.agent

    @property
    def env(self) -> Any:
        """The learner's Gymnasium environment, or the last of its copies."""
        return self._main.env

    @env.setter
    def env(self, env: Any) -> None:
        self._main.learner.env = env
        self._training.learner.env = self._untrained.learner.env = self.env
        self._begin_again()

    def predict(self, observation: Any, *arguments: Any, **options: Any) -> Any:
        """`best.predict`, greedy by default, after any `VecNormalize` that `best` learnt in."""
        if normalize := getattr(self.best, "get_vec_normalize_env", lambda: None)():
            observation = normalize.normalize_obs(observation)
        return self.best.predict(observation, *arguments, **{"deterministic": True} | options)

    def abandon_episode(self) -> None:
        self._training.abandon_episode()

    def _as_member(self) -> Member:
        return AspiringMember(self, self)

    @property
    def _goal(self) -> float:
        """ℵ, unless it has none or has only heard its own record: then nothing is enough."""
        return math.inf if self.holds_record else self._values["aspiration"].item()

    @property
    def _policy(self) -> Member:
        return (self._list.best and self._list.best.policy) or self._untrained

    def _is_promising(self, candidate: Candidate | None) -> bool:
        return bool(candidate and candidate.is_promising(self._goal))

    def _play(self, *turn: Any) -> tuple[float, int]:
        """One episode: of a policy on trial, or else of training."""
        if not self._unreported and (candidate := self._next_candidate()):
            self._try(candidate, *turn)
        elif not self._unreported:
            self._train(*turn)
        played = self._unreported.popleft()
        compiled_accounts(self._values.dtype)(self._values, played[0], True)
        self.record = self._list.proven and self._list.proven.record
        return played

    def _next_candidate(self) -> Candidate | None:
        """Who is to play, if anyone. A trial that falls short is paid for from the credit."""
        best, rival, can_pay = self._list.best, self._list.rival, self._credit > 0
        if rival and (can_pay or self._is_promising(rival)):
            return rival
        if best and (self._is_promising(best) or (can_pay and self._is_replay_due)):
            self._is_replay_due = False
            return best
        if self._is_trial_due and not rival and (can_pay or self._round.mark >= self._goal):
            self._is_trial_due, self._list.rival = False, Candidate(self._training)
            return self._list.rival
        # A policy that falls short is proven only once the learner has nothing better to offer.
        is_idle = self._round.idle_blocks > 0
        return best if best and best.record is None and can_pay and is_idle else None

    def _try(self, candidate: Candidate, limit: int, options: Any, watchers: Any) -> None:
        env, shortlist, before = self.env, self._list, self._list.best
        # A greedy policy may loop for ever, so a rival that far outlasts training is dropped.
        cut = limit if candidate is before else self.patience // BLOCKS + 3 * self._length
        learners = env.unwrapped.np_random
        env.unwrapped.np_random = np.random.default_rng(self._next_seed())
        candidate.policy.begin_greedy_episode(env)
        act = candidate.policy.act_greedily
        earned, length = play_alone(env, reset(env, options), min(limit, cut), act, watchers)
        env.unwrapped.np_random = learners
        self._unreported.append((earned, length))
        if length == cut < limit:
            shortlist.rival = None
        else:
            shortlist.judge(candidate, earned)
        self._credit -= 0 if self._is_promising(candidate) else length
        is_kept = candidate in (shortlist.best, shortlist.rival)
        if candidate.policy in (self._training, self._main):
            self._round.worst_trial = min(self._round.worst_trial, earned)
            candidate.policy = candidate.policy.frozen() if is_kept else None
        if candidate is before:
            if shortlist.has_dropped(self._goal):
                self._begin_again()
        elif candidate is shortlist.best:
            self._round.has_won = True
            if before and candidate.mean > before.mean + self._least_gain(before.mean):
                self._round.idle_blocks = 0
        elif not is_kept:
            self._is_replay_due = True  # Or a lucky episode could keep a policy the best.

    def _train(self, limit: int, options: Any, watchers: Any) -> None:
        member, now = self._training, self._round
        if member is self._main or member.steps_itself:
            played = member.play_episode(limit, options, watchers)
        else:
            start = self._resets.reset(self.env, member.values["world_stream"], options)
            watchers = now.paying(member.observe), *watchers
            played = play_alone(self.env, start, limit, member.act, watchers)
        self._unreported += [played, *member.take_backlog()]
        for earned, length in self._unreported:
            self._lowest, self._highest = min(self._lowest, earned), max(self._highest, earned)
            self._credit, self._length = self._credit + TRIAL_SHARE * length, length
            now.steps, now.episodes = now.steps + length, now.episodes + 1
            now.total, now.peak = now.total + earned, max(now.peak, earned)
        if now.steps >= max(self.patience / BLOCKS - length / 2, member.steps_per_update):
            self._end_block()

    def _end_block(self) -> None:
        """A learner that stalls gives way to a search, and a search that stalls ends."""
        now, best, is_search = self._round, self._list.best, self._training is not self._main
        aim = now.aim if self._goal == math.inf else self._goal
        now.weight = max(aim * now.episodes - now.total, 0) / now.steps if is_search else 0.0
        peak, self._is_trial_due = now.peak, True
        now.end_block(self._least_gain(now.mark))
        patience = max(BLOCKS * (self._searches + is_search), BLOCKS, now.blocks / 3)
        if not best or now.idle_blocks < patience:
            return
        if is_search:
            self._end_round()
        elif best.mean < self._goal:
            # Without ℵ, it aims as far again. What is halfway there is never ruled out.
            stretched = best.mean + (max(abs(best.mean), self._highest - self._lowest) or 1.0)
            ruled_out = min(max(best.mean, peak), (best.mean + min(aim, stretched)) / 2)
            self._end_round()
            self._searches, self._round = self._searches + 1, self._new_round(stretched, ruled_out)
            source = self._main if self._main.steps_itself else self._untrained
            self._training = source.afresh(self._next_seed(), self._round.pay)

    def _new_round(self, *search: float) -> Round:
        env = self._main.learner.env  # A model is paid beneath the wrappers of its `VecEnv`.
        return Round((env.unwrapped if self._main.steps_itself else env).observation_space, *search)

    def _end_round(self) -> None:
        """Go back to the environment's own rewards, with the learner that has done best."""
        self._training.close()
        self._unreported += self._training.take_backlog()
        self._main = self._training = self._training if self._round.has_won else self._main
        self._round.ruled_out, self._round = -math.inf, self._new_round()

    def _begin_again(self) -> None:
        self._list.forget()
        self._end_round()
        self._searches, self._credit, self._is_trial_due, self._is_replay_due = 0, 0.0, True, True

    def _least_gain(self, level: float) -> float:
        return PROGRESS * max(min(self._goal - level, self._highest - self._lowest), 0)

    def _next_seed(self) -> int:
        return next_words(self._values["stream"]).item()

    def _arrays(self) -> dict[str, np.ndarray]:
        """Each learner and candidate is saved once, under the first name that it has."""
        arrays = self.arrays() | {"values": self._values, "tested": np.array(self._list.tested)}
        names = {getattr(self, name): name for name in ("_training", "_main", "_untrained")}
        for name in ("proven", "rival", "best"):
            names[getattr(self._list, name)] = name
        for part, name in names.items():
            if isinstance(part, Candidate):
                arrays[f"{name}_returns"], part = part._values, part.policy
            arrays |= archive.nested(name, part.agent._arrays()) if part else {}
        return arrays

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        parts, shortlist = archive.parts(arrays), self._list
        members = {name: self._untrained.frozen() for name in parts if "values" in parts[name]}
        for name, member in members.items():
            member.agent._restore(parts[name])
        for name in members.keys() & {"proven", "rival", "best"}:
            setattr(shortlist, name, candidate := Candidate(members[name]))
            archive.restore(candidate._values, arrays[f"{name}_returns"], candidate)
        if shortlist.best and shortlist.best.record is not None:
            shortlist.proven = shortlist.best
        self._untrained, self._main = members["_untrained"], members["_main"]
        self._training = members.get("_training", self._main)
        shortlist.tested = arrays["tested"].item()
        archive.restore(self._values, arrays["values"], self)
        self.restore(arrays)


class AspiringMember(Member):
    learner: Aspiring
    steps_itself = True

    def act(self, *_: Any) -> NoReturn:
        raise TypeError("Aspiring has no act and observe. Call its learn, or its group's")

    observe = act  # type: ignore[assignment]

    def begin_greedy_episode(self, env: Any) -> None:
        self.learner._policy.begin_greedy_episode(env)

    def act_greedily(self, observation: Any, mask: Any) -> Any:
        return self.learner._policy.act_greedily(observation, mask)

    def play_episode(
        self, limit: int, options: Any, watchers: Sequence[Watcher] = ()
    ) -> tuple[float, int]:
        return self.learner._play(limit, options, watchers)

    def best_policy(self) -> Member | None:
        """A policy that never changes. A better one is another object."""
        return best.policy if (best := self.learner._list.best) else None

    def offer(self, policy: Member) -> None:
        """Let another's policy compete with its best, on returns in its own environment."""
        self.learner._list.rival = Candidate(policy)
        self.learner._credit = max(self.learner._credit, 1.0)

    def doubts(self, policy: Member, record: float) -> bool:
        """Whether an offered policy has had its trial, and left it clearly short of that record."""
        best, rival = self.learner._list.best, self.learner._list.rival
        if best is None or (rival and rival.policy is policy):
            return False
        return best.mean + best.spread + 1e-6 * abs(record) < record

    def number(self, name: str, default: float = np.nan) -> float:
        is_flag = isinstance(self.fields.get(name), Flag)
        return float(getattr(self.learner, name)) if is_flag else super().number(name, default)

    def close(self) -> None:
        self.learner._training.close()
