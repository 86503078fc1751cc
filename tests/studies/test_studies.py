from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import xarray as xr

import satisficing_rl as srl
from satisficing_rl import cli
from satisficing_rl.analysis.results import Results
from satisficing_rl.experiments.plan import plan
from satisficing_rl.studies import (
    STUDIES,
    networks,
    run_study,
    social_discount,
    social_satisficing,
)
from satisficing_rl.studies.study import above, all_of, mean_above, under

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("studies")]  # Each study runs once.

RUNS = {"social-satisficing": 400, "social-discount": 260, "sharing-interval": 80, "networks": 6}
RUNS |= {"shuffled-rewards": 30, "recovery": 30, "group-size": 40}


@cache
def results_of(name):
    """A study's results at a small size."""
    experiment = STUDIES[name].experiment
    return srl.run(experiment | {"runs": RUNS.get(name, 16)}, workers=1)


def verdicts(name, results=None):
    return [claim.holds for claim in STUDIES[name].judge(results or results_of(name))]


def marks(name, results=None):
    return "".join({True: "+", False: "-", None: "?"}[each] for each in verdicts(name, results))


def swapped(name, *pairs):
    """The study's results, with those of each pair of conditions under each other's names."""
    results = results_of(name)
    other = dict(pairs) | {second: first for first, second in pairs}
    return Results({each: results[other.get(each, each)] for each in results})


def test_a_verdict_needs_the_whole_interval():
    estimate = srl.Estimate(2, 1, 3)
    assert [above(estimate, bound) for bound in (0, 1, 3, 4)] == [True, None, None, False]
    assert [under(estimate, bound) for bound in (0, 1, 3, 4)] == [False, None, None, True]
    assert above(srl.estimate_mean([5]), 0) is None
    assert [all_of([True, other]) for other in (True, None, False)] == [True, None, False]
    assert all_of([None, False]) is False
    equal = xr.DataArray(np.full(30, 8.0), dims="run")
    assert [mean_above(equal, 7), mean_above(equal, 8), mean_above(equal[1:], 7)] == [
        True,
        False,
        None,
    ]


@pytest.mark.parametrize("name", [name for name in STUDIES if name != "continuous-goals"])
def test_every_study_is_compiled_and_draws_its_figures(name, tmp_path):
    assert all(point.compiled for job in plan(STUDIES[name].experiment) for point in job.points)
    stems = [picture.stem for picture in STUDIES[name].draw(results_of(name), tmp_path)]
    ends = [f"{width}.{kind}" for width in ("", "-narrow") for kind in ("png", "pdf")]
    expected = {stem + end for stem in stems for end in ends}
    assert expected == {path.name for path in tmp_path.iterdir()} != set()


def test_the_first_papers_claims_hold_and_can_fail():
    paper, name = social_satisficing, "social-satisficing"
    assert verdicts(name) == [True] * 4
    assert verdicts(name, swapped(name, (paper.GROUP, paper.RS_GROUP)))[0] is False
    assert verdicts(name, swapped(name, (paper.GREEDY, paper.SMALLER[0])))[:3] == [False] * 3

    stuck = results_of(name)[paper.TRACED].copy(deep=True)
    stuck["e_g"][..., -1] = 7
    assert verdicts(name, Results({**results_of(name), paper.TRACED: stuck}))[3] is False


def test_a_few_runs_leave_the_first_papers_claims_open():
    few = srl.run({**social_satisficing.EXPERIMENT, "runs": 10}, workers=1)
    assert marks("social-satisficing", few) == "????"


def test_a_second_search_by_hand():
    returns = np.full((3, 2, 60), 7.0)
    returns[:2, 0, 30:] = 8  # In runs 0 and 1 a member finds the best goal,
    returns[0, 1, 50:] = 8  # and only in run 0 does the other follow.
    returns[:, 0, :30] = 5
    dims = "run", "member", "episode"
    traced = xr.Dataset({"episode_return": (dims, returns), "e_g": (dims, returns)})
    overtaken, moved_on = social_satisficing.second_searches(traced)
    assert overtaken.tolist() == [True, True, False]
    assert moved_on.tolist() == [True, False, False]


