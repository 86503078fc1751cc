"""Copying what the neighbours did, after Toyokawa and Gaissmaier (2022)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from satisficing_rl.engine import Parameter, Struct, Structs, kernel, store, vector
from satisficing_rl.engine.rules import NO_ACTION
from satisficing_rl.exchanges.links import hear_alike
from satisficing_rl.exchanges.sharing import Sharing, meeting
from satisficing_rl.members.member import Member


@kernel
def post(group: Struct, members: Structs, tables: Structs, mail: Any, speaker: int) -> int:
    """Its latest choice in each state where it has made one."""
    count = 0
    for row in tables[speaker]:
        count += row.chosen != NO_ACTION
    return count


@kernel
def pull_of(group: Struct, powers: np.ndarray, count: float) -> float:
    """(0.1 + F)^θ. A power takes longer than a step does, so those of whole numbers are kept."""
    is_kept = count < len(powers) - 1 and count == int(count)
    return powers[np.uint32(count)] if is_kept else (0.1 + count) ** group.conformity


@kernel
def gather(group: Struct, members: Structs, tables: Structs, mail: Any, speakers: Any) -> int:
    """F_a is the weight of the speakers who last chose a."""
    links, tallies, powers = mail
    if powers[-1] != group.conformity:
        for count in range(len(powers)):
            powers[count] = (0.1 + count) ** group.conformity
        powers[-1] = group.conformity
    for state in range(len(tallies)):
        tally, total, heard = tallies[state], 0.0, 0.0
        tally.counts.fill(0.0)
        for at in speakers:
            chosen = tables[np.uint32(at), state].chosen
            if chosen != NO_ACTION:
                tally.counts[np.uint32(chosen)] += links.weights[np.uint32(at)]
        for action in range(len(tally.counts)):
            tally.pulls[action] = pull_of(group, powers, tally.counts[action])
            total, heard = total + tally.pulls[action], heard + tally.counts[action]
        tally.total, tally.heard = total, heard
    return len(speakers)


@kernel
def hear(group: Struct, members: Any, tables: Any, mail: Any, listener: int, _: Any) -> None:
    """P(told to take a) = σ (0.1 + F_a)^θ / Σ_b (0.1 + F_b)^θ, or 0 if every F is 0."""
    links, tallies, powers = mail
    is_counted = hear_alike(group, links) & links.arrives[listener]
    for state in range(len(tallies)):
        row, tally = tables[listener, state], tallies[state]
        has_echo = is_counted & (row.chosen != NO_ACTION)  # Its own choice is then taken out.
        own = np.uint32(max(row.chosen, 0))
        pull = pull_of(group, powers, tally.counts[own] - has_echo)
        scale = group.copying / (tally.total - tally.pulls[own] + pull) * (tally.heard > has_echo)
        store(row.advice, scale * vector(tally.pulls))
        row.advice[own] = scale * pull


class ShareChoices(Sharing):
    """Members copy the actions that their neighbours last chose, and learn from what they did.

    Attributes:
        copying: σ, the chance of copying in a step, in place of choosing by its own rule.
        conformity: θ. At 1 it copies in proportion, and above 1 it favours the majority.
    """

    name = "choices"
    rule = meeting(post, gather, hear)
    advises = uses_weights = True

    copying = Parameter(0.25, 0, 1)
    conformity = Parameter(2.0, -20, 20)  # So that no weight overflows.

    def workspace(self, members: Sequence[Member]) -> Any:
        """The links, each state's tally, and the powers by F, which end with their θ."""
        size, first = len(members), members[0].agent
        by_action = [(name, float, (first.n_actions,)) for name in ("counts", "pulls")]
        tally = np.dtype([*by_action, ("total", float), ("heard", float)], align=True)
        powers = np.full(size + 2, np.nan)
        return self.topology.links(size), np.zeros(first.n_states, tally), powers
