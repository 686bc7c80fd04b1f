"""A user's agents of either kind on every MDP, the PAC sample complexity, and bad input."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import commands
import jaxlb
import toy
from jaxlb.access.episodic import RESET
from jaxlb.api import sweeping
from jaxlb.sweeps.options import SweepOptions

PLACES = [
    ("mdp", {"instance": "low-rank", "states": 16}),
    ("tree", {"horizon": 3, "access": "episodic"}),
    ("gap", {"actions": 16, "horizon": 2}),
    ("hypercube", {"coordinates": 4, "rounds": 2}),
]


def uniform(public, *_):
    return jnp.full((public.horizon, public.states, public.actions), 1 / public.actions)


def wander(key, public, over):
    return jnp.where(over, RESET, jax.random.randint(key, (), 0, public.actions)), False


STEPWISE = jaxlb.Learner(
    "stepwise",
    lambda *_: True,
    wander,
    lambda public, _, query, outcome: outcome.over,
    uniform,
    access="episodic",
)
AT_ONCE = replace(
    STEPWISE,
    name="at-once",
    act=lambda key, public, _: (uniform(public), False),
    observe=lambda *_: True,
    whole_episodes=True,
)


@pytest.mark.parametrize(("name", "given"), PLACES)
def test_a_users_agents_run_everywhere_and_their_policy_is_scored_exactly(name, given):
    results = jaxlb.sweep(name, learner=[STEPWISE, AT_ONCE], budget=50, runs=200, **given)
    whole, steps = (rows.reset_index() for _, rows in results.runs.groupby("learner"))
    assert not results.runs["failed"].any()
    assert (results.runs["samples"] == 50).all()
    assert whole["value"].tolist() == pytest.approx(steps["value"].tolist())
    assert whole["cumulative_regret"].tolist() == pytest.approx((50 * whole["regret"]).tolist())
    assert (whole["mistakes"] == 50 * (whole["regret"] > whole["tolerance"])).all()
    # The gaps of its actions have the same mean as its policy's loss.
    differences = steps["cumulative_regret"] - whole["cumulative_regret"]
    assert abs(differences.mean()) <= 4 * differences.sem() + 1e-9
    assert set(results.curves()["learner"]) == {"at-once", "stepwise"}
    assert set(results.curves(per_run=True)["learner"]) == {"at-once", "stepwise"}
    assert results.report()
    assert results.plot().lines


def test_the_horizon_of_gap_stays_traced_for_those_who_do_not_need_it():
    plan = sweeping.make_plan(
        "gap", {"actions": 64, "horizon": [1, 2, 3], "learner": ["uniform", "rlsvi"]}, SweepOptions()
    )
    assert [len(group.configs) for group in plan.programs] == [3, 1, 1, 1]


def test_a_learner_gets_the_first_access_that_it_speaks():
    both = replace(jaxlb.experiments()["hypercube"].learners[0], access=("local", "global"))
    assert (
        sweeping.make_plan("hypercube", {"learner": both}, SweepOptions()).grid.configs[0].values["access"]
        == "local"
    )


def test_the_complexity_is_read_from_the_curves(tmp_path):
    results = jaxlb.sweep(
        "mdp", learner="ucbvi", settings={"scale": [0.03, 0.05], "pool": False}, runs=60, out=tmp_path
    )
    for level in 0.5, 0.9:
        shares = results.curves(per_run=True).groupby(["settings", "time"])["correct"].mean().unstack()
        expected = [
            min((t for t in row.index if (row.loc[t:] >= level).all()), default=np.inf)
            for _, row in shares.iterrows()
        ]
        summary = jaxlb.load(tmp_path).summary(level)
        assert summary["complexity"].tolist() == expected
        assert summary["mean"].isna().all()
        assert ((summary["complexity_low"] < expected) & (expected <= summary["complexity_high"])).all()
    (pair,) = results.differences(0.5).itertuples()
    assert pair.complexity_difference == np.diff(results.summary(0.5)["complexity"]) > 0
    assert pair.complexity_difference_low <= pair.complexity_difference <= pair.complexity_difference_high
    assert results.plot(statistic="correct").lines[0].get_ydata().tolist() == shares.iloc[0].tolist()
    again = results.replay(0)
    assert again.answers.states.shape == (2048, 21)
    assert again.row["mistakes"] == results.runs["mistakes"][0]


def test_its_interval_covers_the_true_complexity():
    """A blind guess is right half of the time, and from round 20 on every guess is."""
    anytime = replace(toy.tosses, problem=lambda *given: replace(toy.coins(*given), anytime=True))
    summaries = [
        jaxlb.sweep(anytime, settings={"blind": 20}, runs=30, seed=seed).summary(0.6) for seed in range(60)
    ]
    low, value, high = np.array(
        [each[["complexity_low", "complexity", "complexity_high"]].iloc[0] for each in summaries]
    ).T
    assert np.mean((low < 22) & (high >= 22)) >= 0.95
    assert np.median(value) == 22 > value.min()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("mdp --episodes 0", "episodes must be at least 1"),
        ("mdp --instance low-rank --states 10", "divides the 10 states"),
        ("mdp --epsilon 0.1", "river-swim has epsilon = 0"),
        ("mdp --instance deep-sea --states 4 --horizon 5", "deep-sea has states = 5"),
        ("mdp --set bonus=big", "bonus must be hoeffding or bernstein"),
        ("mdp --set pool=often", "pool must be true or false"),
        ("mdp --learner epsilon-greedy --set chance=2", "chance must be at most 1"),
        ("mdp --instance deep-sea --set pool=true", "the same at every level"),
        ("gap --actions 16 --learner psrl --set pool=true", "the same at every level"),
        ("tree --learner ucbvi --set pool=true", "the same at every level"),
        ("gap --learner ucbvi", "a table of moves for 2,113 states"),
        ("tree --horizon 40 --learner optimistic-q", "a table of values for"),
        ("hypercube --coordinates 40 --learner lsvi-ucb", "would need about"),
        ("mdp --instance random --states 1e6", "would need about"),
        ("mdp --instance low-rank --states 1048576", "a table of moves for"),
        ("mdp --env CartPole-v1", "no transition table"),
        ("mdp --env FrozenLake-v1 --horizon 5,6", "at most one --horizon"),
        ("mdp --env CliffWalking-v1", "horizon must be given"),
    ],
)
def test_bad_input_gets_one_message_before_any_work(flags, message, tmp_path):
    ended = commands.run("sweep", *flags.split(), "--out", tmp_path / "out")
    assert ended.status == 2
    assert message in ended.err
    assert len(ended.err.strip().splitlines()) == 1
    assert not (tmp_path / "out").exists()
