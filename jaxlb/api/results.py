"""What a sweep returns and a folder opens as."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxlb.api import replay
from jaxlb.core import Experiment, Learner, columns
from jaxlb.problems import catalogue
from jaxlb.reports import (
    accounts,
    cases,
    comparison,
    differences,
    intervals,
    over_time,
    paper,
    rates,
    screen,
    selection,
    settings,
    summary,
    tables,
    tuning,
    wording,
)
from jaxlb.reports.accounts import Account
from jaxlb.reports.cases import Case, Contender
from jaxlb.reports.labels import told_apart
from jaxlb.reports.ranking import Ranking
from jaxlb.reports.rates import Span
from jaxlb.reports.statistic import Statistics
from jaxlb.reports.tuning import Tuning
from jaxlb.store.manifest import Identity, Manifest
from jaxlb.store.store import CurveReader
from jaxlb.sweeps import grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from jaxlb.plots.plane import Boundaries

Against = str | Mapping[str, Any] | None


class Results:
    """The rows of a sweep. `jaxlb.sweep` and `jaxlb.load` make these.

    Wherever a method takes `level`, it defaults to the sweep's.

    Attributes:
        runs: A row per run. Like every table here, it ends with a column for each setting of a learner.
        description: What `manifest` holds, as jaxlb's own typed record.
    """

    def __init__(
        self,
        description: Manifest,
        runs: pd.DataFrame,
        experiment: Experiment | None = None,
        learners: Mapping[str, Learner] | None = None,
        curves: CurveReader | None = None,
        tuned: Tuning = tuning.UNTUNED,
    ) -> None:
        self.description = description
        self.runs = self._with_settings(runs.drop(columns=list(settings.names(description)), errors="ignore"))
        self._experiment = experiment
        self._learners = learners or {}
        self._curves = curves
        self._tuning = tuned

    def __repr__(self) -> str:
        return f"<Results of {self.description.experiment}: {len(self.runs):,} runs>"

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The contents of `sweep.json`."""
        return self.description.as_dict()

    @property
    def skipped(self) -> pd.DataFrame:
        """The points that were not run, with the reason."""
        names = self.description.identifying
        lines = [[*map(point.values.get, names), point.reason] for point in self.description.skipped]
        return pd.DataFrame(lines, columns=[*names, "reason"])

    def select(self, /, **wanted: Any) -> "Results":
        """The results at some values of the parameters, the learner and its settings.

        For example, `select(dim=8, learner=["a", "b"])`. A learner that lacks a setting has `None` for it, so
        `sigma=[0.1, None]` keeps the baselines. A number may be given as the summary prints it.

        >>> import jaxlb
        >>> jaxlb.sweep("bandit", dim=4, epsilon=[0.01, 0.1], learner="greedy", runs=20).select(epsilon=0.1)
        <Results of bandit: 20 runs>
        """
        several = {name: grid.several(name, value) for name, value in wanted.items()}
        description, mask = selection.select(self.description, self.runs, several)
        return self._narrowed(description, mask, self._tuning)

    def best(
        self,
        *settings: str,
        statistic: str | None = None,
        level: float | None = None,
        highest: bool | None = None,
    ) -> "Results":
        """The results with each learner at its best values of some settings, at each point.

        The later half of the runs makes the choice, and the new results hold only the earlier half. So their
        intervals cover, as they would not if the same runs did both. A learner without these settings stays.

        Args:
            statistic: What to choose by, as in `plot`. By default, what `plot` would draw.
            highest: Whether its highest value is the best. It is needed only for a measure of your own.

        >>> import jaxlb
        >>> ridges = {"ridge": [0.01, 1]}
        >>> jaxlb.sweep("bandit", dim=4, learner="greedy", settings=ridges, runs=20).best("ridge")
        <Results of bandit: 10 runs>
        """
        if not self._cases:
            raise ValueError("there are no finished runs to choose on yet")
        statistics = self._statistics(level)
        criterion = statistics.named(statistic) if statistic else statistics.usual(self._cases)
        ranking = Ranking.by(statistics, criterion, highest)
        choice = tuning.choose(
            self.description, self.runs, self._cases_by_key, settings, ranking, self._tuning
        )
        return self._narrowed(*choice)

    def summary(self, level: float | None = None, *, split: int = 1) -> pd.DataFrame:
        """A line per point: sample complexity and mean with 95% intervals, shares, measures and theory.

        Args:
            split: Each interval misses this many times less often, so that this many hold at once.
        """
        if isinstance(split, bool) or not isinstance(split, int) or split < 1:
            raise ValueError(f"split must be a whole number of at least 1, not {split!r}")
        return self._with_settings(summary.points(self._statistics(level), self._as_run, split))

    def accounts(self) -> pd.DataFrame:
        """What became of every run, with a line per point and budget.

        Of `runs_stored`, the summary rests on `runs_used`, and `reason` says why it does not on
        `runs_left_out`. The sweep asks for `runs_missing` more, which are unfinished or in another shard.
        """
        return self._with_settings(accounts.table(self.description, self._ledger))

    def omissions(self) -> str:
        """The runs that the summary lacks or leaves out, in words. It is empty if there are none."""
        sentences = accounts.omissions(self.description, self._ledger, self._cases_by_key)
        return " ".join(filter(None, [self._tuning.note, *sentences]))

    def rates(
        self, level: float | None = None, statistic: str | None = None, over: Span | None = None
    ) -> pd.DataFrame:
        """The fitted base of each exponential and power of each polynomial, with 95% intervals.

        From `rate_low` to `rate_high` covers the sampling error and the points' scatter about the law. From
        `sampling_low` to `sampling_high` covers the sampling error alone.

        Args:
            statistic: `"complexity"` or `"mean"`. By default the one that the experiment plots.
            over: The least and the largest value of the parameter to fit on.
        """
        if statistic not in (None, *columns.STATISTICS):
            raise ValueError(f"statistic must be {' or '.join(columns.STATISTICS)}, not {statistic!r}")
        statistics = self._statistics(level)
        fits = rates.fits(statistics, self._cases, statistic, over)
        return self._with_settings(rates.table(statistics, fits.fitted))

    def differences(self, level: float | None = None, *, against: Against = None) -> pd.DataFrame:
        """Paired differences between learners on the same instances, with 95% intervals.

        Args:
            against: The baseline that every other learner is compared with. It is a learner's name, or a dict
                such as `{"learner": "mine", "sigma": 0}`. By default it is the first built-in learner, or
                without one the first learner.
        """
        compared = differences.paired(self.description, self._cases, self._baseline(against))
        return self._with_settings(differences.table(self._statistics(level), compared))

    def curves(self, *, per_run: bool = False) -> pd.DataFrame:
        """Regret over time, with a line per point, learner and checkpoint.

        The columns after the parameters are `runs`, `time`, the mean `cumulative_regret`, and that name with
        `_low` and `_high` for its 95% interval and with `_median`. Then `correct` is the share of runs whose
        recommendation was right at that time, and each bound has a column. Failed runs are left out.

        Args:
            per_run: Give each run's own curve instead. That table must fit in memory.
        """
        if per_run:
            lines = over_time.of_each_run(self.description, self.runs, self._required_curves())
        else:
            lines = over_time.table(self.description, self._histories())
        return self._with_settings(lines)

    def report(self, level: float | None = None, *, against: Against = None, full: bool = False) -> str:
        """The summary, the rates and the differences as `jaxlb summary` prints them, within one screen.

        Args:
            full: Give every line and column, however much room they take.
        """
        statistics = self._statistics(level)
        return screen.report(
            statistics, self._cases, self.runs, self.omissions(), self._baseline(against), full
        )

    def table(
        self,
        format: str = "latex",
        table: str | None = None,
        *,
        level: float | None = None,
        against: Against = None,
        columns: Sequence[str] | None = None,
        labels: Mapping[str, str] | None = None,
        statistic: str | None = None,
        highest: bool | None = None,
    ) -> str:
        """A table for a paper, with intervals, and `> n` where the budget of n was not enough.

        Args:
            format: `"latex"`, which needs the package booktabs, or `"markdown"`.
            table: `"points"`, `"comparison"`, `"rates"`, `"differences"` or `"curves"`. By default the
                points, or with `against` the differences. The comparison is as in `jaxlb.compare`.
            columns: What to show beside the parameters and the learner, such as `["complexity", "found_at"]`.
            labels: The names to show for some learners, columns or values, such as `{"mine": "Ours"}`.
            statistic, highest: What the comparison shows, as in `best`.
        """
        table = table or ("points" if against is None else "differences")
        if table == "comparison":
            if columns or against:
                raise ValueError(
                    "the comparison has one statistic and no baseline; give no columns or against"
                )
            return compare(
                {"": self}, format, level=level, labels=labels, statistic=statistic, highest=highest
            )
        if statistic:
            raise ValueError("statistic is for the comparison; choose the other tables' columns instead")
        naming = partial(told_apart, names=labels)
        whole = self._text_table(table, self._statistics(level), self._baseline(against), naming)
        shown = tables.chosen(whole, [columns] if isinstance(columns, str) else columns)
        if format == "latex" and columns is None:
            shown = paper.within_a_page(shown)
        return _typeset(shown, format, labels or {}, [self])

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        level: float | None = None,
        statistic: str | None = None,
        x: str | None = None,
        against: Against = None,
        panels: str | Sequence[str] | None = None,
        maps: bool = False,
        labels: Mapping[str, str] | None = None,
        xlabel: str | None = None,
        ylabel: str | None = None,
        title: str | None = None,
        legend: str | bool = "below",
        size: tuple[float, float] | None = None,
    ) -> "Axes":
        """Draw the measurements beside the theory, and return the first axes. Its `.figure` can be saved.

        A sweep over a plane is drawn as a map per learner. Runs that have curves are drawn over time, unless
        there are more than 12. In both cases, naming `x` asks for curves against it instead.

        Args:
            ax: Where to draw. If it is alone in its figure, it is divided into panels when they are needed.
            statistic: `"complexity"`, `"mean"`, a share of the runs (`"success"`, `"wrong"`, `"censored"`,
                `"failed"`, `"correct"`), or a measure such as `"found_at"`, whose mean is drawn.
                `"quantile_found_at"` draws its `level` quantile.
            x: A parameter or a setting. A learner that lacks the setting is a flat line.
            against: Draw the paired differences from this baseline, as in `differences`.
            panels: The parameters or settings that get a panel for each value. By default there is one panel
                for up to nine curves. `[]` keeps them all in one.
            maps: Draw maps even of a plane that has only one or two values of a parameter.
            labels: The names to show for some learners, such as `{"mine": "Ours"}`.
            xlabel, ylabel, title: Plain text in place of the usual. For mathematics, set them on the axes.
            legend: `"below"`, `"right"`, `"none"`, or a place inside, such as `"upper left"`.
            size: The figure's width and height in inches.
        """
        from jaxlb.plots import layout, sweep_plot  # matplotlib is slow to import, and a sweep needs none

        if isinstance(legend, bool):
            legend = "below" if legend else "none"
        request = sweep_plot.Request(
            ax=ax,
            statistic=statistic,
            x=x,
            baseline=self._baseline(against),
            panels=[panels] if isinstance(panels, str) else panels,
            maps=maps,
            names=tuning.with_choices(labels or {}, self._cases),
            dress=layout.Dress(xlabel=xlabel, ylabel=ylabel, title=title, legend=legend, size=size),
        )
        return sweep_plot.draw(
            self._statistics(level), self._cases, self._curves, self._boundaries(), request
        )

    def replay(
        self,
        row: pd.Series,
        learner: Learner | str | None = None,
        jit: bool = True,
        *,
        experiment: Experiment | str | None = None,
    ) -> replay.Replay:
        """Run one row again, step by step. The result has `.table()`, `.plot()`, `.states` and `.instance`.

        Args:
            row: A row of `runs`, or its index there.
            learner: Another learner to put on the same instance. A user's learner must be passed if these
                results were loaded from a folder, and so must a user's `experiment`. Either may be given
                as `"FILE.py:NAME"`. Code that has the name of the row's but has been edited is refused.
            jit: `False` calls the learner on concrete arrays, so that `print` and a debugger work.
        """
        chosen = replay.row_of(self.runs, row)
        experiment = experiment or self._experiment
        return replay.of_row(self.description, chosen, learner, experiment, jit, self._learners)

    @cached_property
    def _cases_by_key(self) -> dict[Identity, Case]:
        return cases.gather(self.description, self.runs, self._curves)

    @property
    def _as_run(self) -> list[Case]:
        return list(self._cases_by_key.values())

    @cached_property
    def _cases(self) -> list[Case]:
        """A tuned learner counts as one learner, whichever values it has at each point."""
        return [self._tuning.set_apart(case) for case in self._as_run]

    def _narrowed(self, description: Manifest, mask: np.ndarray, tuned: Tuning) -> "Results":
        kept = self.runs.index.to_numpy()[mask]
        curves = selection.narrowed(self._curves, kept, len(mask)) if self._curves else None
        runs = self.runs[mask].reset_index(drop=True)
        return Results(description, runs, self._experiment, self._learners, curves, tuned)

    @cached_property
    def _ledger(self) -> dict[Identity, Account]:
        return accounts.accounts(self.description, self.runs, self._cases_by_key)

    def _statistics(self, level: float | None) -> Statistics:
        level = self.description.level if level is None else intervals.check_level(level)
        return Statistics(self.description, level)

    def _baseline(self, against: Against) -> Contender | None:
        return None if against is None else selection.baseline(self.description, against, self._tuning)

    def _with_settings(self, table: pd.DataFrame) -> pd.DataFrame:
        return settings.added(self.description, table)

    def _required_curves(self) -> CurveReader:
        if self._curves is None:
            raise ValueError(f"{self.description.experiment} has no curves, since its queries have no cost")
        return self._curves

    def _histories(self) -> list[over_time.History]:
        return over_time.histories(self._as_run, self._required_curves(), self.description.level)

    def _text_table(
        self, name: str, statistics: Statistics, baseline: Contender | None, naming: tables.Naming
    ) -> tables.TextTable:
        if name == "points":
            return tables.points(statistics, self._cases, naming)
        if name == "rates":
            return tables.rates(self._cases, rates.fits(statistics, self._cases), naming)
        if name == "differences":
            compared = differences.paired(self.description, self._cases, baseline)
            return tables.paired(statistics, self._cases, compared, naming)
        if name == "curves":
            return tables.curves(statistics, self._histories(), naming)
        raise ValueError(f"table must be points, comparison, rates, differences or curves, not {name!r}")

    def _boundaries(self) -> "Boundaries":
        """The theory's lines on a map. A folder stores none, but a built-in experiment has them."""
        description = self.description
        if self._experiment:
            return self._experiment.boundaries
        if description.plot.plane and not description.source and description.experiment in catalogue.NAMES:
            return catalogue.experiment(description.experiment).boundaries
        return lambda point, axis: {}


