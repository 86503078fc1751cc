"""Novelty, against visits that are counted by hand."""

from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from satisficing_rl.members.observations import units_of
from satisficing_rl.satisfice.novelty import Novelty

DOORS = spaces.Dict(room=spaces.Discrete(9, start=-3), keys=spaces.MultiBinary(2))


@pytest.mark.parametrize(
    ("space", "batch_of"),
    [
        (spaces.Discrete(90_000), lambda states: states + 70_000),
        (spaces.Box(0, 1, (6, 6)), lambda states: np.eye(36)[states].reshape(-1, 6, 6)),
        (spaces.Tuple([spaces.Discrete(6)] * 2), lambda states: divmod(states, 6)),
        (spaces.MultiDiscrete([6, 6]), lambda states: np.transpose(divmod(states, 6))),
        (DOORS, lambda states: {"room": states // 4 - 3, "keys": states[:, None] >> [0, 1] & 1}),
    ],
)
def test_discrete_states_are_counted_exactly(space, batch_of):
    novelty, visits, found, expected = Novelty(space), Counter(), [], []
    for states in np.random.default_rng(0).geometric(0.1, (100, 4)) % 36:
        found += novelty.visit(batch_of(states)).tolist()
        for state in states:
            visits[state] += 1
            expected.append(visits[state] ** -0.5)
    assert found == pytest.approx(expected, rel=1 / 8)  # One grid's cell may share its counter.


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_new_place_stands_out_in_any_units_and_after_a_wild_reading(unit):
    novelty = Novelty(spaces.Box(-np.inf, np.inf, (3,)))
    points = np.random.default_rng(0).normal(size=(250, 8, 3)) * [1, 1, 0] + 5
    points[3, 0] = 9999
    for batch in points:
        novelty.visit(batch * unit)
    usual, rare, new = novelty.visit(np.array([[5.1, 5.1, 5], [7.5, 5, 5], [5, 11, 5]]) * unit)
    assert usual < 0.15 < rare < new == pytest.approx(1, abs=0.1)


def test_units_by_hand():
    rows = np.array([[0, 7, 1], [0, 7, 2], [1, 7, 4], [0, 7, 6], [0, 7, 1e9]])
    centre, spread = units_of(rows)
    assert centre.tolist() == [0, 7, 4]
    assert spread == pytest.approx([1, 1, np.sqrt((9 + 4 + 4 + 9**2) / 4)])


def test_what_it_cannot_read_is_refused():
    with pytest.raises(TypeError, match="fixed number of numbers"):
        Novelty(spaces.Dict(mission=spaces.Text(9)))
    with pytest.raises(ValueError, match="laid out as Dict"):
        Novelty(DOORS).visit({"room": [0]})
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        Novelty(spaces.Box(0, 1, (2,))).visit(batch_space(spaces.Box(0, 1, (3,)), 2).sample())
