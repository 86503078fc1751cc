"""Bringing what earlier releases saved up to the present format, in place.

Arrays of structs come as dicts by field. A field that is set to None keeps the value that a new
agent or group has.
"""

from typing import Any

import numpy as np

from satisficing_rl.agents import archive
from satisficing_rl.agents.bandit.thompson import ThompsonSampling
from satisficing_rl.agents.base import BaseAgent
from satisficing_rl.agents.continuous.satisficer import ContinuousSatisficer
from satisficing_rl.agents.model_based.model import END, SLOTS, ModelBased
from satisficing_rl.agents.model_based.satisficer import Satisficer
from satisficing_rl.agents.tabular import Agent
from satisficing_rl.exchanges.base import EXCHANGES, Exchange

_RENAMED = {
    "stages": "timed_steps",
    "training/explorer/whim": "training/explorer/dither",
    "training/explorer/whim_steps": "training/explorer/repeats",
    "agenda/trials_since_retest": "shortlist/trials_since_retest",
    "agenda/episode_steps": "episode/steps",
    **{f"agenda/{it}": f"training/{it}" for it in ("steps", "search_steps", "episodes")},
    **{f"agenda/{it}": f"episode/{it}" for it in ("purpose", "chosen", "allowed", "strayed")},
}


def update_agent(version: int, agent: BaseAgent, arrays: dict[str, Any]) -> None:
    if version == archive.VERSION:
        return
    if version == 1:
        _from_version_1(agent, arrays["values"], arrays["table"])
    if isinstance(agent, Satisficer) and "heard_record" in (values := arrays["values"]):
        values["aspiration_is_heard"] = 1.0 * (values["aspiration"] == values["heard_record"])
        values["holds_record"] = values["aspiration_is_heard"] * values["is_holder"]
    for named in (arrays, arrays["values"]):
        named |= {new: named.pop(old) for old, new in _RENAMED.items() if old in named}
    if isinstance(agent, ContinuousSatisficer):
        _continuous_from_version_2(agent, arrays)
    # The library's fields that are gone or are now scratch are dropped, and new ones start afresh.
    ours = next(
        kind for kind in type(agent).__mro__ if kind.__module__.startswith("satisficing_rl.")
    )
    for part, structs in agent._saved_structs().items() if isinstance(agent, Agent) else ():
        saved = dict.fromkeys(ours._fields) | arrays[part]  # type: ignore[attr-defined]
        arrays[part] = {name: saved[name] for name in structs.dtype.names or ()}


def update_group(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    if header["version"] == archive.VERSION:
        return
    group, (name, arguments) = arrays["group"], header.get("exchange", (None, {}))
    if "graph" in arguments or "network" in arguments:
        del group["topology"]
    if "network" in arguments:
        arguments["network"][3:] = None, None  # It had no direction or weight.
    if name == "record":
        arrays["seats"].pop("heard_record", None)
    if name == "hierarchy":
        group["leader"] = group["memory"] = None
        arrays["seats"] = dict.fromkeys(EXCHANGES[name].member_fields) | arrays["seats"]
    if header["version"] > 1:
        return
    header |= {"players": [None] * len(header["members"]), "shared_world": False}
    kind = EXCHANGES.get(name, Exchange)
    group |= dict.fromkeys(kind._fields.keys() & {"link_loss", "pool"} - group.keys())
    if "graph" in arguments:
        arguments["newcomers"] = 0
    if isinstance(arguments.get("graph"), list):  # A matrix.
        matrix = arguments.pop("graph")
        arguments["network"] = list(range(len(matrix))), "graph", "spare rows", None, None
        arrays["exchange/links"] = np.argwhere(matrix)


def _continuous_from_version_2(agent: ContinuousSatisficer, arrays: dict[str, Any]) -> None:
    values = arrays["values"] = dict.fromkeys(agent._dtype.names or ()) | arrays["values"]
    aspiration = values["aspiration"]
    values["aspiration"] = np.where(aspiration == -np.inf, np.inf, aspiration)
    values["aspiration_is_heard"] = 1.0 * (aspiration != arrays["agenda/first_aspiration"])
    values["holds_record"] = values["aspiration_is_heard"] * arrays["agenda/holds_record"]
    arrays["training/measured_at"] = np.array(0)  # So its visits are counted on today's grids.
    for old, place in (("best", "best"), ("challenger", "rival")):
        policy = archive.parts(archive.parts(arrays)["agenda"])[old]
        arrays |= archive.nested(f"shortlist/{place}/policy", policy)
        arrays[f"shortlist/{place}/returns"] = policy["latest"][: policy["count"]]
    for name, new in agent._arrays().items():
        saved = arrays.setdefault(name, new)
        if name.endswith(("weights", "state")):  # They were flat.
            arrays[name] = saved.reshape(new.shape)


def _from_version_1(agent: BaseAgent, values: dict[str, Any], table: dict[str, Any]) -> None:
    if isinstance(agent, ThompsonSampling):
        table["pulls"] = table["successes"] + table["failures"]
    if isinstance(agent, Satisficer):
        # It pooled the noise of all actions, so each action is given its share.
        counted = table["outcome_count"] > 0
        can_end = (counted & (table["successor"] == END)).any(axis=-1)
        noise = np.where(can_end, values["noise"], values["step_noise"])
        table["scatter"] = noise * (table["tries"] - counted.sum(axis=-1))
        table["is_seen"] = table["is_entered"] | table["is_exit"]
        table["last_tried"] = np.full_like(table["tries"], values["episodes"].item())
        values["model_age"] = values["endings"] = values["episodes"].astype(float)
        values["best_earned"] = values["best_seen"]
        values["credit"] = values["next_plan"] = None
    if isinstance(agent, ModelBased):  # An action had four slots for its outcomes.
        table["n_outcomes"] = (table["outcome_count"] > 0).sum(axis=-1, dtype=np.int32)
        for name in ("successor", "outcome_count", "outcome_reward"):
            more = [(0, 0), (0, 0), (0, SLOTS - table[name].shape[-1])]
            table[name] = np.pad(table[name], more).astype(agent._fields[name].dtype)