def compare(
    problems: Mapping[str, Results],
    format: str = "latex",
    *,
    statistic: str | None = None,
    level: float | None = None,
    highest: bool | None = None,
    labels: Mapping[str, str] | None = None,
) -> str:
    """A table for a paper that sets learners against problems, from one sweep or several.

    Each point of each sweep is a problem. A learner is in bold only where its paired intervals put it ahead
    of every other. The other arguments are those of `Results.table`.

    Args:
        problems: The results of each sweep, by the name to show for it.
    """
    if not isinstance(problems, Mapping) or not problems:
        raise ValueError('compare takes results by name, as in {"Tree": results}')
    sweeps = {name: comparison.Sweep(each._statistics(level), each._cases) for name, each in problems.items()}
    table = comparison.table(sweeps, statistic, highest, labels or {})
    return _typeset(table, format, labels or {}, list(problems.values()))


def _typeset(table: tables.TextTable, format: str, labels: Mapping[str, str], sources: list[Results]) -> str:
    if format not in paper.FORMATS:
        raise ValueError(f"format must be {' or '.join(paper.FORMATS)}, not {format!r}")
    wording.require_known(labels, [each.description for each in sources], table)
    learners = [
        note for each in sources for note in wording.about_learners(each.description, each._cases, labels)
    ]
    shown = wording.worded(replace(table, asides=learners), labels)
    notes = [shown.heading, *shown.all_notes, *dict.fromkeys(each.omissions() for each in sources)]
    return paper.FORMATS[format](shown, [note for note in notes if note])
