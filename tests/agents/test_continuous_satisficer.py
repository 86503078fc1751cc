"""ContinuousSatisficer as its users meet it."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation, TransformReward

import satisficing_rl as srl

pytestmark = pytest.mark.slow

WORLD = "ContinuousSuboptimaWorld-v0"


class Choice(gym.Env):
    """Two steps. The second pays the number of its action, and `mask` may forbid the best."""

    def __init__(self, size=2, n_actions=3, mask=None):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), float)
        self.action_space, self.sign = gym.spaces.Discrete(n_actions), 1
        self.info = {} if mask is None else {"action_mask": np.array(mask)}
        self.seen, self.taken = np.zeros(size), set()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen[:] = self.np_random.normal(size=len(self.seen))
        self.seen[0] = 0
        return self.seen, self.info

    def step(self, action):
        self.taken.add(action)
        self.seen[0] += 1  # In place, as some environments do.
        ends = self.seen[0] == 2
        return self.seen, float(self.sign * action * ends), ends, False, self.info


def state_of(agent):
    return {name: array.tobytes() for name, array in agent._arrays().items()}


def drive(agent, env, observation, steps):
    actions = []
    for _ in range(steps):
        actions.append(agent.act(observation))
        after, reward, terminated, truncated, _ = env.step(actions[-1])
        agent.observe(observation, actions[-1], reward, after, terminated, truncated)
        observation = env.reset()[0] if terminated or truncated else after
    return observation, actions


def test_it_passes_check_agent():
    srl.check_agent(srl.ContinuousSatisficer)


def test_it_balances_a_pole_in_any_units_beside_a_constant():
    space, units = gym.spaces.Box(-np.inf, np.inf, (5,), float), np.array([1e9, 1e-9, 1, 50])
    env = gym.make("CartPole-v1")
    env = TransformObservation(env, lambda seen: np.append(seen * units + 7, 0.1), space)
    agent = srl.ContinuousSatisficer(
        TransformReward(env, lambda reward: reward * 1e-6), aspiration=475e-6, seed=0
    )
    agent.learn(steps=30_000, callback=lambda _: agent.searching)
    assert srl.evaluate(agent, episodes=5) > 400e-6


def test_it_finds_the_top_of_the_mountain_within_a_few_episodes():
    agent = srl.ContinuousSatisficer(gym.make("MountainCar-v0"), seed=0)
    assert agent.learn(8).returns.max() > -200


def test_it_stops_training_when_satisfied_and_starts_again_when_the_world_changes():
    env = Choice()
    agent = srl.ContinuousSatisficer(env, aspiration=2, seed=0)
    agent.learn(300)
    assert (agent.satisfied, agent.record) == (True, 2)
    before = state_of(agent)["training/critic/network/state"]
    assert set(agent.learn(30).returns) == {2}
    assert state_of(agent)["training/critic/network/state"] == before
    env.sign = -1
    agent.learn(300)
    assert not agent.satisfied
    assert srl.evaluate(agent, env, episodes=20) > -0.2


@pytest.mark.parametrize("aspiration", [None, 100])
def test_it_ends_with_its_best_policy_when_it_is_never_satisfied(aspiration):
    agent = srl.ContinuousSatisficer(Choice(), aspiration=aspiration, seed=0)
    agent.learn(300)
    assert not agent.satisfied
    assert srl.evaluate(agent, episodes=20) > 1.8


def test_it_stops_searching_at_once_and_is_satisfied_only_by_a_proof():
    agent = srl.ContinuousSatisficer(Choice(), aspiration=2, seed=0)
    history = agent.learn(1000, until_satisfied=True, record=["searching", "satisfied"])
    searching, satisfied = history["searching"], history["satisfied"]
    assert satisfied.tolist() == [0] * (len(satisfied) - 1) + [1]
    # 0.95⁸² is the first power below the first policy's risk of 0.6 × 0.05 / 2.
    assert 82 <= len(searching) - 1 - np.flatnonzero(searching)[-1] <= 150
    agent.aspiration = 2.1
    assert (agent.satisfied, agent.searching) == (False, True)
    agent.aspiration = 1.9
    assert agent.satisfied
    agent.env = Choice()
    assert (agent.satisfied, agent.searching) == (False, False)


def test_a_run_of_luck_proves_nothing():
    """The second action pays 1, but −10 one time in ten. The first pays 0.5."""

    class RareCrash(Choice):
        def step(self, action):
            reward = (1 if self.np_random.random() > 0.1 else -10) if action else 0.5
            return self.seen, reward, True, False, {}

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return np.array([0, self.np_random.uniform(-2, 2)]), {}

    stopped, excess, points = 0, [], np.column_stack([np.zeros(99), np.linspace(-2, 2, 99)])
    for seed in range(6):
        agent = srl.ContinuousSatisficer(RareCrash(2, 2), aspiration=0.9, seed=seed)
        for _ in range(30):
            history = agent.learn(10, record=["satisfied", "searching"])
            assert not history["satisfied"].any()
            stopped += not history["searching"].all()
            if agent.episodes >= 100:
                value = 0.5 - 0.6 * agent.predict(points, deterministic=True)[0].mean()
                excess.append(agent.record - value)
    assert stopped > 0
    assert np.mean(np.array(excess) > 0.05 * 11) < 0.05  # The returns' range is 11.


def test_episodes_that_are_interleaved_prove_nothing():
    envs = [Choice(), Choice()]
    agent = srl.ContinuousSatisficer(envs[0], aspiration=-1, seed=0)
    seen = [env.reset(seed=seed)[0] for seed, env in enumerate(envs)]
    seen[1], _ = drive(agent, envs[1], seen[1], 1)
    for _ in range(300):
        seen = [drive(agent, env, each.copy(), 1)[0] for env, each in zip(envs, seen, strict=True)]
    assert (agent.satisfied, agent.record) == (False, None)


def test_it_crosses_the_cliff_with_one_hot_observations():
    env = gym.wrappers.FlattenObservation(gym.make("CliffWalking-v1", max_episode_steps=100))
    agent = srl.ContinuousSatisficer(env, aspiration=-17, seed=0)
    agent.learn(steps=30_000, callback=lambda _: agent.searching)
    assert srl.evaluate(agent, episodes=1) >= -17


def test_a_dict_is_learned_as_its_flattened_form_is():
    space = gym.spaces.Dict(door=gym.spaces.Discrete(3, start=1), seen=Choice().observation_space)
    env = TransformObservation(Choice(), lambda x: {"seen": x.copy(), "door": int(x[0]) + 1}, space)
    agent = srl.ContinuousSatisficer(env, seed=0)
    flat = srl.ContinuousSatisficer(gym.wrappers.FlattenObservation(env), seed=0)
    assert np.array_equal(agent.learn(100).returns, flat.learn(100).returns)
    batch = {"door": np.array([2, 2]), "seen": np.array([[1, 0.5], [1, -0.5]])}
    assert agent.predict(batch, deterministic=True)[0].tolist() == [2, 2]
    with pytest.raises(ValueError, match="is outside"):
        agent.act({"door": 0, "seen": [0, 0]})


def test_a_wider_network_learns_records_its_losses_and_is_saved(tmp_path):
    agent = srl.ContinuousSatisficer(gym.make("CartPole-v1"), hidden_units=100, seed=0)
    history = agent.learn(20, record=["model_loss", "critic_loss", "explorer_loss"])
    assert 0 < history["model_loss"][-1] < history["model_loss"].max() / 2
    assert min(history["critic_loss"][-1], history["explorer_loss"][-1]) > 0
    agent.save(tmp_path / "agent.npz")
    twin = srl.load(tmp_path / "agent.npz", gym.make("CartPole-v1"))
    assert state_of(twin) == state_of(agent)
    with pytest.raises(ValueError, match="when the agent is made"):
        twin.hidden_units = 64


def test_it_keeps_to_masks():
    env = Choice(mask=[1, 1, 0])
    agent = srl.ContinuousSatisficer(env, seed=0)
    agent.learn(300)
    assert env.taken == {0, 1}
    assert srl.evaluate(agent, episodes=20) > 0.8
    masks = np.eye(3, dtype=bool)[[2, 0, 1] * 20]
    assert agent.predict(np.zeros((60, 2)), mask=masks)[0].tolist() == [2, 0, 1] * 20


@pytest.mark.parametrize("steps", [0, 5, 333])
def test_it_resumes_exactly_from_the_middle_of_an_episode(steps, tmp_path):
    def started():
        env = gym.make("CartPole-v1")
        agent = srl.ContinuousSatisficer(env, aspiration=475, seed=3)
        return agent, env, drive(agent, env, env.reset(seed=0)[0], steps)[0]

    agent, env, observation = started()
    agent.save(tmp_path / "agent.npz")
    _, twin_env, _ = started()
    twin = srl.load(tmp_path / "agent.npz", twin_env)
    assert drive(twin, twin_env, observation, 200)[1] == drive(agent, env, observation, 200)[1]
    assert state_of(twin) == state_of(agent)
    with pytest.raises(ValueError, match=r"saved for observations with shape = \[4\]"):
        srl.load(tmp_path / "agent.npz", gym.make("MountainCar-v0"))


def test_a_batch_is_predicted_as_its_rows_are():
    agent = srl.ContinuousSatisficer(gym.make(WORLD), seed=0)
    agent.learn(steps=300)
    points = np.random.default_rng(0).random((150, 2))
    actions, _ = agent.predict(points, deterministic=True)
    assert actions.tolist() == [agent.predict(each, deterministic=True)[0] for each in points]
    assert len(set(actions)) > 1
    assert agent.predict(points[:0])[0].shape == (0,)


def test_it_takes_the_largest_spaces_that_it_promises():
    agent = srl.ContinuousSatisficer(Choice(128, 64), seed=0)
    agent.learn(20)
    assert 0 <= agent.predict(np.ones(128))[0] < 64
    with pytest.raises(ValueError, match="number of actions"):
        srl.ContinuousSatisficer(Choice(2, 65))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (([0, np.nan], 0, 0, [0, 0]), "NaN.*TransformObservation"),
        (([0, 0], 0, 0, [-np.inf, 0]), "infinity.*TransformObservation"),
        (([0, 0], 0, 0, [0, 0, 0]), r"shape \(2,\)"),
        (([0, 0], 0, 0, "far"), "must hold numbers"),
        (([0, 0], 3, 0, [0, 0]), "action 3 is outside"),
        (([0, 0], 0, np.nan, [0, 0]), "reward"),
        (([0, 0], 0, 1e200, [0, 0]), "reward"),
    ],
)
def test_a_bad_step_is_refused_before_anything_changes(step, message):
    agent = srl.ContinuousSatisficer(Choice(), seed=0)
    before = state_of(agent)
    with pytest.raises(ValueError, match=message):
        agent.observe(*step, False, False)
    with pytest.raises(ValueError, match="NaN"):
        agent.act([np.nan, 0])
    assert state_of(agent) == before


def test_other_spaces_are_refused_with_the_wrapper_that_helps():
    image, labels = Choice(), Choice()
    labels.observation_space = gym.spaces.Discrete(500)
    image.observation_space = gym.spaces.Box(0, 255, (4, 4, 3), np.uint8)
    for env, message in [
        (image, "no images.*TransformObservation"),
        (Choice(129), "1 to 128 numbers"),
        (gym.make("Pendulum-v1"), "DiscretizeAction"),
        (labels, "srl.Satisficer"),
    ]:
        with pytest.raises(TypeError, match=message):
            srl.ContinuousSatisficer(env)


def test_a_vector_environments_restarts_are_not_learned_as_steps():
    envs = gym.vector.SyncVectorEnv([Choice] * 3)
    agent = srl.ContinuousSatisficer(envs, seed=0)
    seen, _ = envs.reset(seed=0)
    for _ in range(150):
        actions = np.array([agent.act(each) for each in seen])
        after, *outcome, _ = envs.step(actions)
        for copy, (reward, terminated, truncated) in enumerate(zip(*outcome, strict=True)):
            agent.observe(seen[copy], actions[copy], reward, after[copy], terminated, truncated)
        seen = after
    remembered = agent._arrays()
    acted = remembered["training/memory/actions"] >= 0
    assert set(remembered["training/memory/observations"][acted, 0]) == {0, 1}
    assert agent.predict([1, 0], deterministic=True)[0] == 2
