"""The learners that keep Van Roy and Dong's exact confidence set: `max-width` and `optimistic`.

They speak bandit access. `public` has `features` [K, d], `epsilon`, `radius` and `tolerance`. An action whose
upper bound is highest loses at most its own width + 2ε, so both stop at a width of tolerance − 2ε.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.kernels.confidence import tracking
from jaxlb.learner import Learner
from jaxlb.problem import Public


class State(NamedTuple):
    tracker: tracking.Tracker
    query: jax.Array  # []
    certain: jax.Array  # []
    highest: jax.Array  # []
    failed: jax.Array  # [] the set is empty


def confidence_learner(name: str, widest: bool, method: str = "secular") -> Learner:
    """Play the widest action, or else the highest. `method` is `spectrum.extend`'s."""

    def survey(public: Public, tracker: tracking.Tracker) -> State:
        goal = _goal(public)
        narrow = goal if widest else jnp.inf
        tracker, found = tracking.leaders(tracker, public.features, public.epsilon, public.radius, narrow)
        query, width = (found.widest, found.largest_width) if widest else (found.highest, found.its_width)
        failed = found.empty | jnp.isnan(width)
        return State(tracker, query, (width <= goal) & ~failed, found.highest, failed)

    def observe(public: Public, state: State, query: jax.Array, answer: jax.Array) -> State:
        return survey(
            public, tracking.add(state.tracker, public.features[query], answer, public.radius, method)
        )

    return Learner(
        name,
        partial(_init, widest),
        lambda key, public, state: (state.query, state.certain),
        observe,
        lambda public, state: state.highest,
        knows="φ, ε and B; right whenever it stops",
    )


def _goal(public: Public) -> jax.Array:
    return public.tolerance - 2 * public.epsilon


def _init(
    widest: bool, key: jax.Array, public: Public, settings: Mapping[str, Any], budget: jax.Array
) -> State:
    """Before any trial the set is the ball, and an action's bounds are ±B‖φ‖."""
    dim = public.features.shape[1]
    # With fewer trials than dimensions, work in their span. Up to 64 that is not worth compiling anew.
    tracker = tracking.begin(public.features, public.capacity if dim > 64 else dim)
    upper = tracker.lengths * tracker.longest * public.radius
    highest = jnp.argmax(upper >= upper.max() - tracking.TIE)
    query = jnp.argmax(2 * upper >= 2 * upper.max() - tracking.TIE) if widest else highest
    width = 2 * (upper.max() if widest else upper[highest])
    return State(tracker, query, width <= _goal(public), highest, jnp.isnan(width))


MAX_WIDTH = confidence_learner("max-width", widest=True)
OPTIMISTIC = confidence_learner("optimistic", widest=False)
