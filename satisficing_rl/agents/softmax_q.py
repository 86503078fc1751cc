"""Q-learning with softmax exploration, the usual model of choice in studies of social learning."""

from satisficing_rl.agents.actor_critic import softmax_of
from satisficing_rl.agents.q_learning import update
from satisficing_rl.agents.tabular import Agent
from satisficing_rl.engine import Parameter, Rule, Struct, Structs, Table, kernel, vector


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """Choose a with probability ∝ exp(β Q(s,a))."""
    return softmax_of(agent, state, vector(table[state].q))


class SoftmaxQ(Agent):
    """Q-learning with softmax exploration. In a bandit it is the Rescorla–Wagner model.

    Attributes:
        alpha: α, the learning rate.
        beta: β, the softmax's inverse temperature.
        gamma: γ, the discount factor.
        initial_value: Where every Q starts.
        q: Q(s,a).
    """

    name = "softmax-q"
    rule = Rule(choose, update, overhear=update)

    alpha = Parameter(0.5, 0, 1)
    beta = Parameter(7.0, 0)
    gamma = Parameter(0.9, 0, 1)
    initial_value = Parameter(0.0)
    q = Table()

    def prepare(self) -> None:
        self.q = self.initial_value
