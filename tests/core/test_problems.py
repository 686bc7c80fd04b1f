"""A user's problem: its mistakes, and what it lacks."""

from dataclasses import replace

import jax.numpy as jnp
import pytest

import jaxlb
import toy
from jaxlb.access.generative import Batch
from jaxlb.problems import bandit


def changed(score=None, **access):
    def problem(secret, point, shared):
        plain = toy.problem(secret, point, shared)
        return replace(plain, access=replace(plain.access, **access), score=score or plain.score)

    return replace(toy.boxes, problem=problem)


def branching(box):
    if box == 3:
        return {"success": True}
    return {"success": False}


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        *((changed(charge=lambda s, q, n=n: n), f"whole number .* not {n}") for n in (0.5, 2.5, -1)),
        (changed(charge=lambda s, box: box + 0.5), "charge must be a whole number"),
        (changed(charge=lambda s, box: 1 - box), "charge must be a whole number"),
        (changed(branching), r"score\(\) needs the Python value.*if box == 3"),
        (changed(allows=lambda s, box: bool(box)), r"allows\(\) needs the Python value"),
        (
            replace(toy.boxes, draw=lambda key, point, shared: int(point["bits"])),
            r"draw\(\) needs the Python",
        ),
        (changed(lambda box: {"success": 1.0 * (box == 3)}), "'success' must be true or false"),
        (changed(lambda box: {"success": 2}), "'success' and 'failed' must be true or false"),
        (changed(lambda box: {"success": True, "wave": 1j * box}), "'wave' must be one real number"),
        (changed(lambda box: {"success": True, "row": jnp.ones(2)}), "'row' must be one real number"),
        (changed(lambda box: {"success": True, "word": "text"}), "the measure 'word'"),
        (changed(measures=lambda state: {"secret": 1}), "a measure 'secret'"),
        (replace(toy.boxes, budget=None), "neither boxes nor learner walk has a default budget"),
    ],
)
def test_a_mistake_is_named_and_no_row_is_stored(experiment, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        jaxlb.sweep(experiment, runs=20, out=tmp_path)
    assert not list(tmp_path.glob("runs/*"))


def test_whole_floats_and_ones_still_count():
    experiment = changed(lambda box: {"success": jnp.int32(1)}, charge=lambda state, box: 2.0)
    runs = jaxlb.sweep(experiment, bits=0, shift=4, budget=20, runs=1).runs
    assert runs[["samples", "success"]].to_numpy().tolist() == [[10, True]]


def test_free_queries_for_ever_fail_with_the_reason():
    def act(key, public, state):
        return Batch(0, jnp.zeros((public.states, public.actions), int)), False

    idle = jaxlb.Learner("idle", lambda *_: 0, act, lambda *_: 0, lambda *_: 0, "generative")
    results = jaxlb.sweep("tree", horizon=3, learner=idle, runs=3)
    assert results.runs["failed"].all()
    assert "3 of idle: the learner kept asking free queries" in results.report()
    free = jaxlb.sweep(changed(charge=lambda state, box: 0), bits=0, shift=[10**6 - 1, 10**6], runs=1).runs
    assert free["success"].tolist() == [True, False]
    assert "free queries" in free["failure"][1]


def test_a_learner_is_skipped_where_its_needs_are_not_met():
    needy = replace(toy.walk, name="needy", needs={"map or compass": "directions"})
    results = jaxlb.sweep(toy.boxes, learner=[needy, toy.walk], runs=2)
    assert results.skipped["reason"].tolist() == [
        "learner needy needs directions (public.map or compass), and this problem has none"
    ]
    assert set(results.runs["learner"]) == {"walk"}
    with pytest.raises(ValueError, match="learner mine needs a finite class"):
        jaxlb.sweep(
            "bandit", instance="random", learner=replace(bandit.LEARNERS["version-space"], name="mine")
        )


def test_a_learner_declares_its_budget_and_its_bounds():
    def bounds(point, facts, level):
        return [jaxlb.Bound("law", facts["boxes"], side="upper")]

    declared = replace(toy.walk, budget=lambda point, facts: facts["boxes"] + 1, bounds=bounds)
    stating = replace(toy.boxes, budget=None, facts=lambda point: {"boxes": 2 ** point["bits"]})
    assert jaxlb.sweep(stating, learner=declared).summary()[["budget", "law"]].to_numpy().tolist() == [
        [17, 16]
    ]
    assert jaxlb.sweep(toy.boxes, learner=declared).summary()[["budget", "law"]].to_numpy().tolist() == [
        [64, 14.4]
    ]
