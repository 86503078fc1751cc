"""A group as a file, and reading any file that `save` wrote."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from satisficing_rl import checks
from satisficing_rl.agents import AGENTS, archive
from satisficing_rl.agents.aspiring import Aspiring
from satisficing_rl.engine.fields import copy_fields
from satisficing_rl.envs.reader import as_env, is_game
from satisficing_rl.exchanges.base import EXCHANGES, Exchange
from satisficing_rl.exchanges.sharing import Sharing
from satisficing_rl.exchanges.topology import Topology
from satisficing_rl.groups import earlier_formats
from satisficing_rl.members.tabular import TabularMember
from satisficing_rl.play.greedy import evaluation_seed
from satisficing_rl.play.roster import Roster


def write(path: str | os.PathLike[str], roster: Roster, exchange: Any) -> None:
    agents, names = [member.agent for member in roster.members], list(roster.by_name)
    kinds = [archive.describe(agent, AGENTS) for agent in agents]
    if not all(type(name) in (str, int) for name in names):
        raise TypeError("Only a group whose names are strings or integers can be saved")
    header = {"members": kinds, "names": names, "shared_world": roster.game is not None}
    header["players"] = [agent._player for agent in agents]
    header |= {"playing": list(roster.playing), "finished": list(roster.finished)}
    graph, links = roster.topology.saved() if roster.topology else ({}, {})
    if exchange is not None:
        header["exchange"] = [archive.describe(exchange, EXCHANGES), graph | exchange.arguments()]
    copy_fields(roster.exchange._values, roster.state)
    arrays = {"group": roster.state, "seats": roster.seats} | archive.nested("exchange", links)
    if roster.game is not None:
        header["game_seed"] = roster.game_resets.seed
        arrays |= archive.nested("game", roster.game_resets.arrays())
    for position, agent in enumerate(agents):
        arrays |= archive.nested(str(position), agent._saved())
        if isinstance(member := roster.members[position], TabularMember):
            arrays |= archive.nested(str(position), member.kept_arrays())
    archive.write(path, header, arrays)


def read(path: str | os.PathLike[str], env: Any) -> Any:
    """An agent, or a group's roster and exchange."""
    (header, arrays), env = archive.read(path), as_env(env)
    try:
        if "agent" not in header:
            return _group(header, env, arrays)
        agent = _agent(header["agent"], env, header.get("player"), arrays, header["version"])
        agent._leave_group()
        return agent
    except LookupError as error:
        raise ValueError(f"Cannot load {path}: it is damaged, and lacks {error}") from error
    except (TypeError, ValueError) as error:
        raise ValueError(f"Cannot load {path}: {error}") from error


def _agent(kind: str, env: Any, player: Any, arrays: dict[str, Any], version: int) -> Any:
    own = str(kind).removeprefix("aspiring-")
    make: Any = AGENTS[checks.one_of("agent (import the module that defines it)", own, AGENTS)]
    agent = make.__new__(make)
    agent._key_order = tuple(map(str, arrays.get("keys", ())))
    agent.__init__(env, **{"player": player} if player is not None and is_game(env) else {})
    agent = agent if own == kind else Aspiring(agent)
    earlier_formats.update_agent(version, agent, arrays)
    agent._resets.restore(arrays)
    agent._restore(arrays)
    return agent


def _group(header: dict[str, Any], env: Any, arrays: dict[str, Any]) -> tuple[Roster, Any]:
    earlier_formats.update_group(header, arrays)
    kinds, parts = header["members"], archive.parts(arrays)
    checks.whole_number("The number of members", len(kinds), 1)
    envs = env if isinstance(env, Sequence) else [env] * len(kinds)
    if len(envs) != len(kinds):
        raise ValueError(f"it has {len(kinds)} members, but {len(envs)} environments were given")
    players, version = header["players"], header["version"]
    members = [
        _agent(kind, envs[at], players[at], parts[str(at)], version)._as_member()
        for at, kind in enumerate(kinds)
    ]
    exchange = None
    if "exchange" in header:
        exchange = _exchange(header["exchange"], parts["exchange"])
        own = {name: arrays["group"][name] for name in exchange._dtype.names or ()}
        archive.restore(exchange._values, own, exchange)

    roster = Roster(members, exchange, header["names"], env if header["shared_world"] else None)
    archive.restore(roster.state, arrays["group"])
    archive.restore(roster.seats, arrays["seats"])
    if (np.diff(roster.seats["seat"], prepend=-1, append=roster.state["next_seat"]) <= 0).any():
        raise ValueError("its seat numbers are out of order")
    seed = header.get("game_seed", evaluation_seed(members[0]))
    roster.game_resets.seed = checks.whole_number("The game's seed", seed)
    roster.game_resets.restore(parts["game"])
    roster.exchange.admit(members, roster.seats["seat"])
    for position, member in enumerate(members):
        if isinstance(member, TabularMember):
            member.restore_kept(parts[str(position)])
    roster.playing, roster.finished = set(header["playing"]), set(header["finished"])
    return roster, exchange


def _exchange(described: Any, arrays: dict[str, Any]) -> Exchange:
    name, arguments = described
    kind = EXCHANGES[checks.one_of("exchange", name, EXCHANGES)]
    if not issubclass(kind, Sharing):
        return kind(**arguments)
    graph = {
        key: arguments.pop(key) for key in arguments.keys() & {"graph", "network", "newcomers"}
    }
    exchange = kind(**arguments)
    exchange.topology = Topology.restored(graph, arrays)
    return exchange
