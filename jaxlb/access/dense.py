"""Any dense MDP as a `Model`, and as the problem of finding a good policy."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.model import Model, pick
from jaxlb.access.policies import as_policy, value
from jaxlb.access.posing import pose
from jaxlb.access.simulator import OfPair, Outcome, Simulator, Tally
from jaxlb.core import AnyArray, Array, ArrayLike, Index, Problem, PyTree, Scalar
from jaxlb.core.forms import offering_whole_episodes
from jaxlb.kernels import mdp
from jaxlb.kernels.assumptions import checked_features, features_at
from jaxlb.kernels.mdp.sampling import LAWS, check_law, sample_index

__all__ = ["problem"]

# With this few actions, a product with every row of transitions is quicker than gathering the rows wanted.
_FEW_ACTIONS = 4


class Tables(NamedTuple):
    """The arrays of an `mdp.MDP`, with the running sums that episodes are drawn from."""

    transitions: AnyArray  # [S, A, S] or [H, S, A, S]
    cumulative: AnyArray | None  # along the last axis of those; without them each step sums its own row
    rewards: AnyArray  # [S, A] or [H, S, A]
    initial: AnyArray  # [S]


def listed(tables: Tables, horizon: int, all_available: bool, law: str = "exact") -> Model:
    """The model of some tables, with rewards in [0, 1]. See `rescaled` for others.

    Args:
        all_available: Whether no reward is -inf, so that agents need no mask.
        law: How rewards are drawn: "exact", "bernoulli" (0 or 1) or "sign" (-1 or 1).
    """
    transitions = jnp.asarray(tables.transitions, float)
    rewards = jnp.asarray(tables.rewards, float)
    initial = jnp.asarray(tables.initial, float)
    stationary_moves = transitions.ndim == 3
    states, actions = rewards.shape[-2:]

    def mean_reward(level: Index, state: Index, action: Index) -> Array:
        return rewards[state, action] if rewards.ndim == 2 else rewards[level, state, action]

    def row_of(table: Array, level: Index, state: Index, action: Index) -> Array:
        return table[state, action] if stationary_moves else table[level, state, action]

    def move(draws: Array, level: Index, state: Index, action: Index) -> Outcome:
        reward = mean_reward(level, state, action)
        if law != "exact":
            low, high = LAWS[law]
            reward = jnp.where(low + draws[1] * (high - low) < reward, float(high), float(low))
        if tables.cumulative is None:
            cumulative = row_of(transitions, level, state, action).cumsum()
        else:
            cumulative = row_of(jnp.asarray(tables.cumulative, float), level, state, action)
        return Outcome(reward, pick(cumulative, draws[0]), over=jnp.array(False))

    def backup(level: Index, state: Index, action: Index, later: Array) -> Array:
        if stationary_moves and actions <= _FEW_ACTIONS and jnp.ndim(state) > 0:
            mean_later = (transitions @ later)[state, action]
        else:
            mean_later = (row_of(transitions, level, state, action) * later).sum(axis=-1)
        return mean_reward(level, state, action) + mean_later

    def allows(level: Index, state: Index, action: Index) -> Array | bool:
        return True if all_available else mean_reward(level, state, action) > -jnp.inf

    return Model(
        horizon=horizon,
        states=states,
        actions=actions,
        move=move,
        backup=backup,
        start=lambda draws: pick(initial.cumsum(), draws[0]),
        initial=lambda: initial,
        draws=1 if law == "exact" else 2,
        allows=allows,
        top_return=lambda level: 1.0 * (horizon - level),
        stationary=stationary_moves and rewards.ndim == 2,
        stationary_moves=stationary_moves,
    )


def reward_ends(rewards: PyTree) -> PyTree:
    """The least and the largest available reward. If they are equal, the largest is taken as 1 more."""
    library = rewards.__array_namespace__()
    least = library.where(rewards > -jnp.inf, rewards, jnp.inf).min()
    largest = rewards.max()
    return least, library.where(least == largest, least + 1, largest)


def rescaled(plain: Model, least: Scalar, largest: Scalar) -> Model:
    """The same model, whose agents are told the ends of its rewards. Its episodes must never end early."""
    return replace(
        plain,
        top_return=lambda level: largest * (plain.horizon - level),
        least_reward=least,
        reward_range=largest - least,
    )


def lookup(table: AnyArray | None) -> OfPair | None:
    """`public.features`, from a table of them."""
    if table is None:
        return None
    return lambda level, state, action: features_at(jnp.asarray(table), level)[state, action]


def simulator(model: mdp.MDP, law: str = "exact") -> Simulator:
    """A dense MDP, stepped by the samplers of `kernels.mdp`. Rewards are "exact", "bernoulli" or "sign"."""
    check_law(model.rewards, law)

    def step(key: Array, level: Array, state: Array, action: Array) -> Outcome:
        reward, following = mdp.sample_step(key, model, level, state, action, law)
        return Outcome(reward, following, over=jnp.zeros((), bool))

    def tally(key: Array, level: Array, counts: Array) -> Tally:
        paying, moving = jax.random.split(key)
        arrivals = mdp.sample_counts(moving, counts, model.transitions_at(level))
        return Tally(
            rewards=mdp.sample_rewards(paying, model.rewards_at(level), law, counts),
            states=jnp.broadcast_to(jnp.arange(model.states), arrivals.shape),
            counts=arrivals,
        )

    return Simulator(
        horizon=model.horizon,
        states=model.states,
        actions=model.actions,
        reset=lambda key: sample_index(key, model.initial),
        step=step,
        allows=lambda level, state, action: model.rewards_at(level, state, action) > -jnp.inf,
        tally=tally,
    )


def problem(
    model: mdp.MDP,
    access: str,
    tolerance: Scalar,
    *,
    law: str = "exact",
    features: ArrayLike | None = None,
    policies: PyTree = None,
) -> Problem:
    """Pose the task of finding a policy within `tolerance` of the best, in a dense MDP.

    `access` is "episodic" or "generative". The best is the optimal policy, or the best of `policies` if they
    are given, as actions by policy, level and state. The row gets the policy's `value`.
    """
    stepper = simulator(model, law)
    table = None if features is None else checked_features(features, model.available.shape)

    tables = Tables(model.transitions, None, model.rewards, model.initial)
    ends = reward_ends(jnp.asarray(model.rewards)) if law == "exact" else LAWS[law]
    own = rescaled(listed(tables, model.horizon, all_available=False, law=law), *ends)
    if policies is not None:
        own = replace(own, best=partial(_best_of, own, policies))
    posed = pose(own, access, tolerance, features=lookup(table), policies=policies, simulator=stepper)

    def score(policy: PyTree) -> dict[str, PyTree]:
        return {name: column for name, column in posed.score(policy).items() if name != "regret"}

    # Regret is measured against the optimal policy, so a class of policies has no whole episodes.
    whole_episodes = posed.whole_episodes if policies is None else None
    return offering_whole_episodes(replace(posed, score=score), whole_episodes)


def _best_of(model: Model, policies: Array) -> Array:
    return jax.lax.map(lambda each: value(model, as_policy(model, each, "each of policies")), policies).max()
