"""Each learner at its best setting, chosen on some runs and reported on the others."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import boxes
import jaxlb
import simulated
import toy
from commands import run

SWEEPS = 400
PLAIN = replace(simulated.tunable, name="plain", init=lambda *_: 5.0, settings={}, traced=())


def covers(hits):
    """Whether so many hits could come from intervals that hold 95% of the time."""
    return stats.binom.cdf(sum(hits), len(hits), 0.95) > 1e-3


def test_the_intervals_cover_where_those_of_the_luckiest_setting_do_not():
    """All ten settings are equally good, so there is nothing to find."""
    generator = np.random.default_rng(0)
    held_out = {"mean_loss": [], "complexity": []}
    luckiest = []
    for _ in range(SWEEPS):
        results = simulated.results(
            loss=generator.normal(10, 1, (10, 120)), samples=generator.integers(1, 10_001, (10, 120))
        )
        for name, truth in {"mean_loss": 10, "complexity": 5000}.items():
            line = results.best("scale", statistic=name, level=0.5).summary(0.5).iloc[0]
            held_out[name].append(line[f"{name}_low"] <= truth <= line[f"{name}_high"])
        line = results.select(scale=results.runs.groupby("scale")["loss"].mean().idxmin()).summary().iloc[0]
        luckiest.append(line["mean_loss_low"] <= 10 <= line["mean_loss_high"])
    assert covers(held_out["mean_loss"])
    assert covers(held_out["complexity"])
    assert not covers(luckiest)


def test_no_reported_run_has_a_say_in_the_choice():
    loss = np.ones((2, 10))
    loss[0, :5] = 0  # the first setting is far better on the runs that are reported,
    loss[1, 5:] = 0.9  # and the second a little on the others
    best = simulated.results(loss=loss).best("scale", statistic="loss")
    assert best.runs[["scale", "run"]].to_numpy().tolist() == [[1, run] for run in range(5)]
    assert "Half of the runs made that choice" in best.report()
    assert "missing" not in best.omissions()


def test_a_setting_does_not_win_by_being_wrong_or_by_failing():
    samples = np.array([[1] * 20, [50] * 20])
    hasty = simulated.results(samples=samples, success=samples > 1)
    assert hasty.best("scale", statistic="mean").runs["scale"].unique().tolist() == [1]
    failed = np.array([[True, False] * 10, [False] * 20])
    diverging = simulated.results(loss=1.0 * samples, failed=failed, success=~failed)
    assert diverging.best("scale", statistic="loss").runs["scale"].unique().tolist() == [1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("swept")
    learners = [simulated.tunable, PLAIN]
    jaxlb.sweep(
        simulated.losses, learner=learners, ideal=[1, 3], settings={"scale": [1, 2, 3]}, runs=20, out=out
    )
    return out


def test_each_point_gets_its_own_value_and_the_learner_stays_one_learner(folder):
    best = jaxlb.load(folder).best("scale", statistic="loss")
    summary = best.summary().query("learner == 'tunable'")
    assert summary["scale"].tolist() == summary["ideal"].tolist() == [1, 3]
    assert best.summary().query("learner == 'plain'")["runs"].tolist() == [10, 10]
    assert best.differences(against="plain")["scale"].tolist() == [1, 3]
    assert len(best.differences(against="tunable")) == 2
    assert "scale = 1 for ideal = 1; scale = 3 for ideal = 3." in best.table("markdown", "comparison")
    assert best.select(ideal=3).omissions() == best.omissions()

    ax = best.plot(statistic="loss", labels={"tunable": "Ours"})
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["Ours (best scale)", "plain"]
    assert boxes.faults(ax.figure) == []


def test_the_commands_take_it(folder, tmp_path):
    flags = ["--best", "scale", "--statistic", "gain"]
    assert "which way gain is better" in run("summary", folder, *flags).err
    lines = run("summary", folder, *flags, "--highest").out.splitlines()
    assert [line.split()[:3] for line in lines if " tunable " in line][:2] == [
        [each, "tunable", "3"] for each in "13"
    ]
    assert run("plot", folder, *flags, "--lowest", "--out", tmp_path / "best.png").status == 0
    assert "'speed' is none; they have scale" in run("summary", folder, "--best", "speed").err


def test_an_agents_curves_follow_its_rows():
    results = jaxlb.sweep(toy.tosses, settings={"blind": [0, 50]}, runs=20)
    best = results.best("blind")
    assert best.curves()["blind"].unique().tolist() == [0]
    assert best.curves(per_run=True).equals(results.select(blind=0).curves(per_run=True).query("run < 10"))


def test_a_value_as_of_the_budget_still_decides():
    def starting_at(key, public, settings, budget):
        return toy.best_seen.init(key, public, settings, budget) | {"tried": settings["first"]}

    late = replace(
        toy.best_seen,
        init=starting_at,
        act=lambda key, public, state: (jnp.maximum(state["tried"], 0) % len(public.features), False),
        settings={"first": 0},
        traced=["first"],
    )
    results = jaxlb.sweep(
        "bandit", actions=16, dim=4, learner=late, settings={"first": [-40, 0]}, budget=64, runs=40
    )
    assert results.best("first", statistic="found_at").runs["first"].unique().tolist() == [0]


def test_a_choice_that_nothing_supports_is_refused_or_admitted():
    samples = np.ones((2, 10), int)
    censored = simulated.results(samples=samples, stopped=samples < 0, success=samples < 0)
    assert "unknown at every value" in censored.best("scale").omissions()
    with pytest.raises(ValueError, match="no learner has several values"):
        censored.select(scale=0).best("scale")
    with pytest.raises(ValueError, match="finish the sweep"):
        jaxlb.Results(censored.description, censored.runs.query("scale == 0")).best("scale")


def test_a_shards_runs_are_halved_too():
    results = jaxlb.sweep(toy.boxes, settings={"first": [0, 1]}, runs=16, shard=(1, 2))
    assert results.best("first").runs["run"].tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"learner": ["walk", "scan"]}, "--budget"),
        ({"precision": 0.5}, "--precision"),
        ({"runs": 1}, "at least 2"),
    ],
)
def test_runs_that_cannot_be_held_out_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        jaxlb.sweep(toy.boxes, settings={"first": [0, 1]}, **options).best("first")
