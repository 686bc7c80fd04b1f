"""Least-squares value iteration with a generative model.

From the last level to the first, it spreads an H-th of its budget evenly over the level's pairs, and fits
Q_h to reward + max_a Q_{h+1}(s', a). It recommends the greedy policy, [H,S]. A level takes one `Batch`, so
the cost of a run does not grow with its budget.

Public are `horizon`, `states`, `actions`, and two functions of (level, state, action) that broadcast:
`allows` and `features`. With `features=None` every pair has a value of its own.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.generative import Batch
from jaxlb.access.simulator import Tally
from jaxlb.learner import Learner
from jaxlb.problem import Public

__all__ = ["LSVI"]


def regress(features: jax.Array, counts: Any, sums: jax.Array, ridge: Any = 0.0) -> jax.Array:
    """θ = (Σφφᵀ + λI)⁺ Σφ·target, from `features`, [n,d].

    Row i has `counts[i]` targets that total `sums[i]`. The pseudo-inverse gives 0 where there are no data.
    """
    weighted = features * jnp.asarray(counts, features.dtype)[..., None]
    gram = jnp.matmul(features.T, weighted, precision="highest")
    inverse = jnp.linalg.pinv(gram + ridge * jnp.eye(len(gram), dtype=gram.dtype), hermitian=True)
    return jnp.matmul(inverse, jnp.matmul(sums, features, precision="highest"), precision="highest")


def spread(key: jax.Array, n: jax.Array, allowed: jax.Array) -> jax.Array:
    """Share `n` among the allowed entries of a mask as evenly as possible.

    For the remainder r the entries are cut into r runs, and a random member of each run gets one more.
    """
    flat = allowed.ravel()
    rank, total = jnp.cumsum(flat) - 1, flat.sum()
    each, rest = jnp.divmod(n, total)
    run, runs = rank * rest // total, jnp.maximum(rest, 1)
    first, after = -(-run * total // runs), -(-(run + 1) * total // runs)
    chosen = first + (jax.random.uniform(key, flat.shape)[run] * (after - first)).astype(int)
    return jnp.where(flat, each + ((rest > 0) & (rank == chosen)), 0).reshape(allowed.shape)


class State(NamedTuple):
    level: jax.Array  # [] the next to fit
    values: jax.Array  # [S] the estimate of V at the level after it
    policy: jax.Array  # [H,S]
    budget: jax.Array  # []
    ridge: jax.Array  # []


def init(key: jax.Array, public: Public, settings: Any, budget: jax.Array) -> State:
    if settings["ridge"] < 0:
        raise ValueError(f"ridge must be at least 0, not {settings['ridge']}")
    policy = jnp.zeros((public.horizon, public.states), jnp.int32)
    ridge = jnp.asarray(settings["ridge"], float)
    return State(jnp.asarray(public.horizon - 1), jnp.zeros(public.states), policy, budget, ridge)


def act(key: jax.Array, public: Public, state: State) -> tuple[Batch, jax.Array]:
    level = jnp.maximum(state.level, 0)
    share = (state.budget + level) // public.horizon  # these add up to the budget
    return Batch(level, spread(key, share, _allowed(public, level))), state.level < 0


def observe(public: Public, state: State, batch: Batch, tally: Tally) -> State:
    sums = tally.rewards + (tally.counts * state.values[tally.states]).sum(-1)
    if public.features is None:
        q = sums / jnp.where(batch.counts > 0, batch.counts + state.ridge, 1)
    else:
        rows = public.features(batch.level, *jnp.indices(sums.shape)).reshape(sums.size, -1)
        theta = regress(rows, batch.counts.ravel(), sums.ravel(), state.ridge)
        q = jnp.matmul(rows, theta, precision="highest").reshape(sums.shape)
    allowed = _allowed(public, batch.level)
    q = jnp.where(allowed, q, -jnp.inf)
    policy = state.policy.at[batch.level].set(q.argmax(-1).astype(jnp.int32))
    return state._replace(
        level=state.level - 1, values=jnp.where(allowed.any(-1), q.max(-1), 0), policy=policy
    )


def recommend(public: Public, state: State) -> jax.Array:
    return state.policy


def _allowed(public: Public, level: jax.Array) -> jax.Array:
    shape = public.states, public.actions
    return jnp.broadcast_to(public.allows(level, *jnp.indices(shape)), shape)


LSVI = Learner(
    "lsvi",
    init,
    act,
    observe,
    recommend,
    access="generative",
    settings={"ridge": 0.0},
    fixed_sample=True,
    knows="the features, if any, and the pairs at each level; it samples them evenly and fits Q backwards",
)
