"""Games are played through PettingZoo's public interface, and refused if they break it."""

import numpy as np
import pettingzoo
import pytest
from gymnasium.spaces import Box, Discrete
from pettingzoo.utils import BaseWrapper, parallel_to_aec
from pettingzoo.utils.conversions import turn_based_aec_to_parallel

import satisficing_rl as srl

both_forms = pytest.mark.parametrize("form", [lambda game: game, parallel_to_aec])


class Seats:
    metadata, render_mode, possible_agents = {"name": "game"}, None, ["a", "b"]

    def observation_space(self, agent):
        return Discrete(1)

    def action_space(self, agent):
        return Discrete(4)


class Guessing(Seats, pettingzoo.ParallelEnv):
    """One round, which pays 1 for the action that was drawn when the game was seeded."""

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
            self.best = self.np_random.integers(4)
        self.agents = ["a", "b"]
        return {"a": 0, "b": 0}, {"a": {}, "b": {}}

    def step(self, actions):
        self.agents = []
        rewards = {name: float(action == self.best) for name, action in actions.items()}
        seen, ended, cut, infos = (dict.fromkeys(actions, it) for it in (0, True, False, {}))
        return seen, rewards, ended, cut, infos


class Gifts(Seats, pettingzoo.AECEnv):
    """Each move pays the other player 1, and the game ends after so many."""

    def __init__(self, moves):
        self.moves = moves

    def observe(self, agent):
        return 0

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.left = ["a", "b"], "a", self.moves
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations, self.infos = (
            dict.fromkeys("ab", it) for it in (0, 0, False, False, {})
        )

    def step(self, action):
        if self.terminations[mover := self.agent_selection]:
            self._was_dead_step(action)
            return
        self.collect(mover)
        self.rewards, self.left = {name: float(name != mover) for name in "ab"}, self.left - 1
        self._accumulate_rewards()
        self.terminations = dict.fromkeys("ab", not self.left)
        self.agent_selection = "b" if mover == "a" else "a"

    def collect(self, mover):
        self._cumulative_rewards[mover] = 0


def pair(game, seed=0):
    members = [srl.QLearning(game, epsilon=0.5, seed=seed + at) for at in range(2)]
    return srl.Group(members, env=game, seed=seed)


def assert_one_episode_pays(group, returns, **controls):
    assert group.learn(1, **controls).returns[:, 0].tolist() == returns
    assert [(each.e_g, each.episodes) for each in group.members] == [(it, 1) for it in returns]


@pytest.mark.parametrize(("moves", "returns"), [(1, [0, 1]), (2, [1, 1]), (5, [2, 3])])
def test_a_reward_before_the_first_move_counts(moves, returns):
    assert_one_episode_pays(pair(Gifts(moves)), returns)


def test_a_reward_after_the_last_move_counts():
    class Legacy(Guessing):
        def step(self, actions):
            self.agents = self.agents[1:]
            ended = {name: name not in self.agents for name in actions}
            seen, cut = dict.fromkeys(actions, 0), dict.fromkeys(actions, False)
            return seen, {"a": 1, "b": 10}, ended, cut, {}

    assert_one_episode_pays(pair(Legacy()), [2, 20])


@pytest.mark.parametrize(("limit", "returns"), [(None, [30, 30]), (2, [20, 20])])
def test_the_rewards_are_what_last_gives(limit, returns):
    class Tenfold(BaseWrapper):
        def last(self, observe=True):
            seen, reward, *rest = self.env.last(observe)
            return seen, 10 * reward, *rest

    assert_one_episode_pays(pair(Tenfold(Gifts(6))), returns, max_episode_steps=limit)


def altered(change):
    """A `Guessing` game whose outcome of a step is changed."""
    game = Guessing()
    game.step = lambda actions: change(game, *Guessing.step(game, actions))
    return game


def staying(game, *outcome):
    game.agents = ["a", "b"]
    return outcome


