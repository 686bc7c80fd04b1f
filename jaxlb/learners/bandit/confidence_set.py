"""The learners that keep Van Roy and Dong's exact confidence set: `max-width` and `optimistic`.

An action whose upper bound is highest loses at most its own width + 2ε, so both stop at a width of
tolerance − 2ε. Their declarations rest on the facts `dim`, and `epsilon` and `tolerance` for ‖θ‖·‖φ‖ ≤ 1.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from scipy.optimize import brentq

from jaxlb.access.bandit import BanditPublic, intervals_from, tie, view
from jaxlb.core import Array, Bound, Facts, Learner, Point, Settings
from jaxlb.kernels import confidence

_MOST_WITHOUT_SPAN = 64  # up to this many features, working in the trials' span is not worth compiling anew
_ANY_WIDTH = 1e300  # `optimistic` never needs the widest action
_LEAST_SQUARE = 1e-300  # below this, 1/ε² would overflow


class State(NamedTuple):
    known: confidence.State
    failed: Array  # [] the set is empty


def trial_bound(dim: float, epsilon: float) -> float:
    """T = 3d·ln(1 + 1/(dε²)), which is infinite at ε = 0."""
    if epsilon**2 <= _LEAST_SQUARE:
        return math.inf
    return 3 * dim * math.log1p(1 / (dim * epsilon**2))


def least_tolerance(dim: float, epsilon: float) -> float:
    """2ε(1 + √T), the right side of condition (2), for ε > 0."""
    return 2 * epsilon * (1 + math.sqrt(trial_bound(dim, epsilon)))


def theorem_2_applies(dim: float, epsilon: float, tolerance: float) -> bool:
    """Condition (2): tolerance ≥ 2ε(1 + √T). Then T trials suffice."""
    if math.isinf(trial_bound(dim, epsilon)):
        return tolerance > 0
    return tolerance >= least_tolerance(dim, epsilon)


def largest_epsilon(dim: float, tolerance: float) -> float:
    """The ε at which condition (2) first fails."""
    if tolerance <= 0:
        return 0.0
    surely_applies = 1e-9 * tolerance / math.sqrt(dim)
    return brentq(lambda epsilon: tolerance - least_tolerance(dim, epsilon), surely_applies, tolerance)


def theorem_2(point: Point, facts: Facts, level: float) -> list[Bound]:
    if not theorem_2_applies(facts["dim"], facts["epsilon"], facts["tolerance"]):
        return []
    trials = trial_bound(facts["dim"], facts["epsilon"])
    return [Bound("theorem_2", trials, "T trials suffice (Van Roy and Dong)", "upper")]


def default_budget(point: Point, facts: Facts) -> int:
    """max(⌈T⌉, 4d). At ε = 0, where T is infinite, d trials determine θ."""
    least = 4 * facts["dim"]
    bound = trial_bound(facts["dim"], facts["epsilon"])
    return max(math.ceil(bound), least) if math.isfinite(bound) else least


def _goal(public: BanditPublic) -> Array:
    """The width at which a learner may stop."""
    model = view(public)
    return model.tolerance - 2 * model.epsilon


def confidence_learner(name: str, widest: bool, method: str = "secular") -> Learner:
    """Play the widest action, or else the highest. `method` is `spectrum.extend`'s."""

    def init(key: Array, public: BanditPublic, settings: Settings, budget: Array) -> State:
        model = view(public)
        dim = model.features.shape[1]
        known = confidence.init(
            model.features,
            model.epsilon,
            model.radius,
            enough=jnp.maximum(_goal(public), 0) if widest else _ANY_WIDTH,
            tie=tie(model.tolerance),
            capacity=public.capacity if dim > _MOST_WITHOUT_SPAN else None,
        )
        return State(known=known, failed=jnp.isnan(known.width))

    def act(key: Array, public: BanditPublic, state: State) -> tuple[Array, Array]:
        known = state.known
        if widest:
            return known.widest, jnp.maximum(known.width, known.loss) <= _goal(public)
        return known.highest, known.loss <= _goal(public)

    def observe(public: BanditPublic, state: State, query: Array, answer: Array) -> State:
        model = view(public)
        known = confidence.update(state.known, model.features, query, model.outcome(answer), method=method)
        return State(known=known, failed=jnp.isnan(jnp.maximum(known.width, known.loss)))

    return Learner(
        name,
        init=init,
        act=act,
        observe=observe,
        recommend=lambda public, state: state.known.highest,
        knows="φ, ε and B; right whenever it stops",
        needs=("features", "epsilon", "radius", "tolerance"),
        budget=default_budget,
        bounds=theorem_2 if widest else None,
        gives_up="no θ within the radius fits the outcomes to within ε, so the confidence set is empty",
        noiseless=True,
        intervals=intervals_from(confidence.value_bounds),
    )


MAX_WIDTH = confidence_learner("max-width", widest=True)
OPTIMISTIC = confidence_learner("optimistic", widest=False)
