"""A spec traced once, compiled once per device, and run on batches."""

import gc
import math
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.core import PyTree
from jaxlb.core.problem import CapacityNeeded
from jaxlb.runtime import machine, precision, program_cache
from jaxlb.sweeps import mappings
from jaxlb.sweeps.mappings import Pool, Stages
from jaxlb.sweeps.run_spec import RunSpec

RUNS_PER_LANE = 64  # the longest queue: lanes left idle at its end cost under a fifth of its steps
QUEUE = 2048  # runs handed over at a time when they go one by one
_QUEUE_ENTRIES = 2**14  # and fewer, if a column would have more entries than this
MOST_KEPT = 2**21  # bytes of an empty pool that is worth keeping on the device
MOST_SENT = 2**24  # bytes of empty lanes that are made on the host
MOST_MAPPED = 0.5  # the share of the process's memory mappings past which programs are forgotten
MOST_CAPTURED = 2**24  # bytes of constants, past which compiling is noticeably slower

# A device works this long between two looks at the cancel flag. The steps allowed in a call start low, and
# change by a limited factor after each, so that one odd timing does little harm.
CALL_SECONDS = 0.25
_FIRST_ALLOWANCE = 64
_LEAST_FACTOR = 0.1
_LARGEST_FACTOR = 8

Columns = dict[str, np.ndarray]


class Work(NamedTuple):
    """What a batch gave and what it cost, compilation apart."""

    columns: Columns
    seconds: float
    useful_steps: int
    computed_steps: int


class Arguments(NamedTuple):
    """What a compiled program takes; see `mappings`."""

    pool: PyTree
    queue: PyTree
    queued: PyTree
    shared: PyTree
    most_steps: PyTree


class Traced:
    """A spec's stages with the shapes that they return. Making one finds the mistakes in a learner.

    Attributes:
        anytime: Whether the recommendation at each checkpoint of its curves counts as an answer.
        reads_budget: Whether such a learner is fixed-sample, and its first state depends on its budget.
    """

    def __init__(self, spec: RunSpec, shared: PyTree) -> None:
        self.spec = spec
        self.shared = shared
        begin = jax.jit(spec.begin)
        advance = jax.jit(spec.advance)
        self.stages = Stages(begin=begin, advance=advance, end=jax.jit(spec.end))
        values = {name: jax.ShapeDtypeStruct((), kind) for name, kind in spec.traced}
        with precision.pinned():
            self.world, self.run = jax.eval_shape(begin, values, shared)
            step = advance.trace(self.world, self.run, values, shared)
            self.row = jax.eval_shape(self.stages.end, self.world, self.run, values, shared)
            self.anytime = False
            if self.run.curve:
                jax.eval_shape(self._note_anytime, self.world, values, shared)
            start = begin.trace(values, shared)
            self.reads_budget = (
                self.anytime and spec.learner.fixed_sample and _reads_budget(spec, values, shared)
            )

        captured = max(size_in_bytes(start.jaxpr.consts), size_in_bytes(step.jaxpr.consts))
        if captured > MOST_CAPTURED:
            warnings.warn(
                f"the experiment or learner {spec.learner.name} captures {machine.readable(captured)} of "
                "arrays, which makes compiling slow. Return them from the experiment's `prepare`, and read "
                "them from `shared`",
                stacklevel=2,
            )

    @property
    def state_bytes(self) -> int:
        """The size of what one run carries from step to step."""
        return size_in_bytes((self.world, self.run))

    @property
    def row_bytes(self) -> int:
        """The size of one run's traced values and its row."""
        return np.dtype(np.float64).itemsize * len(self.spec.traced) + size_in_bytes(self.row)

    def _note_anytime(self, world: PyTree, values: PyTree, shared: PyTree) -> None:
        """A problem can be made only under tracing, from which a plain value cannot be returned."""
        self.anytime = self.spec.problem(world, values, shared).anytime


