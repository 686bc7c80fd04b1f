"""Q-learning: after visit N of a pair, Q moves a share (H + 1)/(H + N) of the way to r + V(s′) + bonus.

`optimistic-q` (Jin, Allen-Zhu, Bubeck and Jordan, 2018) starts from top_h, and has the bonus
c·top_h·sqrt(HL/N). `epsilon-greedy` starts from 0, has no bonus, and sometimes plays a uniform action.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.whole_episodes import EpisodicPublic, Trajectory
from jaxlb.core import Array, Learner, Settings
from jaxlb.learners.exploring import counts, planning
from jaxlb.learners.settings import CHANCE, DELTA, SCALE, declared, read

# Places on the table's second axis. Both are in one array, so that a visit is one write.
_Q = 0
_VISITS = 1


class State(NamedTuple):
    scale: Array  # []
    delta: Array  # []
    chance: Array | None  # [] of a uniform action
    table: Array  # [H, 2, A, S] Q and N


def _first_table(public: EpisodicPublic, optimistic: bool) -> Array:
    horizon = int(public.horizon)
    shape = (horizon, 2, public.actions, public.states)
    planning.require_room(math.prod(shape), f"a table of values for {planning.describe(public)}")
    if not optimistic:
        return jnp.zeros(shape)
    tops = planning.top(public, jnp.arange(horizon))
    by_level = jnp.stack([tops, jnp.zeros_like(tops)], axis=1)
    return jnp.broadcast_to(by_level[..., None, None], shape)


def init_optimistic(key: Array, public: EpisodicPublic, settings: Settings, budget: Array) -> State:
    return State(
        scale=read(settings, "scale"),
        delta=read(settings, "delta"),
        chance=None,
        table=_first_table(public, optimistic=True),
    )


def init_greedy(key: Array, public: EpisodicPublic, settings: Settings, budget: Array) -> State:
    return State(
        scale=jnp.zeros(()),
        delta=jnp.ones(()),  # any value would do, since the bonus is multiplied by 0
        chance=read(settings, "chance"),
        table=_first_table(public, optimistic=False),
    )


def recommend(public: EpisodicPublic, state: State) -> Array:
    def best_actions(level: Array, q: Array) -> Array:
        _, actions = planning.greedy(public, level, q)
        return actions

    return jax.vmap(best_actions)(jnp.arange(public.horizon), state.table[:, _Q])


def act(key: Array, public: EpisodicPublic, state: State) -> tuple[Array, bool]:
    policy = recommend(public, state)
    if state.chance is None:
        return policy, False
    # The query is the whole randomised policy, so that its regret is exact.
    shape = (*policy.shape, public.actions)
    available = jnp.broadcast_to(public.allows(*jnp.indices(shape, sparse=True)), shape)
    uniform = available / jnp.maximum(available.sum(axis=2, keepdims=True, dtype=float), 1)
    return state.chance * uniform + (1 - state.chance) * jax.nn.one_hot(policy, public.actions), False


def _value_after(public: EpisodicPublic, table: Array, step: planning.Step) -> Array:
    """V(s′) = min(max Q, top) at the next level, and 0 after the last."""
    next_level = jnp.minimum(step.level + 1, public.horizon - 1)
    q = table[next_level, _Q, :, step.next_state]
    best, _ = planning.greedy(public, next_level, q[:, None], step.next_state[None])
    value = jnp.minimum(best[0], planning.top(public, next_level))
    return jnp.where(step.level + 1 < public.horizon, value, 0)


def observe(public: EpisodicPublic, state: State, policy: Array, episode: Trajectory) -> State:
    horizon = public.horizon

    def learn(table: Array, step: planning.Step) -> Array:
        later = _value_after(public, table, step)
        old = table[step.level, :, step.action, step.state]
        q = old[_Q]
        visits = old[_VISITS] + 1
        width = jnp.sqrt(horizon * counts.confidence(public, visits, state.delta) / visits)
        bonus = state.scale * planning.with_noise(public, planning.top(public, step.level)) * width
        step_size = (horizon + 1) / (horizon + visits)
        q += step_size * (step.reward + later + bonus - q)
        column = jnp.where(step.was_played, jnp.stack([q, visits]), old)
        return planning.put(table, column[None, :, None, None], step.level, 0, step.action, step.state)

    return state._replace(table=planning.each_step(public, episode, learn, state.table))


_KNOWS = "S, A, H and a bound on the return"
OPTIMISTIC_Q = Learner(
    "optimistic-q",
    init_optimistic,
    act,
    observe,
    recommend,
    knows=_KNOWS,
    **declared(SCALE, DELTA),
    **planning.AGENT,
)
EPSILON_GREEDY = Learner(
    "epsilon-greedy",
    init_greedy,
    act,
    observe,
    recommend,
    knows=f"{_KNOWS}; it explores only by chance",
    **declared(CHANCE),
    **planning.AGENT,
)
