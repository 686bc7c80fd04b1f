"""The default plot along one parameter: each learner's curve and band, and the theory beside them."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from jaxlb.reports import complexity, labels, style
from jaxlb.reports.cases import Case, along, named


def height(case: Case, statistic: str, level: float) -> complexity.Estimate:
    """What is plotted. A mean with unfinished runs is not known, so it is drawn as censored."""
    if statistic == "complexity" or case.searched:
        return complexity.complexity(case, level)
    if all(runs["stopped"].all() for runs in complexity.reported(case, level)):
        return complexity.mean(case, level)
    return complexity.Estimate(np.inf, np.inf, np.inf)


def horizontal(manifest: Mapping[str, Any], cases: Sequence[Case]) -> str:
    """The parameter to plot against: the first of the experiment's axes that was swept, or any other."""
    columns = manifest["columns"]
    ordered = [
        *manifest["plot"]["axes"],
        *sorted(named(manifest, "parameter"), key=lambda n: columns[n]["type"] == "string"),
    ]
    points = [(case.values, case.derived) for case in cases]
    points += [(point["values"], point["derived"]) for point in manifest["skipped"]]
    swept = [
        name
        for name in ordered
        if len({values[name] for values, derived in points if name not in derived}) > 1
    ]
    return next((name for name in swept if name != "settings"), "learner")


def draw(
    ax: Axes, manifest: Mapping[str, Any], cases: Sequence[Case], level: float, statistic: str, x: str
) -> None:
    places = _places(manifest, cases, x)
    curves = _curves(cases, x)
    names, common = _names(curves, x)
    theory: dict[str, list[list[tuple[float, float]]]] = {}
    for series, (curve, name) in enumerate(zip(curves, names, strict=True)):
        at = [places[case.values[x]] for case in curve]
        y, low, high = np.array([height(case, statistic, level) for case in curve]).T
        budgets = [case.values["budget"] for case in curve]
        style.measured(
            ax, at, y, low, high, label=style.plain(textwrap.fill(name, 56)), series=series, budget=budgets
        )
        if isinstance(curve[0].values[x], str):
            ax.lines[-1 - bool(np.isinf(y).any())].set_linestyle("")
        lines: dict[str, list[tuple[float, float]]] = {}
        for place, case in zip(at, curve, strict=True):
            for bound in case.bounds_at(level).values():
                if (
                    bound["statistic"] == ("complexity" if case.searched else statistic)
                    and bound["value"] > 0
                ):
                    lines.setdefault(bound["label"] or bound["name"], []).append((place, bound["value"]))
        for label, line in lines.items():
            if not any(set(line) <= set(drawn) for drawn in theory.setdefault(label, [])):
                theory[label].append(line)
    for series, (label, drawn) in enumerate(theory.items()):
        for index, line in enumerate(drawn):
            style.formula(ax, *np.array(line).T, label="" if index else style.plain(label), series=series)

    skipped = sorted({places[p["values"][x]] for p in manifest["skipped"] if p["values"][x] in places})
    if skipped:
        bottom = ax.get_xaxis_transform()
        ax.plot(
            skipped, [0.03] * len(skipped), "x", color="0.3", transform=bottom, label="skipped: no such point"
        )
    _frame(ax, manifest, places, x)
    units = " or ".join(sorted({case.unit for case in cases}))
    ax.set_ylabel(style.plain(labels.statistic(statistic, level, units)))
    title = ": ".join(
        filter(None, [manifest["experiment"], labels.assignments(common).replace(" = ", "\xa0=\xa0")])
    )
    ax.set_title(style.plain(textwrap.fill(title, 52)))
    style.legend(ax, columns=1 + (len(curves) > 12))


def _curves(cases: Sequence[Case], x: str) -> list[list[Case]]:
    """Join cases into curves. In a list of points another parameter may move with x; then ignore that one."""
    curves = along(cases, x)
    if all(len(curve) == 1 for curve in curves):
        for other in (name for name in cases[0].values if name not in ("learner", "settings")):
            joined = along(cases, x, other)
            if len(joined) < len(curves) and all(
                len({c.values[x] for c in curve}) == len(curve) for curve in joined
            ):
                return joined
    return curves


def _names(curves: Sequence[Sequence[Case]], x: str) -> tuple[list[str], dict[str, Any]]:
    """What tells each curve from the others, and the values that all of them share."""
    steady = [
        {
            name: value
            for name, value in curve[0].values.items()
            if all(case.values[name] == value for case in curve)
        }
        for curve in curves
    ]
    chosen = {name for curve in curves for name, _ in curve[0].chosen(x, "learner", "settings")}
    common = {n: v for n, v in steady[0].items() if n in chosen and all(each.get(n) == v for each in steady)}
    names = []
    for curve, values in zip(curves, steady, strict=True):
        own = {
            name: values[name]
            for name, _ in curve[0].chosen(x)
            if name in chosen & values.keys() - common.keys()
        }
        who, rivals = values.get("learner", "measured"), [curve[0].values for curve in curves]
        settings = [rival["settings"] for rival in rivals if rival["learner"] == who]
        who = labels.learner(who, values.get("settings", "{}"), settings)
        names.append(", ".join(filter(None, [who, labels.assignments(own)])))
    return names, common


def _places(manifest: Mapping[str, Any], cases: Sequence[Case], x: str) -> dict[Any, float]:
    """Where each value lies on the horizontal axis. Text is spaced evenly."""
    values = [case.values[x] for case in cases] + [point["values"][x] for point in manifest["skipped"]]
    distinct = [value for value in dict.fromkeys(values) if value is not None]
    return {value: index if isinstance(value, str) else value for index, value in enumerate(distinct)}


def _frame(ax: Axes, manifest: Mapping[str, Any], places: Mapping[Any, float], x: str) -> None:
    kind = manifest["columns"][x]["type"]
    if kind == "string":
        ax.set_xticks(list(places.values()), list(map(style.plain, places)), rotation=20 * (len(places) > 3))
        ax.set_xlim(-0.5, len(places) - 0.5)
    elif manifest["plot"]["scales"][x] == "log" and min(places) > 0:
        ax.set_xscale("log")
        if max(places) < 100 * min(places) and len(places) <= 7:
            ax.set_xticks(sorted(places))
            ax.xaxis.set_major_formatter(StrMethodFormatter("{x:.4g}"))
            ax.xaxis.set_minor_formatter(NullFormatter())
    elif kind == "int64":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel(style.plain(x))
    heights = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])
    if (heights == 0).any() or not (heights > 0).any():
        ax.set_yscale("symlog", linthresh=1)
    else:
        ax.set_yscale("log")