def _reads_budget(spec: RunSpec, values: PyTree, shared: PyTree) -> bool:
    """Follow the budget forward through the start of a run, and see if it reaches the learner's state."""

    def first_state(budget: PyTree, values: PyTree, shared: PyTree) -> PyTree:
        _, run = spec.begin(values | {"budget": budget}, shared)
        return run.state

    jaxpr = jax.make_jaxpr(first_state)(values["budget"], values, shared).jaxpr
    reached = {id(jaxpr.invars[0])}
    for equation in jaxpr.eqns:
        if not reached.isdisjoint(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
    return not reached.isdisjoint(map(id, jaxpr.outvars))


def trace(spec: RunSpec, shared: PyTree, capacity: int) -> Traced:
    """Trace a spec. Only a learner that reads `public.capacity` is traced anew for each capacity."""
    leaves, layout = jax.tree.flatten(shared)
    shapes = tuple(jax.ShapeDtypeStruct(np.shape(leaf), np.asarray(leaf).dtype) for leaf in leaves)
    traced = _trace(spec, layout, shapes) or _trace(replace(spec, capacity=max(1, capacity)), layout, shapes)
    assert traced is not None
    return traced


@lru_cache(maxsize=512)
def _trace(spec: RunSpec, layout: PyTree, shapes: tuple[jax.ShapeDtypeStruct, ...]) -> Traced | None:
    try:
        shared = jax.tree.unflatten(layout, shapes)
        with precision.pinned():
            spec = spec.settled(shared)
        return Traced(spec, shared)
    except CapacityNeeded:
        return None


class Program:
    """The batch program: runs go one by one if `lanes` is `None`, and otherwise side by side.

    Attributes:
        size: The length of its queue.
    """

    def __init__(self, traced: Traced, lanes: int | None) -> None:
        self.traced = traced
        self.lanes = lanes
        if lanes is None:
            widest_column = max(column.size for column in traced.row.values())
            self.size = min(QUEUE, math.ceil(_QUEUE_ENTRIES / widest_column))
            self.function = jax.jit(partial(mappings.one_by_one, traced.stages))
        else:
            self.size = RUNS_PER_LANE * lanes
            self.function = jax.jit(partial(mappings.side_by_side, traced.stages))
        # Lanes can fill gigabytes, which are better made on the device than sent to it. That takes a program.
        is_large = (lanes or 0) * traced.state_bytes > MOST_SENT
        on_device = jax.jit(partial(self._pool_of, jnp.zeros))
        self._empty_pool: Callable[[], Pool] = on_device if is_large else partial(self._pool_of, np.zeros)
        self._allowance = _FIRST_ALLOWANCE
        self._kept_pools: dict[jax.Device, Pool] = {}
        self._compiled: dict[jax.Device, jax.stages.Compiled] = {}
        self._locks: dict[jax.Device, threading.Lock] = {}

    def shapes(self) -> Arguments:
        traced = self.traced
        integer: PyTree = jax.ShapeDtypeStruct((), np.int64)
        lanes = () if self.lanes is None else (self.lanes,)
        values = {name: jax.ShapeDtypeStruct((), np.dtype(kind)) for name, kind in traced.spec.traced}
        pool = Pool(
            world=_stacked(lanes, traced.world),
            run=_stacked(lanes, traced.run),
            job=_stacked(lanes, integer),
            rows=_stacked((self.size,), traced.row),
            started=integer,
            finished=integer,
            useful=integer,
            computed=integer,
        )
        queue = _stacked((self.size,), values)
        return Arguments(pool=pool, queue=queue, queued=integer, shared=traced.shared, most_steps=integer)

    def compiled(self, device: jax.Device) -> jax.stages.Compiled:
        """Each device compiles once, and none waits for another."""
        with self._locks.setdefault(device, threading.Lock()), precision.pinned(), jax.default_device(device):
            if device not in self._compiled:
                _make_room()
                self._compiled[device] = program_cache.compiled(self.function.lower(*self.shapes()), device)
            return self._compiled[device]

    def __call__(
        self, values: Columns, shared: PyTree, device: jax.Device, cancel: threading.Event | None = None
    ) -> Work:
        """Run a batch: `values` has an entry per run in each of the spec's traced columns."""
        with precision.pinned(), jax.default_device(device):
            shared = jax.device_put(shared, device)
            queues = [
                {name: column[first : first + self.size] for name, column in values.items()}
                for first in range(0, len(values["run"]), self.size)
            ]
            done = [self._work_through(queue, shared, device, cancel) for queue in queues]
        return Work(
            columns={name: np.concatenate([each.columns[name] for each in done]) for name in self.traced.row},
            seconds=sum(each.seconds for each in done),
            useful_steps=sum(each.useful_steps for each in done),
            computed_steps=sum(each.computed_steps for each in done),
        )

    def _work_through(
        self, values: Columns, shared: PyTree, device: jax.Device, cancel: threading.Event | None
    ) -> Work:
        """Run at most one queue's worth of runs."""
        compiled = self.compiled(device)
        count = np.int64(len(values["run"]))
        places = np.arange(self.size) % count  # the rest of the queue is never read
        queue = jax.device_put({name: column[places] for name, column in values.items()})
        pool = self._fresh_pool(device)
        seconds = 0.0
        is_finished = False
        while not is_finished:
            if cancel is not None and cancel.is_set():
                raise CancelledError
            allowance = self._allowance
            start = time.perf_counter()
            pool = compiled(pool, queue, count, shared, np.int64(allowance))
            is_finished = bool(int(pool.finished) >= count)  # this waits for the device
            elapsed = time.perf_counter() - start
            seconds += elapsed
            if not is_finished:  # so the call took all the steps that it was allowed
                factor = np.clip(CALL_SECONDS / elapsed, _LEAST_FACTOR, _LARGEST_FACTOR)
                self._allowance = int(factor * allowance) + 1
        return Work(
            columns={name: np.asarray(column)[:count] for name, column in pool.rows.items()},
            seconds=seconds,
            useful_steps=int(pool.useful),
            computed_steps=int(pool.computed),
        )

    def _fresh_pool(self, device: jax.Device) -> Pool:
        """An empty pool. Making one takes milliseconds, so a small one is kept for the next batch."""
        if device in self._kept_pools:
            return self._kept_pools[device]
        pool = jax.device_put(self._empty_pool(), device)
        if size_in_bytes(pool) <= MOST_KEPT:
            self._kept_pools[device] = pool
        return pool

    def _pool_of(self, zeros: Callable[..., PyTree]) -> Pool:
        """A pool in which no run is under way."""

        def blank(leaf: jax.ShapeDtypeStruct) -> PyTree:
            if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
                words = zeros((*leaf.shape, 2), np.uint32)  # a threefry key has two
                return jax.random.wrap_key_data(jax.device_put(words))
            return zeros(leaf.shape, leaf.dtype)

        pool = jax.tree.map(blank, self.shapes().pool)
        return pool._replace(run=pool.run._replace(done=~pool.run.done), job=pool.job + mappings.UNUSED)


program = lru_cache(maxsize=256)(Program)


def _make_room() -> None:
    """Forget earlier programs before they use up the process's mappings, which would crash it."""
    if machine.share_of_mappings() > MOST_MAPPED:
        program.cache_clear()
        gc.collect()


def size_in_bytes(tree: PyTree) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree) if hasattr(leaf, "dtype"))


def _stacked(leading: tuple[int, ...], shapes: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((*leading, *leaf.shape), leaf.dtype), shapes)
