"""Q-learning with UCB-Hoeffding bonuses (Jin, Allen-Zhu, Bubeck and Jordan, 2018).

The paper keeps a table for each step of an episode. Here one discounted table serves them all.
"""

import math

from satisficing_rl.agents.q_learning import allowed_q, greedy
from satisficing_rl.agents.tabular import Agent
from satisficing_rl.engine import Parameter, Rule, Step, Struct, Structs, Table, kernel, maximum


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """Q(s,a) += (H + 1) / (H + n) · (r + γ min(V_max, max Q(s′,·)) + c / √n − Q(s,a))."""
    row = table[step.state]
    row.tries[step.action] += 1.0
    tries = row.tries[step.action]
    best_next = maximum(allowed_q(agent, table, step.next_state))
    future = 0.0 if step.terminated else min(agent.initial_value, best_next)
    target = step.reward + agent.gamma * future + agent.c / math.sqrt(tries)
    rate = (agent.horizon + 1.0) / (agent.horizon + tries)
    row.q[step.action] += rate * (target - row.q[step.action])


class UCBQLearning(Agent):
    """Greedy Q-learning that explores through a bonus on little-tried actions.

    Attributes:
        initial_value: V_max, where every Q starts and the cap on every state's value. Set it to
            the best return that the world might give.
        c: The size of the bonus, in units of reward.
        horizon: H. The larger it is, the more slowly the learning rate falls from 1.
        gamma: γ, the discount factor.
        q: Q(s,a), bonuses included.
        tries: n(s,a).
    """

    name = "ucb-q-learning"
    rule = Rule(greedy, update, overhear=update)

    initial_value = Parameter(10.0)
    c = Parameter(0.1, 0)
    horizon = Parameter(10.0, 0)
    gamma = Parameter(0.9, 0, 1)
    q = Table()
    tries = Table(0.0, 0)

    def prepare(self) -> None:
        self.q = self.initial_value
