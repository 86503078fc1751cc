"""Environments as people have them: any finite space, masks, reused arrays and old interfaces."""

import copy

import gymnasium as gym
import minigrid  # noqa: F401  Registers its ids.
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation, TransformReward

import satisficing_rl as srl
from satisficing_rl.agents import AGENTS
from satisficing_rl.members import spaces as numbering
from satisficing_rl.play.training import packed


class Walk(gym.Env):
    """Five cells in a row. Action 1 goes right, and the last cell pays 1."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(2)

    def __init__(self):
        self.resets = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets.append((seed, options))
        self.cell = 0
        return 0, {}

    def step(self, action):
        self.cell = max(self.cell + (1 if action else -1), 0)
        return self.cell, float(self.cell == 4), self.cell == 4, False, {}


def own_loop(agent, env, episodes):
    for _ in range(episodes):
        (observation, info), ended = env.reset(), False
        while not ended:
            action = agent.act(observation, mask=info.get("action_mask"))
            after, reward, terminated, truncated, info = env.step(action)
            step = observation, action, reward, after, terminated, truncated
            agent.observe(*step, next_mask=info.get("action_mask"))
            observation, ended = after, terminated or truncated
    return agent


def pair(cell):
    return np.array([cell, 0])


VIEWS = {
    "Dict of Boxes": (
        spaces.Dict(me=spaces.Box(0, 4, (2,), int), prize=spaces.Box(0, 4, (2,), int)),
        lambda cell: {"me": pair(cell), "prize": pair(4)},
    ),
    "MultiBinary": (spaces.MultiBinary(5), lambda cell: np.eye(5, dtype=np.int8)[cell]),
    "nested": (
        spaces.Tuple([spaces.MultiDiscrete([5, 2]), spaces.Discrete(2)]),
        lambda cell: (pair(cell), 0),
    ),
    "vast": (spaces.Box(-(2**40), 2**40, (2,), np.int64), lambda cell: pair(cell) * 10**9),
    "text": (spaces.Text(9), lambda cell: "x" * (cell + 1)),
    "one-element array": (spaces.Discrete(5), lambda cell: np.array([cell])),
    "whole floats": (spaces.MultiDiscrete([5, 2]), lambda cell: np.array([cell, 0.0])),
    "NumPy bool": (
        spaces.Tuple([spaces.Discrete(5), spaces.Discrete(2)]),
        lambda cell: (cell, np.int64(cell) > 2),
    ),
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_finite_view_is_learnt_as_the_plain_one_and_is_saved(view, tmp_path):
    space, show = VIEWS[view]
    env = TransformReward(TransformObservation(Walk(), show, space), lambda paid: np.array([paid]))
    agent, plain = srl.QLearning(env, seed=0), srl.QLearning(Walk(), seed=0)
    np.testing.assert_array_equal(agent.learn(20).lengths, plain.learn(20).lengths)
    agent.save(tmp_path / "agent.npz")
    expected = plain.learn(20).lengths
    for each in (srl.load(tmp_path / "agent.npz", env), copy.deepcopy(agent)):
        np.testing.assert_array_equal(each.learn(20).lengths, expected)
    if view not in ("one-element array", "text", "whole floats"):
        batch = gym.vector.utils.concatenate(
            space, [show(0), show(3)], gym.vector.utils.create_empty_array(space, 2)
        )
        assert agent.predict(batch, deterministic=True)[0].tolist() == [1, 1]


def test_minigrid_is_learnt_with_no_wrapper():
    agent = srl.QLearning(
        gym.make("MiniGrid-Empty-5x5-v0"), initial_value=1, alpha=1, epsilon=0, seed=0
    )
    history = agent.learn(100, record="visits")
    assert srl.evaluate(agent, episodes=1) == pytest.approx(1 - 0.9 * 5 / 100)  # Five steps.
    assert history["visits"].sum() == history.lengths.sum()


def test_observations_that_never_repeat_meet_a_stated_limit(monkeypatch):
    monkeypatch.setattr(numbering, "MAX_SEEN", 3)
    agent = srl.QLearning(TransformObservation(Walk(), VIEWS["vast"][1], VIEWS["vast"][0]), seed=0)
    assert (agent.predict(pair(77), deterministic=True)[0], agent.n_states) == (0, 1)
    with pytest.raises(ValueError, match="seen 3 different observations"):
        agent.learn(5)
    with pytest.raises(ValueError, match="rows match nobody"):
        srl.Group([agent], srl.ShareQValues())


def test_an_observation_that_is_changed_in_place_does_no_harm():
    held = pair(0)

    def show(cell):
        held[0] = cell
        return {"me": held}

    env = TransformObservation(Walk(), show, spaces.Dict(me=spaces.MultiDiscrete([5, 1])))
    learnt, watched = srl.QLearning(env, seed=0), srl.QLearning(env, seed=0)
    learnt.learn(10)
    watched.learn(10, record="visits")
    expected = own_loop(srl.QLearning(Walk(), seed=0), Walk(), 10).q
    for agent in (learnt, watched, own_loop(srl.QLearning(env, seed=0), env, 10)):
        np.testing.assert_array_equal(agent.q, expected)


def test_only_the_first_reset_is_seeded_and_each_gets_the_options():
    env = Walk()
    group = srl.Group([srl.QLearning(env, seed=seed) for seed in range(2)])
    for _ in range(2):
        group.learn(2, reset_options={"goal": 7})
    assert [seed is not None for seed, _ in env.resets] == [True] + [False] * 7
    assert [options for _, options in env.resets] == [{"goal": 7}] * 8


def test_a_world_drawn_when_seeded_is_kept_and_drawn_again_after_loading(tmp_path):
    class Testbed(Walk):
        def reset(self, *, seed=None, options=None):
            start = super().reset(seed=seed)
            if seed is not None:
                self.means = self.np_random.normal(size=2)
            return start

        def step(self, action):
            return 0, self.np_random.normal(self.means[action]), True, False, {}

    agent = srl.QLearning(Testbed(), seed=0)
    agent.learn(9)
    agent.save(tmp_path / "agent.npz")
    loaded = srl.load(tmp_path / "agent.npz", Testbed())
    np.testing.assert_array_equal(loaded.learn(9).returns, agent.learn(9).returns)


def test_a_limit_under_a_wrapper_that_joins_episodes_is_not_ours():
    class Trial(gym.Wrapper):
        def reset(self, **settings):
            self.left = 3
            return self.env.reset(**settings)

        def step(self, action):
            seen, reward, _, truncated, info = self.env.step(0)
            if truncated:
                self.left, (seen, _) = self.left - 1, self.env.reset()
            return seen, reward, self.left == 0, False, info

    assert srl.QLearning(Trial(gym.wrappers.TimeLimit(Walk(), 10))).learn(1).lengths == [30]


@pytest.mark.parametrize(
    "old",
    [
        {"reset": lambda self: 0},
        {"reset": lambda self, seed=None, options=None: 0},
        {"step": lambda self, action: (0, 0.0, True, {})},
    ],
)
def test_the_old_gym_interface_is_pointed_to_shimmy(old):
    with pytest.raises(TypeError, match=r"Gymnasium API.*shimmy"):
        srl.QLearning(type("Old", (Walk,), old)()).learn(1)


def test_epsilon_decays_in_a_loop_that_abandons_its_episodes():
    agent = srl.QLearning(Walk(), epsilon_decay_episodes=4)
    for _ in range(3):
        agent.observe(0, 0, 0.0, 0, False, False)
        agent.abandon_episode()
        agent.abandon_episode()
    assert agent.learn(1, record="epsilon")["epsilon"].tolist() == [0.25]


def test_settings_that_would_be_ignored_are_refused():
    with pytest.raises(ValueError, match=r"stay random for ever.*epsilon=0.05"):
        srl.QLearning(Walk(), epsilon=1, epsilon_decay_episodes=9)
    agent = srl.QLearning(Walk(), epsilon_decay_episodes=9)
    with pytest.raises(ValueError, match="stay random"):
        agent.epsilon = 1
    assert agent.epsilon is None
    with pytest.raises(AttributeError, match="Did you mean 'q'"):
        agent.Q = np.ones((5, 2))


def test_the_step_in_which_a_vector_environment_restarts_is_not_learnt():
    envs = gym.make_vec("GridWorld-v0", 3, desc="S . 1")
    envs = gym.wrappers.vector.TransformReward(envs, lambda reward: reward - 1)
    agent, (seen, _) = srl.QLearning(envs, seed=0), envs.reset(seed=0)
    for _ in range(200):
        actions = [agent.act(each) for each in seen]
        outcome = envs.step(np.array(actions))
        for step in zip(seen, actions, outcome[1], outcome[0], *outcome[2:4], strict=True):
            agent.observe(*step)
        seen = outcome[0]
    assert agent.q[0].any()
    assert not agent.q[2].any()


def corridor():
    """The masked action 0 would pay 1 and end the episode. The others pay less, from state 1."""
    chances, rewards = np.zeros((3, 4, 3)), np.zeros((3, 4))
    chances[0, 1:, 1] = chances[0, 0, 2] = chances[1:, :, 2] = 1
    rewards[:2, 0], rewards[1, 1:] = 1, 0.5
    world = srl.World.from_arrays(chances, rewards, terminal=[2], action_mask=np.arange(4) > 0)
    return srl.TableEnv(world)


TABULAR = [
    kind
    for kind in AGENTS.values()
    if issubclass(kind, srl.Agent) and kind.__module__.startswith("satisficing_rl.")
]


@pytest.mark.parametrize("kind", TABULAR)
def test_no_agent_chooses_a_masked_action_or_takes_value_from_one(kind):
    honest, tempted = (kind(gym.Wrapper(corridor()), seed=0) for _ in range(2))
    getattr(tempted, tempted.policy_table)[:, 0] = 9
    for agent in (honest, tempted):
        assert agent.learn(30).returns.tolist() == [0.5] * 30
    np.testing.assert_array_equal(
        *(getattr(each, each.policy_table)[:, 1:] for each in (honest, tempted))
    )


def test_masks_are_the_same_compiled_stepped_and_in_a_users_loop():
    compiled, stepped, own = (
        srl.QLearning(env, epsilon=0.5, initial_value=9, seed=0)
        for env in (corridor(), gym.Wrapper(corridor()), corridor())
    )
    assert packed(srl.Group([compiled])._roster, None)
    for agent in (compiled, stepped):
        agent.learn(50)
        np.testing.assert_array_equal(
            agent.q, own.q if own.episodes else own_loop(own, corridor(), 50).q
        )
        assert srl.evaluate(agent) == 0.5
        assert agent.predict(np.zeros(99, int))[0].min() == 1  # It remembers the masks.


def test_predict_takes_a_mask_for_each_observation():
    agent, masks = srl.QLearning(corridor(), epsilon=1), np.eye(4, dtype=np.int8)
    for deterministic in (True, False):
        assert agent.predict([2, 0, 0, 1], deterministic=deterministic, mask=masks)[0].tolist() == [
            0,
            1,
            2,
            3,
        ]
    assert {agent.act(0) for _ in range(99)} == {0, 1, 2, 3}  # And forgets them.
    for mask, message in (
        ([1, 0], "each of 4 actions"),
        ([0] * 4, "allow some"),
        ([2] * 4, "only 0 and 1"),
    ):
        with pytest.raises(ValueError, match=message):
            agent.act(0, mask=mask)


@pytest.mark.parametrize(
    "mask", [([0, 1], [1, 0, 1]), np.array([0, 1, 1, 0, 1])], ids=["tuple", "joined"]
)
def test_an_action_of_several_parts_takes_a_mask_for_each(mask):
    env = Walk()
    env.action_space = spaces.MultiDiscrete([2, 3])
    agent = srl.QLearning(env, epsilon=1, seed=0)
    assert {tuple(agent.act(0, mask=mask)) for _ in range(50)} == {(1, 0), (1, 2)}


class OneAllowed(gym.Env):
    """One of four actions is allowed, as `where` says, and it alone pays."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(4)

    def __init__(self, where):
        self.where = where
        if "method" in where:
            self.action_masks = lambda: np.arange(4) == self.allowed
        if "floats" in where:
            self.observation_space = spaces.Dict(
                action_mask=spaces.Box(0.0, 1.0, (4,)), observations=spaces.Box(0.0, 1.0, (1,))
            )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.allowed = int(self.np_random.integers(4))
        mask = np.eye(4, dtype=np.float32)[self.allowed]
        seen = {"action_mask": mask, "observations": mask[:1]} if "floats" in self.where else 0
        self.seen = seen
        return seen, {"action_mask": 1 - mask} if "opposite" in self.where else {}

    def step(self, action):
        return self.seen, float(action == self.allowed), True, False, {}


