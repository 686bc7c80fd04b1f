"""An agent that plays action by action has its whole curve from one training, on the hard MDPs too."""

import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxlb
from jaxlb.access import RESET
from jaxlb.kernels import mdp
from jaxlb.problems import gap

SIZES = {"tree": {"horizon": 4}, "gap": {"actions": 72, "horizon": 2}}


def start(key, public, settings, budget):
    shape = public.horizon, public.states
    return {
        "policy": jnp.zeros(shape, int),
        "trying": jnp.zeros(shape, int),
        "level": 0,
        "here": 0,
        "over": True,
    }


def choose(key, public, state):
    return jnp.where(state["over"], RESET, jax.random.randint(key, (), 0, public.actions)), False


def learn(public, state, action, outcome):
    """It plays uniformly, and keeps the actions of an episode that paid well."""
    trying = state["trying"].at[state["level"]].set(jnp.maximum(action, 0))
    level = jnp.where(action == RESET, 0, state["level"] + 1)
    policy = jnp.where(outcome.reward > 0.2, trying, state["policy"])
    return {"policy": policy, "trying": trying, "level": level, "here": outcome.state, "over": outcome.over}


AGENT = jaxlb.Learner("keen", start, choose, learn, lambda public, state: state["policy"], access="episodic")


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize("fixed_sample", [False, True])
def test_the_curve_is_what_training_afresh_at_each_budget_gives(name, fixed_sample):
    agent = replace(AGENT, fixed_sample=fixed_sample)
    results = jaxlb.sweep(name, learner=agent, budget=[16, 32, 64], runs=100, **SIZES[name])
    curves = results.select(budget=64).curves(per_run=True)
    for budget, rows in results.runs.groupby("budget"):
        at_that_time = curves[curves["time"] == budget]
        assert at_that_time["correct"].tolist() == rows["correct"].tolist()
        assert at_that_time["cumulative_regret"].tolist() == pytest.approx(rows["cumulative_regret"])
    assert 0 < results.runs["correct"].mean() < 1
    assert results.summary()["floor"].notna().all()
    assert results.replay(0).row["cumulative_regret"] == pytest.approx(results.runs["cumulative_regret"][0])


def test_on_the_tree_the_curve_has_the_law_of_uniform_play():
    curve = jaxlb.sweep("tree", learner=AGENT, budget=64, runs=2000, **SIZES["tree"]).curves()
    law = 1 - (15 / 16) ** (curve["time"] + 1)  # its first policy is one guess more
    assert (abs(curve["correct"] - law) <= 4 * np.sqrt(law * (1 - law) / 2000)).all()


def test_on_gap_the_regret_is_that_of_the_dense_tensors():
    results = jaxlb.sweep("gap", learner=AGENT, budget=64, runs=100, **SIZES["gap"])
    losses = []
    for row in (0, 1):
        tensors = results.replay(row).instance.mdp
        uniform = mdp.evaluate(tensors, np.full((73, 72), 1 / 72)).v[0]
        losses.append(float(tensors.initial @ (mdp.solve(tensors).v[0] - uniform)))
    an_episode = results.runs["cumulative_regret"] / 64
    assert an_episode.mean() == pytest.approx(
        np.mean(losses), abs=4 * stats.sem(an_episode) + np.ptp(losses) + 1e-3
    )


@pytest.mark.parametrize("horizon", [1, 2, 6])
def test_the_closed_forms_of_gap_are_backward_inductions(horizon):
    model = gap.instance(jaxlb.kernels.frames.Code("kerdock", 64), horizon, 70, actions=72).model
    by_induction = replace(model, best_values=None, least_return=None)
    assert np.allclose(model.values(None), by_induction.values(None))
    bounded = replace(model, least_return=gap.construction.LEAST_RETURN)
    assert (bounded.worst_values() <= by_induction.worst_values()).all()


@pytest.mark.parametrize("name", SIZES)
def test_without_a_budget_it_is_trained_once_and_not_searched_for(name):
    results = jaxlb.sweep(
        name, learner=replace(AGENT, fixed_sample=True), runs=100, max_budget=64, **SIZES[name]
    )
    assert results.runs["budget"].tolist() == [64] * 100


def test_an_agent_that_plans_by_its_budget_is_still_searched_for():
    """It shows what it has learnt only at the end, so one long run would say that it needs them all."""

    def begin(key, public, settings, budget):
        return start(key, public, settings, budget) | {"left": budget}

    def count(public, state, action, outcome):
        return learn(public, state, action, outcome) | {"left": state["left"] - (action == RESET)}

    def commit(public, state):
        return jnp.where(state["left"] == 0, state["policy"], 0)

    planner = replace(AGENT, init=begin, observe=count, recommend=commit, fixed_sample=True)
    line = jaxlb.sweep("tree", learner=planner, runs=400, **SIZES["tree"]).summary().iloc[0]
    assert line["complexity_low"] <= np.log(0.1) / np.log(15 / 16) <= line["complexity_high"] < 64


def test_a_users_change_to_a_built_in_problem_is_kept_and_so_is_noise():
    tree = jaxlb.experiments()["tree"]

    def changed(*arguments):
        return replace(tree.problem(*arguments), score=lambda policy: {"success": False})

    def noisy(*arguments):
        return jaxlb.with_noise(tree.problem(*arguments), 1.0)

    sweep = {"learner": AGENT, "budget": 64, "runs": 20, **SIZES["tree"]}
    assert not jaxlb.sweep(replace(tree, problem=changed), **sweep).runs["correct"].any()
    assert jaxlb.sweep(replace(tree, problem=noisy), **sweep).curves()["correct"].max() < 0.6


def test_runs_without_curves_are_never_joined_to_runs_with_them(tmp_path):
    sweep = {"learner": AGENT, "budget": 16, "out": tmp_path, **SIZES["tree"]}
    jaxlb.sweep("tree", runs=2, **sweep)
    stored = json.loads((tmp_path / "sweep.json").read_text())
    stored["points"][0] |= {"curved": False, "anytime": False}
    (tmp_path / "sweep.json").write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="only some of the runs of keen would have curves"):
        jaxlb.sweep("tree", runs=4, **sweep)
