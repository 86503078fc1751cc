"""Breadth-first search of the model, and value iteration in the order that it gives."""

from collections.abc import Callable

from satisficing_rl.agents.model_based.model import END, outcomes
from satisficing_rl.engine import Struct, Structs, is_allowed, kernel

PRECISION = 1e-4
"""A value has settled when it moves by less than this share of the reward scale or of itself."""


@kernel
def list_successors(agent: Struct, table: Structs, state: int, count: int) -> int:
    """Add to the `count` listed states those new ones that an action here usually leads to."""
    row = table[state]
    for action in range(len(row.q)):
        for slot in outcomes(row, action):
            successor = row.successor[action, slot]
            is_usual = 2.0 * row.outcome_count[action, slot] > row.tries[action]
            if is_usual and successor != END and is_allowed(agent, state, action):
                after = table[successor]
                if after.distance == 0:
                    after.distance, after.came_from = row.distance + 1, state * len(row.q) + action
                    table[count].listed, count = successor, count + 1
    return count


def value_iteration(back_up: Callable[..., float]) -> Callable[..., None]:
    """A kernel that sweeps towards an origin and away from it, in place. It ignores the time.

    In that order the first sweep brings a value along a whole shortest way, however it winds.
    `back_up(agent, table, state)` gives the rise. Values start at a `floor`: from above, with γ
    near 1, a loop of states would keep an outdated value alive for thousands of sweeps.
    """

    @kernel
    def settle(agent: Struct, table: Structs, origin: int, floor: float, sweeps: int) -> None:
        head = count = 0
        for at in range(origin, origin + len(table)):
            root = at % len(table)
            if table[root].is_entered and table[root].distance == 0:
                table[count].listed, table[root].distance, count = root, 1, count + 1
            while head < count:
                head, count = head + 1, list_successors(agent, table, table[head].listed, count)
        for at in range(count):
            table[table[at].listed].value, table[table[at].listed].distance = floor, 0
        for sweep in range(sweeps):
            rise = 0.0
            for at in range(count):
                state = table[at if sweep % 2 else count - 1 - at].listed
                rise = max(rise, back_up(agent, table, state))
            agent.credit -= count
            if rise == 0.0:
                break

    return settle
