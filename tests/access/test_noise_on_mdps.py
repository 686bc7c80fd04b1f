"""Normal noise on an MDP's rewards, under every access."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxlb
from jaxlb.access import RESET, Batch, Query, dense
from jaxlb.kernels import mdp
from jaxlb.learners.exploring import AGENTS
from jaxlb.problems.mdp import deep_sea, from_mdp, river_swim

SIGMA = 0.7
DRIFT = 0.005  # what drifting pays in the first state


def answers(problem, queries):
    """The answers to some queries in turn, for each of many runs."""
    access = problem.access

    def run(key):
        state = access.begin(key, access.start)
        every = []
        for step, query in enumerate(queries):
            state, answer = access.answer(jax.random.fold_in(key, step), state, query)
            every.append(answer)
        return every

    return jax.jit(jax.vmap(run))(jax.random.split(jax.random.key(0), 4000))


def is_normal(sample, mean, deviation):
    return stats.kstest(np.ravel(sample), stats.norm(mean, deviation).cdf).pvalue > 1e-3


def noisy_river(access):
    return jaxlb.with_noise(dense.problem(river_swim(3, 4), access, 0.05), SIGMA)


def test_each_action_pays_independent_noise_and_a_reset_none():
    reset, first, second = answers(noisy_river("episodic"), [RESET, 0, 0])
    assert not reset.reward.any()
    assert is_normal(first.reward, DRIFT, SIGMA)
    assert is_normal(first.reward - second.reward, 0, SIGMA * 2**0.5)


def test_whole_episodes_and_a_generative_model_have_the_same_law():
    (episode,) = answers(noisy_river("episodic").whole_episodes(), [jnp.zeros((4, 3), int)])
    assert is_normal(episode.rewards, DRIFT, SIGMA)
    assert is_normal(episode.rewards.sum(axis=1), 4 * DRIFT, 2 * SIGMA)

    counts = jnp.zeros((3, 2), int).at[0, 0].set(9)
    one, many = answers(noisy_river("generative"), [Query(0, 0, 0), Batch(0, counts)])
    assert is_normal(one.reward, DRIFT, SIGMA)
    assert is_normal(many.rewards[:, 0, 0], 9 * DRIFT, 3 * SIGMA)
    assert not many.rewards[:, 1:].any()


def test_a_sweep_adds_it_and_keeps_the_regret_exact():
    results = jaxlb.sweep(
        "mdp", learner="epsilon-greedy", settings={"chance": 1}, noise=[0, 2], episodes=50, runs=1
    )
    exact, noisy = (results.replay(row).answers.rewards for row in (0, 1))
    assert is_normal(noisy - exact, 0, 2)
    assert results.runs["cumulative_regret"].nunique() == 1
    own = jaxlb.sweep(from_mdp(deep_sea(3)), learner="epsilon-greedy", noise=2, episodes=300, runs=1)
    assert own.replay(0).answers.rewards.std() == pytest.approx(2, abs=4 * 2 / 1800**0.5)


@pytest.mark.parametrize("name", ["ucbvi", "ucrl2", "psrl"])
def test_an_agent_is_not_trapped_by_noise_far_above_the_rewards(name):
    """One state and two actions. An agent that took rewards to lie in [0, 1] would often drop the better."""
    arms = from_mdp(mdp.MDP(np.ones((1, 2, 1)), np.array([[0.0, 1.0]]), np.ones(1), 1))
    rows = jaxlb.sweep(arms, learner=AGENTS[name], noise=5, episodes=5000, runs=100).runs
    assert rows["success"].mean() >= 0.95


def test_the_public_mdps_are_those_of_the_sweep():
    river = jaxlb.sweep("mdp", episodes=1, runs=1).replay(0).instance
    assert np.allclose(river.transitions, river_swim().transitions)
    assert np.allclose(river.rewards, river_swim().rewards)
    for key in (None, jax.random.key(1)):
        sea = deep_sea(6, key)
        assert float(sea.initial @ mdp.solve(sea).v[0]) == pytest.approx(0.99)
    assert not np.array_equal(deep_sea(6).rewards, sea.rewards)
    for make, sizes in [(river_swim, (1,)), (river_swim, (6, 0)), (deep_sea, (0,)), (deep_sea, (10**5,))]:
        with pytest.raises(ValueError, match="states|horizon|size"):
            make(*sizes)
