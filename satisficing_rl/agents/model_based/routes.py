"""The way to the nearest unknown action, which is far cheaper to find than a whole new plan."""

from satisficing_rl.agents.model_based.induction import NO_ACTION, steps_left
from satisficing_rl.agents.model_based.model import END, outcomes
from satisficing_rl.agents.model_based.uncertainty import is_unknown
from satisficing_rl.engine import Struct, Structs, is_allowed
from satisficing_rl.engine.compiler import subroutine


@subroutine
def find_route(agent: Struct, table: Structs, origin: int) -> bool:
    """Mark the way in each state's `route`, and say whether there is one in the steps left.

    It is a breadth-first search along outcomes that came in most of their action's tries.
    """
    head, queued, left = 0, 1, steps_left(agent)
    goal, goal_action = origin, NO_ACTION
    table[0].listed, table[origin].distance = origin, 1
    while head < queued and goal_action == NO_ACTION:
        state, head = table[head].listed, head + 1
        row = table[state]
        for action in range(len(row.q)):
            if not is_allowed(agent, state, action):
                continue
            if is_unknown(agent, row, action):
                goal, goal_action = state, action
            for slot in outcomes(row, action):
                successor = row.successor[action, slot]
                is_usual = 2.0 * row.outcome_count[action, slot] > row.tries[action]
                if is_usual and successor != END and row.distance < left:
                    after = table[successor]
                    if after.distance == 0:
                        after.distance, after.came_from, after.came_by = (
                            row.distance + 1,
                            state,
                            action,
                        )
                        table[queued].listed, queued = successor, queued + 1
    for at in range(queued):
        table[table[at].listed].distance = 0
    table[goal].route = goal_action
    while goal != origin:
        table[table[goal].came_from].route, goal = table[goal].came_by, table[goal].came_from
    return goal_action != NO_ACTION
