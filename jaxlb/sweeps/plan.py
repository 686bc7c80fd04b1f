"""All that is settled before a sweep compiles or writes anything."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxlb import intervals, machine
from jaxlb.experiment import LARGEST_BUDGET, Experiment, Parameter
from jaxlb.sweeps import grid, groups, manifest
from jaxlb.sweeps.grid import Cell
from jaxlb.sweeps.workers import Local, Remote

ROW_BYTES = 600  # a row in memory, while it is sorted and made a DataFrame

_OPTIONS = (
    Parameter("runs", None, kind=int, low=1, high=2**32),
    Parameter("seed", None, kind=int, low=0, high=2**32 - 1),
    Parameter("batch_size", None, kind=int, low=1),
    Parameter("max_budget", None, kind=int, low=1, high=LARGEST_BUDGET),
    Parameter("dtype", None, kind=str, choices=("float64", "float32")),
    Parameter("device", None, kind=str, choices=("cpu", "gpu")),
    Parameter("mapping", None, kind=str, choices=("map", "vmap")),
)


@dataclass
class Options:
    """How a sweep runs; `jaxlb.sweep` documents each."""

    runs: int = 200
    seed: int = 0
    out: Path | None = None
    level: float = 0.9
    dtype: str = "float64"
    max_budget: int | None = None
    batch_size: int | None = None
    device: str | None = None
    mapping: str | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        self.level = intervals.check_level(self.level)
        for option in _OPTIONS:
            value = getattr(self, option.name)
            if value is not None or getattr(Options, option.name) is not None:
                setattr(self, option.name, option.clean(value))


class Plan:
    """A validated sweep.

    Attributes:
        fixed: The cells that have a budget.
        searches: The cells whose budget is searched for. Those that differ only in the adversary's pick are
            searched together.
        run_bytes: The memory of the largest run.
    """

    def __init__(self, experiment: Experiment, grids: Sequence[Mapping[str, Any]], options: Options) -> None:
        self.experiment, self.options = experiment, options
        points = grid.expand(experiment, grids, options.dtype)
        self.row_bytes = len(points.cells) * options.runs * ROW_BYTES
        machine.require_memory(
            self.row_bytes, f"the rows of runs = {options.runs} at {len(points.cells)} point(s)"
        )
        place = options.device, options.mapping
        self.workers = Local(*place) if options.executor is None else Remote(options.executor, *place)
        self.grid = grid.prepare(experiment, points)

        self.fixed = [cell for cell in self.grid.cells if cell.values["budget"] is not None]
        picked = {name for name, parameter in experiment.all_parameters.items() if parameter.adversary}
        searches: dict[Any, list[Cell]] = {}
        for cell in self.grid.cells:
            if cell.values["budget"] is None:
                rest = tuple(value for name, value in cell.values.items() if name not in picked)
                searches.setdefault(rest, []).append(cell)
        self.searches = list(searches.values())

        first = [cell.at(1) for cells in self.searches for cell in cells]
        traced = groups.gather(experiment, self.fixed + first, options.dtype)
        self.run_bytes = max(group.run_bytes for group in traced)
        rows = [group.traced.row for group in traced]
        self.manifest = manifest.describe(
            experiment, self.grid, rows, options.runs, options.seed, options.dtype, options.level
        )

    def ceiling(self, cell: Cell) -> int:
        """The largest budget that a search may try."""
        default = self.options.max_budget or self.experiment.budget(cell.values, cell.learner)
        return max(1, min(int(default), LARGEST_BUDGET))

    def memory(self) -> int:
        """About the most bytes that the runs under way and the rows take."""
        workers = self.workers
        if workers.side_by_side:
            lanes = max(1, len(self.grid.cells) * self.options.runs // groups.RUNS_PER_LANE)
            return self.row_bytes + min(workers.memory, self.run_bytes * min(lanes, groups.MOST_LANES))
        return self.row_bytes + self.run_bytes * min(workers.count, workers.slots(self.run_bytes))
