"""Episodic access for an agent that commits to a policy before each episode. `samples` counts episodes.

A query is a policy: whole actions [H, S], or probabilities [H, S, A]. It must pick among the available
actions in every state. It is answered with a `Trajectory`, and its cost is V* less its exact value.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp

from jaxlb.access import policies
from jaxlb.access.model import Model, pick
from jaxlb.access.simulator import MDPPublic
from jaxlb.core import Access, Array, Index, PyTree, Scalar
from jaxlb.kernels import lanes


class Trajectory(NamedTuple):
    """One episode. If it ended early, the entries past its length mean nothing."""

    states: Array  # [H + 1]
    actions: Array  # [H]
    rewards: Array  # [H]
    length: Array  # [] the actions that were played


class Directions(NamedTuple):
    """`public.directions`, where each pair's features are a positive multiple of one of a few rows.

    From a value for each row, `greedy` gives each state's best value and its best action.
    """

    rows: Array  # [N, d]
    greedy: Callable[[Array], tuple[Array, Array]]

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("features",)


class EpisodicPublic(MDPPublic, Protocol):
    """What an exploring agent is told. See `Model`."""

    top_return: Callable[[Index], Scalar]
    stationary: bool
    least_reward: Scalar
    reward_range: Scalar


class Ledger(NamedTuple):
    """The access's state."""

    best: Array  # [] V*
    loss: Array  # [] of the policy that is about to be played
    mistakes: Array  # [] the episodes whose policy lost more than the tolerance
    policy: Array  # [H, S] the last policy without chance
    values: Array  # [H + 1, S] its values


def access(model: Model, tolerance: Scalar) -> Access:
    """Access to a model by whole episodes."""

    def asked(query: PyTree) -> Array:
        return policies.as_policy(model, query, "a query")

    def begin(key: Array, nothing: tuple[()]) -> Ledger:
        return Ledger(
            best=model.optimal_value(),
            loss=jnp.zeros(()),
            mistakes=jnp.zeros((), int),
            policy=jnp.full((model.horizon, model.states), -1),  # differs from every policy at every level
            values=jnp.zeros((model.horizon + 1, model.states)),
        )

    def assess(ledger: Ledger, query: PyTree) -> Ledger:
        policy = asked(query)
        if policy.ndim == 3:
            values = model.values(policy)
        else:
            values = _updated_values(model, ledger, policy)
            ledger = ledger._replace(policy=policy, values=values)
        return ledger._replace(loss=policies.loss(ledger.best, model.at_start(values)))

    def answer(key: Array, ledger: Ledger, query: PyTree) -> tuple[Ledger, Trajectory]:
        is_mistake = ~policies.within_tolerance(ledger.loss, ledger.best, tolerance)
        return ledger._replace(mistakes=ledger.mistakes + is_mistake), play(key, model, asked(query))

    return Access(
        answer=answer,
        allows=lambda ledger, query: policies.is_proper(model, asked(query)).all(axis=1).all(),
        measures=lambda ledger: {"mistakes": ledger.mistakes},
        most_free=None,
        cost=lambda ledger, query: ledger.loss,
        begin=begin,
        assess=assess,
    )


def _updated_values(model: Model, ledger: Ledger, policy: Array) -> Array:
    """[H + 1, S] of whole actions. The levels after the last one that has changed keep their old values."""
    changed = (policy != ledger.policy).any(axis=1)
    stale_levels = jnp.where(changed, jnp.arange(1, model.horizon + 1), 0).max()
    stale_levels = lanes.most_trips(stale_levels, model.horizon)

    def back(step: Array, values: Array) -> Array:
        level = stale_levels - 1 - step
        fresh = model.values_at(level, policy[level], values[level + 1])
        return jax.lax.dynamic_update_index_in_dim(values, fresh, level, 0)

    return jax.lax.fori_loop(0, stale_levels, back, ledger.values)


class _Walk(NamedTuple):
    state: Array  # []
    over: Array  # []


def play(key: Array, model: Model, policy: Array) -> Trajectory:
    """One episode under a policy."""
    # All the episode's uniform numbers are drawn at once: a row for each level, and one for the start.
    randomised = policy.ndim == 3
    per_row = model.draws + 1 if randomised else model.draws
    draws = jax.random.uniform(key, ((model.horizon + 1) * per_row,)).reshape(-1, per_row)

    def step(walk: _Walk, level: Array) -> tuple[_Walk, Trajectory]:
        choice = policy[level, walk.state]
        action = pick(jnp.cumsum(choice), draws[level, -1]) if randomised else choice
        outcome = model.move(draws[level, : model.draws], level, walk.state, action)
        state = jnp.where(walk.over, walk.state, outcome.state)
        reward = jnp.where(walk.over, 0.0, outcome.reward)
        return _Walk(state, walk.over | outcome.over), Trajectory(state, action, reward, length=~walk.over)

    first = jnp.asarray(model.start(draws[-1, : model.draws]), int)
    _, steps = jax.lax.scan(step, _Walk(first, jnp.array(False)), jnp.arange(model.horizon))
    return steps._replace(states=jnp.append(first, steps.states), length=steps.length.sum())
