"""Each statistic as one record. Summaries, tables and plots take its numbers and its words from here."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxlb.core import columns
from jaxlb.reports import complexity, estimates, labels
from jaxlb.reports.cases import Case, Runs
from jaxlb.reports.estimates import ANY, CHANCE, NOT_NEGATIVE, UNKNOWN, Estimate, Range
from jaxlb.store.manifest import Manifest

WITHOUT_FAILED = "over the runs that did not fail"
WHERE_MEASURED = "over the runs that measured it"
AT_THE_BUDGET = "as of the budget"
QUANTILE = "quantile_"  # before a measure's name

_SHARE_WORDS = {
    "success": "share of runs that succeed",
    "wrong": "share of runs that stop with a wrong answer",
    "censored": "share of runs that need more than the budget",
    "failed": "share of runs that fail",
    "correct": "share of right recommendations",
}
SHARES_TO_RAISE = ("success", "correct")  # the adversary's worst pick has the least of these


class Reading(NamedTuple):
    """A statistic of one case.

    Attributes:
        exceeds: If it is censored, the n of "more than n". Tables and plots then show only that.
        provisos: What must be said wherever its value is shown.
    """

    estimate: Estimate
    exceeds: float = math.nan
    provisos: tuple[str, ...] = ()

    @property
    def censored(self) -> bool:
        return not math.isnan(self.exceeds)


@dataclass(frozen=True, kw_only=True)
class Statistic:
    """One number about a case.

    Attributes:
        name: Its column in the summary.
        heading: Its column in a printed table.
        words: What it is, for an axis or a note.
        estimator: `(case, split) -> Reading`, with an interval that misses `split` times less often.
        within: The values that it can have.
        censoring: What "more than n" means for it, if it can be censored.
        counts: Whether it is a number of samples.
        measure: The column of the rows whose mean it is, if any.
        theory: The `statistic` of the bounds that it is set against, if any.
    """

    name: str
    heading: str
    words: str
    estimator: Callable[[Case, int], Reading]
    within: Range = ANY
    censoring: str = ""
    counts: bool = False
    measure: str = ""
    theory: str = ""

    @property
    def is_chance(self) -> bool:
        return self.within == CHANCE

    @property
    def logarithmic(self) -> bool:
        """Whether it spans decades, so that its axis should too."""
        return self.counts or self.measure == columns.REGRET

    def label(self, readings: Iterable[Reading]) -> str:
        """Its words, with what must be said of any of these values."""
        shown = [reading for reading in readings if not reading.censored]
        provisos = dict.fromkeys(proviso for reading in shown for proviso in reading.provisos)
        return ", ".join([self.words, *provisos])

    def of(self, case: Case, split: int = 1) -> Reading:
        reading = self.estimator(case, split)
        return reading._replace(estimate=self.within.clip(reading.estimate))


class Statistics:
    """The statistics of one sweep, at one level."""

    def __init__(self, manifest: Manifest, level: float) -> None:
        self.manifest = manifest
        self.level = level
        self.complexity = Statistic(
            name="complexity",
            heading="complexity",
            words=labels.statistic("complexity", level, manifest.unit),
            estimator=partial(_complexity, level),
            within=NOT_NEGATIVE,
            censoring="more than the budget",
            counts=True,
            theory="complexity",
        )
        self.mean = Statistic(
            name="mean",
            heading="mean",
            words=labels.statistic("mean", level, manifest.unit),
            estimator=partial(_mean_samples, level),
            within=NOT_NEGATIVE,
            censoring="more than this, as some runs did not stop",
            counts=True,
            measure="samples",
            theory="mean",
        )
        self.shares = {name: self._share(name) for name in _SHARE_WORDS}
        self.measures = {name: self._mean_of(name) for name in manifest.named("measure")}

    @property
    def regret(self) -> Statistic | None:
        """The mean cumulative regret, if queries have a cost."""
        return self.measures.get(columns.REGRET) if self.manifest.named("curve") else None

    def named(self, name: str) -> Statistic:
        """The one that a user asks for. A measure's own name stands for its mean."""
        own = {"complexity": self.complexity, "mean": self.mean, **self.shares}
        means = {statistic.name: statistic for statistic in self.measures.values()}
        known = means | self.measures | own
        if name in known:
            return known[name]
        if name.startswith(QUANTILE) and name.removeprefix(QUANTILE) in self.measures:
            return self._quantile_of(name.removeprefix(QUANTILE))
        further = f", or {QUANTILE} and a measure's name" if self.measures else ""
        raise ValueError(
            f"statistic must be one of {', '.join([*own, *self.measures])}{further}, not {name!r}"
        )

    def usual(self, cases: Sequence[Case]) -> Statistic:
        """Regret where all runs have it, unless theory speaks of samples. The mean only if all have one."""
        bounded = {bound.statistic for case in cases for bound in case.bounds}
        lacks_samples = any(
            not runs.anytime and not runs.stopped.any() for case in cases for runs in case.every_runs
        )
        samples_have_theory = all(
            any(bound.statistic != columns.REGRET for bound in case.bounds) for case in cases
        )
        is_about_regret = bounded <= {columns.REGRET} or (lacks_samples and not samples_have_theory)
        if self.regret and all(map(_has_regret, cases)) and is_about_regret:
            return self.regret
        if all(case.has_stopping_rule for case in cases):
            return self.named(self.manifest.plot.statistic)
        return self.complexity

    def _share(self, name: str) -> Statistic:
        estimator = partial(_share, self.level, name)
        return Statistic(
            name=name, heading=name, words=_SHARE_WORDS[name], estimator=estimator, within=CHANCE
        )

    def _mean_of(self, measure: str) -> Statistic:
        column = self.manifest.columns[measure]
        name = columns.mean_of(measure)
        words = f"mean {self._words(measure)}"
        if column.tracked:
            return Statistic(
                name=name,
                heading=name,
                words=words,
                estimator=partial(_mean_found_at, self.level),
                within=NOT_NEGATIVE,
                censoring="more than this, as some runs ended without a right answer",
                counts=True,
                measure=measure,
            )
        within = self._range(measure)
        may_be_chance = within == ANY and not column.words and measure not in self._own_words()
        is_simple_regret = measure == columns.SIMPLE_REGRET and measure in self._own_words()
        return Statistic(
            name=name,
            heading="mean_simple_regret" if is_simple_regret and not column.words else name,
            words=words,
            estimator=_MeanOfMeasure(measure, self.level, within, may_be_chance, column.type != "float64"),
            within=within,
            measure=measure,
            theory=columns.REGRET if measure == columns.REGRET else "",
        )

    def _quantile_of(self, measure: str) -> Statistic:
        mean = self.measures[measure]
        return Statistic(
            name=QUANTILE + measure,
            heading=QUANTILE + measure,
            words=f"{self._words(measure)}, {100 * self.level:g}% quantile",
            estimator=partial(_quantile, self.level, measure, mean.counts),
            within=mean.within,
            censoring=self.complexity.censoring if mean.counts else "",
            counts=mean.counts,
        )

    def _words(self, measure: str) -> str:
        return self.manifest.columns[measure].words or self._own_words().get(measure, measure)

    def _own_words(self) -> dict[str, str]:
        """The measures that have jaxlb's meaning here. Elsewhere a user may mean anything by these names."""
        manifest = self.manifest
        tracked = any(column.tracked for column in manifest.columns.values())
        curved = bool(manifest.named("curve"))
        words = {}
        if tracked:
            words[columns.FOUND_AT] = f"{manifest.unit} until the recommendation stays right"
        if curved:
            words[columns.REGRET] = "cumulative regret"
            words[columns.SLOPE] = "regret of a sample in the second half of the budget"
        if tracked or curved or not manifest.source:
            words[columns.SIMPLE_REGRET] = "simple regret of the last recommendation"
            words[columns.RIGHT_ACTIONS] = "number of actions that count as right"
        return words

    def _range(self, measure: str) -> Range:
        column = self.manifest.columns[measure]
        if column.type == "bool":
            return CHANCE
        if measure == columns.RIGHT_ACTIONS and measure in self._own_words():
            return Range(low=1.0)  # the best action always counts
        low = -math.inf if column.low is None else column.low
        high = math.inf if column.high is None else column.high
        return Range(low, high)