def test_the_second_papers_claims_hold_and_can_fail(monkeypatch):
    paper, name = social_discount, "social-discount"
    results = results_of(name)
    assert verdicts(name) == [True] * 10

    lost = results[paper.FIXED].sel(gamma=0.7, drop=True)
    uneven = {each: results[each].copy(deep=True) for each in paper.FAULTS}
    for dataset in uneven.values():
        if "gamma" in dataset:
            dataset["episode_length"][...] = 80
            dataset["gamma"] **= 8
        else:
            dataset["final_length"][...] = 80
    broken = Results({**results, paper.GROUP: lost, paper.NO_PROBE: lost, **uneven})
    monkeypatch.setattr(paper, "LADDER", [0.7, 0.75, 0.9, 1.0])
    found = verdicts(name, broken)
    assert found[:1] + found[3:6] + found[7:] == [False] * 7


def test_gap_variance_by_hand():
    gammas = xr.DataArray([1.0, np.nan, 0.7, 0.8], dims="processor")
    assert social_discount.gap_variance(gammas) == pytest.approx(0.05**2)


# Every claim in turn: + holds, - fails, and ? needs more runs than a test can afford.
VERDICTS = {
    "differing-worlds": "+-?-+-",
    "group-size": "-+++-+",
    "liars": "-+-+-+--",
    "mixed-groups": "+??-+?",
    "networks": "?+++?+++",
    "numbers-sent": "+???????++?",
    "recovery": "+++++++++",
    "reward-noise": "--++--",
    "sharing-interval": "+-?+??",
    "shuffled-rewards": "++?-",
}


@pytest.mark.parametrize("name", VERDICTS)
def test_the_open_questions(name):
    assert marks(name) == VERDICTS[name]


def test_the_worth_of_a_record_is_judged_against_each_other_message():
    name, pair = "numbers-sent", ("Model-free, α = 0.1, records", "Model-free, α = 1, Q-values")
    claims = list(STUDIES[name].judge(results_of(name)))
    assert "for 81 times the numbers" in claims[1].measured
    assert "for 324 times the numbers" in claims[2].measured
    assert verdicts(name, swapped(name, pair))[:4] == [True] * 4


def test_spreading_and_regret_by_degree_by_hand():
    returns = np.full((2, 4, 40), 4.0)
    returns[0, :3, 15:] = 8  # Three in four from the 16th episode on, and in run 1 nobody.
    degrees = ("run", "member"), [[2, 3, 9, 2]] * 2
    runs = xr.Dataset(
        {"episode_return": (("run", "member", "episode"), returns), "degree": degrees}
    )
    assert networks.episodes_to_spread(runs).to_numpy().tolist() == [25, 40]
    regret = networks.regret_by_degree(runs)
    assert [regret[each][0] for each in ("2", "3", "8 or more")] == [110, 60, 60]


def test_a_study_runs_again_in_one_folder_with_any_number_of_runs(tmp_path, monkeypatch, capsys):
    study = STUDIES["reward-noise"]
    conditions = dict.fromkeys(
        study.experiment["conditions"], study.experiment["conditions"]["GRC"]
    )
    brief = replace(study, experiment=study.experiment | {"conditions": conditions, "episodes": 20})
    monkeypatch.setitem(STUDIES, "reward-noise", brief)
    printed = []
    for runs in ("4", "1", "4"):
        cli.main(["study", "reward-noise", "--out", str(tmp_path), "--runs", runs])
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[2]
    assert (printed[0].count("fails"), printed[1].count("unclear  ")) == (6, 6)
    assert "ends above 7.9" in (tmp_path / "reward-noise/report.html").read_text(encoding="utf-8")
    assert srl.load_results(tmp_path / "reward-noise/runs-4")["GRC"].attrs["runs"] == 4

    changed = replace(brief, experiment=brief.experiment | {"seed": 1})
    monkeypatch.setitem(STUDIES, "reward-noise", changed)
    run_study("reward-noise", tmp_path, runs=4)
    for folder, seed in (("runs-4", 0), ("runs-4-2", 1)):
        assert srl.load_results(tmp_path / "reward-noise" / folder)["GRC"].attrs["seed"] == seed


def test_no_runs_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(ValueError, match="runs"):
        run_study("bandit", tmp_path, runs=0)
    assert not list(tmp_path.iterdir())
