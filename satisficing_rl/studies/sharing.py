"""When sharing pays: every message against none, by world, size of group and circumstance."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import look_of
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import estimate_mean
from satisficing_rl.studies.study import Claim, Study, less_regret

Settings = dict[str, Any]

AGENTS: dict[str, Settings] = {
    "Satisficer": {"agent": "satisficer"},
    "GRC": {"agent": "grc"},
    "RS": {"agent": "rs"},
    "Q-learning": {"agent": "q-learning", "params": {"epsilon_decay_episodes": 400}},
}
TEAMS = [("Satisficer", message) for message in ("record", "policy", "choices", "experience")]
TEAMS += [("GRC", "record"), ("RS", "state-aspiration")]
TEAMS += [("Q-learning", message) for message in ("policy", "choices", "experience", "q-values")]
PLAIN, SIZES = "SuboptimaWorld", [2, 4, 16]
WORLDS: dict[str, Settings] = {
    PLAIN: {"env": "SuboptimaWorld-v0"},
    "noisy goals": {"env": "SuboptimaWorld-v0", "env_kwargs": {"reward_noise": 1.0}},
    "random MDP": {"env": "RandomMDP-v0", "env_kwargs": {"n_states": 8, "max_episode_steps": 20}},
    "noisy bandit": {"env": "GaussianBandit-v0"},
}
_RICHER = {"env_kwargs": {"rewards": [9, 2, 4, 6, 7, 5, 3, 8]}}
CIRCUMSTANCES: dict[str, Settings] = {
    "meeting every 10th episode": {"size": 4, "exchange_params": {"every": 10}},
    "meeting every 100th episode": {"size": 4, "exchange_params": {"every": 100}},
    "goals shuffled for each": {"size": 4, "env_kwargs": {"world_seed": "member"}},
    "one richer world": {"members": [_RICHER, {"count": 3}]},
    "one liar": {"size": 4, "exchange_params": {"bias": {0: 2.0}}},
    "one liar, and a quantile": {"size": 4, "exchange_params": {"bias": {0: 2.0}, "pool": 0.66}},
}
"""Each is put to groups of four in SuboptimaWorld."""
_ONLY_FOR = {"one liar": ("record", "policy"), "one liar, and a quantile": ("record",)}
_CASES = {name: world | {"sweep": {"size": SIZES}} for name, world in WORLDS.items()}
_CASES |= {name: WORLDS[PLAIN] | settings for name, settings in CIRCUMSTANCES.items()}
MIXED = "among three Q-learners"
_COMPANY = {**AGENTS["Q-learning"], "count": 3}
_BY_MEMBER = {"summaries_only": False, "record": ["episode_return", "numbers_sent"]}
EXPERIMENT: Settings = {
    "episodes": 1000,
    "runs": 20,
    "summaries_only": True,
    "record": ["numbers_sent"],
    "conditions": {
        f"{case}: {agent}, alone": WORLDS[case] | AGENTS[agent]
        for case in WORLDS
        for agent in AGENTS
    }
    | {
        f"{case}: {agent}, {message}": settings | AGENTS[agent] | {"exchange": message}
        for case, settings in _CASES.items()
        for agent, message in TEAMS
        if message in _ONLY_FOR.get(case, [message])
    }
    | {
        f"{MIXED}: {agent}, record": WORLDS[PLAIN] | _BY_MEMBER | team | {"exchange": "record"}
        for agent in ("Satisficer", "GRC")
        for team in [{"members": [AGENTS[agent], _COMPANY]}]
    },
}


def judge(results: Results) -> Iterator[Claim]:
    """A claim for each case and each of three teams, with four members."""
    for case in _CASES:
        for agent, message in ("Satisficer", "record"), ("Satisficer", "policy"), ("GRC", "record"):
            if (name := f"{case}: {agent}, {message}") in results:
                group = results.summary(name).sel({"size": 4} if case in WORLDS else {})
                alone = results.summary(f"{case if case in WORLDS else PLAIN}: {agent}, alone")
                text = f"{case}: four {agent} agents gain by sharing a {message}."
                cost = f"alone, for {group['numbers_sent_mean'].item() / 4:,.0f} numbers each"
                yield less_regret(text, group["regret"], alone["regret"], cost)
    for agent in ("Satisficer", "GRC"):
        own = results[f"{MIXED}: {agent}, record"].sel(member=0, drop=True)
        regret = (own["best_return"] - own["episode_return"]).sum("episode")
        text = f"{MIXED}: one {agent} gains from their records."
        yield less_regret(text, regret, results.summary(f"{PLAIN}: {agent}, alone")["regret"])


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    for stem, teams in ("sharing-satisficers", TEAMS[:4]), ("sharing-model-free", TEAMS[4:]):
        with style.figure(folder / stem, panels=len(WORLDS)) as axes:
            for ax, world in zip(axes, WORLDS, strict=True):
                for position, (agent, message) in enumerate(teams):
                    alone = estimate_mean(results.summary(f"{world}: {agent}, alone")["regret"])
                    group = estimate_mean(results.summary(f"{world}: {agent}, {message}")["regret"])
                    value, low, high = map(np.append, alone, group)
                    look = look_of(position, f"{agent}, {message}")
                    ax.plot([1, *SIZES], value, **look)
                    ax.vlines([1, *SIZES], low, high, color=look["color"], linewidth=1.2)
                ax.set(title=world, xlabel="Members", xscale="log", ylim=(0, None))
                ax.set_xticks([1, *SIZES], map(str, [1, *SIZES]))
                ax.minorticks_off()
            axes[0].set_ylabel("Regret per member")
            style.legend(axes[0])
        yield Picture(stem, "Regret by the size of the group. One member shares nothing.")


STUDY = Study("sharing", "When does sharing pay?", EXPERIMENT, draw, judge)
