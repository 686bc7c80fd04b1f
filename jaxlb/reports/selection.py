"""Picking points by their parameters, their learner and its settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from jaxlb.reports import labels, settings
from jaxlb.reports.cases import AT_ONCE, Contender, Values, passes
from jaxlb.reports.tuning import UNTUNED, Tuning
from jaxlb.store.manifest import Located, Manifest, StoredPoint, common_unit
from jaxlb.store.store import CurveReader

Wanted = Mapping[str, Sequence[Any]]  # for each column, the values to keep
MOST_LISTED = 12  # values in an error's message
PRINTED_DIGITS = (12, 6, 4)  # of a number as it is stored, in a heading and in a table


def select(manifest: Manifest, rows: pd.DataFrame, wanted: Wanted) -> tuple[Manifest, np.ndarray]:
    """The manifest of the points that match, and a mask of their rows."""
    points = list(manifest.points)
    if "budget" in wanted:  # each budget that a search tried then stands as a point
        points = list({fixed.identity: fixed for point in points for fixed in _by_budget(point)}.values())
    named = settings.names(manifest)
    kept = _resolved(wanted, [_values(named, point) for point in (*points, *manifest.skipped)])
    points = [point for point in points if _holds(kept, _values(named, point))]
    skipped = [point for point in manifest.skipped if _holds(kept, _values(named, point))]
    if not points:
        asked = labels.assignments({name: " or ".join(map(str, each)) for name, each in wanted.items()})
        why = f". It was skipped: {skipped[0].reason}" if skipped else ""
        raise ValueError(f"no point that was run has {asked}{why}")

    mask = np.ones(len(rows), bool)
    for name in {name if name in manifest.identifying else "settings" for name in wanted}:
        mask &= rows[name].isin({point.values[name] for point in points}).to_numpy()
    present = {point.learner for point in points}
    narrower = replace(
        manifest,
        points=tuple(points),
        skipped=tuple(skipped),
        learners={name: learner for name, learner in manifest.learners.items() if name in present},
        unit=common_unit(points),
    )
    return narrower, mask


def narrowed(read: CurveReader, kept: np.ndarray, rows: int) -> CurveReader:
    """A reader of some rows' curves, which never holds many checkpoints of all the `rows`."""

    def read_kept(name: str, first: int, last: int) -> np.ndarray:
        width = last - first
        spans = passes(rows, width) if rows * width > AT_ONCE else [(0, width)]
        return np.vstack([read(name, first + start, first + end)[:, kept] for start, end in spans])

    return read_kept


def baseline(manifest: Manifest, against: str | Mapping[str, Any], tuning: Tuning = UNTUNED) -> Contender:
    """The learner and the settings that `against` names, less any that were tuned."""
    wanted = {"learner": against} if isinstance(against, str) else against
    named = settings.names(manifest)
    allowed = ("learner", "settings", *named)
    if not isinstance(wanted, Mapping) or not wanted or wanted.keys() - allowed:
        raise ValueError(f"against must be a learner's name, or give values to some of {', '.join(allowed)}")
    every = [_values(named, point) for point in manifest.points]
    kept = _resolved({name: [value] for name, value in wanted.items()}, every)
    named_points = [values for values in every if _holds(kept, values)]
    matching = list(dict.fromkeys(tuning.untuned(Contender.at(values)) for values in named_points))
    if len(matching) != 1:
        rivals = labels.listed(labels.told_apart(matching).values(), MOST_LISTED) or "none"
        raise ValueError(
            f"the baseline must be one learner at one choice of settings, but {labels.assignments(wanted)} "
            f"matches {rivals}. Name a setting too, as in --against NAME --against SETTING=VALUE"
        )
    return matching[0]


def _values(named: Mapping[str, str], point: Located) -> Values:
    return point.values | settings.spread(named, point.settings)


def _by_budget(point: StoredPoint) -> list[StoredPoint]:
    if point.budget is not None:
        return [point]
    derived = tuple(name for name in point.derived if name != "budget")
    fixed = replace(point, derived=derived, search=None, precision=None)
    return [replace(fixed, values=point.values | {"budget": budget}) for budget in point.budgets]


def _resolved(wanted: Wanted, every: Sequence[Values]) -> dict[str, list[Any]]:
    """The stored values that the wanted ones stand for."""
    resolved = {}
    for name, values in wanted.items():
        if name not in every[0]:
            known = ", ".join(every[0])
            raise ValueError(f"{name!r} is not a parameter or a setting of these results; they have {known}")
        stored = list(dict.fromkeys(point[name] for point in every))
        resolved[name] = [_match(name, settings.as_cell(value), stored) for value in values]
    return resolved


def _match(name: str, value: Any, stored: list[Any]) -> Any:
    """A number may be given as a table prints it, if that tells it from the others."""
    if value in stored:
        return value
    if isinstance(value, int | float):
        floats = [each for each in stored if isinstance(each, float)]
        for digits in PRINTED_DIGITS:
            near = [each for each in floats if f"{each:.{digits}g}" == f"{value:.12g}"]
            if len(near) == 1:
                return near[0]
    there_are = labels.listed(map(str, stored), MOST_LISTED)
    raise ValueError(f"no point has {name} = {value!r}; its values are {there_are}")


def _holds(kept: Wanted, values: Values) -> bool:
    return all(values[name] in allowed for name, allowed in kept.items())
