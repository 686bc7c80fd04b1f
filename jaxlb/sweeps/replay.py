"""One run of a sweep again, with its queries and answers."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from jaxlb import loop, precision
from jaxlb.experiment import Point
from jaxlb.problem import Public
from jaxlb.sweeps.recipe import Recipe

_CHUNK = 512  # steps per compiled call


@dataclass(frozen=True)
class Replay:
    """A run as its learner met it.

    Attributes:
        queries, answers: NumPy arrays, or pytrees of them, with a leading axis over the answered queries.
        row: The run's outcome and measures.
    """

    public: Public
    queries: Any
    answers: Any
    recommendation: Any
    row: dict[str, Any]


def replay(recipe: Recipe, point: Point, seed: int, index: int, jit: bool) -> Replay:
    """Without `jit`, the learner's functions are called on concrete arrays, one step at a time."""
    recipe = replace(recipe, capacity=max(1, point["budget"]))
    with precision.pinned():
        shared = jax.device_put(recipe.experiment.prepare(point))
        given = point | {"seed": seed, "run": index}
        values = {name: jax.numpy.asarray(given[name], kind) for name, kind in recipe.traced.items()}

        def steps(world: Any, run: loop.Run, values: Point, shared: Any) -> tuple[loop.Run, Any]:
            problem = recipe.problem(world, values, shared)

            def one(run: loop.Run, _: None) -> tuple[loop.Run, Any]:
                after = loop.step(recipe.learner, problem, run)
                return after, (run.query, after.answer)

            return jax.lax.scan(one, run, length=_CHUNK if jit else 1)

        with jax.disable_jit(not jit):
            world, run = jax.jit(recipe.begin)(values, shared)
            pieces, advance = list[Any](), jax.jit(steps)
            while not pieces or not run.done:
                run, piece = advance(world, run, values, shared)
                pieces.append(piece)
            row = jax.jit(recipe.end)(world, run, values, shared)
        public = recipe.problem(world, values, shared).public
        queries, answers = jax.tree.map(lambda *each: np.concatenate(each)[: int(run.steps)], *pieces)
        recommendation = jax.device_get(recipe.learner.recommend(public, run.state))
        row = {name: value.item() for name, value in row.items()}
        return Replay(jax.device_get(public), queries, answers, recommendation, row)
