"""Sharing whole Q tables: the swarm-learning baseline, after Iima and Kuroe (2006)."""

from typing import Any

from satisficing_rl.engine import ExchangeRule, kernel
from satisficing_rl.engine.compiler import Record, Records
from satisficing_rl.social.sharing import Mail, Sharing, pool


@kernel
def share_q_values(group: Record, members: Records, tables: Records, mail: Mail) -> None:
    """Q(s,a) = max over members of Q(s,a)."""
    n_states, n_actions = tables.shape[1], len(tables[0, 0].q)
    for index in range(len(members)):
        for state in range(n_states):
            for action in range(n_actions):
                mail.posts[index, state * n_actions + action] = tables[index, state].q[action]
    pool(group, members, mail, n_states * n_actions)
    for index in range(len(members)):
        for state in range(n_states):
            for action in range(n_actions):
                tables[index, state].q[action] = mail.heard[index, state * n_actions + action]


class ShareQValues(Sharing):
    """Every member takes, for each state and action, the greatest Q in the group."""

    name = "q-values"
    rule = ExchangeRule(share_q_values)
    table_fields = ("q",)

    def message_size(self, member: Any) -> int:
        return member.q.size
