"""The arguments that both `value_bounds` take, as one record, and their checks.

Axes: K actions, d features, t trials.
"""

from typing import NamedTuple

import jax.numpy as jnp

from jaxlb.kernels.arguments import (
    Array,
    ArrayLike,
    Index,
    Scalar,
    concrete,
    real_array,
    require_positive,
    warn_if_narrowed,
)


class Trials(NamedTuple):
    """A table of trials, the actions to bound, and what is assumed of the model. All have one dtype."""

    features: Array  # [K, d] φ
    queried: Array  # [t, d] X
    outcomes: Array  # [t] y
    epsilon: Array  # [] ε
    radius: Array  # [] B
    read: Array  # [] how many of the t rows are read


def checked(
    features: ArrayLike,
    queried: ArrayLike,
    outcomes: ArrayLike,
    epsilon: Scalar,
    radius: Scalar,
    count: Index | None,
) -> Trials:
    """Refuse a wrong shape or a concrete value out of range, and bring the rest to one type of float."""
    warn_if_narrowed(features, queried, outcomes, depth=4)
    features = real_array("features", jnp.asarray(features), "K,d")
    queried = real_array("queried", jnp.asarray(queried), "t,d")
    outcomes = real_array("outcomes", jnp.asarray(outcomes), "t")
    rows = len(outcomes)
    dim = features.shape[1]
    if queried.shape != (rows, dim) or dim == 0:
        raise ValueError(
            f"queried must have shape [t,d] = {[rows, dim]} with d ≥ 1, to match outcomes and features"
        )

    if count is None:
        count = rows
    require_positive(radius=radius)
    require_positive(or_zero=True, epsilon=epsilon, count=count)
    if concrete(count) and (float(count) > rows or float(count) % 1):
        raise ValueError(f"count must be a whole number from 0 to {rows}, not {count}")

    dtype = jnp.promote_types(jnp.result_type(features, queried, outcomes, 0.0), jnp.float32)
    return Trials(
        features=jnp.asarray(features, dtype),
        queried=jnp.asarray(queried, dtype),
        outcomes=jnp.asarray(outcomes, dtype),
        epsilon=jnp.asarray(epsilon, dtype),
        radius=jnp.asarray(radius, dtype),
        read=jnp.asarray(count, dtype),
    )


def masked(trials: Trials) -> tuple[Trials, Array]:
    """The trials with every row that is not read made 0, and whether the traced values are valid.

    If they are not valid, every row is made 0, because LAPACK may never return from a NaN.
    """
    rows = len(trials.outcomes)
    is_read = jnp.arange(rows, dtype=trials.read.dtype) < trials.read
    queried = jnp.where(is_read[:, None], trials.queried, 0)
    outcomes = jnp.where(is_read, trials.outcomes, 0)
    in_range = (trials.epsilon >= 0) & (trials.radius > 0) & (trials.read >= 0) & (trials.read <= rows)
    finite = jnp.isfinite(queried).all() & jnp.isfinite(outcomes).all()
    valid = in_range & finite
    safe = trials._replace(queried=jnp.where(valid, queried, 0), outcomes=jnp.where(valid, outcomes, 0))
    return safe, valid
