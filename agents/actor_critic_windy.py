"""Cross the windy gridworld with actor-critic, at three fixed discount factors."""

import gymnasium as gym

import satisficing_rl as srl

env = gym.make("WindyGridworld-v0")
for gamma in (0.7, 0.9, 1.0):
    history = srl.ActorCritic(env, gamma=gamma, seed=0).learn(episodes=3000)
    print(f"gamma = {gamma}: {history.lengths[-100:].mean():.1f} steps, where 7 is the least")
