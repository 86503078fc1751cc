"""Playing a greedy policy in a world's table, compiled once for every kind of agent."""

from functools import cache
from typing import Any

import numpy as np

from satisficing_rl.engine.compiler import Structs, entry_point
from satisficing_rl.engine.fields import copy_fields, struct_dtype
from satisficing_rl.engine.masks import MASKS, first_best
from satisficing_rl.engine.memory import table_at
from satisficing_rl.engine.streams import evaluation_seeds
from satisficing_rl.engine.worlds import PLACE, draw_outcome, draw_start, outcomes_of
from satisficing_rl.envs.reader import TOO_LONG

_PLAYER = struct_dtype(
    [(name, np.int64) for name in ("n_actions", "table_address", "step_limit", "must_end")],
    [("world_stream", (np.uint64, (1,)))],
    PLACE,
    MASKS,
)


def greedy_returns(
    members: Structs, offsets: np.ndarray, row: np.dtype, episodes: int
) -> np.ndarray:
    """Each member's mean return over so many episodes. The members stay as they are.

    `offsets` says where in a row of each member's table its policy's values lie.
    """
    players = np.zeros(members.shape, _PLAYER)
    copy_fields(members, players)
    players["table_address"] += offsets
    players["world_stream"] = evaluation_seeds(members["world_stream"])
    means = np.empty(members.size)
    _compiled()(players.ravel(), row.itemsize, episodes, means)
    return means.reshape(members.shape)


@cache
def _compiled() -> Any:
    def play(players: Structs, stride: int, episodes: int, means: Any) -> None:
        for index in range(len(players)):
            player, total, played = players[index], 0.0, 0
            untouched = player.world_stream[0]
            # An episode that draws no random number stands for them all.
            while played == 0 or (played < episodes and player.world_stream[0] != untouched):
                state = draw_start(player)
                for _ in range(player.step_limit):
                    row = table_at(player.table_address + state * stride, player.n_actions, means)
                    outcomes = outcomes_of(player, state, first_best(player, state, row))
                    reward, state, terminated = draw_outcome(player, outcomes)
                    total += reward
                    if terminated:
                        break
                else:
                    if player.must_end:
                        raise ValueError(TOO_LONG)
                played += 1
            means[index] = total / played

    return entry_point(play, [], nogil=True)
