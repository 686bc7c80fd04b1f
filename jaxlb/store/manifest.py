"""What `sweep.json` holds: all that a summary or a plot needs besides the rows.

docs/results-format.md describes the file, and `old_formats` brings older ones to these types. The records are
frozen, so change one with `msgspec.structs.replace`. A field with a default is left out of the file while it
has that value. A new optional field therefore needs no new format.
"""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, Literal

import msgspec

FORMAT = 2
OUTSIDE = "trained outside"  # a learner's `source`, if jaxlb was given only its scores
FIRST_LOOK = 100  # runs in a sweep to a precision; with fewer, an interval for the 90% quantile is very wide

Value = int | float | str | None
Identity = tuple[Value, ...]
Role = Literal[
    "parameter", "adversary", "index", "outcome", "measure", "series", "curve", "origin", "failure"
]
ColumnType = Literal["bool", "int64", "float64", "string"]
Shard = tuple[int, int]  # its index, and the number of shards

_ROLE_ORDER = {
    "parameter": 0,
    "adversary": 0,
    "index": 1,
    "outcome": 2,
    "measure": 3,
    "series": 4,
    "curve": 4,
    "origin": 5,
    "failure": 6,
}


@lru_cache(maxsize=4096)
def decode_settings(text: str) -> Mapping[str, Any]:
    """A learner's settings, from the canonical JSON that stands for them in the column `settings`."""
    return MappingProxyType(json.loads(text))


def encode_settings(settings: Mapping[str, Any]) -> str:
    """The canonical JSON of a learner's settings. Equal settings give equal text."""
    return json.dumps(dict(settings), sort_keys=True, allow_nan=False)


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """An object in `sweep.json`."""


class StoredColumn(Record, frozen=True):
    """A column of the rows.

    Attributes:
        formerly: For a parameter that came after the folder began, its value in the earlier rows.
        tracked: Whether it is the `found_at` that the loop keeps, and not a user's measure of that name.
        words, low, high: What the experiment says that a measure is, and its range. `None` is no limit.
    """

    role: Role
    type: ColumnType
    formerly: Value = None
    tracked: bool | None = None
    words: str = ""
    low: float | None = None
    high: float | None = None


class StoredLearner(Record, frozen=True):
    """A learner that the folder has swept.

    Attributes:
        source: A hash of the user's files that define it, or "" for a built-in one.
        code: The digests that are known to give these rows. A learner from format 1 has none.
    """

    knows: str
    source: str
    revision: int
    code: tuple[str, ...] = ()


class StoredBound(Record, frozen=True):
    """A `jaxlb.Bound` at one point.

    Attributes:
        value: `None` if it is not finite at the budget, which only a bound with a `curve` may be.
        level: The share of runs that a bound on the complexity is about.
        curve: For a bound on regret, its value or `None` at each checkpoint.
    """

    name: str
    value: float | None
    label: str
    side: Literal["lower", "upper", "exact"]
    statistic: Literal["complexity", "mean", "cumulative_regret"]
    level: float | None
    curve: tuple[float | None, ...] | None = None


class StoredRate(Record, frozen=True):
    """A `jaxlb.Rate`: a law to fit along one parameter."""

    parameter: str
    law: Literal["exponential", "power"]
    over: tuple[float, float] | None


class PlotDefaults(Record, frozen=True):
    """What the experiment says about its plot. `scales` has an entry for each parameter."""

    axes: tuple[str, ...]
    plane: str | None
    statistic: Literal["complexity", "mean"]
    scales: dict[str, str]


class Search(Record, frozen=True):
    """How far the search for a point's budget has come."""

    budgets: tuple[int, ...]  # those tried, ascending
    ceiling: int
    complete: bool


class Precision(Record, frozen=True):
    """What a sweep to a precision asks of a point.

    Attributes:
        target: The share of its estimate that its interval should be within.
        cap: The most runs that it may get.
        least: The runs that it was given outright, by another sweep into the same folder.
    """

    target: float
    cap: int
    least: int

    @property
    def looks(self) -> list[int]:
        """The numbers of runs at which the sweep may stop: 100, 200, 400 and so on, and the cap.

        Stopping at the first narrow interval would make intervals miss too often. So the looks are fixed in
        advance and share the chance of a miss. An interval then holds at all of them at once.
        """
        doublings = [FIRST_LOOK * 2**step for step in range(self.cap.bit_length())]
        looks = {max(self.least, min(runs, self.cap)) for runs in (*doublings, self.cap)}
        if self.least:
            looks.add(self.least)
        return sorted(looks)


