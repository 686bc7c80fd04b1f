"""The bounds of every action, from a table of trials."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.kernels.confidence import dual, spectrum
from jaxlb.precision import warn_if_narrowed


def value_bounds(
    features: Any, queried: Any, outcomes: Any, epsilon: Any, radius: Any = 1.0, count: Any = None
) -> tuple[jax.Array, jax.Array]:
    """The least and the largest φ·θ over Θ = {θ : ‖θ‖ ≤ B, ‖y − Xθ‖² ≤ ε²t}, for each action's φ.

    Args:
        features: [K, d], a row φ per action.
        queried: [t, d], the rows of X.
        outcomes: [t], y.
        epsilon: ε ≥ 0.
        radius: B > 0.
        count: Read only the first `count` trials, so that a fixed buffer works inside `scan`.

    Returns:
        `lower` and `upper`, each [K]. If the data contradict ε or B, the set is empty: `lower` is +∞ and
        `upper` is −∞. A NaN among the trials read gives NaN, and so does a traced argument out of range.

    >>> lower, upper = value_bounds(jnp.eye(2), jnp.array([[1.0, 0.0]]), jnp.array([0.6]), 0.0)
    >>> [round(float(bound), 3) for bound in upper]
    [0.6, 0.8]
    """
    warn_if_narrowed(features, queried, outcomes)
    features, queried, outcomes = map(jnp.asarray, (features, queried, outcomes))
    if features.ndim != 2 or not features.shape[1]:
        raise ValueError(f"features must have shape [actions, dim], not {features.shape}")
    if queried.shape[1:] != features.shape[1:] or outcomes.shape != queried.shape[:1]:
        raise ValueError(
            f"queried must have shape [trials, {features.shape[1]}] and outcomes [trials], not "
            f"{queried.shape} and {outcomes.shape}"
        )
    count = len(outcomes) if count is None else count
    for name, value, allowed, requirement in (
        ("epsilon", epsilon, lambda x: 0 <= x < np.inf, "a number that is at least 0"),
        ("radius", radius, lambda x: 0 < x < np.inf, "a positive number"),
        (
            "count",
            count,
            lambda x: 0 <= x <= len(outcomes) and x % 1 == 0,
            f"a whole number from 0 to {len(outcomes)}",
        ),
    ):
        if jnp.ndim(value) or not (isinstance(value, jax.core.Tracer) or allowed(float(value))):
            raise ValueError(f"{name} must be {requirement}, not {value}")
    dtype = jnp.promote_types(jnp.result_type(features, queried, outcomes, 0.0), jnp.float32)
    return _value_bounds(
        *(jnp.asarray(x, dtype) for x in (features, queried, outcomes, epsilon, radius, count))
    )


@jax.jit
def _value_bounds(
    features: jax.Array,
    queried: jax.Array,
    outcomes: jax.Array,
    epsilon: jax.Array,
    radius: jax.Array,
    count: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    valid = (epsilon >= 0) & (radius > 0) & (count >= 0) & (count <= len(outcomes))
    read = jnp.arange(len(outcomes), dtype=count.dtype) < count
    queried, outcomes = jnp.where(read[:, None], queried, 0), jnp.where(read, outcomes, 0)
    finite = jnp.isfinite(queried).all() & jnp.isfinite(outcomes).all()  # LAPACK may never return otherwise

    scale = jnp.abs(jnp.where(finite, queried, 0)).max(initial=0)
    scale = jnp.where(scale > 0, scale, 1)
    data = spectrum.decompose(jnp.where(finite, queried / scale, 0), outcomes / (scale * radius))
    region = dual.region(data, (epsilon / (scale * radius)) ** 2 * count)

    directions, lengths = spectrum.coordinates(data, features), jnp.linalg.norm(features, axis=1)
    directions = directions / jnp.where(lengths > 0, lengths, 1)
    both = jnp.concatenate([-directions, directions], axis=1)
    start = jnp.full(both.shape[1], jnp.sqrt(region.slack))
    values, _ = dual.maximise(region, both, start, tolerance=jnp.finfo(both.dtype).eps ** 0.75)
    bounds = jnp.where(region.empty, -jnp.inf, values.reshape(2, -1) * (radius * lengths)[None])
    bounds = jnp.where(valid & finite, bounds, jnp.nan)
    return -bounds[0], bounds[1]
