"""For each claim on the scoreboard, measurements that would refute it.

A spoiler changes stored runs, curves or tables before the claim reads them. Where an estimate comes from a
search over budgets or from every checkpoint of a run, it moves that estimate together with its interval.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jaxlb
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.phase_diagram import SWEEP
from jaxlb.core.columns import with_interval


@dataclass(frozen=True)
class Spoiler:
    """In the table that `Evidence.<source>(name)` gives, change some columns on the lines `where`."""

    source: str
    name: str
    where: str | None
    changes: dict[str, Callable | float]

    def __call__(self, table):
        table = table.copy()
        lines = table.eval(self.where).to_numpy() if self.where else table.index == table.index
        assert lines.any()
        for column, change in self.changes.items():
            changed = change(table[column]) if callable(change) else change
            table[column] = table[column].mask(lines, changed)
        return table


class Spoiled(Evidence):
    def __init__(self, folder, spoiler):
        super().__init__(folder)
        self.spoiler = spoiler

    def spoil(self, source, name, table):
        return self.spoiler(table) if (source, name) == (self.spoiler.source, self.spoiler.name) else table

    def results(self, name):
        if name not in self._loaded:
            results = self._loaded[name] = jaxlb.load(self.folder / name)
            results.runs = self.spoil("runs", name, results.runs)
        return self._loaded[name]

    def curves(self, name, per_run=False):
        curves = super().curves(name, per_run)
        return self.spoil("curves", name, curves) if per_run else curves

    def table(self, name):
        return self.spoil("table", name, super().table(name))

    def estimates(self, name):
        return self.spoil("estimates", name, super().estimates(name))

    def rates(self, name, over=None):
        return self.spoil("rates", name, super().rates(name, over))


def runs(name, where=None, **changes):
    return Spoiler("runs", name, where, changes)


def curves(name, where=None, **changes):
    return Spoiler("curves", name, where, changes)


def table(name, where=None, **changes):
    return Spoiler("table", name, where, changes)


def complexity(name, change, where=None):
    return Spoiler("estimates", name, where, dict.fromkeys(with_interval("complexity"), change))


def rate(name, change):
    return Spoiler("rates", name, None, dict.fromkeys(("rate", "sampling_low", "sampling_high"), change))


def times(factor):
    """Counts stay whole numbers."""
    return lambda values: (values * factor).astype(values.dtype)


def one_check_fails(name):
    return table(name, holds=lambda holds: holds.mask(holds.index == holds.first_valid_index(), False))


def half_of_the_runs_pass_the_bound(name):
    return curves(name, "run % 2 == 0", cumulative_regret=1e9)


# By result, and then by words that only one of its claims has.
SPOILERS = {
    "band": {
        "does not beat the certified floor": runs("exact", "instance == 'hardest'", samples=times(0.25)),
        "always stops": runs("exact", "run == 0 and epsilon == 0.02", success=False),
        "Control": runs("exact", "instance == 'masked'", samples=times(10)),
        "are enough": table("bounds", epsilon=times(0.05)),
        "are needed": table("bounds", epsilon=times(50)),
        "halves the ceiling": table("bounds", ceiling=times(0.1)),
        "never fools": table("attacks", "epsilon == 0.06", sound=False),
        "up to the floor": table("attacks", "epsilon == 0.11", trials=5),
        "past the ceiling": table("attacks", "epsilon == 0.06", trials=50),
    },
    "phase-diagram": {
        "Theorem 2": runs(SWEEP, "learner == 'max-width' and run == 0", samples=times(50)),
        "Condition (4)": runs(SWEEP, "learner == 'max-width' and z > 0.005", success=False),
        "Theorem 1": runs(SWEEP, "instance == 'needle'", samples=times(0.8)),
        "Condition (3)": runs(SWEEP, "learner == 'version-space' and instance == 'masked'", samples=8),
    },
    "frames": {
        "random signs": table("dim", "kind == 'random'", coherence=0.99),
        "Welch": table("dim", "kind == 'code'", coherence=times(0.8)),
    },
    "widths": {"Lemma 2": table("widths", "run == 0", width=0.3)},
    "eluder": {
        "K − 1": table("chains", "actions == 32", true=30),
        "fit that class": table("chains", error=times(1.01)),
        "whatever K": table("chains", linear=times(5)),
        "a larger eluder dimension": table("chains", true=times(0.5)),
    },
    "lure": {
        "lose 1/2": runs("time", "learner == 'thompson'", slope=0.4),
        "Without noise": runs("warmup", "warmup == 50", cumulative_regret=1.0),
        "escapes": runs("time", "bonus == 'root'", slope=0.02),
        "The bound": half_of_the_runs_pass_the_bound("time"),
        "Control": runs("time", "epsilon == 0", slope=0.02),
    },
    "regret-slope": {
        "loses ε√d a round": runs("needle", cumulative_regret=times(1.1)),
        "below the floor": runs("needle", cumulative_regret=times(0.8)),
        "Control": runs("random", "learner == 'linucb'", slope=times(10)),
        "over 0.4z": runs("random", "bonus == 'root'", slope=times(0.5)),
        "bound holds": half_of_the_runs_pass_the_bound("random"),
    },
    "regret-growth": {
        "bound holds": curves("sweep", "height == 0.25", cumulative_regret=1e9),
        "far slower": curves("sweep", "time == 64000", cumulative_regret=times(2)),
        "about like √n": curves("sweep", "time == 64000", cumulative_regret=times(0.5)),
        "Control": runs("sweep", "learner == 'ucb'", cumulative_regret=times(0.5)),
    },
    "regret-features": {
        "features pay": runs("sweep", "learner == 'linucb'", cumulative_regret=times(3)),
        "as few actions": runs("sweep", "learner == 'linucb'", cumulative_regret=times(0.2)),
        "At z = 3": runs("sweep", "learner == 'linucb'", cumulative_regret=times(0.2)),
        "bound holds": half_of_the_runs_pass_the_bound("sweep"),
    },
    "noisy-band": {
        "never falls": table("floors", "ratio > 0.5", floor=times(0.9)),
        "without features": table("floors", floor=times(0.9)),
        "does not beat": runs("error-15", "learner == 'duel'", samples=times(0.1)),
        "less than 8 times": runs("error-15", "learner == 'duel'", samples=times(3)),
        "at most δ": runs("error-80", "learner == 'duel' and run % 4 == 0", success=False),
        "Control": runs("error-80", "learner == 'rage'", success=True),
    },
    "classification": {
        "at most": complexity("tolerance", times(50)),
        "the power −2": rate("tolerance", times(0.75)),
        "the worst mean": runs("excess", excess=times(0.7)),
        "does not depend": runs("states", "learner == 'erm' and states > 1e6", excess=times(1.5)),
        "Control": runs("states", "learner == 'per-state'", excess=times(0.8)),
    },
    "tree": {
        "A = 2": runs("sweep", "branching == 2 and horizon == 12", samples=times(0.25)),
        "A = 3": runs("sweep", "branching == 3 and horizon == 12", samples=times(0.25)),
        "no learner falls": runs("sweep", "learner == 'search' and horizon > 2", samples=times(0.5)),
        "succeeds with chance": runs("sweep", "learner == 'importance-sampling' and run < 99", success=False),
        "Bernstein": complexity("sweep", times(1000), "learner == 'importance-sampling'"),
        "printed sample size": table("counterexample", printed=times(0.9)),
        "corrected size": table("counterexample", "horizon == 9", corrected=0.11),
        "Control": runs("sweep", "learner == 'max-width'", samples=16),
    },
    "tree-features": {
        "its error bound": one_check_fails("claims"),
        "no run fails": runs("sweep", "run == 0 and budget == 2", failed=True),
        "names the secret": runs("sweep", "learner == 'lsvi' and run % 2 == 0", named=True),
        "Control": runs("sweep", "features == 'informative' and run == 0", samples=33),
    },
    "offline": {
        "is linear": one_check_fails("checks"),
        "no learner falls": complexity("lspe", times(0.001)),
        "twice that floor": complexity("lspe", times(0.02)),
        "the base of lspe": rate("lspe", times(0.75)),
        "the base of likelihood-ratio": rate("test", times(0.75)),
        "likelihood-ratio succeeds": runs("fixed", "run % 4 == 0", success=False),
        "lspe succeeds": runs("fixed", "run % 4 == 0", success=False),
        "take LSPE": runs("ample", "run % 4 == 0", success=False),
        "in proportion to H": complexity("on-policy", times(100)),
    },
    "hypercube": {
        "is linear": one_check_fails("checks"),
        "never beats": runs("global", "coordinates == 48", samples=times(0.05)),
        "grows faster": runs("global", "coordinates == 48", samples=times(0.1)),
        "geometric law": runs("global", samples=times(3)),
        "Control": complexity("mean", times(100)),
    },
    "gap": {
        "is linear": one_check_fails("checks"),
        "fall below the floor": runs("coded", "horizon == 12", samples=times(0.4)),
        "with jitter": runs("jittered", "horizon == 8", samples=times(5)),
        "level off": runs("coded", "horizon == 20", samples=times(2)),
        "Control": runs("generative", samples=times(20)),
    },
    "linearity": {
        "do not grow": complexity("low-rank", times(10), "states > 16"),
        "nor does its regret": runs("low-rank", "states > 16", cumulative_regret=times(2)),
        "on gap at H = 2": complexity("gap", times(0.1), "actions > 64"),
        "does not fall below": complexity("gap", times(0.001)),
        "Misspecifying": runs("misspecified", "epsilon > 0", cumulative_regret=times(0.4)),
        "on the tree": complexity("tree", times(0.05), "horizon > 3"),
        "Control": complexity("tabular", times(0.1), "states > 16"),
    },
    "exploration": {
        "At a tuned scale": runs("sweep", "learner == 'optimistic-q'", cumulative_regret=times(10)),
        "At the theory's scale": runs("sweep", "scale == 1", cumulative_regret=times(0.5)),
        "Pooling": runs("sweep", "learner == 'ucbvi'", cumulative_regret=times(2)),
        "Optimism solves": runs("sweep", "learner == 'ucbvi'", mistakes=times(4)),
        "by chance": runs("sweep", "learner == 'epsilon-greedy' and run % 2 == 0", value=0.99),
    },
    "neural": {
        "On gap": complexity("gap-dqn", times(0.01)),
        "On the tree, dqn does not": complexity("tree-dqn", times(0.01)),
        "On the tree, dqn's episodes": complexity("tree-dqn", times(0.1), "horizon > 4"),
        "Control": complexity("mdp-dqn", times(10), "states > 16"),
        "Without the features": complexity("mdp-one-hot", times(0.1), "states > 16"),
    },
}
# It fails when the task never turns hard on the grid, so there is then no estimate.
REFUTED_BY_NO_ESTIMATE = {"Condition (3)"}
