"""A case's sample complexity and mean, with their intervals. Infinity means "more than the budget"."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from jaxlb import intervals
from jaxlb.reports.cases import Case, Runs

RESAMPLES = 1000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def complexity(case: Case, level: float) -> Estimate:
    """The least n by which a share `level` of runs have stopped with a right answer, on the worst pick."""
    estimate = _searched if case.searched else _quantile
    return Estimate(*np.max([estimate(pick, level, len(case.picks)) for pick in case.picks], axis=0).tolist())


def quantile(costs: np.ndarray, level: float, picks: int = 1) -> Estimate:
    """The `level` quantile of some costs, between the order statistics that bracket it 95% of the time."""
    ranked = np.concatenate([[0], np.sort(costs), [np.inf]])
    few, many = intervals.decisive_counts(len(costs), level, picks)
    return Estimate(*ranked[[intervals.needed(len(costs), level), few, many]].tolist())


def average(values: np.ndarray, picks: int = 1) -> Estimate:
    """A mean with Student's interval."""
    if len(values) < 2:
        return Estimate(float(values[0]), -math.inf, math.inf) if len(values) else Estimate(*[math.nan] * 3)
    error = values.std(ddof=1) / math.sqrt(len(values))
    margin = float(special.stdtrit(len(values) - 1, 1 - intervals.MISS / 2 / picks) * error)
    centre = float(values.mean())
    return Estimate(centre, centre - margin, centre + margin)


def mean(case: Case, level: float) -> Estimate:
    """The mean samples of the runs that stopped, on the worst pick."""
    means = [
        average(runs["samples"][runs["stopped"]].astype(float), len(case.picks))
        for runs in reported(case, level)
    ]
    return Estimate(*np.maximum(np.max(means, axis=0), 0).tolist())


def reported(case: Case, level: float) -> list[Runs]:
    """The runs behind a case's means and shares, for each pick: in a search, those at the answer."""
    answer = complexity(case, level).value if case.searched else math.inf
    return [next((runs for runs in pick if runs.budget >= answer), pick[-1]) for pick in case.picks]


def resamples(runs: int) -> Iterator[np.ndarray]:
    """Bootstrap draws of run indices, in blocks of shape [draws, runs]. They depend on `runs` alone."""
    generator, block = np.random.default_rng(0), max(1, 2**22 // runs)
    for first in range(0, RESAMPLES, block):
        yield generator.integers(runs, size=(min(block, RESAMPLES - first), runs))


def resampled(case: Case, statistic: str, level: float, indices: np.ndarray) -> np.ndarray:
    """A statistic of a case on each row of run indices."""
    passing, values = intervals.needed(indices.shape[1], level), []
    for pick in case.picks:
        if case.searched:
            passes = np.array([runs["success"][indices].sum(axis=1) >= passing for runs in pick])
            values.append(_from_which_on(pick, passes))
        elif statistic == "mean":
            stopped = pick[0]["stopped"][indices]
            with np.errstate(invalid="ignore"):
                values.append(
                    (pick[0]["samples"][indices] * stopped).sum(axis=1, dtype=float) / stopped.sum(axis=1)
                )
        else:
            values.append(np.partition(_costs(pick[0])[indices], passing - 1, axis=1)[:, passing - 1])
    return np.max(values, axis=0)


def percentile_interval(draws: np.ndarray) -> tuple[float, float]:
    """The middle 95% of bootstrap draws. An undefined draw counts against both ends."""
    low = np.quantile(np.where(np.isnan(draws), -np.inf, draws), intervals.MISS / 2, method="lower")
    high = np.quantile(np.where(np.isnan(draws), np.inf, draws), 1 - intervals.MISS / 2, method="higher")
    return float(low), float(high)


def _costs(runs: Runs) -> np.ndarray:
    return np.where(runs["success"], runs["samples"], np.inf)


def _quantile(pick: Sequence[Runs], level: float, picks: int) -> Estimate:
    return quantile(_costs(pick[0]), level, picks)


def _searched(pick: Sequence[Runs], level: float, picks: int) -> Estimate:
    wins = np.array([runs["success"].sum() for runs in pick])
    few, many = np.array([intervals.decisive_counts(len(runs), level, picks) for runs in pick]).T
    answer = float(_from_which_on(pick, wins >= [intervals.needed(len(runs), level) for runs in pick]))
    budgets = np.array([runs.budget for runs in pick], float)
    low = budgets[wins < few].max(initial=0)
    high = budgets[(wins >= many) & (budgets >= answer)].min(initial=np.inf)
    return Estimate(answer, float(low), float(high))


def _from_which_on(pick: Sequence[Runs], passes: np.ndarray) -> np.ndarray:
    """The least budget from which all larger ones pass. The first axis of `passes` is the budget's."""
    trailing = np.logical_and.accumulate(passes[::-1], axis=0).sum(axis=0)
    return np.array([runs.budget for runs in pick] + [np.inf])[len(pick) - trailing]
