"""Rows gathered into cases: the lines of a summary."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxlb.core.columns import CORRECT_CURVE, FLOOR_ON_MEAN, INSTANCE_FLOOR
from jaxlb.core.curve import checkpoints
from jaxlb.store import shards
from jaxlb.store.manifest import Identity, Manifest, StoredBound, StoredPoint, decode_settings
from jaxlb.store.store import CurveReader

Values = dict[str, Any]  # a value for each of some parameters

AT_ONCE = 2**21  # the numbers of curves that are read in one pass, which take 16 MiB
MOST_PASSES = 32  # each may open every part of the folder, so past this many the passes grow instead
NO_ROWS = np.zeros(0, int)


class Contender(NamedTuple):
    """A learner at one choice of its settings."""

    learner: str
    stored_settings: str  # as in the column `settings`

    @classmethod
    def at(cls, values: Mapping[str, Any]) -> "Contender":
        return cls(values["learner"], values["settings"])

    @property
    def settings(self) -> Mapping[str, Any]:
        return decode_settings(self.stored_settings)


@dataclass(frozen=True)
class Runs:
    """The runs of one point and budget that a summary uses.

    Attributes:
        rows: Their labels in the table of runs.
        anytime: Whether each checkpoint's recommendation counts as an answer, as an agent's does.
        right: [checkpoints, runs] whether each of those recommendations was right.
    """

    budget: int
    columns: Mapping[str, np.ndarray]
    rows: np.ndarray = field(default_factory=NO_ROWS.copy)
    anytime: bool = False
    right: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.columns["run"])

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name]

    def after(self, first: int) -> "Runs":
        """Those whose index is `first` or more."""
        kept = self["run"] >= first
        return replace(
            self,
            columns={name: column[kept] for name, column in self.columns.items()},
            rows=self.rows[kept],
            right=None if self.right is None else self.right[:, kept],
        )

    @property
    def stopped(self) -> np.ndarray:
        """Which stopped by themselves. Older rows say `stopped` of an agent that only reached its budget."""
        if self.anytime:
            return self["stopped"] & (self["samples"] < self.budget)
        return self["stopped"]

    @property
    def wrong(self) -> np.ndarray:
        return self.stopped & ~self["success"]

    @property
    def censored(self) -> np.ndarray:
        """Which would need a larger budget. An agent that is right at its budget has succeeded."""
        return ~self.stopped & ~self["failed"] & ~self["success"]


@dataclass
class Case:
    """A learner at a point, over all of the adversary's picks.

    Attributes:
        values: The parameters, `learner` and `settings`.
        derived: Those of them that follow from the others.
        picks: For each pick, its runs at each budget, ascending. There is one budget unless `searched`.
        precision: The share of its estimate that its interval was meant to be within, if any.
        looks: How many numbers of runs its sweep could have stopped at.
        curved: Whether its runs have curves.
        remark: What the experiment says of the point, such as that it is the easy control.
        baseline: The case that it is compared with, in a plot of differences.
        tuned: The settings that were chosen for it by `Results.best`. They are not among its `values`.
    """

    values: Values
    derived: frozenset[str]
    unit: str
    searched: bool
    picks: list[list[Runs]] = field(default_factory=list)
    bounds: list[StoredBound] = field(default_factory=list)
    precision: float | None = None
    looks: int = 1
    curved: bool = False
    remark: str = ""
    baseline: "Case | None" = None
    tuned: Values = field(default_factory=dict)

    @property
    def contender(self) -> Contender:
        return Contender.at(self.values)

    @property
    def anytime(self) -> bool:
        return self.picks[0][0].anytime

    @property
    def every_runs(self) -> list[Runs]:
        """The runs of every pick at every budget."""
        return [runs for pick in self.picks for runs in pick]

    @property
    def runs(self) -> int:
        return min(map(len, self.every_runs))

    @property
    def has_stopping_rule(self) -> bool:
        """Whether its runs choose when to stop, so that their mean samples say something of the learner."""
        return not self.searched and not self.anytime

    @property
    def all_stopped(self) -> bool:
        return all(runs.stopped.all() for runs in self.every_runs)

    @property
    def intervals(self) -> int:
        """How many intervals must hold at once for one of its own to hold."""
        return len(self.picks) * self.looks

    def bounds_at(self, level: float) -> dict[str, StoredBound]:
        """The theory that applies at a level, by name. Of the picks' values the largest counts."""
        usable = [bound for bound in self.bounds if bound.level in (None, level)]
        usable.sort(key=lambda bound: -math.inf if bound.value is None else bound.value)
        return {bound.name: bound for bound in usable}

    def chosen(self, *without: str) -> Values:
        """The values that were chosen freely, less some."""
        left_out = {*self.derived, *without}
        return {name: value for name, value in self.values.items() if name not in left_out}


