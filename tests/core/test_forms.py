"""An agent that plays whole episodes meets a user's changes to a problem, or is skipped."""

from dataclasses import replace

import jax.numpy as jnp
import pytest
from pandas.testing import assert_frame_equal

import jaxlb
from jaxlb.access import dense
from jaxlb.core import forms
from jaxlb.problems import mdp

SIZES = {"tree": {"horizon": 3, "features": "value"}, "gap": {"actions": 72, "horizon": 2}}


def river(features=None):
    return dense.problem(mdp.river_swim(states=3, horizon=4), "episodic", 0.05, features=features)


def swept(make, learner):
    experiment = jaxlb.Experiment(
        "changed",
        parameters=[],
        learners=jaxlb.experiments()["mdp"].learners,
        draw=lambda key, point, shared: (),
        problem=lambda world, point, shared: make(),
        access="episodic",
    )
    return jaxlb.sweep(experiment, learner=learner, budget=32, runs=4)


def changed(name, change):
    experiment = jaxlb.experiments()[name]
    return replace(experiment, problem=lambda *arguments: change(experiment.problem(*arguments)))


def never_right(problem):
    return replace(problem, score=lambda policy: {"success": False}, score_reads_state=False)


def with_blank_features(problem):
    def blank(level, state, action):
        return 0 * problem.public.features(level, state, action)

    return replace(problem, public=problem.public.replace(features=blank))


def test_features_that_are_put_in_later_give_the_rows_of_those_given_at_once():
    features = jnp.cos(jnp.arange(12.0)).reshape(3, 2, 2)

    def later():
        plain = river()
        return replace(plain, public=plain.public.replace(features=river(features).public.features))

    expected = swept(lambda: river(features), "lsvi-ucb").runs
    assert_frame_equal(swept(later, "lsvi-ucb").runs, expected)
    assert not expected["cumulative_regret"].equals(swept(river, "lsvi-ucb").runs["cumulative_regret"])


@pytest.mark.parametrize("name", SIZES)
def test_an_agent_learns_nothing_once_the_features_are_blank(name):
    sweep = {"learner": "lsvi-ucb", "budget": 16, "runs": 8, **SIZES[name]}
    rows = jaxlb.sweep(changed(name, with_blank_features), **sweep).runs
    assert rows["cumulative_regret"].tolist() == pytest.approx((16 * rows["regret"]).tolist())
    assert rows["regret"].max() > 0


def test_a_field_that_is_taken_away_is_not_told():
    problem = river(jnp.ones((3, 2, 2)))
    kept = {name: value for name, value in vars(problem.public).items() if name != "features"}
    assert forms.by_whole_episodes(problem).public.features is not None
    assert forms.by_whole_episodes(replace(problem, public=jaxlb.Public(**kept))).public.features is None


@pytest.mark.parametrize("noise", [None, 0.1])
def test_a_stricter_score_counts_and_regret_stays(noise):
    def finish(problem):
        return problem if noise is None else jaxlb.with_noise(problem, noise)

    plain = swept(lambda: finish(river()), "psrl").runs
    strict = swept(lambda: finish(never_right(river())), "psrl").runs
    assert plain["correct"].any()
    assert not strict["correct"].any()
    assert strict["cumulative_regret"].tolist() == plain["cumulative_regret"].tolist()


def test_a_change_for_single_steps_skips_the_agent():
    def free_steps(problem):
        return replace(problem, access=replace(problem.access, charge=lambda state, query: 0))

    def reading_the_state(problem):
        return replace(problem, score=lambda policy, state: {"success": False}, score_reads_state=True)

    with pytest.raises(ValueError, match="access was replaced .* Change the MDP before it is posed"):
        swept(lambda: free_steps(river()), "psrl")
    with pytest.raises(ValueError, match="access was replaced"):
        swept(lambda: jaxlb.with_noise(free_steps(river()), 0.1), "psrl")
    with pytest.raises(ValueError, match="score was replaced"):
        swept(lambda: reading_the_state(river()), "psrl")


def test_a_users_own_form_is_taken_as_it_is():
    whole = river().whole_episodes()
    assert forms.by_whole_episodes(replace(never_right(river()), whole_episodes=lambda: whole)) is whole
