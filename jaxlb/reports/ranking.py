"""Which of several learners did best, and whether the runs bear that out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from jaxlb.core import columns
from jaxlb.core.curve import STEP, checkpoints
from jaxlb.reports import complexity, differences
from jaxlb.reports.cases import Case
from jaxlb.reports.statistic import SHARES_TO_RAISE, WITHOUT_FAILED, Statistic, Statistics

FEWEST_RUNS = 10  # with fewer, a difference on which all runs agree can be chance
_HIGHEST_IS_BEST = (*SHARES_TO_RAISE, "value", "named")
_LOWEST_IS_BEST = (
    *columns.STATISTICS,
    *("samples", "wrong", "censored", "failed", "mistakes", "loss", "excess"),
    *(columns.REGRET, columns.SIMPLE_REGRET, columns.SLOPE, columns.FOUND_AT),
)


class Key(NamedTuple):
    """Less is better. Known values go by the value and then by success, and the others by success first."""

    is_unknown: bool
    first: float
    second: float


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

    def key(self, case: Case) -> Key:
        reading = self.statistic.of(case)
        success = self.statistics.shares["success"].of(case).estimate.value
        value = -reading.estimate.value if self.highest else reading.estimate.value
        # A learner can stop at once by being wrong, and a mean leaves out the runs that failed.
        is_hasty = self.statistic is self.statistics.mean and success < self.statistics.level
        is_partial = WITHOUT_FAILED in reading.provisos
        if is_hasty or is_partial or reading.censored or math.isnan(value):
            return Key(is_unknown=True, first=-success, second=math.inf if math.isnan(value) else value)
        return Key(is_unknown=False, first=value, second=-success)

    def winner(self, rivals: Sequence[Case]) -> Case | None:
        """The case whose paired interval puts it ahead of every other, if there is one.

        An interval errs toward a given side half of the time. So with k rivals, intervals that miss k/2 times
        less often name a false winner in at most one comparison of twenty.
        """
        leader = min(rivals, key=self.key)
        too_few = len(rivals) < 2 or min(case.runs for case in rivals) < FEWEST_RUNS
        if too_few or self.key(leader).is_unknown:
            return None
        split = math.ceil(len(rivals) / 2)
        others = [case for case in rivals if case is not leader]
        return leader if all(self._is_behind(case, leader, split) for case in others) else None

    def _is_behind(self, case: Case, leader: Case, split: int) -> bool:
        statistic = self.statistic
        if statistic.name in SHARES_TO_RAISE:  # a share of the runs is the mean of that column
            statistic = replace(statistic, measure=statistic.name)
        least_lead = 0.0
        if statistic is self.statistics.complexity:
            own = statistic.of(case, split).estimate
            limit = complexity.limit(case, self.statistics.level)
            if own.high == math.inf and statistic.of(leader, split).estimate.high > limit:
                return False  # "more than n" is behind only what is at most n
            if case.anytime and own.value < math.inf and not _share_checkpoints(case, leader):
                # It may have been right since just after the checkpoint before.
                least_lead = STEP * own.value
        elif not statistic.measure:
            return False  # it has no paired interval
        difference = differences.of(self.statistics, statistic).of(replace(case, baseline=leader), split)
        return difference.estimate.high < 0 if self.highest else difference.estimate.low > least_lead


def _share_checkpoints(case: Case, other: Case) -> bool:
    """Whether both are agents that are scored at the same times, for as long as both run."""
    shorter, longer = sorted((set(checkpoints(each.values["budget"])[0]) for each in (case, other)), key=max)
    return other.anytime and shorter <= longer
