import io
import math
import re
import shutil
from functools import partial
from html.parser import HTMLParser
from pathlib import Path

import gymnasium as gym
import matplotlib
import numpy as np
import pettingzoo
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from scipy import stats

import satisficing_rl as srl
from satisficing_rl.analysis import style
from satisficing_rl.analysis.entries import entries
from satisficing_rl.experiments.compare import compare

# A missing glyph is only a warning.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error")]

NAMES = ["<script>", "=1+1", "../x", "$a_b$", "満足化", '_"><img src=x>', "{{ 1 + 1 }} $^$"]
GROUP = {"agent": "grc", "exchange": "record"}


def experiment(conditions, **shared):
    return {
        "env": "SuboptimaWorld-v0",
        "episodes": 60,
        "runs": 8,
        "conditions": conditions,
    } | shared


@pytest.fixture(scope="module")
def results():
    conditions = {
        "pair": GROUP | {"size": 2},
        "grid": GROUP | {"sweep": {"size": [4, 1, 16], "params.alpha": [0.1, 0.5]}},
        "brief": GROUP | {"size": 2, "summaries_only": True},
    }
    return srl.run(experiment(conditions), workers=1)


@pytest.fixture
def ax():
    return Figure().subplots()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.source = [], [], path.read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def test_a_curve_is_the_mean_over_runs_in_a_t_band(results, ax):
    assert srl.plot_curves(results, conditions="pair", ax=ax) is ax
    by_run = results["pair"]["episode_return"].to_numpy().mean(axis=1)
    assert ax.lines[0].get_xdata().tolist() == list(range(1, 61))
    assert ax.lines[0].get_ydata() == pytest.approx(by_run.mean(axis=0))
    x, y = ax.collections[0].get_paths()[0].vertices.T
    expected = stats.ttest_1samp(by_run[:, 0], 0).confidence_interval()
    assert (y[x == 1].min(), y[x == 1].max()) == pytest.approx(tuple(expected))


def test_smoothing_averages_blocks_and_keeps_a_short_last_one(results, ax):
    srl.plot_curves(results, conditions="brief", smooth=50, ax=ax)
    returns = results["pair"]["episode_return"].to_numpy()
    expected = [[25.5, returns[..., :50].mean()], [55.5, returns[..., 50:].mean()]]
    assert ax.lines[0].get_xydata() == pytest.approx(np.array(expected))


def test_regret_adds_up_the_shortfall_of_those_present(results, ax):
    srl.plot_curves(results, "regret", conditions="grid", at={"size": 4, "alpha": 0.5}, ax=ax)
    returns = results["grid"]["episode_return"].sel(size=4, alpha=0.5).to_numpy()[:, :4]
    assert ax.lines[0].get_ydata() == pytest.approx((8 - returns.mean(axis=(0, 1))).cumsum())


def test_a_sweep_is_drawn_in_order_beside_its_baseline(results, ax):
    srl.plot_sweep(results, "regret", conditions=["grid", "pair"], ax=ax)
    assert legend_of(ax) == ["grid, alpha = 0.1", "grid, alpha = 0.5", "pair"]
    assert ax.get_xscale() == "log"
    regret = results.summary("grid")["regret"].sel(alpha=0.5, size=[1, 4, 16]).mean("run")
    assert ax.lines[1].get_xdata().tolist() == [1, 4, 16]
    assert ax.lines[1].get_ydata() == pytest.approx(regret.to_numpy())


def test_scores_have_a_row_each(results, ax):
    srl.plot_scores(results, "final_return", at={"alpha": 0.1, "size": [1, 4]}, ax=ax)
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == ["pair", "grid, size = 1, alpha = 0.1", "grid, size = 4, alpha = 0.1", "brief"]
    final = results["pair"]["episode_return"][..., -6:].mean().item()
    assert ax.collections[1].get_offsets()[0].tolist() == pytest.approx([final, 0])


def test_a_large_sweep_crowds_out_no_condition_and_says_what_it_leaves_out(ax):
    many = GROUP | {"sweep": {"params.alpha": [n / 20 for n in range(1, 15)]}}
    found = srl.run(experiment({"many": many, "poor": GROUP}, runs=2), workers=1)
    found["many"]["episode_return"][...] = np.arange(14)[:, None, None, None]
    found["poor"]["episode_return"][...] = -1
    srl.plot_curves(found, ax=ax)
    assert [line.get_ydata()[0] for line in ax.lines] == [*range(3, 14), -1]
    assert ax.get_legend().get_title().get_text() == "12 of 15 shown"
    assert len({line.get_marker() for line in ax.lines}) == 12
    with pytest.warns(UserWarning, match="left out 7 of 15"):
        assert srl.win_table(found).index[-1] == "poor"


