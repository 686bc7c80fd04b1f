"""The cells and the notes of a sweep's tables, which `screen` and `paper` then set."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from jaxlb.core import columns
from jaxlb.reports import differences, labels, settings, summary
from jaxlb.reports.cases import Case, Contender, Values, swept
from jaxlb.reports.estimates import Estimate
from jaxlb.reports.labels import number
from jaxlb.reports.over_time import History
from jaxlb.reports.rates import Fits
from jaxlb.reports.statistic import Reading, Statistic, Statistics

Naming = Callable[[Iterable[Contender]], Mapping[Contender, str]]  # what to call each of a table's learners

BRACKETS = "Brackets hold 95% intervals. A mean on which all runs agree has none."
NOTHING = frozenset({"-", "0%"})  # a column of these alone says nothing
_THEORY_NOTES = {
    columns.FLOOR_ON_MEAN: "the least mean of any sound learner, shown only beside those that it binds",
    columns.ASYMPTOTIC_REGRET: "C·ln n, with Graves and Lai's constant. It is a limit, and not a floor",
}


class Need(IntEnum):
    """How much a reader needs a column. A narrow screen drops the last first."""

    KEY = 0  # it tells the lines apart
    SUBJECT = 1  # the sweep was about it
    USEFUL = 2
    DERIVED = 3  # it follows from the keys
    DETAIL = 4  # a paper leaves it out too


@dataclass(frozen=True)
class TextColumn:
    """A column of cells.

    Attributes:
        figures: Whether its cells are numbers that jaxlb wrote. All others are a user's text.
        notes: What must be said wherever it is shown.
        names: What else a user may call it.
        words: Its heading in a paper, if that is not just its name with spaces for underscores.
        verbatim: Whether its heading is a user's text, which a paper keeps as it is.
        bold: The places of the cells that are marked as best.
    """

    heading: str
    cells: Sequence[str]
    need: Need = Need.SUBJECT
    figures: bool = True
    notes: Sequence[str] = ()
    names: Sequence[str] = ()
    words: str = ""
    verbatim: bool = False
    bold: Collection[int] = ()

    @property
    def says_nothing(self) -> bool:
        return self.need != Need.KEY and NOTHING.issuperset(self.cells)


@dataclass(frozen=True)
class TextTable:
    """`notes` come before those of the columns, and `asides` after them.

    If all the columns but the keys hold one statistic, `subject` has its words.
    """

    heading: str
    columns: Sequence[TextColumn]
    notes: Sequence[str] = ()
    asides: Sequence[str] = ()
    subject: str = ""

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def all_notes(self) -> list[str]:
        of_columns = [note for column in self.columns for note in column.notes]
        return list(dict.fromkeys([*self.notes, *of_columns, *self.asides]))


def points(statistics: Statistics, cases: Sequence[Case], naming: Naming) -> TextTable:
    manifest = statistics.manifest
    if not cases:
        return TextTable(f"{manifest.experiment}: no finished runs yet.", [])
    places = [summary.place(case, statistics.level) for case in cases]
    keys = _keys(places, [*swept(cases), "runs", "unit"], naming)
    fixed = fixed_values(places) | {"seed": manifest.seed}
    shown = [*keys, *_of_tuned(cases), *_of_samples(statistics, cases), *_of_shares(statistics, cases)]
    shown += [*_of_measures(statistics, cases), *_of_theory(statistics, cases)]

    notes = labels.remarks(cases)
    if not any(runs.stopped.any() or runs.anytime for case in cases for runs in case.every_runs):
        notes.append("No run stopped.")
    if statistics.level != manifest.level and any(case.searched for case in cases):
        notes.append(
            f"Budgets were searched for at another level. Sweep again with --level {statistics.level:g}."
        )
    if picked := manifest.named("adversary"):
        notes.append(f"The adversary picks {', '.join(picked)}; each figure is for its worst pick.")
    asides = [
        f"{name} knows {learner.knows}." for name, learner in manifest.learners.items() if learner.knows
    ]
    return TextTable(f"{manifest.experiment}: {labels.assignments(fixed)}", shown, [*notes, BRACKETS], asides)


def rates(cases: Sequence[Case], fits: Fits, naming: Naming) -> TextTable:
    """Each line has the value of every parameter that the sweep varied, even if all the fits share it."""
    notes = []
    if fits.unfitted:
        notes.append(
            f"Not fitted, for want of two uncensored points: {labels.counted(fits.unfitted, 'curve')}."
        )
    if not fits.fitted:
        return TextTable("", [], notes)
    keys = []
    for name in swept(cases):
        values = [fit.shared.get(name) for fit in fits.fitted]
        if any(value is not None for value in values):
            keys.append(of_values(name, values, Need.KEY))
    keys.append(_of_learners("learner", [Contender.at(fit.shared) for fit in fits.fitted], cases, naming))

    laws = []
    ends = []
    spans = []
    for fit in fits.fitted:
        name = fit.law.parameter
        rate, low, high = map(number, fit.rate)
        law = f"{rate}^{name}" if fit.law.law == "exponential" else f"{name}^{rate}"
        laws.append(f"{fit.statistic.heading} ∝ {law}")
        ends.append("-" if low == high else f"[{low}, {high}]")
        spans.append(f"{name} = {number(fit.span[0])} to {number(fit.span[1])}")
    if "-" in ends:
        notes.append("A fit has no interval where its runs agree and its points lie on the law.")
    shown = [
        TextColumn("fit", laws, figures=False),
        TextColumn("95% interval", ends),
        TextColumn("fitted on", spans, figures=False),
    ]
    return TextTable("Fitted rates", [*keys, *shown], notes)


def paired(
    statistics: Statistics, cases: Sequence[Case], compared: Sequence[Case], naming: Naming
) -> TextTable:
    """The differences of the `compared` cases, which are among the sweep's `cases`."""
    if not compared:
        return TextTable("", [])
    names = [name for name in swept(cases) if name != "budget" or _was_given_budgets(compared)]
    shown = [of_values(name, [case.values[name] for case in compared], Need.KEY) for name in names]
    shown.append(_of_learners("learner", [case.contender for case in compared], cases, naming))
    baselines = [case.baseline.contender for case in compared if case.baseline]
    shown.append(replace(_of_learners("less", baselines, cases, naming), need=Need.SUBJECT, words="baseline"))
    for difference in differences.usual(statistics):
        is_mean = difference.heading != "complexity"
        unknown = "-" if is_mean else "censored"
        estimates = [difference.of(case).estimate for case in compared]
        cells = [_signed(each, is_mean) if math.isfinite(each.value) else unknown for each in estimates]
        need = Need.DETAIL if set(cells) == {unknown} and statistics.regret else Need.SUBJECT
        words = f"difference in {difference.words}"
        shown.append(
            TextColumn(f"{difference.heading} [95%]", cells, need, names=[difference.heading], words=words)
        )
    return TextTable("Paired differences, on the same instances", shown)


