"""The sample means of a tabular agent, refreshed only at the pairs that it visits.

They lie in one table [H, 3 + S, A, S], whose second axis runs over the fields of a `Level`. A visit then
changes one column, with one write. Where the levels are pooled, the first axis has length 1.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.whole_episodes import EpisodicPublic, Trajectory
from jaxlb.core import Array, Index, Settings, Skip
from jaxlb.learners.exploring import planning

# Places on the table's second axis.
_VISITS = 0
_REWARD = 1
_NOTE = 2
_MOVES = 3  # and the S − 1 after it

_SHORT = 32  # the longest sum that XLA leaves as a plain loop, which reads the moves where they lie


class Level(NamedTuple):
    visits: Array  # [A, S] N, as floats
    rewards: Array  # [A, S] r̂
    note: Array  # [A, S] a function of N that the agent asked to have kept
    moves: Array  # [S, A, S] P̂, with the next state first

    def expected(self, later: Array) -> Array:
        """[A, S] P̂V."""
        if len(later) <= _SHORT:
            return (later[:, None, None] * self.moves).sum(axis=0)
        return jnp.tensordot(later, self.moves, 1)


def pools(public: EpisodicPublic, settings: Settings) -> bool:
    """Whether all levels share their counts. Unless the setting `pool` decides, they do wherever they can."""
    pool = settings["pool"]
    if pool is None:
        return public.stationary
    if not isinstance(pool, bool):
        raise ValueError(f"setting pool must be true or false, not {pool!r}")
    if pool and not public.stationary:
        raise Skip("pool needs an MDP that is the same at every level, and this one is not")
    return pool


def begin(public: EpisodicPublic, pool: bool) -> Array:
    """The table before any visit."""
    levels = 1 if pool else int(public.horizon)
    shape = (levels, _MOVES + public.states, public.actions, public.states)
    planning.require_room(math.prod(shape), f"a table of moves for {planning.describe(public)}")
    return jnp.zeros(shape)


def at(table: Array, level: Index) -> Level:
    is_pooled = len(table) == 1
    return fields(table[0 if is_pooled else level])


def fields(table: Array) -> Level:
    """Of one level, or of all with a leading axis."""
    return Level(
        visits=table[..., _VISITS, :, :],
        rewards=table[..., _REWARD, :, :],
        note=table[..., _NOTE, :, :],
        moves=table[..., _MOVES:, :, :],
    )


def add(public: EpisodicPublic, table: Array, episode: Trajectory, note: Callable[[Array], Array]) -> Array:
    """Count an episode, and keep `note(N)` for each pair that it visited."""
    rows = jnp.arange(table.shape[1])
    column_shape = (1, len(rows), 1, 1)
    keeps_levels_apart = len(table) > 1

    def learn(table: Array, step: planning.Step) -> Array:
        zero = 0 * step.level  # the indices of a slice must share one dtype
        corner = (step.level * keeps_levels_apart, zero, step.action, step.state)
        old = jax.lax.dynamic_slice(table, corner, column_shape, allow_negative_indices=False).ravel()
        visits = old[_VISITS] + 1
        # The reward and the indicator of the next state are both averaged, so one formula serves all rows.
        sample = jnp.where(rows == _REWARD, step.reward, rows == _MOVES + step.next_state)
        means = old + (sample - old) / visits
        new = jnp.where(rows == _NOTE, note(visits), means)
        new = jnp.where(rows == _VISITS, visits, new)
        new = jnp.where(step.was_played, new, old)
        return planning.put(table, new[None, :, None, None], *corner)

    return planning.each_step(public, episode, learn, table)


def plain_plan(
    public: EpisodicPublic,
    table: Array,
    values: Callable[[Level, Array], Array],
    clip: Callable[[Array, Array], Array],
) -> Array:
    """The policy to recommend: that of `values(level's counts, later)` [A, S], with 0 for an untried pair."""

    def choose(level: Array, later: Array) -> tuple[Array, Array]:
        seen = at(table, level)
        q = jnp.where(seen.visits > 0, values(seen, later), 0)
        best, actions = planning.greedy(public, level, q)
        return clip(best, planning.top(public, level)), actions

    return planning.backwards(public, choose).policy


def sample_plan(public: EpisodicPublic, table: Array) -> Array:
    """The best policy of the sample means."""
    return plain_plan(public, table, lambda seen, later: seen.rewards + seen.expected(later), jnp.minimum)


def confidence(public: EpisodicPublic, visits: Array, delta: Array) -> Array:
    """L = ln(2SAH·N(N + 1)/δ). The sum of 1/N(N + 1) is 1, so δ covers every pair, level and N at once."""
    return jnp.log(2.0 * public.states * public.actions * public.horizon * visits * (visits + 1) / delta)
