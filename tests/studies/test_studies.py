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
    sharing,
    social_discount,
    social_satisficing,
)
from satisficing_rl.studies.study import above, all_of, less_regret, mean_above, under

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("studies")]  # Each study runs once.

RUNS = {"social-satisficing": 400, "social-discount": 260, "networks": 6, "recovery": 30}


@cache
def results_of(name):
    """A study's results at a small size. Of `sharing`, only the agents and messages are played
    that need no compiled loops of their own."""
    if name != "sharing":
        return srl.run(STUDIES[name].experiment | {"runs": RUNS.get(name, 16)}, workers=1)
    conditions = {
        name: each | ({"sweep": {"size": [4]}} if "sweep" in each else {})
        for name, each in sharing.EXPERIMENT["conditions"].items()
        if name.endswith(("alone", "record", "Satisficer, policy", "aspiration", "q-values"))
    }
    return srl.run(sharing.EXPERIMENT | {"conditions": conditions, "runs": 20}, workers=1)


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


def verdicts_on(name, words, results=None):
    """Of the claims that hold these words."""
    claims = STUDIES[name].judge(results or results_of(name))
    return {claim.holds for claim in claims if words in claim.text}


def test_where_sharing_pays_and_where_it_does_not():
    for words, verdict in {
        "SuboptimaWorld: ": True,
        "noisy goals: Satisficer gains by sharing policy": True,
        "noisy bandit: GRC": False,
        "shuffled for each: Satisficer gains by sharing record": True,
        "shuffled for each: Satisficer gains by sharing policy": False,
        "Q-learners: GRC": True,
    }.items():
        assert verdicts_on("sharing", words) == {verdict}, words


def test_news_spreads_sooner_on_a_complete_graph_and_hubs_gain():
    assert verdicts_on("networks", "complete graph") == verdicts_on("networks", "hub") == {True}


def test_satisficers_recover_from_every_change():
    assert verdicts_on("recovery", "end within") == verdicts_on("recovery", "tuned GRC") == {True}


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


def test_a_study_runs_again_by_an_earlier_name_with_any_number_of_runs(
    tmp_path, monkeypatch, capsys
):
    def judge(results):
        regret = [results.summary(name)["regret"] for name in results]
        yield less_regret("The first does better.", *regret)

    teams = {"told": {"agent": "grc", "params": {"aspiration": 8}}, "greedy": {"agent": "grc"}}
    experiment = {"env": "SuboptimaWorld-v0", "episodes": 2000, "runs": 9, "conditions": teams}
    brief = replace(sharing.STUDY, experiment=experiment, judge=judge, draw=lambda *_: iter(()))
    monkeypatch.setitem(STUDIES, "sharing", brief)
    printed = []
    for runs in ("30", "1", "30"):
        cli.main(["study", "reward-noise", "--out", str(tmp_path), "--runs", runs])
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[2]
    assert (printed[0].count("holds"), printed[1].count("unclear  ")) == (1, 1)
    assert "does better" in (tmp_path / "reward-noise/report.html").read_text(encoding="utf-8")
    assert srl.load_results(tmp_path / "reward-noise/runs-30")["told"].attrs["runs"] == 30

    monkeypatch.setitem(STUDIES, "sharing", replace(brief, experiment=experiment | {"seed": 1}))
    run_study("reward-noise", tmp_path, runs=30)
    for folder, seed in (("runs-30", 0), ("runs-30-2", 1)):
        assert srl.load_results(tmp_path / "reward-noise" / folder)["told"].attrs["seed"] == seed


def test_no_runs_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(ValueError, match="runs"):
        run_study("bandit", tmp_path, runs=0)
    assert not list(tmp_path.iterdir())