def mean_samples(case: Case, level: float, split: int = 1) -> Estimate:
    """The mean samples of the runs that stopped, on the worst pick. An unanswered search has none."""
    if case.anytime or (case.searched and complexity.complexity(case, level).value == math.inf):
        return UNKNOWN
    picks = complexity.reported(case, level)
    split *= case.intervals
    return estimates.largest(_average_count(runs, runs["samples"][runs.stopped], split) for runs in picks)


def mean_regret(case: Case, level: float) -> Estimate:
    """The mean cumulative regret, on the worst pick."""
    return _MeanOfMeasure(columns.REGRET, level)(case, 1).estimate


def _has_regret(case: Case) -> bool:
    """An agent that was trained outside has curves, but no regret in them."""
    if not case.curved or not case.anytime:
        return case.curved
    return any(
        (runs["failed"] | ~np.isnan(runs[columns.REGRET].astype(float))).any() for runs in case.every_runs
    )


def _complexity(level: float, case: Case, split: int) -> Reading:
    estimate = complexity.complexity(case, level, split)
    if estimate.value == math.inf:
        return Reading(estimate, exceeds=complexity.limit(case, level))
    return Reading(estimate)


def _mean_samples(level: float, case: Case, split: int) -> Reading:
    """A censored run would have gone on, so with any the mean is more than that of what the runs spent."""
    estimate = mean_samples(case, level, split)
    picks = complexity.reported(case, level)
    if case.has_stopping_rule and any(runs.censored.any() for runs in picks):
        spent = [runs["samples"][~runs["failed"]] for runs in picks]
        exceeds = max(samples.mean() for samples in spent if len(samples))
        return Reading(estimate, float(exceeds), _failure_provisos(picks))
    return Reading(estimate, provisos=_failure_provisos(picks))


