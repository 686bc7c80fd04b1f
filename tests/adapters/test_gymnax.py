import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers import LogWrapper

from jaxlb.adapters import to_gymnax
from jaxlb.kernels import mdp
from jaxlb.problems import bandit, classification, gap, hypercube, offline, tree
from jaxlb.problems.mdp import deep_sea, river_swim

EPISODES = 20_000


def with_an_unavailable_action():
    moves = np.full((2, 3, 2), 0.5)
    return mdp.MDP(moves, np.array([[-np.inf, 1, 0], [0.2, -np.inf, 0.7]]), np.array([1.0, 0]), 3)


SOURCES = {
    "dense": with_an_unavailable_action,
    "bandit": lambda: bandit.instance(jax.random.key(0), 8, 3, 0.1),
    "classification": lambda: classification.instance(2, 8, 0.3, [1, 0]),
    "tree": lambda: tree.instance(2, 3, 5, "value", 8),
    "offline": lambda: offline.instance(4, 3, 1),
    "gap": lambda: gap.instance(np.eye(4), 3, 1),
    "hypercube": lambda: hypercube.instance(4, 2, np.array([1, -1] * 2)),
}


def mean_return(env, params, policy):
    """With its standard error, over one episode of each of many keys."""

    def episode(key):
        def step(carry, key):
            observation, state, is_over = carry
            choosing, moving = jax.random.split(key)
            action = jax.random.categorical(choosing, jnp.log(policy(observation)))
            observation, state, reward, ends, *_ = env.step(moving, state, action, params)
            return (observation, state, is_over | ends), jnp.where(is_over, 0, reward)

        first, *keys = jax.random.split(key, params.max_steps_in_episode + 1)
        _, rewards = jax.lax.scan(step, (*env.reset(first, params), False), jnp.stack(keys))
        return rewards.sum()

    returns = np.asarray(jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0), EPISODES)), float)
    return returns.mean(), returns.std() / EPISODES**0.5


@pytest.mark.parametrize(
    ("name", "is_wide"), [*((name, False) for name in SOURCES), ("gap", True), ("dense", True)]
)
def test_a_policys_exact_value_is_what_it_earns_under_jit_vmap_and_scan(name, is_wide):
    source = SOURCES[name]()
    with jax.enable_x64(is_wide):
        env, params = to_gymnax(source)
        (size,) = env.observation_space(params).shape
        weights = jax.random.normal(jax.random.key(1), (size, env.action_space(params).n))

        def policy(observation):
            return jax.nn.softmax(observation @ weights)

        mean, error = mean_return(env, params, policy)
        exact = jax.jit(lambda params: env.value(policy, params))(params)
    assert float(exact) == pytest.approx(mean, abs=4 * error + 1e-6)


def test_the_value_of_a_table_is_that_of_backward_induction():
    river = river_swim()
    env, params = to_gymnax(river)
    solution = mdp.solve(river)
    assert float(env.value(solution.policy)) == pytest.approx(float(river.initial @ solution.v[0]))
    with pytest.raises(ValueError, match="softmax"):
        env.value(lambda observation: jnp.array([0.3, -2.0]))


def test_episodes_are_counted_across_resets_and_never_truncated():
    env, params = to_gymnax(deep_sea(3))
    _, state = env.reset(jax.random.key(0), params)
    seen = []
    for _ in range(7):
        _, state, _, terminated, truncated, _ = env.step(jax.random.key(0), state, 1, params)
        seen.append((int(state.episodes), bool(terminated), bool(truncated)))
    assert seen == [(1 + step // 3, step % 3 == 2, False) for step in range(7)]


def test_gymnaxs_own_wrapper_logs_an_episode():
    env, params = to_gymnax(deep_sea(3))
    logged = LogWrapper(env)
    _, state = logged.reset(jax.random.key(0), params)
    for _ in range(3):
        _, state, *_, info = logged.step(jax.random.key(0), state, 1, params)
    assert float(info["returned_episode_returns"]) == pytest.approx(0.99)


def test_instances_side_by_side_keep_their_secrets_and_show_the_same():
    env, params = to_gymnax([tree.instance(2, 2, secret, "value", 8) for secret in range(4)])
    first, _ = jax.vmap(env.reset, (None, 0))(jax.random.key(0), params)
    assert (first == first[0]).all()
    assert jax.vmap(lambda own: env.value(lambda observation: 1, own))(params).tolist() == [0, 0, 0, 1]

    def with_secret(secret):
        return to_gymnax(tree.instance(2, 2, secret))[0].value(lambda observation: 0)

    assert jax.vmap(with_secret)(jnp.arange(4)).tolist() == [1, 0, 0, 0]


def test_the_observation_is_the_level_and_then_the_features_or_the_state():
    table = np.arange(12.0).reshape(2, 3, 2)
    source = with_an_unavailable_action()
    for options, expected in [({"features": table}, range(6)), ({}, [1, 0])]:
        env, params = to_gymnax(source, **options)
        assert env.reset(jax.random.key(0), params)[0].tolist() == [1, 0, 0, *expected]


def test_what_cannot_be_an_environment_is_refused(monkeypatch):
    for source, options, cause in [
        (3, {}, "not int"),
        ([], {}, "is empty"),
        ([deep_sea(3), deep_sea(4)], {}, "one size"),
        (deep_sea(3), {"observation": "features"}, "there are none"),
        (deep_sea(3), {"observation": "pixels"}, "observation must be"),
        (SOURCES["hypercube"](), {"observation": "one-hot"}, "no indices"),
    ]:
        with pytest.raises(ValueError, match=cause):
            to_gymnax(source, **options)
    huge = tree.instance(2, 35, 2**34)
    with jax.enable_x64(False), pytest.raises(ValueError, match="enable_x64"):
        to_gymnax(huge)
    monkeypatch.setitem(sys.modules, "gymnax", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[gymnax\]"'):
        to_gymnax(deep_sea(3))
