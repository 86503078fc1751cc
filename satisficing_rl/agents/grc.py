"""RS with Global Reference Conversion (Sonota, Kamiya and Takahashi, section 2.3)."""

from typing import Any

import numpy as np

from satisficing_rl.agents import q_learning
from satisficing_rl.agents.rs import RiskSensitive, count_trial, rs_values
from satisficing_rl.engine import Parameter, Rule, Table, argmax, kernel, maximum, only_allowed
from satisficing_rl.engine.compiler import Struct, Structs
from satisficing_rl.engine.rules import Step


@kernel
def local_aspiration(agent: Struct, best_q: Any, zeta: Any) -> Any:
    """ℵ(s) = max Q(s,·) − ζ(s) min(E_G − ℵ_G, 0) (eq. 6)."""
    return best_q - zeta * min(agent.e_g - agent.aspiration, 0.0)


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """argmax RS(s,·), with the global aspiration converted to this state."""
    row = table[state]
    aspiration = local_aspiration(
        agent, maximum(q_learning.allowed_q(agent, table, state)), row.zeta
    )
    return argmax(only_allowed(agent, state, rs_values(row, aspiration)), agent.stream)


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """Q first, then τ."""
    q_learning.update(agent, table, step)
    count_trial(agent, table, step)


class GRC(RiskSensitive):
    """RS with one global aspiration: it searches while its mean return E_G falls short of it.

    Attributes:
        aspiration: ℵ_G, the return that satisfies it.
        zeta: ζ(s), which scales the shortfall. One number, or one for each state.
    """

    name = "grc"
    rule = Rule(choose, update, overhear=update)

    aspiration = Parameter(0.0)
    zeta = Table(1.0, 0, per_action=False, is_parameter=True)

    @property
    def local_aspiration(self) -> np.ndarray:
        """ℵ(s) for every state."""
        return local_aspiration(self, self.q.max(axis=1), self.zeta)
