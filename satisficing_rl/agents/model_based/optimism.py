"""The Satisficer's two plans: what each action seems to be worth, and what it might be worth."""

import math

from satisficing_rl.agents.model_based.model import END, NO_SCALE, outcomes
from satisficing_rl.agents.model_based.uncertainty import NEGLIGIBLE, is_unknown
from satisficing_rl.engine import Struct, Structs, kernel

PRIZE = 30.0
"""What something unknown is hoped to add, in units of the best value or the largest reward."""


@kernel
def mean_reward(agent: Struct, row: Struct, action: int, slot: int) -> float:
    """An outcome's own mean reward, or the one that all steps share."""
    if agent.are_steps_alike and row.successor[action, slot] != END:
        return agent.step_reward
    return row.outcome_reward[action, slot]


@kernel
def deviations(
    agent: Struct, table: Structs, row: Struct, action: int, centre: float
) -> tuple[float, float]:
    """The sums of d and of d² over an action's tries, where d = r + γ V(s′) − centre."""
    total = squares = 0.0
    for slot in outcomes(row, action):
        successor = row.successor[action, slot]
        future = 0.0 if successor == END else agent.discount * table[successor].value
        deviation = mean_reward(agent, row, action, slot) + future - centre
        total += row.outcome_count[action, slot] * deviation
        squares += row.outcome_count[action, slot] * deviation**2
    return total, squares


@kernel
def untried_value(agent: Struct, left: int) -> float:
    """Just above the worst that so many steps can pay, so that a try beats a way to nowhere."""
    steps = -math.expm1(left * math.log(agent.discount)) / (1.0 - agent.discount)
    return (1.0 - 1e-9) * agent.lowest_reward * steps + 1e-30 * agent.reward_scale


@kernel
def back_up(agent: Struct, table: Structs, row: Struct, left: int, top: float) -> None:
    """Q(s,a) = Σ p (r + γ V(s′)), and H(s,a) = Σ p (r + γ max H(s′,·)) + bonus.

    The bonus has the two terms of a Bernstein bound. One is in proportion to the standard error
    of what was seen, and the other to the chance of an outcome that was not seen.
    """
    scale = max(abs(top), agent.reward_scale)
    # An unknown action must be worth the way to it, however costly that is.
    prize = top + PRIZE * (scale - agent.lowest_reward * agent.longest_episode)
    least = NEGLIGIBLE * agent.reward_scale if agent.reward_scale != NO_SCALE else 0.0
    untried = math.nan
    for action in range(len(row.q)):
        if row.tries[action] == 0.0:
            untried = untried_value(agent, left) if math.isnan(untried) else untried
            row.q[action], row.hope[action] = untried, prize
            continue
        q = hope = 0.0
        luckiest = -math.inf
        for slot in outcomes(row, action):
            successor = row.successor[action, slot]
            seems = might = mean_reward(agent, row, action, slot)
            if successor != END:
                seems += agent.discount * table[successor].value
                might += agent.discount * table[successor].best_hope
            q += row.outcome_count[action, slot] * seems
            hope += row.outcome_count[action, slot] * might
            luckiest = max(luckiest, might)
        share = 1.0 / row.tries[action]
        q, hope, bonus = q * share, hope * share, 0.0
        if row.n_outcomes[action] > 1 and row.width[action] > 0.0 and luckiest > hope:
            error = row.width[action] * math.sqrt(
                deviations(agent, table, row, action, q)[1] * share
            )
            # Luck cannot beat the luckiest outcome. Otherwise a risky loop would seem to pay.
            bonus = error / (1.0 + error / (luckiest - hope))
        if row.noise[action] > 0.0:
            bonus += row.width[action] * math.sqrt(2.0 * row.noise[action])
        hidden = max(top - hope - bonus, 0.0) + agent.hidden_share * PRIZE * scale
        bonus += max(row.hidden_chance[action] * hidden - least, 0.0)
        row.has_bonus[action] = bonus > 0.0
        row.q[action] = q
        row.hope[action] = prize if is_unknown(agent, row, action) else hope + bonus
