"""One drawn instance as the loop meets it: what is public, how queries are answered, how answers score.

The secret lives only in the closures of `Access` and `Problem.score`, which a learner is never given.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

PyTree = Any  # arrays in a layout that only their maker knows, such as a learner's state


class Skip(ValueError):
    """No instance exists at a point, or the learner cannot run there. A sweep says why, and goes on."""


class CapacityNeeded(Exception):
    """`public.capacity` was read but not set. A sweep then compiles for its largest budget."""


@jax.tree_util.register_pytree_node_class
class Public:
    """What the theorem lets a learner know, as attributes. Each module of `jaxlb.access` lists its own.

    As a pytree, its arrays are leaves, and its Python numbers, text and functions are static.
    """

    def __init__(self, **fields: PyTree) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> PyTree:
        if name == "capacity":
            raise CapacityNeeded("this learner reads public.capacity: give the problem a capacity")
        raise AttributeError(f"public has no {name!r}; it has {', '.join(vars(self))}")

    def __repr__(self) -> str:
        return f"Public({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def replace(self, **fields: PyTree) -> "Public":
        """A copy with some fields added or changed. A field that is `derived_from` one of them is dropped."""
        kept = {
            name: value
            for name, value in vars(self).items()
            if fields.keys().isdisjoint(getattr(value, "derived_from", ()))
        }
        return Public(**kept | fields)

    def tree_flatten(self) -> tuple[list[PyTree], PyTree]:
        arrays = {name: value for name, value in vars(self).items() if _holds_an_array(value)}
        static = tuple((name, value) for name, value in vars(self).items() if name not in arrays)
        return list(arrays.values()), (tuple(arrays), static)

    @classmethod
    def tree_unflatten(cls, layout: PyTree, arrays: list[PyTree]) -> "Public":
        names, static = layout
        return cls(**dict(zip(names, arrays, strict=True)), **dict(static))


def _holds_an_array(tree: PyTree) -> bool:
    return any(isinstance(leaf, Array | np.ndarray) for leaf in jax.tree.leaves(tree))


class Series(NamedTuple):
    """A measure with several numbers a run. Summaries pass over it."""

    values: Array  # [n]


class Answer(Protocol):
    def __call__(self, key: Array, state: PyTree, query: PyTree, /) -> tuple[PyTree, PyTree]:
        """The access's next state, which learners never see, and the answer."""


class Allows(Protocol):
    def __call__(self, state: PyTree, query: PyTree, /) -> ArrayLike:
        """Whether a query may be asked. If not, it is never answered and the run fails."""


class Charge(Protocol):
    def __call__(self, state: PyTree, query: PyTree, /) -> ArrayLike:
        """The samples that a query costs: a whole number, at least 0."""


class Cost(Protocol):
    def __call__(self, state: PyTree, query: PyTree, /) -> ArrayLike:
        """The regret of a query, from exact values. Learners never see it."""


class Owed(Protocol):
    def __call__(self, state: PyTree, /) -> ArrayLike:
        """The regret that is due if the run ends in this state."""


class Assess(Protocol):
    def __call__(self, state: PyTree, query: PyTree, /) -> PyTree:
        """The state with any work on a query that `cost` and `answer` share."""


class Begin(Protocol):
    def __call__(self, key: Array, start: PyTree, /) -> PyTree:
        """The access's state before the first query, where that is random."""


class Shows(Protocol):
    def __call__(self, state: PyTree, /) -> Mapping[str, PyTree]:
        """The context: fields of `public` that hold for the next query and its answer only."""


class Measures(Protocol):
    def __call__(self, state: PyTree, /) -> Mapping[str, ArrayLike]:
        """Further columns of the run's row, from the access's last state."""


class Score(Protocol):
    def __call__(self, recommendation: PyTree, /) -> Mapping[str, ArrayLike | Series]:
        """Columns of the run's row, from exact values. `success` says whether the recommendation is right.

        A true `failed` marks one that is no answer at all, such as an index out of range.
        """


