"""One drawn instance as the loop meets it: what is public, how queries are answered, how answers score.

The secret lives only in the closures of `Access` and `Problem.score`, which a learner is never given.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


class CapacityNeeded(Exception):
    """`public.capacity` was read but not set. A sweep then compiles for its largest budget."""


@jax.tree_util.register_pytree_node_class
class Public:
    """What the theorem lets a learner know, as attributes.

    As a pytree, its arrays are leaves, and its Python numbers, text and functions are static.
    """

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        if name == "capacity":
            raise CapacityNeeded("this learner reads public.capacity: give the problem a capacity")
        raise AttributeError(f"public has no {name!r}; it has {', '.join(vars(self))}")

    def __repr__(self) -> str:
        return f"Public({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def replace(self, **fields: Any) -> "Public":
        """A copy with some fields added or changed."""
        return Public(**{**vars(self), **fields})

    def tree_flatten(self) -> tuple[list[Any], Any]:
        arrays = {
            name: value
            for name, value in vars(self).items()
            if any(isinstance(leaf, jax.Array | np.ndarray) for leaf in jax.tree.leaves(value))
        }
        static = tuple((name, value) for name, value in vars(self).items() if name not in arrays)
        return list(arrays.values()), (tuple(arrays), static)

    @classmethod
    def tree_unflatten(cls, layout: Any, arrays: Any) -> "Public":
        names, static = layout
        return cls(**dict(zip(names, arrays, strict=True)), **dict(static))


@dataclass(frozen=True)
class Access:
    """What a query is, what it costs and how it is answered.

    Attributes:
        answer: `(key, state, query) -> state, answer`. The state is the access's own, hidden from learners.
        query: An example query. A learner's must match its structure and shapes, and be whole where it is.
            `None` accepts any.
        allows: `(state, query) -> bool`. A query that is not allowed is never answered: the run fails.
        charge: `(state, query) -> int`, the samples that a query costs.
        start: The state before the first query.
        measures: `state -> {column: scalar}`, added to the run's row.
        other_queries: Examples of further kinds of query: named tuples, told apart by their types. A learner
            keeps to one kind.
    """

    answer: Callable[[jax.Array, Any, Any], tuple[Any, Any]]
    query: Any = None
    allows: Callable[[Any, Any], Any] = lambda state, query: True
    charge: Callable[[Any, Any], Any] = lambda state, query: 1
    start: Any = ()
    measures: Callable[[Any], Mapping[str, Any]] = lambda state: {}
    other_queries: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Problem:
    """An instance, ready for a learner.

    Attributes:
        score: `recommendation -> {column: scalar}`, from exact values. `success` says whether it is right.
            A true `failed` marks one that is no answer at all, such as an index out of range. Every other
            entry becomes a column of the row.
        recommendation: An example recommendation, checked as `Access.query` is.
        track: Whether to score after every query as well, and record `found_at`.
    """

    public: Public
    access: Access
    score: Callable[[Any], Mapping[str, Any]]
    recommendation: Any = None
    track: bool = False


def seen_in(dtype: Any, problem: Problem) -> Problem:
    """The same problem with its public arrays and its answers rounded to `dtype`. Scores stay exact."""

    def rounded(tree: Any) -> Any:
        return jax.tree.map(
            lambda x: jnp.asarray(x, dtype) if jnp.issubdtype(jnp.result_type(x), jnp.floating) else x, tree
        )

    def answer(key: jax.Array, state: Any, query: Any) -> tuple[Any, Any]:
        state, exact = problem.access.answer(key, state, query)
        return state, rounded(exact)

    return replace(problem, public=rounded(problem.public), access=replace(problem.access, answer=answer))
