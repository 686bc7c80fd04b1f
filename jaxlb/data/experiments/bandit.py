"""A user's actions with exact rewards, or a class of reward functions, as an experiment."""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.access.bandit import Bandit, Standard
from jaxlb.core import AnyArray, Array, ArrayLike, Experiment, Parameter, Point, Problem
from jaxlb.data.experiments import builder, units
from jaxlb.kernels import minimax
from jaxlb.kernels.arguments import require_aligned
from jaxlb.learners.bandit import LEARNERS

_ROOM = 1 + 1e-9  # so that rounding cannot leave the fitted θ outside the confidence set


class Fit(NamedTuple):
    """What learners are told by default, and the same model in standard units."""

    epsilon: float
    radius: float
    standard: Standard | None = None


class Shared(NamedTuple):
    functions: AnyArray  # [F, K]
    features: AnyArray | None  # [K, d]
    standard: Standard | None
    rows: AnyArray  # [K] what the user's file calls each action


class World(NamedTuple):
    """The table as one run meets it."""

    order: Array  # [K] the position in the table of each action
    features: Array  # [K, d]
    standard: Standard | None
    rewards: Array  # [K]
    top: Array  # [] of the whole class
    best_if: Array  # [F] each function's best action


def from_features(features: ArrayLike, rewards: ArrayLike) -> Experiment:
    """Make an experiment of one bandit, with a row of `features` and a reward for each action.

    A linear model with weights θ is fitted to them. No intercept is added.

    `epsilon` and `radius`, which learners are told, default to the least uniform error and the length of a θ
    that reaches it. Each run meets the actions in an order of its own, so that ties do not favour any row.
    The built-in learners whiten the features and scale the rewards, so the data's units change nothing.
    """
    require_aligned({"features": features, "rewards": rewards})
    functions = builder.finite_array("rewards", rewards, 1)[None]
    return build(functions, builder.finite_array("features", features, 2))


def from_class(functions: ArrayLike, features: ArrayLike | None = None) -> Experiment:
    """Make an experiment of a known class of reward functions, from which each run draws one.

    `functions` has a row for each, and a column for each of K actions. An action may have d features.

    With `features` [K, d], `epsilon` and `radius` default to the largest over the class. Without, only the
    learners that need no features run.
    """
    functions = builder.finite_array("functions", functions, 2)
    return build(functions, None if features is None else builder.finite_array("features", features, 2))


def build(
    functions: np.ndarray, features: np.ndarray | None, rows: np.ndarray | None = None, fit: Fit | None = None
) -> Experiment:
    """The experiment of some checked arrays. A caller that has fitted them already passes its `fit`."""
    actions = functions.shape[1]
    builder.require_actions(features, actions)
    table = np.zeros((actions, 1)) if features is None else features
    epsilon, radius, standard = fit or _fit(functions, features)
    longest = np.linalg.norm(table, axis=1).max() or 1.0
    given = Shared(functions, features, None, np.arange(actions) if rows is None else rows)
    shared = {"given": given, "standard": given._replace(standard=standard)}
    tolerance = units.robust_range(functions[0]) / 4 if len(functions) == 1 else float(np.ptp(functions)) / 4

    def facts(point: Point) -> dict[str, float]:
        if standard is None or point["units"] == "given":
            return {"dim": table.shape[1], "epsilon": point["epsilon"] / (point["radius"] * longest)}
        relative = (point["epsilon"] / standard.unit + standard.room) / (point["radius"] * standard.stretch)
        return {"dim": standard.features.shape[1], "epsilon": float(relative)}

    return builder.experiment(
        name="bandit-data",
        description="A bandit given as data",
        data=repr((functions.shape, table.shape)).encode() + functions.tobytes() + table.tobytes(),
        former_order="shuffled",
        parameters=(
            Parameter("epsilon", epsilon, "ε, as the learners are told it", low=0),
            Parameter("radius", radius, "B, as the learners are told it", low=1e-100),
            Parameter("tolerance", tolerance, "the loss that is allowed", low=0),
        ),
        learners=sorted(LEARNERS.values(), key=lambda each: features is None and "features" in each.needs),
        draw=_draw,
        problem=_problem,
        reveal=_bandit,
        fallback_budget=lambda point, learner: actions,
        unit="trials",
        memory=lambda point: functions.nbytes + 8 * table.nbytes,
        prepare=lambda point: shared[point["units"]],
        axes=("tolerance", "epsilon"),
        facts=facts,
    )


def _fit(functions: np.ndarray, features: np.ndarray | None) -> Fit:
    if features is None:
        return Fit(epsilon=float(np.abs(functions).max()), radius=1.0)
    fits = [minimax.uniform_fit(features, rewards) for rewards in functions]
    epsilon = max(fit.epsilon for fit in fits) * _ROOM
    radius = max(float(np.linalg.norm(fit.theta)) for fit in fits) * _ROOM or 1.0
    if not features.any():
        return Fit(epsilon, radius)
    whitened, scale = units.standardised(features, functions)
    standard = {
        "features": whitened,
        "stretch": scale.radius / radius,
        "centre": scale.centre,
        "unit": scale.unit,
        "room": scale.epsilon - epsilon / scale.unit,
    }
    return Fit(epsilon, radius, Standard._make(np.asarray(standard[name]) for name in Standard._fields))


def _draw(key: Array, point: Point, shared: Shared) -> World:
    functions, features, standard, _ = shared
    secret_key, order_key = jax.random.split(key)
    order = builder.order(order_key, functions.shape[1], point)
    secret = jax.random.randint(secret_key, (), 0, len(functions))
    return World(
        order=order,
        features=jnp.zeros((len(order), 1)) if features is None else jnp.asarray(features)[order],
        standard=standard and standard._replace(features=jnp.asarray(standard.features)[order]),
        rewards=jnp.asarray(functions)[secret][order],
        top=jnp.max(functions),
        best_if=jnp.argsort(order)[functions.argmax(axis=1)],
    )


def _bandit(world: World, point: Point, shared: Shared) -> Bandit:
    rows = jnp.asarray(shared.rows)[world.order]
    return Bandit(world.features, world.rewards, point["epsilon"], point["radius"], world.top, order=rows)


def _problem(world: World, point: Point, shared: Shared) -> Problem:
    plain = _bandit(world, point, shared).problem(point["tolerance"])
    public = plain.public.replace(standard=world.standard)
    if len(shared.functions) > 1:
        public = public.replace(
            reward_if=lambda secret, action: shared.functions[secret, world.order[action]],
            secrets=len(shared.functions),
            best_if=world.best_if,
        )
    if shared.features is None:
        return replace(plain, public=public.replace(actions=len(world.rewards)), lacks=("features",))
    return replace(plain, public=public)
