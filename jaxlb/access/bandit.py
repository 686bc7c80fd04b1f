"""A bandit with K actions. `samples` counts trials.

A query is an action's index and is charged 1. The answer is its reward. A recommendation is an index too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

import jax.numpy as jnp

from jaxlb.core import Access, AnyArray, Array, Index, Problem, Public, PyTree, Scalar
from jaxlb.core.columns import RIGHT_ACTIONS, SIMPLE_REGRET
from jaxlb.core.learner import Intervals
from jaxlb.kernels import mdp
from jaxlb.kernels.confidence.tracking import TIE

__all__ = ["Plays"]

TIES_PER_TOLERANCE = 1000  # a tolerance below 1/1000 narrows the tie in proportion

# What a score puts down to rounding: a share of the tolerance, and units in the best reward's last place.
_TOLERANCE_SLACK = 1e-9
_REWARD_ULPS = 8


class BanditPublic(Protocol):
    """Some θ of length at most `radius` fits every reward to within `epsilon`."""

    features: Array  # [K, d]
    epsilon: Array  # []
    radius: Array  # []
    tolerance: Array  # [] how far below the best reward an answer may be
    top: Array  # [] no reward exceeds it
    capacity: int  # the largest budget


class ClassPublic(BanditPublic, Protocol):
    """Where the rewards are one of a known class. If a secret is not its best action, `best_if` is."""

    secrets: int
    reward_if: Callable[[Index, Index], Array]  # of a secret and an action, which broadcast


class NoisyPublic(BanditPublic, Protocol):
    """In `noisy-bandit`. A field that does not apply is `None`.

    With contexts, `features` holds the actions on offer in this round, and a query is an index into them.
    """

    noise: Array  # [] σ
    bernoulli: bool | None  # rewards are 0 or 1. Their σ is then 1/2, which none exceeds.
    fixed: bool | None  # the same actions are on offer in every round, and a query may be `Plays`
    pool: Array | None  # [K, d] every action that can be on offer
    offered: Array | None  # [k] which actions are on offer, as indices below `actions`
    actions: int  # K
    context: Array | None  # [p] in a table of labels, where action a has the feature e_a ⊗ context


class Plays(NamedTuple):
    """A query that plays one action many times. It is charged `times`, and answered with the rewards' sum."""

    action: Index
    times: Index


class Standard(NamedTuple):
    """`public.standard`, on a user's data: the same linear fits, whatever the units of the columns."""

    features: Array  # [K, r] whitened, and the longest has length 1
    stretch: Array  # [] multiplies the radius
    centre: Array  # [] the rewards are less this,
    unit: Array  # [] and then divided by this
    room: Array  # [] added to ε after that, for rounding

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("features",)


class View(NamedTuple):
    """The linear model that a learner works with: in standard units if there are any, and else as given."""

    features: Array
    epsilon: Array
    radius: Array
    tolerance: Array
    outcome: Callable[[Array], Array]  # of an answer


def view(public: BanditPublic) -> View:
    standard = getattr(public, "standard", None)
    if standard is None:
        told: PyTree = vars(public)  # a user's problem may have only the fields that the learner needs
        return View(
            features=told.get("features"),
            epsilon=told.get("epsilon"),
            radius=told.get("radius"),
            tolerance=told_tolerance(public),
            outcome=lambda answer: answer,
        )
    return View(
        features=standard.features,
        epsilon=jnp.maximum(public.epsilon / standard.unit + standard.room, 0),
        radius=public.radius * standard.stretch,
        tolerance=public.tolerance / standard.unit,
        outcome=lambda answer: (answer - standard.centre) / standard.unit,
    )


def reward_bounds(public: BanditPublic, lower: Array, upper: Array) -> tuple[Array, Array]:
    """From bounds on φ·θ in the `view`, bounds on the rewards in their own units."""
    epsilon = view(public).epsilon
    lower = lower - epsilon
    upper = upper + epsilon
    standard = getattr(public, "standard", None)
    if standard is None:
        return lower, upper
    return standard.centre + standard.unit * lower, standard.centre + standard.unit * upper


def intervals_from(value_bounds: Callable[..., tuple[Array, Array]]) -> Intervals:
    """A learner's `intervals`, if it keeps the set of this kernel."""

    def intervals(public: BanditPublic, state: PyTree, queries: Array, answers: Array, count: int) -> PyTree:
        model = view(public)
        played = model.features[queries]
        outcomes = model.outcome(answers)
        lower, upper = value_bounds(model.features, played, outcomes, model.epsilon, model.radius, count)
        return reward_bounds(public, lower, upper)

    return intervals


def on_offer(public: NoisyPublic, values: Array) -> Array:
    """Of a value for each action in the pool, those of the actions on offer."""
    offered = getattr(public, "offered", None)
    return values if offered is None else values[offered]


def pool_index(public: NoisyPublic, query: Array) -> Array:
    """Which action of the pool a query plays."""
    offered = getattr(public, "offered", None)
    return query if offered is None else offered[query]


def action_count(public: BanditPublic) -> int:
    """K, from the features if there are any."""
    features = getattr(public, "features", None)
    return vars(public)["actions"] if features is None else len(features)


