"""An interval for LSPE's estimate that holds even where the log has seen little.

A bootstrap reweights what happened, so it is blind to what did not. Three things are added to it.

1. One *phantom* observation, as high as any could be for the upper end and as low for the lower. For the
   rate of a click this gives Clopper and Pearson's exact interval.
2. The noise that a rare row hides, because the fit passes through it.
3. Whatever the last levels could add, if they have too few rows to be fitted.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from jaxlb.data.logs.transitions import Transitions
from jaxlb.diagnose.lspe import Fit, Level, Weights

_DRAWS = 40_000  # of the added terms, which cost little beside a resample
_THIN = 0.05  # the largest share of episodes that may reach a level which is bounded and not fitted
FEW_GROUPS = 30  # fewer than this measure the correlation within a group badly


class RewardRange(NamedTuple):
    """The least and the largest reward that is thought possible."""

    least: float
    most: float
    is_sure: bool  # whether no reward can lie outside


class Tail(NamedTuple):
    """What the levels from `level` on add to the value."""

    level: int
    share: float  # of the target policy's episodes that get there
    estimate: float
    least: float
    most: float


class _Phantom(NamedTuple):
    """One more observation beside `peers` like it, which alone would move the estimate by `reach`."""

    reach: float
    peers: float

    @property
    def shift(self) -> float:
        return self.reach / (self.peers + 1)


class Doubt(NamedTuple):
    """What the bootstrap cannot see."""

    up: _Phantom
    down: _Phantom
    hidden_variance: float  # that the resamples lack
    unmeasured_variance: float  # the part of it that the residuals lack too
    groups: float  # as many equal groups would measure the variance as well as the log's do


def reward_range(rewards: np.ndarray, given: tuple[float, float] | None) -> RewardRange:
    """By default the rewards' own. Where all are the same, the one outcome that is never seen is 0, or 1."""
    least = float(rewards.min())
    most = float(rewards.max())
    if given is not None:
        if not given[0] <= least <= most <= given[1]:
            raise ValueError(f"reward_range is {given}, but the rewards go from {least:g} to {most:g}")
        return RewardRange(*given, is_sure=True)
    if np.isin(rewards, (0, 1)).all():
        return RewardRange(0.0, 1.0, is_sure=True)
    if least == most:
        return RewardRange(min(least, 0.0), max(most, 0.0), is_sure=False)
    return RewardRange(least, most, is_sure=False)


def thin_tail(log: Transitions, weights: Weights, level: int, rewards: RewardRange) -> Tail | None:
    """The levels from one that is not covered, if few episodes reach it in the log and under the target."""
    rows = np.bincount(log.levels)
    arriving = weights.of_rows[(log.levels == level - 1) & log.going]
    share = float(abs(arriving).sum())
    if level == 0 or max(share, rows[level] / rows[0]) > _THIN:
        return None
    steps = len(rows) - level
    least = share * steps * min(rewards.least, 0)
    most = share * steps * max(rewards.most, 0)
    logged_return = log.rewards[log.levels >= level].sum() / rows[level]
    return Tail(level, share, float(np.clip(arriving.sum() * logged_return, least, most)), least, most)


def doubt(
    log: Transitions, fitted_levels: list[Level], weights: np.ndarray, fit: Fit, rewards: RewardRange
) -> Doubt:
    """Find the phantoms that would move the estimate most, and the variance that rare rows hide."""
    levels = np.minimum(log.levels, len(fit.noise) - 1)  # rows of the tail have no weight
    least_later, most_later = np.full((2, len(fit.noise)), [[np.inf], [-np.inf]])
    np.minimum.at(least_later, levels, fit.later)
    np.maximum.at(most_later, levels, fit.later)
    least = rewards.least + least_later[levels]
    most = rewards.most + most_later[levels]
    to_most = weights * np.maximum(most - fit.fitted, 0)
    to_least = weights * np.minimum(least - fit.fitted, 0)

    # Among m equal rows the resamples show a share (m − 1)/(m + 1) of the variance. The fewer the rows, the
    # less the others' noise says about theirs, so it tends to the largest that the range allows.
    leverage = fit.leverage
    hidden = weights**2 * 2 * leverage / (1 + leverage)
    half_ranges = (rewards.most - rewards.least + most_later - least_later) / 2
    unmeasured = float(half_ranges**2 @ [_unmeasured_share(log, each, weights) for each in fitted_levels])
    borrowed = float(hidden @ ((1 - leverage) * fit.pooled_noise[levels]))

    totals = fit.influence if log.groups is None else np.bincount(log.groups, fit.influence)
    return Doubt(
        up=_phantom(np.maximum(to_most, to_least), leverage, totals),
        down=_phantom(-np.minimum(to_most, to_least), leverage, -totals),
        hidden_variance=borrowed + unmeasured,
        unmeasured_variance=unmeasured,
        groups=_effective_groups(log, weights),
    )


