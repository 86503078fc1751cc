"""A model of the world, counted from transitions, in a fixed amount of memory for each action."""

import numpy as np

from satisficing_rl.agents.tabular import Agent
from satisficing_rl.engine import Parameter, Struct, Structs, Table, Variable, kernel, last_state
from satisficing_rl.engine.rules import Step
from satisficing_rl.engine.streams import uniform

SLOTS = 16
"""How many different outcomes of an action the model tells apart."""
END = -1
"""The successor of every transition that terminates."""
NO_SCALE = 2.0**-600
"""The reward scale until a reward is seen."""


@kernel
def outcomes(row: Struct, action: int) -> range:
    """The slots in use."""
    return range(row.n_outcomes[action])


@kernel
def count_transition(agent: Struct, table: Structs, step: Step) -> tuple[bool, float]:
    """Gives whether its outcome is new, and the reward's squared deviation.

    When the slots are full, a new outcome joins the rarest. Outcomes that share a slot each name
    its successor with a chance in proportion to their counts, so the model stays unbiased.
    """
    state, action, reward, next_state, terminated = step
    row, successor = table[state], END if terminated else next_state
    row.is_entered = 1
    table[next_state].is_entered |= not terminated
    used, slot, rarest = row.n_outcomes[action], 0, 0
    while slot < used and row.successor[action, slot] != successor:
        if row.outcome_count[action, slot] < row.outcome_count[action, rarest]:
            rarest = slot
        slot += 1
    is_new = slot == used and used < SLOTS
    if is_new:
        row.n_outcomes[action], row.successor[action, slot] = used + 1, successor
        row.outcome_count[action, slot] = row.outcome_reward[action, slot] = 0.0
    elif slot == SLOTS:
        slot = rarest
        if uniform(agent.stream) * (row.outcome_count[action, slot] + 1.0) < 1.0:
            row.successor[action, slot] = successor
    row.tries[action] += 1.0
    row.outcome_count[action, slot] += 1.0
    deviation = reward - row.outcome_reward[action, slot]
    row.outcome_reward[action, slot] += deviation / row.outcome_count[action, slot]
    agent.lowest_reward = min(agent.lowest_reward, reward)
    if abs(reward) > agent.reward_scale or (reward and agent.reward_scale == NO_SCALE):
        agent.reward_scale = abs(reward)
    agent.credit += agent.planning
    return is_new, deviation * (reward - row.outcome_reward[action, slot])


@kernel
def count_step(agent: Struct) -> None:
    """Count a step of the agent's own episode."""
    agent.episode_steps += 1.0
    agent.longest_episode = max(agent.longest_episode, agent.episode_steps)


@kernel
def is_due_mid_episode(agent: Struct) -> bool:
    """Whether to plan without waiting for an end, which a task without episodes never has."""
    return int(agent.episode_steps) % 1024 == 0


class ModelBased(Agent):
    """An agent that counts what its actions lead to, and plans on those counts.

    Attributes:
        gamma: γ, the discount factor.
        planning: The backups of a state that each step earns. It plans only while it is in
            credit, which bounds the mean cost of a step however large the world is.
        q: Q(s,a).
        value: V(s).
        tries: n(s,a).
        successor: For each state, action and slot, the next state, or −1 for termination.
        outcome_count: How often that outcome came.
        outcome_reward: Its mean reward.
    """

    gamma = Parameter(0.999, 0, 1)
    planning = Parameter(32.0, 0)

    q = Table()
    value = Table(per_action=False)
    tries = Table(0.0, 0)
    n_outcomes = Table(0, 0, SLOTS, dtype=np.int32)
    is_entered = Table(0, 0, 1, dtype=int, per_action=False)
    successor = Table(0, END, last_state, dtype=np.int32, slots=SLOTS)
    outcome_count = Table(0.0, 0, slots=SLOTS)
    outcome_reward = Table(slots=SLOTS)

    # A list of states to visit, and how a search reached each. Between searches, `distance` is 0.
    listed = Table(dtype=int, per_action=False, is_scratch=True)
    distance = Table(dtype=int, per_action=False, is_scratch=True)
    came_from = Table(dtype=int, per_action=False, is_scratch=True)

    credit = Variable(50_000.0)  # Enough to start with that small worlds never wait.
    lowest_reward = Variable(0.0)
    reward_scale = Variable(NO_SCALE, 0)
    episode_steps = Variable(0.0, 0)
    longest_episode = Variable(0.0, 0)

    def abandon_episode(self) -> None:
        super().abandon_episode()
        self.episode_steps = 0.0
