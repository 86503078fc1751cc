"""An aspiration for any learner: it is tested as it learns, searches if it stalls, and stops."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from satisficing_rl.agents import archive
from satisficing_rl.agents.base import BaseAgent, as_member, seed_from
from satisficing_rl.engine.fields import Flag, Parameter
from satisficing_rl.engine.streams import checked_seed, next_words, seed_streams
from satisficing_rl.envs.episodes import Watcher, play_alone
from satisficing_rl.envs.reader import reset
from satisficing_rl.members.calls import compiled_accounts
from satisficing_rl.members.member import Member
from satisficing_rl.satisfice.holder import Aspirer
from satisficing_rl.satisfice.rounds import BLOCKS, Rounds
from satisficing_rl.satisfice.shortlist import SCREENING, Candidate, Shortlist

TRIAL_SHARE = 0.15
"""The steps that policies which fall short may be tried for, for each step of training."""
_SAVED = "_rounds", "_shortlist", "_credit", "_is_trial_due"


class Aspiring(BaseAgent, Aspirer):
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

    patience = Parameter(10_000, BLOCKS, dtype=int)
    satisfied = Flag(lambda self: self._shortlist.is_satisfied(self._level))
    searching = Flag(lambda self: not self._shortlist.is_settled(self._goal))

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
        member = as_member(learner, env)
        member.check_env()
        member.check_predicts()
        try:
            self._rounds = Rounds(member)
        except Exception as error:
            raise TypeError(
                f"Aspiring copies its learner, to keep the best policy and to start afresh, but "
                f"this {type(learner).__name__} cannot be copied: {error}"
            ) from error
        self._resets, self._spaces = member.resets, member.learner._spaces
        self._shortlist = Shortlist(self._rounds.untrained)
        self._credit, self._is_trial_due = 0.0, True
        self._unreported: deque[tuple[float, int]] = deque()
        self._offered: Member | None = None

    @property
    def learner(self) -> Any:
        """The learner in training: the one given, or a fresh start of it."""
        return self._training.agent

    @property
    def best(self) -> Any:
        """A copy of the learner, as it was when its greedy policy earned most."""
        return self._shortlist.best.policy.agent

    @property
    def env(self) -> Any:
        """The learner's Gymnasium environment, or the last of its copies."""
        return self._training.env

    @env.setter
    def env(self, env: Any) -> None:
        self._training.learner.env = env
        self._rounds.waiting.learner.env = self._rounds.untrained.learner.env = self.env
        self._begin_again(kept=0)
        self._offered = self._shortlist.best.policy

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
    def _training(self) -> Member:
        return self._rounds.now.member

    def _play(self, *turn: Any) -> tuple[float, int]:
        """One episode: of a policy on trial, or else of training."""
        if not self._unreported:
            candidate = self._next_candidate()
            if candidate is None:
                self._train(*turn)
            elif candidate is self._shortlist.best:
                self._retest(*turn)
            else:
                self._try(candidate, *turn)
        played, values = self._unreported.popleft(), self._values
        compiled_accounts(values.dtype)(values, played[0], True)
        values["record"] = max(self._shortlist.best.proven, self._shortlist.former.proven)
        values["satisfied"], values["searching"] = self.satisfied, self.searching
        return played

    def _next_candidate(self) -> Candidate | None:
        """Who is to play, if anyone. A trial that falls short is paid for from the credit."""
        shortlist, now, can_pay = self._shortlist, self._rounds.now, self._credit > 0
        best, rival = shortlist.best, shortlist.rival
        if self._offered:
            shortlist.rival, self._offered = Candidate(self._offered), None
            return shortlist.rival
        if hopeful := shortlist.hopeful(self._level):
            return hopeful
        if not self.searching or (can_pay and shortlist.is_retest_due):
            return best
        if rival:
            return rival if can_pay else None
        if self._is_trial_due and (can_pay or now.mark >= self._goal):
            shortlist.rival, self._is_trial_due = Candidate(now.member), False
            return shortlist.rival
        # A policy that falls short is proven only once the learner has nothing better to offer.
        return best if can_pay and now.idle_blocks and best and best.proven == -math.inf else None

    def _train(self, *turn: Any) -> None:
        self._unreported += self._rounds.train(*turn)
        self._credit += TRIAL_SHARE * sum(length for _, length in self._unreported)
        if self._rounds.is_block_over(self.patience):
            self._rounds.end_block(self._goal, self._shortlist.best.mean, self._values["stream"])
            self._is_trial_due = True

    def _try(self, candidate: Candidate, limit: int, options: Any, watchers: Any) -> None:
        shortlist, now, best = self._shortlist, self._rounds.now, self._shortlist.best
        # A greedy policy may loop for ever, so a rival that far outlasts training is dropped.
        cut = min(limit, self.patience // BLOCKS + 3 * self._rounds.length)
        earned, length = self._play_greedily(candidate, cut, options, watchers)
        if length == cut < limit:
            shortlist.drop_rival()
        else:
            shortlist.count_trial(earned, enough=-math.inf)  # Trials are too few for long races.
        if candidate.policy is now.member:
            now.worst_trial = min(now.worst_trial, earned)
            if candidate is shortlist.best or candidate is shortlist.rival:
                candidate.policy = now.member.frozen()
        if candidate is shortlist.best:
            now.has_won = True
            if self._rounds.is_gain(candidate.mean, best.mean, self._goal):
                now.idle_blocks = 0

    def _retest(self, limit: int, options: Any, watchers: Any) -> None:
        """Once training has stopped for good reason, all of a model's copies can play."""
        shortlist, member, best = self._shortlist, self._training, self._shortlist.best
        is_alike = member.n_copies == best.policy.n_copies  # Another's policy may take no batch.
        if is_alike and member.n_copies > 1 and best.retests >= SCREENING and not self.searching:
            returns = member.play_in_all_copies(best.policy, limit, watchers)
            self._unreported += member.take_backlog()
        else:
            returns = [self._play_greedily(best, limit, options, watchers)[0]]
        for earned in returns:
            if best is shortlist.best:
                shortlist.count_retest(earned)
            if shortlist.best.has_collapsed():
                self._begin_again(kept=SCREENING)

    def _play_greedily(
        self, candidate: Candidate, limit: int, options: Any, watchers: Any
    ) -> tuple[float, int]:
        """In the learner's environment, but without drawing on its random numbers."""
        env, policy = self.env, candidate.policy
        learners = env.unwrapped.np_random
        env.unwrapped.np_random = np.random.default_rng(next_words(self._values["stream"]).item())
        policy.begin_greedy_episode(env)
        earned, length = play_alone(env, reset(env, options), limit, policy.act_greedily, watchers)
        env.unwrapped.np_random = learners
        self._unreported.append((earned, length))
        self._credit -= length if earned < self._goal and self.searching else 0
        return earned, length

    def _begin_again(self, kept: int) -> None:
        self._shortlist.forget(kept)
        self._rounds.end_round()
        self._rounds.searches, self._credit, self._is_trial_due = 0, 0.0, True

    def _arrays(self) -> dict[str, np.ndarray]:
        return {"values": self._values} | archive.state_of(self, _SAVED)

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        archive.restore(self._values, arrays["values"], self)
        archive.fill(self, arrays, _SAVED)


class AspiringMember(Member):
    learner: Aspiring
    steps_itself = True

    def begin_greedy_episode(self, env: Any) -> None:
        self.learner._shortlist.best.policy.begin_greedy_episode(env)

    def act_greedily(self, observation: Any, mask: Any) -> Any:
        return self.learner._shortlist.best.policy.act_greedily(observation, mask)

    def play_episode(
        self, limit: int, options: Any, watchers: Sequence[Watcher] = ()
    ) -> tuple[float, int]:
        return self.learner._play(limit, options, watchers)

    def best_policy(self) -> Member | None:
        """A policy that never changes. A better one is another object."""
        return best.policy if (best := self.learner._shortlist.best) else None

    def offer(self, policy: Member) -> None:
        """Let another's policy compete with its best, on returns in its own environment."""
        self.learner._offered = policy

    def doubts(self, policy: Member, record: float) -> bool:
        """Whether an offered policy has had its trial, and left it clearly short of that record."""
        best, rival = self.learner._shortlist.best, self.learner._shortlist.rival
        if not best or self.learner._offered is policy or (rival and rival.policy is policy):
            return False
        return best.mean + best.returns.std() + 1e-6 * abs(record) < record

    def close(self) -> None:
        self.learner._training.close()