@pytest.mark.parametrize("where", ["method", "floats", "method and floats"])
def test_a_mask_is_read_wherever_it_is_on_every_path(where):
    env = gym.Wrapper(OneAllowed(where))
    if "floats" in where:
        with pytest.raises(TypeError, match=r"wrap the environment in srl\.BinObservations"):
            srl.QLearning(env)
        env = srl.BinObservations(env, 1)
    agent, game = srl.QLearning(env, epsilon=1, seed=0), srl.make_parallel(env, 2)
    group = srl.Group([srl.QLearning(game, epsilon=1, seed=at) for at in range(2)], env=game)
    for history in (agent.learn(20), agent.learn(20, record="visits"), group.learn(20)):
        assert history.returns.all()
    assert srl.evaluate(agent, episodes=20) == srl.evaluate(group, episodes=20) == 1


def test_a_mask_that_could_be_read_in_two_ways_is_refused():
    with pytest.raises(ValueError, match="two different masks"):
        srl.QLearning(OneAllowed("method and opposite")).learn(1)
    env, mask = Walk(), [0, 1, 1, 0]
    env.action_space = spaces.MultiDiscrete([2, 2])
    agent = srl.QLearning(env, epsilon=1, seed=0)
    with pytest.raises(ValueError, match=r"whole actions, or of each.*tuple"):
        agent.act(0, mask=mask)
    assert {tuple(agent.act(0, mask=(mask[:2], mask[2:]))) for _ in range(20)} == {(1, 0)}
    env.action_masks = lambda: mask  # This method's convention is known.
    env.step = lambda action: (0, float(action.tolist() == [1, 0]), True, False, {})
    assert agent.learn(20).returns.all()


