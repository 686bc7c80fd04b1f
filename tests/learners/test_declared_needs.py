"""A built-in bandit learner runs on a user's problem that makes public only what the learner declares."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import pytest

import jaxlb
from jaxlb.access import bandit
from jaxlb.core.learner import needs

FEATURES = [[1.0, 0.0], [0.0, 1.0], [0.6, 0.6], [-0.5, 0.2]]
LEARNERS = {
    learner.name: learner
    for name in ("bandit", "noisy-bandit")
    for learner in jaxlb.experiments()[name].learners
}
# Its default bonus also needs the pool of all actions, and says so when it starts.
ENLARGED = LEARNERS["linucb-enlarged"]
LEARNERS[ENLARGED.name] = replace(ENLARGED, settings={**ENLARGED.settings, "bonus": "root"})


def problem_telling(fields):
    features = jnp.array(FEATURES)
    rewards = features @ jnp.array([0.9, 0.3])
    known = {
        "features": features,
        "epsilon": jnp.array(0.01),
        "radius": jnp.array(1.0),
        "tolerance": jnp.array(0.1),
        "top": rewards.max(),
        "noise": jnp.array(0.1),
        "actions": len(features),
        "fixed": True,
        "bernoulli": True,
        "secrets": len(features),
        "reward_if": lambda secret, action: jnp.equal(secret, action).astype(float),
    }
    return jaxlb.Problem(
        jaxlb.Public(**{name: known[name] for name in fields}),
        bandit.with_regret(rewards, rewards.max()),
        lambda action: bandit.score(rewards, 0.1, action),
    )


def declared(learner):
    """Of two fields that would each meet a need, this takes the second. Other tests cover the first."""
    return [fields[-1] for fields in needs(learner)]


def one_step(learner, problem, key):
    run = jaxlb.step(learner, problem, jaxlb.start(key, learner, problem, 8))
    return jaxlb.finish(learner, problem, run)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_declared_fields_are_enough(name):
    learner = LEARNERS[name]
    problem = problem_telling(declared(learner))
    row = jax.eval_shape(lambda key: one_step(learner, problem, key), jax.random.key(0))
    assert row["success"].dtype == bool


@pytest.mark.parametrize("name", LEARNERS)
def test_without_one_of_them_the_learner_is_skipped(name):
    learner = LEARNERS[name]
    for missing in declared(learner):
        problem = problem_telling(set(declared(learner)) - {missing})
        with pytest.raises(jaxlb.Skip, match=f"needs .*{missing}"):
            jaxlb.start(jax.random.key(0), learner, problem, 8)


@pytest.mark.parametrize("name", ["ucb", "ucb1", "kl-ucb"])
def test_a_learner_that_ignores_features_finds_the_best_arm_without_any(name):
    def problem(world, point, shared):
        return jaxlb.with_noise(problem_telling(["actions"]), 0.1)

    arms = jaxlb.Experiment("arms", [], [LEARNERS[name]], lambda key, point, shared: (), problem)
    assert jaxlb.sweep(arms, budget=200, runs=10).runs["correct"].all()
