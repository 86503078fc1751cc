"""What holds for every agent, and what happens to bad input."""

import copy
import inspect
import pickle

import gymnasium as gym
import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields

import satisficing_rl as srl
from satisficing_rl.agents import AGENTS
from satisficing_rl.play.training import packed

BUILT_IN = [
    kind
    for kind in AGENTS.values()
    if kind.__module__.startswith("satisficing_rl.") and issubclass(kind, srl.Agent)
]


@pytest.fixture
def env():
    return gym.make("SuboptimaWorld-v0")


def settings(kind):
    """What an agent needs to be told to search SuboptimaWorld."""
    wanted = {"aspiration": 7.5, "high": 8}
    return {name: wanted[name] for name in inspect.signature(kind).parameters if name in wanted}


def state(agent):
    return agent._values.tobytes(), repack_fields(agent._table).tobytes()


@pytest.mark.parametrize("kind", BUILT_IN)
def test_every_agent_passes_the_public_check(kind):
    assert getattr(srl, kind.__name__) is kind
    srl.check_agent(kind, **settings(kind))


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_users_own_loop_gives_exactly_the_compiled_result(env, kind):
    compiled, stepped = kind(env, seed=3, **settings(kind)), kind(env, seed=3, **settings(kind))
    assert packed(srl.Group([compiled])._roster, None)
    history, returns, lengths = compiled.learn(60), [], []
    for _ in range(60):
        (observation, _), rewards, ended = env.reset(), [], False
        while not ended:
            action = stepped.act(observation)
            after, reward, terminated, truncated, _ = env.step(action)
            stepped.observe(observation, action, reward, after, terminated, truncated)
            observation, ended = after, terminated or truncated
            rewards.append(reward)
        returns.append(sum(rewards))
        lengths.append(len(rewards))
    assert (history.returns.tolist(), history.lengths.tolist()) == (returns, lengths)
    assert state(compiled) == state(stepped)


@pytest.mark.parametrize("wrap", [gym.Wrapper, lambda env: env], ids=["stepped", "compiled"])
def test_ten_and_ten_episodes_equal_twenty_in_a_stochastic_world(wrap):
    env = wrap(gym.make("SuboptimaWorld-v0", slip=0.2, reward_noise=1))
    whole, halves, other = (srl.GRC(env, aspiration=7, seed=seed) for seed in (0, 0, 1))
    returns = whole.learn(20).returns
    assert returns.tolist() == [*halves.learn(10).returns, *halves.learn(10).returns]
    assert state(whole) == state(halves)
    assert not np.isin(other.learn(20).returns, returns).any()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_goes_on_alike_and_apart(env, clone):
    agent = srl.GRC(env, aspiration=8, seed=0)
    agent.learn(10)
    twin = clone(agent)
    returns = twin.learn(30).returns
    assert agent.episodes == 10
    assert agent.learn(30).returns.tolist() == returns.tolist()
    assert agent.act(40) == twin.act(40)


def test_predict_takes_one_observation_or_a_batch(env):
    agent = srl.GRC(env, seed=0)
    agent.q[3, 2] = agent.q[4, 1] = 1
    assert agent.predict(3, deterministic=True) == (2, None)
    assert agent.predict(np.array(3), deterministic=True) == (2, None)
    actions, _ = agent.predict(np.array([4, 3, 0]), None, np.ones(3, bool), deterministic=True)
    assert actions.tolist() == [1, 2, 0]
    assert {agent.predict(0)[0] for _ in range(100)} == {0, 1, 2, 3}


def test_learn_records_what_it_is_asked_to(env):
    history = srl.GRC(env, aspiration=7, gamma_g=0, seed=0).learn(30, record=["e_g", "aspiration"])
    assert history["e_g"].tolist() == history.returns.tolist()
    assert history["aspiration"].tolist() == [7] * 30
    assert srl.GRC(env).learn(0).returns.shape == (0,)


