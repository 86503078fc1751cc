"""What `run` returns, in memory."""

import random
import threading

import gymnasium as gym
import numpy as np
import pytest
import xarray as xr

import satisficing_rl as srl
from satisficing_rl.engine import Rule, kernel
from satisficing_rl.exchanges import Exchange
from satisficing_rl.experiments import capacity
from satisficing_rl.experiments.plan import plan


class Walker:
    """Always moves the same way."""

    def __init__(self, env, seed=None, action=1):
        self.action = action

    def act(self, observation):
        return self.action

    def observe(self, observation, action, reward, next_observation, terminated, truncated):
        pass


def run(shared=(), workers=None, **condition):
    group = {"agent": "grc", "exchange": "record", **condition}
    settings = {"env": "SuboptimaWorld-v0", "episodes": 30, "runs": 13, **dict(shared)}
    return srl.run({**settings, "conditions": {"group": group}}, workers=workers)


def test_results_are_labelled():
    results = run(size=4)
    returns = results["group"]["episode_return"]
    assert dict(returns.sizes) == {"run": 13, "member": 4, "episode": 30}
    assert set(np.unique(returns)) == set(range(1, 9))
    assert results["group"]["episode_length"].min() >= 6
    assert results["group"]["best_return"].values.tolist() == [8] * 4
    assert results.experiment["conditions"]["group"]["params"]["gamma"] == 0.9
    assert results.versions["numpy"] == np.__version__
    with pytest.raises(KeyError, match="Did you mean 'group'"):
        results["gruop"]


@pytest.mark.parametrize("summaries_only", [False, True])
def test_the_number_of_workers_changes_nothing(summaries_only):
    one, three = (run({"summaries_only": summaries_only}, n, size=4)["group"] for n in (1, 3))
    xr.testing.assert_identical(one, three)


def test_the_seed_matters():
    assert not run({"seed": 1})["group"].equals(run()["group"])


def test_each_point_of_a_sweep_is_the_condition_run_alone():
    sweep = {"size": [1, 3], "params.alpha": [0.1, 0.9], "env_kwargs.size": np.array([5, 7])}
    swept = run(sweep=sweep, record=["episode_length", "tables"])["group"]
    assert swept["episode_return"].dims[:4] == ("size", "alpha", "env_size", "run")
    alone = run(params={"alpha": 0.9}, env_kwargs={"size": 5}, record=["episode_length", "tables"])[
        "group"
    ]
    point = swept.sel(size=1, alpha=0.9, env_size=5, drop=True)
    xr.testing.assert_equal(point.sel(member=[0], state=range(25)), alone)
    assert point["episode_length"].mean() == alone["episode_length"].mean()
    assert point["episode_return"].sel(member=[1, 2]).isnull().all()


def test_summaries_only_keeps_the_summary_of_the_full_results():
    settings = {"sweep": {"size": [2, 3]}, "record": ["episode_length", "e_g"]}
    full, short = run(settings), run({**settings, "summaries_only": True})
    xr.testing.assert_equal(short["group"], full.summary("group"))
    curves = full["group"]["episode_return"].mean("member")
    xr.testing.assert_allclose(short["group"]["episode_return_std"], curves.std("run", ddof=1))
    xr.testing.assert_allclose(short["group"]["regret"], (8 - curves).sum("episode"))


def test_a_summary_keeps_the_labels_of_a_sweep_of_text():
    summary = run(sweep={"exchange": ["record"]}).summary("group")
    assert summary["exchange"].values.tolist() == ["record"]


def test_the_resolved_experiment_runs_again():
    first = run(members=[{"count": 2}, {"params": {"zeta": 2}}], sweep={"params.alpha": [0.2, 0.4]})
    xr.testing.assert_identical(srl.run(first.experiment)["group"], first["group"])


def test_only_what_is_asked_for_is_recorded():
    assert set(run(record="e_g")["group"]) == {"episode_return", "e_g", "best_return"}


def test_members_have_their_own_worlds():
    group = run(members=[{}, {"env_kwargs": {"rewards": [20] * 8}}])["group"]
    assert group["best_return"].values.tolist() == [8, 20]
    assert group["episode_return"].sel(member=0).max() == 8
    assert group["episode_return"].sel(member=1).max() == 20


def test_members_leave_and_join():
    newcomer = {"env_kwargs": {"rewards": [20] * 8}}
    schedule = [{"episode": 20, "join": newcomer}, {"episode": 10, "leave": 0}]
    group = run(size=2, schedule=schedule)["group"]
    for variable in ("episode_return", "episode_length"):
        assert group[variable].count("episode").values.tolist() == [[10, 30, 10]] * 13
    assert group["best_return"].values.tolist() == [8, 8, 20]


