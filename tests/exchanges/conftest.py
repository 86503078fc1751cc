import gymnasium as gym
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