def gather(manifest: Manifest, rows: pd.DataFrame, read: CurveReader | None = None) -> dict[Identity, Case]:
    """Every case that has a run on each of its picks, by its key. `rows` are sorted by run within a point."""
    places = rows.groupby(manifest.identifying, sort=False).indices
    arrays = {name: rows[name].to_numpy() for name in manifest.named("index", "outcome", "measure")}
    labels = rows.index.to_numpy()
    right = _right_at_checkpoints(manifest, len(rows), read)

    def runs_at(point: StoredPoint, budget: int) -> Runs:
        stored = places.get(identity_of(manifest, point, budget), NO_ROWS)
        used = stored[usable(manifest, point, arrays["run"][stored])]
        anytime = point.anytime and point.budget is not None
        own_right = None
        if anytime and right is not None:
            own_right = right[: len(checkpoints(budget)[0]), labels[used]]
        columns = {name: array[used] for name, array in arrays.items()}
        return Runs(budget, columns, rows=labels[used], anytime=anytime, right=own_right)

    cases: dict[Identity, Case] = {}
    for point in manifest.points:
        at_each_budget = [runs_at(point, budget) for budget in point.budgets]
        pick = [runs for runs in at_each_budget if len(runs)]
        key = manifest.case_key(point)
        if key not in cases:
            cases[key] = _empty_case(manifest, point, pick)
        case = cases[key]
        case.picks.append(pick)
        case.bounds += [*point.bounds, *_floor_of_instances(pick)]
        if point.precision:
            case.precision = point.precision.target
            case.looks = max(case.looks, len(point.looks))
    return {key: case for key, case in cases.items() if all(case.picks)}


def identity_of(manifest: Manifest, point: StoredPoint, budget: int | None) -> Identity:
    """What a point's rows at one budget have in the identifying columns."""
    values = point.values | {"budget": budget}
    return tuple(values[name] for name in manifest.identifying)


def usable(manifest: Manifest, point: StoredPoint, indices: np.ndarray) -> np.ndarray:
    """The places, among a point's ascending run indices, of the runs that a summary may use.

    They are the first runs of the folder's shards. Those past a gap are left out, since short runs end first.
    """
    owned = np.flatnonzero(shards.owned(manifest.shards, indices))
    unbroken = np.count_nonzero(indices[owned] == shards.first(manifest.shards, len(owned)))
    return owned[:unbroken][: most_runs(point)]


def most_runs(point: StoredPoint) -> int | None:
    """A search and a sweep to a precision hold only for the number of runs that they were made with."""
    return point.runs if point.budget is None or point.precision else None


def passes(rows: int, width: int) -> Iterator[tuple[int, int]]:
    """The first and last checkpoints of each pass over the curves."""
    step = max(1, AT_ONCE // max(rows, 1), math.ceil(width / MOST_PASSES))
    return ((first, min(first + step, width)) for first in range(0, width, step))


def along(cases: Sequence[Case], name: str, *without: str) -> list[list[Case]]:
    """The cases that differ only in one parameter (and in `without`), each list in its order."""

    def numbers_first(case: Case) -> tuple[bool, float]:
        value = case.values[name]
        return (False, value) if isinstance(value, int | float) else (True, 0)

    curves: dict[object, list[Case]] = {}
    for case in cases:
        curves.setdefault(tuple(case.chosen(name, *without).items()), []).append(case)
    return [sorted(curve, key=numbers_first) for curve in curves.values()]


def swept(cases: Sequence[Case]) -> list[str]:
    """The parameters that were chosen freely, and at more than one value. The learner is not among them."""
    chosen = dict.fromkeys(name for case in cases for name in case.chosen("learner", "settings"))
    return [name for name in chosen if len({case.values[name] for case in cases}) > 1]


def _floor_of_instances(pick: Sequence[Runs]) -> list[StoredBound]:
    """Where each run has a floor of its own, their mean binds the mean samples on those instances."""
    if len(pick) != 1 or INSTANCE_FLOOR not in pick[0].columns:
        return []
    mean = float(pick[0][INSTANCE_FLOOR].astype(float).mean())
    label = "floor for every sound learner, averaged over the instances"
    return (
        [StoredBound(FLOOR_ON_MEAN, mean, label, "lower", "mean", level=None)] if math.isfinite(mean) else []
    )


def _empty_case(manifest: Manifest, point: StoredPoint, pick: Sequence[Runs]) -> Case:
    values = {name: point.values[name] for name in manifest.named("parameter")}
    if point.budget is None and point.search and pick:
        values["budget"] = point.search.ceiling if point.search.complete else pick[-1].budget
    return Case(
        values=values,
        derived=frozenset(point.derived),
        unit=point.unit,
        searched=point.budget is None,
        curved=point.curved,
        remark=point.remark,
    )


def _right_at_checkpoints(manifest: Manifest, rows: int, read: CurveReader | None) -> np.ndarray | None:
    """[checkpoints, rows] whether each recommendation was right, if any point's complexity rests on that."""
    budgets = {point.budget for point in manifest.points if point.anytime and point.budget is not None}
    if not budgets or read is None:
        return None
    width = max(len(checkpoints(budget)[0]) for budget in budgets)
    return np.vstack([read(CORRECT_CURVE, first, last) == 1 for first, last in passes(rows, width)])
