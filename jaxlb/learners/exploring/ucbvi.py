"""`ucbvi` (Azar, Osband and Munos, 2017): value iteration on the sample means, with a bonus.

Q = r̂ + P̂V + c·bonus, where c is the setting `scale`. With w = sqrt(L/2N), and v the variance of V under P̂:

    hoeffding   top_h·w
    bernstein   sqrt(2vL/N) + 7·top_h·L/3N = 2·sqrt(v)·w + (14/3)·top_h·w²
"""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp

from jaxlb.access.whole_episodes import EpisodicPublic, Trajectory
from jaxlb.core import Array, Learner, Settings
from jaxlb.kernels import platforms
from jaxlb.learners.exploring import counts, planning
from jaxlb.learners.settings import DELTA, SCALE, declared, read


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    scale: Array  # []
    delta: Array  # []
    table: Array  # of `counts`, whose note is w
    bernstein: bool = field(metadata={"static": True})


def init(key: Array, public: EpisodicPublic, settings: Settings, budget: Array) -> State:
    if settings["bonus"] not in ("hoeffding", "bernstein"):
        raise ValueError(f"setting bonus must be hoeffding or bernstein, not {settings['bonus']!r}")
    return State(
        scale=read(settings, "scale"),
        delta=read(settings, "delta"),
        table=counts.begin(public, counts.pools(public, settings)),
        bernstein=settings["bonus"] == "bernstein",
    )


def optimistic_plan(public: EpisodicPublic, state: State) -> planning.Plan:
    def choose(level: Array, later: Array) -> tuple[Array, Array]:
        seen = counts.at(state.table, level)
        top = planning.top(public, level)
        mean = seen.expected(later)
        width = seen.note
        if state.bernstein:
            variance = (seen.moves * (later[:, None, None] - mean) ** 2).sum(axis=0)
            bonus = planning.with_noise(public, 2 * jnp.sqrt(variance)) * width + 14 / 3 * top * width**2
        else:
            bonus = planning.with_noise(public, top) * width
        q = jnp.where(seen.visits > 0, seen.rewards + mean + state.scale * bonus, jnp.inf)
        # Only V is clipped. A clipped Q has the same maximum, but most actions would tie at it.
        best, actions = planning.greedy(public, level, q)
        return platforms.lower(best, top), actions

    return planning.backwards(public, choose)


def act(key: Array, public: EpisodicPublic, state: State) -> tuple[Array, bool]:
    return optimistic_plan(public, state).policy, False


def observe(public: EpisodicPublic, state: State, policy: Array, episode: Trajectory) -> State:
    def width(visits: Array) -> Array:
        return jnp.sqrt(counts.confidence(public, visits, state.delta) / (2 * visits))

    return replace(state, table=counts.add(public, state.table, episode, note=width))


def recommend(public: EpisodicPublic, state: State) -> Array:
    return counts.sample_plan(public, state.table)


UCBVI = Learner(
    "ucbvi",
    init,
    act,
    observe,
    recommend,
    knows="S, A, H and a bound on the return; only hoeffding at a scale from 1 is proved to be optimistic",
    **declared(SCALE, DELTA, bonus="hoeffding", pool=None),
    **planning.AGENT,
)
