"""Ball search: find one corner near the secret by chance, then read the secret off the ball's edge.

It ignores rewards. A trip through the first round ends the episode exactly when its target is near.

1. SEARCH tests uniform corners until one is near.
2. LEAVE turns that corner's +1 entries to -1 one at a time, until it is not. It is then r from the secret.
3. READ negates each entry in turn. The result is near exactly when that entry was wrong.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.generative import Query
from jaxlb.access.simulator import Outcome
from jaxlb.learner import Learner
from jaxlb.problem import Public
from jaxlb.problems.hypercube import corners, routes

SEARCH, LEAVE, READ = -2, -1, 0


class Search(NamedTuple):
    key: jax.Array
    stage: jax.Array  # [] SEARCH, LEAVE, or READ plus the coordinate being read
    target: jax.Array  # [W] the corner under test
    guess: jax.Array  # [W]
    place: routes.Place


def init(key: jax.Array, public: Public, settings: Mapping[str, Any], budget: jax.Array) -> Search:
    key, first = jax.random.split(key)
    target = routes.far_corner(first, public.cube, public.cube.start.corner)
    return Search(key, jnp.int32(SEARCH), target, target, routes.Place(0, public.start))


def act(key: jax.Array, public: Public, search: Search) -> tuple[Query, jax.Array]:
    stop = search.stage == READ + public.cube.coordinates
    return routes.trip_query(public, search.place, search.target), stop


def observe(public: Public, search: Search, query: Query, answer: Outcome) -> Search:
    cube, near = public.cube, answer.over
    key, stage, target, guess, _ = search

    def single(coordinate: jax.Array) -> jax.Array:
        return corners.single(coordinate, cube.coordinates)

    def redraw() -> tuple[jax.Array, ...]:
        keys = jax.random.split(key)
        return keys[0], stage, routes.far_corner(keys[1], cube, cube.start.corner), guess

    def leave() -> tuple[jax.Array, ...]:
        further = target | single(corners.lowest(~target))
        return key, jnp.int32(LEAVE), further, further

    def read() -> tuple[jax.Array, ...]:
        tested = single(stage)  # empty on arriving from LEAVE
        return key, stage + 1, target ^ tested ^ single(stage + 1), guess ^ jnp.where(near, tested, 0)

    def wait() -> tuple[jax.Array, ...]:
        return key, stage, target, guess

    place, arrived = routes.trip_progress(public, routes.Place(0, public.start), query, answer)
    branch = jnp.select([~jnp.asarray(arrived), stage >= READ, near, stage == LEAVE], [0, 1, 2, 1], 3)
    return Search._make((*jax.lax.switch(branch, [wait, read, leave, redraw]), place))


def recommend(public: Public, search: Search) -> jax.Array:
    return routes.plan_towards(public.cube, search.guess)


BALL_SEARCH = Learner(
    "ball-search",
    init,
    act,
    observe,
    recommend,
    access=("global", "local"),
    knows="the family but not the features; ignores rewards, and finds the secret exactly",
)