def random_world(random):
    """Six states, certain moves, and masks that forbid nothing in one world of three."""
    allowed = random.random((6, 4)) < random.choice([0.3, 0.7, 1])
    allowed[np.arange(6), random.integers(4, size=6)] = True
    chances, rewards = np.eye(6)[random.integers(6, size=(6, 4))], random.random((6, 4))
    return srl.TableEnv(srl.World.from_arrays(chances, rewards, action_mask=allowed))


@pytest.mark.parametrize("seed", range(10))
def test_compiled_and_stepped_play_agree_across_changes_of_world(seed):
    random, limit = np.random.default_rng(seed), {"max_episode_steps": 8}
    compiled, stepped, mixed = (srl.QLearning(random_world(random), seed=seed) for _ in range(3))
    for _ in range(6):
        world, elsewhere = random_world(random), random_world(random)
        compiled.env, stepped.env = world, gym.Wrapper(world)
        mixed.env = gym.Wrapper(world) if random.random() < 0.5 else world
        returns = compiled.learn(15, **limit).returns
        for agent in (stepped, mixed):
            np.testing.assert_array_equal(agent.learn(15, **limit).returns, returns)
            np.testing.assert_array_equal(agent.q, compiled.q)
            there = srl.evaluate(agent, gym.Wrapper(elsewhere), 1, **limit)
            assert there == srl.evaluate(compiled, elsewhere, 1, **limit)


