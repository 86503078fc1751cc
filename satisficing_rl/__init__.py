"""Satisficing and social reinforcement learning. Importing it registers the environments."""

from importlib import import_module
from typing import Any

from satisficing_rl import envs as envs

__version__ = "0.1.0"

# Loaded on first use, so that making an environment does not import Numba or xarray.
_HOMES = {
    "Agent": "agents.base",
    "ActorCritic": "agents.actor_critic",
    "GRC": "agents.grc",
    "MetaGamma": "agents.meta_gamma",
    "QLearning": "agents.q_learning",
    "RS": "agents.rs",
    "RMax": "agents.r_max",
    "SARSA": "agents.sarsa",
    "Satisficer": "agents.satisficer",
    "UCBQLearning": "agents.ucb_q_learning",
    "ThompsonSampling": "agents.thompson",
    "UCB1": "agents.ucb1",
    "History": "engine.history",
    "check_agent": "social.agent_check",
    "Contests": "social.contests",
    "Exchange": "social.exchange",
    "Group": "social.group",
    "Hierarchy": "social.hierarchy",
    "ShareQValues": "social.q_values",
    "ShareRecord": "social.record",
    "ShareStateAspiration": "social.state_aspiration",
    "load": "social.saving",
    "BinObservations": "envs.binning",
    "make_parallel": "envs.copies",
    "plot_policy": "envs.plots",
    "plot_values": "envs.plots",
    "plot_visits": "envs.plots",
    "World": "envs.world",
    "TableEnv": "envs.table_env",
    "best_return": "envs.solver",
    "solve": "envs.solver",
    "load_results": "experiments.storage",
    "run": "experiments.runner",
    "Estimate": "experiments.statistics",
    "episodes_to_threshold": "experiments.statistics",
    "estimate_iqm": "experiments.statistics",
    "estimate_mean": "experiments.statistics",
    "estimate_median": "experiments.statistics",
    "estimate_share": "experiments.statistics",
    "probability_of_beating": "experiments.statistics",
    "score_table": "experiments.scores",
    "win_table": "experiments.scores",
    "plot_curves": "experiments.figures",
    "plot_scores": "experiments.figures",
    "plot_sweep": "experiments.figures",
    "write_report": "experiments.report",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
