"""Train A2C on 16 copies of a world, and score it and one of ours alike. Needs the extra sb3."""

import gymnasium as gym
import torch
from stable_baselines3 import A2C
from stable_baselines3.common.evaluation import evaluate_policy

import satisficing_rl as srl
from satisficing_rl.sb3 import make_vec_env

torch.set_num_threads(1)  # Networks this small gain nothing from more.
copies = make_vec_env("SuboptimaWorld-v0", n_envs=16, size=5)
a2c = A2C("MlpPolicy", copies, seed=0, device="cpu").learn(total_timesteps=6000)

grc = srl.GRC(gym.make("SuboptimaWorld-v0", size=5), aspiration=7.5, seed=0)
grc.learn(episodes=1000)

for agent in (a2c, grc):
    mean, _ = evaluate_policy(agent, copies, n_eval_episodes=16)
    print(f"{type(agent).__name__}: {mean:.2f}")