def told_tolerance(public: BanditPublic) -> Array:
    """The tolerance, or 0 if there is none. It is for a learner that only breaks ties by it."""
    return vars(public).get("tolerance", 0.0)


def tie(tolerance: Scalar) -> Array:
    """How close two values must be for the lowest index to win: 1e-6, or 0.1% of a finer tolerance."""
    share = jnp.minimum(1, TIES_PER_TOLERANCE * tolerance)
    return TIE * jnp.where(jnp.greater(tolerance, 0), share, 1)


def access(rewards: Array) -> Access:
    def answer(key: Array, nothing: tuple[()], action: Array) -> tuple[tuple[()], Array]:
        return nothing, rewards[action]

    def allows(nothing: tuple[()], action: Array) -> Array:
        return exists(rewards, action)

    return Access(answer, query=0, allows=allows, most_free=None)


def with_regret(rewards: Array, best: Array) -> Access:
    """Each play costs `best` less its reward, and a query may be `Plays`."""

    def answer(key: Array, nothing: tuple[()], query: Array | Plays) -> tuple[tuple[()], Array]:
        plays = _as_plays(query)
        return nothing, plays.times * rewards[plays.action]

    def allows(nothing: tuple[()], query: Array | Plays) -> Array:
        plays = _as_plays(query)
        return exists(rewards, plays.action) & (plays.times > 0)

    def cost(nothing: tuple[()], query: Array | Plays) -> Array:
        plays = _as_plays(query)
        return plays.times * (best - rewards[plays.action])

    return replace(
        access(rewards),
        answer=answer,
        allows=allows,
        charge=lambda nothing, query: _as_plays(query).times,
        cost=cost,
        other_queries=(Plays(0, 0),),
    )


def score(rewards: Array, tolerance: Scalar, action: Array) -> dict[str, Array]:
    """A recommendation is right if it pays within the tolerance of the best reward, up to rounding."""
    best = rewards.max()
    reward_rounding = _REWARD_ULPS * jnp.finfo(jnp.result_type(best, float)).eps * abs(best)
    allowed = tolerance * (1 + _TOLERANCE_SLACK) + reward_rounding
    regret = best - rewards[action]
    is_an_action = exists(rewards, action)
    return {
        "success": is_an_action & (regret <= allowed),
        "failed": ~is_an_action,
        SIMPLE_REGRET: regret,
        RIGHT_ACTIONS: (best - rewards <= allowed).sum(),
    }


def exists(rewards: Array, action: Index) -> Array:
    """Whether an index is that of an action."""
    return jnp.asarray((action >= 0) & (action < len(rewards)))


def _as_plays(query: Array | Plays) -> Plays:
    return query if isinstance(query, Plays) else Plays(action=query, times=1)


@dataclass(frozen=True)
class Bandit:
    """K actions, each with d features and an exact reward.

    A linear model with weights θ values an action at the inner product of θ with its features.

    Attributes:
        table: [K, d] features.
        rewards: [K].
        epsilon, radius: Some θ of length at most `radius` fits every reward to within `epsilon`.
        top: No reward exceeds it.
        reward_if: `(secret, action) -> reward` for secrets 0 to `secrets` − 1, where the class is known.
        best_if: [secrets] each secret's best action, unless that is the secret itself.
        theta: [d] the θ that the rewards were made from, if they were.
        order: [K] for a user's data, the row of the table that each action is.
    """

    table: AnyArray
    rewards: AnyArray
    epsilon: Scalar
    radius: Scalar = 1.0
    top: Scalar = 1.0
    reward_if: Callable[[Index, Index], Array] | None = None
    secrets: int | None = None
    best_if: AnyArray | None = None
    theta: AnyArray | None = None
    order: AnyArray | None = None

    @property
    def features(self) -> Array:
        """[1, K, d], as for any MDP."""
        return jnp.asarray(self.table)[None]

    @property
    def mdp(self) -> mdp.MDP:
        """One state and a horizon of 1."""
        rewards = jnp.asarray(self.rewards)
        stay = jnp.ones((1, len(rewards), 1), rewards.dtype)
        return mdp.MDP(stay, rewards[None], stay[0, 0], 1)

    def problem(self, tolerance: Scalar = 0.25, capacity: int | None = None) -> Problem:
        """The bandit for `jaxlb.start` and `jaxlb.step`. `capacity` is needed if the budget is traced."""
        rewards = jnp.asarray(self.rewards)
        public = Public(
            features=jnp.asarray(self.table),
            epsilon=jnp.asarray(self.epsilon, rewards.dtype),
            radius=jnp.asarray(self.radius, rewards.dtype),
            tolerance=jnp.asarray(tolerance, rewards.dtype),
            top=jnp.asarray(self.top, rewards.dtype),
        )
        if self.reward_if is not None:
            public = public.replace(reward_if=self.reward_if, secrets=self.secrets)
        if self.best_if is not None:
            public = public.replace(best_if=jnp.asarray(self.best_if))
        if capacity is not None:
            public = public.replace(capacity=capacity)
        return Problem(
            public, access(rewards), partial(score, rewards, tolerance), recommendation=0, track=True
        )
