"""Q-learning with ε-greedy exploration."""

import math

from satisficing_rl.agents.tabular import Agent
from satisficing_rl.engine.compiler import Struct, Structs, kernel
from satisficing_rl.engine.fields import Parameter, Table, Variable
from satisficing_rl.engine.masks import any_allowed, only_allowed
from satisficing_rl.engine.rules import Rule, Step
from satisficing_rl.engine.streams import uniform
from satisficing_rl.engine.vectors import Vector, argmax, maximum, vector

UNSET = -1.0


@kernel
def allowed_q(agent: Struct, table: Structs, state: int) -> Vector:
    """Q(s,·), with −∞ for any action that is masked."""
    return only_allowed(agent, state, vector(table[state].q))


@kernel
def q_learning_error(agent: Struct, table: Structs, step: Step) -> float:
    """δ = r + γ max Q(s′,·) − Q(s,a), where Q(s′,·) is 0 on termination (Sonota et al., eq. 1)."""
    future = 0.0 if step.terminated else maximum(allowed_q(agent, table, step.next_state))
    return step.reward + agent.gamma * future - table[step.state].q[step.action]


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """Q(s,a) += α δ (Sonota et al., eq. 1)."""
    error = q_learning_error(agent, table, step)
    table[step.state].q[step.action] += agent.alpha * error


@kernel
def exploration_rate(agent: Struct) -> float:
    """ε = max(1 − e / decay, floor) in episode e, counted from 0 (Sonota et al., section 4.1)."""
    if agent.epsilon_decay_episodes == 0:
        return 0.1 if agent.epsilon == UNSET else agent.epsilon
    played = agent.episodes + agent.abandoned_episodes
    return max(1.0 - played / agent.epsilon_decay_episodes, agent.epsilon, 0.0)


@kernel
def greedy(agent: Struct, table: Structs, state: int) -> int:
    """argmax Q(s,·)."""
    return argmax(allowed_q(agent, table, state), agent.stream)


@kernel
def greedy_but_for(epsilon: float, agent: Struct, table: Structs, state: int) -> int:
    """Any action with probability ε, and otherwise argmax Q(s,·)."""
    if epsilon > 0.0 and uniform(agent.stream) < epsilon:
        return any_allowed(agent, state, len(table[state].q))
    return greedy(agent, table, state)


@kernel
def epsilon_greedy(agent: Struct, table: Structs, state: int) -> int:
    """Choose at the ε of this episode, and note it for `record=`."""
    agent.current_epsilon = exploration_rate(agent)
    return greedy_but_for(agent.current_epsilon, agent, table, state)


class QLearning(Agent):
    """Q-learning with ε-greedy exploration.

    Attributes:
        alpha: α, the learning rate.
        gamma: γ, the discount factor.
        epsilon: The constant ε, 0.1 by default. With a schedule it is the floor, 0 by default.
        epsilon_decay_episodes: Over how many episodes ε falls in a straight line from 1 to 0.
        initial_value: Where every Q starts. Above the best return, it drives exploration.
        q: Q(s,a).
    """

    name = "q-learning"
    rule = Rule(epsilon_greedy, update, overhear=update)
    _recorded_from = {"epsilon": "current_epsilon"}  # noqa: RUF012

    alpha = Parameter(0.1, 0, 1)
    gamma = Parameter(0.9, 0, 1)
    epsilon = Parameter(None, 0, 1, none=UNSET)
    epsilon_decay_episodes = Parameter(None, 1, dtype=int, none=0)
    initial_value = Parameter(0.0)
    q = Table()
    current_epsilon = Variable(None, 0, 1, none=-math.inf)
    abandoned_episodes = Variable(0, 0, dtype=int)

    def prepare(self) -> None:
        self.q = self.initial_value

    def _check_together(self) -> None:
        if self.epsilon == 1 and self.epsilon_decay_episodes:
            raise ValueError(
                "With epsilon_decay_episodes, ε starts at 1 and epsilon is the floor that it falls "
                "to, so epsilon=1 would stay random for ever. Leave epsilon out, or write the "
                "final value, such as epsilon=0.05"
            )

    def abandon_episode(self) -> None:
        self._values["abandoned_episodes"] += bool(self._tables.under_way)  # ε decays all the same.
        super().abandon_episode()
