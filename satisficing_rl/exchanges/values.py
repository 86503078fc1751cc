"""Sharing learned values: a whole Q table, or the best value of each state."""

import numpy as np

from satisficing_rl.engine import Struct, Structs, kernel, maximum, vector
from satisficing_rl.exchanges.pooling import Pooling


@kernel
def post_q(member: Struct, table: Structs, numbers: np.ndarray) -> None:
    for state in range(len(table)):
        for action in range(len(table[state].q)):
            numbers[np.uint64(state * len(table[state].q) + action)] = table[state].q[action]


@kernel
def adopt_q(member: Struct, table: Structs, pooled: np.ndarray) -> None:
    """Q(s,a) = max over members of Q(s,a), by default."""
    for state in range(len(table)):
        for action in range(len(table[state].q)):
            table[state].q[action] = pooled[np.uint64(state * len(table[state].q) + action)]


class ShareQValues(Pooling):
    """Every member takes, for each state and action, the greatest Q that it hears.

    It is the swarm-learning baseline, after Iima and Kuroe (2006).
    """

    name = "q-values"
    message = post_q, adopt_q
    table_fields = ("q",)


@kernel
def post_values(member: Struct, table: Structs, numbers: np.ndarray) -> None:
    for state in range(len(table)):
        numbers[state] = maximum(vector(table[state].q))


@kernel
def adopt_values(member: Struct, table: Structs, pooled: np.ndarray) -> None:
    """ℵ(s) = max over members of max Q(s,·), by default (Sonota et al., eq. 9)."""
    for state in range(len(table)):
        table[state].aspiration = pooled[state]


class ShareStateAspiration(Pooling):
    """RS members aspire, in each state, to the best value that any has there."""

    name = "state-aspiration"
    message = post_values, adopt_values
    table_fields = ("q", "aspiration")
