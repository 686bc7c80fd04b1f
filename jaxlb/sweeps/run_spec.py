"""One run of an experiment, as pure functions of its key and its traced values."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp

from jaxlb.core import Array, Experiment, Learner, Point, Problem, PyTree, loop
from jaxlb.core.experiment import Draw, Wrap
from jaxlb.core.mistakes import as_arrays, call, explained
from jaxlb.core.problem import seen_in
from jaxlb.store.manifest import decode_settings, encode_settings
from jaxlb.sweeps.grid import Shared

_SETTING = "setting: "  # before a traced setting's name in `values`, which no parameter's flag could have


@dataclass(frozen=True)
class RunSpec:
    """All that is static in a run. Points with equal specs share a compiled program.

    In its methods `values` holds one run's traced parameters and settings, its `seed` and its index `run`.
    """

    draw: Draw
    wrap: Wrap
    learner: Learner
    static: tuple[tuple[str, object], ...]
    traced: tuple[tuple[str, type], ...]  # the type of each entry of `values`
    dtype: str
    code: tuple[str, ...]  # digests, so that a function whose globals have changed is traced anew
    capacity: int | None = None
    recommends: tuple[int, ...] | None = None  # the shape of a recommendation, where the problem asks for it

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        learner: Learner,
        point: Point,
        dtype: str,
        code: tuple[str, ...],
        traced_settings: Sequence[str] = (),
        demanding: bool = False,
    ) -> "RunSpec":
        """For a `demanding` learner, the parameters that are static on demand are static."""
        traced = {
            name: parameter.kind
            for name, parameter in experiment.all_parameters.items()
            if parameter.traced and not (demanding and parameter.static_on_demand)
        }
        if traced_settings:
            settings = decode_settings(point["settings"])
            traced |= {_SETTING + name: type(settings[name]) for name in traced_settings}
            static_settings = {name: value for name, value in settings.items() if name not in traced_settings}
            point = point | {"settings": encode_settings(static_settings)}
        return cls(
            draw=experiment.draw,
            wrap=experiment.problem,
            learner=learner,
            static=tuple((name, value) for name, value in point.items() if name not in traced),
            traced=(*traced.items(), ("seed", int), ("run", int)),
            dtype=dtype,
            code=code,
        )

    @property
    def settings(self) -> list[str]:
        """The names of the traced settings."""
        return [name.removeprefix(_SETTING) for name, _ in self.traced if name.startswith(_SETTING)]

    def values(self, point: Point) -> Point:
        """A point, with each traced setting as an entry of its own."""
        return point | {_SETTING + name: decode_settings(point["settings"])[name] for name in self.settings}

    def settled(self, shared: Shared) -> "RunSpec":
        """With `recommends` filled in, which takes tracing the learner's start."""
        if "episodic" not in self.learner.accesses or self.learner.whole_episodes:
            return self

        def recommendation(values: Point, shared: Shared) -> PyTree:
            world, run = self.begin(values, shared)
            problem = self.problem(world, values, shared)
            if problem.with_curves is None:
                return None
            return call(self.learner, "recommend", loop.shown(problem, run.hidden), run.state)

        values = {name: jax.ShapeDtypeStruct((), kind) for name, kind in self.traced}
        layout = jax.eval_shape(recommendation, values, shared)
        return replace(self, recommends=getattr(layout, "shape", None))

    def begin(self, values: Point, shared: Shared) -> tuple[PyTree, loop.Run]:
        """Draw the instance and start the learner. The keys depend on the seed and the index alone."""
        sweep_key = jax.random.key(values["seed"].astype(jnp.uint32))
        run_key = jax.random.fold_in(sweep_key, values["run"].astype(jnp.uint32))
        keys = jax.random.split(run_key, 3)  # for the instance, the learner and the noise
        point = self._point(values)
        drawn = explained("draw()", self.draw, keys[0], point, shared.prepared)
        world = as_arrays(drawn, "draw()", "world")
        problem = self.problem(world, values, shared)
        settings = json.loads(point["settings"])  # a copy of its own, since the learner may change it
        settings |= {name: _weakly_typed(values[_SETTING + name]) for name in self.settings}
        return world, loop.start(keys[1:], self.learner, problem, values["budget"], settings)

    def problem(self, world: PyTree, values: Point, shared: Shared) -> Problem:
        """The problem as this learner meets it."""
        problem = explained("problem()", self.wrap, world, self._point(values), shared.prepared)
        if not isinstance(problem, Problem):
            raise ValueError("an experiment's problem() must return a jaxlb.Problem")
        problem = loop.posed(self.learner, problem)
        if problem.with_curves and self.recommends is not None:
            problem = problem.with_curves(problem, self.recommends) or problem
        further_fields = dict(shared.requested)
        if self.capacity is not None:
            further_fields["capacity"] = self.capacity
        if further_fields:
            problem = replace(problem, public=problem.public.replace(**further_fields))
        return problem if self.dtype == "float64" else seen_in(self.dtype, problem)

    def advance(self, world: PyTree, run: loop.Run, values: Point, shared: Shared) -> loop.Run:
        return loop.advance(self.learner, self.problem(world, values, shared), run)

    def end(self, world: PyTree, run: loop.Run, values: Point, shared: Shared) -> dict[str, Array]:
        row = loop.finish(self.learner, self.problem(world, values, shared), run)
        return {name: jax.tree.leaves(value)[0] for name, value in row.items()}

    def _point(self, values: Point) -> Point:
        parameters = [
            name for name in values if name not in ("seed", "run") and not name.startswith(_SETTING)
        ]
        return dict(self.static) | {name: values[name] for name in parameters}


def _weakly_typed(value: Array) -> Array:
    """Like a Python number, it takes the precision of the array that it meets."""
    python_zero = value.dtype.type(0).item()
    return jax.lax.full_like(python_zero, value)
