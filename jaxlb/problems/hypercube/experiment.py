"""The `hypercube` experiment.

A query is a `generative.Query(level, state, action)` and its answer an `Outcome`. States are `rules.State`s
under global access and `local.Sealed` ones under local access. A query at any other state fails the run.
A learner sees `cube`, `start`, `features(level, state, action)`, `access`, `rewards` and `tolerance`, and
recommends a plan: the [H] actions to play from the start.
"""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxlb.access import generative
from jaxlb.experiment import LARGEST_BUDGET, Check, Experiment, Parameter, Point, Rate, Skip
from jaxlb.learner import Learner
from jaxlb.problem import Problem, Public
from jaxlb.problems.hypercube import checks, construction, linear, local, lsvi, rules, table, theory
from jaxlb.problems.hypercube.ball_search import BALL_SEARCH
from jaxlb.problems.hypercube.regression import REGRESSION

ACCESS = Parameter(
    "access", None, "query any well-formed state, or only those seen", str, choices=("global", "local")
)
TOLERANCE = Parameter("tolerance", 0.05, "how far below V* the plan's value may be", low=0)

World = tuple[jax.Array, local.Stamp | None]  # the secret, and under local access the seals' key


def _cube(point: Point) -> rules.Cube:
    return rules.Cube(point["coordinates"], point["rounds"])


def _resolve(point: Point, learner: Learner) -> Point:
    if learner is BALL_SEARCH and point["rounds"] == 1:
        raise Skip("ball-search needs at least 2 rounds: with 1, every episode ends after the first")
    return point


def _draw(key: jax.Array, point: Point, shared: Any) -> World:
    cube, (hiding, stamping) = _cube(point), jax.random.split(key)
    stamp = local.draw_stamp(stamping, cube) if point["access"] == "local" else None
    return rules.draw_secret(hiding, cube), stamp


def _problem(world: World, point: Point, pairs: lsvi.Pairs | None) -> Problem:
    cube, (secret, stamp) = _cube(point), world
    simulator = rules.simulator(cube, secret, point["rewards"] == "sampled")
    if stamp is not None:
        simulator = local.restrict(simulator, stamp)
    public = Public(
        cube=cube,
        start=simulator.reset(jax.random.key(0)),
        features=partial(linear.features, cube),
        **{name: point[name] for name in ("access", "rewards", "tolerance")},
        **({} if pairs is None else {"pairs": pairs}),
    )

    def score(plan: jax.Array) -> dict[str, jax.Array]:
        loss = rules.value(cube, secret, cube.start) - rules.plan_value(cube, secret, plan)
        invalid = ((plan < 0) | (plan >= cube.coordinates)).any()
        return {
            "success": loss <= point["tolerance"] + 1e-12,
            "failed": invalid,
            "loss": jnp.maximum(loss, 0),
        }

    return Problem(public, generative.access(simulator), score, recommendation=jnp.zeros(cube.horizon, int))


def _budget(point: Point, learner: Learner) -> int:
    """50 times ball search's mean. A budget search may go to about 20 times what regression needs."""
    cube, each = _cube(point), theory.queries_per_trip(point)
    if not learner.fixed_sample:
        return min(math.ceil(50 * each * theory.search_mean(cube)), LARGEST_BUDGET)
    signal = theory.last_round_reward(cube) if point["rewards"] == "sampled" else 1
    return math.ceil(min(20_000 * each * cube.coordinates / signal, 1e8))


def _memory(point: Point) -> int:
    cube, dim = _cube(point), linear.dimension(point["coordinates"])
    if point["learner"] != lsvi.LSVI.name:
        return 64 * cube.horizon
    return min(table.table_bytes(cube) + 32 * dim * (dim + cube.horizon), 10**300)


def _checks(key: jax.Array, point: Point) -> list[Check]:
    cube, (hiding, sampling) = _cube(point), jax.random.split(key)
    return checks.measure(sampling, construction.Instance(cube, rules.draw_secret(hiding, cube)))


EXPERIMENT = Experiment(
    "hypercube",
    parameters=(construction.COORDINATES, construction.ROUNDS, ACCESS, construction.REWARDS, TOLERANCE),
    learners=(BALL_SEARCH, REGRESSION, lsvi.LSVI),
    draw=_draw,
    problem=_problem,
    budget=_budget,
    description="Planning with linear Q*, few actions and a generative model (Theorem 5.11)",
    unit="queries",
    resolve=_resolve,
    memory=_memory,
    prepare=lambda point: lsvi.pairs(_cube(point)) if point["learner"] == lsvi.LSVI.name else None,
    theory=theory.bounds,
    checks=_checks,
    rates=(Rate("coordinates"), Rate("rounds")),
    axes=("coordinates", "rounds"),
    default_sweep=(
        {"coordinates": [24, 36, 48, 60], "rounds": 40},
        {"coordinates": [24, 60], "rounds": 40, "learner": "regression", "rewards": "mean"},
    ),
)
