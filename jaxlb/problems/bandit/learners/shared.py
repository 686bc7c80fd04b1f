"""What several of the bandit's learners do alike."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.kernels.confidence.tracking import TIE
from jaxlb.problem import Public


class Ridge(NamedTuple):
    """Ridge regression, updated one trial at a time. V = XᵀX + λI."""

    root: jax.Array  # [d, d] S with SSᵀ = V⁻¹; unlike V⁻¹ itself it stays positive under rounding
    theta: jax.Array  # [d]
    loss: jax.Array  # [] ‖y − Xθ‖² + λ‖θ‖²


class Seen(NamedTuple):
    """The best trial so far."""

    action: jax.Array  # []
    reward: jax.Array  # []
    trials: jax.Array  # []


def first_best(values: jax.Array) -> jax.Array:
    return jnp.min(jnp.where(values >= values.max() - TIE, jnp.arange(len(values)), len(values) - 1))


def new_ridge(features: jax.Array, ridge: jax.Array | float) -> Ridge:
    dim, dtype = features.shape[1], features.dtype
    root = jnp.eye(dim, dtype=dtype) / jnp.sqrt(jnp.asarray(ridge, dtype))
    return Ridge(root, jnp.zeros(dim, dtype), jnp.zeros((), dtype))


def fit(ridge: Ridge, feature: jax.Array, outcome: jax.Array) -> tuple[Ridge, jax.Array]:
    """Add a trial by Potter's update. Also returns the w by which V⁻¹ falls: V⁻¹ − wwᵀ."""
    whitened = feature @ ridge.root
    gain, error, direction = 1 + whitened @ whitened, outcome - feature @ ridge.theta, ridge.root @ whitened
    root = ridge.root - jnp.outer(direction, whitened) / (gain + jnp.sqrt(gain))
    return Ridge(
        root, ridge.theta + direction * error / gain, ridge.loss + error**2 / gain
    ), direction / jnp.sqrt(gain)


def nothing_seen(public: Public) -> Seen:
    return Seen(jnp.zeros((), int), jnp.array(-jnp.inf, public.features.dtype), jnp.zeros((), int))


def see(seen: Seen, action: jax.Array, reward: jax.Array) -> Seen:
    better = (reward > seen.reward + TIE) | ((reward >= seen.reward - TIE) & (action < seen.action))
    return Seen(
        jnp.where(better, action, seen.action), jnp.where(better, reward, seen.reward), seen.trials + 1
    )


def satisfied(public: Public, seen: Seen) -> jax.Array:
    """Whether a reward within the tolerance of the top has been seen, or every action has."""
    return (public.top - seen.reward <= public.tolerance) | (seen.trials == len(public.features))