def test_a_world_file_is_found_beside_the_experiment(tmp_path):
    (tmp_path / "world.toml").write_text('desc = "S . 5"\nstep_cost = 1')
    (tmp_path / "experiment.toml").write_text(
        'env = "GridWorld-v0"\nenv_kwargs = { path = "world.toml" }\nepisodes = 2\nruns = 1\n'
        '[conditions.a]\nagent = "grc"\nexchange = "record"'
    )
    assert srl.run(tmp_path / "experiment.toml")["a"]["best_return"].item() == 3


def test_a_step_limit_replaces_the_environments_own():
    group = run({"max_episode_steps": 5})["group"]
    assert (group["episode_length"] == 5).all()
    assert group["best_return"].item() == 0


def test_your_own_class_and_environment():
    def corridor(prize):
        return gym.make("GridWorld-v0", desc=f"1 S . {prize}")

    sweep = {"params.action": [1, 3], "env_kwargs.prize": [5, 6]}
    group = run({"env": corridor}, 1, agent=Walker, exchange="none", sweep=sweep)["group"]
    assert group["episode_return"].mean(["run", "member", "episode"]).values.tolist() == [
        [5, 6],
        [1, 1],
    ]


def test_an_error_in_your_own_class_says_where_it_happened():
    class Faulty(Walker):
        def act(self, observation):
            raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match=r"(?s)mine.*conditions\.group"):
        run(workers=1, agent=Faulty, exchange="none")


def test_a_job_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match=r"needs \d+\.\d TB of memory.*summaries_only = true"):
        run({"runs": 10**9, "episodes": 1000}, size=4)


def test_a_group_too_large_for_memory_is_refused_before_it_is_built():
    with pytest.raises(MemoryError, match=r"is for the members' tables"):
        run({"env_kwargs": {"size": 401}}, size=10_000)


def test_one_summarised_run_of_a_huge_group_fits_in_3_gb(monkeypatch):
    monkeypatch.setattr(capacity, "free_memory", lambda: 3 * 10**9)
    huge = {"agent": "grc", "exchange": "record", "size": 100_000, "summaries_only": True}
    shared = {"env": "SuboptimaWorld-v0", "episodes": 1000}
    one, many = (plan(shared | {"runs": runs, "conditions": {"a": huge}}) for runs in (1, 8))
    assert capacity.cores_that_fit(one, 8) == 8
    assert capacity.cores_that_fit(many, None) == 1
    with pytest.raises(MemoryError, match=r"runs under way\. Use fewer workers"):
        capacity.cores_that_fit(many, 8)


class Lottery(gym.Env):
    """It draws its prize when it is made, and its luck at each step, from the global generators."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(1000)

    def __init__(self):
        self.prize = random.randrange(10**6)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.prize + (action + np.random.random()) / 1000, True, False, {}


class Sampler(Walker):
    def __init__(self, env, seed=None):
        self.act = lambda observation: env.action_space.sample()


def test_global_generators_are_seeded_for_each_run_and_put_back():
    def returns(runs):
        shared = {"env": Lottery, "runs": runs, "episodes": 3}
        return run(shared, 1, agent=Sampler, exchange="none", size=2)["group"]["episode_return"]

    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    four = returns(4)
    assert (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    ) == before
    np.random.random()
    xr.testing.assert_identical(returns(2), four[:2])
    assert np.unique(four).size == four.size
    prizes = np.floor(four).to_numpy().reshape(4, -1)
    assert (prizes == prizes[:, :1]).all()
    assert np.unique(prizes).size == 4


def test_a_kernel_that_uses_np_random_repeats_too():
    @kernel
    def choose(agent, table, state):
        return np.random.randint(4)

    @kernel
    def update(agent, table, state, action, reward, next_state, terminated):
        pass

    class Wanderer(srl.QLearning):
        rule = Rule(choose, update)

    few, more = (
        run({"runs": runs}, workers, agent=Wanderer, exchange="none")["group"]["episode_length"]
        for runs, workers in [(3, 1), (9, 2)]
    )
    xr.testing.assert_identical(few, more[:3])
    assert np.unique(more.sum("episode")).size > 5


def test_with_one_worker_ctrl_c_reaches_a_stuck_agent():
    class Stuck(Walker):
        def act(self, observation):
            assert threading.current_thread() is threading.main_thread()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(workers=1, agent=Stuck, exchange="none")
    assert run({"max_episode_steps": 1}, 1, agent=Walker, exchange="none")


def test_your_own_exchange():
    class Gossip(Exchange):
        def exchange(self, members):
            return len(members)

    settings = {"agent": Walker, "size": 3, "exchange": Gossip, "exchange_params": {"every": 10}}
    group = run({"max_episode_steps": 2}, workers=1, **settings)["group"]
    assert (group["numbers_sent"] == 3 * 3).all()
