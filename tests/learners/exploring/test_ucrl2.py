import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, stats

import jaxlb
from jaxlb.learners.exploring import ucrl2
from jaxlb.problems.mdp import river_swim


@pytest.mark.parametrize("seed", range(20))
def test_the_best_mean_in_a_ball_is_that_of_a_linear_program(seed):
    generator = np.random.default_rng(seed)
    chances = generator.dirichlet(np.full(5, 0.5))
    later = generator.integers(4, size=5) * 0.7  # with ties
    distance = generator.choice([0, 0.1, 0.8, 1.9, 3])
    # The unknowns are the chance that each state gains, and the chance that it loses.
    program = optimize.linprog(
        np.append(-later, later),
        A_ub=np.ones((1, 10)),
        b_ub=[distance],
        A_eq=[np.repeat([1, -1], 5)],
        b_eq=[0],
        bounds=[(0, None)] * 5 + [(0, chance) for chance in chances],
    )
    ours = ucrl2.best_mean(
        jnp.asarray(chances)[:, None, None], jnp.asarray(later), jnp.full((1, 1), distance)
    )
    assert ours.item() == pytest.approx(chances @ later - program.fun, abs=1e-9)


def as_published(steps, states=6, delta=0.05):
    """The squared radii of rewards and of moves, at one visit."""
    return 3.5 * np.log(2 * states * 2 * steps / delta), 14 * states * np.log(2 * 2 * steps / delta)


def as_in_tabularl(steps, states=6, horizon=20, delta=0.05):
    logarithm = np.log(2 * states * 2 * (steps // horizon + 2) / delta)  # it counts episodes from 1, plus 1
    return 4 * logarithm, 4 * states * logarithm


def regret_in_numpy(generator, episodes, scale, radii=as_published, states=6, horizon=20):
    """The paper's algorithm, with its Figure 2 for the best moves, planned for each episode."""
    river = river_swim(states, horizon)
    moves, rewards = np.asarray(river.transitions), np.asarray(river.rewards)
    every = np.arange(states)
    best = np.zeros(states)
    for _ in range(horizon):
        best = (rewards + moves @ best).max(axis=1)

    arrivals = np.zeros((states, 2, states))
    regret = 0.0
    for _ in range(episodes):
        visits = np.maximum(arrivals.sum(axis=2), 1)
        of_rewards, of_moves = radii(steps=arrivals.sum() + 1)
        seen = rewards * arrivals.any(axis=2)
        hopes = seen + scale * np.sqrt(of_rewards / visits)
        radius = scale * np.sqrt(of_moves / visits)
        hoped, earned, policy = np.zeros(states), np.zeros(states), []
        for _ in range(horizon):
            *others, top = np.argsort(hoped, kind="stable")
            law = arrivals / visits[..., None]
            law[..., top] = np.where(law.any(axis=2), np.minimum(1, law[..., top] + radius / 2), 1)
            for worst in others:
                law[..., worst] -= np.clip(law.sum(axis=2) - 1, 0, law[..., worst])
            q = hopes + law @ hoped
            actions = (q >= q.max(axis=1, keepdims=True) - 1e-9).argmax(axis=1)
            hoped = q.max(axis=1)
            earned = (rewards + moves @ earned)[every, actions]
            policy.insert(0, actions)
        regret += best[0] - earned[0]
        state = 0
        for actions in policy:
            following = np.searchsorted(moves[state, actions[state]].cumsum(), generator.random())
            arrivals[state, actions[state], following] += 1
            state = following
    return regret


def test_it_loses_on_river_swim_what_the_papers_algorithm_loses_in_numpy():
    """At a scale where it learns within 100 episodes, so that its plans matter."""
    ours = jaxlb.sweep("mdp", learner="ucrl2", settings={"scale": 0.1}, episodes=100, runs=200).runs
    theirs = [regret_in_numpy(np.random.default_rng(seed), 100, 0.1) for seed in range(20)]
    regrets = ours["cumulative_regret"]
    assert regrets.mean() == pytest.approx(
        np.mean(theirs), abs=4 * np.hypot(stats.sem(regrets), stats.sem(theirs))
    )
    assert ours["success"].mean() > 0.9


@pytest.mark.slow
def test_the_published_regret_lies_between_those_of_two_choices_of_radii():
    ours = jaxlb.sweep("mdp", learner="ucrl2", episodes=500, runs=100).runs["cumulative_regret"]
    wide, narrow = (
        [regret_in_numpy(np.random.default_rng(seed), 500, 1, radii) for seed in range(20)]
        for radii in (as_published, as_in_tabularl)
    )
    assert ours.mean() == pytest.approx(np.mean(wide), abs=4 * np.hypot(stats.sem(ours), stats.sem(wide)))
    assert np.mean(narrow) == pytest.approx(1020, abs=4 * stats.sem(narrow))
    assert np.mean(narrow) < 1260 < ours.mean()