def test_an_unfinished_episode_does_not_leak_into_the_record(env):
    agent = srl.GRC(env, seed=0)
    agent.observe(0, 0, 1000.0, 1, False, False)
    assert agent.learn(1).returns[0] == agent.e_g


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (srl.GRC, {"alpha": 1.5}, "alpha must be a finite number from 0 to 1"),
        (srl.GRC, {"gamma_tau": -0.1}, "gamma_tau"),
        (srl.GRC, {"aspiration": np.nan}, "aspiration must be a finite number"),
        (srl.GRC, {"aspiration": "8"}, "aspiration must be a number"),
        (srl.GRC, {"zeta": -1}, "zeta"),
        (srl.GRC, {"aspriation": 8}, "Did you mean 'aspiration'"),
        (srl.GRC, {"seed": -1}, "seed"),
        (srl.RS, {"aspiration": [1, 2]}, r"shape \(81,\)"),
        (srl.RS, {"aspiration": np.inf}, "finite"),
        (srl.RS, {"sample_means": "yes"}, "sample_means must be False or True"),
        (srl.QLearning, {"epsilon_decay_episodes": 0}, "epsilon_decay_episodes"),
        (srl.QLearning, {"epsilon": -1}, "epsilon"),
        (srl.MetaGamma, {"probe": 81}, "probe must be a whole number from 0 to 80"),
        (srl.MetaGamma, {"gamma": 0.5}, "Did you mean 'gamma_"),
    ],
)
def test_a_bad_parameter_is_named(env, kind, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kind(env, **settings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda agent: agent.act(81), "observation 81"),
        (lambda agent: agent.act(-1), "observation -1"),
        (lambda agent: agent.act(1.5), "observation 1.5"),
        (lambda agent: agent.act((40, {})), "observation"),
        (lambda agent: agent.predict([0, 10**20], deterministic=True), "observation"),
        (lambda agent: agent.observe(0, 4, 0.0, 1, False, False), "action 4"),
        (lambda agent: agent.observe(0, 0, 0.0, 81, True, False), "observation 81"),
        (lambda agent: agent.observe(0, 0, np.nan, 1, False, False), "reward"),
        (lambda agent: agent.observe(0, 0, None, 1, False, False), "reward"),
        (lambda agent: agent.learn(-1), "episodes"),
        (lambda agent: agent.learn(10**12), "episodes"),
        (lambda agent: agent.learn(1, max_episode_steps=0), "max_episode_steps"),
        (lambda agent: agent.learn(1, record=["eg"]), "Did you mean 'e_g'"),
        (lambda agent: setattr(agent, "probe", 81), "probe"),
        (lambda agent: setattr(agent, "value", np.zeros(3)), "shape"),
        (lambda agent: setattr(agent, "n_states", 10**6), "n_states"),
    ],
)
def test_a_bad_call_changes_nothing(env, call, message):
    agent = srl.MetaGamma(env, seed=0)
    before = state(agent)
    with pytest.raises((ValueError, TypeError, AttributeError), match=message):
        call(agent)
    assert state(agent) == before


def test_an_environment_of_another_size_is_refused(env):
    agent = srl.GRC(env)
    agent.env = gym.make("SuboptimaWorld-v0", size=21)
    with pytest.raises(ValueError, match="do not fit"):
        agent.learn(1)


@pytest.mark.parametrize("kind", BUILT_IN)
def test_nan_in_the_tables_cannot_push_an_action_out_of_range(env, kind):
    agent = kind(env, seed=0, **settings(kind))
    agent.learn(3)
    for name in agent._table.dtype.names:
        if getattr(agent, name).dtype == float:
            getattr(agent, name)[...] = np.nan
    assert agent.learn(3).lengths.max() <= 1000
    assert agent.act(40) in range(4)


def test_an_agent_shows_only_what_is_its_users():
    ours = {"act", "observe", "predict", "learn", "save", "abandon_episode", "name", "n_actions"}
    ours |= {"env", "interrupted_history", "n_states", "prepare", "rule", "policy_table"}
    assert {name for name in dir(srl.GRC) if name[0] != "_"} - srl.GRC._fields.keys() == ours | {
        "tau",
        "local_aspiration",
    }


def test_scratch_tables_are_not_saved(env, tmp_path):
    srl.PSRL(env, seed=0).save(tmp_path / "agent.npz")
    saved = np.load(tmp_path / "agent.npz")["table"].dtype.names
    assert ("tries" in saved, "atom" in saved) == (True, False)
