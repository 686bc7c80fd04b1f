"""One run of a sweep, taken again step by step as often as something new is asked about it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.core import Experiment, Point, Problem, PyTree, loop
from jaxlb.runtime import machine, precision
from jaxlb.sweeps import code_digest, devices
from jaxlb.sweeps.grid import Shared
from jaxlb.sweeps.program import size_in_bytes
from jaxlb.sweeps.run_spec import RunSpec

# A compiled call takes a fixed number of steps, even past the run's end, and records something of each.
_MOST_STEPS_PER_CALL = 512
_MOST_BYTES_PER_CALL = 2**24
Watch = Callable[[Problem, loop.Run, loop.Run], PyTree]  # what to record of a step, given before and after


class Recording(NamedTuple):
    steps: PyTree  # NumPy arrays with a leading axis over the answered queries
    last: loop.Run


class Rerun:
    """Without `jit`, the learner's functions are called on concrete arrays, one step at a time."""

    def __init__(
        self,
        experiment: Experiment,
        spec: RunSpec,
        shared: Shared,
        point: Point,
        seed: int,
        index: int,
        jit: bool,
    ) -> None:
        self.experiment = experiment
        self.learner = spec.learner
        self.point = point
        self.index = index
        self.jit = jit
        with self.scope():
            given = point | {"seed": seed, "run": index}
            self.values = {name: jnp.asarray(given[name], kind) for name, kind in spec.traced}
            self.shared: Shared = jax.device_put(shared)
            with jax.disable_jit(False):
                self.spec = replace(spec, capacity=max(1, point["budget"])).settled(self.shared)
            self.world, self.first = jax.jit(self.spec.begin)(self.values, self.shared)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """The context for any call of the learner or the experiment."""
        with (
            precision.pinned(),
            devices.on_host(),
            code_digest.side_effects_ignored(self.experiment, self.learner),
            jax.disable_jit(not self.jit),
        ):
            yield

    @property
    def problem(self) -> Problem:
        return self.spec.problem(self.world, self.values, self.shared)

    def plain(self, tree: PyTree) -> PyTree:
        """As NumPy arrays."""
        with self.scope():
            return jax.device_get(jax.tree.map(_without_key, tree))

    def record(self, watch: Watch, what: str) -> Recording:
        """Take the whole run. `what` names the recording, in case it does not fit in memory."""

        @partial(jax.jit, static_argnames="length")
        def advance(
            run: loop.Run, world: PyTree, values: Point, shared: Shared, length: int
        ) -> tuple[loop.Run, PyTree]:
            problem = self.spec.problem(world, values, shared)

            def step(before: loop.Run, _: None) -> tuple[loop.Run, PyTree]:
                after = loop.step(self.learner, problem, before)
                return after, jax.tree.map(_without_key, watch(problem, before, after))

            return jax.lax.scan(step, run, length=length)

        run = self.first
        pieces: list[PyTree] = []
        with self.scope():
            length = self._steps_per_call(watch)
            while not pieces or not run.done:
                run, piece = advance(run, self.world, self.values, self.shared, length=length)
                pieces.append(jax.device_get(piece))
                held_twice = 2 * len(pieces) * size_in_bytes(piece)  # while the pieces are joined
                machine.require_memory(held_twice, f"{what} over {len(pieces) * length:,} steps")
        steps = jax.tree.map(lambda *leaves: np.concatenate(leaves)[: int(run.steps)], *pieces)
        return Recording(steps, run)

    def after(self, counts: Sequence[int]) -> Iterator[loop.Run]:
        """The run after each of these numbers of answers, which ascend. Call it within `scope`."""

        @jax.jit
        def until(count: int, run: loop.Run, world: PyTree, values: Point, shared: Shared) -> loop.Run:
            return jax.lax.while_loop(
                lambda run: ~run.done & (run.steps < count),
                lambda run: self.spec.advance(world, run, values, shared),
                run,
            )

        run = self.first
        for count in counts:
            run = until(count, run, self.world, self.values, self.shared)
            yield run

    def _steps_per_call(self, watch: Watch) -> int:
        if not self.jit:
            return 1
        step_bytes = size_in_bytes(jax.eval_shape(lambda: watch(self.problem, self.first, self.first)))
        return max(1, min(_MOST_STEPS_PER_CALL, _MOST_BYTES_PER_CALL // max(step_bytes, 1)))


def _without_key(leaf: jax.Array) -> jax.Array:
    """NumPy cannot hold a random key, so a key is recorded as its words."""
    return jax.random.key_data(leaf) if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) else leaf
