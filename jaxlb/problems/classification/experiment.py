"""The experiment `classification`."""

from typing import Any

import jax
import numpy as np

from jaxlb import checks
from jaxlb.experiment import LARGEST_BUDGET, Bound, Check, Experiment, Parameter, Point, Rate
from jaxlb.kernels import mdp
from jaxlb.learner import Learner
from jaxlb.problem import Problem, Public
from jaxlb.problems.classification import examples, theory
from jaxlb.problems.classification.construction import Instance, check_sizes, instance
from jaxlb.problems.classification.learners import COIN_FLIP, ERM, MOST_TABULATED, PER_STATE

_LISTED_CEILING = 2**14  # of the budget search, where `per-state` must keep every example


def _resolve(point: Point, learner: Learner) -> Point:
    blocks = point["blocks"]
    states = blocks * -(-1024 // blocks) if point["states"] is None else point["states"]
    check_sizes(blocks, states)
    margin = min(2.2 * point["tolerance"], 0.5) if point["margin"] is None else point["margin"]
    return point | {"states": states, "margin": margin}


def _draw(key: jax.Array, point: Point, shared: None) -> jax.Array:
    return jax.random.bernoulli(key, shape=(point["blocks"],)).astype(int)


def _problem(secret: jax.Array, point: Point, shared: None) -> Problem:
    drawn = Instance(point["blocks"], point["states"], point["margin"], secret)

    def score(classifier: Any) -> dict[str, jax.Array]:
        excess, valid = drawn.excess(classifier)
        return {"success": excess <= point["tolerance"] * (1 + 1e-12), "excess": excess, "failed": ~valid}

    public = Public(blocks=drawn.blocks, states=drawn.states, tolerance=point["tolerance"])
    return Problem(public, examples.access(drawn), score)


def _keeps_examples(point: Point) -> bool:
    return point["learner"] == PER_STATE.name and point["states"] > MOST_TABULATED


def _groups(point: Point) -> int:
    return point["states" if point["learner"] == PER_STATE.name else "blocks"]


def _budget(point: Point, learner: Learner) -> int:
    """What Proposition 5.1 asks for, with the learner's own class and δ = 0.001."""
    if _keeps_examples(point):
        return _LISTED_CEILING
    return min(theory.occam_size(_groups(point), point["tolerance"], 1e-3), LARGEST_BUDGET)


def _memory(point: Point) -> float:
    return 64 * (point["budget"] or _LISTED_CEILING) if _keeps_examples(point) else 256 * _groups(point)


def _theory(point: Point, level: float) -> list[Bound]:
    blocks, tolerance = point["blocks"], point["tolerance"]
    bounds = [
        Bound(
            "occam", float(theory.occam_size(blocks, tolerance, 1 - level)), "enough for erm (5.1)", "upper"
        )
    ]
    least = theory.complexity(blocks, point["margin"], tolerance, level)
    if least is not None:
        side: Any = "exact" if point["learner"] == ERM.name else "lower"
        bounds.append(Bound("floor", least, "erm's exact law, the floor for every learner", side))
    return bounds


def _checks(key: jax.Array, point: Point) -> list[Check]:
    """On the dense form. Blocks have equal sizes, so a few states of each show everything."""
    blocks, margin = point["blocks"], point["margin"]
    drawn = instance(blocks, min(point["states"], 4 * blocks), margin, _draw(key, point, None))
    model = drawn.mdp
    best = float(model.initial @ mdp.solve(model).v[0])
    own = float(model.initial @ mdp.evaluate(model, np.resize(drawn.secret, drawn.states)).v[0])
    return [
        Check(
            "least error of any classifier",
            1 - best,
            f"= 1/2 − γ = {0.5 - margin:.6g}",
            abs(best - 0.5 - margin) < 1e-9,
        ),
        Check("excess of the best in the class", best - own, "= 0", abs(best - own) < 1e-9),
        checks.linear_q_pi(key, model, drawn.features, within=0.0),
        *checks.coverage(drawn.features, checks.uniform_pairs(model), required=True),
        checks.linear_q_star(model, drawn.features, within=0.0),
        checks.gap(model, at_least=2 * margin),
    ]


EXPERIMENT = Experiment(
    name="classification",
    description="Learning a classifier needs ln|class|/ε² examples, whatever the states (Proposition 5.1)",
    parameters=(
        Parameter("blocks", 16, "k; the class has 2^k labelings", int, 1),
        Parameter("states", None, "a multiple of blocks, by default the first from 1024", int, 1, 2**60),
        Parameter(
            "margin",
            None,
            "γ: a label is right with chance 1/2 + γ; 2.2 times the tolerance by default",
            low=0,
            high=0.5,
        ),
        Parameter("tolerance", 0.05, "the excess risk allowed", low=1e-9),
    ),
    learners=(ERM, PER_STATE, COIN_FLIP),
    draw=_draw,
    problem=_problem,
    budget=_budget,
    access="examples",
    unit="examples",
    resolve=_resolve,
    memory=_memory,
    theory=_theory,
    checks=_checks,
    rates=(Rate("tolerance", "power"), Rate("blocks", "power"), Rate("states", "power")),
    axes=("tolerance", "states", "blocks", "margin"),
    default_sweep=(
        {"tolerance": [0.1, 0.03, 0.01, 0.003], "states": 256, "learner": ["erm", "per-state", "coin-flip"]},
    ),
)
