"""A run's regret over time, recorded at checkpoints that depend on its budget alone.

The checkpoints of a budget n are the distinct values of ⌈n·2^(−j/4)⌉. On the device a curve has a place
for every j, so that one program serves every budget. The host then keeps one place for each checkpoint.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlb.kernels import platforms

_PER_DOUBLING = 4  # checkpoints, so neighbours differ by 19%
PLACES = 47 * _PER_DOUBLING  # the largest budget, 1e14, is below 2^47
STEP = 1 - 2 ** (-1 / _PER_DOUBLING)  # the share of a checkpoint by which the one before it is less
_HALF = _PER_DOUBLING  # the place of ⌈n/2⌉
# Whole doublings are divided out exactly, so that the checkpoints of n/2 are among those of n.
_SHARES = np.array(
    [2 ** -(j % _PER_DOUBLING / _PER_DOUBLING) / 2 ** (j // _PER_DOUBLING) for j in range(PLACES)]
)


class Curve(NamedTuple):
    """Place 0 is the budget, and later places are earlier times."""

    total: Array  # [] the cost of the queries answered so far
    due: Array  # [] the first checkpoint that is not yet recorded
    totals: Array  # [PLACES] NaN until recorded
    correct: Array  # [PLACES] whether the recommendation was right


@lru_cache(maxsize=1024)
def checkpoints(budget: int) -> tuple[np.ndarray, np.ndarray]:
    """The checkpoints in ascending order, and the place of each."""
    return np.unique(np.ceil(budget * _SHARES).astype(np.int64), return_index=True)


def begin(budget: Array) -> Curve:
    return Curve(
        total=jnp.zeros(()),
        due=_times(budget)[-1],
        totals=jnp.full(PLACES, jnp.nan, float),
        correct=jnp.zeros(PLACES, bool),
    )


def extend(
    curve: Curve, budget: Array, samples: Array, charge: Array, cost: Array, correct: Callable[[], Array]
) -> Curve:
    """Add a query that starts after `samples`. Its cost is spread evenly over the samples it is charged.

    `correct` scores the recommendation. That is costly, so it is called only where a checkpoint falls.
    """

    def record(curve: Curve) -> Curve:
        times = _times(budget)
        end = samples + charge
        is_inside = (samples <= times) & (times < end)
        interpolated = curve.total + (times - samples) * (cost / charge)
        return curve._replace(
            totals=jnp.where(is_inside, interpolated, curve.totals),
            due=jnp.where(times < end, budget, times).min(),
            correct=jnp.where(is_inside, correct(), curve.correct),
        )

    curve = platforms.rarely(curve.due < samples + charge, record, curve)
    return curve._replace(total=curve.total + cost)


def close(curve: Curve, budget: Array, samples: Array, rate: Array, correct: Array) -> Curve:
    """Fill in the checkpoints from `samples` on, where each further sample costs `rate`."""
    ahead = _times(budget) - samples
    is_recorded = ahead < 0
    further_cost = jnp.where(ahead > 0, ahead * rate, 0)  # a rate of NaN must not reach the present
    totals = jnp.where(is_recorded, curve.totals, curve.total + further_cost)
    return Curve(
        total=totals[0], due=budget, totals=totals, correct=jnp.where(is_recorded, curve.correct, correct)
    )


def slope(curve: Curve, budget: Array) -> Array:
    """The cost of a sample in the second half of a closed curve."""
    late_samples = budget - _times(budget)[_HALF]
    late_cost = curve.total - curve.totals[_HALF]
    return jnp.where(late_samples > 0, late_cost / jnp.maximum(late_samples, 1), curve.total)


def _times(budget: Array) -> Array:
    """[PLACES]. The budget itself is set apart, since float32 would round a large one."""
    return jnp.ceil(budget * jnp.asarray(_SHARES, float)).astype(int).at[0].set(budget)
