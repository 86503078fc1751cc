"""Files that a release wrote must open, whole, in every later release. Never remake them."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl

STORED = Path(__file__).parent / "stored"
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("stored")]  # One worker compiles them.
ENV = gym.make("GridWorld-v0", desc=["0.5 S . 1"])


def test_a_group_with_every_kind_of_agent():
    group = srl.load(STORED / "every-agent-v1.npz", ENV)
    assert [member.name for member in group.members] == group.names
    assert [member.episodes for member in group.members] == [10] * 11
    assert (group.exchange.graph, group.exchange.every, group.numbers_sent) == ("ring", 2, 55)


# What release 0.1.0 gave for this file: the start state's greatest value, and the total return
# and steps of 20 more episodes.
AT_THE_TIME = {
    "actor-critic": (0.2960037320591533, 12.5, 78),
    "grc": (0.28476639500000006, 11.0, 28),
    "meta-gamma": (0.20267105687, 13.0, 51),
    "q-learning": (0.30628975550000004, 10.0, 21),
    "r-max": (0.999, 20.0, 40),
    "rs": (0.32566077995000003, 10.0, 20),
    "sarsa": (0.23751096381000003, 19.5, 45),
    "satisficer": (0.999, 20.0, 40),
    "thompson": (0.5454545454545454, 11.5, 26),
    "ucb-q-learning": (0.9859071581088547, 20.0, 56),
    "ucb1": (0.5, 11.5, 34),
}


@pytest.mark.parametrize("name", AT_THE_TIME)
def test_each_agent_keeps_its_values_and_goes_on_as_it_would_have(name):
    group = srl.load(STORED / "every-agent-v1.npz", ENV)
    row = group.names.index(name)
    agent = group.members[row]
    value = getattr(agent, agent.policy_table)[1].max()
    history = group.learn(20)
    assert (value, history.returns[row].sum(), history.lengths[row].sum()) == AT_THE_TIME[name]


@pytest.mark.parametrize("name", ["satisficer", "r-max"])
def test_a_planner_keeps_the_model_that_it_counted(name):
    group = srl.load(STORED / "every-agent-v1.npz", ENV)
    agent = group.members[group.names.index(name)]
    assert (agent.outcome_count.sum(axis=-1) == agent.tries).all()
    assert (agent.n_outcomes == (agent.tries > 0)).all()
    # Right from the start leads to the third cell, and right again ends with 1.
    assert agent.successor[1:3, 1, 0].tolist() == [2, -1]
    assert agent.outcome_reward[1:3, 1, 0].tolist() == [0, 1]


# The same, as release 0.2.0 gave it.
AT_VERSION_2 = {
    "actor-critic": (0.21929434144133936, 11.5, 63),
    "grc": (0.28476639500000006, 10.5, 27),
    "meta-gamma": (0.156351233762, 13.5, 71),
    "psrl": (0.99999880000024, 14.0, 10093),
    "q-learning": (0.15017037253912455, 15.5, 155),
    "r-max": (0.49989969826751407, 10.0, 23),
    "rs": (0.32102158042899503, 10.0, 24),
    "rs-ch": (0.3888888888888889, 10.5, 24),
    "sarsa": (0.28327373105000003, 11.0, 24),
    "sat-ucb": (0.3636363636363636, 11.5, 31),
    "satisficer": (0.9999921885987276, 20.0, 49),
    "srs": (0.4444450617215364, 12.5, 35),
    "thompson": (0.2222222222222222, 12.0, 36),
    "ucb-q-learning": (1.110201930260029, 20.0, 79),
    "ucb1": (0.5, 12.0, 34),
}


def test_a_group_of_format_2_goes_on_as_it_would_have():
    env = gym.make("GridWorld-v0", desc=["0.5 S . 1"], slip=0.1)
    group = srl.load(STORED / "every-agent-v2.npz", env)
    values = [getattr(each, each.policy_table)[1].max() for each in group.members]
    history = group.learn(20)
    found = zip(values, history.returns.sum(axis=1), history.lengths.sum(axis=1), strict=True)
    assert dict(zip(group.names, found, strict=True)) == AT_VERSION_2
    assert (group.numbers_sent, group.exchange.graph.degree["grc"]) == (450, 2)


def test_a_continuous_agent_of_format_2_keeps_its_policy_and_goes_on_learning():
    agent = srl.load(STORED / "continuous-v2.npz", gym.make("ContinuousSuboptimaWorld-v0"))
    assert (agent.aspiration, agent.episodes, agent.e_g) == (7, 6, 5.230073480607564)
    points = np.linspace([0.4, 0], [0.6, 0.3], 8)
    actions, _ = agent.predict(points, deterministic=True)
    assert actions.tolist() == [2, 2, 0, 2, 2, 2, 2, 2]  # As in 0.2.0.
    agent.learn(500, callback=lambda _: agent.searching)
    assert srl.evaluate(agent, episodes=10) >= 7


def test_a_hierarchy():
    group = srl.load(STORED / "hierarchy-v1.npz", ENV)
    assert sorted(group.gammas) == pytest.approx([0.7, 0.8, 0.9, 1.0])
    assert group.leader.episodes == 100
    values = [0.8723473797383392, 0.7377560891744186, 0.9641353431017514, 0.7984311809216406]
    assert [member.value[2] for member in group.members] == values
    assert group.learn(10).lengths.tolist() == [[1, 1, 3, 2, 1, 3, 1, 3, 2, 2]]


@pytest.mark.parametrize("folder", ["results-v1", "results-v2"])
def test_results(folder):
    results = srl.load_results(STORED / folder)
    returns = results["pair"]["episode_return"]
    assert returns.sizes == {"alpha": 2, "run": 2, "member": 2, "episode": 5}
    assert (returns == 3).all()
    assert results.experiment["conditions"]["pair"]["exchange"] == "record"
