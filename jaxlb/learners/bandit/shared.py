"""What several of the bandit's learners do alike: break ties, and remember the best trial."""

from typing import NamedTuple

import chex
import jax.numpy as jnp

from jaxlb.access.bandit import BanditPublic, action_count, tie, view
from jaxlb.core import Array, Facts, Point
from jaxlb.kernels import platforms

# What `satisfied` puts down to rounding. Both are less than the score allows, so its stop is always right.
_TOLERANCE_SLACK = 1e-10
_REWARD_SLACK = 2**-51


class Seen(NamedTuple):
    """The best trial so far."""

    action: Array  # []
    reward: Array  # []
    trials: Array  # []


def first_best(public: BanditPublic, values: Array) -> Array:
    """The lowest index whose value is tied with the highest."""
    chex.assert_rank(values, 1)
    is_tied = values >= values.max() - tie(view(public).tolerance)
    return platforms.first(is_tied)


def nothing_seen(public: BanditPublic) -> Seen:
    features = getattr(public, "features", None)
    return Seen(
        action=jnp.zeros((), int),
        reward=jnp.array(-jnp.inf, float if features is None else features.dtype),
        trials=jnp.zeros((), int),
    )


def see(seen: Seen, action: Array, reward: Array) -> Seen:
    wins_a_tie = (reward == seen.reward) & (action < seen.action)
    is_better = (reward > seen.reward) | wins_a_tie
    return Seen(
        action=jnp.where(is_better, action, seen.action),
        reward=jnp.maximum(reward, seen.reward),
        trials=seen.trials + 1,
    )


def satisfied(public: BanditPublic, seen: Seen) -> Array:
    """Whether a reward within the tolerance of the top has been seen, or every action has."""
    allowed = public.tolerance * (1 + _TOLERANCE_SLACK) + _REWARD_SLACK * abs(public.top)
    return (public.top - seen.reward <= allowed) | (seen.trials == action_count(public))


def ridge_memory(point: Point, facts: Facts) -> int:
    """Four copies of a d × d root in float64."""
    return 4 * 8 * facts["dim"] ** 2
