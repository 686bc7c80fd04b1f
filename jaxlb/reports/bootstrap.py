"""A weighted sum of several cases' statistics, with an interval from drawing their runs again."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import special

from jaxlb.reports import complexity, intervals
from jaxlb.reports.cases import Case
from jaxlb.reports.estimates import Estimate
from jaxlb.reports.statistic import Statistic

RESAMPLES = 1000  # which leaves 25 draws beyond each end of the interval
DRAWN_AT_ONCE = 2**22  # places among the runs, which take 32 MiB
ROUNDING = 1e-12  # draws that are closer than this agree


def contrast(
    cases: Sequence[Case], statistic: Statistic, level: float, weights: np.ndarray, logs: bool, split: int = 1
) -> Estimate:
    """A weighted sum of the cases' complexities or means, or of their logarithms. The weights add up to 0.

    Runs share keys across points, so each draw takes the same runs of every case. An undefined draw counts
    against both ends. Draws say too little where the runs are too few to bracket a quantile, or where small
    whole quantiles make them all agree. The cases' own intervals then give the ends, unless every run agrees.
    """
    runs = min(case.runs for case in cases)
    looks = split * max(case.looks for case in cases)
    few, many = intervals.decisive_counts(runs, level, looks)
    too_few = not statistic.measure and (few == 0 or many > runs)

    def scaled(values: np.ndarray) -> np.ndarray:
        return np.log(values) if logs else values

    def combined(values: np.ndarray) -> np.ndarray:
        """Less the first case's, so that equal values give exactly 0."""
        values = scaled(values)
        return weights[1:] @ (values[1:] - values[0])

    def on(blocks: Iterable[np.ndarray]) -> np.ndarray:
        by_block = [[_resampled(case, statistic, level, draws) for case in cases] for draws in blocks]
        return combined(np.hstack(by_block))

    with np.errstate(all="ignore"):
        own = np.array([statistic.of(case, split).estimate for case in cases])  # [cases, 3]
        value = combined(own[:, 0])
        if not logs and np.isfinite(value):  # a difference keeps to the runs that both cases have
            value = on([np.arange(runs)[None]])[0]

        draws = on(_draws(runs))
        tail = _tail(runs, looks)
        low = np.quantile(np.where(np.isnan(draws), -np.inf, draws), tail, method="lower")
        high = np.quantile(np.where(np.isnan(draws), np.inf, draws), 1 - tail, method="higher")

        if too_few or high - low < ROUNDING:
            by_single_run = on([np.arange(runs)[:, None]])
            runs_differ = not (abs(by_single_run - value) <= ROUNDING).all()
            if runs < 2 or runs_differ:
                ends = np.sort(weights[:, None] * scaled(own[:, 1:]), axis=1)
                low, high = ends[weights != 0].sum(axis=0)
    return Estimate(*(float(each) + 0.0 for each in (value, low, high)))  # adding 0 turns −0 into 0


def _tail(runs: int, looks: int) -> float:
    """The share of draws to leave beyond each end.

    The draws of a few runs spread too little, as a normal interval does beside Student's. So the ends are
    put as many deviations out as Student's would be.
    """
    if runs < 2:
        return 0.0
    student = special.stdtrit(runs - 1, intervals.MISS / 2 / looks)
    return float(special.ndtr(student * math.sqrt(runs / (runs - 1))))


def _draws(runs: int) -> Iterator[np.ndarray]:
    """Places among the runs, in blocks of shape [draws, runs]. They depend on `runs` alone."""
    generator = np.random.default_rng(0)
    block = max(1, DRAWN_AT_ONCE // runs)
    for first in range(0, RESAMPLES, block):
        yield generator.integers(runs, size=(min(block, RESAMPLES - first), runs))


def _resampled(case: Case, statistic: Statistic, level: float, draws: np.ndarray) -> np.ndarray:
    """A mean is drawn again only where every run stopped."""
    if statistic.measure:
        return np.max([pick[0][statistic.measure][draws].mean(axis=1) for pick in case.picks], axis=0)
    return complexity.resampled(case, level, draws)
