"""PPO joins three satisficers, who chase the best record in the group. Needs the extra sb3."""

import gymnasium as gym
import torch
from stable_baselines3 import PPO

import satisficing_rl as srl

torch.set_num_threads(1)  # Networks this small gain nothing from more.
env = gym.make("SuboptimaWorld-v0", size=5)
ppo = PPO("MlpPolicy", env, n_steps=128, seed=0, device="cpu")
group = srl.Group([ppo, *(srl.GRC(env, seed=seed) for seed in range(3))], srl.ShareRecord())
history = group.learn(episodes=300)

for member, returns in zip(group.members, history.returns, strict=True):
    print(f"{type(member).__name__}: {returns[-50:].mean():.2f} in the last 50 episodes")
print(f"The satisficers aspire to {group.members[1].aspiration:.2f}")
