import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from satisficing_rl.analysis import summaries
from satisficing_rl.analysis.summaries import Scoring
from satisficing_rl.experiments.capacity import result_bytes
from satisficing_rl.experiments.collector import Collector
from satisficing_rl.experiments.plan import plan
from satisficing_rl.experiments.runs import Chunk, Outcome


def recording(runs, members, episodes, seed=0):
    random = np.random.default_rng(seed)
    returns = random.normal(1e6, 1, (runs, members, episodes))
    returns[:, 1:][random.random((runs, members - 1, episodes)) < 0.02] = np.nan
    lengths = np.where(np.isnan(returns), 0, random.integers(1, 99, returns.shape))
    return {"episode_return": returns, "episode_length": lengths}


def job_for(runs, members, episodes):
    condition = {"agent": "grc", "size": members, "runs": runs, "episodes": episodes}
    [job] = plan(
        {"env": "SuboptimaWorld-v0", "summaries_only": True, "conditions": {"a": condition}}
    )
    return job


def test_by_hand():
    returns = np.array([[[1, 3], [3, np.nan]], [[4, 8], [8, 6]]])
    lengths = np.array([[[10, 6], [20, 0]], [[2, 4], [4, 4]]])
    recorded = {"episode_return": returns, "episode_length": lengths}
    summary = summaries.of_all_runs(recorded, Scoring(np.array([8.0, 10.0])))
    # The runs' curves are (2, 3) and (6, 7).
    assert summary["episode_return_mean"].tolist() == [4, 5]
    assert summary["episode_return_std"] == pytest.approx([8**0.5, 8**0.5])
    assert summary["episode_length_mean"].tolist() == [9, 5]
    assert summary["mean_return"].tolist() == [2.5, 6.5]
    assert summary["final_length"].tolist() == [6, 4]
    assert summary["regret"].tolist() == [7 + 5, 3 + 2]


def test_agrees_with_numpy_far_from_zero():
    recorded = recording(77, 3, 40)
    summary = summaries.of_all_runs(recorded, Scoring(np.zeros(3)))
    curves = np.nanmean(recorded["episode_return"], axis=1)
    np.testing.assert_allclose(summary["episode_return_mean"], curves.mean(axis=0), rtol=1e-14)
    np.testing.assert_allclose(summary["episode_return_std"], curves.std(axis=0, ddof=1), rtol=1e-8)
    np.testing.assert_allclose(summary["final_return"], curves[:, -4:].mean(axis=1), rtol=1e-14)


@pytest.mark.parametrize("scale", [1e-300, 1e-59, 1e60, 1e160, 1e300])
@pytest.mark.parametrize("run_bytes", [1, 2**30], ids=["together", "one by one"])
def test_a_spread_scales_with_the_rewards(scale, run_bytes):
    returns = np.array([0, 0, 1, 8, 0.001, 3, -5, 0]).reshape(8, 1, 1)

    def rows(runs):
        return {"episode_return": scale * returns[runs.start : runs.stop]}

    node = summaries.summarise_in_batches(range(8), rows, run_bytes, Scoring(np.zeros(1)), 8)
    spread = summaries.conclude({range(8): node})["episode_return_std"]
    assert spread / scale == pytest.approx(returns.std(ddof=1), rel=1e-14)


def test_one_run_has_no_spread():
    assert np.isnan(
        summaries.of_all_runs(recording(1, 1, 3), Scoring(np.zeros(1)))["episode_return_std"]
    ).all()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.sampled_from([1, 3, 20]), st.sampled_from([1, 9]), st.randoms())
def test_no_bit_depends_on_chunk_sizes_or_their_order(runs, members, episodes, random):
    recorded, job = recording(runs, members, episodes), job_for(runs, members, episodes)
    [point], chunks, start = job.points, [], 0
    while start < runs:
        chunks.append(summaries.aligned(start, random.randint(1, runs - start)))
        start = chunks[-1].stop
    random.shuffle(chunks)

    def rows(span):
        return {name: values[span.start : span.stop].copy() for name, values in recorded.items()}

    collector = Collector(job)
    for chunk in chunks:
        node = summaries.summarise_in_batches(chunk, rows, 1, point.scoring, runs)
        collector.add(Chunk(point, chunk), Outcome(node, 0, {}, {}))
    for name, expected in summaries.of_all_runs(recorded, point.scoring).items():
        np.testing.assert_array_equal(collector.results[name], expected)


def test_size_does_not_grow_past_the_scored_runs():
    sizes = {result_bytes(job_for(runs, 4, 50)) for runs in (10**9, summaries.MAX_SCORED_RUNS)}
    assert len(sizes) == 1


def test_runs_past_the_limit_keep_no_scores():
    [point] = job_for(20_000, 1, 2).points
    node = Chunk(point, range(9984, 10016)).compute().arrays
    assert len(node["mean_return"]) == 16
