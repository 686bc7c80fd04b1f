"""How a result declares what it measures at each size, and the one function that measures it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import pandas as pd

import jaxlb
from jaxlb.runtime import machine
from jaxlb.sweeps.workers import one_blas_thread

Size = Literal["quick", "default", "full"]


@dataclass(frozen=True)
class BySize:
    """A value that depends on the size. It may stand for any value in a `Sweep` or a `Computed`."""

    quick: Any
    default: Any
    full: Any


class Sweep:
    """A call of `jaxlb.sweep`, stored in the subfolder `name`. Several may add to one subfolder.

    At a size where `runs` is `None` it is left out, and so is any of its `points` that is `None`.
    """

    def __init__(self, name: str, experiment: str, /, *, runs: int | BySize, **options: Any) -> None:
        self.name = name
        self.experiment = experiment
        self.runs = runs
        self.options = options

    def run(self, folder: Path, size: Size, least_runs: int) -> None:
        runs = _at(size, self.runs)
        if runs is not None:
            options = _at(size, self.options)
            jaxlb.sweep(self.experiment, runs=max(runs, least_runs), out=folder / self.name, **options)


class Computed:
    """A table that no sweep makes: `compute(**arguments)`, stored as Parquet under `name`.

    Args:
        each: Values for the function's first argument. Each gets a file, so that a long job can resume.
        threaded: Whether it may run beside other such jobs, which pays where they mostly compile.
        runs: The argument of that name counts random draws, so `--runs` raises it.
    """

    def __init__(
        self,
        name: str,
        compute: Callable[..., pd.DataFrame],
        /,
        *,
        each: Sequence[object] | BySize | None = None,
        threaded: bool = False,
        **arguments: Any,
    ) -> None:
        self.name = name
        self.compute = compute
        self.each = each
        self.threaded = threaded
        self.arguments = arguments

    def jobs(self, folder: Path, size: Size, least_runs: int) -> Iterator[Callable[[], None]]:
        arguments = _at(size, self.arguments)
        if "runs" in arguments:
            arguments["runs"] = max(arguments["runs"], least_runs)
        runs = arguments.get("runs", 0)
        compute = partial(self.compute, **arguments)
        if self.each is None:
            yield partial(_keep, folder / f"{self.name}.parquet", compute, runs)
            return
        for value in _at(size, self.each):
            yield partial(_keep, folder / f"{self.name}-{value}.parquet", partial(compute, value), runs)


def measure(measurements: Sequence[Sweep | Computed], folder: Path, size: Size, least_runs: int = 0) -> None:
    """Store whatever the folder still lacks."""
    tables = [each for each in measurements if isinstance(each, Computed)]
    # With a job on each core, the threads of BLAS would only spin.
    with one_blas_thread(), ThreadPoolExecutor(machine.cores()) as pool:
        threaded = [table for table in tables if table.threaded]
        started = [pool.submit(job) for table in threaded for job in table.jobs(folder, size, least_runs)]
        for future in islice(as_completed(started), max(0, len(started) - 1)):
            future.result()
        # The last job would leave cores idle, so the rest starts beside it.
        for each in measurements:
            if isinstance(each, Sweep):
                each.run(folder, size, least_runs)
            elif not each.threaded:
                for job in each.jobs(folder, size, least_runs):
                    job()
        for future in started:
            future.result()


def _at(size: Size, value: Any) -> Any:
    """A declaration with each `BySize` in it replaced by its value at one size."""
    if isinstance(value, BySize):
        return _at(size, getattr(value, size))
    if isinstance(value, dict):
        return {name: _at(size, item) for name, item in value.items()}
    if isinstance(value, list):
        items = (_at(size, item) for item in value)
        return [item for item in items if item is not None]
    return value


def _keep(path: Path, compute: Callable[[], pd.DataFrame], runs: int) -> None:
    """Store a table unless it is there already, with enough runs. A file is there whole or not at all."""
    if path.exists() and pd.read_parquet(path).attrs.get("runs", 0) >= runs:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    table = compute()
    table.attrs["runs"] = runs
    unfinished = path.with_name(f".{path.name}")
    table.to_parquet(unfinished)
    unfinished.replace(path)