def curves(statistics: Statistics, histories: Sequence[History], naming: Naming) -> TextTable:
    places = []
    times: list[str] = []
    regrets = []
    shares = []
    for history in histories:
        place = history.case.values | {"budget": history.picks[0].budget, "runs": history.runs}
        places += [place for _ in history.times]
        times += map(number, history.times.tolist())
        regrets += [_bracketed(Estimate(*numbers)) for numbers in history.regret.T]
        shares += [_bracketed(Estimate(*numbers)) for numbers in history.correct.T]
    if not places:
        return TextTable("", [])
    keys = _keys(places, [*swept([history.case for history in histories]), "runs"], naming)
    shown = [
        TextColumn("time", times, words=statistics.manifest.unit),
        TextColumn(columns.REGRET, regrets, words="mean cumulative regret"),
        TextColumn("correct", shares, words=statistics.shares["correct"].words),
    ]
    heading = f"{statistics.manifest.experiment}: {labels.assignments(fixed_values(places))}"
    return TextTable(heading, [*keys, *shown], [BRACKETS])


def chosen(table: TextTable, wanted: Sequence[str] | None) -> TextTable:
    """With the columns that tell lines apart, and then those wanted.

    By default those are all but the details and the columns that say nothing.
    """
    if not len(table):
        raise ValueError("that table has no lines")
    keys = [column for column in table.columns if column.need in (Need.KEY, Need.DERIVED)]
    rest = [column for column in table.columns if column.need not in (Need.KEY, Need.DERIVED)]
    if wanted is None:
        useful = [column for column in rest if column.need != Need.DETAIL and not column.says_nothing]
        return replace(table, columns=[*keys, *useful])

    known = {name: column for column in rest for name in column.names}
    known |= {column.heading: column for column in table.columns}
    shown = keys
    for name in wanted:
        if name not in known:
            headings = ", ".join(column.heading for column in rest)
            raise ValueError(f"the table has no column {name!r}; it has {headings}")
        if known[name] not in shown:
            shown.append(known[name])
    return replace(table, columns=shown)


