"""The experiment `tree`."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb import core
from jaxlb.access import policies
from jaxlb.access.posing import ACCESSES, MEASURES, pose
from jaxlb.core import (
    Array,
    Bound,
    Check,
    Experiment,
    Index,
    Learner,
    Parameter,
    Point,
    Problem,
    PyTree,
    Rate,
    Skip,
)
from jaxlb.core.columns import Measure
from jaxlb.core.forms import offering_curves, offering_whole_episodes
from jaxlb.learners.exploring import AGENTS
from jaxlb.learners.importance_sampling import IMPORTANCE_SAMPLING
from jaxlb.learners.lsvi import LSVI
from jaxlb.problems.tree import checks, features, theory
from jaxlb.problems.tree.construction import BEST_OTHER_LEAF, LARGEST_HORIZON, Instance, Shape
from jaxlb.problems.tree.learners import MAX_WIDTH, SEARCH

_PLAIN_TOLERANCE = 0.5  # Proposition 5.4's
_FEATURES_TOLERANCE = 0.2  # at 0.5, the tree with policy features would be passed without a query
_FIXED_SAMPLE_HEADROOM = 16  # a budget search may go to this many times H·K, which is about what lsvi needs
_CONTROL = "easy control: these features depend on the secret leaf"


class Shared(NamedTuple):
    """What the runs of a tree with features have in common."""

    rows: np.ndarray  # [K,d] the features of the pairs
    epsilon: np.ndarray  # [] how well they fit the last level
    vectors: np.ndarray  # [S,m]


class World(NamedTuple):
    secret: Array  # []
    leaf_rows: Array | None  # [K,d] the last level's features, if they depend on the secret


def _shape(point: Point) -> Shape:
    return Shape(point["branching"], point["horizon"])


def _resolve(point: Point, learner: Learner) -> Point:
    shape = _shape(point)
    if point["features"] == "none":
        dim = 0
        usual_tolerance = _PLAIN_TOLERANCE
    else:
        dim = features.DEFAULT_DIM if point["dim"] is None else point["dim"]
        usual_tolerance = _FEATURES_TOLERANCE
        try:
            features.vector_length(point["features"], shape.branching, shape.horizon, dim)
        except ValueError as error:
            raise Skip(str(error)) from None
    tolerance = usual_tolerance if point["tolerance"] is None else point["tolerance"]
    return point | {"dim": dim, "tolerance": tolerance}


def _prepare(point: Point) -> Shared | None:
    if point["features"] == "none":
        return None
    return _shared(point["features"], point["horizon"], point["dim"], point["vectors"])


@lru_cache(maxsize=16)
def _shared(kind: str, horizon: int, dim: int, source: str) -> Shared:
    vectors = features.VECTORS[source](horizon, features.vector_length(kind, 2, horizon, dim))
    if kind == "informative":
        epsilon = 0.0
    elif kind == "policy":
        epsilon = 1.0  # these features do not fit the rewards, and θ = 0 errs by 1
    else:
        epsilon = checks.coherence(vectors)
    return Shared(
        rows=np.asarray(features.table(kind, vectors)), epsilon=np.asarray(epsilon), vectors=vectors
    )


def _draw(key: Array, point: Point, shared: PyTree) -> World:
    secret = jax.random.randint(key, (), 0, _shape(point).size)
    leaf_rows = features.informative(shared.rows, secret) if point["features"] == "informative" else None
    return World(secret, leaf_rows)


def _tree(world: World, point: Point, shared: Shared | None) -> Instance:
    vectors = None if shared is None else shared.vectors
    return Instance(_shape(point), world.secret, point["features"], vectors)


def _problem(world: World, point: Point, shared: PyTree) -> Problem:
    tree = _tree(world, point, shared)

    def feature(level: Index, state: Index, action: Index) -> Array:
        row = shared.rows[2 * state + action]
        if world.leaf_rows is None:
            return row
        is_last = jnp.expand_dims(level == tree.shape.horizon - 1, -1)
        return jnp.where(is_last, world.leaf_rows[2 * state + action], row)

    def score(recommendation: Array) -> dict[str, Array]:
        value, named, valid = tree.score(recommendation)
        success = policies.within_tolerance(1 - value, best=1.0, tolerance=point["tolerance"])
        return {"success": success, "value": value, "named": named, "failed": ~valid}

    about_features: dict[str, PyTree] = {}
    if shared is not None:
        about_features = {"features": feature, "epsilon": shared.epsilon, "radius": 1.0}
    posing = partial(
        pose,
        tree.model,
        point["access"],
        point["tolerance"],
        policies=tree.shape,
        simulator=tree.simulator,
        leaves=tree.shape.size,
        **about_features,
    )

    def score_policy(policy: Array) -> dict[str, Array]:
        columns = score(policy)
        return columns | {"regret": policies.loss(jnp.ones(()), columns["value"])}

    def with_curves(shape: tuple[int, ...]) -> Problem | None:
        if len(shape) < 2 or point["access"] != "episodic":  # the learner names leaves
            return None
        return replace(posing(anytime=True), score=score_policy, score_reads_state=False)

    posed = posing()
    plain = offering_whole_episodes(replace(posed, score=score), posed.whole_episodes)
    return offering_curves(plain, with_curves)


def _budget(point: Point, learner: Learner) -> int:
    usual = _shape(point).size
    if learner.fixed_sample:
        usual *= _FIXED_SAMPLE_HEADROOM * point["horizon"]
    return min(usual, core.LARGEST_BUDGET)


def _facts(point: Point) -> dict[str, object]:
    leaves = _shape(point).size
    return {
        "actions": point["branching"],
        "horizon": point["horizon"],
        "dim": point["dim"],
        "policies": leaves,  # a leaf is both a policy and a pair of the last level
        "listed_pairs": leaves,
        "one_path_pays": point["features"] != "policy",
    }


def _theory(point: Point, level: float) -> list[Bound]:
    if point["features"] == "informative":
        return []
    best_other_leaf = BEST_OTHER_LEAF if point["features"] == "policy" else 0.0
    guesses = theory.free_guesses(point["tolerance"], best_other_leaf)
    return [Bound("floor", theory.floor(_shape(point).size, level, guesses), "floor for every learner")]


def _checks(key: Array, point: Point) -> list[Check]:
    hiding, sampling = jax.random.split(key)
    shared = _prepare(point)
    return checks.measure(sampling, _tree(_draw(hiding, point, shared), point, shared))


EXPERIMENT: Experiment = Experiment(
    name="tree",
    description="One rewarding leaf takes A^H samples, even with features (after Du and others; 5.3, 5.4)",
    parameters=(
        Parameter("branching", 2, "A, the actions at each state", int, 2),
        Parameter(
            "horizon", 8, "H, the depth; there are A^H leaves", int, 1, LARGEST_HORIZON, scale="linear"
        ),
        Parameter("features", "none", "all but none need branching 2", str, choices=features.KINDS),
        Parameter("dim", None, f"d: {features.DEFAULT_DIM} by default, and 0 without features", int, 0),
        Parameter("access", None, "by default the learner's own", str, choices=tuple(ACCESSES)),
        Parameter("tolerance", None, "how far below 1 a value may be: 0.5, or 0.2 with features", low=0),
        Parameter("vectors", "random", "those behind the features", str, choices=tuple(features.VECTORS)),
    ),
    learners=(SEARCH, IMPORTANCE_SAMPLING, LSVI, MAX_WIDTH, *AGENTS.values()),
    draw=_draw,
    problem=_problem,
    reveal=_tree,
    scalar=True,
    fallback_budget=_budget,
    unit=lambda point: "episodes" if point["access"] == "episodic" else "queries",
    resolve=_resolve,
    memory=lambda point: 64 * point["dim"] * (_shape(point).size + point["dim"]),
    facts=_facts,
    measures=(*MEASURES, Measure("named", "chance of reaching the secret leaf", low=0, high=1)),
    remark=lambda point: _CONTROL if point["features"] == "informative" else "",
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
