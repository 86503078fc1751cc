"""Copying what the neighbours did, after Toyokawa and Gaissmaier (2022)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.engine import Parameter, Struct, Structs, kernel
from satisficing_rl.engine.rules import NO_ACTION
from satisficing_rl.exchanges.links import Links, hear_alike
from satisficing_rl.exchanges.sharing import Sharing, meeting
from satisficing_rl.members.member import Member


class Tally(NamedTuple):
    """`counts` is F by state and action. `powers` is (0.1 + F)^θ by F, and ends with that θ."""

    links: Links
    counts: np.ndarray
    powers: np.ndarray


@kernel
def post(group: Struct, members: Structs, tables: Structs, tally: Tally, speaker: int) -> int:
    """Its latest choice in each state where it has made one."""
    count = 0
    for row in tables[speaker]:
        count += row.chosen != NO_ACTION
    return count


@kernel
def gather(group: Struct, members: Structs, tables: Structs, tally: Tally, speakers: Any) -> int:
    """F_a is the weight of the speakers who last chose a."""
    if tally.powers[-1] != group.conformity:  # A power takes longer than a step does.
        for count in range(len(tally.powers)):
            tally.powers[count] = (0.1 + count) ** group.conformity
        tally.powers[-1] = group.conformity
    for state in range(tables.shape[1]):
        for action in range(len(tables[0, 0].advice)):
            tally.counts[state, action] = 0.0
        for at in speakers:
            if tables[at, state].chosen != NO_ACTION:
                tally.counts[state, tables[at, state].chosen] += tally.links.weights[at]
    return len(speakers)


@kernel
def hear(group: Struct, members: Any, tables: Any, tally: Tally, listener: int, _: Any) -> None:
    """P(told to take a) = σ (0.1 + F_a)^θ / Σ_b (0.1 + F_b)^θ, or 0 if every F is 0."""
    is_counted = hear_alike(group, tally.links) & tally.links.arrives[listener]
    for state in range(tables.shape[1]):
        row, total, heard = tables[listener, state], 0.0, 0.0
        for action in range(len(row.advice)):
            others = tally.counts[state, action] - (is_counted & (action == row.chosen))
            if others < len(members) and others == int(others):
                row.advice[action] = tally.powers[int(others)]
            else:
                row.advice[action] = (0.1 + others) ** group.conformity
            total, heard = total + row.advice[action], heard + others
        scale = group.copying / total if heard else 0.0
        for action in range(len(row.advice)):
            row.advice[action] *= scale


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
        size, first = len(members), members[0].agent
        counts = np.empty((first.n_states, first.n_actions))
        return Tally(self.topology.links(size), counts, np.full(size + 1, np.nan))