def ends(
    log: Transitions,
    fit: Fit,
    resampled: np.ndarray,
    unseen: Doubt,
    confidence: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The interval for the levels that were fitted, from the bootstrap's estimates."""
    miss = (1 - confidence) / 2
    errors = resampled - fit.estimate
    if log.groups is not None:
        if not log.groups.any():  # one group shows nothing of how groups differ
            return -np.inf, np.inf
        freedom = max(unseen.groups - 1, 1)
        shown = 1 / (1 + 2 / freedom)  # among G groups the resamples show (G − 1)/(G + 1) of the variance
        errors = errors / np.sqrt(shown) * stats.t.isf(miss, freedom) / stats.norm.isf(miss)
    count = len(errors) * -(-_DRAWS // len(errors))
    errors = np.resize(errors, count) + np.sqrt(unseen.hidden_variance) * rng.standard_normal(count)
    lower = errors - unseen.down.reach * rng.beta(1, unseen.down.peers, count)
    upper = errors + unseen.up.reach * rng.beta(1, unseen.up.peers, count)
    return fit.estimate + float(np.quantile(lower, miss)), fit.estimate + float(np.quantile(upper, 1 - miss))


def within_reach(
    low: float, high: float, estimate: float, log: Transitions, rewards: RewardRange
) -> tuple[float, float]:
    """Cut an interval to the values that an episode can have, if those are sure and the estimate is one."""
    longest = log.levels.max() + 1
    least = min(rewards.least, longest * rewards.least)
    most = max(rewards.most, longest * rewards.most)
    rounding = 1e-9 * (most - least)
    if not rewards.is_sure or not least - rounding <= estimate <= most + rounding:
        return low, high
    return max(low, least), min(high, most)


def unit_variance(log: Transitions, amplification: np.ndarray, fit: Fit, unseen: Doubt) -> float:
    """The estimate's variance, times the groups if there are any, and otherwise times the rows per level.

    A group's rows may err together, so their influences are added before they are squared. Few groups measure
    that badly, and then it is taken to be no less than if the rows were independent.
    """
    never_seen = unseen.unmeasured_variance + max(unseen.up.shift, unseen.down.shift) ** 2
    if log.groups is None:
        first_rows = np.sum(log.levels == 0)
        return float(amplification @ fit.noise + fit.start_variance + first_rows * never_seen)
    totals = np.bincount(log.groups, fit.influence)
    count = len(totals)
    together = totals @ totals * count / max(count - 1, 1)
    apart = fit.influence @ fit.influence
    return float(count * (never_seen + (together if count >= FEW_GROUPS else max(together, apart))))


def _unmeasured_share(log: Transitions, level: Level, weights: np.ndarray) -> float:
    """The variance that one level hides, for targets of variance 1. Rows of one group count as one there."""
    own = weights[level.rows]
    groups = (
        np.arange(len(own))
        if log.groups is None
        else np.unique(log.groups[level.rows], return_inverse=True)[1]
    )
    by_group = sparse.csr_array((own, (groups, np.arange(len(own)))))
    squares = np.maximum(np.bincount(groups, own**2), np.finfo(float).tiny)
    leverage = np.minimum(np.sum((by_group @ level.whitened) ** 2, axis=1) / (len(own) * squares), 1)
    return float(np.bincount(groups, own) ** 2 @ (2 * leverage**2 / (1 + leverage)))


def _effective_groups(log: Transitions, weights: np.ndarray) -> float:
    """Satterthwaite's count, in which a group with little weight in the estimate counts for little."""
    if log.groups is None or not weights.any():
        return np.inf
    variances = np.bincount(log.groups, abs(weights) / abs(weights).max()) ** 2
    return float(variances.sum() ** 2 / np.sum(variances**2))


def _phantom(row_shifts: np.ndarray, leverage: np.ndarray, totals: np.ndarray) -> _Phantom:
    """A row at the end of its range, or one more extreme group, whichever moves the estimate more.

    Student's factor already allows for groups that spread evenly. So a group counts only by how much farther
    the most extreme one lies on this side than on the other.
    """
    at = int(np.argmax(row_shifts / (1 + leverage)))
    peers = 1 / leverage[at] if leverage[at] else 1.0
    row = _Phantom(float(row_shifts[at] * peers), float(peers))
    group = _Phantom(float(max(totals.max() + totals.min(), 0) * len(totals)), len(totals))
    return max(row, group, key=lambda phantom: phantom.shift)
