"""The scores of an agent that was trained outside, as `Results`."""

import jax
import numpy as np
import pytest

import boxes
import jaxlb
from jaxlb.adapters import to_gymnasium, to_gymnax
from jaxlb.kernels import mdp

LEAVES = 16


@pytest.fixture(scope="module")
def trees():
    return jaxlb.draw("tree", horizon=4, runs=200, seed=3)


def searched(trees):
    """The scores of trying the leaves in order, and recommending the secret once it has paid."""
    secrets = np.array([int(each.secret) for each in trees.instances])
    episodes = np.arange(LEAVES + 1)
    return episodes, (episodes > secrets[:, None]).astype(np.float32)


def test_the_instances_are_a_sweeps_and_the_summary_has_its_intervals_and_floor(trees, tmp_path):
    own = jaxlb.sweep("tree", horizon=4, access="episodic", runs=200, seed=3, out=tmp_path)
    episodes, values = searched(trees)
    assert np.minimum(values.argmax(axis=1), LEAVES - 1).tolist() == own.runs["samples"].tolist()

    trees.results("mine", episodes, values, out=tmp_path)
    both = jaxlb.load(tmp_path)
    line = both.select(learner="mine").summary().iloc[0]
    assert line["complexity_low"] <= 0.9 * LEAVES <= line["complexity_high"]
    assert line["floor"] == own.summary()["floor"].item()
    curve = both.select(learner="mine").curves()
    assert curve["correct"].tolist() == values.mean(axis=0, dtype=float)[curve["time"]].tolist()
    assert curve["cumulative_regret"].isna().all()
    assert both.differences()[["learner", "versus"]].to_numpy().tolist() == [["mine", "search"]]
    assert "mine" in both.report()
    with pytest.raises(ValueError, match="has runs of mine at this point already"):
        trees.results("mine", episodes, values, out=tmp_path)
    assert len(jaxlb.load(tmp_path).runs) == 400


def test_a_policy_counts_only_from_the_episodes_that_it_took(trees):
    values = np.tile([0.0, 1.0], (200, 1))
    values[0, 1] = np.nan
    results = trees.results("mine", [0, 33], values, budget=33)
    assert results.curves().query("correct > 0")["time"].tolist() == [33]
    assert results.runs["failed"].tolist() == [True] + [False] * 199
    assert trees.results("mine", [0, 33], values, budget=32).summary()["censored"].item() == 1


def test_trainings_at_several_settings_can_be_tuned(trees, tmp_path):
    episodes, values = searched(trees)
    for rate, earned, delay in [(np.float32(0.5), 0 * values, 0), (0.01, values, 1)]:
        results = trees.results("mine", episodes + delay, earned, settings={"rate": rate}, out=tmp_path)
    assert results.best("rate").summary()["rate"].tolist() == [0.01]
    with pytest.raises(ValueError, match="trained outside"):
        results.replay(0)


def test_a_dense_instance_has_the_sweeps_features_noise_and_optimal_value():
    drawn = jaxlb.draw("mdp", instance="low-rank", states=16, noise=0.5, runs=3)
    for instance, best in zip(drawn.instances, drawn.optimal_values, strict=True):
        assert float(instance.mdp.initial @ mdp.solve(instance.mdp).v[0]) == pytest.approx(best)
    assert to_gymnasium(drawn.instances[0]).reset(seed=0)[0]["features"].shape == (4, 8)

    env, params = to_gymnax(drawn.instances[0])
    _, state = env.reset(jax.random.key(0), params)
    rewards = jax.vmap(lambda key: env.step(key, state, 0, params)[2])(
        jax.random.split(jax.random.key(0), 5000)
    )
    assert float(rewards.std()) == pytest.approx(0.5, abs=4 * 0.5 / 10_000**0.5)
    plot = drawn.results("mine", [5], drawn.optimal_values[:, None]).plot()
    assert "episodes for 90% success" in plot.get_ylabel().replace("\n", " ")
    assert boxes.faults(plot.figure) == []


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("gap", {"actions": 128, "horizon": 2}), ("hypercube", {"coordinates": 4, "rounds": 2})],
)
def test_the_hard_mdps_are_scored_as_a_sweep_scores_them(name, sizes):
    drawn = jaxlb.draw(name, runs=4, **sizes)
    with jax.enable_x64(False):
        env, params = to_gymnax(drawn.instances)
        values = jax.jit(jax.vmap(lambda own: env.value(lambda observation: 1, own)))(params)
    ours = drawn.results("always-1", [1], values[:, None])
    same = jaxlb.Learner(
        "same",
        init=lambda *_: (),
        act=lambda *_: (-1, False),
        observe=lambda *_: (),
        recommend=lambda public, state: np.ones((public.horizon, public.states), int),
        access="episodic",
    )
    swept = jaxlb.sweep(name, learner=same, budget=1, runs=4, **sizes)
    assert ours.runs[["value", "regret"]].to_numpy() == pytest.approx(
        swept.runs[["value", "regret"]].to_numpy(), abs=1e-5
    )
    assert ours.description.points[0].bounds == swept.description.points[0].bounds


def test_bad_scores_are_refused(trees):
    good = np.ones((200, 2))
    for arguments, options, cause in [
        (("mine", [1, 2], good[:5]), {}, r"shaped \[runs, T\]"),
        (("mine", [1, 2, 3], good), {}, "episodes must be shaped"),
        (("mine", [2, 1], good), {}, "never fall"),
        (("mine", [0.5, 1], good), {}, "whole numbers"),
        (("mine", [1, 2], 1.01 * good), {}, "not sampled returns"),
        (("mine", [1, 2], good), {"budget": 3}, "no run played more"),
        (("mine", np.vstack([[1, 500], 5 * good[1:]]), 0 * good), {}, "run 1 ended after 5 episodes"),
        (("dqn", [1, 2], good), {}, "built-in"),
    ]:
        with pytest.raises(ValueError, match=cause):
            trees.results(*arguments, **options)
    for name, parameters, cause in [("tree", {"horizon": [2, 3]}, "one value"), ("bandit", {}, "episodic")]:
        with pytest.raises(ValueError, match=cause):
            jaxlb.draw(name, **parameters)
