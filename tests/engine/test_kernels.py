"""Random streams, vectors and world sampling, against NumPy, SciPy and published values."""

import gymnasium as gym
import numba
import numpy as np
import pytest
from scipy import stats

import satisficing_rl as srl
from satisficing_rl.engine import argmax, below, maximum, normal, sample, store, uniform, vector
from satisficing_rl.engine.streams import next_word, next_words
from satisficing_rl.engine.vectors import exp


def test_streams_are_splitmix64():
    # The first outputs for the seed 1234567, as listed for the algorithm on Rosetta Code.
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    compiled, stream = numba.njit(lambda stream: next_word(stream)), np.array([1234567], np.uint64)
    assert [compiled(stream) for _ in range(3)] == expected
    streams = np.array([[1234567]], np.uint64)
    assert [next_words(streams)[0] for _ in range(3)] == expected


def test_draws_follow_their_distributions():
    @numba.njit
    def draw(stream, out):
        for i in range(out.shape[1]):
            out[0, i], out[1, i], out[2, i] = uniform(stream), normal(stream), below(7, stream)

    draws = np.empty((3, 50_000))
    draw(np.array([0], np.uint64), draws)
    assert stats.kstest(draws[0], "uniform").pvalue > 0.001
    assert stats.kstest(draws[1], "norm").pvalue > 0.001
    counts = np.bincount(draws[2].astype(int))
    assert len(counts) == 7
    assert stats.chisquare(counts).pvalue > 0.001


@numba.njit
def reduce_rows(rows, stream, tops, choices):
    for i in range(len(rows)):
        values = (2.0 * vector(rows[i].q) - 1) / vector(rows[i].scale) + vector(rows[i].q)
        tops[i], choices[i] = maximum(values), argmax(values, stream)


def reduced(q):
    rows = np.ones(len(q), [("q", float, q.shape[1:]), ("scale", float, q.shape[1:])])
    rows["q"], tops, choices = q, np.empty(len(q)), np.empty(len(q), int)
    reduce_rows(rows, np.array([0], np.uint64), tops, choices)
    return tops, choices


@pytest.mark.parametrize("width", [1, 3, 4, 70])
def test_vectors_match_numpy(width):
    q = np.random.default_rng(width).integers(-9, 0, (3000, width)).astype(float)
    tops, choices = reduced(q)
    np.testing.assert_array_equal(tops, (3 * q - 1).max(axis=1))
    np.testing.assert_array_equal(q[np.arange(len(q)), choices], q.max(axis=1))


@pytest.mark.parametrize(("width", "tied"), [(4, [0, 2, 3]), (70, [1, 63, 64, 69])])
def test_ties_are_broken_uniformly(width, tied):
    q = np.zeros((20_000, width))
    q[:, tied] = 1
    counts = np.bincount(reduced(q)[1], minlength=width)
    assert counts[tied].sum() == len(q)
    assert stats.chisquare(counts[tied]).pvalue > 0.001


@pytest.mark.parametrize("width", [3, 4, 70])
def test_argmax_stays_in_range_whatever_the_values(width):
    q = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, 0.0], (2000, width))
    q[0] = np.nan
    choices = reduced(q)[1]
    assert choices.min() >= 0
    assert choices.max() < width


def test_the_engine_samples_starts_outcomes_and_noise_as_the_table_says():
    shape = (3, 4, 4)
    world = srl.World(
        probability=np.broadcast_to([0.0, 0.25, 0.75, 0.0], shape),
        next_state=0,
        reward=np.broadcast_to(np.add.outer([0, 100, 200], [-999, 0, 10, 999])[:, None], shape),
        reward_noise=0.5,
        terminated=True,
        start=[0.1, 0.0, 0.9],
    )
    returns = srl.QLearning(srl.TableEnv(world), seed=0).learn(40_000).returns
    means = np.round(returns, -1)
    values, counts = np.unique(means, return_counts=True)
    assert values.tolist() == [0, 10, 200, 210]
    assert (
        stats.chisquare(counts, 40_000 * np.outer([0.1, 0.9], [0.25, 0.75]).ravel()).pvalue > 0.001
    )
    assert stats.kstest(returns - means, stats.norm(0, 0.5).cdf).pvalue > 0.001


def test_the_engine_truncates_at_the_step_limit():
    env = gym.make("SuboptimaWorld-v0", max_episode_steps=5)  # Every goal is six steps away.
    history = srl.GRC(env, seed=0).learn(20)
    assert history.lengths.tolist() == [5] * 20
    assert not history.returns.any()


@numba.njit
def exponentiate_and_sample(rows, stream, choices):
    for i in range(len(rows)):
        store(rows[i].q, exp(vector(rows[i].q)))
        choices[i] = sample(vector(rows[i].q), stream)


@pytest.mark.parametrize("width", [1, 6, 70])
def test_exp_matches_numpy_and_samples_follow_the_weights(width):
    rows, choices = np.zeros(60_000, [("q", float, (width,))]), np.empty(60_000, int)
    exponents = np.random.default_rng(0).uniform(-700, 690, (len(rows), 1)) + np.log1p(range(width))
    rows["q"] = exponents
    exponentiate_and_sample(rows, np.array([0], np.uint64), choices)
    np.testing.assert_allclose(rows["q"], np.exp(exponents), rtol=1e-14)
    expected = len(rows) * np.arange(1, width + 1) / (width * (width + 1) / 2)
    assert (abs(np.bincount(choices) - expected) <= 4 * np.sqrt(expected)).all()
