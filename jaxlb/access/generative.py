"""A generative model: transitions from any state. `samples` counts transitions.

A `Query` costs 1, and is answered with an `Outcome`. Where the simulator has a `tally`, a learner may ask in
`Batch`es instead: one costs the sum of its counts, whatever their size, and is answered with a `Tally`.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.access.simulator import Outcome, Simulator, Tally
from jaxlb.problem import Access

__all__ = ["Batch", "Query"]


class Query(NamedTuple):
    level: Any  # []
    state: Any
    action: Any  # []


class Batch(NamedTuple):
    level: Any  # []
    counts: Any  # [S,A] the transitions wanted from each pair; 0 at a pair that is not allowed


def access(simulator: Simulator) -> Access:
    """Generative access to a simulator."""

    def answer(key: jax.Array, nothing: tuple[()], query: Query | Batch) -> tuple[tuple[()], Outcome | Tally]:
        if isinstance(query, Batch):
            assert simulator.tally is not None
            return nothing, simulator.tally(key, *query)
        reward, state, over = simulator.step(key, *query)
        last = query.level + 1 == simulator.horizon
        return nothing, Outcome(jnp.asarray(reward, float), state, over | last)

    def allows(nothing: tuple[()], query: Query | Batch) -> jax.Array:
        if not isinstance(query, Batch):
            return simulator.accepts(*query)
        states, actions = jnp.indices(query.counts.shape)
        accepted = jnp.vectorize(simulator.accepts)(query.level, states, actions)
        inside = (query.level >= 0) & (query.level < simulator.horizon)
        return inside & ((query.counts == 0) | (accepted & (query.counts > 0))).all()

    def charge(nothing: tuple[()], query: Query | Batch) -> Any:
        if not isinstance(query, Batch):
            return 1
        most = jnp.iinfo(query.counts.dtype).max
        wraps = query.counts.sum(dtype=float) > most / 2  # and so must not come out cheap
        return jnp.where(wraps, most, query.counts.sum())

    state = jax.tree.map(jnp.zeros_like, jax.eval_shape(simulator.reset, jax.random.key(0)))
    others: tuple[Batch, ...] = ()
    if simulator.tally is not None and simulator.states is not None:
        others = (Batch(0, np.broadcast_to(0, (simulator.states, simulator.actions))),)
    return Access(answer, query=Query(0, state, 0), allows=allows, charge=charge, other_queries=others)