class Located(Record, frozen=True):
    """A place in the grid.

    Attributes:
        values: Its entry in each column that identifies a row: the parameters, `learner` and `settings`.
        derived: The parameters that follow from the others.
    """

    values: dict[str, Any]
    derived: tuple[str, ...]

    @property
    def identity(self) -> Identity:
        return tuple(self.values.values())

    @property
    def learner(self) -> str:
        return self.values["learner"]

    @property
    def settings(self) -> Mapping[str, Any]:
        return decode_settings(self.values["settings"])

    @property
    def budget(self) -> int | None:
        """`None` where the budget is searched for."""
        return self.values["budget"]


class SkippedPoint(Located, frozen=True):
    """A point that was not run."""

    reason: str


class StoredPoint(Located, frozen=True):
    """A learner at a point of the grid, on one of the adversary's picks.

    Attributes:
        runs: How many runs it should have, over all shards.
        curved: Whether its runs have curves.
        anytime: Whether its complexity is read from those curves.
        remark: What the experiment wants every reader to know of it, such as that it is an easy control.
    """

    runs: int
    unit: str
    bounds: tuple[StoredBound, ...]
    curved: bool = False
    anytime: bool = False
    remark: str = ""
    search: Search | None = None
    precision: Precision | None = None

    @property
    def looks(self) -> list[int]:
        """The numbers of runs that it may end with."""
        return self.precision.looks if self.precision else [self.runs]

    @property
    def budgets(self) -> tuple[int, ...]:
        """The budgets at which it should have runs: its own, or those that its search has tried."""
        if self.budget is not None:
            return (self.budget,)
        return self.search.budgets if self.search else ()

    def identity_at(self, budget: int) -> Identity:
        """The identity of its rows at one of its `budgets`."""
        return tuple((self.values | {"budget": budget}).values())


class Manifest(Record, frozen=True):
    """The whole of `sweep.json`.

    Attributes:
        source: A hash of the user's files that define the experiment, or "" for a built-in one.
        code: The digests of the experiment that are known to give these rows. Format 1 has none.
        data: A hash of the user's data behind the experiment, or "".
        reading: How those data were read. Reports begin with these lines.
        shards: The shards that the folder holds. With none, it is for all of the runs.
        unstamped: The parts of format 1 that are still to be written again in today's.
    """

    format: int
    experiment: str
    source: str
    code: tuple[str, ...]
    revision: int
    data: str
    seed: int
    dtype: str
    level: float
    unit: str
    columns: dict[str, StoredColumn]
    learners: dict[str, StoredLearner]
    plot: PlotDefaults
    rates: tuple[StoredRate, ...]
    points: tuple[StoredPoint, ...]
    skipped: tuple[SkippedPoint, ...]
    reading: tuple[str, ...] = ()
    shards: tuple[Shard, ...] = ()
    unstamped: tuple[str, ...] = ()

    def named(self, *roles: Role) -> list[str]:
        """The columns that have one of some roles."""
        return [name for name, column in self.columns.items() if column.role in roles]

    @property
    def identifying(self) -> list[str]:
        """The columns that, with `run`, identify a row."""
        return self.named("parameter", "adversary")

    def case_key(self, point: StoredPoint) -> Identity:
        """What a point has in common with those that differ from it only in the adversary's pick."""
        return tuple(point.values[name] for name in self.named("parameter"))

    def as_json(self) -> str:
        """The text of `sweep.json`."""
        return json.dumps(msgspec.to_builtins(self), indent=1, allow_nan=False)

    def as_dict(self) -> dict[str, Any]:
        """The contents of `sweep.json`, as dicts and lists."""
        return json.loads(self.as_json())


def in_order(columns: Mapping[str, StoredColumn]) -> dict[str, StoredColumn]:
    """By role, and measures by name, so that an extended folder has the columns of a fresh one."""

    def rank(name: str) -> tuple[int, str]:
        role = columns[name].role
        return _ROLE_ORDER[role], name if role == "measure" else ""

    return {name: columns[name] for name in sorted(columns, key=rank)}


def common_unit(points: Iterable[StoredPoint]) -> str:
    """What `samples` counts at these points, such as "episodes or queries"."""
    return " or ".join(sorted({point.unit for point in points}))
