"""What the agents share: their units, greedy choices, and the pass from the last level to the first.

Tables of pairs are laid out [A, S], so that a maximum over actions works on whole rows of states.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp

from jaxlb.access.whole_episodes import EpisodicPublic, Trajectory
from jaxlb.core import Array, Index, PyTree, Scalar, Skip
from jaxlb.kernels import lanes, platforms
from jaxlb.runtime import machine

TIE = 1e-9  # values this close are equal, so that rounding never chooses an action
AGENT: dict[str, Any] = {"access": "episodic", "whole_episodes": True, "budget": 2048, "revision": 2}
_WRITTEN_OUT = 6  # the most actions whose maximum is taken term by term
_BYTES_PER_ENTRY = 4 * 8  # a sweep holds a table of float64 about four times over


class Plan(NamedTuple):
    policy: Array  # [H, S]
    values: Array  # [H + 1, S]


class Step(NamedTuple):
    """One step of an episode. Its reward is in the agent's units."""

    level: Array
    state: Array
    action: Array
    reward: Array
    next_state: Array
    was_played: Array  # if not, the step must change nothing


def require_room(entries: int, what: str) -> None:
    """Skip the point if tables of this many numbers would not fit."""
    try:
        machine.require_memory(_BYTES_PER_ENTRY * entries, what)
    except ValueError as error:
        raise Skip(str(error)) from None


def describe(public: EpisodicPublic) -> str:
    return f"{public.states:,} states, {public.actions:,} actions and {int(public.horizon):,} levels"


def top(public: EpisodicPublic, level: Index) -> Array:
    """top_h in the agent's units, and 0 past the last level."""
    shifted = public.top_return(level) - public.least_reward * (public.horizon - level)
    return jnp.where(level < public.horizon, shifted / public.reward_range, 0.0)


def noise(public: EpisodicPublic) -> Array | None:
    """σ in the agent's units, if rewards have normal noise."""
    return public.noise / public.reward_range if hasattr(public, "noise") else None


def with_noise(public: EpisodicPublic, span: Scalar) -> Scalar:
    """Widen the range of a sample for the noise on its reward, which strays as far as a range of 2σ would."""
    sigma = noise(public)
    return span if sigma is None else jnp.hypot(span, 2 * sigma)


def each_step(
    public: EpisodicPublic, episode: Trajectory, learn: Callable[[PyTree, Step], PyTree], learnt: PyTree
) -> PyTree:
    """Apply `learn(learnt, step)` to an episode's steps, in order. Under `vmap` it may go past their end."""
    rewards = (episode.rewards.astype(float) - public.least_reward) / public.reward_range

    def at_level(level: Array, learnt: PyTree) -> PyTree:
        step = Step(
            level=level,
            state=episode.states[level],
            next_state=episode.states[level + 1],
            action=episode.actions[level],
            reward=rewards[level],
            was_played=level < episode.length,
        )
        return learn(learnt, step)

    return jax.lax.fori_loop(0, lanes.most_trips(episode.length, int(public.horizon)), at_level, learnt)


def greedy(
    public: EpisodicPublic, level: Index, q: Array, states: Array | None = None
) -> tuple[Array, Array]:
    """Each state's best value and its first best action. With no action available, both are 0.

    `q` is [A, S], or has a column for each of `states`.
    """
    actions = jnp.arange(public.actions)[:, None]
    if states is None:
        states = jnp.arange(public.states)
    chex.assert_shape(q, (public.actions, len(states)))
    available = public.allows(level, states[None], actions)
    is_masked = available is not True  # a plain True costs the compiled program nothing
    if is_masked:
        q = jnp.where(available, q, -jnp.inf)

    last_action = public.actions - 1
    if public.actions > _WRITTEN_OUT:
        best = q.max(axis=0)
        action = jnp.where(q >= best - TIE, actions, last_action).min(axis=0)
    else:
        # XLA fuses these terms with the arithmetic around them, where a reduction would be a loop of its own.
        best = reduce(platforms.higher, q)
        action = jnp.full(q.shape[1], last_action)
        for earlier in reversed(range(last_action)):
            action = jnp.where(q[earlier] >= best - TIE, earlier, action)

    if is_masked:
        best = jnp.where(best == -jnp.inf, 0, best)
    return best, action


def blank(public: EpisodicPublic) -> Plan:
    return Plan(
        policy=jnp.zeros((public.horizon, public.states), int),
        values=jnp.zeros((public.horizon + 1, public.states)),
    )


def backwards(
    public: EpisodicPublic,
    choose: Callable[[Array, Array], tuple[Array, Array]],
    old: Plan | None = None,
    levels: Array | None = None,
) -> Plan:
    """Plan by `choose(level, later values) -> values, actions`.

    If only an `old` plan's first `levels` are out of date, the later ones may be kept.
    """
    count = public.horizon if levels is None else lanes.most_trips(levels, int(public.horizon))

    def back(step: Array, plan: Plan) -> Plan:
        level = count - 1 - step
        values, actions = choose(level, plan.values[level + 1])
        return Plan(
            policy=put(plan.policy, actions[None], level), values=put(plan.values, values[None], level)
        )

    return jax.lax.fori_loop(0, count, back, old or blank(public))


def put(table: Array, block: Array, *corner: Index) -> Array:
    """Write a block in place, from a corner whose missing indices are 0.

    `at[].set` is a scatter, which would stop a loop from being one kernel.
    """
    zeros = [0] * (table.ndim - len(corner))
    indices = [jnp.asarray(index, int) for index in (*corner, *zeros)]
    return jax.lax.dynamic_update_slice(table, block, indices, allow_negative_indices=False)
