"""Loading what `Agent.save` and `Group.save` wrote."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from satisficing_rl import checks
from satisficing_rl.agents import AGENTS, Agent, archive
from satisficing_rl.social.exchange import EXCHANGES
from satisficing_rl.social.group import Group
from satisficing_rl.social.roster import Roster


def load(path: str | os.PathLike[str], env: Any) -> Any:
    """Read a saved agent or group, which goes on learning as if it had never stopped.

    Args:
        path: A file that `save` wrote. It holds only numbers and names, and runs no code.
        env: The environment to go on in. For a group, it may be a list with one for each member.
    """
    header, arrays = archive.read(path)
    try:
        if "agent" in header:
            agent = _agent(header["agent"], env, arrays, "")
            agent.leave_hierarchy()
            return agent
        return _group(header, env, arrays)
    except LookupError as error:
        raise ValueError(f"Cannot load {path}: it is damaged, and lacks {error}") from error
    except (TypeError, ValueError) as error:
        raise ValueError(f"Cannot load {path}: {error}") from error


def _agent(kind: str, env: Any, arrays: Mapping[str, np.ndarray], prefix: str) -> Agent:
    agent = AGENTS[checks.one_of("agent (import the module that defines it)", kind, AGENTS)](env)
    archive.restore_agent(agent, arrays, prefix)
    return agent


def _group(header: Mapping[str, Any], env: Any, arrays: Mapping[str, np.ndarray]) -> Group:
    kinds = header["members"]
    envs = env if isinstance(env, Sequence) else [env] * len(kinds)
    if len(envs) != len(kinds):
        raise ValueError(f"it has {len(kinds)} members, but {len(envs)} environments were given")
    members = [_agent(kind, envs[at], arrays, f"{at}/") for at, kind in enumerate(kinds)]

    exchange = None
    if "exchange" in header:
        name, arguments = header["exchange"]
        exchange = EXCHANGES[checks.one_of("exchange", name, EXCHANGES)](**arguments)
        own = arrays["group"][list(exchange._dtype.names or ())]
        archive.restore(exchange._values, own, exchange)

    # Not through the constructor, which would hold a first meeting.
    group = Group.__new__(Group)
    group._roster = Roster(exchange, 0)
    group._roster.restore(members, arrays["group"], arrays["seats"])
    group._learners = dict(zip(header["names"], members, strict=True))
    group._playing, group._finished = set(header["playing"]), set(header["finished"])
    return group
