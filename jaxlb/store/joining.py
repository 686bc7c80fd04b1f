"""One manifest from two: when a sweep goes on in a folder, and when folders are merged."""

import warnings
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Protocol, TypeVar

from msgspec.structs import replace

from jaxlb.core import Experiment
from jaxlb.store import shards
from jaxlb.store.manifest import (
    Identity,
    Located,
    Manifest,
    Precision,
    StoredColumn,
    StoredLearner,
    StoredPoint,
    Value,
    common_unit,
    in_order,
)

AnyPoint = TypeVar("AnyPoint", bound=Located)

# The parameters that built-in experiments have gained, at the values of their earlier rows. A merge has no
# experiment to ask.
_GAINED: dict[str, dict[str, Value]] = {
    "noisy-bandit": {"outcomes": "normal", "angle": 0.1, "floors": 1},
    "noisy-bandit-data": {"outcomes": "normal"},
    "mdp": {"noise": 0.0},
    "mdp-data": {"noise": 0.0},
}


class Code(Protocol):
    """What a manifest says of the code of its experiment, or of a learner."""

    @property
    def code(self) -> tuple[str, ...]: ...

    @property
    def source(self) -> str: ...

    @property
    def revision(self) -> int: ...


class DifferentSweep(Exception):
    """Two manifests are not of one sweep. Callers say which two.

    Attributes:
        learner: The learner that differs, if that is the reason.
    """

    def __init__(self, reason: str, learner: str | None = None) -> None:
        super().__init__(reason)
        self.learner = learner


def extended(old: Manifest, new: Manifest, experiment: Experiment) -> Manifest:
    """The manifest of a folder after a second sweep into it."""
    _require_same_sweep(old, new)
    former = former_values(old, experiment)
    gained = {name: value for name, value in former.items() if name not in old.columns}
    return _joined(old, new, gained, vouched=is_vouched_for(old, experiment))


def merged(one: Manifest, other: Manifest) -> Manifest:
    """The manifest of two folders together. It needs none of the code that made them."""
    _require_same_origin(one, other)
    one = _caught_up(one, other)
    other = _caught_up(other, one)
    unshared = sorted(set(one.identifying) ^ set(other.identifying))
    if unshared:
        raise DifferentSweep(
            f"only one has the parameter {unshared[0]}. Run the older one's sweep again, which only adds that"
        )
    _require_same_columns(one, other)
    joined = _joined(one, other, gained={}, vouched=False)

    # No sweep follows that would retrace a search or the looks, so each point keeps its furthest version.
    versions = [_by_identity(each.points, joined.identifying, {}) for each in (one, other)]
    points = []
    for point in joined.points:
        furthest = max((each[point.identity] for each in versions if point.identity in each), key=_progress)
        points.append(replace(point, runs=furthest.runs, search=furthest.search or point.search))
    return replace(joined, points=tuple(points))


def _caught_up(old: Manifest, new: Manifest) -> Manifest:
    """A built-in experiment's manifest, with the parameters that it has gained and that `new` has."""
    known = {} if old.source else _GAINED.get(old.experiment, {})
    gained = {name: value for name, value in known.items() if name in new.columns and name not in old.columns}
    if not gained:
        return old
    added = {name: replace(new.columns[name], formerly=value) for name, value in gained.items()}
    unordered = old.columns | added
    columns = {name: unordered[name] for name in [*new.columns, *unordered] if name in unordered}
    widened = replace(old, columns=in_order(columns))
    return replace(
        widened,
        points=tuple(_by_identity(old.points, widened.identifying, gained).values()),
        skipped=tuple(_by_identity(old.skipped, widened.identifying, gained).values()),
    )


def former_values(stored: Manifest, experiment: Experiment) -> dict[str, Value]:
    """The parameters that the experiment has gained since the folder began, at their first values."""
    if stored.experiment != experiment.name:
        return {}
    values = {}
    for name, parameter in experiment.all_parameters.items():
        if name in stored.columns:
            if stored.columns[name].formerly is not None:
                values[name] = parameter.clean(stored.columns[name].formerly)
            continue
        declared = parameter.default if parameter.formerly is None else parameter.formerly
        if not isinstance(declared, Real | str):
            raise ValueError(f"the stored rows have no {name}; give its value in them as its `formerly`")
        values[name] = parameter.clean(declared)
    return values


def is_vouched_for(stored: Manifest, experiment: Experiment) -> bool:
    """To add a parameter, a user has to edit the experiment. Its `formerly` vouches for the old rows."""
    gained = [each for name, each in experiment.all_parameters.items() if name not in stored.columns]
    return bool(stored.source) and any(parameter.formerly is not None for parameter in gained)


def shared_digests(old: Code, new: Code, vouched: bool = False) -> tuple[str, ...] | None:
    """The digests that are known to give the same rows, or `None` if the new code may not."""
    every = tuple(dict.fromkeys(old.code + new.code))
    if set(old.code) & set(new.code):
        return every
    comparable = _pythons(old.code) & _pythons(new.code)
    same_files = old.source == new.source and old.revision == new.revision
    if comparable or not same_files:
        return every if vouched else None
    if new.source:
        warnings.warn(
            "the folder is of format 1 or from another Python, so only your files could be compared "
            "with it, and not the values that your functions use",
            stacklevel=2,
        )
    return every


