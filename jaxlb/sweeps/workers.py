"""Where batches run: on this machine's devices, or through a user's executor."""

import itertools
import pickle
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import jax
import scipy.linalg  # noqa: F401  (loads the LAPACK that JAX calls, so that its threads can be limited)
from threadpoolctl import ThreadpoolController

import jaxlb
from jaxlb import machine, runtime
from jaxlb.sweeps import sources
from jaxlb.sweeps.groups import Batch
from jaxlb.sweeps.program import Columns, Work, program, trace
from jaxlb.sweeps.recipe import Recipe

SMALL_GPU = 8 * 10**9  # bytes assumed of a GPU that cannot be asked


def versions() -> str:
    return f"jaxlb {jaxlb.__version__}, jax {jax.__version__}"


def find_devices(device: str | None) -> list[Any]:
    """The local devices of a kind, or of JAX's default kind. Never falls back."""
    try:
        return list(jax.local_devices(backend=device))
    except RuntimeError:
        raise ValueError(
            f"device {device} was asked for, but JAX finds none. For an NVIDIA card, install the CUDA extra: "
            "scripts/run --cuda COMMAND"
        ) from None


def one_blas_thread() -> Any:
    """A context in which BLAS uses one thread, because each core has a batch of its own."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class Local:
    """A thread per core on a CPU, and a thread per GPU."""

    def __init__(self, device: str | None, mapping: str | None) -> None:
        self.devices = find_devices(device)
        on_cpu = self.devices[0].platform == "cpu"
        self.side_by_side = mapping == "vmap" if mapping else not on_cpu
        # Batched LAPACK calls from several threads at once can deadlock, so vmap on a CPU gets one thread.
        self.count = len(self.devices) if not on_cpu else 1 if self.side_by_side else machine.cores()
        card = (self.devices[0].memory_stats() or {}).get("bytes_limit", SMALL_GPU)
        self.memory = machine.memory() if on_cpu else len(self.devices) * card // 2
        self._cancel, self._busy = threading.Event(), dict[Future[Any], Any]()
        self._threads: ThreadPoolExecutor | None = None

    def slots(self, run_bytes: int) -> int:
        """How many batches may be under way at once."""
        return self.count if self.side_by_side else max(1, min(self.count, self.memory // run_bytes))

    def submit(self, batch: Batch, seed: int) -> Future[tuple[Work, str]]:
        self._threads = self._threads or ThreadPoolExecutor(self.count, "jaxlb")
        self._busy = {future: device for future, device in self._busy.items() if not future.done()}
        device = min(self.devices, key=list(self._busy.values()).count)
        self.devices.append(self.devices.pop(self.devices.index(device)))
        runner, shared = program(batch.group.traced, batch.lanes), batch.group.shared
        future = self._threads.submit(
            lambda: (runner(batch.values(seed), shared, device, self._cancel), _origin(device))
        )
        self._busy[future] = device
        return future

    def close(self) -> None:
        self._cancel.set()
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)


class Remote:
    """Any `concurrent.futures.Executor`. Workers compute and return columns; only the driver writes."""

    def __init__(self, executor: Executor, device: str | None, mapping: str | None) -> None:
        if not isinstance(executor, Executor):
            raise ValueError(
                "executor must be a concurrent.futures.Executor; from Dask, pass client.get_executor()"
            )
        context = getattr(executor, "_mp_context", None)
        if isinstance(executor, ProcessPoolExecutor) and context and context.get_start_method() == "fork":
            raise ValueError(
                "executor forks its workers, which can hang JAX; use "
                'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))'
            )
        self.executor, self.device = executor, device or "cpu"
        self.side_by_side = mapping == "vmap" if mapping else device == "gpu"
        self._packed: dict[Any, bytes] = {}

    @property
    def count(self) -> int:
        """The executor's workers. A Dask cluster may grow while the sweep runs."""
        client = getattr(self.executor, "_client", None)
        workers = sum(client.nthreads().values()) if client else getattr(self.executor, "_max_workers", None)
        return workers or machine.cores()

    @property
    def memory(self) -> int:
        return self.count * SMALL_GPU // 2

    def slots(self, run_bytes: int) -> int:
        return 2 * self.count  # one batch at work and one on its way

    def submit(self, batch: Batch, seed: int) -> Future[tuple[Work, str]]:
        group, recipe = batch.group, batch.group.recipe
        owners = recipe.experiment, recipe.learner
        if owners not in self._packed:
            self._packed[owners] = sources.pack(*owners)
        task = (self._packed[owners], recipe.static, recipe.dtype, group.capacity, batch.lanes, group.shared)
        return self.executor.submit(
            _run_packed, pickle.dumps((*task, batch.values(seed), self.device)), runtime.is_tuned()
        )

    def close(self) -> None:
        """The executor is the user's, and stays open."""


_turns, _tracing, _batched_lapack = itertools.count(), threading.Lock(), threading.Lock()


def _run_packed(task: bytes, tuned: bool) -> tuple[Work, str]:
    if tuned:
        runtime.tune()
    values: Columns
    code, static, dtype, capacity, lanes, shared, values, kind = pickle.loads(task)
    devices = find_devices(kind)
    device = devices[next(_turns) % len(devices)]
    with _tracing:
        runner = program(trace(replace(_unpack(code), static=static, dtype=dtype), shared, capacity), lanes)
    with one_blas_thread(), _batched_lapack if lanes and kind == "cpu" else threading.Lock():
        return runner(values, shared, device), _origin(device)


@lru_cache(maxsize=64)
def _unpack(code: bytes) -> Recipe:
    experiment, learner = pickle.loads(code)
    return Recipe(experiment, learner, (), "float64")


def _origin(device: Any) -> str:
    return f"{versions()}, {device.device_kind}"
