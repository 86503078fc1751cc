"""Our agents against Stable-Baselines3's, with the same number of steps for each."""

import math
import os
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium.spaces import Box
from matplotlib.ticker import NullFormatter

from satisficing_rl import checks, sb3
from satisficing_rl.agents.tabular import Agent
from satisficing_rl.analysis import curves, scores, statistics, style
from satisficing_rl.analysis.entries import Entry, entries
from satisficing_rl.analysis.figures import plot_band
from satisficing_rl.analysis.tables import spreadsheet_text
from satisficing_rl.engine import Table
from satisficing_rl.envs.binning import bin_settings, bins_that_fit
from satisficing_rl.envs.solver import best_return
from satisficing_rl.experiments import identity, registry, runner
from satisficing_rl.experiments.plan import plan
from satisficing_rl.experiments.spec import MAX_GROUP_SIZE, digest, located
from satisficing_rl.experiments.terms import Terms
from satisficing_rl.experiments.variables import GREEDY
from satisficing_rl.files import atomic_write

MAX_TOTAL_STEPS = 200_000_000
"""The most steps over all agents and runs. Each episode is kept in memory, in 32 bytes."""
SMALL_TASK_SETTINGS: dict[str, dict[str, Any]] = {
    # The defaults are for millions of steps: 50,000 would update the target network five times.
    "sb3-dqn": {
        "learning_rate": 0.001,
        "batch_size": 64,
        "target_update_interval": 250,
        "exploration_fraction": 0.2,
        "exploration_final_eps": 0.01,
    },
}
"""Where no tuned settings are known, these depart from SB3's defaults, in its favour."""

COSTS = ("episodes", "steps", "seconds")
_THEIRS = "sb3-ppo", "sb3-dqn", "sb3-a2c"
_ACTION_BINS, _ACTION_CELLS = 5, 256
_GREEDY_EPISODES = 20
_STEP_LIMIT = 10_000  # Where the environment has none, since a greedy policy may go round for ever.


class Skipped(UserWarning):
    """An agent cannot play the environment, and is left out of a comparison."""