def test_a_mask_ends_with_its_world():
    agent, door = srl.QLearning(corridor(), epsilon=1, seed=0), Walk()
    agent.learn(5)
    agent.env = gym.Wrapper(corridor())
    assert set(agent.predict([0] * 99)[0]) == {0, 1, 2, 3}
    door.reset = lambda **_: (Walk.reset(door)[0], info)
    agent, info = srl.QLearning(door, epsilon=1, seed=0), {"action_mask": [1, 0]}
    assert not agent.learn(3, max_episode_steps=1, record="action")["action"].any()
    info = {}
    assert agent.learn(20, max_episode_steps=1, record="action")["action"].any()


def test_equal_dict_spaces_mean_the_same_to_a_loaded_agent(tmp_path):
    def view(*keys):
        space = spaces.Dict([(key, spaces.Discrete({"row": 2, "col": 3}[key])) for key in keys])
        return TransformObservation(
            Walk(), lambda cell: ({"row": cell // 3, "col": cell % 3},), spaces.Tuple([space])
        )

    agent, path = srl.QLearning(view("row", "col"), seed=0), tmp_path / "agent.npz"
    agent.learn(20)
    twin = agent
    for keys in (("col", "row"), ("row", "col"), ("col", "row")):
        twin.save(path)
        twin = srl.load(path, view(*keys))
        np.testing.assert_array_equal(twin.learn(5).lengths, agent.learn(5).lengths)
        np.testing.assert_array_equal(twin.q, agent.q)
    with pytest.raises(ValueError, match="another order"):
        srl.Group([agent, srl.QLearning(view("col", "row"))], srl.ShareQValues())


@pytest.mark.parametrize("count", [0, 2, 3])
def test_a_batch_of_actions_has_gymnasiums_layout(count):
    env = Walk()
    env.action_space = spaces.Tuple(
        [spaces.Discrete(2), spaces.Dict(a=spaces.Discrete(2, start=5))]
    )
    agent = srl.QLearning(env)
    agent.q[np.arange(4), np.arange(4)] = 1
    first, second = agent.predict(np.arange(count), deterministic=True)[0]
    assert (first.tolist(), second["a"].tolist()) == ([0, 0, 1][:count], [5, 6, 5][:count])


def test_an_agent_takes_an_id(tmp_path):
    by_id, made = (srl.QLearning(it, seed=0) for it in ("FrozenLake-v1", gym.make("FrozenLake-v1")))
    by_id.save(tmp_path / "agent.npz")
    lengths = made.learn(9).lengths
    for agent in (by_id, srl.load(tmp_path / "agent.npz", "FrozenLake-v1")):
        np.testing.assert_array_equal(agent.learn(9).lengths, lengths)
    assert srl.evaluate(by_id, "FrozenLake-v1") == srl.evaluate(made)
