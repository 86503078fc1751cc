"""Actor-critic with a softmax policy (Yano, Aonuma and Asama, eq. 9)."""

from satisficing_rl.agents.tabular import Agent
from satisficing_rl.engine.compiler import Struct, Structs, kernel
from satisficing_rl.engine.fields import Parameter, Table
from satisficing_rl.engine.masks import only_allowed
from satisficing_rl.engine.rules import Rule, Step
from satisficing_rl.engine.vectors import Vector, exp, maximum, sample, vector


@kernel
def softmax_of(agent: Struct, state: int, values: Vector) -> int:
    """The greatest value is subtracted first, so every weight lies between 0 and 1."""
    top = maximum(only_allowed(agent, state, values))
    return sample(exp(only_allowed(agent, state, agent.beta * (values - top))), agent.stream)


@kernel
def softmax(agent: Struct, table: Structs, state: int) -> int:
    """Choose a with probability ∝ exp(β p(s,a))."""
    return softmax_of(agent, state, vector(table[state].preference))


@kernel
def update(agent: Struct, table: Structs, step: Step) -> float:
    """Learn from one step, and return δ. V(s′) is 0 on termination.

    δ = r + γ V(s′) − V(s)
    V(s) += α_v δ
    p(s,a) += α_p δ
    """
    here = table[step.state]
    future = 0.0 if step.terminated else table[step.next_state].value
    error = step.reward + agent.gamma * future - here.value
    here.value += agent.alpha_v * error
    here.preference[step.action] += agent.alpha_p * error
    return error


class ActorCritic(Agent):
    """Tabular actor-critic with a softmax policy and a fixed discount factor.

    Attributes:
        alpha_v: α_v, the critic's learning rate.
        alpha_p: α_p, the actor's learning rate.
        gamma: γ, the discount factor.
        beta: β, the softmax's inverse temperature.
        value: V(s).
        preference: p(s,a).
    """

    name = "actor-critic"
    rule = Rule(softmax, update)
    policy_table = "preference"

    alpha_v = Parameter(0.1, 0, 1)
    alpha_p = Parameter(0.1, 0, 1)
    gamma = Parameter(1.0, 0, 1)
    beta = Parameter(1.0, 0)
    preference = Table()
    value = Table(per_action=False)
