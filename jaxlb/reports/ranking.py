"""Which of several learners did best, and whether the runs bear that out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jaxlb.core import columns
from jaxlb.reports import complexity, differences
from jaxlb.reports.cases import Case
from jaxlb.reports.statistic import Statistic, Statistics

FEWEST_RUNS = 10  # with fewer, a difference on which all runs agree can be chance
_HIGHEST_IS_BEST = ("success", "correct", "value", "named")
_LOWEST_IS_BEST = (
    *columns.STATISTICS,
    *("samples", "wrong", "censored", "failed", "mistakes", "loss", "excess"),
    *(columns.REGRET, columns.SIMPLE_REGRET, columns.SLOPE, columns.FOUND_AT),
)


@dataclass(frozen=True)
class Ranking:
    """An order on cases, by a statistic of which either the highest or the lowest value is best."""

    statistics: Statistics
    statistic: Statistic
    highest: bool

    @classmethod
    def by(cls, statistics: Statistics, statistic: Statistic, highest: bool | None) -> "Ranking":
        """Unless `highest` says, the statistic must be one whose direction jaxlb knows."""
        name = statistic.measure or statistic.name.removeprefix("quantile_")
        if highest is None and name not in (*_HIGHEST_IS_BEST, *_LOWEST_IS_BEST):
            raise ValueError(
                f"jaxlb does not know which way {name} is better. Give --highest or --lowest, or in Python "
                "highest=True or False"
            )
        return cls(statistics, statistic, name in _HIGHEST_IS_BEST if highest is None else highest)

    def key(self, case: Case) -> tuple[float, float]:
        """Less is better. Of two cases that tie, or have no value, the one that is more often right wins."""
        reading = self.statistic.of(case)
        success = self.statistics.shares["success"].of(case).estimate.value
        # A learner can stop at once by being wrong, and a mean leaves out the runs that failed.
        is_hasty = self.statistic is self.statistics.mean and success < self.statistics.level
        is_unknown = reading.censored or reading.provisos or math.isnan(reading.estimate.value)
        if is_hasty or is_unknown:
            return math.inf, -success
        return -reading.estimate.value if self.highest else reading.estimate.value, -success

    def winner(self, rivals: Sequence[Case]) -> Case | None:
        """The case whose paired interval puts it ahead of every other, if there is one.

        An interval errs toward a given side half of the time. So with k rivals, intervals that miss k/2 times
        less often name a false winner in at most one comparison of twenty.
        """
        leader = min(rivals, key=self.key)
        too_few = len(rivals) < 2 or min(case.runs for case in rivals) < FEWEST_RUNS
        if too_few or self.key(leader)[0] == math.inf:
            return None
        split = math.ceil(len(rivals) / 2)
        others = [case for case in rivals if case is not leader]
        return leader if all(self._is_behind(case, leader, split) for case in others) else None

    def _is_behind(self, case: Case, leader: Case, split: int) -> bool:
        statistic = self.statistic
        if statistic.name in ("success", "correct"):  # a share of the runs is the mean of that column
            statistic = replace(statistic, measure=statistic.name)
        if statistic is self.statistics.complexity:
            is_open_ended = statistic.of(case, split).estimate.high == math.inf
            leaders_most = statistic.of(leader, split).estimate.high
            if is_open_ended and leaders_most > complexity.limit(case, self.statistics.level):
                return False  # "more than n" is behind only what is at most n
        difference = differences.of(self.statistics, statistic).of(replace(case, baseline=leader), split)
        return difference.estimate.high < 0 if self.highest else difference.estimate.low > 0
