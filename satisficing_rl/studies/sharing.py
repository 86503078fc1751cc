"""When sharing pays: every message against none, by world, size of group and circumstance."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import plot_sweep
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.studies.study import Claim, Study, less_regret

Q_LEARNING = {"agent": "q-learning", "params": {"epsilon_decay_episodes": 400}}
AGENTS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "Satisficer": ({"agent": "satisficer"}, ["record", "policy", "experience"]),
    "GRC": ({"agent": "grc"}, ["record"]),
    "RS": ({"agent": "rs"}, ["state-aspiration"]),
    "Q-learning": (Q_LEARNING, ["policy", "choices", "experience", "q-values"]),
}
"""Each agent, with the messages that it shares."""
PLAIN = "SuboptimaWorld"
WORLDS: dict[str, dict[str, Any]] = {
    PLAIN: {},
    "noisy goals": {"env_kwargs": {"reward_noise": 1.0}},
    "random MDP": {"env": "RandomMDP-v0", "env_kwargs": {"n_states": 8, "max_episode_steps": 20}},
    "noisy bandit": {"env": "GaussianBandit-v0"},
}
_RICHER = {"env_kwargs": {"rewards": [9, 2, 4, 6, 7, 5, 3, 8]}}
_BY_MEMBER = {"summaries_only": False, "record": ["episode_return", "numbers_sent"]}
CIRCUMSTANCES: dict[str, dict[str, Any]] = {
    "meeting every 10th episode": {"size": 4, "exchange_params": {"every": 10}},
    "meeting every 100th episode": {"size": 4, "exchange_params": {"every": 100}},
    "goals shuffled for each": {"size": 4, "env_kwargs": {"world_seed": "member"}},
    "one richer world": {"members": [_RICHER, {"count": 3}]},
    "one liar": {"size": 4, "exchange_params": {"bias": {0: 2.0}}},
    "one liar, and a quantile": {"size": 4, "exchange_params": {"bias": {0: 2.0}, "pool": 0.66}},
    "among three Q-learners": {"members": [{}, Q_LEARNING | {"count": 3}], **_BY_MEMBER},
}
"""Each is put to four who share a record in SuboptimaWorld, and the first five with a policy."""
CASES = {(world, agent, "alone"): WORLDS[world] for world in WORLDS for agent in AGENTS}
CASES |= {
    (world, agent, message): WORLDS[world] | {"exchange": message, "sweep": {"size": [2, 4, 16]}}
    for world, agent, _ in CASES
    for message in AGENTS[agent][1]
}
CASES |= {
    (case, agent, message): CIRCUMSTANCES[case] | {"exchange": message}
    for agent, message in [("Satisficer", "record"), ("GRC", "record"), ("Satisficer", "policy")]
    for case in [*CIRCUMSTANCES][: 5 if message == "policy" else None]
}
name_of = "{}: {}, {}".format
EXPERIMENT: dict[str, Any] = {
    "env": "SuboptimaWorld-v0",
    "episodes": 1000,
    "runs": 100,
    "summaries_only": True,
    "record": ["numbers_sent"],
    "conditions": {name_of(*case): CASES[case] | AGENTS[case[1]][0] for case in CASES},
}


def judge(results: Results) -> Iterator[Claim]:
    """A claim for each group of four. Among other kinds, only the first member is judged."""
    for case, agent, message in CASES:
        if message != "alone" and (name := name_of(case, agent, message)) in results:
            four = results.summary(name).sel({"size": 4} if case in WORLDS else {})
            alone = results.summary(name_of(case if case in WORLDS else PLAIN, agent, "alone"))
            regret, runs = four["regret"], results[name]
            if "episode_return" in runs:
                regret = (runs.best_return - runs.episode_return).sel(member=0).sum("episode")
            cost = f"alone, for {four['numbers_sent_mean'].item() / 4:,.0f} numbers each"
            text = f"{case}: {agent} gains by sharing {message}."
            yield less_regret(text, regret, alone["regret"], cost)


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    for agent, (_, messages) in AGENTS.items():
        with style.figure(folder / (stem := f"sharing-{agent.lower()}"), len(WORLDS)) as axes:
            for ax, world in zip(axes, WORLDS, strict=True):
                names = {each: name_of(world, agent, each) for each in (*messages, "alone")}
                lines = {label: results[name] for label, name in names.items() if name in results}
                plot_sweep(Results(lines), "regret", ax=ax)
                ax.set(title=world, xlabel="Members", ylim=(0, None))
        yield Picture(stem, f"{agent}: the regret per member, by the size of the group.")


STUDY = Study("sharing", "When does sharing pay?", EXPERIMENT, draw, judge)
