"""Balance CartPole with tabular Q-learning, on binned observations."""

import gymnasium as gym

import satisficing_rl as srl

high = [2.4, 3.0, 0.21, 2.0]
low = [-bound for bound in high]
env = srl.BinObservations(gym.make("CartPole-v1"), bins=[1, 1, 6, 6], low=low, high=high)
agent = srl.QLearning(env, alpha=0.2, gamma=0.99, epsilon=0, initial_value=100, seed=0)
history = agent.learn(episodes=300)
print(f"It balances for {history.lengths[-50:].mean():.0f} steps of 500")
