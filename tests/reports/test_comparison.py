"""The table of learners against problems, and the mark on the best."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import jaxlb
import simulated
import toy
from commands import run


def cells(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    return [line.removeprefix("| ").removesuffix(" |").split(" | ") for line in lines if "---" not in line]


def marked(results, statistic, **options):
    table = cells(results.table("markdown", "comparison", statistic=statistic, **options))
    return [line[0] for line in table if any(cell.startswith("**") for cell in line)]


@pytest.mark.parametrize(
    ("statistic", "learners"), [("loss", 2), ("loss", 5), ("complexity", 2), ("success", 2)]
)
def test_equal_learners_are_seldom_marked(statistic, learners):
    generator = np.random.default_rng(0)
    sweeps = 300
    marks = 0
    for _ in range(sweeps):
        shape = (learners, 40)
        columns = {"loss": generator.exponential(size=shape), "samples": generator.integers(1, 10_000, shape)}
        if statistic == "success":
            columns["success"] = generator.random(shape) < 0.8
        marks += len(marked(simulated.results(**columns), statistic, level=0.5))
    assert stats.binom.sf(marks - 1, sweeps, 0.05) > 1e-3


def test_pairing_marks_a_small_lead_that_the_learners_own_intervals_hide():
    generator = np.random.default_rng(0)
    loss = generator.normal(100, 10, 50) + generator.normal([[0], [-0.5], [0]], 0.1, (3, 50))
    results = simulated.results(loss=loss)
    summary = results.summary()
    assert summary["mean_loss_low"].max() < summary["mean_loss_high"].min()
    assert marked(results, "loss") == ["tunable (scale = 1)"]
    assert marked(results, "loss", highest=True) == []
    assert marked(simulated.results(loss=loss[:, :5]), "loss") == [], "too few runs"


def test_more_than_a_budget_loses_only_to_what_is_within_that_budget():
    def winners(budget):
        cut = replace(toy.walk, name="cut", settings={"first": 999}, budget=budget)
        learners = [replace(toy.walk, budget=300), cut]
        results = jaxlb.sweep(replace(toy.boxes, budget=None), bits=8, learner=learners, runs=100)
        table = results.table("markdown", "comparison")
        assert f"> {budget}" in table
        return table.count("**") // 2

    assert winners(299) == 1
    assert winners(20) == 0


def test_the_same_agent_does_not_win_by_being_scored_at_other_times(tmp_path):
    drawn = jaxlb.draw("tree", horizon=3, runs=50)
    for name, longest in {"one": 512, "other": 480}.items():
        results = drawn.results(name, [105, longest], np.ones((50, 2)), out=tmp_path)
    _, *lines = cells(results.table("markdown", "comparison"))
    assert [line[1].split()[0] for line in lines[:2]] == ["108", "120"]


def test_under_an_adversary_each_learner_is_judged_on_its_worst_pick():
    results = jaxlb.sweep(toy.boxes, learner=[toy.walk, replace(toy.walk, name="a")], shift=[0, 1], runs=200)
    rows = results.runs
    on_worst = rows["run"] % 2 == (rows["learner"] == "a")
    on_best = (rows["learner"] == "a") | (rows["run"] < 120)
    success = on_worst.where(rows["shift"] == 0, on_best) | ((rows["run"] == 0) & (rows["learner"] == "a"))
    assert marked(jaxlb.Results(results.description, rows.assign(success=success)), "success") == []
    assert marked(results, "wrong") == marked(results, "quantile_secret", highest=True) == []


def test_budgets_and_accesses_that_differ_are_problems_of_their_own():
    points = [{"budget": 300}, {"learner": "scan", "budget": 200}]
    header, *lines = cells(jaxlb.sweep(toy.boxes, points=points, runs=20).table("markdown", "comparison"))
    assert [(line[0], line.index("-")) for line in lines] == [("300", 2), ("200", 1)]
    results = jaxlb.sweep("tree", horizon=2, learner=["search", "importance-sampling"])
    header, *lines = cells(results.table("markdown", "comparison"))
    assert [header[0], *(line[0] for line in lines)] == ["Access", "generative", "episodic"]


def test_the_floor_is_not_an_ideal_learners_law():
    results = jaxlb.sweep("gap", actions=144, horizon=3, runs=20)
    (*_, floor) = cells(results.table("markdown", "comparison"))[-1]
    assert float(floor) == pytest.approx(results.summary()["mean_floor"].item(), rel=1e-3)


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    out = tmp_path_factory.mktemp("trees")
    learners = ["search", "importance-sampling"]
    jaxlb.sweep("tree", horizon=[2, 4, 6], access="episodic", learner=learners, out=out)
    return out


def test_the_table_has_words_labels_and_the_floor(trees):
    flags = [
        "--format",
        "markdown",
        "--table",
        "comparison",
        "--label",
        "search=Ours",
        "--label",
        "horizon=Depth",
    ]
    text = run("summary", trees, *flags).out
    header, *lines = cells(text)
    assert header == ["Depth", "Ours", "importance-sampling", "Floor"]
    summary = jaxlb.load(trees).summary().query("learner == 'search'")
    last = summary.iloc[-1]
    assert lines[-1][1] == "**{:g} [{:g}, {:g}]**".format(
        *last[["complexity", "complexity_low", "complexity_high"]]
    )
    assert [float(line[3]) for line in lines] == summary["floor"].tolist()
    assert "Episodes for 90% success." in text
    assert "Ours knows" in text
    assert "no learner, column or value 'serch'" in run("summary", trees, *flags, "--label", "serch=x").err
    assert "goes with --format latex" in run("summary", trees, "--table", "comparison").err


def test_several_sweeps_share_a_table_and_more_learners_than_problems_go_down(trees):
    problems = {"Small": jaxlb.load(trees).select(horizon=2), "Boxes": jaxlb.sweep(toy.boxes, runs=50)}
    header, *lines = cells(jaxlb.compare(problems, "markdown"))
    assert header == ["Learner", "Small", "Boxes"]
    assert [line[0] for line in lines] == ["search", "importance-sampling", "walk", "Floor"]
    assert [line[2] == "-" for line in lines] == [True, True, False, True]
    assert r"\multicolumn{2}{c}{Episodes for 90\% success or samples" in jaxlb.compare(problems)


def test_no_table_has_a_heading_in_code():
    results = jaxlb.sweep(toy.tosses, stake=[1, 2], settings={"blind": [0, 50]}, runs=20)
    for table in ("points", "comparison", "differences", "curves"):
        header, *lines = cells(results.table("markdown", table, labels={"late": "Ours"}))
        assert not any("_" in heading or heading[0].islower() for heading in header), header
        assert "Ours (blind = 50)" in [*header, *(cell for line in lines for cell in line)]
    assert "Mean cumulative regret" in cells(results.table("markdown"))[0]
    assert "late has crash = -1." in results.table("markdown")
