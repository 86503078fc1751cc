"""The Satisficer's two plans: what each action seems to be worth, and what it might be worth."""

import math

import numpy as np

from satisficing_rl.agents.model_based.model import END, NO_SCALE, outcomes
from satisficing_rl.engine import Struct, Structs, kernel

NEGLIGIBLE = 0.01
"""A share of the largest reward that is not worth a step."""
PRIZE = 30.0
"""What something unknown is hoped to add, in units of the best value or the largest reward."""


@kernel
def mean_reward(agent: Struct, row: Struct, action: int, slot: int) -> float:
    """An outcome's own mean reward, or the one that all steps share."""
    if agent.are_steps_alike and row.successor[action, slot] != END:
        return agent.step_reward
    return row.outcome_reward[action, slot]


@kernel
def back_up(agent: Struct, table: Structs, row: Struct, _: int, top: float, worst: float) -> None:
    """Q(s,a) = Σ p (r + γ V(s′)), and H(s,a) = Σ p (r + γ max H(s′,·)) + bonus.

    The bonus has the two terms of a Bernstein bound. One is in proportion to the standard error
    of what was seen, and the other to the chance of an outcome that was not seen.
    """
    scale = max(abs(top), agent.reward_scale)
    # An unknown action must be worth the way to it, however costly that is.
    prize = top + PRIZE * (scale - agent.lowest_reward * agent.longest_episode)
    least = NEGLIGIBLE * agent.reward_scale if agent.reward_scale != NO_SCALE else 0.0
    # Just above the worst, so that a try beats a way to nowhere.
    untried, discount = (1.0 - 1e-9) * worst + 1e-30 * agent.reward_scale, agent.discount
    for action in range(len(row.q)):
        if row.tries[action] == 0.0:
            row.q[action], row.hope[action] = untried, prize
            continue
        q = squares = hope = bonus = 0.0
        luckiest, share, width = -math.inf, 1.0 / row.tries[action], row.width[action]
        for slot in outcomes(row, action):
            successor, count = row.successor[action, slot], row.outcome_count[action, slot]
            seems = might = mean_reward(agent, row, action, slot)
            if successor != END:
                after = table[np.uint32(successor)]
                seems, might = seems + discount * after.value, might + discount * after.best_hope
            q, squares = q + count * seems, squares + count * seems * seems
            hope, luckiest = hope + count * might, max(luckiest, might)
        q, hope = q * share, hope * share
        row.spread[action] = max(squares * share - q * q, 0.0) * (row.n_outcomes[action] > 1)
        if 0.0 < width < math.inf:
            if row.spread[action] > 0.0 and luckiest > hope:
                error = width * math.sqrt(row.spread[action])
                # Luck cannot beat the luckiest outcome. Otherwise a risky loop would seem to pay.
                bonus = error / (1.0 + error / (luckiest - hope))
            if row.noise[action] > 0.0:
                bonus += width * math.sqrt(2.0 * row.noise[action])
            hidden = max(top - hope - bonus, 0.0) + agent.hidden_share * PRIZE * scale
            bonus += max(row.hidden_chance[action] * hidden - least, 0.0)
        row.has_bonus[action], row.q[action] = bonus > 0.0, q
        row.hope[action] = hope + bonus if width < math.inf else prize
