"""The confidence set as a state that takes one trial at a time, for a loop of your own."""

from functools import partial
from typing import NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.kernels.arguments import (
    Array,
    ArrayLike,
    Index,
    Scalar,
    concrete,
    real_array,
    require_positive,
    require_whole,
)
from jaxlb.kernels.confidence import tracking


class Terms(NamedTuple):
    """What `init` was given."""

    epsilon: Array  # []
    radius: Array  # []
    enough: Array  # []
    tie: Array  # []


class State(NamedTuple):
    """What the trials so far prove. If they contradict the model, or are not valid, the numbers are NaN.

    Attributes:
        widest: The action whose interval of values is widest.
        width: The largest width of any action's interval.
        highest: The action whose interval has the highest upper end.
        loss: The most by which another action's linear value can exceed that of `highest`.
        empty: Whether no θ in the ball fits the trials.
    """

    widest: Array
    width: Array
    highest: Array
    loss: Array
    empty: Array
    terms: Terms
    tracker: tracking.Tracker


def init(
    features: ArrayLike,
    epsilon: Scalar,
    radius: Scalar = 1.0,
    *,
    enough: Scalar = 0.0,
    tie: Scalar = tracking.TIE,
    capacity: int | None = None,
) -> State:
    """Begin to follow the confidence set of `value_bounds`, before any trial. It needs float64.

    Args:
        features: [K, d], with a row for each of K actions.
        epsilon: The error ε, which may be 0.
        radius: The length B of the longest θ.
        enough: A width at which you will stop. Once no interval is wider, the search for the widest is
            skipped, and `width` is only a bound that says so.
        tie: Values this close are equal, and the action of lowest index wins.
        capacity: The most trials that will follow. If that is far below d, giving it makes them cheaper.

    >>> with jax.enable_x64(True):
    ...     state = init(jnp.eye(2), epsilon=0.0)
    ...     state = update(state, jnp.eye(2), action=0, outcome=0.6)
    >>> int(state.widest), round(float(state.width), 3), int(state.highest)
    (1, 1.6, 1)
    """
    features = _checked(features)
    require_positive(radius=radius)
    require_positive(or_zero=True, epsilon=epsilon, enough=enough, tie=tie)
    if capacity is not None:
        require_whole(capacity=capacity)
    terms = Terms(epsilon=_real(epsilon), radius=_real(radius), enough=_real(enough), tie=_real(tie))
    tracker = tracking.begin(features, capacity or features.shape[1])

    # Before any trial the set is the ball, and an action's bounds are ±B‖φ‖.
    upper = tracker.lengths * tracker.longest * terms.radius
    top = upper.max()
    highest = jnp.argmax(upper >= top - terms.tie)
    is_valid = (terms.epsilon >= 0) & (terms.radius > 0)
    return State(
        widest=jnp.argmax(2 * upper >= 2 * top - terms.tie),
        width=jnp.where(is_valid, 2 * top, jnp.nan),
        highest=highest,
        loss=jnp.where(is_valid, top + upper[highest], jnp.nan),
        empty=jnp.array(False),
        terms=terms,
        tracker=tracker,
    )


def update(
    state: State, features: ArrayLike, action: Index, outcome: Scalar, *, method: str = "secular"
) -> State:
    """Add the trial of one action, at a cost of about Kd + d³ operations.

    Args:
        features: Those that `init` was given.
        action: The index of the action that was tried.
        outcome: Its reward.
        method: `"svd"` decomposes the trials with the library's routine, which is slower on a CPU.
    """
    features = _checked(features)
    shape = (len(state.tracker.lengths), state.tracker.data.basis.shape[1])
    if features.shape != shape:
        raise ValueError(f"features must be those of init, of shape {shape}, not {features.shape}")
    if jnp.ndim(action) or not jnp.issubdtype(jnp.result_type(action), jnp.integer):
        raise ValueError("action must be one whole number")
    if concrete(action) and not 0 <= int(action) < len(features):
        raise ValueError(f"action must be from 0 to {len(features) - 1}, not {action}")
    if jnp.ndim(outcome) or jnp.iscomplexobj(outcome):
        raise ValueError("outcome must be one real number")
    if method not in ("secular", "svd"):
        raise ValueError(f"method must be secular or svd, not {method!r}")
    return _update(state, features, jnp.asarray(action), _real(outcome), method)


@partial(jax.jit, static_argnames="method")
def _update(state: State, features: Array, action: Array, outcome: Array, method: str) -> State:
    terms = state.terms
    rank, dim = state.tracker.data.basis.shape
    has_room = (rank == dim) | (state.tracker.trials < rank)
    is_action = (action >= 0) & (action < len(features))

    tracker = tracking.add(state.tracker, features[action], outcome, terms.radius, method)
    tracker, leaders = tracking.leaders(
        tracker, features, terms.epsilon, terms.radius, terms.enough, terms.tie
    )
    # The allowance grows with each trial, so a set that was empty may fill again. It would prove nothing.
    is_valid = is_action & has_room & jnp.isfinite(outcome) & ~leaders.empty & ~jnp.isnan(state.width)
    return State(
        widest=leaders.widest,
        width=jnp.where(is_valid, leaders.largest_width, jnp.nan),
        highest=leaders.highest,
        # A tie may choose an action whose upper bound is not quite the highest.
        loss=jnp.where(is_valid, leaders.its_width + leaders.shortfall, jnp.nan),
        empty=state.empty | leaders.empty,
        terms=terms,
        tracker=tracker,
    )


def _checked(features: ArrayLike) -> Array:
    if jax.dtypes.canonicalize_dtype(float) != np.float64:
        raise ValueError("the confidence set needs float64. Work inside `with jax.enable_x64(True):`")
    features = real_array("features", jnp.asarray(features), "K,d")
    if not features.size:
        raise ValueError(
            f"features must have at least one action and one feature, not shape {features.shape}"
        )
    return _real(features)


def _real(value: ArrayLike) -> Array:
    return _without_derivative(jnp.asarray(value, float))


@jax.custom_jvp
def _without_derivative(value: Array) -> Array:
    """A derivative would pass through the searches, and be wrong without a word."""
    return value


@_without_derivative.defjvp
def _refuse_derivative(primals: tuple[Array], tangents: tuple[Array]) -> NoReturn:
    raise TypeError("init and update have no derivatives. Differentiate confidence.value_bounds instead")
