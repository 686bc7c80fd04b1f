"""Access to labelled examples. `samples` counts them.

Each query asks for `n` fresh examples and costs `n`. Its type says in what form they come.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.kernels import mdp
from jaxlb.machine import require_memory
from jaxlb.problem import Access
from jaxlb.problems.classification.construction import Instance

__all__ = ["ByBlock", "ByState", "OneByOne"]

PAGE = 256  # the most examples that one query can have listed


class OneByOne(NamedTuple):
    """Answered with `Examples`. `n` is at most `PAGE`."""

    n: Any


class ByBlock(NamedTuple):
    """Answered with the counts of each block and label, [k,2], at a cost that `n` does not set."""

    n: Any


class ByState(NamedTuple):
    """Answered with the counts of each state and label, [S,2]."""

    n: Any


class Examples(NamedTuple):
    states: jax.Array  # [PAGE]; -1 after the first n
    labels: jax.Array  # [PAGE]; 0 after the first n


def access(instance: Instance) -> Access:
    def answer(key: jax.Array, nothing: tuple[()], query: Any) -> tuple[tuple[()], Any]:
        if isinstance(query, OneByOne):
            placing, labelling = jax.random.split(key)
            states, wanted = (
                jax.random.randint(placing, (PAGE,), 0, instance.states),
                jnp.arange(PAGE) < query.n,
            )
            labels = jax.random.bernoulli(labelling, instance.chance(states, 1))
            return nothing, Examples(jnp.where(wanted, states, -1), (labels & wanted).astype(int))
        groups = instance.blocks if isinstance(query, ByBlock) else instance.states
        require_memory(256 * groups, f"the counts of {groups} states")
        chances = instance.chance(*jnp.indices((groups, 2))) / groups
        return nothing, mdp.sample_counts(key, query.n, chances.ravel()).reshape(groups, 2)

    def allows(nothing: tuple[()], query: Any) -> jax.Array:
        return (query.n >= 1) & (query.n <= PAGE if isinstance(query, OneByOne) else True)

    return Access(
        answer, OneByOne(0), allows, lambda nothing, query: query.n, other_queries=(ByBlock(0), ByState(0))
    )
