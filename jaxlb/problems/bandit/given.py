"""A bandit given as data, made an experiment."""

import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.experiment import Experiment, Parameter, Point, Skip
from jaxlb.kernels import minimax
from jaxlb.learner import Learner
from jaxlb.problem import Problem
from jaxlb.problems.bandit.construction import Bandit
from jaxlb.problems.bandit.experiment import default_budget
from jaxlb.problems.bandit.learners import LEARNERS

_ROOM = 1 + 1e-9  # so that rounding cannot leave the fitted θ outside the confidence set


def from_features(features: Any, rewards: Any) -> Experiment:
    """One bandit: features [K, d] with rewards [K].

    `epsilon` and `radius`, which learners are told, default to the least uniform error and the length of a θ
    that reaches it. Each run meets the actions in an order of its own, so that ties do not favour any row.
    """
    rewards = _array("rewards", rewards, 1)
    return _experiment(rewards[None], _array("features", features, 2))


def from_class(functions: Any, features: Any = None) -> Experiment:
    """A known class of reward functions, as a matrix [functions, K]. Each run draws one of them uniformly.

    With `features` [K, d], `epsilon` and `radius` default to the largest over the class. Without, only the
    learners that need no features run.
    """
    functions = _array("functions", functions, 2)
    return _experiment(functions, None if features is None else _array("features", features, 2))


def _experiment(functions: np.ndarray, features: np.ndarray | None) -> Experiment:
    (secrets, actions), known = functions.shape, len(functions) > 1
    if actions < 2:
        raise ValueError("a bandit needs at least 2 actions")
    if features is not None and len(features) != actions:
        raise ValueError(f"features has {len(features)} rows, but there are rewards for {actions} actions")
    table = np.zeros((actions, 1)) if features is None else features
    epsilon, radius = float(np.abs(functions).max()), 1.0
    if features is not None:
        fits = [minimax.uniform_fit(features, rewards) for rewards in functions]
        epsilon = max(fit.epsilon for fit in fits) * _ROOM
        radius = max(float(np.linalg.norm(fit.theta)) for fit in fits) * _ROOM or 1.0
    shared, scale = (
        {"functions": functions, "table": table},
        float(np.linalg.norm(table, axis=1).max()) or 1.0,
    )

    def resolve(point: Point, learner: Learner) -> Point:
        if learner.name == "version-space" and not known:
            raise Skip("learner version-space needs a class of reward functions")
        if features is None and learner.name in LEARNERS.keys() - {"version-space", "uniform"}:
            raise Skip(f"learner {learner.name} needs features")
        return point

    def draw(key: jax.Array, point: Point, shared: Any) -> dict[str, jax.Array]:
        secret_key, order_key = jax.random.split(key)
        order = jax.random.permutation(order_key, actions)
        rewards = shared["functions"][jax.random.randint(secret_key, (), 0, secrets)]
        world = {"order": order, "table": shared["table"][order], "rewards": rewards[order]}
        return world | {
            "top": shared["functions"].max(),
            "best_if": jnp.argsort(order)[shared["functions"].argmax(axis=1)],
        }

    def problem(world: Any, point: Point, shared: Any) -> Problem:
        bandit = Bandit(world["table"], world["rewards"], point["epsilon"], point["radius"], world["top"])
        plain = bandit.problem(point["tolerance"])
        if not known:
            return plain
        public = plain.public.replace(
            reward_if=lambda secret, action: shared["functions"][secret, world["order"][action]],
            secrets=secrets,
            best_if=world["best_if"],
        )
        return Problem(public, plain.access, plain.score, plain.recommendation, plain.track)

    digest = hashlib.sha256(
        repr((functions.shape, table.shape)).encode() + functions.tobytes() + table.tobytes()
    )
    return Experiment(
        name="bandit-data",
        description="A bandit given as data",
        parameters=(
            Parameter("epsilon", epsilon, "ε, as the learners are told it", low=0),
            Parameter("radius", radius, "B, as the learners are told it", low=1e-100),
            Parameter(
                "tolerance", float(np.ptp(functions)) / 4, "how far below the best an answer may be", low=0
            ),
        ),
        learners=sorted(
            LEARNERS.values(), key=lambda each: features is None and each.name != "version-space"
        ),
        draw=draw,
        problem=problem,
        budget=lambda point, learner: default_budget(
            learner, actions, table.shape[1], point["epsilon"] / (point["radius"] * scale)
        ),
        unit="trials",
        resolve=resolve,
        memory=lambda point: functions.nbytes + 6 * table.nbytes,
        prepare=lambda point: shared,
        axes=("tolerance", "epsilon"),
        fingerprint=digest.hexdigest(),
    )


def _array(name: str, values: Any, axes: int) -> np.ndarray:
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers") from None
    if array.ndim != axes or not array.size:
        raise ValueError(f"{name} must be a non-empty array with {axes} axes, not of shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name}{np.argwhere(~np.isfinite(array))[0].tolist()} is not a finite number")
    return array
