"""A recipe traced once, compiled once per device, and run on batches."""

import threading
import time
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxlb import precision
from jaxlb.problem import CapacityNeeded
from jaxlb.sweeps import mappings
from jaxlb.sweeps.mappings import Pool, Stages
from jaxlb.sweeps.recipe import Recipe

RUNS_PER_LANE = 64  # enough that the lanes left idle at the end of a batch cost under a fifth of its steps
QUEUE = 2048  # runs handed over at a time when they go one by one
CALL_SECONDS = 0.25  # how long a device works between two looks at the cancel flag

Columns = dict[str, np.ndarray]


class Work(NamedTuple):
    """What a batch gave and what it cost, compilation apart."""

    columns: Columns
    seconds: float
    useful_steps: int
    computed_steps: int


class Traced:
    """A recipe's stages with the shapes that they return. Making one finds the mistakes in a learner."""

    def __init__(self, recipe: Recipe, shared: Any) -> None:
        self.recipe, self.shared = recipe, shared
        self.stages = Stages(jax.jit(recipe.begin), jax.jit(recipe.advance), jax.jit(recipe.end))
        values = {name: jax.ShapeDtypeStruct((), kind) for name, kind in recipe.traced.items()}
        with precision.pinned():
            self.world, self.run = jax.eval_shape(self.stages.begin, values, shared)
            jax.eval_shape(self.stages.advance, self.world, self.run, values, shared)
            self.row = jax.eval_shape(self.stages.end, self.world, self.run, values, shared)
        for name, column in self.row.items():
            if column.shape:
                raise ValueError(f"the measure {name!r} must be one number, not of shape {column.shape}")

    @property
    def state_bytes(self) -> int:
        """The size of what one run carries from step to step."""
        return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves((self.world, self.run)))


def trace(recipe: Recipe, shared: Any, capacity: int) -> Traced:
    """Trace a recipe. Only a learner that reads `public.capacity` is traced anew for each capacity."""
    leaves, layout = jax.tree.flatten(shared)
    shapes = tuple(jax.ShapeDtypeStruct(np.shape(leaf), np.asarray(leaf).dtype) for leaf in leaves)
    traced = _trace(recipe, layout, shapes) or _trace(
        replace(recipe, capacity=max(1, capacity)), layout, shapes
    )
    assert traced is not None
    return traced


@lru_cache(maxsize=512)
def _trace(recipe: Recipe, layout: Any, shapes: tuple[Any, ...]) -> Traced | None:
    try:
        return Traced(recipe, jax.tree.unflatten(layout, shapes))
    except CapacityNeeded:
        return None


class Program:
    """The batch program: runs go one by one if `lanes` is `None`, and otherwise side by side."""

    def __init__(self, traced: Traced, lanes: int | None) -> None:
        self.traced, self.lanes = traced, lanes
        self.size = QUEUE if lanes is None else RUNS_PER_LANE * lanes
        mapping = mappings.one_by_one if lanes is None else mappings.side_by_side
        self.function = jax.jit(partial(mapping, traced.stages))
        self._allowance = 64
        self._compiled: dict[Any, Any] = {}
        self._lock = threading.Lock()

    def arguments(self, values: Columns, shared: Any) -> tuple[Pool, Columns, np.int64, Any, np.int64]:
        """The arguments of the first call for a queue of runs."""
        lanes = () if self.lanes is None else (self.lanes,)
        world, run = jax.tree.map(partial(_zeros, lanes), (self.traced.world, self.traced.run))
        rows = jax.tree.map(partial(_zeros, (self.size,)), self.traced.row)
        job, zero = np.full(lanes, mappings.UNUSED), np.zeros((), np.int64)
        pool: Any = (world, run._replace(done=np.ones(lanes, bool)), job, rows, zero, zero, zero, zero)
        queue = {name: np.resize(column, self.size) for name, column in values.items()}
        return Pool(*pool), queue, np.int64(len(values["run"])), shared, np.int64(self._allowance)

    def __call__(
        self, values: Columns, shared: Any, device: Any, cancel: threading.Event | None = None
    ) -> Work:
        """Run a batch: `values` has an entry per run in each of the recipe's traced columns."""
        parts, seconds, useful, computed = [], 0.0, 0, 0
        with precision.pinned():
            shared = jax.device_put(shared, device)
            for first in range(0, len(values["run"]), self.size):
                part = {name: column[first : first + self.size] for name, column in values.items()}
                pool, queue, count, _, allowance = self.arguments(part, shared)
                compiled = self._compile(device, pool, queue, count, shared, allowance)
                while int(pool.finished) < count:
                    if cancel is not None and cancel.is_set():
                        raise CancelledError
                    start, allowance = time.perf_counter(), np.int64(self._allowance)
                    pool = compiled(pool, queue, count, shared, allowance)
                    spent = int(pool.finished) < count
                    elapsed = time.perf_counter() - start
                    seconds += elapsed
                    if spent:
                        self._allowance = int(np.clip(CALL_SECONDS / elapsed, 0.1, 8) * allowance) + 1
                parts.append({name: np.asarray(column)[:count] for name, column in pool.rows.items()})
                useful, computed = useful + int(pool.useful), computed + int(pool.computed)
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return Work(columns, seconds, useful, computed)

    def _compile(self, device: Any, *arguments: Any) -> Any:
        with self._lock:
            if device not in self._compiled:
                self._compiled[device] = self.function.lower(*jax.device_put(arguments, device)).compile()
            return self._compiled[device]


program = lru_cache(maxsize=256)(Program)


def _zeros(leading: tuple[int, ...], leaf: Any) -> Any:
    if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return jax.random.wrap_key_data(jax.device_put(np.zeros((*leading, *leaf.shape, 2), np.uint32)))
    return np.zeros((*leading, *leaf.shape), leaf.dtype)
