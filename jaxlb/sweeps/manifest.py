"""`sweep.json`: all that a summary or a plot needs besides the rows. See docs/results-format.md."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from jaxlb.experiment import Experiment
from jaxlb.sweeps import sources
from jaxlb.sweeps.grid import OUTCOMES, SUMMARISED, Cell, Grid

FORMAT = 1
Manifest = dict[str, Any]

_TYPES = {int: "int64", float: "float64", str: "string"}
_KINDS = {"b": "bool", "i": "int64", "u": "int64", "f": "float64"}


def describe(
    experiment: Experiment,
    grid: Grid,
    rows: Iterable[Mapping[str, Any]],
    runs: int,
    seed: int,
    dtype: str,
    level: float,
) -> Manifest:
    """The manifest of a sweep by itself. `rows` holds the shapes of the columns that each program returns."""
    columns = {
        name: {"role": "adversary" if each.adversary else "parameter", "type": _TYPES[each.kind]}
        for name, each in experiment.all_parameters.items()
    }
    columns |= {name: {"role": "parameter", "type": "string"} for name in ("learner", "settings")}
    columns["run"] = {"role": "index", "type": "int64"}
    columns |= {
        name: {"role": "outcome", "type": "int64" if name == "samples" else "bool"} for name in OUTCOMES
    }
    for name, column in sorted({name: column for row in rows for name, column in row.items()}.items()):
        if name not in OUTCOMES:
            if name in (*columns, "origin"):
                raise ValueError(
                    f"experiment {experiment.name}: the measure {name!r} has another column's name"
                )
            columns[name] = {"role": "measure", "type": _KINDS[column.dtype.kind]}
    columns["origin"] = {"role": "origin", "type": "string"}

    points = [_point(experiment, cell, runs, level) for cell in grid.cells]
    learners = {cell.learner.name: cell.learner for cell in grid.cells}
    return {
        "format": FORMAT,
        "experiment": experiment.name,
        "source": sources.digest(experiment),
        "data": experiment.fingerprint,
        "seed": seed,
        "dtype": dtype,
        "level": level,
        "unit": _units(points),
        "columns": columns,
        "learners": {
            name: {"knows": each.knows, "source": sources.digest(each)} for name, each in learners.items()
        },
        "plot": {
            "axes": list(experiment.axes),
            "plane": experiment.plane,
            "statistic": experiment.statistic,
            "scales": {name: each.scale for name, each in experiment.all_parameters.items()},
        },
        "rates": [asdict(rate) for rate in experiment.rates],
        "points": points,
        "skipped": [
            {"values": cell.values, "derived": list(cell.derived), "reason": why}
            for cell, why in grid.skipped
        ],
    }


def extend(old: Manifest, new: Manifest, folder: str) -> Manifest:
    """The manifest of a folder after a second sweep into it. Refuses a sweep that is not the same one."""
    advice = "Choose another folder with --out"
    for key in ("experiment", "seed", "dtype"):
        if old[key] != new[key]:
            raise ValueError(
                f"{folder} holds a different sweep: its {key} is {old[key]}, not {new[key]}. {advice}"
            )
    for key, what in (("data", "the data have changed"), ("source", "the experiment's file has been edited")):
        if old[key] != new[key]:
            raise ValueError(f"{folder} holds a different sweep: {what} since it was made. {advice}")
    if identifying(old) != identifying(new):
        raise ValueError(f"{folder} holds a different sweep: its parameters are not these. {advice}")
    for name in old["learners"].keys() & new["learners"].keys():
        if old["learners"][name]["source"] != new["learners"][name]["source"]:
            raise ValueError(
                f"the source file of learner {name} has been edited since {folder} was made, so its rows "
                f"would not be comparable. {advice}, or rename the learner"
            )

    points = {identity(point): point for point in old["points"]}
    for point in new["points"]:
        before = points.get(identity(point), point)
        bounds = {(bound["name"], bound["level"]): bound for bound in before["bounds"] + point["bounds"]}
        runs = max(before["runs"], point["runs"])
        points[identity(point)] = before | point | {"runs": runs, "bounds": list(bounds.values())}
    skipped = {identity(point): point for point in old["skipped"] + new["skipped"]}
    return new | {
        "unit": _units(points.values()),
        "columns": old["columns"]
        | {name: each for name, each in new["columns"].items() if name not in old["columns"]},
        "learners": old["learners"] | new["learners"],
        "points": list(points.values()),
        "skipped": [point for key, point in skipped.items() if key not in points],
    }


def identifying(manifest: Manifest) -> list[str]:
    """The columns that, with `run`, identify a row."""
    return [
        name for name, column in manifest["columns"].items() if column["role"] in ("parameter", "adversary")
    ]


def identity(point: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(point["values"].values())


def _point(experiment: Experiment, cell: Cell, runs: int, level: float) -> dict[str, Any]:
    bounds = [
        asdict(bound)
        | {"value": float(bound.value), "level": level if bound.statistic == "complexity" else None}
        for bound in experiment.theory(cell.values, level)
        if math.isfinite(bound.value)
    ]
    if clash := {str(bound["name"]) for bound in bounds} & {*cell.values, *SUMMARISED}:
        raise ValueError(f"experiment {experiment.name} may not name a bound {min(clash)!r}: it is taken")
    unit = experiment.unit if isinstance(experiment.unit, str) else experiment.unit(cell.values)
    return {
        "values": cell.values,
        "derived": list(cell.derived),
        "runs": runs,
        "unit": unit,
        "bounds": bounds,
    }


def _units(points: Iterable[Mapping[str, Any]]) -> str:
    return " or ".join(sorted({point["unit"] for point in points}))