def narrowed(table: TextTable, width: Callable[[TextColumn], int], room: int) -> TextTable:
    """With the keys and the subject, and then what else is of use, in order of need, while it fits."""
    columns = [column for column in table.columns if column.need <= Need.SUBJECT or not column.says_nothing]
    kept = set()
    for place in sorted(range(len(columns)), key=lambda place: columns[place].need):
        need = columns[place].need
        if need <= Need.SUBJECT or (need < Need.DETAIL and width(columns[place]) <= room):
            kept.add(place)
            room -= width(columns[place])
    return replace(table, columns=[column for place, column in enumerate(columns) if place in kept])


def _of_tuned(cases: Sequence[Case]) -> list[TextColumn]:
    """The value that was chosen for each setting."""
    names = dict.fromkeys(name for case in cases for name in case.tuned)
    return [
        of_values(name, [settings.as_cell(case.tuned.get(name)) for case in cases], Need.KEY)
        for name in names
    ]


def _of_samples(statistics: Statistics, cases: Sequence[Case]) -> list[TextColumn]:
    """The complexity, the mean and whether they are precise."""
    manifest = statistics.manifest
    complexity = of_statistic(statistics.complexity, cases, Need.SUBJECT)
    share = f"{100 * statistics.level:g}% of runs"
    definitions = []
    if not all(case.anytime for case in cases):
        definitions.append(f"complexity: the {manifest.unit} by which {share} have stopped and are right.")
    if any(case.anytime for case in cases):
        definitions.append(
            f"An agent never stops. Its complexity is the first checkpoint from which on {share} recommend a "
            "good policy, and a run that does not at the budget is censored."
        )
    complexity = replace(complexity, notes=[*definitions, *complexity.notes])

    is_plotted = manifest.plot.statistic == "mean"
    mean = of_statistic(statistics.mean, cases, Need.SUBJECT if is_plotted else Need.USEFUL)
    if not any(runs.stopped.any() for case in cases for runs in case.every_runs):
        mean = replace(mean, need=Need.DETAIL)  # it only repeats the budget

    targets = sorted({case.precision for case in cases if case.precision})
    if not targets:
        return [complexity, mean]
    words = {True: "yes", False: "NO", None: "-"}
    cells = [words[summary.precise(statistics, case)] for case in cases]
    within = " or ".join(f"{100 * target:g}%" for target in targets)
    note = f"precise: whether the interval is within {within} of the estimate, or one sample."
    if "NO" in cells:
        note += " Where it is not, raise --runs."
    return [complexity, mean, TextColumn("precise", cells, figures=False, notes=[note])]


def _of_shares(statistics: Statistics, cases: Sequence[Case]) -> list[TextColumn]:
    shown = []
    for name, words in {"wrong": "wrong answers", "censored": "over budget", "failed": "failed runs"}.items():
        shares = [statistics.shares[name].of(case).estimate.value for case in cases]
        need = Need.DETAIL if name == "failed" and not any(shares) else Need.SUBJECT
        shown.append(TextColumn(name, [f"{100 * share:.3g}%" for share in shares], need, words=words))
    return shown


def _of_measures(statistics: Statistics, cases: Sequence[Case]) -> list[TextColumn]:
    measures = dict(statistics.measures)
    shown = []
    if right_actions := measures.pop(columns.RIGHT_ACTIONS, None):
        shown.append(_of_right_actions(right_actions, cases))
    for statistic in measures.values():
        is_regret = statistic is statistics.regret
        column = of_statistic(statistic, cases, Need.SUBJECT if is_regret else Need.DETAIL)
        notes = list(column.notes)
        if is_regret and "-" in column.cells:
            notes.append("Regret is - where it is not measured, or is unknown after a learner stopped early.")
        if not is_regret and statistic.words != f"mean {statistic.measure}":
            notes.insert(0, f"{statistic.heading}: the {statistic.words}.")
        shown.append(replace(column, notes=notes, names=[statistic.name, statistic.measure]))
        if is_regret:
            medians = [number(summary.median_regret(case, statistics.level)) for case in cases]
            shown.append(TextColumn(columns.MEDIAN_REGRET, medians, Need.USEFUL))
    return shown


