"""The experiment `tree`."""

from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.access.dense import ACCESSES
from jaxlb.experiment import LARGEST_BUDGET, Bound, Check, Experiment, Parameter, Point, Rate, Skip
from jaxlb.learner import Learner
from jaxlb.learners.importance_sampling import IMPORTANCE_SAMPLING
from jaxlb.learners.lsvi import LSVI
from jaxlb.problem import Problem, Public
from jaxlb.problems.tree import checks, features, theory
from jaxlb.problems.tree.construction import Instance, Shape, instance
from jaxlb.problems.tree.learners import MAX_WIDTH, SEARCH


class Shared(NamedTuple):
    rows: np.ndarray  # [K,d] the features of the pairs
    epsilon: np.ndarray  # [] how well they fit the last level


def _shape(point: Point) -> Shape:
    return Shape(point["branching"], point["horizon"])


def _resolve(point: Point, learner: Learner) -> Point:
    shape, kind = _shape(point), point["features"]
    tolerance = point["tolerance"]
    if kind == "none":
        if learner is MAX_WIDTH:
            raise Skip("learner max-width needs features: value, model, policy or informative")
        return point | {"dim": 0, "tolerance": 0.5 if tolerance is None else tolerance}
    dim = features.DEFAULT_DIM if point["dim"] is None else point["dim"]
    try:
        features.vector_length(kind, shape.branching, shape.horizon, dim)
    except ValueError as error:
        raise Skip(str(error)) from None
    return point | {"dim": dim, "tolerance": 0.2 if tolerance is None else tolerance}


def _prepare(point: Point) -> Shared | None:
    kind, horizon = point["features"], point["horizon"]
    return (
        None
        if kind == "none"
        else _shared(kind, horizon, features.vector_length(kind, 2, horizon, point["dim"]))
    )


@lru_cache(maxsize=16)
def _shared(kind: str, horizon: int, length: int) -> Shared:
    vectors = features.sign_vectors(horizon, length)
    known = {
        "informative": 0.0,
        "policy": 1.0,
    }  # policy-based features do not fit the rewards: θ = 0 errs by 1
    epsilon = known[kind] if kind in known else checks.coherence(vectors)
    return Shared(np.asarray(features.table(kind, vectors)), np.asarray(epsilon))


def _draw(key: jax.Array, point: Point, shared: Any) -> tuple[jax.Array, jax.Array | None]:
    secret = jax.random.randint(key, (), 0, _shape(point).size)
    return secret, features.informative(shared.rows, secret) if point["features"] == "informative" else None


def _problem(world: Any, point: Point, shared: Any) -> Problem:
    shape, (secret, last) = _shape(point), world
    tree = Instance(shape, secret, point["features"])

    def feature(level: Any, state: Any, action: Any) -> jax.Array:
        row = shared.rows[2 * state + action]
        if last is None:
            return row
        return jnp.where(jnp.expand_dims(level == shape.horizon - 1, -1), last[2 * state + action], row)

    def score(recommendation: jax.Array) -> dict[str, jax.Array]:
        value, named, valid = tree.score(recommendation)
        success = value >= 1 - point["tolerance"] - 1e-12
        return {"success": success, "value": value, "named": named, "failed": ~valid}

    linear = {} if shared is None else {"features": feature, "epsilon": shared.epsilon, "radius": 1.0}
    public = Public(
        horizon=shape.horizon,
        states=shape.states,
        actions=shape.branching,
        leaves=shape.size,
        access=point["access"],
        tolerance=point["tolerance"],
        policies=shape,
        allows=shape.allows,
        features=None,
    )
    return Problem(public.replace(**linear), ACCESSES[point["access"]](tree.simulator), score)


def _budget(point: Point, learner: Learner) -> int:
    leaves = _shape(point).size
    if learner is MAX_WIDTH:
        return min(leaves, 2 * point["dim"])
    return min(16 * leaves * point["horizon"], LARGEST_BUDGET) if learner.fixed_sample else leaves


def _memory(point: Point) -> float:
    per_leaf = {IMPORTANCE_SAMPLING.name: 40, LSVI.name: 160 + 8 * point["horizon"]}.get(point["learner"], 0)
    return _shape(point).size * (per_leaf + 64 * point["dim"]) + 64 * point["dim"] ** 2


def _theory(point: Point, level: float) -> list[Bound]:
    leaves, kind, learner, tolerance = (
        _shape(point).size,
        point["features"],
        point["learner"],
        point["tolerance"],
    )
    bounds = []
    if kind != "informative":
        guesses = theory.free_guesses(tolerance, 0.5 if kind == "policy" else 0.0)
        bounds.append(Bound("floor", theory.floor(leaves, level, guesses), "floor for every learner (5.4)"))
    elif learner == MAX_WIDTH.name:
        bounds.append(Bound("dimension", point["dim"], "d, with informative features", "upper"))
    if learner == SEARCH.name:
        bounds.append(Bound("exact_mean", theory.search_mean(leaves), "(K+1)/2 − 1/K", "exact", "mean"))
    if learner == IMPORTANCE_SAMPLING.name and kind != "policy" and tolerance < 1:
        episodes = theory.importance_sampling_episodes(leaves, 1 - level)
        bounds.append(Bound("exact", episodes, "importance sampling's exact law", "exact"))
    if learner == IMPORTANCE_SAMPLING.name and tolerance > 1e-100:
        size = theory.bernstein_size(point["branching"], point["horizon"], leaves, tolerance, 1 - level)
        bounds.append(Bound("bernstein", float(size), "enough for it (5.3, corrected)", "upper"))
    return bounds


def _checks(key: jax.Array, point: Point) -> list[Check]:
    drawing, policies = jax.random.split(key)
    secret = jax.random.randint(drawing, (), 0, _shape(point).size)
    return checks.measure(
        policies, instance(point["branching"], point["horizon"], secret, point["features"], point["dim"])
    )


EXPERIMENT = Experiment(
    name="tree",
    description="Finding one rewarding leaf needs A^H samples, even with features (Propositions 5.3, 5.4)",
    parameters=(
        Parameter("branching", 2, "A, the actions at each state", int, 2),
        Parameter("horizon", 8, "H, the depth; there are A^H leaves", int, 1, 40, scale="linear"),
        Parameter(
            "features", "none", "the features; all but none need branching 2", str, choices=features.KINDS
        ),
        Parameter(
            "dim", None, f"d, their dimension: {features.DEFAULT_DIM} by default, 0 without any", int, 0
        ),
        Parameter("access", None, "by default the learner's own", str, choices=tuple(ACCESSES)),
        Parameter("tolerance", None, "how far below 1 a value may be: 0.5, or 0.2 with features", low=0),
    ),
    learners=(SEARCH, IMPORTANCE_SAMPLING, LSVI, MAX_WIDTH),
    draw=_draw,
    problem=_problem,
    budget=_budget,
    unit=lambda point: "episodes" if point["access"] == "episodic" else "queries",
    resolve=_resolve,
    memory=_memory,
    prepare=_prepare,
    theory=_theory,
    checks=_checks,
    rates=(Rate("horizon"), Rate("branching", "power")),
    axes=("horizon", "branching", "dim"),
    default_sweep=(
        {"horizon": [2, 4, 6, 8, 10, 12]},
        {"horizon": [2, 4, 6], "learner": ["importance-sampling", "lsvi"]},
        {"horizon": [4, 7, 10], "learner": "max-width", "features": "informative", "dim": 16},
    ),
)