def _pythons(digests: Iterable[str]) -> set[str]:
    """The digest of a user's code starts with the version of Python, and that of a built-in with nothing."""
    return {digest.partition(":")[0] for digest in digests}


def _require_same_sweep(old: Manifest, new: Manifest) -> None:
    _require_same_origin(old, new)
    _require_same_columns(old, new)


def _require_same_origin(old: Manifest, new: Manifest) -> None:
    for field in ("experiment", "seed", "dtype"):
        if getattr(old, field) != getattr(new, field):
            raise DifferentSweep(f"its {field} is {getattr(old, field)}, not {getattr(new, field)}")
    if old.data != new.data:
        raise DifferentSweep("the data have changed since it was made")


def _require_same_columns(old: Manifest, new: Manifest) -> None:
    """The new sweep may lack a measure of the old one, but not a parameter."""
    for name, column in old.columns.items():
        now = new.columns.get(name)
        is_lost = now is None and name in old.identifying
        is_changed = now is not None and (now.role, now.type) != (column.role, column.type)
        if is_lost or is_changed:
            raise DifferentSweep(
                f"its column {name} is a {column.role} of type {column.type}, unlike this sweep's"
            )


def _joined(old: Manifest, new: Manifest, gained: Mapping[str, Value], vouched: bool) -> Manifest:
    """Both sweeps' points, learners and columns. `gained` holds the old rows' values of new parameters."""
    code = shared_digests(old, new, vouched)
    if code is None:
        raise DifferentSweep(
            "the experiment has been edited, or a value that it uses has changed, since it was made"
        )
    learners = _joined_learners(old, new)
    points = _joined_points(old, new, gained)
    skipped = _by_identity(old.skipped + new.skipped, new.identifying, gained)
    return replace(
        new,
        code=code,
        unit=common_unit(points.values()),
        columns=_joined_columns(old, new, gained),
        learners=learners,
        points=tuple(points.values()),
        skipped=tuple(point for identity, point in skipped.items() if identity not in points),
        shards=shards.united(old.shards, new.shards),
    )


def _joined_learners(old: Manifest, new: Manifest) -> dict[str, StoredLearner]:
    learners = old.learners | new.learners
    for name in sorted(old.learners.keys() & new.learners.keys()):
        code = shared_digests(old.learners[name], new.learners[name])
        if code is None:
            raise DifferentSweep(f"learner {name} has been edited, or a value that it uses has changed", name)
        learners[name] = replace(learners[name], code=code)
    return learners


def _joined_columns(old: Manifest, new: Manifest, gained: Mapping[str, Value]) -> dict[str, StoredColumn]:
    columns = dict(new.columns)
    for name, column in old.columns.items():
        now = new.columns.get(name, column)
        columns[name] = replace(now, formerly=column.formerly) if now.formerly is None else now
    for name, value in gained.items():
        columns[name] = replace(columns[name], formerly=value)
    return in_order(columns)


def _joined_points(old: Manifest, new: Manifest, gained: Mapping[str, Value]) -> dict[Identity, StoredPoint]:
    points = _by_identity(old.points, new.identifying, gained)
    fresh = _by_identity(new.points, new.identifying, gained)
    left_alone = [point for identity, point in points.items() if identity not in fresh]
    if old.level != new.level and any(point.search for point in left_alone):
        raise DifferentSweep(
            f"its budgets were searched for at level {old.level}, which its other points need"
        )
    _require_same_kind_of_rows([*points.values(), *fresh.values()])
    for identity, point in fresh.items():
        points[identity] = _joined_point(points.get(identity, point), point)
    return points


def _require_same_kind_of_rows(points: Iterable[StoredPoint]) -> None:
    """A complexity that is read from curves would count a run without one as wrong."""
    is_curved: dict[Identity, bool] = {}
    for point in points:
        for identity in map(point.identity_at, point.budgets):
            if is_curved.setdefault(identity, point.curved) != point.curved:
                raise DifferentSweep(f"only some of the runs of {point.learner} would have curves")


def _joined_point(before: StoredPoint, now: StoredPoint) -> StoredPoint:
    """It gets the most that either sweep has asked of it, whichever came first."""
    versions = (before, now)
    outright = max(point.precision.least if point.precision else point.runs for point in versions)
    aims = [point.precision for point in versions if point.precision]
    precision = None
    if aims:
        precision = Precision(
            target=min(aim.target for aim in aims), cap=max(aim.cap for aim in aims), least=outright
        )
    bounds = {(bound.name, bound.level): bound for bound in before.bounds + now.bounds}
    return replace(
        now,
        runs=precision.looks[0] if precision else outright,
        bounds=tuple(bounds.values()),
        curved=before.curved or now.curved,
        anytime=before.anytime or now.anytime,
        search=now.search or before.search,
        precision=precision,
    )


def _by_identity(
    points: Iterable[AnyPoint], identifying: list[str], gained: Mapping[str, Value]
) -> dict[Identity, AnyPoint]:
    """The points with exactly these columns, in this order."""
    conformed = {}
    for point in points:
        known = {**gained, **point.values}
        point = replace(point, values={name: known[name] for name in identifying})
        conformed[point.identity] = point
    return conformed


def _progress(point: StoredPoint) -> tuple[bool, int]:
    return point.search is not None and point.search.complete, point.runs
