"""Tuned settings for Gymnasium's classic tasks, from DLR-RM/rl-baselines3-zoo (commit 22e3ff2).

SAC's are from its commit 00128b5. There PPO plays several copies of the environment. A named agent
plays one, so `n_steps` here is the number of copies times the steps in each.
"""

from copy import deepcopy
from typing import Any

TOTAL_TIMESTEPS = 100_000
"""The steps over which a model's schedules run, unless it is told otherwise."""

# Each table has a column for each of its tasks, in which None leaves SB3's default.
_DISCRETE_TASKS = "CartPole-v1", "MountainCar-v0", "Acrobot-v1", "LunarLander-v3"
_DQN = {
    "total_timesteps": (50_000, 120_000, 100_000, 100_000),
    "learning_rate": (0.0023, 0.004, 0.00063, 0.00063),
    "batch_size": (64, 128, 128, 128),
    "buffer_size": (100_000, 10_000, 50_000, 50_000),
    "learning_starts": (1000, 1000, 0, 0),
    "gamma": (0.99, 0.98, 0.99, 0.99),
    "target_update_interval": (10, 600, 250, 250),
    "train_freq": (256, 16, 4, 4),
    "gradient_steps": (128, 8, 4, 4),
    "exploration_fraction": (0.16, 0.2, 0.12, 0.12),
    "exploration_final_eps": (0.04, 0.07, 0.1, 0.1),
    "policy_kwargs": ({"net_arch": [256, 256]},) * 4,
}
_PPO = {
    "total_timesteps": (100_000, 1_000_000, 1_000_000, 1_000_000),
    "n_steps": (8 * 32, 16 * 16, 16 * 256, 16 * 1024),
    "n_epochs": (20, 4, 4, 4),
    "gamma": (0.98, 0.99, 0.99, 0.999),
    "gae_lambda": (0.8, 0.98, 0.94, 0.98),
    "batch_size": (256, None, None, 64),
    "learning_rate": ({"start": 0.001, "end": 0.0}, None, None, None),
    "clip_range": ({"start": 0.2, "end": 0.0}, None, None, None),
    "ent_coef": (None, None, None, 0.01),
    "normalize": (None, True, True, None),
}
_CONTINUOUS_TASKS = "Pendulum-v1", "MountainCarContinuous-v0"
_SAC = {
    "total_timesteps": (20_000, 50_000),
    "learning_rate": (0.001, None),
    "buffer_size": (None, 50_000),
    "batch_size": (None, 512),
    "ent_coef": (None, 0.1),
    "train_freq": (None, 32),
    "gradient_steps": (None, 32),
    "gamma": (None, 0.9999),
    "tau": (None, 0.01),
    "learning_starts": (None, 0),
    "use_sde": (None, True),
    "policy_kwargs": (None, {"log_std_init": -3.67, "net_arch": [64, 64]}),
}
_TABLES: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "sb3-dqn": (_DISCRETE_TASKS, _DQN),
    "sb3-ppo": (_DISCRETE_TASKS, _PPO),
    "sb3-sac": (_CONTINUOUS_TASKS, _SAC),
}


def tuned_settings(agent_name: str, env_id: str) -> dict[str, Any]:
    """The tuned `params` of an agent such as "sb3-ppo" on a task, or {} if none are known."""
    tasks, table = _TABLES.get(agent_name, ((), {}))
    column = {name: row[tasks.index(env_id)] for name, row in table.items() if env_id in tasks}
    return {name: deepcopy(value) for name, value in column.items() if value is not None}
