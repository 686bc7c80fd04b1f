"""The `gap` experiment: episodes, or queries, until a learner names a*."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from jaxlb.access import episodic, generative
from jaxlb.experiment import Bound, Check, Experiment, Parameter, Point, Rate
from jaxlb.learner import Learner
from jaxlb.problem import Access, Problem, Public
from jaxlb.problems.gap import checks, construction, learners, named, theory
from jaxlb.problems.gap.geometry import Frame


def uniform_from_bits(key: jax.Array) -> jax.Array:
    """A uniform number from a key's own first 53 bits.

    The loop derives each step's key by `fold_in`, so its bits are already the generator's output for that
    step, and hashing them again would double the cost of a step. It is wrong for a key made from a seed.
    """
    high, low = jax.random.key_data(key)[:2]
    return (high.astype(float) * 2**21 + (low >> 11).astype(float)) * 2.0**-53


def _access(frame: Frame, horizon: Any, secret: jax.Array, kind: str) -> Access:
    """The access, which also counts the actions played at the last level."""
    simulator = construction.simulator(frame, horizon, secret, uniform_from_bits)
    plain = (episodic if kind == "episodic" else generative).access(simulator)

    def answer(key: jax.Array, state: Any, query: Any) -> tuple[Any, Any]:
        position, last_steps = state
        level = jnp.where(query == episodic.RESET, -1, position.level) if kind == "episodic" else query.level
        position, outcome = plain.answer(key, position, query)
        return (position, last_steps + (level == horizon - 1)), outcome

    return replace(
        plain,
        answer=answer,
        allows=lambda state, query: plain.allows(state[0], query),
        charge=lambda state, query: plain.charge(state[0], query),
        start=(plain.start, jnp.zeros((), int)),
        measures=lambda state: {"last_steps": state[1]},
    )


def _problem(secret: jax.Array, point: Point, frame: Frame) -> Problem:
    public = Public(
        frame=frame,
        features=jax.tree_util.Partial(construction.features, frame),
        states=frame.count + 1,
        actions=frame.count,
        horizon=point["horizon"],
        tolerance=point["tolerance"],
        access=point["access"],
    )

    def score(action: jax.Array) -> dict[str, jax.Array]:
        return {"success": action == secret, "failed": (action < 0) | (action >= frame.count)}

    return Problem(public, _access(frame, point["horizon"], secret, point["access"]), score, recommendation=0)


def _resolve(point: Point, learner: Learner) -> Point:
    return {**point, "actions": named.size(point["frame"], point["actions"], point["jitter"])}


def _frame(point: Point) -> Frame:
    return named.build(point["frame"], point["actions"], point["jitter"])


def _prepare(point: Point) -> Frame:
    construction.require_margin(_frame(point), point["tolerance"])
    return _frame(point)


def _budget(point: Point, learner: Learner) -> int:
    sure = learner in (learners.ELIMINATION, learners.LINEAR_SOLVE)
    return point["actions"] * (1 if sure else 20)


def _theory(point: Point, level: float) -> list[Bound]:
    if point["access"] != "episodic":
        return []
    sizes = point["actions"], point["horizon"], _frame(point).coherence + construction.OFFSET
    return [
        Bound("floor", theory.floor(*sizes, level), "floor for every learner"),
        Bound("mean_floor", theory.mean_floor(*sizes), "floor for every learner", statistic="mean"),
        Bound("ideal", theory.ideal_mean(*sizes), "ideal learner", statistic="mean"),
    ]


def _checks(key: jax.Array, point: Point) -> list[Check]:
    return checks.measure(key, _frame(point), point["horizon"], point["tolerance"])


_HORIZONS = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16]

EXPERIMENT = Experiment(
    name="gap",
    description="Q* is linear and the gap is constant, yet episodes grow as min{m, c^H} (Theorem 5.12)",
    parameters=(
        Parameter(
            "frame",
            "kerdock-64",
            "the vectors, as FAMILY-DIM: kerdock, gold, delsarte-goethals (or dg), random or optimized",
            str,
        ),
        construction.ACTIONS,
        construction.HORIZON,
        Parameter("jitter", 0.0, "how far each vector is moved at random", low=0, high=1, static=True),
        Parameter("access", None, "how the MDP is sampled", str, choices=("episodic", "generative")),
        Parameter("tolerance", construction.TOLERANCE, "the loss that only finding a* can avoid", low=0),
    ),
    learners=(learners.ELIMINATION, learners.LINEAR_SOLVE, learners.UNIFORM),
    draw=lambda key, point, frame: jax.random.randint(key, (), 0, frame.count),
    problem=_problem,
    budget=_budget,
    access="episodic",
    unit=lambda point: "episodes" if point["access"] == "episodic" else "queries",
    resolve=_resolve,
    memory=lambda point: named.memory(point["frame"], point["actions"], point["jitter"]),
    prepare=_prepare,
    float32=lambda point: not point["jitter"] and named.parse(point["frame"])[2] is not None,
    theory=_theory,
    checks=_checks,
    rates=(Rate("horizon", over=(1, 5)),),
    axes=("horizon", "actions"),
    statistic="mean",
    default_sweep=({"horizon": _HORIZONS, "access": ["episodic", "generative"]},),
)
