"""`exact`: play the action that could pay most under any model that fits every trial.

An unplayed action pays at most its upper bound + ε. So once that is within the tolerance of the best reward
seen, for every action, the best seen is right. This holds at any ε, and takes at most K trials.
"""

from typing import NamedTuple

import jax.numpy as jnp

from jaxlb.access.bandit import BanditPublic, intervals_from, tie, view
from jaxlb.core import Array, Facts, Learner, Point, Settings
from jaxlb.kernels.exact_set import lazy, value_bounds
from jaxlb.learners.bandit import shared

CONTRADICTED = "no θ within the radius fits every outcome to within ε, so the outcomes contradict the model"


class State(NamedTuple):
    tracker: lazy.Tracker
    seen: shared.Seen
    query: Array  # []
    certain: Array  # [] whether it may stop
    failed: Array  # [] no linear model fits the outcomes


def init(key: Array, public: BanditPublic, settings: Settings, budget: Array) -> State:
    model = view(public)
    capacity = min(public.capacity, len(model.features))
    tracker = lazy.begin(model.features, model.epsilon, model.radius, capacity)
    return State(
        tracker=tracker,
        seen=shared.nothing_seen(public),
        query=shared.first_best(public, tracker.upper * tracker.unit),
        certain=jnp.array(False),
        failed=jnp.array(False),
    )


def act(key: Array, public: BanditPublic, state: State) -> tuple[Array, Array]:
    return state.query, state.certain


def observe(public: BanditPublic, state: State, query: Array, answer: Array) -> State:
    model = view(public)
    tracker = lazy.add(state.tracker, model.features, query, model.outcome(answer))
    seen = shared.see(state.seen, query, answer)
    goal = model.outcome(seen.reward) + model.tolerance - model.epsilon
    tracker, highest, certain = lazy.highest(tracker, model.features, goal, tie(model.tolerance))
    return State(
        tracker=tracker, seen=seen, query=highest, certain=certain & ~tracker.empty, failed=tracker.empty
    )


def recommend(public: BanditPublic, state: State) -> Array:
    return state.seen.action


def memory(point: Point, facts: Facts) -> int:
    """Room for 32 matrices of d × d in float64, for the solver."""
    return 32 * 8 * facts["dim"] ** 2


EXACT = Learner(
    "exact",
    init,
    act,
    observe,
    recommend,
    knows="φ, ε and B; right whenever it stops, and stops within K trials",
    needs=("features", "epsilon", "radius", "tolerance"),
    memory=memory,
    gives_up=CONTRADICTED,
    noiseless=True,
    intervals=intervals_from(value_bounds),
)
