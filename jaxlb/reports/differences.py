"""Paired differences between learners and a baseline, on the same instances."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from jaxlb.core import columns
from jaxlb.reports import bootstrap, estimates
from jaxlb.reports.cases import Case, Contender, Values
from jaxlb.reports.estimates import UNKNOWN, Estimate, Range
from jaxlb.reports.statistic import SHARES_TO_RAISE, Reading, Statistic, Statistics
from jaxlb.store.manifest import Manifest, encode_settings

_NOT_OF_THE_INSTANCE = ("budget", "learner", "settings")


def paired(manifest: Manifest, cases: Sequence[Case], baseline: Contender | None = None) -> list[Case]:
    """The cases that can be compared with the baseline, each with the baseline's case as its `baseline`.

    By default the baseline at a point is the first built-in learner there, or else the first learner.
    """
    compared = []
    for rivals in by_instance(cases):
        built_in = [case for case in rivals if not manifest.learners[case.contender.learner].source]
        chosen = baseline or (built_in or rivals)[0].contender
        at_each_budget = [case for case in rivals if case.contender == chosen]
        for case in rivals:
            if case.contender != chosen:
                others = [other for other in at_each_budget if _budgets_match(case, other)]
                compared += [replace(case, baseline=other) for other in others]
    return compared


def by_instance(cases: Sequence[Case]) -> list[list[Case]]:
    """The cases whose runs meet the same instances."""
    groups: dict[object, list[Case]] = {}
    for case in cases:
        instance = tuple(value for name, value in case.values.items() if name not in _NOT_OF_THE_INSTANCE)
        groups.setdefault(instance, []).append(case)
    return list(groups.values())


def of(statistics: Statistics, statistic: Statistic) -> Statistic:
    """A statistic of a `paired` case, less that of its baseline."""
    if statistic is not statistics.complexity and not statistic.measure:
        names = ", ".join([*columns.STATISTICS, *statistics.measures])
        raise ValueError(f"against a baseline, statistic must be one of {names}, not {statistic.name!r}")

    def estimator(case: Case, split: int) -> Reading:
        assert case.baseline is not None
        if statistic is statistics.complexity:
            both = [case.baseline, case]
            weights = np.array([-1.0, 1.0])
            return Reading(
                bootstrap.contrast(both, statistic, statistics.level, weights, logs=False, split=split)
            )
        return Reading(_of_means(case, case.baseline, statistic, split))

    width = statistic.within.high - statistic.within.low
    name = statistic.name.removeprefix("mean_")
    return Statistic(
        name=f"{name}_difference",
        heading=name,
        words=statistic.words,
        estimator=estimator,
        within=Range(-width, width),
    )


def usual(statistics: Statistics) -> list[Statistic]:
    """The differences that a table has."""
    compared = filter(None, [statistics.complexity, statistics.mean, statistics.regret])
    return [of(statistics, statistic) for statistic in compared]


def table(statistics: Statistics, compared: Sequence[Case]) -> pd.DataFrame:
    """A line for each `paired` case."""
    differences = usual(statistics)
    lines = []
    for case in compared:
        assert case.baseline is not None
        runs = min(case.runs, case.baseline.runs)
        numbers = [number for difference in differences for number in difference.of(case).estimate]
        versus = _as_run(case.baseline)
        lines.append([*_as_run(case).values(), versus["learner"], versus["settings"], runs, *numbers])
    names = [*statistics.manifest.named("parameter"), *columns.DIFFERENCES]
    if statistics.regret:
        names += columns.REGRET_DIFFERENCE
    return pd.DataFrame(lines, columns=names)


def _as_run(case: Case) -> Values:
    """Its values, with any tuned settings among the others."""
    return case.values | {"settings": encode_settings({**case.contender.settings, **case.tuned})}


def _budgets_match(one: Case, other: Case) -> bool:
    """Learners that were both given a budget are compared only at the same one."""
    either_derived = "budget" in one.derived | other.derived
    return either_derived or one.values["budget"] == other.values["budget"]


def _of_means(one: Case, other: Case, statistic: Statistic, split: int) -> Estimate:
    """Run by run, with each learner on the pick where its mean is worst."""
    if not _means_compare(one, other, statistic):
        return UNKNOWN
    runs = min(one.runs, other.runs)

    def worst(case: Case) -> np.ndarray:
        choose = min if statistic.name in SHARES_TO_RAISE else max
        return choose((pick[0][statistic.measure][:runs].astype(float) for pick in case.picks), key=np.sum)

    split *= max(one.looks, other.looks) * len(one.picks) * len(other.picks)
    with np.errstate(invalid="ignore"):
        return estimates.average(worst(one) - worst(other), split)


def _means_compare(one: Case, other: Case, statistic: Statistic) -> bool:
    """No run may have failed, a count must be final, and what a budget affects needs equal budgets."""
    every_runs = one.every_runs + other.every_runs
    if one.searched or other.searched or any(runs["failed"].any() for runs in every_runs):
        return False
    all_stopped = one.all_stopped and other.all_stopped
    if statistic.counts:
        return all_stopped
    same_budget = len({runs.budget for runs in every_runs}) == 1
    return same_budget or (all_stopped and statistic.measure not in (columns.REGRET, columns.SLOPE))