@dataclass(frozen=True)
class Access:
    """What a query is, what it costs and how it is answered.

    Attributes:
        answer: `(key, state, query)` gives the access's next state, which learners never see, and the answer.
        allows: `(state, query)` says whether the query may be asked. If not, the run fails.
        charge: `(state, query)` gives the samples that it costs.
        measures: `(state)` gives further columns of the run's row.
        query: An example query. A learner's must match its structure and shapes, and be whole where it is.
            `None` accepts any.
        start: The access's state before the first query.
        other_queries: Examples of further kinds of query: named tuples, told apart by their types. A learner
            keeps to one kind.
        most_free: How many free queries in a row a run may ask before it fails, since no budget would end
            it. `None` where `allows` already rules that out.
        cost: With it, a run has a curve of regret, and the columns `cumulative_regret` and `slope`.
        begin: Draws the first state from `start`. It has a key of its own.
        shows: What the learner is shown before each query. `answer` draws the next context into the state.
        assess: Comes before `cost` and `answer`, so that what both need is computed once.
        owed: `(state)` gives the regret that is due when the run ends, as for an episode left unfinished.
    """

    answer: Answer
    query: PyTree = None
    allows: Allows = lambda state, query: True
    charge: Charge = lambda state, query: 1
    start: PyTree = ()
    measures: Measures = lambda state: {}
    other_queries: tuple[PyTree, ...] = ()
    most_free: int | None = 10**6
    cost: Cost | None = None
    begin: Begin | None = None
    shows: Shows | None = None
    assess: Assess | None = None
    owed: Owed | None = None

    def underneath(self) -> "Access":
        """The start of an access that wraps this one, and keeps this one's state in a field named `inner`.

        The functions that only read the state are passed on. The wrapper supplies those that change it.
        """

        def passed_on(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
            return lambda state, *rest: function(state.inner, *rest)

        readers = ("allows", "charge", "measures", "cost", "shows", "owed")
        passed: dict[str, Any] = {
            role: passed_on(getattr(self, role)) for role in readers if getattr(self, role)
        }
        return replace(self, **passed)


@dataclass(frozen=True)
class Problem:
    """An instance, ready for a learner.

    Attributes:
        public, access: What the learner is told, and how its queries are answered.
        score: `(recommendation)` gives columns of the run's row, of which `success` says whether it is right.
        recommendation: An example recommendation, checked as `Access.query` is.
        track: Whether to score after every query as well, and record `found_at`.
        lacks: Fields of `public` that are only placeholders, and so meet no learner's needs.
        score_reads_state: Whether `score` takes the access's state as a second argument.
        commits: Whether a learner that stops early pays the score's `regret` for each sample that is left.
            Otherwise its cumulative regret is not known from there on.
        noisy: Whether answers have noise, so that a learner which assumes exact ones is skipped.
        anytime: Whether each checkpoint's recommendation counts as an answer, so that one run serves every
            budget up to its own. A run that spends the budget then succeeds if it is right, though it has not
            stopped. The access must have a cost.
        whole_episodes: Makes the same problem for a learner whose queries are policies.
        with_curves: What `forms.offering_curves` sets.
        floor: `(δ)` gives the least mean samples, on this instance, of a learner whose `risk` is δ.
    """

    public: Public
    access: Access
    score: Score
    recommendation: PyTree = None
    track: bool = False
    lacks: tuple[str, ...] = ()
    score_reads_state: bool = False
    commits: bool = False
    noisy: bool = False
    anytime: bool = False
    whole_episodes: Callable[[], "Problem"] | None = None
    floor: Callable[[Array], Array] | None = None
    with_curves: Callable[["Problem", tuple[int, ...]], "Problem | None"] | None = None


class Rounded(Problem):
    """What `seen_in` makes. Its maker has already checked that the learner is right in that precision."""


def nth_key(key: Array, number: Array) -> Array:
    """`fold_in` for a number that may pass 2^32, and the same as it below that."""
    if number.dtype.itemsize == 8:
        # `fold_in` reads only the low 32 bits, so the high ones go into the key first.
        words = jax.random.key_data(key) ^ (number >> 32).astype(jnp.uint32)
        key = jax.random.wrap_key_data(words, impl=jax.random.key_impl(key))
    return jax.random.fold_in(key, number)


def seen_in(dtype: DTypeLike, problem: Problem) -> Problem:
    """The same problem with its public arrays and its answers rounded to `dtype`. Scores stay exact."""

    def rounded_leaf(leaf: PyTree) -> PyTree:
        return jnp.asarray(leaf, dtype) if jnp.result_type(leaf).kind == "f" else leaf

    def rounded(tree: PyTree) -> PyTree:
        return jax.tree.map(rounded_leaf, tree)

    def answer(key: Array, state: PyTree, query: PyTree) -> tuple[PyTree, PyTree]:
        state, exact = problem.access.answer(key, state, query)
        return state, rounded(exact)

    access = replace(problem.access, answer=answer)
    if shows := problem.access.shows:
        access = replace(access, shows=lambda state: rounded(shows(state)))
    return replace(Rounded(**vars(problem)), public=rounded(problem.public), access=access)
