"""A compiled agent of your own, Expected SARSA, in a group with the library's."""

import gymnasium as gym

import satisficing_rl as srl
from satisficing_rl.agents.q_learning import epsilon_greedy, exploration_rate
from satisficing_rl.engine import Rule, kernel


@kernel
def update(agent, table, state, action, reward, next_state, terminated):
    """Q(s,a) += α (r + γ E[Q(s′,a′)] − Q(s,a)), under the ε-greedy policy."""
    epsilon, after = exploration_rate(agent), table[next_state].q
    future = 0.0 if terminated else epsilon * after.mean() + (1 - epsilon) * after.max()
    table[state].q[action] += agent.alpha * (reward + agent.gamma * future - table[state].q[action])


class ExpectedSARSA(srl.QLearning):
    """Q-learning's fields and exploration, with an on-policy target."""

    name = "expected-sarsa"
    rule = Rule(epsilon_greedy, update)


env = gym.make("SuboptimaWorld-v0")
scout = ExpectedSARSA(env, epsilon_decay_episodes=1000, seed=0)
group = srl.Group([scout, srl.GRC(env, seed=1)], srl.ShareRecord())
print("Final returns:", group.learn(episodes=2000).returns[:, -100:].mean(axis=1))