def stranger(game, seen, *rest):
    game.agents = ["c"]
    return seen | {"c": 0}, *rest


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (altered(staying), "'a' is terminated or truncated, so it must leave `agents`"),
        (altered(lambda _, o, r, t, c, i: (o, r, c, c, i)), "'a' left `agents`, but was never"),
        (altered(lambda _, o, r, t, c, i: (o, {}, t, c, i)), "dicts that hold 'a'"),
        (altered(lambda _, o, r, t, c, i: (o, r, t, i)), "five values"),
        (altered(lambda _, o, r, *rest: (o, r | {"team": 1}, *rest)), "'team' is missing"),
        (altered(stranger), "'c' is missing from `possible_agents`"),
        (type("Stays", (Gifts,), {"_was_dead_step": lambda *_: 0})(2), "must leave `agents`"),
        (type("Hoards", (Gifts,), {"collect": lambda *_: 0})(5), "zero the mover's"),
        (type("Mute", (Gifts,), {"_accumulate_rewards": lambda _: 0})(5), "_accumulate_rewards"),
    ],
)
def test_a_game_that_breaks_the_protocol_is_told_how(game, message):
    with pytest.raises(TypeError, match=f"PettingZoo API.*{message}"):
        pair(game).learn(1)


def test_what_is_not_a_game_that_can_be_played_gets_advice():
    in_turns = pettingzoo.make("aec", "classic/tictactoe-v3")
    with pytest.raises(ValueError, match="AEC form"):
        pair(turn_based_aec_to_parallel(in_turns)).learn(1)
    assert pair(in_turns).learn(1).lengths.sum() >= 5
    nameless = type("Nameless", (pettingzoo.ParallelEnv,), {})()
    for make in (srl.QLearning, lambda game: srl.Group([srl.QLearning(Guessing())], env=game)):
        with pytest.raises(TypeError, match="possible_agents"):
            make(nameless)


def test_a_member_must_fit_its_seat():
    game = Guessing()
    game.action_space = lambda agent: Discrete(4 if agent == "a" else 5)
    with pytest.raises(ValueError, match=r"Discrete\(4\).*seat of 'b'.*Discrete\(5\)"):
        srl.Group([srl.QLearning(game, player="a") for _ in range(2)], env=game)
    game = Guessing()
    game.observation_space = lambda agent: Box(0, 1, (2 if agent == "a" else 3,))
    with pytest.raises(ValueError, match=r"observation space.*seat of 'b'"):
        srl.Group([srl.ContinuousSatisficer(game, player="a") for _ in range(2)], env=game)


@both_forms
@pytest.mark.parametrize("seed", range(3))
def test_a_game_is_evaluated_and_loaded_in_the_layout_that_it_drew(form, seed, tmp_path):
    group = pair(form(Guessing()), seed)
    assert (group.learn(90, evaluate_every=30).evaluations[:, 1:] == 1).all()
    group.save(tmp_path / "group.npz")
    loaded = srl.load(tmp_path / "group.npz", form(Guessing()))
    assert [srl.evaluate(each, episodes=2, seed=seed + 1) for each in (group, loaded)] == [1, 1]
    np.testing.assert_array_equal(loaded.learn(20).returns, group.learn(20).returns)


@pytest.mark.parametrize("form", ["parallel", "aec"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SuboptimaWorld-v0", {"slip": 0.3, "reward_noise": 1, "max_cycles": 9}),
        ("BernoulliBandit-v0", {"shuffle_every": 1}),
    ],
)
def test_a_saved_group_goes_on_exactly_in_our_random_games(form, name, settings, tmp_path):
    game, other, third = (pettingzoo.make(form, name, n_agents=2, **settings) for _ in range(3))
    expected, group = pair(third).learn(30).returns[:, 7:], pair(game)
    group.learn(7, evaluate_every=3, evaluate_episodes=1)
    group.save(path := tmp_path / "group.npz")
    for each in (srl.load(path, game), srl.load(path, other), group):
        np.testing.assert_array_equal(each.learn(23).returns, expected)
