"""How values read in tables and plots."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jaxlb.core.columns import REGRET
from jaxlb.reports.cases import Case, Contender, swept

NO_BREAK = "\xa0"  # a space at which no line ends
LARGEST_IN_FULL = 1e10  # past this, a count's digits would crowd a table
MOST_REMARKED = 6  # points or values that a remark lists, so that it stays within a line or two


def number(value: str | float | None) -> str:
    """A count in full, and any other number to four digits."""
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:,.0f}" if 1000 <= abs(value) < LARGEST_IN_FULL else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(texts: Iterable[str], most: int, between: str = ", ") -> str:
    texts = list(texts)
    shown = between.join(texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if len(texts) > most else shown


def assignments(values: Mapping[str, object]) -> str:
    """Values as `name = value`, leaving out those that are missing."""
    return ", ".join(f"{name} = {setting(value)}" for name, value in values.items() if value is not None)


def setting(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def learner(name: str, settings: Mapping[str, Any]) -> str:
    chosen = assignments(settings)
    return f"{name} ({chosen})" if chosen else name


def telling_settings(contenders: Iterable[Contender]) -> dict[Contender, dict[str, Any]]:
    """For each, the settings that tell it from the same learner's other choices."""
    rivals: dict[str, list[Contender]] = {}
    for contender in dict.fromkeys(contenders):
        rivals.setdefault(contender.learner, []).append(contender)
    telling = {}
    for choices in rivals.values():
        first = choices[0].settings
        names = {name for each in choices for name in each.settings}
        varied = {
            name for name in names if any(each.settings.get(name) != first.get(name) for each in choices)
        }
        for each in choices:
            telling[each] = {name: value for name, value in each.settings.items() if name in varied}
    return telling


def told_apart(
    contenders: Iterable[Contender], names: Mapping[str, str] | None = None
) -> dict[Contender, str]:
    """Each one's name, or its label in `names`, with only the settings that tell it from the others."""
    names = names or {}
    telling = telling_settings(contenders)
    return {each: learner(names.get(each.learner, each.learner), own) for each, own in telling.items()}


def in_full(contenders: Iterable[Contender]) -> dict[Contender, str]:
    """Each one's name, with all of its settings."""
    return {each: learner(each.learner, each.settings) for each in contenders}


def statistic(name: str, level: float, unit: str) -> str:
    """The words for a statistic that theory can bound."""
    words = {
        "complexity": f"{unit} for {100 * level:g}% success",
        "mean": f"mean {unit}",
        REGRET: "mean cumulative regret",
    }
    return words[name]


def runs(counts: Iterable[int]) -> str:
    counts = list(counts)
    most = counted(max(counts), "run")
    return f"{most} a point" if min(counts) == max(counts) else f"{min(counts):,} to {most} a point"


def remarks(cases: Sequence[Case]) -> list[str]:
    """What the experiment says of these points, each remark once, after the points that it is about."""
    sentences = []
    for remark in dict.fromkeys(case.remark for case in cases if case.remark):
        about = [case for case in cases if case.remark == remark]
        others = [case for case in cases if case.remark != remark]
        where = _singled_out(about, others) if others else "every point"
        sentences.append(f"At {where}: {remark.removesuffix('.')}.")
    return sentences


def title(name: str, values: Mapping[str, object], cases: Sequence[Case]) -> str:
    details = ", ".join(filter(None, [assignments(values), runs(case.runs for case in cases)]))
    return "\n".join([f"{name}: {unbroken(details)}", *remarks(cases)])


def unbroken(details: str) -> str:
    """So that a line breaks between assignments, and not inside one."""
    return details.replace(" ", NO_BREAK).replace(f",{NO_BREAK}", ", ")


def _singled_out(about: Sequence[Case], others: Sequence[Case]) -> str:
    """By the values of one parameter if that is enough, and otherwise point by point."""
    names = [*swept([*about, *others]), "learner"]
    for name in names:
        values = dict.fromkeys(case.values[name] for case in about)
        if not any(case.values[name] in values for case in others):
            return f"{name} = {listed(map(number, values), MOST_REMARKED)}"
    points = dict.fromkeys(assignments({name: case.values[name] for name in names}) for case in about)
    return listed(points, MOST_REMARKED, "; ")