@pytest.mark.parametrize(
    ("plot", "arguments", "cause"),
    [
        ("plot_curves", {"conditions": "pear"}, "Did you mean 'pair'"),
        ("plot_curves", {"at": {"alfa": 0.1}}, "Did you mean 'alpha'"),
        ("plot_curves", {"at": {"alpha": 0.2}}, "no alpha of 0.2"),
        ("plot_curves", {"at": {"alpha": []}}, "at least one"),
        ("plot_curves", {"variable": "e_g", "conditions": "brief"}, "kept only summaries"),
        ("plot_curves", {"variable": "evaluation_return"}, "no evaluate_every"),
        ("plot_sweep", {"score": "satisficing_regret"}, "needs aspiration"),
        ("plot_curves", {"variable": "returns"}, "Did you mean 'episode_return'"),
        ("plot_sweep", {"conditions": "pair"}, "has a sweep"),
        ("plot_scores", {"score": "regrets"}, "Did you mean 'regret'"),
    ],
)
def test_a_mistake_names_its_cause_and_draws_nothing(results, ax, plot, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(srl, plot)(results, ax=ax, **arguments)
    assert not ax.has_data()


def test_the_score_table_against_the_raw_returns(results):
    table = srl.score_table(results, threshold=5)
    for label, returns in [
        ("pair", results["pair"]["episode_return"]),
        ("grid, size = 1, alpha = 0.5", results["grid"]["episode_return"].sel(size=1, alpha=0.5)),
    ]:
        row, by_run = table.loc[label], np.nanmean(returns, axis=1)
        assert row["mean_return"].value == pytest.approx(by_run.mean())
        assert row["regret"].value == pytest.approx(60 * (8 - by_run.mean()))
        assert row["solved"].value == np.mean(by_run[:, -6:].mean(axis=1) >= 5)
        needed = [
            next((end for end in range(10, 61) if run[end - 10 : end].mean() >= 5), math.inf)
            if run[-6:].mean() >= 5
            else math.inf
            for run in by_run
        ]
        assert row["episodes_to_solve"].value == np.median(needed)
    assert table.loc["brief", "regret"] == table.loc["pair", "regret"]
    assert math.isnan(table.loc["brief", "episodes_to_solve"].value)


@pytest.mark.parametrize(("rest", "solved"), [(-10.4, 1), (-10.6, 0)])
def test_solved_means_within_a_twentieth_of_a_negative_best_too(rest, solved):
    world = {"desc": ["S 1"], "step_cost": 11}
    found = srl.run(experiment({"c": GROUP}, env="GridWorld-v0", env_kwargs=world), workers=1)
    found["c"]["episode_return"][...] = rest
    assert srl.score_table(found).loc["c", "solved"].value == solved


def test_the_win_table(results):
    wins = srl.win_table(results)
    assert wins.loc["pair", "brief"].value == 0.5
    one, other = "grid, size = 16, alpha = 0.5", "grid, size = 1, alpha = 0.5"
    scores = results.summary("grid")["mean_return"].sel(alpha=0.5)
    ours, theirs = scores.sel(size=16).to_numpy(), scores.sel(size=1).to_numpy()
    outcomes = (np.sign(ours[:, None] - theirs) + 1) / 2
    expected = outcomes[~np.eye(8, dtype=bool)].mean()  # Runs that share a seed are not compared.
    assert wins.loc[one, other].value == pytest.approx(expected)
    assert wins.loc[other, one].value == pytest.approx(1 - expected)


@pytest.mark.parametrize("name", [*NAMES, r"\$a$", "\U000f0000"])
def test_a_name_is_drawn_as_it_is_written(ax, name):
    ax.plot([0], label=style.literal(name))
    style.legend(ax)
    ax.figure.savefig(io.BytesIO(), format="png")
    (text,) = ax.get_legend().get_texts()
    drawn, as_maths = text._preprocess_math(text.get_text())
    assert not as_maths
    assert drawn.lstrip("\u200b") == name.replace("\U000f0000", r"\U000f0000")


def test_names_stay_text_in_a_page_that_needs_no_other_file(tmp_path):
    folder = tmp_path / "deep" / "out"
    conditions = dict.fromkeys(NAMES, GROUP)
    conditions["../x"] = GROUP | {"sweep": {"exchange_params.graph": ["ring", "star"]}}
    srl.run(experiment(conditions, runs=2, record=["episode_return"]), out=folder, workers=1)
    page = Page(srl.write_report(folder))

    assert set(NAMES) <= set(page.texts)
    assert "script" not in dict(page.tags)
    images = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(images) == 2
    assert all(source.startswith("data:image/png") for source in images)
    links = {folder / attributes["href"] for tag, attributes in page.tags if tag == "a"}
    assert links == set((folder / "figures").iterdir())
    assert sorted(link.read_bytes()[1:4] for link in links) == [b"PDF"] * 4 + [b"PNG"] * 4
    assert {path for path in tmp_path.rglob("*") if folder not in path.parents} == {
        folder,
        folder.parent,
    }


def test_the_page_says_that_a_condition_is_unfinished(tmp_path):
    srl.run(experiment(dict.fromkeys("ab", GROUP), episodes=1), out=tmp_path, workers=1)
    (tmp_path / "b.nc").unlink()
    with pytest.warns(UserWarning, match="'b'"):
        page = Page(srl.write_report(tmp_path))
    assert any("'b'" in text and "unfinished" in text for text in page.texts)


def test_a_report_of_one_run_of_one_episode(tmp_path):
    srl.run(experiment({"only": GROUP}, runs=1, episodes=1), out=tmp_path, workers=1)
    page = Page(srl.write_report(tmp_path, threshold=9))
    assert "never" in page.texts
    assert not any("nan" in text.split() for text in page.texts)


def test_drawing_leaves_the_users_settings_alone(results, tmp_path, ax):
    shutil.copytree(Path(__file__).parents[1] / "stored/results-v1", tmp_path / "v1")
    with matplotlib.rc_context({"font.size": 20, "savefig.dpi": 10}):
        before = dict(dict.items(matplotlib.rcParams))
        page = Page(srl.write_report(tmp_path / "v1"))
        for plot in (srl.plot_curves, srl.plot_sweep, srl.plot_scores):
            plot(results, ax=ax)
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert "pair, alpha = 0.5" in page.texts
    widths = [imread(tmp_path / f"v1/figures/curves{end}.png").shape[1] for end in ("", "-narrow")]
    assert widths == [7 * 200, 3.5 * 200]


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("width", [3.5, 7])
def test_a_legend_is_off_the_data_and_on_the_figure(results, width, layout):
    ax = Figure((width, 4), layout=layout).subplots()
    srl.plot_curves(results, at={"alpha": 0.1}, ax=ax)
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert not box.overlaps(ax.bbox)
    assert not box.overlaps(ax.xaxis.label.get_window_extent())
    assert all(ax.figure.bbox.contains(*corner) for corner in box.corners())
    assert len({line.get_linestyle() + line.get_marker() for line in ax.lines}) == 5


@pytest.fixture(scope="module")
def two_worlds(tmp_path_factory):
    """In the poorer world every goal pays 1. The default rewards are spelt out in the other."""
    folder = tmp_path_factory.mktemp("worlds")
    usual = list(gym.make("SuboptimaWorld-v0").unwrapped.rewards)
    sweep = {"env_kwargs.rewards": [[1] * 8, usual], "env_kwargs.size": [9]}
    conditions = {
        "one": GROUP | {"sweep": sweep},
        "four": GROUP | {"size": 4, "sweep": sweep},
        "usual": GROUP | {"size": 2},
    }
    return folder, srl.run(experiment(conditions, episodes=300), out=folder, workers=1)


def test_conditions_are_compared_only_within_a_world(two_worlds, ax):
    wins = srl.win_table(two_worlds[1], most=3).map(lambda cell: cell.value).to_numpy()
    world = np.array([0, 1, 0, 1, 1])
    assert (~np.isnan(wins) == (world[:, None] == world) & ~np.eye(5, dtype=bool)).all()
    srl.plot_sweep(two_worlds[1], ax=ax)
    assert [len(line.get_xdata()) for line in ax.lines] == [2, 2, 1]


def test_lambdas_make_one_world_only_if_they_do_the_same(tmp_path):
    def maker(worst):  # The best return is the same in all.
        return lambda: gym.make("SuboptimaWorld-v0", rewards=[worst] * 7 + [8])

    worsts = {"a": 1, "b": 2, "c": 1, "d": 3}
    conditions = {name: GROUP | {"env": maker(worst)} for name, worst in worsts.items()}
    srl.run(experiment(conditions, runs=2, episodes=2), out=tmp_path, workers=1)
    wins = srl.win_table(srl.load_results(tmp_path)).map(lambda cell: cell.value)
    assert wins.stack().dropna().index.tolist() == [("a", "c"), ("c", "a")]


def test_the_page_opens_with_each_worlds_ranking_and_curves(two_worlds):
    source = Page(srl.write_report(two_worlds[0])).source
    poor, usual = re.findall(r'<section class="world">.*?</section>', source, re.DOTALL)
    assert source.index("<section") < source.index("<figure")
    assert re.findall('row"><bdi>(.*?)<', poor) == ["one", "four"]
    assert re.findall('row"><bdi>(.*?)<', usual) == ["four", "usual", "one"]
    assert "rewards = [1, 1, 1" in poor
    assert all(each.count("<img") == 1 and "regret so far" in each for each in (poor, usual))


def test_a_run_that_only_touched_the_bar_never_solved_it():
    found = srl.run(experiment({"c": GROUP}), workers=1)
    found["c"]["episode_return"][...] = np.repeat([8, 1], 30)
    row = srl.score_table(found).loc["c"]
    assert (row["solved"].value, row["episodes_to_solve"].value) == (0, math.inf)


def test_a_changed_world_is_judged_by_its_best_return_at_each_episode(ax):
    change = GROUP | {"schedule": [{"episode": 20, "env_kwargs": {"rewards": [3] * 8}}]}
    conditions = {"kept": change, "brief": change | {"summaries_only": True}}
    found = srl.run(experiment(conditions, env_kwargs={"rewards": [1] * 7 + [2]}), workers=1)
    srl.plot_curves(found, "regret", ax=ax)
    earned = found["kept"]["episode_return"].mean(("run", "member")).to_numpy()
    for line in ax.lines:
        assert line.get_ydata() == pytest.approx((np.repeat([2, 3], [20, 40]) - earned).cumsum())
    row = srl.score_table(found).loc["kept"]
    assert (row["solved"].value, row["episodes_to_solve"].value) == (1, 30)


def test_drawn_bandits_are_judged_by_each_runs_own_arms(ax):
    conditions = {"kept": GROUP, "brief": GROUP | {"summaries_only": True}}
    world = {"env": "BernoulliBandit-v0", "env_kwargs": {"world_seed": "run"}, "aspiration": 0.5}
    found = srl.run(experiment(conditions, **world), workers=1)
    best, pulled = (found["kept"][name].to_numpy()[:, 0] for name in ("best_return", "arm_mean"))
    srl.plot_curves(found, "regret", ax=ax)
    for line in ax.lines:
        assert line.get_ydata() == pytest.approx((best[:, None] - pulled).mean(axis=0).cumsum())
    for _, row in srl.score_table(found).iterrows():
        assert row["solved"].value == np.mean(pulled[:, -6:].mean(axis=1) >= 0.95 * best)
        shortfall = np.maximum(0.5 - pulled, 0).sum(axis=1).mean()
        assert row["satisficing_regret"].value == pytest.approx(shortfall)


def test_budgets_of_steps_and_of_episodes_share_an_axis_of_steps():
    conditions = {
        "steps": GROUP | {"steps": 900, "size": 2},
        "brief": GROUP | {"steps": 900, "size": 2, "summaries_only": True},
        "episodes": GROUP,
    }
    found = srl.run(experiment(conditions, evaluate_every=5), workers=1)
    table, (left, right) = srl.score_table(found), Figure().subplots(2)
    srl.plot_curves(found, "regret", ax=left)
    spent = found["episodes"]["episode_length"].sum().item() / 8
    assert left.get_xlabel() == "Step"
    assert [line.get_xdata()[-1] for line in left.lines] == pytest.approx([900, 900, spent])
    regrets = [cell.value for cell in table["regret"]]
    assert [line.get_ydata()[-1] for line in left.lines] == pytest.approx(regrets)

    evaluations = found["steps"]["evaluation_return"].to_numpy().mean(axis=1)
    last = np.mean([run[~np.isnan(run)][-1] for run in evaluations])
    assert table.loc["steps", "evaluation_return"].value == pytest.approx(last)
    srl.plot_curves(found, "evaluation_return", ax=right)
    assert right.lines[1].get_xydata()[0] == pytest.approx([5, evaluations[:, 0].mean()])


def test_steps_to_solve_are_those_of_the_first_ten_episodes_if_every_goal_is_best():
    world = {"env_kwargs": {"rewards": [1] * 8}, "episodes": None, "steps": 3000}
    found = srl.run(experiment({"c": GROUP}, **world), workers=1)
    expected = np.median(found["c"]["episode_length"][:, 0, :10].sum("episode"))
    assert srl.score_table(found).loc["c", "steps_to_solve"].value == expected


def test_a_comparison_is_one_world_though_some_agents_need_discrete_actions(tmp_path):
    compare("Pendulum-v1", tmp_path, agents=["q-learning"], steps=200, runs=1, workers=1)
    (folder,) = (tmp_path / "Pendulum-v1").iterdir()
    assert [each.world for each in entries(srl.load_results(folder))] == [(("env", "Pendulum-v1"),)]


def test_a_game_has_no_regret_and_shows_each_player(tmp_path):
    env = partial(pettingzoo.make, "parallel", "SuboptimaWorld-v0", n_agents=2)
    game = experiment({"c": GROUP}, env=env, runs=2, episodes=5)
    found = srl.run(game, out=tmp_path, workers=1)
    source = Page(srl.write_report(tmp_path)).source
    assert "best return of this world is unknown" in source
    assert (tmp_path / "figures/members-1.png").exists()
    assert math.isnan(srl.score_table(found).loc["c", "solved"].value)
