import math
import re
import sys

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import satisficing_rl as srl
from satisficing_rl.cli import main
from satisficing_rl.experiments.compare import compare, comparison

pytestmark = pytest.mark.slow

UNTIMED = ["agent", "run", "final_return", "greedy_return", "steps", "steps_to_target"]


def entered(name, env_id, **terms):
    (condition,) = comparison(env_id, agents=[name], **terms)["conditions"].values()
    return condition


def test_the_command_gives_one_table_one_figure_and_the_settings(tmp_path, capsys):
    options = ["--steps", "150", "--runs", "2", "--workers", "1", "--out", str(tmp_path)]
    main(["compare", "CartPole-v1", *options])
    printed = capsys.readouterr().out
    files = {file.name for file in tmp_path.iterdir()}
    assert files >= {f"CartPole-v1{kind}" for kind in ("", ".csv", ".md", ".pdf", ".png")}
    assert len(files) == 7  # With the figure's two narrow forms.
    assert (tmp_path / "CartPole-v1.md").read_text(encoding="utf-8") in printed
    for stated in ("'bins': [6,", "n_steps=256", "aspiration=475", "of 475 over"):
        assert stated in printed

    scores = pd.read_csv(tmp_path / "CartPole-v1.csv")
    agents = ["continuous-satisficer", "satisficer × 4", "sb3-ppo", "sb3-dqn", "sb3-a2c"]
    assert scores["agent"].tolist() == np.repeat(agents, 2).tolist()
    assert scores["steps"].between(150, 150 + 500).all()
    assert np.isinf(scores["seconds_to_target"]).all()
    assert printed.count("| 0/2 ") == 5


class Switches(gym.Env):
    """It pays 1 for each of two switches that is on. DQN cannot take such actions."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.MultiDiscrete([2, 2])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(sum(action)), True, False, {}


def test_who_cannot_play_is_skipped_and_the_rest_give_greedy_returns(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(gym.registry, "Two-v0", gym.envs.registration.EnvSpec("Two-v0", Switches))
    terms = {"steps": 1000, "runs": 2, "workers": 1}
    params = {"q-learning": {"epsilon": 1}}
    scores = compare("Two-v0", tmp_path, agents=["sb3-dqn", "q-learning"], params=params, **terms)
    assert scores["agent"].tolist() == ["q-learning"] * 2
    assert scores["greedy_return"].tolist() == [2, 2]
    assert scores["final_return"].tolist() == pytest.approx([1, 1], abs=0.25)
    assert re.search("Skipped sb3-dqn: .*MultiDiscrete", capsys.readouterr().out)
    with pytest.raises(ValueError, match=r"No agent can play Two-v0.\ssb3-dqn: "):
        compare("Two-v0", tmp_path, agents=["sb3-dqn"], **terms)


def test_a_greedy_policy_that_goes_round_for_ever_is_cut_off(tmp_path):
    terms = {"agents": ["q-learning"], "params": {"q-learning": {"alpha": 0.01}}, "runs": 1}
    scores = compare("CliffWalking-v1", tmp_path, steps=1, workers=1, **terms)
    assert scores["greedy_return"][0] <= -10_000


def test_only_the_seconds_depend_on_the_workers(tmp_path):
    options = {"agents": ["grc", "q-learning"], "steps": 3000, "runs": 2, "target": 4}
    one, two = (
        compare(out=tmp_path / str(workers), workers=workers, **options) for workers in (1, 2)
    )
    pd.testing.assert_frame_equal(one[UNTIMED], two[UNTIMED])
    assert one["final_return"].nunique() == 4


@pytest.mark.parametrize(("name", "steps"), [("grc", 5000), ("sb3-dqn", 300)])
def test_it_is_an_experiment_that_resumes_and_counts_all_members_steps(name, steps, tmp_path):
    scores = compare(out=tmp_path, agents=[name], steps=steps, runs=2, workers=1)
    (folder,) = (tmp_path / "SuboptimaWorld-v0").iterdir()
    (results,) = srl.load_results(folder).values()
    stored = results.sel(run=1)
    assert scores["steps"][1] == stored["episode_length"].sum() >= steps
    assert scores["episodes"][1] == stored["episode_return"].count()
    assert (scores["seconds"] > 0).all()
    again = compare(out=tmp_path, agents=[name], steps=steps, runs=2, workers=1)
    pd.testing.assert_frame_equal(again, scores)  # Even the seconds, which are read back.


def test_the_costs_to_the_target_count_all_members_and_agree_with_the_report(tmp_path, capsys):
    scores = compare(out=tmp_path, agents=["grc"], steps=40_000, runs=6, target=7.5, workers=1)
    (folder,) = (tmp_path / "SuboptimaWorld-v0").iterdir()
    results = srl.load_results(folder)
    for run, stored in results["grc × 4"].groupby("run"):
        curve = stored["episode_return"].values[0].mean(axis=0)
        rounds = next(n for n in range(10, len(curve)) if curve[n - 10 : n].mean() >= 7.5)
        assert scores["episodes_to_target"][run] == 4 * rounds
        assert scores["steps_to_target"][run] == stored["episode_length"][..., :rounds].sum()
    ordinary = srl.score_table(results, threshold=7.5).loc["grc × 4", "episodes_to_solve"]
    assert scores["episodes_to_target"].median() == 4 * ordinary.value
    assert "| 6/6 " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("env_id", "target"),
    [
        ("SuboptimaWorld-v0", 7.92),
        ("FrozenLake-v1", 0.7),
        ("CliffWalking-v1", -13.13),
        ("Taxi-v4", 7.851),  # Its threshold of 8 is above its best, 7.93.
        ("Blackjack-v1", None),
    ],
)
def test_the_usual_target(env_id, target):
    assert comparison(env_id)["aspiration"] == pytest.approx(target, abs=1e-3)


def test_only_those_that_need_it_get_binned_observations_and_actions():
    def view(name):
        condition = entered(name, "Pendulum-v1")
        return condition.get("bins", {}).get("bins"), condition.get("action_bins")

    assert view("grc") == ([6, 6, 6], 5)
    assert view("sb3-dqn") == (None, 5)
    assert view("sb3-ppo") == (None, None)


def test_satisficers_form_a_group_and_a_lone_one_aspires_to_the_target():
    group = entered("grc", "SuboptimaWorld-v0", target=7.9)
    assert (group["exchange"], group["size"], group["params"]["aspiration"]) == ("record", 4, 0)
    assert entered("grc", "SuboptimaWorld-v0", size=1, target=7.9)["params"]["aspiration"] == 7.9
    assert entered("q-learning", "SuboptimaWorld-v0")["size"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env_id": "CartPol-v1"}, "Did you mean 'CartPole-v1'"),
        ({"agents": ["ppo"]}, "Did you mean 'sb3-ppo'"),
        ({"steps": 0}, "steps must be"),
        ({"steps": 10**12}, "steps must be"),
        ({"runs": 0}, "runs must be"),
        ({"target": math.nan}, "target must be a finite number"),
        ({"env_id": "CartPole-v1", "bins": 100}, "10,000,000 cells"),
        ({"params": {"sb3-a2c": {"gama": 1}}}, "sb3-a2c: .*Did you mean 'gamma'"),
        ({"params": {"rs": {}}}, "Unknown agent in params 'rs'"),
        ({"env_id": "FrozenLake-v1", "env_kwargs": {"map_name": None}}, "a different world"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        compare(out=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_without_the_extra_the_command_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(SystemExit, match=r'pip install "\.\[sb3\]"'):
        main(["compare", "--out", str(tmp_path)])
