"""Posterior sampling for reinforcement learning (Osband, Russo and Van Roy, 2013)."""

import math

import numpy as np

from satisficing_rl.agents.model_based import induction, model
from satisficing_rl.agents.model_based.model import END, SLOTS, outcomes
from satisficing_rl.engine import Parameter, Rule, Struct, Structs, Table, below, kernel, uniform
from satisficing_rl.engine.compiler import subroutine
from satisficing_rl.engine.rules import Step
from satisficing_rl.engine.streams import gamma_draw, ziggurat_normal

ATOMS = 8
"""The prior's weight goes to so many successors, drawn anew for each sample, and not to all."""


@kernel
def draw_action(agent: Struct, table: Structs, row: Struct, action: int) -> None:
    """p ~ Dirichlet(counts + prior), and r ~ Normal((μ + Σ r) / (n + 1), σ² / (n + 1))."""
    weight, rewards, shape = 0.0, agent.reward_mean, agent.concentration / ATOMS
    for slot in outcomes(row, action):
        count = row.outcome_count[action, slot]
        row.drawn_chance[action, slot] = gamma_draw(count, agent.stream)
        weight += row.drawn_chance[action, slot]
        rewards += count * row.outcome_reward[action, slot]
    for atom in range(ATOMS):
        row.atom[action, atom] = below(len(table) + 1, agent.stream) + END  # END, or any state.
        # Gamma(a) is Gamma(a + 1) U^(1/a). The least weight keeps the total above 0.
        shrunk = gamma_draw(shape + 1.0, agent.stream) * uniform(agent.stream) ** (1.0 / shape)
        row.atom_chance[action, atom] = max(shrunk, 1e-300)
        weight += row.atom_chance[action, atom]
    n = row.tries[action] + 1.0
    error = agent.reward_std / math.sqrt(n) * ziggurat_normal(agent.stream)
    row.drawn_reward[action], row.drawn_weight[action] = rewards / n + error, weight


@kernel
def back_up(agent: Struct, table: Structs, row: Struct, left: int, top: float, _: float) -> None:
    """Q on the model as counted, where an untried action is the worst, and H on the sample."""
    for action in range(len(row.q)):
        q = future = 0.0
        for slot in outcomes(row, action):
            seems, successor = row.outcome_reward[action, slot], row.successor[action, slot]
            if successor != END:
                seems += agent.discount * table[successor].value
                future += row.drawn_chance[action, slot] * table[successor].best_hope
            q += row.outcome_count[action, slot] * seems
        for atom in range(ATOMS):
            if row.atom[action, atom] != END:
                future += row.atom_chance[action, atom] * table[row.atom[action, atom]].best_hope
        tries = row.tries[action]
        row.q[action] = q / tries if tries > 0.0 else agent.lowest_reward * left
        future /= row.drawn_weight[action]
        row.hope[action] = row.drawn_reward[action] + agent.discount * future


induce = induction.backward_induction(back_up)


@subroutine
def plan(agent: Struct, table: Structs) -> None:
    """Draw one world from the posterior, and solve it, if it is in credit."""
    if agent.credit <= 0.0:
        return
    agent.n_listed = len(table)
    for state in range(len(table)):
        table[state].listed = state
        for action in range(len(table[state].q)):
            draw_action(agent, table, table[state], action)
    induce(agent, table, induction.horizon(agent), len(table))


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """Count the transition. A task without episodes gets a new sample every 1,024 steps."""
    model.count_transition(agent, table, step)
    model.count_step(agent)
    agent.has_terminated = step.terminated
    if model.is_due_mid_episode(agent):
        plan(agent, table)


@kernel
def end_episode(agent: Struct, table: Structs) -> None:
    induction.close_episode(agent)
    plan(agent, table)


class PSRL(induction.FiniteHorizon):
    """Posterior sampling: in each episode it plays the best policy of one world that it draws.

    Its priors are in units of reward, so set them for your world.

    Attributes:
        concentration: The total weight of the Dirichlet prior on an action's successors. It is
            spread evenly over all states and termination.
        reward_mean: μ, the prior mean of each action's reward. It weighs as much as one try.
        reward_std: σ, the prior's standard deviation, and that of the noise that it assumes.
        gamma: γ. Just under 1, it seeks the best return and, for equal returns, the shorter way.
        planning: The backups that each step earns. Out of credit, it keeps its last sample.
        q: Q(s,a) on the model as counted, which `predict(deterministic=True)` follows.
        hope: Q(s,a) in the sampled world.
    """

    name = "psrl"
    rule = Rule(induction.hopeful_action, update, end_episode, model.count_transition, plan)

    concentration = Parameter(1.0, 1e-6)
    reward_mean = Parameter(1.0)
    reward_std = Parameter(0.1, 0)
    planning = Parameter(1024.0, 0)

    # The sample.
    drawn_chance = Table(slots=SLOTS, is_scratch=True)
    drawn_weight = Table(is_scratch=True)
    drawn_reward = Table(is_scratch=True)
    atom = Table(dtype=np.int32, slots=ATOMS, is_scratch=True)
    atom_chance = Table(slots=ATOMS, is_scratch=True)
