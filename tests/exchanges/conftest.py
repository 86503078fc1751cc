import gymnasium as gym
import pettingzoo
import pytest

import satisficing_rl as srl


@pytest.fixture(scope="session")
def env():
    return gym.make("SuboptimaWorld-v0")


@pytest.fixture(scope="session")
def grc(env):
    """Makes so many members, or one for each name. Each one's record is its last return."""

    def make(who):
        if isinstance(who, int):
            return [srl.GRC(env, gamma_g=0, seed=seed) for seed in range(who)]
        return dict(zip(who, make(len(who)), strict=True))

    return make


@pytest.fixture(scope="session")
def meet():
    """Ends an episode of one step with these returns, and gives the aspirations after it."""

    def finish(group, returns):
        zeros, ended = dict.fromkeys(group.names, 0), dict.fromkeys(group.names, True)
        rewards = dict(zip(group.names, returns, strict=True))
        group.observe(zeros, zeros, rewards, zeros, ended, ended)
        return [member.aspiration for member in group.members]

    return finish


@pytest.fixture(scope="session")
def drive():
    """Plays episodes of SuboptimaWorld in a user's own PettingZoo loop."""

    def play(group, episodes):
        parallel = pettingzoo.make("parallel", "SuboptimaWorld-v0", n_agents=len(group))
        for _ in range(episodes):
            seen, _ = parallel.reset()
            while parallel.agents:
                actions = group.act(seen)
                after, rewards, terminations, truncations, _ = parallel.step(actions)
                group.observe(seen, actions, rewards, after, terminations, truncations)
                seen = after

    return play
