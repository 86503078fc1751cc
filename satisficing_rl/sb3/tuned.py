"""Tuned settings for Gymnasium's classic tasks, from DLR-RM/rl-baselines3-zoo (commit 22e3ff2).

SAC's are from its commit 00128b5. There PPO plays several copies of the environment. A named agent
plays one, so `n_steps` here is the number of copies times the steps in each.
"""

from copy import deepcopy
from typing import Any

TOTAL_TIMESTEPS = 100_000
"""The steps over which a model's schedules run, unless it is told otherwise."""

_DQN: dict[str, Any] = {"policy_kwargs": {"net_arch": [256, 256]}}
_DQN_ON_ACROBOT = _DQN | {
    "total_timesteps": 100_000,
    "learning_rate": 0.00063,
    "batch_size": 128,
    "buffer_size": 50_000,
    "learning_starts": 0,
    "gamma": 0.99,
    "target_update_interval": 250,
    "train_freq": 4,
    "gradient_steps": 4,
    "exploration_fraction": 0.12,
    "exploration_final_eps": 0.1,
}

_SETTINGS: dict[tuple[str, str], dict[str, Any]] = {
    ("sb3-dqn", "CartPole-v1"): {
        **_DQN,
        "total_timesteps": 50_000,
        "learning_rate": 0.0023,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1000,
        "gamma": 0.99,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
    },
    ("sb3-dqn", "MountainCar-v0"): {
        **_DQN,
        "total_timesteps": 120_000,
        "learning_rate": 0.004,
        "batch_size": 128,
        "buffer_size": 10_000,
        "learning_starts": 1000,
        "gamma": 0.98,
        "target_update_interval": 600,
        "train_freq": 16,
        "gradient_steps": 8,
        "exploration_fraction": 0.2,
        "exploration_final_eps": 0.07,
    },
    ("sb3-dqn", "Acrobot-v1"): _DQN_ON_ACROBOT,
    ("sb3-dqn", "LunarLander-v3"): _DQN_ON_ACROBOT,
    ("sb3-ppo", "CartPole-v1"): {
        "total_timesteps": 100_000,
        "n_steps": 8 * 32,
        "n_epochs": 20,
        "gamma": 0.98,
        "gae_lambda": 0.8,
        "batch_size": 256,
        "learning_rate": {"start": 0.001, "end": 0.0},
        "clip_range": {"start": 0.2, "end": 0.0},
    },
    ("sb3-ppo", "MountainCar-v0"): {
        "total_timesteps": 1_000_000,
        "n_steps": 16 * 16,
        "n_epochs": 4,
        "gamma": 0.99,
        "gae_lambda": 0.98,
        "normalize": True,
    },
    ("sb3-ppo", "Acrobot-v1"): {
        "total_timesteps": 1_000_000,
        "n_steps": 16 * 256,
        "n_epochs": 4,
        "gamma": 0.99,
        "gae_lambda": 0.94,
        "normalize": True,
    },
    ("sb3-ppo", "LunarLander-v3"): {
        "total_timesteps": 1_000_000,
        "n_steps": 16 * 1024,
        "n_epochs": 4,
        "gamma": 0.999,
        "gae_lambda": 0.98,
        "batch_size": 64,
        "ent_coef": 0.01,
    },
    ("sb3-sac", "Pendulum-v1"): {"total_timesteps": 20_000, "learning_rate": 0.001},
    ("sb3-sac", "MountainCarContinuous-v0"): {
        "total_timesteps": 50_000,
        "buffer_size": 50_000,
        "batch_size": 512,
        "ent_coef": 0.1,
        "train_freq": 32,
        "gradient_steps": 32,
        "gamma": 0.9999,
        "tau": 0.01,
        "learning_starts": 0,
        "use_sde": True,
        "policy_kwargs": {"log_std_init": -3.67, "net_arch": [64, 64]},
    },
}


def tuned_settings(agent_name: str, env_id: str) -> dict[str, Any]:
    """The tuned `params` of an agent such as "sb3-ppo" on a task, or {} if none are known."""
    return deepcopy(_SETTINGS.get((agent_name, env_id), {}))
