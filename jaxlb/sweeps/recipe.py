"""One run of an experiment, as pure functions of its key and its traced values."""

import json
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp

from jaxlb import loop
from jaxlb.contract import as_arrays
from jaxlb.experiment import Experiment, Point
from jaxlb.learner import Learner
from jaxlb.problem import Problem, seen_in


@dataclass(frozen=True)
class Recipe:
    """All that is static in a run. Points with equal recipes share a compiled program.

    In its methods `values` holds one run's traced parameters, its `seed` and its index `run`.
    """

    experiment: Experiment
    learner: Learner
    static: tuple[tuple[str, Any], ...]
    dtype: str
    capacity: int | None = None

    @classmethod
    def of(cls, experiment: Experiment, learner: Learner, point: Point, dtype: str) -> "Recipe":
        traced = {name for name, parameter in experiment.all_parameters.items() if parameter.traced}
        return cls(experiment, learner, tuple(item for item in point.items() if item[0] not in traced), dtype)

    @property
    def traced(self) -> dict[str, type]:
        """The type of each entry of `values`."""
        parameters = self.experiment.all_parameters.values()
        return {each.name: each.kind for each in parameters if each.traced} | {"seed": int, "run": int}

    def begin(self, values: Point, shared: Any) -> tuple[Any, loop.Run]:
        """Draw the instance and start the learner. The keys depend on the seed and the index alone."""
        key = jax.random.key(values["seed"].astype(jnp.uint32))
        keys = jax.random.split(jax.random.fold_in(key, values["run"].astype(jnp.uint32)), 3)
        world = as_arrays(self.experiment.draw(keys[0], self._point(values), shared), "draw()", "world")
        settings = json.loads(dict(self.static)["settings"])
        problem = self.problem(world, values, shared)
        return world, loop.start(keys[1:], self.learner, problem, values["budget"], settings)

    def problem(self, world: Any, values: Point, shared: Any) -> Problem:
        problem = self.experiment.problem(world, self._point(values), shared)
        if not isinstance(problem, Problem):
            raise ValueError(f"experiment {self.experiment.name}: problem() must return a jaxlb.Problem")
        if self.capacity is not None:
            problem = replace(problem, public=problem.public.replace(capacity=self.capacity))
        return problem if self.dtype == "float64" else seen_in(self.dtype, problem)

    def advance(self, world: Any, run: loop.Run, values: Point, shared: Any) -> loop.Run:
        return loop.advance(self.learner, self.problem(world, values, shared), run)

    def end(self, world: Any, run: loop.Run, values: Point, shared: Any) -> dict[str, jax.Array]:
        return loop.finish(self.learner, self.problem(world, values, shared), run)

    def _point(self, values: Point) -> Point:
        return dict(self.static) | {
            name: value for name, value in values.items() if name not in ("seed", "run")
        }
