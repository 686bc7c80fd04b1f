"""`ucrl2` (Jaksch, Ortner and Auer, 2010): play the best policy of the best model that the data allow.

After t steps, of which N were at a pair, the models that are allowed have

    a mean reward within   c·sqrt(7·ln(2SAt/δ) / 2N)   of r̂, and
    moves within           c·sqrt(14·S·ln(2At/δ) / N)  of P̂, in the 1-norm,

where c is the setting `scale`, and N is at least 1. The paper's task has no end. Here the plan is for H
levels and is made anew for each episode, as in Osband, Russo and Van Roy (2013).
"""

from typing import NamedTuple

import jax.numpy as jnp

from jaxlb.access.whole_episodes import EpisodicPublic, Trajectory
from jaxlb.core import Array, Learner, Settings
from jaxlb.learners.exploring import counts, planning
from jaxlb.learners.settings import DELTA, SCALE, declared, read


class State(NamedTuple):
    scale: Array  # []
    delta: Array  # []
    steps: Array  # [] t
    table: Array  # of `counts`


def init(key: Array, public: EpisodicPublic, settings: Settings, budget: Array) -> State:
    return State(
        scale=read(settings, "scale"),
        delta=read(settings, "delta"),
        steps=jnp.ones(()),
        table=counts.begin(public, counts.pools(public, settings)),
    )


def best_mean(moves: Array, later: Array, distance: Array) -> Array:
    """[A, S] the largest mean of `later` [S], over the laws within `distance` [A, S] of `moves` [S, A, S].

    Half that much chance goes to the best state, and is taken from the worst states first. Moves that are all
    0 get the best state's value.
    """
    worst_first = jnp.argsort(later)
    chances = moves[worst_first]
    left_in_place = jnp.clip(chances.cumsum(axis=0) - distance / 2, 0, chances)
    shortfalls = later.max() - later[worst_first]
    return later.max() - (shortfalls[:, None, None] * left_in_place).sum(axis=0)


def optimistic_plan(public: EpisodicPublic, state: State) -> planning.Plan:
    reward_log = jnp.log(2 * public.states * public.actions * state.steps / state.delta)
    moves_log = jnp.log(2 * public.actions * state.steps / state.delta)

    def choose(level: Array, later: Array) -> tuple[Array, Array]:
        seen = counts.at(state.table, level)
        visits = jnp.maximum(seen.visits, 1)
        bonus = state.scale * planning.with_noise(public, 1.0) * jnp.sqrt(7 * reward_log / (2 * visits))
        distance = state.scale * jnp.sqrt(14 * public.states * moves_log / visits)
        return planning.greedy(public, level, seen.rewards + bonus + best_mean(seen.moves, later, distance))

    return planning.backwards(public, choose)


def act(key: Array, public: EpisodicPublic, state: State) -> tuple[Array, bool]:
    return optimistic_plan(public, state).policy, False


def observe(public: EpisodicPublic, state: State, policy: Array, episode: Trajectory) -> State:
    table = counts.add(public, state.table, episode, note=jnp.zeros_like)
    return state._replace(steps=state.steps + episode.length, table=table)


UCRL2 = Learner(
    "ucrl2",
    init,
    act,
    observe,
    recommend=lambda public, state: counts.sample_plan(public, state.table),
    knows="S, A, H and whether the levels are alike",
    **declared(SCALE, DELTA, pool=None),
    **planning.AGENT,
)
