"""Files that format version 1 wrote must open, whole, in every later release. Never remake them."""

from pathlib import Path

import gymnasium as gym
import pytest

import satisficing_rl as srl

STORED = Path(__file__).parent / "stored"
ENV = gym.make("GridWorld-v0", desc=["0.5 S . 1"])


def test_a_group_with_every_kind_of_agent():
    group = srl.load(STORED / "every-agent-v1.npz", ENV)
    assert [member.name for member in group.members] == group.names
    assert [member.episodes for member in group.members] == [10] * 11
    assert (group.exchange.graph, group.exchange.every, group.numbers_sent) == ("ring", 2, 55)


def test_a_hierarchy():
    group = srl.load(STORED / "hierarchy-v1.npz", ENV)
    assert sorted(group.gammas) == pytest.approx([0.7, 0.8, 0.9, 1.0])
    assert group.leader.episodes == 100


def test_results():
    results = srl.load_results(STORED / "results-v1")
    returns = results["pair"]["episode_return"]
    assert returns.sizes == {"alpha": 2, "run": 2, "member": 2, "episode": 5}
    assert (returns == 3).all()
    assert results.experiment["conditions"]["pair"]["exchange"] == "record"
