"""The `bandit` experiment."""

import math
from typing import Any

import jax

from jaxlb.experiment import Bound, Experiment, Parameter, Point, Rate, Skip
from jaxlb.learner import Learner
from jaxlb.problem import Problem
from jaxlb.problems.bandit import checks, construction, theory
from jaxlb.problems.bandit.learners import LEARNERS

DEFAULT_EPSILON = 0.01


def default_budget(learner: Learner, actions: int, dim: int, epsilon: float) -> int:
    """max(⌈T⌉, 4d) for the learners that certify from a confidence set, and K for any other."""
    if learner.name not in ("max-width", "ellipsoid", "optimistic"):
        return actions
    bound = theory.trial_bound(dim, epsilon)
    return max(math.ceil(bound) if math.isfinite(bound) else 0, 4 * dim)


def _resolve(point: Point, learner: Learner) -> Point:
    epsilon, z, root = point["epsilon"], point["z"], math.sqrt(point["dim"])
    if epsilon is not None and z is not None:
        raise ValueError("give epsilon or z, not both")
    if z is None:
        epsilon = DEFAULT_EPSILON if epsilon is None else epsilon
    point = point | ({"epsilon": epsilon, "z": epsilon * root} if z is None else {"epsilon": z / root})
    if point["instance"] == "needle":
        construction.require_needle(point["actions"], point["dim"], point["epsilon"] + 1e-12)
    if point["instance"] == "random" and learner.name == "version-space":
        raise Skip(
            "learner version-space needs a finite class of reward functions, and instance random has none"
        )
    return point


def _prepare(point: Point) -> Any:
    if point["instance"] != "needle":
        return None
    return construction.needle_frame(point["actions"], point["dim"], point["epsilon"] + 1e-12)


def _draw(key: jax.Array, point: Point, frame: Any) -> Any:
    return construction.draw(key, point["actions"], point["dim"], point["epsilon"], point["instance"])


def _problem(world: Any, point: Point, frame: Any) -> Problem:
    return construction.assemble(world, point["epsilon"], point["instance"], frame).problem(
        point["tolerance"]
    )


def _memory(point: Point) -> float:
    actions, dim = point["actions"], point["dim"]
    square = dim**2 if point["learner"] in ("greedy", "ellipsoid") else 0
    return 8 * (6 * actions * dim + 32 * actions + 4 * square)


def _theory(point: Point, level: float) -> list[Bound]:
    actions, dim, epsilon, tolerance = (point[name] for name in ("actions", "dim", "epsilon", "tolerance"))
    bounds = []
    if point["learner"] in ("max-width", "ellipsoid") and theory.theorem_2_applies(dim, epsilon, tolerance):
        bounds.append(
            Bound("theorem_2", theory.trial_bound(dim, epsilon), "Theorem 2: T trials suffice", "upper")
        )
    if point["instance"] == "needle" and tolerance < 1:
        bounds.append(
            Bound("theorem_1", theory.needle_complexity(actions, level), f"Theorem 1: {level:g}K − 1")
        )
        bounds.append(
            Bound("theorem_1_mean", theory.needle_mean(actions), "Theorem 1: about K/2", "lower", "mean")
        )
    return bounds


EXPERIMENT = Experiment(
    name="bandit",
    description="Misspecified linear bandits (Van Roy and Dong, Theorems 1 and 2)",
    parameters=(
        Parameter("instance", "masked", "how the error is spent", str, choices=construction.KINDS),
        construction.ACTIONS,
        construction.DIM,
        construction.EPSILON,
        Parameter("z", None, "ε√d, in place of epsilon", low=0),
        Parameter("tolerance", 0.25, "ε′, how far below the best reward an answer may be", low=0),
    ),
    learners=tuple(LEARNERS.values()),
    draw=_draw,
    problem=_problem,
    budget=lambda point, learner: default_budget(learner, point["actions"], point["dim"], point["epsilon"]),
    unit="trials",
    resolve=_resolve,
    memory=_memory,
    prepare=_prepare,
    float32=lambda point: point["learner"] in ("greedy", "uniform"),
    theory=_theory,
    checks=checks.measure,
    rates=(Rate("dim", "power"), Rate("actions", "power")),
    axes=("epsilon", "z", "dim", "actions"),
    plane="dim",
    default_sweep=(
        {"z": (0.01, 0.03, 0.1, 0.3, 1, 2, 3), "learner": ("max-width", "greedy", "version-space")},
    ),
)