def comparison(
    env_id: str = "SuboptimaWorld-v0",
    *,
    agents: Sequence[str] = (),
    env_kwargs: Mapping[str, Any] | None = None,
    params: Mapping[str, Mapping[str, Any]] | None = None,
    **terms: Any,
) -> dict[str, Any]:
    """The experiment that compares these agents, for `srl.run`. Its `aspiration` is the target.

    An agent that cannot play the environment is left out, with a warning that gives the reason.

    Args:
        env_id: Any Gymnasium id.
        agents: Their names. By default Satisficer, GRC, PPO, DQN and A2C. With continuous
            observations, ContinuousSatisficer takes the place of GRC.
        env_kwargs: Passed to `gym.make`.
        params: Settings by agent, such as `{"sb3-ppo": {"n_steps": 256}}`.
        terms: Any of the `Terms`, such as `steps` and `runs`.
    """
    given, conditions, reasons = Terms(**terms), {}, []
    checks.whole_number("runs", given.runs, 1, 10_000)
    checks.whole_number("size", given.size, 1, MAX_GROUP_SIZE)
    spec, params = registry.env_spec(env_id, may_import=True), params or {}
    with located(spec.id):
        if not isinstance(env := registry.env_maker(spec, env_kwargs or {})(), gym.Env):
            raise TypeError("compare needs a Gymnasium environment")
        target = _usual_target(env) if given.target is None else given.target
        target = None if target is None else checks.number("target", target)
    ours = ("continuous-satisficer", "satisficer") if _is_continuous(env) else ("satisficer", "grc")
    names = checks.some_of("agent", agents or (*ours, *_THEIRS), registry.named_agents())
    checks.some_of("agent in params", params, names)
    checks.whole_number("steps", given.steps, 1, MAX_TOTAL_STEPS // (given.runs * len(names)))
    shared = {"env": spec.id, "env_kwargs": dict(env_kwargs or {}), "aspiration": target}
    shared |= {"runs": given.runs, "seed": given.seed, "evaluate_episodes": _GREEDY_EPISODES}
    if not (env.spec and env.spec.max_episode_steps):
        shared["max_episode_steps"] = _STEP_LIMIT

    def entered(name: str, settings: Mapping[str, Any], bins: int | None) -> Any:
        """The agent's condition, or the reason why it cannot play."""
        try:
            with located(name):
                own = _contender(name, settings, env, replace(given, target=target, bins=bins))
            plan(shared | {"conditions": {name: own}})
        except ValueError as error:
            return str(error).removeprefix("conditions.")
        return own

    with env:
        for name in names:
            if isinstance(own := entered(name, params.get(name, {}), given.bins), dict):
                conditions[name + f" × {own['size']}" * (own["size"] > 1)] = own
            elif (name in params or given.bins) and isinstance(entered(name, {}, None), dict):
                raise ValueError(own)  # The settings that were given are at fault.
            else:
                reasons.append(own)
    if not conditions:
        raise ValueError("\n".join([f"No agent can play {spec.id}.", *reasons]))
    for reason in reasons:
        warnings.warn(f"Skipped {reason}", Skipped, stacklevel=2)
    return shared | {"conditions": conditions}


def compare(
    env_id: str = "SuboptimaWorld-v0",
    out: str | os.PathLike[str] = "results/compare",
    *,
    workers: int | None = None,
    scheduler: Any = None,
    **terms: Any,
) -> pd.DataFrame:
    """Run a `comparison` on these `terms`, print its table, and write that and a figure in `out`.

    `workers` and `scheduler` are those of `srl.run`. Running it again continues it.

    Returns:
        The scores of each agent and run.
    """
    with warnings.catch_warnings(record=True, action="always", category=Skipped) as cautions:
        experiment = comparison(env_id, **terms)
    skipped = "".join(f"{each.message}\n\n" for each in cautions if each.category is Skipped)
    stem, target = Path(out, re.sub(r"[^\w-]", "-", experiment["env"])), experiment["aspiration"]
    # Another comparison on this environment gets another folder.
    usual, how = stem / digest(experiment)[:8], {"workers": workers, "scheduler": scheduler}
    folder, results = runner.run_in_free_folder(experiment, usual, **how)
    found = entries(results)
    scored = pd.concat([_scores(each, target) for each in found], ignore_index=True)
    title = f"{experiment['env']} {experiment['env_kwargs'] or ''}".strip()
    text = f"# {title}\n\n{_table(scored)}\n\n{skipped}{_notes(experiment)}\n"
    with atomic_write(f"{stem}.md") as file:
        file.write_text(text, encoding="utf-8")
    with atomic_write(f"{stem}.csv") as file:
        safe = scored.assign(agent=scored["agent"].map(spreadsheet_text))
        safe.to_csv(file, index=False, encoding="utf-8-sig")
    _draw(stem, found, title, target)
    text += f"\nWrote {stem}.png, .pdf, .md and .csv. The runs are stored in {folder}"
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
    return scored


def _contender(name: str, params: Mapping[str, Any], env: Any, terms: Terms) -> dict[str, Any]:
    """The condition in which an agent plays `env`. Tabular satisficers form a group."""
    agent, steps = registry.look_up("agent", name), terms.steps
    settings = registry.checked_params(agent, params)
    kind = registry.look_up("agent", learner := name.removeprefix("aspiring-"))
    is_tabular = isinstance(kind, type) and issubclass(kind, Agent)
    satisfices = "aspiration" in settings and not isinstance(getattr(agent, "aspiration", 0), Table)
    size = terms.size if satisfices and is_tabular and kind is agent else 1
    condition: dict[str, Any] = {"agent": name, "size": size, "steps": math.ceil(steps / size)}
    if size > 1:
        condition["exchange"] = "record"
    elif satisfices and terms.target is not None:
        settings["aspiration"] = terms.target  # It has nobody to take one from.
    if learner in sb3.AGENTS:
        tuned = sb3.tuned_settings(learner, env.spec.id if env.spec else "")
        settings |= {"total_timesteps": steps} | (tuned or SMALL_TASK_SETTINGS.get(learner, {}))
    elif is_tabular and _is_continuous(env):
        condition["bins"] = bin_settings(env, terms.bins)
    if isinstance(env.action_space, Box) and learner not in ("sb3-ppo", "sb3-a2c", "sb3-sac"):
        condition["action_bins"] = bins_that_fit(env.action_space, _ACTION_BINS, _ACTION_CELLS)
    clocks = ["elapsed", *["seconds"] * (name in sb3.AGENTS)]
    return condition | {"params": settings | dict(params), "record": [*clocks, GREEDY]}


def _is_continuous(env: gym.Env[Any, Any]) -> bool:
    return isinstance(space := env.observation_space, Box) and space.low.dtype.kind == "f"


def _usual_target(env: gym.Env[Any, Any]) -> float | None:
    threshold = env.spec.reward_threshold if env.spec else None
    known = [] if threshold is None else [float(threshold)]
    with suppress(ValueError):  # Its table is unknown, or its return is unbounded.
        best = best_return(env)
        known.append(best - abs(best) / 100)
    return min(known, default=None)


def _costs(kept: Any) -> dict[str, np.ndarray]:
    """By run and episode, what all the members have spent so far."""
    lengths = kept["episode_length"].to_numpy()
    # A Stable-Baselines3 member's own clock leaves out the cost of taking turns.
    clock = kept["seconds"][:, 0] if "seconds" in kept else kept["elapsed"]
    spent = (0 * lengths + 1).sum(axis=1).cumsum(axis=1), lengths.sum(axis=1).cumsum(axis=1)
    return dict(zip(COSTS, (*spent, clock.to_numpy()), strict=True))


def _scores(entry: Entry, target: float | None) -> pd.DataFrame:
    """A row for each run. A cost to the target is infinite if the run does not end there."""
    costs, runs = _costs(entry.kept), np.arange(entry.source.runs)
    columns = {"agent": entry.label, "run": runs, "final_return": entry.summary["final_return"]}
    columns[GREEDY] = statistics.over_members(entry.kept[GREEDY])
    columns |= {name: np.nanmax(each, axis=1) for name, each in costs.items()}
    if target is not None:
        episodes = scores.episodes_to_solve(entry, target)
        columns |= {f"{name}_to_target": scores.cost_until(episodes, costs[name]) for name in COSTS}
    return pd.DataFrame(columns).astype({"episodes": int, "steps": int})


def _table(scored: pd.DataFrame) -> str:
    """Markdown, which also lines up in a terminal."""
    rows = [_cells(str(label), runs) for label, runs in scored.groupby("agent", sort=False)]
    widths = [max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]]
    lines = [list(rows[0]), ["-" * width for width in widths], *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _cells(label: str, runs: pd.DataFrame) -> dict[str, str]:
    cells = {"Agent": label, "Final return": str(statistics.estimate_mean(runs["final_return"]))}
    cells["Greedy return"] = str(statistics.estimate_mean(runs[GREEDY]))
    if "steps_to_target" in runs:
        cells["Reached"] = f"{np.isfinite(runs['steps_to_target']).sum()}/{len(runs)}"
        cells |= {f"{c.capitalize()} to target": _median(runs[f"{c}_to_target"]) for c in COSTS}
    return cells | {"Seconds in all": _median(runs["seconds"])}


def _median(costs: pd.Series) -> str:
    text = format(statistics.estimate_median(costs), ",.0f" if costs.median() >= 100 else ".3g")
    return text.replace(" [inf, inf]", "").replace("inf", "never")


def _notes(experiment: dict[str, Any]) -> str:
    target = experiment["aspiration"]
    lines = [
        f"Runs of each agent: {experiment['runs']:,}, from seed {experiment['seed']}.",
        "Final return is that of the last episodes, while still exploring.",
        f"Greedy return is that of {_GREEDY_EPISODES} more, without exploring or learning.",
        "No target is known for this environment. Give one to see the cost of reaching it."
        if target is None
        else f"The target is a mean return of {target:.4g} over {scores.SOLVED_WINDOW} episodes "
        "in a row, in a run that ends there.",
        "Costs count all members, and are medians over runs. Intervals are 95%.",
        "",
    ]
    for label, condition in experiment["conditions"].items():
        own = {key: condition[key] for key in ("steps", "bins", "action_bins") if key in condition}
        lines.append(f"- {label}: {registry.assignments(own | condition['params'])}")
    versions = (f"{package} {version}" for package, version in identity.versions().items())
    return "\n".join([*lines, "", ", ".join(versions)])


def _draw(stem: Path, found: list[Entry], title: str, target: float | None) -> None:
    """Each agent's curve of returns, against the mean of each cost."""
    shown = [] if target is None else [target]
    with style.figure(stem, len(COSTS)) as axes:
        for position, entry in enumerate(found):
            band = curves.curve_of(entry, "episode_return", in_steps=True).band
            label = style.literal(entry.label)
            shown += [np.nanmin(band.value), np.nanmax(band.value)]
            for ax, spent in zip(axes, _costs(entry.kept).values(), strict=True):
                along = curves.at_steps(spent, entry, is_total=True).mean(axis=0)
                plot_band(along, band, ax, label=label, **style.line_style(position))
        for ax, cost in zip(axes, COSTS, strict=True):
            if target is not None:
                ax.axhline(target, color=style.GREY, linewidth=1, linestyle=":", label="target")
            ax.set(xscale="log", xlabel=cost.capitalize())
            ax.xaxis.set(major_formatter="{x:,.10g}", minor_formatter=NullFormatter())
            if margin := 0.1 * (max(shown) - min(shown)):  # Early bands would dwarf the curves.
                ax.set_ylim(min(shown) - margin, max(shown) + margin)
        axes[0].set_ylabel("Return per episode")
        style.legend(axes[-1], title)
