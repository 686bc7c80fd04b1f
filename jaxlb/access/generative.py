"""A generative model: one transition from any state. `samples` counts queries.

A query is a `Query` and costs 1. The answer is an `Outcome`.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.simulator import Outcome, Simulator
from jaxlb.problem import Access


class Query(NamedTuple):
    level: Any  # []
    state: Any
    action: Any  # []


def access(simulator: Simulator) -> Access:
    """Generative access to a simulator."""

    def answer(key: jax.Array, nothing: tuple[()], query: Query) -> tuple[tuple[()], Outcome]:
        reward, state, over = simulator.step(key, *query)
        return nothing, Outcome(
            jnp.asarray(reward, float), state, over | (query.level + 1 == simulator.horizon)
        )

    state = jax.tree.map(jnp.zeros_like, jax.eval_shape(simulator.reset, jax.random.key(0)))
    return Access(answer, query=Query(0, state, 0), allows=lambda nothing, query: simulator.accepts(*query))
