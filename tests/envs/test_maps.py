from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import satisficing_rl as srl

EXAMPLES = Path(__file__).parents[2] / "envs"
CLEAN = 'slip = 0.5\ndesc = """\n-1.5 . #\n. S 10\n"""\n'


def load(tmp_path, text, **kwargs):
    path = tmp_path / "world.toml"
    path.write_bytes(text.encode())
    return gym.make("GridWorld-v0", path=path, **kwargs).unwrapped


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("\n", "\n\n   "),
        CLEAN.replace("S", "s"),
        CLEAN.replace("-1.5", "−1.50").replace("10", "+1e1"),
        CLEAN.replace(". S 10", "．\u3000Ｓ\u00a0１０"),
        CLEAN.replace('"""', "'''").rstrip(),
        "\ufeff" + CLEAN,
        "# 満足化\nversion = 1\n" + CLEAN,
        'slip = 0.5\ndesc = ["-1.5 . #", "", ". S 10"]',
        'slip = 0.5\ndesc = [[-1.5, ".", "#"], [".", "S", 10]]',
    ],
)
def test_a_file_as_people_type_it(tmp_path, text):
    env = load(tmp_path, text)
    assert (env.map.goals, env.map.starts) == ({0: -1.5, 5: 10}, [4])
    same = gym.make("GridWorld-v0", desc=["-1.5 . #", ". S 10"], slip=0.5)
    assert env.world.same_as(same.unwrapped.world)


@pytest.mark.parametrize(
    "text",
    [
        "S.#\n2.1\n",
        "\ufeffsf#\r\n2fg\r\n\r\n",
        "  S . #\n  2 . G",
        "S\t.\t#\n2\t.\t1\n",
        "S,.,#,\n2,.,1,\n,,,\n",
        "S; .; #\n2; .; 1",
        '"SF#",\n"2FG"',
    ],
)
def test_a_plain_map_as_people_have_it(tmp_path, text):
    (tmp_path / "maze.txt").write_bytes(text.encode())
    for given in ({"path": tmp_path / "maze.txt"}, {"desc": text.lstrip("\ufeff")}):
        layout = gym.make("GridWorld-v0", **given).unwrapped.map
        assert (layout.goals, layout.starts) == ({3: 2, 5: 1}, [0])
        assert layout.walls.tolist() == [[False, False, True], [False] * 3]


@pytest.mark.parametrize(
    ("desc", "goals"),
    [
        (["10", "S", "-.5"], {0: 10, 2: -0.5}),  # One column, and not one character to a cell.
        (["######", "#S  G#", "######"], {10: 1}),
        (["S 2 1 -5"], {1: 2, 2: 1, 3: -5}),  # What lies beyond the best goal cannot be reached.
        (["S 2 2"], {1: 2, 2: 2}),
    ],
)
def test_the_goals_of_an_unusual_map(desc, goals):
    assert gym.make("GridWorld-v0", desc=desc).unwrapped.map.goals == goals


def test_every_solvable_lake_plays_like_frozen_lake():
    for seed in range(40):
        desc = generate_random_map(6, 0.65, seed)
        lake = gym.make("FrozenLake-v1", desc=desc)
        given = lake.unwrapped.desc if seed % 2 else desc
        ours = gym.make("GridWorld-v0", desc=given, slip=2 / 3, max_episode_steps=100)
        # FrozenLake numbers the actions left, down, right, up.
        np.testing.assert_allclose(srl.solve(ours).q, srl.solve(lake).q[:, ::-1], atol=1e-12)


def test_an_argument_overrides_the_file(tmp_path):
    assert load(tmp_path, CLEAN, slip=0).world.n_outcomes == 1


@pytest.mark.parametrize(
    ("desc", "message"),
    [
        (["S . 1", ". ."], "ragged at row 2, column 3: row 2 has 2 cells, but row 1 has 3"),
        (["S 1", "", ". . ."], "ragged at row 2, column 3"),
        ([". . 1"], "no start"),
        (["S . ."], "no goal"),
        (["S . 1", "# # #", ". 2 ."], "goal 2 at row 3, column 2 is unreachable"),
        (["S 1 2"], "goal 2 at row 1, column 3 is unreachable"),
        (["S P P 1"], "second probe, P, at row 1, column 3"),
        (["S . .", "..1"], "'..1' at row 2, column 1.*with spaces in every row"),
        (["S.10", "...."], "'10' in row 1 of the map may be one goal or several"),
        (["S.1.5"], "'1.5' in row 1 of the map may be one goal or several"),
        (["S.-1"], "'-' at row 1, column 3.*Separate the cells with spaces"),
        (["SXG"], "'X' at row 1, column 2"),
        (["S,,1"], "'' at row 1, column 2"),
        (["SFH"], "no goal"),
        ("maze.txt", "write path='maze.txt'"),
        (["SHG"], "goal 1 at row 1, column 3 is unreachable"),
        (["S . .", ". . 1,5"], "'1,5' at row 2, column 3"),
        (["S nan"], "row 1, column 2"),
        (["S 1e999"], "row 1, column 2 must be a finite number"),
        ("\n \n", "empty"),
        (7, "desc must be a string or a list of rows"),
        ([7], "Row 1 of the map must be a string"),
        (["S 1"] * 1002, "limit is 1,001 rows and columns"),
    ],
)
def test_a_faulty_map_gets_its_row_and_column(desc, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gym.make("GridWorld-v0", desc=desc)


def test_too_many_outcomes_are_refused_before_the_table_is_built():
    desc = ["S 1" + " ." * 598] * 600
    with pytest.raises(ValueError, match="over the limit of 20,000,000"):
        gym.make("GridWorld-v0", desc=desc, moves=8, slip=0.1, wind=[1] * 600, gusts=0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("slip", "slipp"), "Unknown key 'slipp'. Did you mean 'slip'"),
        (CLEAN.replace("0.5", '"0.5"'), "slip must be a number"),
        (CLEAN.replace("0.5", "0,5"), "line 1"),
        (CLEAN.replace(" #", ""), "ragged at row 2"),
        (CLEAN[:-5], "Unterminated string"),
        ("version = 2\n" + CLEAN, "not version 2"),
        ("slip = 0", "no map"),
        ("", "empty"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"world.toml: .*{message}"):
        load(tmp_path, text)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.t*")), ids=lambda path: path.stem)
def test_each_example_world_is_worth_playing(path):
    env = gym.make("GridWorld-v0", path=path)
    assert 0 < srl.best_return(env) <= max(env.unwrapped.map.goals.values())
