"""ContinuousSatisficer's parts, against values worked by hand and plain NumPy."""

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.agents.continuous import critic, memory, network, settings


def test_returns_by_hand():
    """Row 1 took an action that is 3 short of the best allowed one. Row 2 terminates."""
    allowed = np.array([[1, 1, 1], [1, 1, 0], [1, 1, 1], [1, 1, 1]], bool)
    actions, rewards = np.array([0, 0, 2, memory.NO_ACTION]), np.array([1.0, 2, 4, 0])
    inputs = np.zeros((4, 1), np.float32)
    steps = memory.Steps(inputs, allowed, actions, rewards, np.arange(4) == 2)
    advantages = np.array([[1.0, 0, 0], [-1, 2, 99], [0, 0, 0], [0, 0, 0]])
    backup = critic.Backup(0.5, 0.8, 0.4, correction=0.5, lowest=-100.0, highest=100.0)
    targets = np.zeros((4, 3))
    critic.lambda_returns(steps, np.array([10.0, 6, 2, 50]), advantages, backup, targets)
    # G₂ = 4; G₁ = 2 + 1 + 0.4 × 2 + 1.5; G₀ = 1 + 3 + 0.4 × (5.3 − 6).
    assert targets[:3, 0] == pytest.approx([3.72, 5.3, 4])
    assert targets[:3, 1] == pytest.approx([-6 - 0.2 * 0.7, -3 + 0.2 * 2, 2])


@pytest.mark.parametrize("width", [64, 75])
def test_the_gradient_is_that_of_the_loss(width):
    random = np.random.default_rng(0)
    net = network.Network(3, 4, width, random)
    net.state[network.WEIGHTS] = start = random.normal(0, 0.2, net.weights.shape).astype("f")
    inputs = random.normal(size=(network.BATCH, 3)).astype("f")
    targets = np.column_stack([random.normal(size=(64, 2)), random.integers(2, size=64)])

    def loss(weights):
        first, second, last = np.split(weights, [3, 3 + width])
        units = inputs
        for matrix in (first, second):
            units = np.maximum(units @ matrix, 0)
            units[:, -1] = 1
        value, shared, *advantages = last @ units.T
        taken = np.choose(targets[:, 2].astype(int), advantages)
        errors = settings.VALUE_WEIGHT * (value - targets[:, 0]) ** 2
        errors += (shared + taken - targets[:, 1]) ** 2
        return (errors.sum() + settings.SHRINKAGE * np.square(advantages).sum()) / 2

    net.fit(critic.train, inputs, targets.astype("f"), 1e-3, 0.0)
    for direction in random.normal(0, 1e-8, (5, *start.shape)):
        slope = (loss(start + direction) - loss(start - direction)) / 2
        assert np.vdot(net.state[network.MOMENTUM], direction) == pytest.approx(slope / 10, 1e-3, 0)


@pytest.mark.parametrize("count", [1, 3, 131])
def test_a_rows_outputs_do_not_depend_on_its_batch(count):
    random = np.random.default_rng(count)
    weights = network.Network(7, 5, 64, random).weights
    inputs = random.normal(size=(count, 7)).astype("f")
    alone = [network.outputs_of(weights, row[None])[0] for row in inputs]
    assert np.array_equal(network.outputs_of(weights, inputs), alone)


def test_the_returns_that_a_policy_won_by_do_not_raise_the_record():
    agent, records = srl.ContinuousSatisficer(gym.make("CartPole-v1"), seed=0), []
    retest, trial = agent._shortlist.count_retest, agent._shortlist.count_trial
    for count, earned in [(retest, 4), (retest, 6)] * 10 + [(trial, 9)] * 2 + [(retest, 7)] * 5:
        count(earned, np.inf)
        agent.record = agent._record()
        records.append(agent.record)
    assert records[19:] == pytest.approx([5 - 2 / 19**0.5] * 7 + [7])


def test_a_full_memory_keeps_the_latest_steps_in_order(monkeypatch):
    monkeypatch.setattr(memory, "CAPACITY", 300)
    ring = memory.Memory(1, 2)
    ring.add_observation(np.zeros(1))
    for step in range(1, 1001):
        ring.add_step(0, step, False)
        ring.add_observation(np.array([step], float))
    assert sorted(ring.observations[:, 0]) == list(range(701, 1001))
    steps = ring.stretches(50, 64, np.random.default_rng(0))
    acted = np.flatnonzero(steps.actions[:-1] != memory.NO_ACTION)
    linked = acted[steps.actions[acted + 1] != memory.NO_ACTION]
    assert set(steps.rewards[linked + 1] - steps.rewards[linked]) == {1}


def test_rewards_are_dense_if_they_vary_smoothly_and_not_if_they_are_few_or_noise():
    noise = np.random.default_rng(0).normal(size=1000)
    assert memory.are_dense(np.sin(np.arange(1000) / 10) + noise / 3)
    assert not memory.are_dense(noise - 1)
    assert not memory.are_dense(np.repeat([0.0, -1, 5, 0], 250))


def test_one_hot_inputs_are_switches_even_after_a_wild_reading():
    one_hot = np.eye(20)[np.random.default_rng(0).geometric(0.3, 500) % 20]
    one_hot[50] = 9999
    assert memory.are_switches(memory.Units(one_hot).inputs(one_hot))
    smooth = np.random.default_rng(0).normal(size=(500, 3))
    smooth[:, 0] = smooth[:, 0] > 0
    assert not memory.are_switches(memory.Units(smooth).inputs(smooth))