def _share(level: float, name: str, case: Case, split: int) -> Reading:
    def counted(runs: Runs) -> np.ndarray:
        return getattr(runs, name) if name in ("wrong", "censored") else runs[name]

    worst = estimates.least if name in SHARES_TO_RAISE else estimates.largest
    picks = complexity.reported(case, level)
    return Reading(worst(estimates.share(counted(runs), split * case.intervals) for runs in picks))


@dataclass(frozen=True)
class _MeanOfMeasure:
    """Over the runs that did not fail, on the pick where it is largest.

    Attributes:
        may_be_chance: Whether nothing is known of it, so that values from 0 to 1 are taken for chances.
        whole: Whether it is a count or a flag. A NaN can then only be a row from before it was measured.
    """

    measure: str
    level: float
    within: Range = ANY
    may_be_chance: bool = False
    whole: bool = False

    def __call__(self, case: Case, split: int) -> Reading:
        picks = complexity.reported(case, self.level)
        by_pick = [runs[self.measure][~runs["failed"]].astype(float) for runs in picks]
        provisos = _failure_provisos(picks)
        if self.whole and any(np.isnan(values).any() for values in by_pick):
            by_pick = [values[~np.isnan(values)] for values in by_pick]
            provisos += (WHERE_MEASURED,)
        split *= case.intervals
        estimate = estimates.largest(estimates.average(values, split, self.within) for values in by_pick)
        if self.within == ANY:
            estimate = self._apparent_range(np.concatenate(by_pick)).clip(estimate)
        return Reading(estimate, provisos=() if math.isnan(estimate.value) else provisos)

    def _apparent_range(self, values: np.ndarray) -> Range:
        """Where no range is declared, a measure is taken to keep the sign that it has in every run."""
        if (values >= 0).all():
            return CHANCE if self.may_be_chance and (values <= 1).all() else NOT_NEGATIVE
        return Range(high=0.0) if (values <= 0).all() else ANY


def _mean_found_at(level: float, case: Case, split: int) -> Reading:
    """A run that ends without a right answer needs more than it spent. One that was cut off may change."""
    picks = complexity.reported(case, level)
    by_pick = []
    is_censored = False
    for runs in picks:
        found_at = runs[columns.FOUND_AT][~runs["failed"]]
        spent = runs["samples"][~runs["failed"]]
        never = np.isinf(found_at)
        is_censored |= bool(never.any())
        by_pick.append(_average_count(runs, np.where(never, spent, found_at), split * case.intervals))
    estimate = estimates.largest(by_pick)
    provisos = _failure_provisos(picks)
    if is_censored:
        return Reading(Estimate(math.inf, estimate.low, math.inf), estimate.value, provisos)
    if any((~runs.stopped & ~runs["failed"]).any() for runs in picks):
        provisos += (AT_THE_BUDGET,)
    return Reading(estimate, provisos=provisos)


def _quantile(level: float, measure: str, counts: bool, case: Case, split: int) -> Reading:
    """A failed run counts as larger than any other."""
    by_pick = []
    for runs in complexity.reported(case, level):
        values = np.where(runs["failed"], np.inf, runs[measure].astype(float))
        by_pick.append(estimates.quantile(values, level, split * case.intervals, floor=-math.inf))
    estimate = estimates.largest(by_pick)
    if counts and estimate.value == math.inf:
        return Reading(estimate, exceeds=complexity.limit(case, level))
    return Reading(estimate)


def _average_count(runs: Runs, counts: np.ndarray, split: int) -> Estimate:
    """The budget only cuts the interval, since allowing for an unseen run that long leaves it useless."""
    return Range(0, runs.budget).clip(estimates.average(counts, split))


def _failure_provisos(picks: list[Runs]) -> tuple[str, ...]:
    return (WITHOUT_FAILED,) if any(runs["failed"].any() for runs in picks) else ()