def _of_right_actions(statistic: Statistic, cases: Sequence[Case]) -> TextColumn:
    """Where more than the best action counts, `wrong` cannot be read without it."""
    means = [statistic.of(case).estimate.value for case in cases]
    return TextColumn(
        heading=statistic.measure,
        cells=[number(mean) for mean in means],
        need=Need.SUBJECT if any(mean > 1 for mean in means) else Need.DETAIL,
        notes=[f"{statistic.measure}: the {statistic.words}."],
        names=[statistic.name],
        words="actions that count as right",
    )


def _of_theory(statistics: Statistics, cases: Sequence[Case]) -> list[TextColumn]:
    bounds = [summary.theory(case, statistics.level) for case in cases]
    names = dict.fromkeys(name for own in bounds for name in own)
    return [
        TextColumn(
            name,
            [number(own.get(name)) for own in bounds],
            Need.SUBJECT if name == columns.FLOOR_ON_MEAN else Need.USEFUL,
            notes=[f"{name}: {_THEORY_NOTES[name]}."] if name in _THEORY_NOTES else [],
            words=_label_of_bound(name, cases),
        )
        for name in names
    ]


def _label_of_bound(name: str, cases: Sequence[Case]) -> str:
    """Its label, if it has the same one everywhere."""
    every = {bound.label for case in cases for bound in case.bounds if bound.name == name}
    return every.pop() if len(every) == 1 else ""


def of_statistic(statistic: Statistic, cases: Sequence[Case], need: Need) -> TextColumn:
    readings = [statistic.of(case) for case in cases]
    notes = []
    if any(reading.censored for reading in readings):
        notes.append(f"> n in {statistic.heading}: {statistic.censoring}.")
    starred = [reading for reading in readings if _cell(statistic, reading).endswith("*")]
    if provisos := dict.fromkeys(proviso for reading in starred for proviso in reading.provisos):
        notes.append(f"* in {statistic.heading}: {', or '.join(provisos)}.")
    cells = [_cell(statistic, reading) for reading in readings]
    return TextColumn(statistic.heading, cells, need, notes=notes, words=statistic.words)


def _cell(statistic: Statistic, reading: Reading) -> str:
    if reading.censored:
        text = f"> {number(reading.exceeds)}"
        value, low, _ = reading.estimate
        if value == math.inf and low < reading.exceeds:  # its interval reaches back below that
            text += f" [{number(low)}, ∞]"
    else:
        text = _bracketed(reading.estimate, is_mean=bool(statistic.measure))
    return f"{text}*" if reading.provisos and text != "-" else text


def _bracketed(estimate: Estimate, is_mean: bool = True) -> str:
    """Runs that all agree show no spread, so their mean stands alone."""
    value, low, high = map(number, estimate)
    if not math.isfinite(estimate.value) or (is_mean and estimate.low == estimate.high):
        return value
    return f"{value} [{low}, {high}]"


def _signed(estimate: Estimate, is_mean: bool) -> str:
    text = _bracketed(estimate, is_mean)
    return f"+{text}" if estimate.value >= 0 else text


def fixed_values(places: Sequence[Values]) -> Values:
    """The values that all the lines share."""
    names = [name for name in places[0] if name not in ("learner", "settings")]
    return {name: places[0][name] for name in names if len({place[name] for place in places}) == 1}


def _keys(places: Sequence[Values], telling: Sequence[str], naming: Naming) -> list[TextColumn]:
    """A column for each value that differs between lines. Those not `telling` follow from the rest."""
    fixed = fixed_values(places)
    keys = []
    for name in places[0]:
        if name not in fixed and name not in ("learner", "settings"):
            need = Need.KEY if name in telling else Need.DERIVED
            keys.append(of_values(name, [place[name] for place in places], need))
    contenders = [Contender.at(place) for place in places]
    return [*keys, _named("learner", contenders, naming(contenders))]


def of_values(name: str, values: Sequence[Any], need: Need) -> TextColumn:
    figures = not any(isinstance(value, str) for value in values)
    return TextColumn(name, [number(value) for value in values], need, figures)


def _of_learners(
    heading: str, contenders: Sequence[Contender], cases: Sequence[Case], naming: Naming
) -> TextColumn:
    """Named as in the table of all the `cases`."""
    return _named(heading, contenders, naming([case.contender for case in cases]))


def _named(heading: str, contenders: Sequence[Contender], names: Mapping[Contender, str]) -> TextColumn:
    return TextColumn(heading, [names[contender] for contender in contenders], Need.KEY, figures=False)


def _was_given_budgets(compared: Sequence[Case]) -> bool:
    return any("budget" not in case.derived for case in compared)
