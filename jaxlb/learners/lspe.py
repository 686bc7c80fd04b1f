"""Least-squares policy evaluation from offline data, for any features.

Going backward from V̂_H = 0, with sums over the samples of level h:

    θ_h = (Σ φφᵀ + λI)⁺ Σ φ·(reward + V̂_{h+1}(s'))        V̂_h(s) = Σ_a π_h(a|s) θ_h·φ_h(s,a)

`public` holds `features` ([S,A,d] or [H,S,A,d]), `policy` ([S,A] or [H,S,A] probabilities) and `initial`.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.access.simulator import Tally
from jaxlb.kernels.assumptions import features_at
from jaxlb.learner import Learner
from jaxlb.precision import warn_if_narrowed
from jaxlb.problem import Public

__all__ = ["LSPE", "estimate"]


class Evaluation(NamedTuple):
    wanted: jax.Array  # [] samples per level still to ask for
    ridge: jax.Array  # [] λ
    estimate: jax.Array  # []


def estimate(features: Any, policy: Any, initial: Any, data: Tally, ridge: Any = 0.0) -> jax.Array:
    """The policy's estimated value from the start, given the answer to an offline query."""
    warn_if_narrowed(features, policy, initial, data.rewards)
    features, data = jnp.asarray(features), jax.tree.map(jnp.asarray, data)
    policy = jnp.broadcast_to(policy, data.rewards.shape)

    def backward(later: jax.Array, level: jax.Array) -> tuple[jax.Array, None]:
        here, counts = features_at(features, level), data.counts[level].astype(later.dtype)
        totals = data.rewards[level] + (counts * later[data.states[level]]).sum(-1)
        weights = _regress(here.reshape(totals.size, -1), counts.sum(-1).ravel(), totals.ravel(), ridge)
        return (policy[level] * jnp.matmul(here, weights, precision="highest")).sum(-1), None

    last = jnp.zeros(len(initial), jnp.result_type(features, policy, data.rewards, float))
    first, _ = jax.lax.scan(backward, last, jnp.arange(len(policy)), reverse=True)
    return (initial * first).sum()


def _regress(rows: jax.Array, counts: jax.Array, totals: jax.Array, ridge: Any) -> jax.Array:
    """The ridge fit to samples that come as a count and a total per row.

    It factors √n·φ and not Σφφᵀ, in which a pair seen once would drown beside one seen 1e14 times.
    """
    roots = jnp.sqrt(counts)
    left, sizes, right = jnp.linalg.svd(roots[:, None] * rows, full_matrices=False)
    kept = sizes > max(rows.shape) * jnp.finfo(sizes.dtype).eps * sizes[0]
    gains = jnp.where(kept, sizes / (sizes**2 + ridge), 0)
    projected = jnp.matmul(totals / jnp.maximum(roots, 1), left, precision="highest")
    return jnp.matmul(gains * projected, right, precision="highest")


def init(key: jax.Array, public: Public, settings: Mapping[str, Any], budget: jax.Array) -> Evaluation:
    ridge = settings["ridge"]
    if isinstance(ridge, bool) or not isinstance(ridge, Real) or not 0 <= float(ridge) < np.inf:
        raise ValueError(f"ridge must be a finite number, at least 0, not {ridge!r}")
    dtype = jnp.result_type(public.features, float)
    return Evaluation(budget, jnp.asarray(ridge, dtype), jnp.zeros((), dtype))


def act(key: jax.Array, public: Public, state: Evaluation) -> tuple[jax.Array, jax.Array]:
    return state.wanted, state.wanted == 0


def observe(public: Public, state: Evaluation, size: jax.Array, data: Tally) -> Evaluation:
    value = estimate(public.features, public.policy, public.initial, data, state.ridge)
    return Evaluation(state.wanted - size, state.ridge, value.astype(state.estimate.dtype))


LSPE = Learner(
    "lspe",
    init,
    act,
    observe,
    recommend=lambda public, state: state.estimate,
    access="offline",
    settings={"ridge": 0.0},
    fixed_sample=True,
    knows="only the features and the policy",
)
